"""Fills a scene list by list, and notes what the server refuses."""

import asyncio
from collections.abc import Collection, Iterable
from contextlib import suppress
from http import HTTPStatus

from trimtab.api.managed.catalog import providers
from trimtab.api.managed.packages import PROVIDER as PACKAGE
from trimtab.api.meta import Json, Key, Ref, Resource
from trimtab.apply.approval import find_held
from trimtab.diagnosis.relations import (
    RESOURCES,
)
from trimtab.diagnosis.scene import EVERYWHERE, Scene, Shelf
from trimtab.kube.client import Client
from trimtab.kube.discovery import Discovery
from trimtab.kube.errors import ApiError

# With more namespaces than this, one list of all is the cheaper way.
FEW_NAMESPACES = 8


class Reader:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._discovery = Discovery(client)
        self._everything: dict[Ref, Json] = {}
        self._listed: set[Shelf] = set()
        self._refused: set[Shelf] = set()
        self._sought: set[Ref] = set()
        self._held: dict[Ref, str] | None = None
        # The kinds that have answered a list, even an empty one.
        self.served: set[str] = set()
        # Whether any list was refused, even that of an optional kind.
        self.was_refused = False
        self._scene = Scene({})

    def scene(self) -> Scene:
        """The same one until more is read, so that its indexes are made once."""
        shelves = frozenset(self._listed), frozenset(self._refused)
        scene = Scene(dict(self._everything), *shelves, self._held, frozenset(self._sought))
        if scene != self._scene:
            self._scene = scene
        return self._scene

    async def read_holds(self) -> None:
        try:
            self._held = {each.ref: each.by for each in await find_held(self._client)}
        except ApiError as error:
            _forgive(error)

    async def read_managed(self) -> list[Resource]:
        """Returns the kinds of each provider that the cluster has."""
        found = []
        for provider in providers():
            with suppress(ApiError):
                if await self._discovery.find_any(provider.configs[0].group, "ProviderConfig"):
                    found += [each.resource for each in provider.kinds]
        await asyncio.gather(*(self.read(each, EVERYWHERE) for each in found))
        # Few may list these, and no cause of theirs hides there.
        with suppress(ApiError):
            self._everything |= {Ref.of(e): e for e in await self._client.list(PACKAGE)}
        return [PACKAGE, *found]

    async def read_kinds_of(self, refs: Iterable[Ref]) -> None:
        async def read_kind(group: str, kind: str, namespaces: set[str]) -> None:
            try:
                resource = await self._discovery.find_any(group, kind)
            except ApiError as error:
                _forgive(error)
                return
            if resource:
                await self.read_in(resource, namespaces if resource.namespaced else {EVERYWHERE})

        wanted: dict[tuple[str, str], set[str]] = {}
        for ref in refs:
            if ref[:2] not in RESOURCES:
                wanted.setdefault(ref[:2], set()).add(ref.namespace)
        await asyncio.gather(*(read_kind(*kind, namespaces) for kind, namespaces in wanted.items()))

    async def read_in(
        self, resource: Resource, namespaces: Collection[str], fields: str = ""
    ) -> None:
        if len(namespaces) <= FEW_NAMESPACES or not await self.read(resource, EVERYWHERE, fields):
            await asyncio.gather(*(self.read(resource, each, fields) for each in namespaces))

    async def read_one(self, resource: Resource, key: Key) -> None:
        """As a list, so that no other verb is needed. A refusal only leaves it unknown."""
        try:
            items = await self._items(resource, key.namespace, f"metadata.name={key.name}")
        except ApiError as error:
            _forgive(error)
            return
        self._everything |= {Ref.of(each): each for each in items}
        self._sought.add(resource.ref(key))

    async def read(
        self, resource: Resource, namespace: str, fields: str = "", *, is_optional: bool = False
    ) -> bool:
        """Whether it was allowed. Nothing is asked for twice.

        The refusal of an optional kind, which few users have anything to do with, is not noted.
        """
        shelf = (resource.group, resource.kind, namespace)
        if not fields and self._listed & {shelf, (*shelf[:2], EVERYWHERE)}:
            return True
        try:
            items = await self._items(resource, namespace, fields)
        except ApiError as error:
            _forgive(error)
            self.was_refused = True
            self._refused |= set() if is_optional else {shelf}
            return False
        self._everything |= {Ref.of(each): each for each in items}
        self._listed.add(shelf)
        return True

    async def _items(self, resource: Resource, namespace: str, fields: str) -> list[Json]:
        pages = self._client.pages(resource, namespace, {"fieldSelector": fields} if fields else {})
        try:
            items = [item async for page in pages for item in page["items"]]
        except ApiError as error:
            if not error.not_served:
                raise
        else:
            self.served.add(resource.kind)
            return items
        # An older Flux or Cluster API serves the kind at a beta version.
        other = await self._discovery.find_any(resource.group, resource.kind)
        return await self._items(other, namespace, fields) if other and other != resource else []


def _forgive(error: ApiError) -> None:
    """One kind may be forbidden, or have a webhook or an aggregated server that is down."""
    if not error.forbidden and error.status < HTTPStatus.INTERNAL_SERVER_ERROR:
        raise error
