"""What `trimtab/prune` adds, for one set on one cluster: an inventory, repair, and deletion."""

import time
from collections.abc import Awaitable, Callable, Collection, Iterable

from trimtab.api.core import CRD, NAMESPACE
from trimtab.api.meta import Json, Key, Ref
from trimtab.apply import refusals
from trimtab.apply.applier import Applier
from trimtab.apply.changes import Action, Change, settle
from trimtab.apply.drift import DriftWatch
from trimtab.apply.inventory import Inventory, as_listed
from trimtab.apply.order import by_kind
from trimtab.apply.planner import Options
from trimtab.apply.prune import Pruner
from trimtab.controllers.addons.sets.applying import in_our_terms, is_silent
from trimtab.controllers.addons.sets.ledger import Ledger, Ledgers
from trimtab.controllers.addons.sets.offers import Offer
from trimtab.controllers.addons.sets.ownership import AddonOwner, marked, was_made_by_a_set
from trimtab.helm.release import inventory_of
from trimtab.helm.rollout import left_behind
from trimtab.problem import Problem, ProblemError, listing
from trimtab.runtime.cluster import Cluster
from trimtab.runtime.queue import jittered
from trimtab.runtime.targets import Target

# The safety net under the watches.
INTERVAL_SECONDS = 600
# For the other half of a change that moves an object from one ConfigMap to another.
GRACE_SECONDS = 2

_HOLDERS = (NAMESPACE.kind, CRD.kind)

# What the cluster's other sets declare. It raises if that cannot be known.
Claims = Callable[[], Awaitable[Iterable[Ref]]]


class Upkeep:
    def __init__(self, ledgers: Ledgers, cluster: str, key: Key, wake: Callable[[], None]) -> None:
        self.ledgers = ledgers
        self._cluster = cluster
        self._owner = AddonOwner.of(key)
        self._drift = DriftWatch(self._owner, wake)
        # What was last gone through whole, and until when that holds.
        self._settled: tuple[Offer, Cluster] | None = None
        self._settled_until = 0.0
        self._stale: tuple[frozenset[Ref], float] = (frozenset(), 0.0)
        self.enlisted: Offer | None = None
        self.notes: list[Problem] = []

    @property
    def ledger(self) -> Ledger:
        return self.ledgers.by_cluster.get(self._cluster, Ledger())

    @property
    def warnings(self) -> list[Problem]:
        return [*self.notes, *self._drift.warnings()]

    def next_look(self, started: float) -> float | None:
        """On the monotonic clock. What has come due since the pass `started` may be undone."""
        moments = (self._drift.next_look(), self._settled_until, self._stale[1])
        return min((each for each in moments if each and each > started), default=None)

    def close(self) -> None:
        self._drift.close()
        self._settled = self.enlisted = None

    def is_ours_to_write(self, obj: Json, offer: Offer) -> bool:
        """ApplyOnce never changes an object that was there before."""
        is_found = as_listed(Ref.of(obj)) in self.ledger.found
        return offer.spec.strategy == "Reconcile" or not is_found

    async def enlist(self, target: Target, offer: Offer) -> None:
        """Before anything is created, so that a kill leaves no orphan."""
        if self.enlisted == offer:
            return
        made, found = dict(self.ledger.made), dict(self.ledger.found)

        async def sort_in(ref: Ref, version: str) -> None:
            resource = await target.cluster.discovery.find_any(ref.group, ref.kind, version)
            is_placed = resource and (ref.namespace or not resource.namespaced)
            live = await target.client.get(resource, ref.key) if resource and is_placed else None
            is_ours = live is None or was_made_by_a_set(live, for_certain=True)
            (made if is_ours else found)[as_listed(ref)] = version

        declared = inventory_of(_objects(offer)).items()
        known = made | found
        new = [each for each in declared if as_listed(each[0]) not in known]
        _, errors = await settle(sort_in(*each) for each in new)
        if errors:
            raise errors[0]
        await self.ledgers.store(self._cluster, Ledger(made, found))
        self.enlisted = offer

    async def repair(self, target: Target, offer: Offer, *, watch: bool) -> list[Change]:
        """Returns what it wrote."""
        applier = Applier(target, self._owner, Options())
        if self._settled == (offer, target.cluster) and time.monotonic() < self._settled_until:
            return await self._drift.repair(applier, lambda: self._held(offer), lambda _: False)
        self._settled = None
        changes: list[Change] = []
        errors: list[ProblemError] = []
        for batch in by_kind(self._held(offer), Ref.of):
            repaired, failed = await settle(applier.repair(obj, False) for obj in batch)
            changes += (change for change, _ in repaired)
            errors += failed
            if any(is_silent(each.problem) for each in failed):
                break
        if watch:
            self._drift.watch(target.cluster, changes)
        if errors:
            raise ProblemError(in_our_terms(refusals.first_of(errors).problem))
        self._settled = (offer, target.cluster)
        self._settled_until = time.monotonic() + jittered(INTERVAL_SECONDS)
        return [each for each in changes if each.wrote]

    async def prune(self, target: Target, offer: Offer | None, claims: Claims) -> list[Change]:
        """What `offer` does not declare; without one, everything. Returns what it deleted."""
        ledger = self.ledger
        wanted = {as_listed(Ref.of(obj)) for obj in _objects(offer)} if offer else set()
        stale = {ref: version for ref, version in ledger.made.items() if ref not in wanted}
        if offer and (doubt := _doubt_about(offer, wanted)):
            if stale:
                raise ProblemError(_held(stale, doubt))
            return []
        if not self._has_lasted(frozenset(stale)):
            return []
        changes: list[Change] = []
        errors: list[ProblemError] = []
        failed: set[Ref] = set()
        if stale:
            try:
                needed = {*wanted, *map(as_listed, await claims())}
            except ProblemError as error:
                raise ProblemError(_held(stale, error.problem)) from None
            needed |= ledger.found.keys()
            # What a Namespace or a CRD would take along goes first, since it may turn out to stay.
            for holders in (False, True):
                some = {ref: v for ref, v in stale.items() if (ref.kind in _HOLDERS) == holders}
                doomed = await _unneeded(target, some, needed)
                pruned = await Pruner(target, self._owner, ()).delete({} if errors else doomed)
                changes, errors = changes + pruned.changes, errors + pruned.errors
                failed |= doomed.keys() - {each.ref for each in changes}
                needed |= {each.ref for each in changes if each.action is Action.SKIPPED}
            self.notes = left_behind(changes)
        made = {ref: v for ref, v in ledger.made.items() if ref in wanted or ref in failed}
        found = {ref: version for ref, version in ledger.found.items() if ref in wanted}
        if offer or made:
            await self.ledgers.store(self._cluster, Ledger(made, found))
        else:
            await self.ledgers.drop(self._cluster)
        if errors:
            raise refusals.first_of(errors)
        return [each for each in changes if each.action is Action.DELETED]

    def _has_lasted(self, stale: frozenset[Ref]) -> bool:
        if not stale <= self._stale[0]:
            self._stale = (stale, time.monotonic() + GRACE_SECONDS)
        elif not stale:
            self._stale = (stale, 0.0)
        return time.monotonic() >= self._stale[1]

    def _held(self, offer: Offer) -> list[Json]:
        made = self.ledger.made
        return [
            marked(obj) if as_listed(Ref.of(obj)) in made else obj
            for obj in _objects(offer)
            if self.is_ours_to_write(obj, offer)
        ]


def _objects(offer: Offer) -> list[Json]:
    """Of two with one name, the later."""
    return list({Ref.of(obj): obj for each in offer.contents for obj in each.objects()}.values())


def _doubt_about(offer: Offer, wanted: Collection[Ref]) -> Problem | None:
    if unread := next((each.problem for each in offer.contents if each.problem), None):
        return unread
    if wanted:
        return None
    return Problem("prune-held", "the set has come out empty", "if that is meant, delete the set")


def _held(stale: Inventory, doubt: Problem) -> Problem:
    return Problem("prune-held", f"not deleting {listing(stale)}: {doubt.message}", doubt.fix)


async def _unneeded(target: Target, stale: Inventory, needed: set[Ref]) -> Inventory:
    """Nor does the namespace or the CRD of anything needed go, which would take that along."""
    homes = {ref.namespace for ref in needed}
    bare = {ref._replace(namespace="") for ref in needed}
    definitions = set()
    for group, kind in {ref[:2] for ref in needed}:
        if resource := await target.cluster.discovery.find_any(group, kind):
            definitions.add(f"{resource.plural}.{group}")
    doomed = {}
    for ref, version in stale.items():
        resource = await target.cluster.discovery.find_any(ref.group, ref.kind, version)
        # A cluster-scoped object may have been declared with a stray namespace.
        is_global = resource is not None and not resource.namespaced
        is_needed = ref in needed or (is_global and ref._replace(namespace="") in bare)
        is_home = ref.kind == NAMESPACE.kind and ref.name in homes
        defines = ref.kind == CRD.kind and ref.name in definitions
        if not (is_needed or is_home or defines):
            doomed[ref] = version
    return doomed
