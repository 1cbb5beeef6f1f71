"""One pass's dealings with other objects: what it reads, it is woken by.

ReplicaSets, Services and routes are read from the API server each time, and only their metadata is
watched. A decision about traffic is then never made on a stale copy, and a large cluster's
ReplicaSets are not all held in memory.
"""

import time
from dataclasses import replace

from trimtab.api.meta import (
    Json,
    Key,
    Resource,
    controller_of,
    controller_reference,
    if_unchanged,
    labels_of,
    version_of,
)
from trimtab.api.rollouts.names import INSTANCE_LABEL
from trimtab.kube.client import collection_of
from trimtab.runtime.cluster import InNamespace
from trimtab.runtime.manager import Manager
from trimtab.runtime.work import Work

FIELD_MANAGER = "rollouts-controller"


class Visit:
    def __init__(self, manager: Manager, work: Work, watched: set[Resource]) -> None:
        """`watched` are the kinds whose watches this object holds. It outlives the pass."""
        self.work = work
        self.client = manager.client
        self.manager = manager
        self.namespace = work.key.namespace
        self.uid: str = work.obj["metadata"]["uid"]
        self.now = time.time()
        self._watched = watched

    def wake_at(self, moment: float | None) -> None:
        if moment is not None:
            self.work.wake_at(time.monotonic() + moment - time.time())

    def key(self, name: str) -> Key:
        return Key(self.namespace, name)

    def owns(self, obj: Json) -> bool:
        return controller_of(obj).get("uid") == self.uid

    def owner_reference(self) -> Json:
        return controller_reference(self.work.obj)

    def child(self, resource: Resource, name: str, labels: Json, annotations: Json) -> Json:
        metadata = {
            "name": name,
            "namespace": self.namespace,
            "labels": labels,
            "annotations": annotations,
            "ownerReferences": [self.owner_reference()],
        }
        return {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata}

    def assigning_labels(self) -> dict[str, str]:
        """A child with these goes to the same process as its parent."""
        keys = {INSTANCE_LABEL, *(each.key for each in self.manager.shard.requirements)}
        return {key: value for key, value in labels_of(self.work.obj).items() if key in keys}

    async def read(self, resource: Resource, key: Key) -> Json | None:
        """None also where the cluster does not serve the kind."""
        self.work.follow(resource.ref(key))
        served = await self._watch(resource)
        return await self.client.get(served, key) if served else None

    async def select(self, resource: Resource, namespace: str, selector: str) -> list[Json]:
        """Wakes on each that it finds, and not on one that comes to match."""
        served = await self._watch(resource)
        found = await self.client.list(served, namespace, selector) if served else []
        for each in found:
            self.follow(resource, each)
        return found

    def follow_all(self, resource: Resource, namespace: str) -> None:
        self.work.follow(InNamespace(resource.group, resource.kind, namespace))

    def follow(self, resource: Resource, obj: Json) -> None:
        """For one that was read or written already, and may have changed since."""
        key = Key.of(obj)
        self.work.follow(resource.ref(key))
        self._watched.add(resource)
        store = self.manager.cluster.hold(resource, self.work.ref)
        stamp = store.get(key)
        if stamp.version > version_of(obj) if stamp else store.version > version_of(obj):
            self.wake_at(self.now)

    async def create(self, resource: Resource, obj: Json, *, dry_run: bool = False) -> Json:
        query = {"fieldManager": FIELD_MANAGER} | ({"dryRun": "All"} if dry_run else {})
        path = collection_of(resource, self.namespace)
        return await self.client.request("POST", path, query=query, body=obj)

    async def change(self, resource: Resource, obj: Json, patch: Json) -> Json:
        """Only if `obj` is still as it was read."""
        patch = if_unchanged(obj, patch)
        return await self.client.patch(_as_served(resource, obj), Key.of(obj), patch, FIELD_MANAGER)

    async def set(self, resource: Resource, obj: Json, patch: Json) -> Json:
        """Whatever has happened to `obj` since, unless it was replaced."""
        patch = patch | {"metadata": patch.get("metadata", {}) | {"uid": obj["metadata"]["uid"]}}
        return await self.client.patch(resource, Key.of(obj), patch, FIELD_MANAGER)

    async def delete(self, resource: Resource, obj: Json) -> None:
        if self.owns(obj):
            await self.client.delete(resource, Key.of(obj), uid=obj["metadata"]["uid"])

    async def _watch(self, resource: Resource) -> Resource | None:
        discovery = self.manager.cluster.discovery
        served = await discovery.find_any(resource.group, resource.kind, resource.version)
        self._watched.add(resource)
        self.manager.cluster.hold(served or resource, self.work.ref)
        return served


def _as_served(resource: Resource, obj: Json) -> Resource:
    return replace(resource, version=obj["apiVersion"].rpartition("/")[2])
