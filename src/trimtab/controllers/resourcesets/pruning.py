"""Deleting what a ResourceSet no longer wants, for a prune and for its own deletion alike."""

import asyncio
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass

from trimtab.api.delivery import PRUNED
from trimtab.api.kustomizations import KUSTOMIZATION, is_deleted_by_hand
from trimtab.api.meta import STALLED, Json, Key, Ref, condition_of, is_deleting, is_suspended
from trimtab.api.releases import HELM_RELEASE
from trimtab.api.resourcesets import RESOURCE_SET
from trimtab.apply import refusals
from trimtab.apply.changes import Change
from trimtab.apply.inventory import Inventory
from trimtab.apply.prune import Pruned, Pruner
from trimtab.controllers.resourcesets.sharing import listers
from trimtab.controllers.resourcesets.unit import Edition, Unit
from trimtab.controllers.shared.delivery import tell_changes
from trimtab.controllers.shared.pruning import MAX_COURTESY_SECONDS, is_awaited, unlist
from trimtab.formats.timestamp import age
from trimtab.runtime.controller import triggers
from trimtab.runtime.manager import Manager
from trimtab.runtime.outcome import Ended, Unchanged
from trimtab.runtime.targets import Target, Targets
from trimtab.runtime.work import Work

_UNITS = {(each.group, each.kind) for each in (KUSTOMIZATION, HELM_RELEASE, RESOURCE_SET)}


@dataclass(frozen=True, slots=True)
class SiblingNews:
    """Topic: a ResourceSet in this namespace has changed, or has rendered."""

    namespace: str


class Pruning:
    def __init__(
        self,
        manager: Manager,
        units: Mapping[Key, Unit],
        targets: Targets,
        protected: Collection[Ref],
        is_ours: Callable[[Json], bool],
        edition_of: Callable[[Json], Edition],
    ) -> None:
        self._store = manager.store(RESOURCE_SET)
        self._kustomizations = manager.store(KUSTOMIZATION)
        self._units = units
        self._targets = targets
        self._protected = protected
        self._is_ours = is_ours
        self._edition_of = edition_of
        self._sharing = asyncio.Lock()

    async def sweep(self, work: Work, unit: Unit, target: Target, stale: Inventory) -> str | None:
        """What is settled leaves the inventory. Returns what the rest waits for, if anything."""
        work.follow(SiblingNews(work.key.namespace))
        await self._kustomizations.tried.wait()
        deleted_at = work.obj["metadata"].get("deletionTimestamp")
        patient = not deleted_at or age(deleted_at) < MAX_COURTESY_SECONDS
        if patient and (other := next(filter(self._is_rendering, self._siblings(work)), None)):
            return f"ResourceSet '{Key.of(other)}' has not rendered its present spec and inputs yet"
        shared = listers(stale, self._others(work))
        # Or one owner could hand an object to another just after that one had passed it over.
        async with self._sharing if shared else nullcontext():
            heirs = await self._listed_by(work, stale, self._others(work))
            ceded = await self._listed_by(work, stale.keys() - heirs.keys(), self._appliers())
            unlisted = stale.keys() - heirs.keys() - ceded.keys()
            claims = self._claims(work, unlisted)
            doomed = {ref: stale[ref] for ref in unlisted - claims.keys()}
            if self._is_overtaken(work, unit):
                raise Ended(Unchanged())
            unlist(work, ceded.keys())
            pruner = Pruner(target, unit.owner, self._protected)
            leaving = await self._carry_out(work, unit, pruner, stale, doomed, heirs)
        if leaving:
            return f"{leaving[0].ref} is deleted first"
        if claims and patient:
            ref, heir = min(claims.items())
            return f"ResourceSet '{heir}' claims {ref}, and has yet to apply it"
        return None

    async def _carry_out(
        self,
        work: Work,
        unit: Unit,
        pruner: Pruner,
        stale: Inventory,
        doomed: Inventory,
        heirs: dict[Ref, Key],
    ) -> list[Change]:
        """Returns the deleted units that the other objects wait for."""
        units = {ref: v for ref, v in doomed.items() if ref[:2] in _UNITS and ref != work.ref}
        others = {ref: version for ref, version in doomed.items() if ref not in units}
        handed = await pruner.hand_over(stale, heirs)
        first = await pruner.delete(units, mark="" if is_deleted_by_hand(work.obj) else PRUNED)
        leaving = [each for each in first.changes if others and is_awaited(each)]
        rest = Pruned() if leaving or first.errors else await pruner.delete(others)
        with unit.departures.afresh():
            for each in leaving:
                if each.resource:
                    unit.departures.note(each.resource, each.ref, each.live)

        settled = {each.ref for each in handed.changes + first.changes + rest.changes}
        settled -= {each.ref for each in leaving}
        unlist(work, settled)
        tell_changes(work, first.changes + rest.changes, "ApplySucceeded")
        if heirs:
            # The heir must not take us for an owner any more.
            await work.save()
        if errors := handed.errors + first.errors + rest.errors:
            raise refusals.first_of(errors)
        return leaving

    def _is_overtaken(self, work: Work, unit: Unit) -> bool:
        """It or its inputs have changed during this pass, so the next pass is queued already."""
        now = self._store.get(work.key)
        if now is None or triggers(now) != triggers(work.obj) or is_suspended(now):
            return True
        return not is_deleting(now) and unit.tried != self._edition_of(now)

    async def _listed_by(
        self, work: Work, stale: Collection[Ref], units: Iterable[Json]
    ) -> dict[Ref, Key]:
        """For each object that one of `units` lists too, that one."""
        heirs = {}
        for ref, others in listers(stale, units).items():
            for other in others:
                if await self._targets.heeds(other, ref, work.key.namespace):
                    heirs[ref] = Key.of(other)
                    break
        return heirs

    def _claims(self, work: Work, stale: set[Ref]) -> dict[Ref, Key]:
        """What a ResourceSet beside this one has rendered, and does not list yet."""
        return {
            ref: Key.of(other)
            for other in self._siblings(work)
            if (unit := self._units.get(Key.of(other))) and unit.built
            for ref in stale & unit.built.refs
        }

    def _others(self, work: Work) -> list[Json]:
        return [obj for key, obj in self._store.items.items() if key != work.key]

    def _appliers(self) -> list[Json]:
        """The Kustomizations that will apply what they list again, and label it as theirs."""
        units = self._kustomizations.items.values()
        return [obj for obj in units if not (is_suspended(obj) or is_deleting(obj))]

    def _siblings(self, work: Work) -> Iterator[Json]:
        for obj in self._others(work):
            active = self._is_ours(obj) and not (is_suspended(obj) or is_deleting(obj))
            if active and Key.of(obj).namespace == work.key.namespace:
                yield obj

    def _is_rendering(self, obj: Json) -> bool:
        edition, unit = self._edition_of(obj), self._units.get(Key.of(obj))
        stalled = condition_of(obj, STALLED) or {}
        if stalled.get("reason") == "InvalidSpec":
            # Such a spec never gets as far as a render.
            return stalled.get("observedGeneration") != edition.generation
        return unit is None or unit.tried != edition or unit.awaits_inputs
