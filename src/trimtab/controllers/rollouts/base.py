"""What the controllers of Argo's kinds share. None has a finalizer: owner references clean up."""

from abc import abstractmethod
from collections import defaultdict

from trimtab.api.meta import Json, Key, Resource, is_deleting, labels_of
from trimtab.api.rollouts.names import INSTANCE_LABEL
from trimtab.controllers.rollouts import gauges
from trimtab.controllers.rollouts.settings import RolloutSettings
from trimtab.controllers.rollouts.visit import FIELD_MANAGER, Visit
from trimtab.runtime.manager import Manager
from trimtab.runtime.reconciler import Reconciler


class ArgoController(Reconciler):
    component = field_manager = FIELD_MANAGER

    def __init__(self, manager: Manager, settings: RolloutSettings) -> None:
        super().__init__(manager)
        self.settings = settings
        self._watched: defaultdict[Key, set[Resource]] = defaultdict(set)

    @abstractmethod
    async def reconcile(self, visit: Visit) -> None:
        """One pass over an object that is not being deleted. It stores its own status."""

    def owns(self, obj: Json) -> bool:
        instance = labels_of(obj).get(INSTANCE_LABEL, "")
        return instance == self.settings.instance and super().owns(obj)

    def owned(self) -> list[Json]:
        return list(filter(self.owns, self.store.items.values()))

    def forget(self, key: Key) -> None:
        for resource in self._watched.pop(key, ()):
            self.manager.cluster.release(resource, self.resource.ref(key))
        gauges.forget(self.resource, key)

    def _asks_for_pass(self, old: Json, new: Json) -> bool:
        """The status is an input too: users promote, abort and retry by writing to it."""
        return old != new

    async def _pass(self, key: Key) -> float | None:
        obj = self.store.get(key)
        if obj is None or not self.owns(obj) or is_deleting(obj):
            self._let_go(key)
            return None
        work = self._work_on(obj)
        await self.reconcile(Visit(self.manager, work, self._watched[key]))
        self._followers[key].keep_only(work.topics)
        del self._failures[key]
        return work.look_again_in

    def _count(self, obj: Json, seconds: float, *, again: bool) -> None:
        super()._count(obj, seconds, again=again)
        key = Key.of(obj)
        gauges.count_pass(self.resource, key, seconds, failed=bool(self._failures[key]))
