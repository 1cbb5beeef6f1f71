"""`trimtab reconcile`: ask for a pass now, and report its result."""

import asyncio
from contextlib import aclosing

import click

from trimtab.api.addons.standing import ADDONS
from trimtab.api.input_providers import INPUT_PROVIDER
from trimtab.api.managed.packages import PROVIDER as PACKAGE
from trimtab.api.meta import FORCE_AT, Json, Ref, Resource
from trimtab.api.releases import HELM_RELEASE, RESET_AT
from trimtab.cli.kinds import (
    KINDS_HELP,
    parse_fleet_kind,
    parse_managed,
    parse_reconciled_kind,
    spelling,
)
from trimtab.cli.objects import (
    NOT_READY,
    awaiting,
    fail,
    list_objects,
    print_result,
    require,
    say_nothing_found,
)
from trimtab.cli.options import cluster_options, namespace_option, timeout_option
from trimtab.cli.reconcile_addons import reconcile_addons
from trimtab.cli.reconcile_managed import reconcile_managed
from trimtab.diagnosis.relations import is_paused
from trimtab.formats.labels import parse_selector
from trimtab.formats.loose import entries, number
from trimtab.kube.client import Client
from trimtab.kube.config import load_config
from trimtab.operate.kinds import resource_of
from trimtab.operate.requests import Result
from trimtab.operate.rounds import Plan, carry_out
from trimtab.problem import Problem


@click.command(epilog=KINDS_HELP)
@click.argument("words", nargs=-1, metavar="KIND [NAME]")
@cluster_options
@namespace_option
@timeout_option
@click.option("--all", "everything", is_flag=True, help="All of that kind in the namespace.")
@click.option("-A", "--all-namespaces", is_flag=True, help="With --all or -l, in every namespace.")
@click.option("-l", "--label-selector", default="", metavar="SELECTOR", help="All that match.")
@click.option("--with-source", is_flag=True, help="First reconcile all that it is made from.")
@click.option(
    "--force", is_flag=True, help="Upgrade an unchanged release, or list inputs off schedule."
)
@click.option("--reset", is_flag=True, help="Give a release all its retries again.")
def reconcile(
    words: tuple[str, ...],
    kubeconfig: str | None,
    context: str | None,
    namespace: str,
    timeout: float,
    everything: bool,
    all_namespaces: bool,
    label_selector: str,
    with_source: bool,
    force: bool,
    reset: bool,
) -> None:
    """Reconcile objects now, and wait for the result.

    KIND may also be a managed resource's, such as realm or client, or an add-on's: crs, hcp or
    hrp. An add-on's pass is asked for, and not waited for.
    """
    managed, names = parse_managed(words)
    managed = [each for each in managed if each != PACKAGE]
    addon, _ = parse_fleet_kind(words)
    known = managed or [each for each in ADDONS if each == addon]
    resource, names = (known[0], names) if known else parse_reconciled_kind(words)
    many = everything or bool(label_selector)
    if len(names) != (0 if many else 1):
        raise click.UsageError("give one name, or else --all or -l")
    if all_namespaces and not many:
        raise click.UsageError("-A goes with --all or -l; for one object, give its namespace")
    parse_selector(label_selector)
    annotations = _annotations(resource, force=force, reset=reset)
    scope = "" if all_namespaces else namespace

    async def work() -> None:
        async with Client(load_config(kubeconfig, context)) as client:
            if managed:
                await reconcile_managed(client, managed, names, scope, label_selector, timeout)
                return
            if known:
                await reconcile_addons(client, resource, names, scope, label_selector)
                return
            if many:
                objects = await list_objects(client, resource, scope, label_selector)
            else:
                objects = await require(client, resource, scope, names, by_url=True)
            if not objects:
                say_nothing_found(scope)
                return
            plan = Plan({Ref.of(obj): obj for obj in objects})
            also = dict.fromkeys(plan.objects, annotations)
            if with_source:
                await plan.add_sources(client)
            await (_all if many else _one)(client, plan, also, timeout)

    asyncio.run(work())


def _annotations(resource: Resource, *, force: bool, reset: bool) -> list[str]:
    if force and resource not in (HELM_RELEASE, INPUT_PROVIDER):
        raise click.UsageError("--force is for a helmrelease or an inputprovider")
    if reset and resource != HELM_RELEASE:
        raise click.UsageError("--reset is for a helmrelease")
    return [FORCE_AT] * force + [RESET_AT] * reset


async def _one(client: Client, plan: Plan, also: dict[Ref, list[str]], timeout: float) -> None:
    for ref in _suspended(plan):
        fix = f"run `{_command('resume', ref)}`"
        fail(Problem("object-suspended", "resource is suspended", fix, str(ref)))
    (named,) = also
    with awaiting(f"Reconciling {named}") as note:
        async with aclosing(carry_out(client, plan, also, timeout, note)) as results:
            async for ref, result in results:
                if not print_result(ref, result):
                    raise click.exceptions.Exit(NOT_READY)
                if _upgraded_nothing(plan.objects[ref], result):
                    forced = f"{_command('reconcile', ref)} --force"
                    said = f"Chart and values are as before, so nothing was upgraded. `{forced}`"
                    click.echo(f"{said} upgrades even so.", err=True)


async def _all(client: Client, plan: Plan, also: dict[Ref, list[str]], timeout: float) -> None:
    for ref in (suspended := _suspended(plan)):
        click.echo(f"{ref}: suspended, so passed over")
    succeeded = failed = unchanged = 0
    with awaiting(f"Reconciling {resource_of(next(iter(also))).plural}") as note:
        async for ref, result in carry_out(client, plan, also, timeout, note):
            if print_result(ref, result):
                succeeded += 1
                unchanged += _upgraded_nothing(plan.objects[ref], result)
            else:
                failed += 1
    if unchanged:
        said = f"{unchanged} had the same chart and values as before; --force upgrades even so."
        click.echo(said, err=True)
    click.echo(f"{succeeded} reconciled, {failed} failed, {len(suspended)} suspended")
    if failed:
        raise click.exceptions.Exit(NOT_READY)


def _suspended(plan: Plan) -> list[Ref]:
    return [ref for ref, obj in plan.objects.items() if obj and is_paused(obj)]


def _upgraded_nothing(before: Json | None, result: Result) -> bool:
    def revision(obj: Json | None) -> tuple[int, object]:
        newest = next(iter(entries(obj, "status.history")), {})
        return number(newest, "version"), newest.get("status")

    is_release = before is not None and before["kind"] == HELM_RELEASE.kind
    return is_release and revision(before) == revision(result.obj)


def _command(verb: str, ref: Ref) -> str:
    return f"trimtab {verb} {spelling(resource_of(ref))} {ref.name} -n {ref.namespace}"
