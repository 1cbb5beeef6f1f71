"""One release in one cluster: where it is stored, and the shared applier set up for it."""

import asyncio
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from trimtab.api.meta import Json, Key, Ref, group_of
from trimtab.apply.applier import Applier
from trimtab.apply.client_side import ClientSide
from trimtab.apply.inventory import Inventory
from trimtab.apply.owner import OwnerByName
from trimtab.apply.planner import Options
from trimtab.apply.prune import Pruner
from trimtab.helm.ownership import TAKEOVER, ReleaseOwner
from trimtab.helm.storage import Storage
from trimtab.render.helm.manifest import objects_of
from trimtab.runtime.targets import Target

# Above this, parsing would hold up the other releases.
_LARGE_MANIFEST = 200_000


@dataclass(frozen=True, slots=True)
class Release:
    target: Target
    # The namespace that it installs to, and its name.
    key: Key
    storage_namespace: str
    field_manager: str
    # The prefix of the directives that its objects may carry.
    group: str
    # Never deleted.
    protected: Collection[Ref] = ()

    @property
    def storage(self) -> Storage:
        return Storage(self.target.client, self.storage_namespace, self.key.name)

    def applier(self, client_side: ClientSide | None, *, forgiving: bool = False) -> Applier:
        options = Options(takeover=TAKEOVER, forgiving=forgiving, client_side=client_side)
        return Applier(self.target, self._owner(OwnerByName), options)

    def pruner(self, *, hooks: bool = False) -> Pruner:
        owner = self._owner(OwnerByName if hooks else ReleaseOwner)
        return Pruner(self.target, owner, self.protected)

    async def objects(self, manifest: str) -> list[Json]:
        large = len(manifest) > _LARGE_MANIFEST
        parsed = await asyncio.to_thread(objects_of, manifest) if large else objects_of(manifest)
        return await self.placed(parsed)

    async def placed(self, objects: list[Json]) -> list[Json]:
        """Give each its namespace, or none, as the cluster scopes its kind. Changes them."""
        discovery = self.target.cluster.discovery
        for obj in objects:
            group, version = group_of(obj["apiVersion"]), obj["apiVersion"].rpartition("/")[2]
            # At any version: an old manifest may name one that the cluster has since dropped.
            resource = await discovery.find_any(group, obj["kind"], version)
            if resource and not resource.namespaced:
                obj["metadata"].pop("namespace", None)
            elif not obj["metadata"].get("namespace"):
                obj["metadata"]["namespace"] = self.key.namespace
        return objects

    def _owner(self, kind: type[OwnerByName]) -> OwnerByName:
        return kind(self.group, self.field_manager, self.key)


def inventory_of(objects: Iterable[Json]) -> Inventory:
    return {Ref.of(obj): obj["apiVersion"].rpartition("/")[2] for obj in objects}
