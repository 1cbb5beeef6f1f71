"""A watch that never ends: list, follow from that version, and start over when it is too old.

Whoever folds these events into a map has the cluster's state, whatever the connection does.
"""

import asyncio
import random
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from contextlib import aclosing, contextmanager, suppress
from dataclasses import dataclass
from http import HTTPStatus
from typing import Generic, TypeVar

from trimtab.api.meta import Json, Key, Resource
from trimtab.kube.client import (
    JSON,
    METADATA,
    METADATA_LIST,
    NO_QUERY,
    Client,
    Query,
    collection_of,
)
from trimtab.kube.errors import ApiError
from trimtab.problem import ProblemError

T = TypeVar("T")

Relocate = Callable[[Resource], Awaitable[Resource | None]]

FIRST_PAUSE_SECONDS = 0.05
# A server that is away, or a CRD that is not there yet, is worth asking often; RBAC is not.
MAX_PAUSE_SECONDS = 3.0
MAX_PAUSE_WHEN_FORBIDDEN_SECONDS = 60.0
# A kind with no changes may get no bookmarks, so a stream must end before it looks dead.
STREAM_SECONDS = (90, 140)

_EVERYTHING = Key("", "")


@dataclass(frozen=True, slots=True)
class Listed(Generic[T]):
    """All the objects there are. What is not among them is gone."""

    items: dict[Key, T]
    version: str


@dataclass(frozen=True, slots=True)
class Changed(Generic[T]):
    """One object is new or different; or gone, when `item` is None."""

    key: Key
    item: T | None
    version: str


@dataclass(frozen=True, slots=True)
class Interrupted:
    """The watch is down for now, and goes on trying."""

    error: ProblemError


def whole(obj: Json) -> Json:
    """The object without its managed fields, which are often half of it."""
    obj["metadata"].pop("managedFields", None)
    return obj


async def watch(
    client: Client,
    resource: Resource,
    keep: Callable[[Json], T],
    *,
    metadata_only: bool = False,
    only: Key = _EVERYTHING,
    query: Query = NO_QUERY,
    relocate: Relocate | None = None,
) -> AsyncGenerator[Listed[T] | Changed[T] | Interrupted]:
    """`keep` reduces each object as it arrives, so that a large list is never held whole.

    `only` narrows the watch to a namespace and a name, either of which may be empty, and `query`
    by selectors. `relocate` finds the kind at another version, once this one is no longer served.
    """
    scope = _Scope(client, resource, only, query, metadata_only)
    version: str | None = None
    pause = FIRST_PAUSE_SECONDS
    while True:
        started, longest = time.monotonic(), MAX_PAUSE_SECONDS
        try:
            if version is None:
                listed = await scope.list(keep)
                version = listed.version
                yield listed
            async with aclosing(scope.follow(version, keep)) as events:
                async for reached, changed in events:
                    version = reached
                    if changed:
                        yield changed
        except ProblemError as error:
            status = error.status if isinstance(error, ApiError) else None
            # Only a fresh list tells listeners that the watch is whole again. It also covers a
            # restored etcd, whose versions run backwards.
            version = None
            if status == HTTPStatus.FORBIDDEN:
                longest = MAX_PAUSE_WHEN_FORBIDDEN_SECONDS
            before = resource
            if status == HTTPStatus.NOT_FOUND and relocate:
                with suppress(ProblemError):
                    resource = await relocate(resource) or resource
                    scope = _Scope(client, resource, only, query, metadata_only)
            if resource == before and status not in (HTTPStatus.GONE, HTTPStatus.TOO_MANY_REQUESTS):
                yield Interrupted(error)
        lasted = time.monotonic() - started > MAX_PAUSE_SECONDS
        pause = FIRST_PAUSE_SECONDS if lasted else min(pause * 2, longest)
        await asyncio.sleep(pause * random.uniform(0.5, 1))


class _Scope:
    def __init__(
        self, client: Client, resource: Resource, only: Key, query: Query, metadata_only: bool
    ) -> None:
        self._client = client
        self._resource = resource
        self._namespace = only.namespace
        self._query = {"fieldSelector": f"metadata.name={only.name}"} if only.name else {}
        self._query |= query
        self._metadata_only = metadata_only

    async def list(self, keep: Callable[[Json], T]) -> Listed[T]:
        items: dict[Key, T] = {}
        version = ""
        accept = METADATA_LIST if self._metadata_only else JSON
        pages = self._client.pages(self._resource, self._namespace, self._query, accept=accept)
        with self._checking_shape():
            async for page in pages:
                items.update((Key.of(obj), keep(obj)) for obj in page["items"])
                version = str(page["metadata"].get("resourceVersion", ""))
        return Listed(items, version)

    async def follow(
        self, version: str, keep: Callable[[Json], T]
    ) -> AsyncGenerator[tuple[str, Changed[T] | None]]:
        """Each event's version, and its change unless it is a bookmark."""
        query = self._query | {
            "watch": "true",
            "resourceVersion": version,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": str(random.randint(*STREAM_SECONDS)),
        }
        path = collection_of(self._resource, self._namespace)
        accept = METADATA if self._metadata_only else JSON
        async with aclosing(self._client.stream(path, query, accept=accept)) as lines:
            async for line in lines:
                with self._checking_shape():
                    event = _read_event(line["type"], line["object"], keep)
                yield event

    @contextmanager
    def _checking_shape(self) -> Iterator[None]:
        """A gateway in front of a cluster may answer anything, with a 200."""
        try:
            yield
        except (AttributeError, KeyError, TypeError):
            cause = ValueError("its answer is not a Kubernetes API's")
            raise ApiError.unreachable(self._client.config.server, cause) from None


def _read_event(type_: str, obj: Json, keep: Callable[[Json], T]) -> tuple[str, Changed[T] | None]:
    # A 410 comes as an event inside a 200.
    if type_ == "ERROR":
        raise ApiError.from_status(obj)
    version = str(obj["metadata"]["resourceVersion"])
    if type_ == "BOOKMARK":
        return version, None
    return version, Changed(Key.of(obj), None if type_ == "DELETED" else keep(obj), version)
