"""Naming objects on the command line, as `flux` spells them, and waiting for them."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import aclosing, suppress
from typing import NoReturn

import click

from trimtab.api.kustomizations import KUSTOMIZATION
from trimtab.api.meta import (
    READY,
    RECONCILING,
    Json,
    Key,
    Resource,
    condition_of,
    failure_of,
    is_ready,
    is_suspended,
)
from trimtab.api.sources import GIT_REPOSITORY
from trimtab.cli.output import print_problem
from trimtab.formats.duration import format_duration
from trimtab.kube.client import Client
from trimtab.kube.errors import ApiError
from trimtab.kube.watch import Changed, Listed, watch, whole
from trimtab.problem import Problem, ProblemError

# The `flux` CLI's own, so that either tool can undo what the other did.
FIELD_MANAGER = "flux"
NOT_READY = 1

SOURCES = {"git": GIT_REPOSITORY}
_WORDS = {
    **dict.fromkeys(("kustomization", "kustomizations", "ks"), KUSTOMIZATION),
    **dict.fromkeys(("gitrepository", "gitrepositories", "gitrepo"), GIT_REPOSITORY),
}


def parse_kind(words: Sequence[str]) -> tuple[Resource, list[str]]:
    """The kind that the words start with, and the names after it."""
    first, _, name = (words[0] if words else "").partition("/")
    if first.lower() in _WORDS:
        return _WORDS[first.lower()], [name, *words[1:]] if name else list(words[1:])
    if first in ("source", "sources") and words[1:] and words[1] in SOURCES:
        return SOURCES[words[1]], list(words[2:])
    given = f"'{' '.join(words[:2])}' is not a kind that Trimtab serves" if words else "name a kind"
    raise click.UsageError(f"{given}: use `kustomization` or `source git`")


def spelling(resource: Resource) -> str:
    short = next((name for name, each in SOURCES.items() if each == resource), None)
    return f"source {short}" if short else resource.kind.lower()


def fail(problem: Problem) -> NoReturn:
    print_problem(problem)
    raise click.exceptions.Exit(NOT_READY)


async def list_objects(
    client: Client, resource: Resource, namespace: str, selector: str = ""
) -> list[Json]:
    try:
        return await client.list(resource, namespace, selector)
    except ApiError as error:
        if not error.not_served:
            raise
        fix = "run `trimtab install --crds-only`, or choose another cluster"
        problem = Problem("kind-unknown", f"the cluster does not serve {resource.kind}", fix)
        raise ProblemError(problem) from None


async def require(
    client: Client, resource: Resource, namespace: str, names: list[str]
) -> list[Json]:
    """All the named objects, or none: a typo must not leave half a command done."""
    there = {Key.of(obj).name: obj for obj in await list_objects(client, resource, namespace)}
    for name in names:
        if name not in there:
            fail(
                Problem(
                    "object-not-found",
                    f"{resource.kind} '{name}' not found in namespace {namespace}",
                    f"see what there is with `trimtab get {spelling(resource)} -A`",
                )
            )
    return [there[name] for name in names]


async def chosen(
    client: Client, words: Sequence[str], namespace: str, everything: bool
) -> tuple[Resource, list[Json]]:
    resource, names = parse_kind(words)
    if bool(names) == everything:
        raise click.UsageError("give one or more names, or --all")
    if everything:
        return resource, await list_objects(client, resource, namespace)
    return resource, await require(client, resource, namespace, names)


async def await_result(
    client: Client, resource: Resource, key: Key, timeout: float, answered: Callable[[Json], bool]
) -> Problem | None:
    """Wait until the object is Ready or has failed, with a status for which `answered` holds."""
    ref, last = resource.ref(key), None
    with suppress(TimeoutError):
        async with (
            asyncio.timeout(timeout),
            aclosing(watch(client, resource, whole, only=key)) as events,
        ):
            async for event in events:
                if not isinstance(event, Listed | Changed):
                    continue
                last = event.items.get(key) if isinstance(event, Listed) else event.item
                if last is None or is_suspended(last):
                    gone = "deleted" if last is None else "suspended"
                    return Problem("wait-abandoned", f"{ref} was {gone} in the meantime")
                if answered(last) and (failure := failure_of(last)):
                    return failure.about(str(ref))
                if answered(last) and is_ready(last):
                    click.echo(f"{ref}: {(condition_of(last, READY) or {})['message']}")
                    return None
    late = f"{ref} was not Ready within {format_duration(timeout)}"
    ready, working = (last and condition_of(last, type_) for type_ in (READY, RECONCILING))
    if ready and working:
        state = ready if ready["status"] == "False" else working
        return Problem(
            "wait-timeout",
            f"{late}: {state['message']}",
            "look at what it waits for, or raise --timeout",
        )
    return Problem("wait-timeout", f"{late}: nothing has answered", "is `trimtab run` running?")
