"""ClusterResourceSetBinding: for one Cluster, what each set has applied there."""

from collections.abc import Mapping
from typing import Annotated, Literal

from trimtab.api.addons.names import BINDING, CLUSTER_RESOURCE_SET
from trimtab.api.addons.sets import ResourceRef
from trimtab.api.meta import Json, Key, Model, Timestamp, doc
from trimtab.formats.loose import entries


class BoundResource(Model, kw_only=True, frozen=True):
    kind: Literal["Secret", "ConfigMap"]
    name: str
    applied: bool
    hash: Annotated[str, doc("Of the manifests that were last tried.")] = ""
    last_applied_time: Timestamp | None = None


class BoundSet(Model, kw_only=True, frozen=True):
    cluster_resource_set_name: str
    resources: tuple[BoundResource, ...] = ()


class BindingSpec(Model, kw_only=True, frozen=True):
    cluster_name: str = ""
    bindings: tuple[BoundSet, ...] = ()


# A set's entries, as the binding stores them.
Records = Mapping[ResourceRef, Json]


def bound_sets(binding: Json | None) -> list[str]:
    return [each["clusterResourceSetName"] for each in entries(binding, "spec.bindings")]


def records_of(binding: Json | None, set_name: str) -> dict[ResourceRef, Json]:
    return {
        ResourceRef(kind=record["kind"], name=record["name"]): record
        for each in entries(binding, "spec.bindings")
        if each["clusterResourceSetName"] == set_name
        for record in entries(each, "resources")
    }


def record_of(resource: ResourceRef, digest: str, *, applied: bool, at: str) -> Json:
    record = {"kind": resource.kind, "name": resource.name, "applied": applied}
    return record | ({"hash": digest} if digest else {}) | {"lastAppliedTime": at}


def is_due(record: Json | None, digest: str, *, follows_changes: bool) -> bool:
    if record is None or not record.get("applied"):
        return True
    return follows_changes and record.get("hash") != digest


def empty_binding(cluster: Key, api_version: str) -> Json:
    metadata = {"name": cluster.name, "namespace": cluster.namespace}
    return {"apiVersion": api_version, "kind": BINDING.kind, "metadata": metadata, "spec": {}}


def with_records(binding: Json, resource_set: Json, records: Records) -> Json:
    name = Key.of(resource_set).name
    ours: Json = {"clusterResourceSetName": name}
    ours |= {"resources": list(records.values())} if records else {}
    sets = {each["clusterResourceSetName"]: each for each in entries(binding, "spec.bindings")}
    return _rebuilt(binding, list((sets | {name: ours}).values()), owned_by(binding, resource_set))


def without_set(binding: Json, name: str) -> Json:
    sets = [e for e in entries(binding, "spec.bindings") if e["clusterResourceSetName"] != name]
    owners = entries(binding, "metadata.ownerReferences")
    return _rebuilt(binding, sets, [each for each in owners if not _names(each, name)])


def owned_by(obj: Json, resource_set: Json) -> list[Json]:
    """Its owners, with the set among them. One of that name but another UID is from a backup."""
    metadata, owners = resource_set["metadata"], entries(obj, "metadata.ownerReferences")
    if any(each.get("uid") == metadata["uid"] for each in owners):
        return owners
    ours = {name: resource_set[name] for name in ("apiVersion", "kind")}
    ours |= {name: metadata[name] for name in ("name", "uid")}
    return [*(each for each in owners if not _names(each, metadata["name"])), ours]


def _names(owner: Json, set_name: str) -> bool:
    return (owner.get("kind"), owner.get("name")) == (CLUSTER_RESOURCE_SET.kind, set_name)


def _rebuilt(binding: Json, sets: list[Json], owners: list[Json]) -> Json:
    spec = (binding.get("spec") or {}) | {"clusterName": Key.of(binding).name, "bindings": sets}
    return binding | {"metadata": binding["metadata"] | {"ownerReferences": owners}, "spec": spec}
