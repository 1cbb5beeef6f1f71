"""`trimtab why`: the root causes of what is not Ready, each with the command to run next."""

import asyncio
import json
import shlex
from collections.abc import Iterable, Iterator, Sequence

import click

from trimtab.api.meta import Json, Ref
from trimtab.cli.objects import NOT_READY, fail
from trimtab.cli.options import cluster_options, unused_timeout_option
from trimtab.cli.questions import question_of
from trimtab.diagnosis.answer import Answer, Explanation, answer
from trimtab.diagnosis.notices import Notice
from trimtab.diagnosis.reading import read_scene
from trimtab.diagnosis.scene import Scene
from trimtab.formats.terminal import safe
from trimtab.kube.client import Client
from trimtab.kube.config import load_config
from trimtab.problem import Problem, listing, problem_json

_NAMES_SHOWN = 8
_MESSAGE_SHOWN = 1200

Details = Iterable[tuple[str, str]]


@click.command()
@click.argument("words", nargs=-1, metavar="[KIND[/NAME] | NAME]")
@cluster_options
@click.option("-n", "--namespace", default="", help="By default, all namespaces.")
@click.option("-A", "--all-namespaces", is_flag=True, help="Every object of that name.")
@click.option("-o", "--output", type=click.Choice(["text", "json"]), default="text")
@unused_timeout_option
def why(
    words: tuple[str, ...],
    kubeconfig: str | None,
    context: str | None,
    namespace: str,
    all_namespaces: bool,
    output: str,
) -> None:
    """Show the root cause of what is not Ready, and what to run next.

    KIND is any that Trimtab serves, or a workload's: deployment, rollout, statefulset,
    daemonset, job, cronjob, replicaset, pod or pvc. With a name, it may be a managed resource's,
    as in realm/NAME. An add-on is crs/NAME, hcp/NAME or hrp/NAME, and cluster/NAME asks about
    all on one Cluster. It also works on a cluster that runs Flux.
    """
    question = question_of(words, namespace, all_namespaces=all_namespaces)

    async def read() -> Scene:
        async with Client(load_config(kubeconfig, context)) as client:
            return await read_scene(client, question)

    scene = asyncio.run(read())
    found = answer(question, scene)
    if question.name and not found.subjects:
        fail(question.unanswerable(scene))
    given = {"--kubeconfig": kubeconfig, "--context": context}
    flags = "".join(f" {flag} {shlex.quote(value)}" for flag, value in given.items() if value)
    if output == "json":
        click.echo(json.dumps(as_json(found, flags), indent=2))
    else:
        click.echo(as_text(found, flags))
    if found.causes:
        raise click.exceptions.Exit(NOT_READY)


def as_text(found: Answer, flags: str = "") -> str:
    """`flags` follow each command, so that it reaches the same cluster."""
    unread = listing(found.unread, _NAMES_SHOWN)
    blocks = [] if found.causes else [safe(_all_well(found, unread))]
    for position, cause in enumerate(found.causes):
        unseen = [("could not read", unread)] * (position == 0)
        details = (*_reach(cause), *unseen, *_advice(cause.problem, cause.commands, flags))
        blocks.append(problem_block(cause.problem, details))
    for problem, about, command, _ in found.notices:
        blocks.append(problem_block(problem, (("in", about), *_advice(problem, [command], flags))))
    return "\n\n".join(blocks)


def _all_well(found: Answer, unread: str) -> str:
    total, ready = len(found.subjects), len(found.subjects) - len(found.suspended)
    if total == 0:
        verdict = "There is nothing to look at: no such objects were found."
    elif total == ready == 1:
        verdict = f"{found.subjects[0]} is Ready."
    elif total == ready:
        verdict = f"All {total} objects are Ready."
    else:
        verdict = f"Nothing has failed. Ready: {ready}. Suspended: {_named(found.suspended)}."
    return verdict + (f" Could not read {unread}." if unread else "")


def problem_block(problem: Problem, details: Details) -> str:
    """The cause is on one line, whatever a controller has written."""
    message, half = " ".join(problem.message.split()), _MESSAGE_SHOWN // 2
    if len(message) > _MESSAGE_SHOWN:
        message = f"{message[:half]} ... {message[-half:]}"
    colour = "red" if problem.severity == "error" else "yellow"
    title = click.style(f"{problem.severity}[{problem.code}]", fg=colour, bold=True)
    lines = (f"  {click.style(f'{k}:', bold=True)} {safe(v)}" for k, v in details if v)
    return "\n".join((f"{title}: {safe(message)}", *lines))


def _reach(cause: Explanation) -> Iterator[tuple[str, str]]:
    is_named = len(cause.failing) == 1 and f"{cause.failing[0]}" in cause.problem.message
    yield "in", "" if is_named else _named(cause.failing)
    yield "blocks", _named(cause.blocked)
    yield "path", " -> ".join(map(str, cause.path)) if len(cause.path) > 2 else ""
    yield "from", cause.origin
    yield "at", cause.problem.location
    if cause.unaware:
        yield "note", f"Ready all the same, for not watching its health: {_named(cause.unaware)}"
    if cause.out_of_retries:
        until = "until its chart or values change, or it is reset"
        yield "note", f"out of retries {until}: {_named(cause.out_of_retries)}"


def _advice(problem: Problem, commands: Sequence[str], flags: str) -> Iterator[tuple[str, str]]:
    yield "fix", problem.fix
    for position, command in enumerate(commands[:_NAMES_SHOWN]):
        yield "then" if position else "next", command + flags


def _named(refs: Sequence[Ref]) -> str:
    return listing(refs, _NAMES_SHOWN)


def as_json(found: Answer, flags: str = "") -> Json:
    def names(refs: Sequence[Ref]) -> list[str]:
        return list(map(str, refs))

    def of_cause(cause: Explanation) -> Json:
        return problem_json(cause.problem) | {
            "failing": names(cause.failing),
            "blocked": names(cause.blocked),
            "unaware": names(cause.unaware),
            "outOfRetries": names(cause.out_of_retries),
            "path": names(cause.path),
            "origin": cause.origin or None,
            "commands": [command + flags for command in cause.commands],
        }

    def of_notice(notice: Notice) -> Json:
        extra = {"object": notice.about, "commands": [notice.command + flags]}
        return problem_json(notice.problem) | extra

    return {
        "ready": not found.causes,
        "examined": len(found.subjects),
        "causes": list(map(of_cause, found.causes)),
        "warnings": list(map(of_notice, found.notices)),
        "suspended": names(found.suspended),
        "unread": found.unread,
    }
