"""A deleted Kustomization: its dependents go first, then its objects, then the finalizer."""

from collections.abc import Mapping
from functools import partial

from trimtab.api.dependencies import dependencies_of, reachable
from trimtab.api.kustomizations import KustomizationSpec, is_deleted_by_hand
from trimtab.api.meta import Json, Key, failure_of, is_deleting
from trimtab.apply.changes import Change
from trimtab.apply.inventory import read_inventory
from trimtab.apply.sightings import Sightings
from trimtab.controllers.kustomizations.disposal import Why, is_returning
from trimtab.controllers.kustomizations.ledger import Ledger, Revision
from trimtab.controllers.kustomizations.pruning import Pruning, UnitNews, report_holds
from trimtab.controllers.kustomizations.unit import Unit
from trimtab.controllers.shared.pruning import (
    MAX_COURTESY_SECONDS,
    RECHECK_SECONDS,
    abandon,
    account_gone,
)
from trimtab.problem import Problem, listing
from trimtab.runtime.outcome import Outcome, Unchanged, Waiting
from trimtab.runtime.targets import Target
from trimtab.runtime.work import Work

# `kubectl delete a b` is two requests. Deletions this close count as together.
TOGETHER_SECONDS = 2.0
# A dependent may itself spend the whole courtesy on its objects.
MAX_DEPENDENTS_SECONDS = 2 * MAX_COURTESY_SECONDS


def dependents_of(key: Key, units: Mapping[Key, Json]) -> list[Key]:
    """All that depend on `key`, however indirectly. In a cycle no one goes first."""
    edges: dict[Key, list[Key]] = {}
    for other, obj in units.items():
        for dependency in dependencies_of(obj):
            edges.setdefault(dependency, []).append(other)
    dependents = reachable(key, lambda each: edges.get(each, ()))
    return sorted(dependents.keys() - _dependencies(key, units) - {key})


def _dependencies(key: Key, units: Mapping[Key, Json]) -> set[Key]:
    found = reachable(key, lambda each: dependencies_of(units[each]) if each in units else ())
    return found.keys() & units.keys()


class Deletion:
    def __init__(self, ledger: Ledger, pruning: Pruning) -> None:
        self._ledger = ledger
        self._pruning = pruning

    def await_dependents(self, work: Work, unit: Unit) -> Outcome | None:
        units, waited = self._ledger.units, unit.dependents_wait.read()
        dependents = dependents_of(work.key, units)
        leaving = [each for each in dependents if is_deleting(units[each])]
        if leaving and waited < MAX_DEPENDENTS_SECONDS:
            for each in leaving:
                work.follow(UnitNews(each))
            names = listing(f"'{each}'" for each in leaving)
            message = f"Waiting for its dependents to be deleted first: {names}"
            near = (units[each] for each in leaving if each.namespace == work.key.namespace)
            if cause := next(filter(None, map(failure_of, near)), None):
                message = str(cause.within(message))
            return Waiting(message, MAX_DEPENDENTS_SECONDS - waited)
        if dependents and waited < TOGETHER_SECONDS:
            return Unchanged(TOGETHER_SECONDS - waited)
        return None

    async def delete_objects(
        self,
        work: Work,
        spec: KustomizationSpec,
        unit: Unit,
        target: Target,
        revision: Revision | None,
    ) -> Outcome | None:
        inventory = read_inventory(work.status.get("inventory"))
        if await target.has_lost_account():
            abandon(work, account_gone(target))
            return None
        if not is_deleted_by_hand(work.obj) and is_returning(self._ledger, work.key):
            # A later commit has declared it again, as a revert does.
            wanted = partial(self._ledger.wants, work.key)
            inventory = {ref: version for ref, version in inventory.items() if not wanted(ref)}
        waited = unit.disposal_wait.read()
        if is_deleted_by_hand(work.obj) and waited >= MAX_COURTESY_SECONDS:
            revision = None
        swept = await self._pruning.sweep(work, target, unit.owner, revision, inventory)
        # An heir that waits for us, or cannot apply, must not keep us for ever. Its objects stay.
        dependents = dependents_of(work.key, self._ledger.units) if swept.holds else []
        holds = [
            hold
            for hold in swept.holds
            if hold.why is not Why.INHERITING
            or (hold.unit not in dependents and waited < MAX_COURTESY_SECONDS)
        ]
        if holds:
            left = len(read_inventory(work.status.get("inventory")))
            report_holds(work, holds, left, slow=waited >= RECHECK_SECONDS)
            return Waiting(f"Waiting to delete its objects: {holds[0]}", RECHECK_SECONDS)
        if swept.lingering:
            return self._await_departures(work, spec, unit, target, swept.lingering)
        return None

    def _await_departures(
        self,
        work: Work,
        spec: KustomizationSpec,
        unit: Unit,
        target: Target,
        lingering: list[Change],
    ) -> Outcome | None:
        units = self._ledger.units
        dependencies = _dependencies(work.key, units) - {work.key}
        if spec.deletion_policy == "WaitForTermination":
            patience = spec.timeout_seconds
        elif any(is_deleting(units[each]) for each in dependencies):
            # Our objects' finalizers may need the operator that a dependency is about to remove.
            patience = min(spec.timeout_seconds, MAX_COURTESY_SECONDS)
        else:
            patience = TOGETHER_SECONDS if dependencies else 0
        left = patience - unit.departure_wait.read()
        if left <= 0:
            if patience > TOGETHER_SECONDS:
                problem = Problem(
                    "termination-timeout",
                    f"failed to wait for resources termination: {lingering[0].ref} is still there",
                    "see which finalizer holds it",
                )
                work.event("PruneFailed", str(problem), warning=True)
            return None

        def changed(ref: object) -> None:
            if any(departures.has_drifted(each.ref) for each in lingering if each.ref == ref):
                unit.wake()

        before, departures = unit.departures, Sightings(target.cluster, changed)
        unit.departures = departures
        for change in lingering:
            if change.resource:
                departures.note(change.resource, change.ref, change.live)
                changed(change.ref)
        if before:
            before.close()
        return Waiting(f"Waiting for {lingering[0].ref} to be gone", min(left, RECHECK_SECONDS))
