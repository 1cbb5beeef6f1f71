"""Carrying out a disposal, for a prune and for a deleted Kustomization alike."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Collection
from contextlib import nullcontext
from dataclasses import dataclass

from trimtab.api.delivery import ALLOW_EMPTY, PRUNED
from trimtab.api.kustomizations import PRUNE_HELD, KustomizationSpec, is_deleted_by_hand, is_unit
from trimtab.api.meta import Json, Key, Ref, annotations_of, is_deleting
from trimtab.api.releases import HELM_RELEASE
from trimtab.api.resourcesets import RESOURCE_SET
from trimtab.apply import refusals
from trimtab.apply.changes import Action, Change
from trimtab.apply.inventory import Inventory, read_inventory, write_inventory
from trimtab.apply.owner import Owner
from trimtab.apply.prune import Pruned, Pruner
from trimtab.controllers.kustomizations.disposal import Disposal, Hold, Why, dispose
from trimtab.controllers.kustomizations.kin import Kin, kin_of
from trimtab.controllers.kustomizations.ledger import Ledger, Revision
from trimtab.controllers.kustomizations.unit import Applied, Unit
from trimtab.controllers.shared.pruning import RECHECK_SECONDS, is_awaited, unlist
from trimtab.problem import Problem, ProblemError, listing
from trimtab.runtime.controller import triggers
from trimtab.runtime.manager import Stored
from trimtab.runtime.outcome import Ended, Failed, Outcome, Unchanged, Waiting
from trimtab.runtime.targets import Target, Targets
from trimtab.runtime.work import Work

# A HelmRelease goes with the rest, whose finalizers may need the operator that it installs. Only
# what its uninstall needs has to wait for it.
_SUPPORTS = (
    *("Secret", "ConfigMap", "ServiceAccount", "Namespace", "CustomResourceDefinition"),
    *("Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"),
)


@dataclass(frozen=True, slots=True)
class UnitNews:
    """Topic: the ledger has news of this unit."""

    key: Key


@dataclass(frozen=True, slots=True)
class Swept:
    holds: list[Hold]
    # No other unit is known to want these.
    unwanted: list[Ref]
    # Deleted, and not gone yet.
    lingering: list[Change]


class Pruning:
    def __init__(
        self,
        ledger: Ledger,
        targets: Targets,
        protected: Collection[Ref],
        is_ours: Callable[[Json], bool],
    ) -> None:
        self._ledger = ledger
        self._targets = targets
        self._protected = protected
        self._is_ours = is_ours
        self._sharing: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def prune(
        self, work: Work, spec: KustomizationSpec, unit: Unit, applied: Applied
    ) -> Outcome | None:
        """Bring the stored inventory to what is applied. None if nothing keeps it from Ready."""
        stored = read_inventory(work.status.get("inventory"))
        stale = {ref: v for ref, v in stored.items() if spec.prune and ref not in applied.inventory}
        work.status.set("inventory", write_inventory(stale | applied.inventory))
        if not stale:
            work.status.clear(PRUNE_HELD)
            return None

        confirmed = annotations_of(work.obj).get(ALLOW_EMPTY, "").lower() == "true"
        may_delete = confirmed or bool(applied.inventory)
        try:
            swept = await self.sweep(
                work, applied.target, unit.owner, applied.revision, stale, may_delete=may_delete
            )
        except ProblemError as error:
            return Failed("PruneFailed", error.problem, spec.retry_seconds)
        left = len(read_inventory(work.status.get("inventory"))) - len(applied.inventory)
        slow = unit.round.prune_wait.read() >= RECHECK_SECONDS
        report_holds(work, swept.holds, left, slow=slow)
        if swept.holds:
            work.wake_at(time.monotonic() + RECHECK_SECONDS)
        if may_delete or not swept.unwanted:
            return None
        if not slow and any(hold.why in (Why.RENDERING, Why.APPLYING) for hold in swept.holds):
            return Waiting("The render is empty; waiting to see if its objects have moved", None)
        return Failed("PruneFailed", _empty_render(swept.unwanted), 0, backoff=False)

    async def sweep(
        self,
        work: Work,
        target: Target,
        owner: Owner,
        revision: Revision | None,
        stale: Inventory,
        *,
        may_delete: bool = True,
    ) -> Swept:
        """What is settled leaves the inventory. Raises if something could not be deleted."""
        ledger, kin = self._ledger, await kin_of(work, revision)
        shared = any(ledger.other_listers(work.key, ref) for ref in stale)
        # Or one owner could hand an object to another just after that one had passed it over.
        async with self._sharing[ledger.cluster_of(work.key)] if shared else nullcontext():
            for other, ref in ledger.unproven(work.key, stale):
                if other in ledger.units and await self._targets.may_patch(
                    ledger.units[other], ref
                ):
                    ledger.may_write(other, ref)
            disposal = self._decide(work, revision, stale, kin)
            unwanted = disposal.delete + disposal.in_doubt
            if not may_delete:
                disposal.delete = []
            holds, lingering = await self._carry_out(work, target, owner, stale, disposal)
        return Swept(holds, unwanted, lingering)

    def _decide(
        self, work: Work, revision: Revision | None, stale: Inventory, kin: Kin
    ) -> Disposal:
        now = self._ledger.units.get(work.key)
        if now is None or triggers(now) != triggers(work.obj):
            # It has changed or gone during this pass, and the next pass is queued already.
            raise Ended(Unchanged())
        disposal = dispose(self._ledger, work.key, revision, stale, self._is_ours, kin)
        rendering = [hold for hold in disposal.holds if hold.why is Why.RENDERING]
        # All renders must end, so one is enough to wait for; each waking for all is quadratic.
        for hold in rendering[-1:] or disposal.holds:
            work.follow(UnitNews(hold.unit))
            record = self._ledger.records.get(hold.unit)
            if hold.why in (Why.APPLYING, Why.STUCK) and record and record.declared:
                for child in record.declared.units:
                    work.follow(UnitNews(child))
        return disposal

    async def _carry_out(
        self, work: Work, target: Target, owner: Owner, stale: Inventory, disposal: Disposal
    ) -> tuple[list[Hold], list[Change]]:
        pruner = Pruner(target, owner, self._protected)
        doomed = {ref: stale[ref] for ref in disposal.delete}
        units = {
            ref: doomed.pop(ref) for ref in list(doomed) if _is_parent(ref) and ref != work.ref
        }
        handed = await pruner.hand_over(stale, disposal.heirs)
        for ref in units:
            work.follow(UnitNews(ref.key) if is_unit(ref) else Stored(ref))
        first = await pruner.delete(units, mark="" if is_deleted_by_hand(work.obj) else PRUNED)
        leaving = [each.ref for each in first.changes if doomed and is_awaited(each)]
        supports = {ref: doomed.pop(ref) for ref in list(doomed) if ref.kind in _SUPPORTS}
        rest = Pruned() if leaving else await pruner.delete(doomed)
        for each in rest.changes:
            if supports and each.ref == HELM_RELEASE.ref(each.ref.key) and is_awaited(each):
                work.follow(Stored(each.ref))
                leaving.append(each.ref)
        last = Pruned() if leaving else await pruner.delete(supports)

        changes = first.changes + rest.changes + last.changes
        lingering = [each for each in changes if each.live and each.ref != work.ref]
        settled = {each.ref for each in changes + handed.changes}.difference(leaving)
        if is_deleting(work.obj):
            # Its finalizer may go on to wait for them.
            settled -= {each.ref for each in lingering}
        unlist(work, settled)
        if told := [str(each) for each in changes if each.action is not Action.UNCHANGED]:
            work.event("Progressing", "\n".join(told))
        if errors := handed.errors + first.errors + rest.errors + last.errors:
            raise refusals.first_of(errors)
        return disposal.holds + [Hold(ref.key, Why.LEAVING, ref.kind) for ref in leaving], lingering


def report_holds(work: Work, holds: list[Hold], count: int, *, slow: bool) -> None:
    """Waiting for a render is over in a moment, and is shown only if it turns out `slow`."""
    broken = any(hold.why in (Why.BROKEN, Why.STUCK) for hold in holds)
    shown = [hold for hold in holds if slow or hold.why in (Why.BROKEN, Why.STUCK, Why.INHERITING)]
    if not holds:
        work.status.clear(PRUNE_HELD)
    if not shown:
        return
    problem = Problem(
        "prune-held",
        f"{count} stale object(s) are kept: {'; '.join(map(str, shown))}",
        "repair that Kustomization, or suspend it to let the prune go on" if broken else "",
        severity="warning",
    )
    before = (work.status.condition(PRUNE_HELD) or {}).get("message")
    work.status.mark(PRUNE_HELD, True, "SiblingFailed" if broken else "Waiting", str(problem))
    if broken and before != str(problem):
        work.advise(PRUNE_HELD, str(problem))


def _empty_render(refs: list[Ref]) -> Problem:
    return Problem(
        "render-empty",
        f"the render came out empty, so the prune of {listing(sorted(refs))} is held",
        'restore the manifests, or annotate this Kustomization with trimtab/allow-empty: "true"',
    )


def _is_parent(ref: Ref) -> bool:
    return is_unit(ref) or ref == RESOURCE_SET.ref(ref.key)
