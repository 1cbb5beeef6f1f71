"""`trimtab get`: the objects of the served kinds, with their state."""

import asyncio
import json
import re
from collections.abc import Callable, Sequence

import click

from trimtab.api.alerts import ALERT, PROVIDER
from trimtab.api.generators import ARTIFACT_GENERATOR, EXTERNAL_ARTIFACT
from trimtab.api.kustomizations import PRUNE_HELD
from trimtab.api.meta import RECONCILING, WARNING, Json, Key, Resource, condition_of, labels_of
from trimtab.api.receivers import RECEIVER
from trimtab.cli.kinds import KINDS_HELP, parse_kinds
from trimtab.cli.objects import list_objects, require
from trimtab.cli.options import cluster_options, namespace_option, unused_timeout_option
from trimtab.cli.output import Table, print_problem, print_warning
from trimtab.diagnosis.relations import is_paused, named_sources, shown_revision
from trimtab.formats.labels import parse_selector
from trimtab.formats.loose import text
from trimtab.kube.client import Client
from trimtab.kube.config import load_config
from trimtab.operate.changes import follow_changes
from trimtab.operate.kinds import IMAGES
from trimtab.operate.states import has_condition, readiness
from trimtab.problem import Problem, ProblemError, problem_json

# Between NAME and READY.
_USUAL_COLUMNS = ("REVISION", "SUSPENDED")
_COLUMNS = {
    EXTERNAL_ARTIFACT: ("REVISION", "SOURCE"),
    **dict.fromkeys((ARTIFACT_GENERATOR, ALERT, PROVIDER, RECEIVER, *IMAGES), ("SUSPENDED",)),
}
_LONG_HASH = re.compile(r"(sha\d+:[0-9a-f]{8})[0-9a-f]{32,}")


@click.command(epilog=f"{KINDS_HELP},\n  source external, sources all, images all, all")
@click.argument("words", nargs=-1, metavar="KIND [NAME]")
@cluster_options
@namespace_option
@unused_timeout_option
@click.option("-A", "--all-namespaces", is_flag=True)
@click.option("-l", "--label-selector", default="", metavar="SELECTOR")
@click.option("--status-selector", metavar="TYPE=STATUS", help="As ready=false, or ready!=true.")
@click.option("-w", "--watch", "follow", is_flag=True, help="Go on printing changes.")
@click.option("--no-header", is_flag=True)
@click.option("--show-source", is_flag=True, help="Add a column with the source of each.")
@click.option("-o", "--output", type=click.Choice(["table", "json"]), default="table")
def get(
    words: tuple[str, ...],
    kubeconfig: str | None,
    context: str | None,
    namespace: str,
    all_namespaces: bool,
    label_selector: str,
    status_selector: str | None,
    follow: bool,
    no_header: bool,
    show_source: bool,
    output: str,
) -> None:
    """List objects with their state."""
    resources, names = parse_kinds(words)
    scope = "" if all_namespaces else namespace
    labels, has_status = parse_selector(label_selector), _status_filter(status_selector)
    columns = _columns(resources, namespace=all_namespaces, source=show_source)
    table = Table(columns * (not no_header))

    def wanted(obj: Json) -> bool:
        key = Key.of(obj)
        named = (not names or key.name in names) and scope in ("", key.namespace)
        return named and labels.matches(labels_of(obj)) and has_status(obj)

    def show(objects: Sequence[Json], **instead: str) -> None:
        if output == "json":
            click.echo(json.dumps(list(map(_state, objects)), indent=None if follow else 2))
            return
        cells = [_cells(obj, qualified=len(resources) > 1) | instead for obj in objects]
        table.print([[each[name] for name in columns] for each in cells])
        for obj in objects:
            for problem in _warnings(obj):
                print_problem(problem)

    async def work() -> None:
        async with Client(load_config(kubeconfig, context)) as client:
            if names and scope and not follow and len(resources) == 1:
                only = await require(client, resources[0], scope, names, by_url=True)
                listed, names[:] = {resources[0]: only}, [Key.of(obj).name for obj in only]
            else:
                listed = await _list_available(client, resources, scope)
            found = [obj for objects in listed.values() for obj in objects if wanted(obj)]
            if found or follow or output == "json":
                show(found)
            else:
                where = f"in namespace {scope}; -A looks in all" if scope else "in any namespace"
                click.echo(f"Nothing found {where}.", err=True)
            if not follow:
                return
            shown = {obj["metadata"]["uid"]: _state(obj) for obj in found}

            def changed(obj: Json, is_gone: bool) -> None:
                before = shown.pop(obj["metadata"]["uid"], None)
                if is_gone and before and output == "table":
                    show([obj | {"status": {}}], READY="False", MESSAGE="deleted")
                elif not is_gone and wanted(obj):
                    shown[obj["metadata"]["uid"]] = _state(obj)
                    if before != _state(obj):
                        show([obj])

            await follow_changes(client, [(each, scope) for each in listed], changed, print_warning)

    asyncio.run(work())


async def _list_available(
    client: Client, resources: list[Resource], namespace: str
) -> dict[Resource, list[Json]]:
    """A cluster need not serve every kind, nor let the user see it."""
    listed, refusals = {}, []
    for resource in resources:
        try:
            listed[resource] = await list_objects(client, resource, namespace)
        except ProblemError as error:
            if error.problem.code not in ("kind-unknown", "api-forbidden"):
                raise
            # RBAC is asked first, so it also refuses a kind that the cluster does not have.
            if resource not in IMAGES or resources[0] in IMAGES:
                refusals.append(error.problem)
    if not listed:
        raise ProblemError(refusals[0])
    for problem in refusals:
        if problem.code == "api-forbidden":
            print_warning(problem)
    return listed


def _columns(resources: list[Resource], *, namespace: bool, source: bool) -> list[str]:
    wanted = {_COLUMNS.get(each, _USUAL_COLUMNS) for each in resources}
    own = wanted.pop() if len(wanted) == 1 else _USUAL_COLUMNS
    extra = ["SOURCE"] * (source and "SOURCE" not in own)
    return [*["NAMESPACE"] * namespace, "NAME", *extra, *own, "READY", "MESSAGE"]


def _status_filter(selector: str | None) -> Callable[[Json], bool]:
    if not selector:
        return lambda _: True
    type_, equals, status = selector.partition("=")
    if not equals or status.lower() not in ("true", "false", "unknown"):
        raise click.BadParameter(
            "write TYPE=STATUS or TYPE!=STATUS, with true, false or unknown",
            param_hint="--status-selector",
        )
    return lambda obj: has_condition(obj, type_.removesuffix("!"), status) != type_.endswith("!")


def _state(obj: Json) -> Json:
    ready = readiness(obj)
    failure = Problem.parse(ready["message"])
    # Ready's own message then says no more than "in progress".
    working = condition_of(obj, RECONCILING) if ready["status"] == "Unknown" else None
    problems = [failure.about(_name(obj))] if failure else []
    return {
        "kind": obj["kind"],
        "namespace": Key.of(obj).namespace,
        "name": Key.of(obj).name,
        "revision": shown_revision(obj) or None,
        "suspended": is_paused(obj),
        "ready": ready["status"],
        "reason": ready.get("reason"),
        "message": (working or ready)["message"],
        "problems": [problem_json(each) for each in problems + _warnings(obj)],
    }


def _warnings(obj: Json) -> list[Problem]:
    conditions = filter(None, (condition_of(obj, WARNING), condition_of(obj, PRUNE_HELD)))
    lines = (line for condition in conditions for line in condition["message"].splitlines())
    return [each.about(_name(obj)).as_warning() for each in map(Problem.parse, lines) if each]


def _name(obj: Json) -> str:
    return f"{obj['kind']}/{Key.of(obj)}"


def _cells(obj: Json, *, qualified: bool) -> dict[str, str]:
    state = _state(obj)
    revision, message = (
        _LONG_HASH.sub(r"\1", " ".join(each.split()))
        for each in (state["revision"] or "", state["message"])
    )
    sources = ",".join(map(str, named_sources(obj)))
    producer = "/".join(text(obj, f"spec.sourceRef.{part}") for part in ("kind", "name"))
    return {
        "NAMESPACE": state["namespace"],
        "NAME": f"{state['kind'].lower()}/{state['name']}" if qualified else state["name"],
        "SOURCE": sources or producer.strip("/"),
        "REVISION": revision,
        "SUSPENDED": str(state["suspended"]),
        "READY": state["ready"],
        "MESSAGE": message,
    }
