"""A client whose lists are answered from watches, which run as that client's own identity.

The commands' readers work on it unchanged. What they list is watched from then on, and until
nobody has asked for it for a while.
"""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any, NamedTuple

from trimtab.api.leases import LEASE
from trimtab.api.meta import Json, Key, Resource
from trimtab.kube.client import JSON, NO_QUERY, Client, Query
from trimtab.kube.config import ClusterConfig
from trimtab.kube.errors import NO_ANSWER, ApiError
from trimtab.kube.probe import outage_of
from trimtab.kube.watch import Changed, Interrupted, Listed, watch
from trimtab.problem import Problem, ProblemError

UNUSED_SECONDS = 60
DISCOVERY_SECONDS = 10
# Between two rounds of housekeeping, each of which probes the server.
PULSE_SECONDS = 5

_REFUSALS = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND)


class _Listing(NamedTuple):
    resource: Resource
    namespace: str
    query: tuple[tuple[str, str], ...]
    accept: str


@dataclass(slots=True)
class _Shelf:
    tried: asyncio.Event = field(default_factory=asyncio.Event)
    items: dict[Key, Json] | None = None
    # Why there are no items.
    error: ProblemError | None = None
    used_at: float = 0.0
    task: asyncio.Task[None] | None = None


class Mirror(Client):
    """What it lists is shared: read it, never change it."""

    def __init__(self, config: ClusterConfig) -> None:
        super().__init__(config)
        self.direct = Client(config)
        # Counts the changes.
        self.version = 0
        # While it is set, what is shown may be out of date.
        self.outage: Problem | None = None
        self._shelves: dict[_Listing, _Shelf] = {}
        self._discovered: dict[str, tuple[float, Json | ApiError]] = {}
        self._changed = asyncio.Event()
        self._is_closed = False
        self._keeper = asyncio.create_task(self._keep_house())

    async def close(self) -> None:
        tasks = [self._keeper, *(each.task for each in self._shelves.values() if each.task)]
        for task in tasks:
            task.cancel()
        self._is_closed = True
        await asyncio.gather(*tasks, return_exceptions=True)
        await self.direct.close()
        await super().close()

    async def changed_since(self, version: int) -> None:
        while self.version == version:
            await self._changed.wait()

    async def pages(
        self,
        resource: Resource,
        namespace: str = "",
        query: Query = NO_QUERY,
        *,
        accept: str = JSON,
    ) -> AsyncGenerator[Json]:
        if self._is_closed:
            raise self._ended()
        listing = _Listing(resource, namespace * resource.namespaced, tuple(query.items()), accept)
        if (shelf := self._shelves.get(listing)) is None:
            shelf = self._shelves[listing] = _Shelf()
            shelf.task = asyncio.create_task(self._fill(listing, shelf))
            # However it ends, nobody is left waiting for it.
            shelf.task.add_done_callback(lambda _: shelf.tried.set())
        shelf.used_at = time.monotonic()
        await shelf.tried.wait()
        if shelf.items is None:
            raise (shelf.error or self._ended()).with_traceback(None)
        yield {"metadata": {}, "items": list(shelf.items.values())}

    async def request(self, method: str, path: str, **options: Any) -> Json:
        """What is left to ask for is discovery. Anything else goes through `direct`."""
        known = self._discovered.get(path)
        if known is None or (time.monotonic() > known[0] and not self.outage):
            answer: Json | ApiError
            try:
                answer = await self.direct.request(method, path, **options)
            except ApiError as error:
                answer = known[1] if known and error.transient else error
            known = self._discovered[path] = (time.monotonic() + DISCOVERY_SECONDS, answer)
        if isinstance(known[1], ApiError):
            raise known[1].with_traceback(None)
        return known[1]

    def _ended(self) -> ApiError:
        return ApiError.unreachable(self.config.server, ConnectionError("the watch has ended"))

    async def _fill(self, listing: _Listing, shelf: _Shelf) -> None:
        resource = listing.resource

        def typed(obj: Json) -> Json:
            return obj | {"apiVersion": resource.api_version, "kind": resource.kind}

        events = watch(
            self.direct,
            resource,
            typed,
            metadata_only=listing.accept != JSON,
            only=Key(listing.namespace, ""),
            query=dict(listing.query),
        )
        async with aclosing(events):
            async for event in events:
                if await self._note(listing, shelf, event):
                    self.announce()
                shelf.tried.set()

    async def _note(
        self, listing: _Listing, shelf: _Shelf, event: Listed[Json] | Changed[Json] | Interrupted
    ) -> bool:
        """Returns whether that is news."""
        match event:
            case Listed(items):
                is_news = bool(self.outage) or (shelf.tried.is_set() and items != shelf.items)
                self.outage = None
                if shelf.error:
                    self._discovered.clear()
                shelf.items, shelf.error = items, None
                return is_news
            case Changed(key, item) if shelf.items is not None:
                before = shelf.items.pop(key, None) if item is None else shelf.items.get(key)
                if item is not None:
                    shelf.items[key] = item
                # Leases are renewed all the time.
                return not (listing.resource == LEASE and before and item)
            case Interrupted(error) if shelf.items is None or await self._is_refused(
                listing, error
            ):
                is_news = shelf.tried.is_set() and str(error) != str(shelf.error)
                shelf.items, shelf.error = None, error
                return is_news
            case Interrupted(ApiError(status=status) as error) if status == NO_ANSWER:
                is_news, self.outage = self.outage is None, self.outage or error.problem
                return is_news
        return False

    async def _is_refused(self, listing: _Listing, error: ProblemError) -> bool:
        """One who may list and not watch is served by the lists between the attempts."""
        if not (isinstance(error, ApiError) and error.status in _REFUSALS):
            return False
        query = dict(listing.query)
        pages = self.direct.pages(listing.resource, listing.namespace, query, accept=listing.accept)
        with suppress(ProblemError):
            async with aclosing(pages):
                return not await anext(pages)
        return True

    async def _keep_house(self) -> None:
        while True:
            await asyncio.sleep(PULSE_SECONDS)
            now = time.monotonic()
            for listing, shelf in list(self._shelves.items()):
                is_unused = shelf.tried.is_set() and now - shelf.used_at > UNUSED_SECONDS
                if shelf.task and (is_unused or shelf.task.done()):
                    shelf.task.cancel()
                    del self._shelves[listing]
            if self._shelves:
                self.outage = await outage_of(self.direct)
            # Some findings depend on the time alone.
            self.announce()

    def announce(self) -> None:
        self.version += 1
        self._changed.set()
        self._changed = asyncio.Event()
