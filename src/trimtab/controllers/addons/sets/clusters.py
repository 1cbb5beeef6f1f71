"""One pass over a Cluster: it takes what its sets offer, in the order of their names."""

import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial

from trimtab.api.addons import names
from trimtab.api.addons.bindings import bound_sets
from trimtab.api.addons.clusters import PAUSED_CLUSTER, is_paused
from trimtab.api.addons.sets import ClusterResourceSetSpec, prunes, selected_by
from trimtab.api.fields import decode_spec
from trimtab.api.meta import Json, Key, Ref, is_deleting
from trimtab.controllers.addons.base import FIELD_MANAGER
from trimtab.controllers.addons.fleet import ORPHAN_SECONDS, Fleet, longest_pause, standing
from trimtab.controllers.addons.sets.binder import Binder
from trimtab.controllers.addons.sets.contents import read_content
from trimtab.controllers.addons.sets.delivery import Delivery
from trimtab.controllers.addons.sets.ledger import Ledgers
from trimtab.controllers.addons.sets.offers import Delivered, Offer, Result, Role
from trimtab.controllers.addons.sets.upkeep import Upkeep
from trimtab.formats.timestamp import age
from trimtab.problem import Problem, ProblemError
from trimtab.runtime.manager import Manager
from trimtab.runtime.reconciler import Reconciler
from trimtab.runtime.targets import Target
from trimtab.runtime.work import Work

_JUST_CHANGED = Problem(
    names.ADDON_PENDING, "the set or the Cluster has just changed", "wait for the next try"
)


@dataclass(slots=True)
class Offered:
    offer: Offer
    ledgers: Ledgers
    # By the Cluster's name.
    results: dict[str, Result] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class _Renewed:
    """Topic: that set's offer has been made again."""

    key: Key


class ClusterDeliveries(Reconciler):
    resource = names.CLUSTER
    component = field_manager = FIELD_MANAGER

    def __init__(
        self, manager: Manager, fleet: Fleet, role: Role, is_outdated: Callable[[Offer], bool]
    ) -> None:
        self._is_outdated = is_outdated
        self._fleet = fleet
        fleet.store.on_change.append(self._note_removal)
        super().__init__(manager)
        self._role = role
        self.binder = Binder(manager)
        self.binder.store.on_change.append(lambda key, *_: self.queue.add(key))
        # By namespace and name.
        self._offered = defaultdict[str, dict[str, Offered]](dict)
        self._upkeeps = defaultdict[Key, dict[str, Upkeep]](dict)
        self._removed: set[Key] = set()

    async def run(self) -> None:
        await self.store.synced.wait()
        await self.binder.store.synced.wait()
        await super().run()

    def offered(self, key: Key) -> Offered | None:
        return self._offered.get(key.namespace, {}).get(key.name)

    def offer(self, offer: Offer, ledgers: Ledgers) -> Offered:
        key = offer.key
        if (known := self.offered(key)) is None or known.offer != offer:
            known = self._offered[key.namespace][key.name] = Offered(offer, ledgers)
            self.wake(key.namespace, *ledgers.by_cluster)
        self.manager.index.notify(_Renewed(key))
        return known

    def retract(self, key: Key) -> None:
        if self._offered.get(key.namespace, {}).pop(key.name, None):
            self.wake(key.namespace)

    def owns(self, obj: Json) -> bool:
        """It is the sets that are sharded."""
        return True

    def forget(self, key: Key) -> None:
        for upkeep in self._upkeeps.pop(key, {}).values():
            upkeep.close()
        self._fleet.release(self.resource.ref(key))

    def _asks_for_pass(self, old: Json, new: Json) -> bool:
        return standing(old) != standing(new)

    def _count(self, obj: Json, seconds: float, *, again: bool) -> None:
        """A Cluster is not ours to report on."""

    def _note_removal(self, key: Key, old: Json | None, new: Json | None) -> None:
        # A watch that was down tells of a deletion and a creation as one change.
        if new is None or (old and old["metadata"]["uid"] != new["metadata"]["uid"]):
            self._removed.add(key)

    def wake(self, namespace: str, *others: str) -> None:
        known = (*self.store.items, *self.binder.store.items)
        for key in (*known, *(Key(namespace, name) for name in others)):
            if key.namespace == namespace:
                self.queue.add(key)

    async def _pass(self, key: Key) -> float | None:
        cluster = self.store.get(key)
        if cluster is None or is_deleting(cluster) or key in self._removed:
            self._let_go(key)
            pause = await self._part_with(key, cluster)
            if cluster is None or is_deleting(cluster):
                return pause
        work, started = self._work_on(cluster), time.monotonic()
        sets = dict(sorted(self._offered.get(key.namespace, {}).items()))
        connect = _Connection(partial(self._fleet.connect, self, work, cluster))
        results = [await self._take(work, each, connect) for each in sets.values()]
        upkeeps = self._upkeeps[key]
        for name in [name for name in upkeeps if name not in sets or not sets[name].offer.prunes]:
            upkeeps.pop(name).close()
        self._followers[key].keep_only(work.topics)
        problems = [p for each in results for p in (each.applying, each.maintaining) if p]
        failures = [each for each in problems if each.code not in names.PENDING]
        if not (upkeeps or failures):
            self.forget(key)
        for upkeep in upkeeps.values():
            work.wake_at(upkeep.next_look(started))
        if failures:
            work.wake_at(time.monotonic() + self._back_off(key, min(map(longest_pause, failures))))
        else:
            del self._failures[key]
        return work.look_again_in

    async def _take(
        self, work: Work, offered: Offered, connect: Callable[[], Awaitable[Target]]
    ) -> Result:
        key, offer, ledgers = work.key, offered.offer, offered.ledgers
        if self._is_outdated(offer):
            # ApplyOnce would keep for ever what the same commit has just replaced.
            work.follow(_Renewed(offer.key))
            return Result(offer)
        is_wanted = offer.selects(work.obj) and not offer.is_deleted
        upkeeps, name = self._upkeeps[key], offer.key.name
        if not offer.prunes:
            await ledgers.drop(key.name)
        needs_upkeep = offer.prunes and (is_wanted or key.name in ledgers.by_cluster)
        paused = is_paused(work.obj)
        if name in upkeeps and (paused or not needs_upkeep or upkeeps[name].ledgers is not ledgers):
            upkeeps.pop(name).close()
        if needs_upkeep and not paused and name not in upkeeps:
            upkeeps[name] = Upkeep(ledgers, key.name, offer.key, partial(self.queue.add, key))
        claims = partial(self._claims, work.obj, offer)
        delivery = Delivery(key, offer, self._role, self.binder, connect, upkeeps.get(name), claims)
        if not is_wanted:
            result = await delivery.withdraw()
            if paused and needs_upkeep:
                result.maintaining = PAUSED_CLUSTER
            if name in upkeeps and key.name not in ledgers.by_cluster:
                upkeeps.pop(name).close()
        else:
            result = delivery.wait() if paused else await delivery.provide()
        self._report(offered, key.name, result)
        return result

    def _report(self, offered: Offered, cluster: str, result: Result | None) -> None:
        before = offered.results.pop(cluster, None)
        if result:
            offered.results[cluster] = result
        if before != result or offered.offer.is_deleted:
            self.manager.index.notify(Delivered(offered.offer.key))

    async def _part_with(self, key: Key, cluster: Json | None) -> float | None:
        """Nothing is deleted in a cluster that is going anyway."""
        binding = self.binder.store.get(key)
        sets = list(self._offered.get(key.namespace, {}).values())
        is_certain = cluster is not None or key in self._removed
        waited = binding is None or age(binding["metadata"]["creationTimestamp"]) > ORPHAN_SECONDS
        for offered in sets:
            if is_certain or waited or offered.offer.is_deleted or not offered.offer.prunes:
                await offered.ledgers.drop(key.name)
            self._report(offered, key.name, None)
        if binding and self._role.applies and (is_certain or waited):
            await self.binder.delete(binding)
        self._removed.discard(key)
        return None if is_certain or waited else ORPHAN_SECONDS

    async def _claims(self, cluster: Json, offer: Offer) -> list[Ref]:
        """Read afresh, since those sets may be another shard's, or changed a moment ago."""
        client, asker, claimed = self.manager.client, offer.key, list[Ref]()
        kind = self.manager.store(names.CLUSTER_RESOURCE_SET).resource
        bound = bound_sets(self.binder.store.get(Key.of(cluster)))
        sets = await client.list(kind, asker.namespace)
        is_current = any(_terms_of(each) == _terms_of(offer.obj) for each in sets)
        if not (is_current and await self._fleet.is_current(cluster)):
            raise ProblemError(_JUST_CHANGED)
        for other in sets:
            if Key.of(other) == asker or is_deleting(other):
                continue
            spec = decode_spec(other, ClusterResourceSetSpec)
            # What a set without the annotation has applied stays, selected or not.
            has_left_objects = Key.of(other).name in bound and not prunes(other)
            for ref in spec.resources if has_left_objects or _selects(spec, cluster) else ():
                content = await read_content(client, asker.namespace, ref)
                if content.problem and not content.is_missing:
                    context = f"ClusterResourceSet '{Key.of(other).name}' may declare the same"
                    raise ProblemError(content.problem.within(context))
                claimed += map(Ref.of, content.objects())
        return claimed


def _terms_of(resource_set: Json) -> object:
    spec = decode_spec(resource_set, ClusterResourceSetSpec)
    flags = (prunes(resource_set), is_paused(resource_set), is_deleting(resource_set))
    return (resource_set["metadata"]["uid"], spec, flags)


def _selects(spec: ClusterResourceSetSpec, cluster: Json) -> bool:
    try:
        return bool(selected_by(spec, Key.of(cluster).namespace, [cluster]))
    except ProblemError:
        return False


class _Connection:
    """Made when the first set asks, and tried only once in a pass."""

    def __init__(self, connect: Callable[[], Awaitable[Target]]) -> None:
        self._connect = connect
        self._outcome: Target | ProblemError | None = None

    async def __call__(self) -> Target:
        if self._outcome is None:
            try:
                self._outcome = await self._connect()
            except ProblemError as error:
                self._outcome = error
        if isinstance(self._outcome, ProblemError):
            raise self._outcome
        return self._outcome
