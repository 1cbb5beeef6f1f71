"""What the controllers of one process share, and the tasks that keep it current."""

import asyncio
import contextvars
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from trimtab.api.meta import Json, Ref, Resource, version_of
from trimtab.formats.labels import parse_selector
from trimtab.kube.client import Client
from trimtab.kube.watch import whole
from trimtab.runtime.cluster import Cluster
from trimtab.runtime.events import Recorder
from trimtab.runtime.guard import Guard
from trimtab.runtime.store import Store

FLUSH_SECONDS = 2


@dataclass(frozen=True, slots=True)
class Stored:
    """Topic: an object changed in one of the manager's stores."""

    ref: Ref


class Manager:
    def __init__(self, client: Client, shard: str = "", *, prune_guard: bool = False) -> None:
        """`shard` is a label selector: only objects that match it are reconciled."""
        self.client = client
        self.shard = parse_selector(shard)
        self.cluster = Cluster(client, self.spawn)
        # Topics: the cluster's, `Stored`, and any that a controller makes up.
        self.index = self.cluster.changes
        self.events = Recorder(client)
        self._stores: dict[Resource, Store[Json]] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._crash: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self.guard = Guard(self.cluster) if prune_guard else None

    def store(
        self, resource: Resource, keep: Callable[[Json], Json] = whole, *, any_version: bool = False
    ) -> Store[Json]:
        """All objects of a kind, watched from now on. Its CRD need not exist yet.

        The first to ask decides what is kept of each, and whether another version will do.
        """
        if resource not in self._stores:
            store = self._stores[resource] = Store(resource, keep, version_of)
            store.on_change.append(lambda key, *_: self.index.notify(Stored(resource.ref(key))))
            relocate = self.cluster.relocate if any_version else None
            self.spawn(store.run(self.client, relocate=relocate))
        return self._stores[resource]

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Run `work` until the manager stops. If it raises, the manager stops with that."""
        # A fresh context, or a watch would log as the object whose pass happened to start it.
        task = asyncio.create_task(work, context=contextvars.Context())
        self._tasks.add(task)
        task.add_done_callback(self._reap)
        return task

    async def run(self) -> None:
        """Until cancelled."""
        sender = self.spawn(self.events.run())
        try:
            await self._crash
        finally:
            await self._cancel(self._tasks - {sender})
            with suppress(TimeoutError):
                await asyncio.wait_for(self.events.flush(), FLUSH_SECONDS)
            await self._cancel(set(self._tasks))

    async def _cancel(self, tasks: set[asyncio.Task[None]]) -> None:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _reap(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()) and not self._crash.done():
            self._crash.set_exception(error)
