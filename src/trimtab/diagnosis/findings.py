"""What one object of a served kind is doing, and whether the fault is its own or another's.

A status carries its cause up the graph, so the same failure shows on many objects. Here each object
gets only what starts at it, and the names of those that it waits for.
"""

from collections.abc import Iterator, Sequence
from enum import Enum
from typing import NamedTuple

from trimtab.api.generators import EXTERNAL_ARTIFACT
from trimtab.api.input_providers import INPUT_PROVIDER
from trimtab.api.kustomizations import is_unit, source_of
from trimtab.api.meta import (
    HELD_BACK,
    READY,
    RECONCILING,
    Json,
    Ref,
    condition_of,
    failure_of,
    is_deleting,
)
from trimtab.api.resourcesets import RESOURCE_SET
from trimtab.diagnosis import releases
from trimtab.diagnosis.relations import (
    Objects,
    generators_for,
    has_succeeded,
    inputs_of,
    is_a,
    is_applier,
    is_paused,
    prerequisites_of,
    revision_of,
)
from trimtab.diagnosis.unserved import plainly
from trimtab.formats.loose import entries, text
from trimtab.problem import Problem

SUSPENDED = "object-suspended"
AWAITS_DECISION = "rollout-paused"
NO_FAILURES = (HELD_BACK, AWAITS_DECISION)

# Reasons of Ready that blame a source: where it has no artifact, and where it may hold an old one.
_LACKS_ARTIFACT = ("ArtifactFailed", "NoArtifact", "NoSourceArtifact", "SourceFetchFailed")
_SOURCE_IS_BEHIND = ("SourceNotReady", "SourceUnavailable")


class State(Enum):
    FAILED = "Failed"
    WORKING = "Working"
    WAITING = "Waiting"
    HELD = "Held back"
    SUSPENDED = "Suspended"
    READY = "Ready"


class Obstacle(NamedTuple):
    """An object that an applier waits for. With a problem, it will not get better alone."""

    ref: Ref
    problem: Problem | None = None


class Finding(NamedTuple):
    state: State
    detail: str = ""
    problems: tuple[Problem, ...] = ()
    waits_for: tuple[Ref, ...] = ()


class Examined(NamedTuple):
    finding: Finding
    # The command that shows more, where the kind has one.
    command: str = ""


def examine(ref: Ref, objects: Objects, obstacles: Sequence[Obstacle] = ()) -> Finding:
    obj = objects[ref]
    failure = failure_of(obj)
    if is_deleting(obj):
        return failed(failure) if failure else Finding(State.WORKING, "being deleted")
    if is_paused(obj):
        return Finding(State.SUSPENDED)
    if is_done(ref, objects):
        return Finding(State.READY)
    if obstacles and (finding := _obstructed(obstacles, objects)):
        return finding
    if endless := releases.endless_failure(obj):
        return failed(plainly(endless))
    if failure and releases.is_retrying(obj):
        doing = releases.running_action(obj) or "about to try again"
        return Finding(State.WORKING, f"{doing}; before that, {failure.message}")
    waits = tuple(dict.fromkeys(_awaited(ref, objects)))
    if failure and not _is_carried(failure, waits):
        return failed(plainly(failure))._replace(waits_for=waits)
    return waiting(waits) if waits else Finding(State.WORKING, _progress(obj))


def is_done(ref: Ref, objects: Objects) -> bool:
    """Ready; a Kustomization also at the revision that its source has now."""
    obj = objects[ref]
    wanted = revision_of(objects.get(source_of(obj))) if is_unit(ref) else ""
    return has_succeeded(obj) and wanted in ("", text(obj, "status.lastAppliedRevision"))


def _progress(obj: Json) -> str:
    progress, ready = condition_of(obj, RECONCILING) or {}, condition_of(obj, READY) or {}
    if progress.get("reason") == "Progressing":
        return text(progress, "message")
    # Only a ResourceSet can depend on what has no row of its own.
    pending = Problem.parse(text(ready, "message")) if obj["kind"] == RESOURCE_SET.kind else None
    return pending.message if pending else ""


def _awaited(ref: Ref, objects: Objects) -> list[Ref]:
    others = needed_by(ref, objects)
    return [each for each in others if _is_active(each, objects) and not is_done(each, objects)]


def needed_by(ref: Ref, objects: Objects) -> list[Ref]:
    """Those that its status may be blaming: also the absent, the suspended and the Ready."""
    obj = objects[ref]
    reason = (condition_of(obj, READY) or {}).get("reason")
    others = prerequisites_of(obj) if reason == "DependencyNotReady" else []
    if is_a(ref, RESOURCE_SET):
        others += _named_providers(ref, objects)
    elif is_a(ref, EXTERNAL_ARTIFACT) or reason in _SOURCE_IS_BEHIND:
        others += inputs_of(obj)
    elif reason in _LACKS_ARTIFACT:
        names = (text(each, "repository.name") for each in entries(obj, "spec.include"))
        for source in (*inputs_of(obj), *(ref._replace(name=name) for name in names)):
            if is_a(source, EXTERNAL_ARTIFACT) and source not in objects:
                others += generators_for(source, objects)
            elif not revision_of(objects.get(source)):
                others.append(source)
    return others


def _named_providers(ref: Ref, objects: Objects) -> Iterator[Ref]:
    """By the message, since a selector may have chosen them."""
    message = text(condition_of(objects[ref], READY), "message")
    providers = (each for each in objects if is_a(each, INPUT_PROVIDER))
    return (each for each in providers if f"{each.kind} '{each.key}'" in message)


def _is_active(ref: Ref, objects: Objects) -> bool:
    return ref in objects and not is_paused(objects[ref])


def _is_carried(failure: Problem, waits: tuple[Ref, ...]) -> bool:
    """Of several dependencies, the one that the message names may be missing or suspended."""
    return any(
        not is_applier(each)
        or failure.message.startswith(f"dependency '{each.key}'")
        or f"/{each} not ready" in failure.message
        for each in waits
    )


def _obstructed(obstacles: Sequence[Obstacle], objects: Objects) -> Finding | None:
    """None while the applier's own status says more."""
    problems = [each.problem for each in obstacles if each.problem]
    # The caller may have looked a while ago.
    left = [each for each in obstacles if not (each.ref in objects and is_done(each.ref, objects))]
    waits = tuple(each.ref for each in left if not each.problem and each.ref in objects)
    if problems:
        return failed(*problems)._replace(waits_for=waits)
    return waiting(waits) if left and len(waits) == len(left) else None


def failed(*problems: Problem) -> Finding:
    state = State.HELD if problems[0].code in NO_FAILURES else State.FAILED
    return Finding(state, problems[0].message, problems)


def waiting(waits: tuple[Ref, ...]) -> Finding:
    names = ", ".join(each.name if is_unit(each) else f"{each.kind} {each.name}" for each in waits)
    return Finding(State.WAITING, f"for {names}", waits_for=waits)
