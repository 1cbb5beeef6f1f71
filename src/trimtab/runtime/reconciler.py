"""The loop around a pass: a queue of keys, the topics that each follows, and when to try again.

It knows nothing of a status. `Controller` adds the rules that Flux's kinds share.
"""

import asyncio
import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Awaitable, Callable, Hashable, Iterable
from typing import ClassVar, TypeVar

from prometheus_client import Metric

from trimtab.api.meta import Json, Key, Resource, labels_of
from trimtab.kube.errors import ApiError
from trimtab.kube.turns import Turns
from trimtab.problem import ProblemError
from trimtab.runtime import log, metrics
from trimtab.runtime.index import Follower
from trimtab.runtime.manager import Manager
from trimtab.runtime.outcome import MAX_BACKOFF_SECONDS
from trimtab.runtime.queue import WorkQueue, backoff, jittered
from trimtab.runtime.work import Work

T = TypeVar("T")

PASSES_AT_ONCE = 16
PATIENCE_SECONDS = 2
MAX_PAUSE_AFTER_LOST_WRITE = 10


class Reconciler(ABC):
    resource: Resource
    # Upstream's names for the source of events, and for the writer of status and finalizers.
    component: ClassVar[str]
    field_manager: ClassVar[str]

    def __init__(self, manager: Manager) -> None:
        self.manager = manager
        self.queue = WorkQueue[Key](self.lane_of)
        self.store = manager.store(self.resource)
        self.store.on_change.append(self._changed)
        self._followers: dict[Key, Follower] = {}
        self._failures = Counter[Key]()
        self._turns = Turns(PASSES_AT_ONCE, PATIENCE_SECONDS)
        self._end_turn: dict[Key, Callable[[], None]] = {}

    @abstractmethod
    def forget(self, key: Key) -> None:
        """Drop what is held in memory: the object is gone, suspended, or another shard's."""

    @abstractmethod
    def _asks_for_pass(self, old: Json, new: Json) -> bool: ...

    @abstractmethod
    async def _pass(self, key: Key) -> float | None:
        """Returns the pause until the next one."""

    def owns(self, obj: Json) -> bool:
        return self.manager.shard.matches(labels_of(obj))

    def lane_of(self, key: Key) -> Hashable:
        """Those that tend to need a pass all at once, and must then not hold up the others."""
        return key.namespace

    def gauges(self) -> Iterable[Metric]:
        """Its kind's own, for a scrape."""
        return ()

    async def run(self) -> None:
        """Call once the store has synced. Runs until cancelled."""
        async with asyncio.TaskGroup() as tasks:
            while True:
                await self._turns.take()
                key = await self.queue.get()
                self._end_turn[key] = self._turns.begin()
                tasks.create_task(self._visit(key))

    async def aside(self, key: Key, waiting: Awaitable[T]) -> T:
        """Lets a pass wait without its place, so that many such waits hold up no other pass."""
        self._end_turn[key]()
        result = await waiting
        self._end_turn[key] = await self._turns.start()
        return result

    def _changed(self, key: Key, old: Json | None, new: Json | None) -> None:
        if (
            old is None
            or new is None
            or self.owns(old) != self.owns(new)
            or self._asks_for_pass(old, new)
        ):
            self.queue.add(key)

    def _work_on(self, obj: Json) -> Work:
        key = Key.of(obj)
        if key not in self._followers:
            self._followers[key] = Follower(self.manager.index, lambda _: self.queue.add(key))
        return Work(
            self.manager,
            self.store,
            obj,
            self._followers[key],
            component=self.component,
            field_manager=self.field_manager,
        )

    async def _visit(self, key: Key) -> None:
        started = time.monotonic()
        pause: float | None = MAX_BACKOFF_SECONDS
        with log.about(self.resource.ref(key)), log.containing_bugs():
            try:
                pause = await self._pass(key)
            except ProblemError as error:
                # The object itself could not be written, so there is nowhere else to say it.
                raced = isinstance(error, ApiError) and error.raced
                (log.debug if raced else log.error)("cannot update the object", error=error)
                pause = self._back_off(key, MAX_PAUSE_AFTER_LOST_WRITE)
                pause = min(pause, 0.05) if raced and self._failures[key] == 1 else pause
        ref, obj = self.resource.ref(key), self.store.get(key)
        if obj is None or not self.owns(obj):
            metrics.forget(ref)
        else:
            self._count(obj, time.monotonic() - started, again=pause is not None)
        self._end_turn.pop(key)()
        self.queue.done(key, pause)

    def _count(self, obj: Json, seconds: float, *, again: bool) -> None:
        failed = bool(self._failures[Key.of(obj)])
        metrics.count_pass(self.resource.ref(Key.of(obj)), seconds, failed=failed, again=again)

    def _back_off(self, key: Key, ceiling: float) -> float:
        self._failures[key] += 1
        return jittered(backoff(self._failures[key], ceiling or MAX_PAUSE_AFTER_LOST_WRITE))

    def _let_go(self, key: Key) -> None:
        if follower := self._followers.pop(key, None):
            follower.keep_only()
        del self._failures[key]
        self.forget(key)
