"""`trimtab get`: sources and Kustomizations, with their state."""

import asyncio
import json
import re
from collections.abc import Callable, Sequence
from contextlib import aclosing

import click

from trimtab.api.kustomizations import KUSTOMIZATION, PRUNE_HELD
from trimtab.api.meta import (
    READY,
    RECONCILING,
    WARNING,
    Json,
    Key,
    Resource,
    condition_of,
    is_suspended,
    labels_of,
)
from trimtab.cli.objects import SOURCES, list_objects, parse_kind, require
from trimtab.cli.options import cluster_options, namespace_option, unused_timeout_option
from trimtab.cli.output import print_problem, print_table, problem_json
from trimtab.formats.labels import parse_selector
from trimtab.kube.client import Client
from trimtab.kube.config import load_config
from trimtab.kube.watch import Changed, Listed, watch, whole
from trimtab.problem import Problem

_HEADER = ("NAMESPACE", "NAME", "REVISION", "SUSPENDED", "READY", "MESSAGE")
_LONG_HASH = re.compile(r"(sha\d+:[0-9a-f]{8})[0-9a-f]{32,}")


@click.command()
@click.argument("words", nargs=-1, metavar="KIND [NAME]")
@cluster_options
@namespace_option
@unused_timeout_option
@click.option("-A", "--all-namespaces", is_flag=True)
@click.option("-l", "--label-selector", default="", metavar="SELECTOR")
@click.option("--status-selector", metavar="TYPE=STATUS", help="For example ready=false.")
@click.option("-w", "--watch", "follow", is_flag=True, help="Go on printing changes.")
@click.option("--no-header", is_flag=True)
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
    output: str,
) -> None:
    """List objects with their state.

    KIND is `kustomizations`, `sources git`, `sources all` or `all`.
    """
    resources, names = _parse(words)
    scope = "" if all_namespaces else namespace
    labels, has_status = parse_selector(label_selector), _status_filter(status_selector)

    def wanted(obj: Json) -> bool:
        key = Key.of(obj)
        named = (not names or key.name in names) and scope in ("", key.namespace)
        return named and labels.matches(labels_of(obj)) and has_status(obj)

    def show(objects: Sequence[Json], *, header: bool) -> None:
        states = [_state(obj) for obj in objects]
        if output == "json":
            click.echo(json.dumps(states, indent=None if follow else 2))
            return
        rows = [_HEADER] * header + [_row(each, qualified=len(resources) > 1) for each in states]
        print_table([row[0 if all_namespaces else 1 :] for row in rows])
        for obj in objects:
            for problem in _warnings(obj):
                print_problem(problem)

    async def work() -> None:
        async with Client(load_config(kubeconfig, context)) as client:
            if names and scope and not follow:
                found = await require(client, resources[0], scope, names)
            else:
                found = [
                    obj for each in resources for obj in await list_objects(client, each, scope)
                ]
            found = list(filter(wanted, found))
            if found or follow or output == "json":
                show(found, header=not no_header)
            else:
                where = f"in namespace {scope}; -A looks in all" if scope else "in any namespace"
                click.echo(f"Nothing found {where}.", err=True)
            if follow:
                shown = {obj["metadata"]["uid"]: _state(obj) for obj in found}

                def changed(obj: Json) -> None:
                    if wanted(obj) and shown.get(obj["metadata"]["uid"]) != _state(obj):
                        shown[obj["metadata"]["uid"]] = _state(obj)
                        show([obj], header=False)

                await asyncio.gather(*(_follow(client, each, scope, changed) for each in resources))

    asyncio.run(work())


def _parse(words: tuple[str, ...]) -> tuple[list[Resource], list[str]]:
    if words == ("all",):
        return [*SOURCES.values(), KUSTOMIZATION], []
    if words[:1] in (("source",), ("sources",)) and words[1:] in ((), ("all",)):
        return list(SOURCES.values()), []
    resource, names = parse_kind(words)
    return [resource], names


def _status_filter(selector: str | None) -> Callable[[Json], bool]:
    if selector is None:
        return lambda _: True
    type_, equals, status = selector.lower().partition("=")
    if not equals:
        raise click.BadParameter("write TYPE=STATUS", param_hint="--status-selector")

    def matches(obj: Json) -> bool:
        conditions = (obj.get("status") or {}).get("conditions") or ()
        found = (each["status"] for each in conditions if each["type"].lower() == type_)
        return next(found, "False").lower() == status

    return matches


async def _follow(
    client: Client, resource: Resource, namespace: str, changed: Callable[[Json], None]
) -> None:
    async with aclosing(watch(client, resource, whole, only=Key(namespace, ""))) as events:
        async for event in events:
            if isinstance(event, Listed):
                for obj in event.items.values():
                    changed(obj)
            elif isinstance(event, Changed) and event.item:
                changed(event.item)


def _state(obj: Json) -> Json:
    status = obj.get("status") or {}
    ready = condition_of(obj, READY) or {"status": "False", "message": "waiting to be reconciled"}
    failure = Problem.parse(ready["message"])
    # Ready's own message then says no more than "in progress".
    working = condition_of(obj, RECONCILING) if ready["status"] == "Unknown" else None
    problems = [failure.about(_name(obj))] if failure else []
    return {
        "kind": obj["kind"],
        "namespace": Key.of(obj).namespace,
        "name": Key.of(obj).name,
        "revision": status.get("lastAppliedRevision") or status.get("artifact", {}).get("revision"),
        "suspended": is_suspended(obj),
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


def _row(state: Json, *, qualified: bool) -> tuple[str, ...]:
    name = f"{state['kind'].lower()}/{state['name']}" if qualified else state["name"]
    revision, message = (
        _LONG_HASH.sub(r"\1", " ".join(text.split()))
        for text in (state["revision"] or "", state["message"])
    )
    return (state["namespace"], name, revision, str(state["suspended"]), state["ready"], message)
