"""Back to Flux, by the records that the takeover has left. Trimtab stands down by itself.

Flux retries a dead artifact address for minutes, so each controller starts only once all that it
reads is served by Flux. The protection from pruning goes last, and only where Flux has shown that
it will not prune the object.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial

from trimtab.api import kustomizations
from trimtab.api.core import SERVICE
from trimtab.api.kustomizations import KUSTOMIZATION, PRUNE_HELD, source_of
from trimtab.api.meta import WARNING, Json, Ref, if_unchanged, is_deleting, is_ready
from trimtab.apply.owner import labelled_owner
from trimtab.diagnosis.relations import RESOURCES
from trimtab.formats.loose import entries, number, text
from trimtab.install.takeover import readiness
from trimtab.install.takeover.plan import CHANGED_KINDS
from trimtab.install.takeover.record import FIELDS, KUSTOMIZE_PRUNE, LABEL, record_of, restoring
from trimtab.install.takeover.survey import Survey, list_if_served
from trimtab.install.takeover.upstream import (
    HELM,
    KUSTOMIZE,
    NOTIFICATION,
    OPERATOR,
    SOURCE,
    WATCHER,
    Controller,
    artifact_host,
)
from trimtab.install.takeover.watched import Watched
from trimtab.kube.client import Client
from trimtab.problem import Problem, listing

_START_ORDER = ((SOURCE,), (WATCHER,), (NOTIFICATION, HELM, KUSTOMIZE), (OPERATOR,))
_ALL_BUT_SHIELD = tuple(name for name in FIELDS if name != KUSTOMIZE_PRUNE)
_AGAIN = "then run `trimtab takeover --undo` again"


@dataclass(frozen=True, slots=True)
class Step:
    verb: str
    objects: list[Json]
    fields: tuple[str, ...] = _ALL_BUT_SHIELD
    # Waited for, even if an earlier run has started them.
    controllers: tuple[Controller, ...] = ()

    @property
    def due(self) -> list[Ref]:
        return [Ref.of(obj) for obj in self.objects if self.patch_for(obj)]

    def patch_for(self, obj: Json) -> Json | None:
        # Resumed, a FluxInstance that is being deleted would uninstall Flux, CRDs and all.
        return None if is_deleting(obj) else restoring(obj, self.fields)


async def find_changed(client: Client) -> list[Json]:
    lists = [await list_if_served(client, each, LABEL) for each in CHANGED_KINDS.values()]
    return [obj for listed in lists for obj in listed or () if record_of(obj)]


def returning(survey: Survey) -> list[Controller]:
    """Not those that had no replicas before the takeover either."""
    return [
        each
        for each in survey.controllers
        if record_of(each.deployment).get("replicas", each.replicas)
    ]


def plan_undo(survey: Survey, changed: list[Json]) -> list[Step]:
    steps, left = [], {Ref.of(obj): obj for obj in changed}
    for components in _START_ORDER:
        found = [left.pop(each.ref) for each in survey.of(*components) if each.ref in left]
        controllers = tuple(each for each in returning(survey) if each.component in components)
        steps.append(Step("start", found, controllers=controllers))
        if NOTIFICATION in components:
            services = [left.pop(ref) for ref in list(left) if ref.kind == SERVICE.kind]
            steps.append(Step("point at Flux", services))
    steps.append(Step("resume", list(left.values())))
    return [*steps, Step("stop protecting", changed, (KUSTOMIZE_PRUNE,))]


async def give_back(
    watched: Watched,
    survey: Survey,
    steps: list[Step],
    done: Callable[[Step], None],
    *,
    force: bool = False,
) -> list[Problem]:
    """Returns warnings."""
    controllers = returning(survey)
    theirs = [obj for obj in survey.objects.values() if any(c.takes(obj) for c in controllers)]
    is_misplaced = partial(_is_misplaced, controllers)
    *steps, last = steps
    async with watched.following(survey.resources):
        ready = await readiness.remember_ready(watched.client, survey, theirs)
        for step in steps:
            if not force:
                stopped = [each for each in step.controllers if not each.replicas]
                await readiness.await_helm(watched, stopped, _AGAIN)
            await _restore(watched, step)
            await watched.until(
                partial(_not_returned, watched, step.controllers, list(map(Ref.of, theirs))),
                f"see why it does not run with `flux check` and `flux logs`, {_AGAIN}",
            )
            done(step)
        for obj in filter(None, (watched.get(Ref.of(each)) for each in theirs)):
            resource = RESOURCES[Ref.of(obj)[:2]]
            await watched.amend(resource, obj, _without_our_conditions, subresource="status")

        # Sources first, so that what follows is judged at the newest commit.
        ready &= set(map(Ref.of, theirs))
        sources = {ref for ref in ready if artifact_host(survey.objects[ref])}
        for refs in (sources, ready - sources):
            await readiness.await_ready(watched, refs, is_misplaced, f"see `trimtab why`, {_AGAIN}")

        exposed = [Ref.of(obj) for obj in last.objects if may_be_pruned(obj, watched.get)]
        last = replace(last, objects=[obj for obj in last.objects if Ref.of(obj) not in exposed])
        await _restore(watched, last)
        done(last)
        await readiness.forget_ready(watched.client, survey.namespace)
    return [_still_shielded(exposed)] if exposed else []


def may_be_pruned(obj: Json, get: Callable[[Ref], Json | None]) -> bool:
    """Until its Kustomization has applied the newest commit, that commit may not declare it."""
    key = labelled_owner(kustomizations.GROUP, obj)
    unit = get(KUSTOMIZATION.ref(key)) if key and KUSTOMIZE_PRUNE in record_of(obj) else None
    if unit is None:
        return False
    source = get(source_of(unit))
    if not all(each and is_ready(each) and readiness.is_at_work(each) for each in (unit, source)):
        return True
    return text(unit, "status.lastAppliedRevision") != text(source, "status.artifact.revision")


async def _restore(watched: Watched, step: Step) -> None:
    for ref in step.due:
        resource = CHANGED_KINDS[ref[:2]]
        if live := await watched.client.get(resource, ref.key):
            await watched.amend(resource, live, step.patch_for)


def _not_returned(
    watched: Watched, controllers: Collection[Controller], refs: list[Ref]
) -> list[str]:
    working = {component for leader in watched.leaders for component in leader.reconciles}
    components = sorted(working & {each.component for each in controllers})
    objects = filter(readiness.is_at_work, filter(None, map(watched.get, refs)))
    misplaced = [Ref.of(obj) for obj in objects if _is_misplaced(controllers, obj)]
    return [
        *(f"{each.ref} is starting" for each in controllers if not _is_up(watched.get(each.ref))),
        *(f"Trimtab has not stood down for {component}" for component in components),
        *(f"{ref}: its artifact is still at Trimtab's address" for ref in misplaced),
    ]


def _is_up(deployment: Json | None) -> bool:
    """One pod is enough: a source-controller that does not lead is never ready."""
    seen = number(deployment, "status.observedGeneration")
    is_current = seen == number(deployment, "metadata.generation")
    return is_current and number(deployment, "status.readyReplicas") > 0


def _is_misplaced(controllers: Collection[Controller], obj: Json) -> bool:
    hosts = {each.storage_host for each in controllers if each.takes(obj)} - {""}
    return bool(hosts) and artifact_host(obj) not in {"", *hosts}


def _without_our_conditions(obj: Json) -> Json | None:
    """Flux removes only the conditions that it knows."""
    conditions = entries(obj, "status.conditions")
    left = [each for each in conditions if each.get("type") not in (WARNING, PRUNE_HELD)]
    if left == conditions:
        return None
    return if_unchanged(obj, {"status": {"conditions": left}})


def _still_shielded(refs: list[Ref]) -> Problem:
    return Problem(
        "undo-protection-kept",
        f"{listing(refs)} stay protected from pruning: their Kustomization has not applied the"
        " newest commit, which may no longer declare them",
        f"get it and its source Ready, {_AGAIN}",
    ).as_warning()
