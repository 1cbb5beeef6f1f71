"""What the controllers of the add-ons' kinds share."""

import asyncio
import time
from abc import abstractmethod
from collections.abc import Collection
from typing import ClassVar

from trimtab.api.addons.names import PAUSED_ANNOTATION
from trimtab.api.meta import Json, Key, finalizer_patch, finalizers_of, is_deleting
from trimtab.controllers.addons.fleet import Fleet, longest_pause
from trimtab.problem import Problem
from trimtab.runtime.controller import REQUESTS, triggers
from trimtab.runtime.manager import Manager
from trimtab.runtime.reconciler import Reconciler
from trimtab.runtime.work import Work

FIELD_MANAGER = "trimtab-addons"
# An add-on's pass looks at all its clusters, and each of them wakes it. With this much rest for
# each cluster between two passes, the cost grows with their number and not with its square.
REST_FOR_EACH_CLUSTER = 0.002


class AddonController(Reconciler):
    component = field_manager = FIELD_MANAGER
    finalizers: tuple[str, ...]
    requests: ClassVar[tuple[str, ...]] = (*REQUESTS, PAUSED_ANNOTATION)

    def __init__(self, manager: Manager, fleet: Fleet) -> None:
        manager.store(self.resource, any_version=True)
        super().__init__(manager)
        self.fleet = fleet
        self._rests_until: dict[Key, float] = {}

    @abstractmethod
    async def reconcile(self, work: Work) -> float | None:
        """Also for an object that is being deleted. Returns the pause until the next pass."""

    async def hold(self, work: Work, wanted: Collection[str]) -> None:
        """Of this controller's finalizers, leave exactly those."""
        if patch := finalizer_patch(work.obj, self.finalizers, wanted):
            await work.change(patch, self.field_manager)

    async def conclude(self, work: Work) -> None:
        work.report_warnings()
        work.status.set("observedGeneration", work.obj["metadata"]["generation"])
        await work.save()

    def retry_after(self, key: Key, problem: Problem | None) -> float | None:
        if problem is None:
            del self._failures[key]
            return None
        return self._back_off(key, longest_pause(problem))

    def rest(self, key: Key, clusters: int) -> None:
        self._rests_until[key] = time.monotonic() + clusters * REST_FOR_EACH_CLUSTER

    def _asks_for_pass(self, old: Json, new: Json) -> bool:
        # `kubectl replace` drops the finalizers.
        is_replaced = not set(finalizers_of(old)) <= set(finalizers_of(new))
        return is_replaced or triggers(old, self.requests) != triggers(new, self.requests)

    async def _pass(self, key: Key) -> float | None:
        if (left := self._rests_until.pop(key, 0) - time.monotonic()) > 0:
            await self.aside(key, asyncio.sleep(left))
        obj = self.store.get(key)
        is_held = obj is not None and not set(self.finalizers).isdisjoint(finalizers_of(obj))
        if obj is None or not self.owns(obj) or (is_deleting(obj) and not is_held):
            self._let_go(key)
            return None
        work = self._work_on(obj)
        pause = await self.reconcile(work)
        self._followers[key].keep_only(work.topics | work.topics_until_ready)
        return pause
