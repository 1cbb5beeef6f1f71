"""One pass over a ClusterResourceSet: read its resources, offer them, and sum up the results."""

from functools import cached_property

from trimtab.api.addons import names
from trimtab.api.addons.bindings import owned_by
from trimtab.api.addons.clusters import is_paused
from trimtab.api.addons.sets import (
    ClusterResourceSetSpec,
    ResourceRef,
    empty_selector,
    prunes,
    selected_by,
)
from trimtab.api.fields import decode_spec, idle_fields
from trimtab.api.meta import (
    REQUESTED_AT,
    Json,
    Key,
    annotations_of,
    finalizers_of,
    if_unchanged,
    is_deleting,
)
from trimtab.controllers.addons.base import AddonController
from trimtab.controllers.addons.fleet import Fleet
from trimtab.controllers.addons.sets import conditions
from trimtab.controllers.addons.sets.clusters import ClusterDeliveries, Offered
from trimtab.controllers.addons.sets.contents import Content, kind_of, read_content
from trimtab.controllers.addons.sets.ledger import Ledgers
from trimtab.controllers.addons.sets.offers import Delivered, Offer, Role
from trimtab.controllers.addons.sets.older import OlderStatus
from trimtab.formats.labels import parse_selector
from trimtab.formats.loose import entries
from trimtab.kube.errors import ApiError
from trimtab.problem import ProblemError
from trimtab.runtime.controller import triggers
from trimtab.runtime.manager import Manager
from trimtab.runtime.work import Work


class SetController(AddonController):
    resource = names.CLUSTER_RESOURCE_SET

    def __init__(self, manager: Manager, fleet: Fleet, role: Role) -> None:
        super().__init__(manager, fleet)
        self._role = role
        self.finalizers = (names.PRUNE, *(names.SET_FINALIZER,) * role.applies)
        self._contents: dict[Key, dict[ResourceRef, Content]] = {}
        self._read_as: dict[Key, object] = {}

    @cached_property
    def _deliveries(self) -> ClusterDeliveries:
        deliveries = ClusterDeliveries(self.manager, self.fleet, self._role, self._is_outdated)
        self.manager.spawn(deliveries.run())
        return deliveries

    @property
    def is_idle(self) -> bool:
        """The work on the clusters has a queue of its own."""
        return self.queue.idle and (not self._contents or self._deliveries.queue.idle)

    def try_again(self, key: Key) -> None:
        """Ends the pauses of the clusters on which the set has failed."""
        self._deliveries.wake(key.namespace)

    def forget(self, key: Key) -> None:
        self._read_as.pop(key, None)
        if self._contents.pop(key, None) is not None:
            self._deliveries.retract(key)

    async def reconcile(self, work: Work) -> float | None:
        if work.obj["apiVersion"].endswith("/v1beta1"):
            work.status = OlderStatus(work.obj)
        if not (self._role.applies or prunes(work.obj) or names.PRUNE in finalizers_of(work.obj)):
            self.forget(work.key)
            return None
        if names.DELETE_FOR_MOVE in annotations_of(work.obj) and is_deleting(work.obj):
            await self.hold(work, ())
            return None
        # That of pruning stays until the last inventory has gone.
        had = names.PRUNE in finalizers_of(work.obj)
        unneeded = () if prunes(work.obj) or had else (names.PRUNE,)
        await self.hold(work, [each for each in self.finalizers if each not in unneeded])
        if self._role.applies:
            conditions.note_pause(work)
        failure = None
        if is_paused(work.obj):
            self.forget(work.key)
        else:
            try:
                if await self._distribute(work):
                    return None
            except ProblemError as error:
                if isinstance(error, ApiError) and error.conflict:
                    raise
                failure = error.problem
                conditions.fail(work, self._role, failure)
        if self._role.applies and not is_paused(work.obj):
            await self.conclude(work)
        else:
            await work.save(unless_changed=True)
        return self.retry_after(work.key, failure)

    async def _distribute(self, work: Work) -> bool:
        """Returns whether the set was let go."""
        spec = decode_spec(work.obj, ClusterResourceSetSpec)
        work.warnings += idle_fields(work.obj, ClusterResourceSetSpec)
        work.follow(Delivered(work.key))
        try:
            clusters = await self.fleet.clusters(work)
        except ProblemError as error:
            if not (is_deleting(work.obj) and error.problem.code == "cluster-api-missing"):
                raise
            await self.hold(work, ())
            return True
        self.rest(work.key, len(clusters))
        is_deleted = is_deleting(work.obj)
        # Read as "no cluster", a selector that was lost would prune them all.
        if not is_deleted and (problem := empty_selector(spec)):
            self.forget(work.key)
            raise ProblemError(problem)
        matching = [] if is_deleted else selected_by(spec, work.key.namespace, clusters)
        offered = await self._offer(work, spec)
        if matching and self._role.applies and not offered.offer.blocker:
            await self._own_resources(work)
        conditions.sum_up(work, self._role, offered, matching)
        if offered.ledgers.by_cluster:
            return False
        if is_deleted and self._has_left(offered, clusters):
            await self.hold(work, ())
            return True
        if not (is_deleted or prunes(work.obj)):
            await self.hold(work, [each for each in self.finalizers if each != names.PRUNE])
        return False

    def _is_outdated(self, offer: Offer) -> bool:
        """The watches have brought a change that this controller has yet to read."""
        key, obj = offer.key, self.store.get(offer.key)
        if obj is None or triggers(obj, self.requests) != self._read_as.get(key):
            return True
        for ref, content in self._contents.get(key, {}).items():
            stamps = self.manager.cluster.hold(kind_of(ref), self.manager)
            stamp = stamps.get(Key(key.namespace, ref.name))
            if stamp and stamp.version > (content.version or 0):
                return True
        return False

    def _has_left(self, offered: Offered, clusters: list[Json]) -> bool:
        """Every cluster has seen the deletion, so none is about to write the set down again."""
        present = (Key.of(each).name for each in clusters if not is_deleting(each))
        results = [offered.results.get(name) for name in present]
        return all(each and not each.maintaining for each in results)

    async def _offer(self, work: Work, spec: ClusterResourceSetSpec) -> Offered:
        obj, uid = work.obj, work.obj["metadata"]["uid"]
        known = self._deliveries.offered(work.key)
        if known and known.ledgers.uid == uid:
            ledgers = known.ledgers
        else:
            ledgers = Ledgers(self.manager.client, obj)
            if names.PRUNE in finalizers_of(obj):
                await ledgers.load()
        is_deleted = is_deleting(obj)
        refs = () if is_deleted else dict.fromkeys(spec.resources)
        self._contents[work.key] = {ref: await self._content(work, ref) for ref in refs}
        self._read_as[work.key] = triggers(obj, self.requests)
        contents = tuple(self._contents[work.key].values())
        selector = None if is_deleted else parse_selector(str(spec.cluster_selector))
        request = annotations_of(obj).get(REQUESTED_AT)
        offer = Offer(obj, uid, spec, selector, contents, prunes(obj), is_deleted, request)
        return self._deliveries.offer(offer, ledgers)

    async def _content(self, work: Work, ref: ResourceRef) -> Content:
        kind, key = kind_of(ref), Key(work.key.namespace, ref.name)
        work.follow(kind.ref(key))
        stamps = self.manager.cluster.hold(kind, self.manager)
        await stamps.tried.wait()
        known, stamp = self._contents.get(work.key, {}).get(ref), stamps.get(key)
        if known and not stamps.error and known.version == (stamp and stamp.version):
            return known
        return await read_content(self.manager.client, key.namespace, ref)

    async def _own_resources(self, work: Work) -> None:
        """As upstream. So they go with the set, unless they have another owner."""
        for content in self._contents[work.key].values():
            holder = {"metadata": content.metadata}
            owners = owned_by(holder, work.obj)
            if content.metadata and owners != entries(holder, "metadata.ownerReferences"):
                patch = if_unchanged(holder, {"metadata": {"ownerReferences": owners}})
                kind, key = kind_of(content.ref), Key.of(holder)
                await self.manager.client.patch(kind, key, patch, self.field_manager)
