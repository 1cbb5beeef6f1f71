"""`trimtab rollout`: see a Rollout, and steer it. It works as well where Argo runs them."""

import asyncio
import functools
import json
import math
import sys
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

import click

from trimtab.api.meta import Json, Key, Ref
from trimtab.api.rollouts.names import ROLLOUT, Phase
from trimtab.api.rollouts.standing import failure_in, standing_of
from trimtab.apply.changes import MAX_RACES
from trimtab.apply.readiness import lags_its_workload
from trimtab.cli import rollout_text
from trimtab.cli.objects import NOT_READY, fail, list_objects
from trimtab.cli.options import cluster_options, duration
from trimtab.cli.output import print_problem, print_table, print_warning
from trimtab.diagnosis.relations import labelled_makers
from trimtab.formats.duration import format_duration
from trimtab.formats.terminal import safe
from trimtab.kube.changes import changes_in
from trimtab.kube.client import Client
from trimtab.kube.config import load_config
from trimtab.kube.errors import ApiError
from trimtab.operate.rollouts import actions
from trimtab.operate.rollouts.picture import PARTS, picture_of, read_household, summary_of
from trimtab.problem import Problem, listing

Action = Callable[[Client, Json], Awaitable[str]]

_KIND_WORDS = ("rollout", "rollouts", "ro")
# A rolling update changes several objects at once.
_REDRAW_SECONDS = 0.2


@click.group()
@click.pass_context
def rollout(ctx: click.Context) -> None:
    """See and steer canaries and blue-green switches."""
    ctx.default_map = dict.fromkeys(rollout.commands, ctx.default_map)


def _connected(work: Callable[..., Awaitable[None]]) -> Callable[..., None]:
    """Gives `work` a client and the namespace, and takes the options for those."""

    @cluster_options
    @click.option("-n", "--namespace", help="By default, that of the kubeconfig's context.")
    @functools.wraps(work)
    def command(
        kubeconfig: str | None, context: str | None, namespace: str | None, **rest: Any
    ) -> None:
        async def run() -> None:
            config = load_config(kubeconfig, context)
            async with Client(config) as client:
                await work(client, namespace or config.namespace or "default", **rest)

        asyncio.run(run())

    return command


def _name(_: click.Context, __: click.Parameter, words: Sequence[str]) -> str:
    """Also as Argo's plugin and kubectl write it: `rollout NAME`, or `rollout/NAME`."""
    names = [each for word in words for each in word.split("/")]
    names = names[1:] if len(names) == 2 and names[0].lower() in _KIND_WORDS else names
    if len(names) != 1 or not names[0]:
        raise click.UsageError("name one Rollout")
    return names[0]


_name_argument = click.argument("name", nargs=-1, callback=_name, metavar="NAME")
_output_option = click.option("-o", "--output", type=click.Choice(["text", "json"]), default="text")


async def _find(client: Client, key: Key) -> Json:
    try:
        if found := await client.get(ROLLOUT, key):
            return found
        known = list(map(Key.of, await list_objects(client, ROLLOUT, "")))
    except ApiError as error:
        if error.not_served:
            await list_objects(client, ROLLOUT, key.namespace)
        if not error.forbidden or "list" not in error.message:
            raise
        known = []
    fix = "see `trimtab rollout list -A`"
    if homes := [each.namespace for each in known if each.name == key.name]:
        fix = f"pass -n {listing(homes, 3)}"
    cause = f"Rollout '{key.name}' not found in namespace {key.namespace}"
    print_problem(Problem("object-not-found", cause, fix))
    raise click.exceptions.Exit(NOT_READY)


@rollout.command("list")
@click.argument("kind", required=False, type=click.Choice(_KIND_WORDS), metavar="")
@click.option("-A", "--all-namespaces", is_flag=True)
@_output_option
@_connected
async def list_(
    client: Client, namespace: str, kind: str, all_namespaces: bool, output: str
) -> None:
    """List Rollouts, with their steps and weights."""
    found = await list_objects(client, ROLLOUT, "" if all_namespaces else namespace)
    summaries = [summary_of(each) for each in sorted(found, key=Key.of)]
    if output == "json":
        click.echo(json.dumps(summaries, indent=2))
    elif summaries:
        print_table(rollout_text.table(summaries, with_namespace=all_namespaces))
    else:
        where = "any namespace" if all_namespaces else f"namespace {namespace}; try -A"
        click.echo(f"There is no Rollout in {where}.", err=True)


@rollout.command()
@_name_argument
@click.option("-w", "--watch", is_flag=True, help="Go on showing it as it changes.")
@_output_option
@_connected
async def get(client: Client, namespace: str, name: str, watch: bool, output: str) -> None:
    """Show a Rollout with its steps, ReplicaSets, pods and analyses."""

    async def drawn() -> str:
        picture = picture_of(
            await read_household(client, await _find(client, Key(namespace, name)))
        )
        if output == "json":
            return json.dumps(picture, indent=None if watch else 2)
        return "\n".join(rollout_text.lines(picture))

    if not watch:
        click.echo(await drawn())
        return
    redraws, shown = output == "text" and sys.stdout.isatty(), ""
    async with changes_in(client, namespace, ROLLOUT, *PARTS) as next_change:
        while True:
            if (now := await drawn()) != shown:
                if redraws:
                    click.clear()
                click.echo(now + "\n" * (output == "text"))
                shown = now
            await asyncio.sleep(_REDRAW_SECONDS)
            await next_change(math.inf)


@rollout.command()
@_name_argument
@click.option(
    "-w", "--watch/--no-watch", default=True, help="Wait for the end. This is the default."
)
@click.option("-t", "--timeout", type=duration, help="By default, there is none.")
@_output_option
@_connected
async def status(
    client: Client, namespace: str, name: str, watch: bool, timeout: float | None, output: str
) -> None:
    """Wait until a Rollout is Healthy. Exits with 1 if it is Degraded instead."""
    clock, key, shown = asyncio.get_running_loop().time, Key(namespace, name), ""
    deadline = clock() + (timeout or math.inf)
    async with changes_in(client, namespace, ROLLOUT) as next_change:
        while True:
            live = await _find(client, key)
            summary, phase = summary_of(live), standing_of(live).phase
            if await lags_its_workload(client, live):
                phase = Phase.PROGRESSING
                summary |= {"phase": phase.value, "message": "its workload has changed"}
            line = json.dumps(summary) if output == "json" else rollout_text.headline(summary)
            if line != shown:
                click.echo(shown := line)
            if phase is Phase.HEALTHY:
                return
            if phase is Phase.DEGRADED and (failure := failure_in(live)):
                fail(failure.about(str(Ref.of(live))))
            if not watch:
                raise click.exceptions.Exit(NOT_READY)
            if timeout and clock() >= deadline:
                cause = f"{Ref.of(live)} is not Healthy after {format_duration(timeout)}"
                fail(
                    Problem(
                        "wait-timeout", cause, f"see `trimtab why rollout/{name} -n {namespace}`"
                    )
                )
            await next_change(deadline)


async def _act(client: Client, key: Key, action: Action, *, edits_template: bool = False) -> None:
    """Again if its controller has written meanwhile, unless that has moved it to another step."""
    first = live = await _find(client, key)
    for attempt in range(1, 4 * MAX_RACES + 1):
        try:
            click.echo(safe(f"{ROLLOUT.ref(key)} {await action(client, live)}"))
            break
        except actions.Refused as refused:
            fail(refused.problem)
        except ApiError as error:
            if not error.conflict or attempt == 4 * MAX_RACES:
                raise
        live = await _find(client, key)
        if action is actions.promote and _place(live) != _place(first):
            fail(actions.Refused(live, "has just moved on by itself", "look at it again").problem)
    holder = (await actions.template_holder(client, live))[1] if edits_template else None
    for maker in labelled_makers(holder)[:1] if holder else ():
        cause = f"{maker} delivers {Ref.of(holder or live)}, and will put its own template back"
        suspend = f"trimtab suspend {maker.kind.lower()} {maker.name} -n {maker.namespace}"
        print_warning(
            Problem("rollout-delivered", cause, f"commit the change, or run `{suspend}` first")
        )


def _place(live: Json) -> tuple[object, ...]:
    told = live.get("status") or {}
    return told.get("currentPodHash"), told.get("currentStepIndex")


@rollout.command()
@_name_argument
@click.option("--full", is_flag=True, help="Skip all steps, pauses and analysis that are left.")
@_connected
async def promote(client: Client, namespace: str, name: str, full: bool) -> None:
    """End a pause, or else skip the present step."""
    action = functools.partial(actions.promote, full=True) if full else actions.promote
    await _act(client, Key(namespace, name), action)


def _plain(action: Action, help_: str) -> None:
    @rollout.command(action.__name__, help=help_)
    @_name_argument
    @_connected
    async def command(client: Client, namespace: str, name: str) -> None:
        await _act(client, Key(namespace, name), action)


_plain(actions.pause, "Make a Rollout stand still, until it is promoted.")
_plain(actions.abort, "Send all traffic back to the stable version.")
_plain(actions.retry, "Start an aborted update again, from its first step.")
_plain(actions.restart, "Replace the pods a few at a time, with no new version.")


@rollout.command()
@_name_argument
@click.option(
    "--to-revision", type=click.IntRange(0), default=0, help="By default, the one before."
)
@_connected
async def undo(client: Client, namespace: str, name: str, to_revision: int) -> None:
    """Go back to an earlier revision's pod template."""
    action = functools.partial(actions.undo, revision=to_revision)
    await _act(client, Key(namespace, name), action, edits_template=True)


@rollout.command("set-image")
@click.argument("name")
@click.argument("images", nargs=-1, required=True, metavar="CONTAINER=IMAGE...")
@_connected
async def set_image(client: Client, namespace: str, name: str, images: tuple[str, ...]) -> None:
    """Change a container's image. The container `*` is all of them."""
    wanted = {container: image for container, _, image in (each.partition("=") for each in images)}
    if not all((*wanted, *wanted.values())):
        raise click.UsageError("write each as CONTAINER=IMAGE, such as web=nginx:1.29")
    action = functools.partial(actions.set_images, images=wanted)
    await _act(client, Key(namespace, name.rpartition("/")[2]), action, edits_template=True)
