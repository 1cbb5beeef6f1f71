"""The objects of one kind, kept current by a watch and shared by all who need them."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing
from typing import Generic, TypeVar

from trimtab.api.meta import Json, Key, Resource, as_version
from trimtab.kube.client import Client
from trimtab.kube.watch import Changed, Interrupted, Listed, Relocate, watch
from trimtab.problem import ProblemError
from trimtab.runtime import log

T = TypeVar("T")


class Store(Generic[T]):
    """Items are shared: read them, never change them."""

    def __init__(
        self, resource: Resource, keep: Callable[[Json], T], version_of: Callable[[T], int]
    ) -> None:
        self.resource = resource
        self.items: dict[Key, T] = {}
        # Every change up to this resource version is in `items`.
        self.version = 0
        # Set by the first list; `tried` also by a failure of it.
        self.synced = asyncio.Event()
        self.tried = asyncio.Event()
        self.error: ProblemError | None = None
        # Called with the key, the item before and the item now; None is "does not exist".
        self.on_change: list[Callable[[Key, T | None, T | None], None]] = []
        # Called after each list, and when the watch goes down.
        self.on_state: list[Callable[[], None]] = []
        self._keep = keep
        self._version_of = version_of

    def get(self, key: Key) -> T | None:
        return self.items.get(key)

    async def listed(self) -> None:
        """Waits for the first list, and raises the cause for as long as there has been none."""
        await self.tried.wait()
        if self.error and not self.synced.is_set():
            raise self.error

    def absorb(self, obj: Json) -> None:
        """Take in the answer to our own write, so that the next pass never reads behind it."""
        key = Key.of(obj)
        # An object that the watch has seen deleted must not come back.
        if (old := self.items.get(key)) is not None:
            item = self._keep(obj)
            # Taking off the last finalizer deletes the object, and leaves its version as it was.
            if self._version_of(item) >= self._version_of(old):
                self.items[key] = item
                self._tell(key, old, item)

    async def run(
        self, client: Client, *, metadata_only: bool = False, relocate: Relocate | None = None
    ) -> None:
        async def move(gone: Resource) -> Resource | None:
            self.resource = (relocate and await relocate(gone)) or gone
            return self.resource

        events = watch(
            client, self.resource, self._keep, metadata_only=metadata_only, relocate=move
        )
        async with aclosing(events):
            async for event in events:
                match event:
                    case Changed(key, item, version):
                        self.version = as_version(version)
                        self._put(key, item)
                    case Listed(items, version):
                        self._replace(items, as_version(version))
                    case Interrupted(error):
                        self._interrupt(error)

    def _put(self, key: Key, item: T | None) -> None:
        old = self.items.get(key)
        if item is None:
            self.items.pop(key, None)
        elif old is None or not 0 < self._version_of(item) <= self._version_of(old):
            self.items[key] = item
        else:
            return
        self._tell(key, old, item)

    def _replace(self, items: dict[Key, T], version: int) -> None:
        before = self.items
        if version >= self.version:
            # What we wrote while the list was under way is newer than the list.
            for key in items.keys() & before.keys():
                if self._version_of(before[key]) > version:
                    items[key] = before[key]
        self.items, self.version = items, version
        if self.error:
            log.info(f"the watch of {self.resource.plural} is back")
        self._settle(None)
        for key in {**before, **items}:
            if before.get(key) != items.get(key):
                self._tell(key, before.get(key), items.get(key))

    def _interrupt(self, error: ProblemError) -> None:
        if not self.error:
            log.error(f"cannot watch {self.resource.plural}, and will go on trying", error=error)
            self._settle(error)
        self.error = error

    def _settle(self, error: ProblemError | None) -> None:
        self.error = error
        self.tried.set()
        if not error:
            self.synced.set()
        for listener in self.on_state:
            listener()

    def _tell(self, key: Key, old: T | None, new: T | None) -> None:
        for listener in self.on_change:
            with log.containing_bugs():
                listener(key, old, new)
