"""One cluster, and what all its users share: connections, discovery and metadata watches."""

import asyncio
from collections.abc import Callable, Coroutine, Hashable
from dataclasses import dataclass, field
from typing import Any

from trimtab.api.meta import Key, Ref, Resource
from trimtab.kube.client import Client
from trimtab.kube.discovery import Discovery
from trimtab.runtime.index import DependencyIndex
from trimtab.runtime.stamp import Stamp
from trimtab.runtime.store import Store

Spawn = Callable[[Coroutine[Any, Any, None]], asyncio.Task[None]]


@dataclass(frozen=True, slots=True)
class WatchState:
    """Topic: a kind's metadata watch has listed, or gone down."""

    group: str
    kind: str


@dataclass(frozen=True, slots=True)
class Labelled:
    """Topic: an object changed that is labelled to wake its users."""

    ref: Ref


@dataclass(frozen=True, slots=True)
class InNamespace:
    """Topic: any object of a kind changed in that namespace."""

    group: str
    kind: str
    namespace: str


@dataclass(slots=True)
class _Watch:
    store: Store[Stamp]
    task: asyncio.Task[None]
    holders: set[Hashable] = field(default_factory=set)


class Cluster:
    """The watches run as the cluster's own identity. They may wake a tenant's unit, but nothing
    from them may be shown to it or written on its behalf."""

    def __init__(self, client: Client, spawn: Spawn) -> None:
        self.client = client
        self.discovery = Discovery(client)
        # Topics: `Ref`, `Labelled`, `InNamespace` and `WatchState`.
        self.changes = DependencyIndex()
        self._spawn = spawn
        self._watches: dict[tuple[str, str], _Watch] = {}

    def hold(self, resource: Resource, holder: Hashable) -> Store[Stamp]:
        """The kind's metadata, watched until its last holder lets go."""
        kind = (resource.group, resource.kind)
        watch = self._watches.get(kind)
        if watch is None:
            watch = self._watches[kind] = self._start(resource)
        watch.holders.add(holder)
        return watch.store

    def release(self, resource: Resource, holder: Hashable) -> None:
        kind = (resource.group, resource.kind)
        if watch := self._watches.get(kind):
            watch.holders.discard(holder)
            if not watch.holders:
                self._watches.pop(kind).task.cancel()

    async def relocate(self, gone: Resource) -> Resource | None:
        """The kind at a version that is served."""
        self.discovery.forget(gone)
        return await self.discovery.find_any(gone.group, gone.kind)

    async def close(self) -> None:
        while self._watches:
            self._watches.popitem()[1].task.cancel()
        await self.client.close()

    def _start(self, resource: Resource) -> _Watch:
        def announce(key: Key, _: Stamp | None, stamp: Stamp | None) -> None:
            self.changes.notify(resource.ref(key))
            self.changes.notify(InNamespace(resource.group, resource.kind, key.namespace))
            if stamp and stamp.wakes_users:
                self.changes.notify(Labelled(resource.ref(key)))

        store = Store(resource, Stamp.of, lambda stamp: stamp.version)
        store.on_change.append(announce)
        store.on_state.append(
            lambda: self.changes.notify(WatchState(resource.group, resource.kind))
        )
        watching = store.run(self.client, metadata_only=True, relocate=self.relocate)
        return _Watch(store, self._spawn(watching))
