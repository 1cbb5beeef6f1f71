"""Which kinds a preview's clusters serve, and the schema of each.

A CRD in the repository comes first, also for Flux's kinds: it tells which Flux the cluster runs.
"""

from collections import defaultdict
from contextlib import suppress
from functools import cache
from weakref import WeakKeyDictionary

import msgspec

from trimtab.api.addons.names import CHART_PROXY, CLUSTER_RESOURCE_SET
from trimtab.api.core import CRD
from trimtab.api.managed.catalog import provider_of
from trimtab.api.managed.definitions import served_kinds
from trimtab.api.meta import Json, ServedKind
from trimtab.api.schema import schema_of
from trimtab.api.served import SERVED_KINDS
from trimtab.formats.loose import entries, field, text
from trimtab.preview.model import Item, Preview
from trimtab.preview.schemas.delivery import deliveries
from trimtab.preview.schemas.kubernetes import kubernetes, minor_of, minors_serving
from trimtab.preview.schemas.model import Schema

OWN_KINDS = {(each.resource.group, each.resource.kind): each for each in SERVED_KINDS}
# Our CRDs for these keep any field, but the models are whole, and Cluster API's CRDs refuse others.
_MODELLED_WHOLE = (CLUSTER_RESOURCE_SET, CHART_PROXY)
# It was emptied before the oldest version that can be had.
_FORMER_GROUP = "extensions"


class Catalog:
    def __init__(self, preview: Preview) -> None:
        self.deliveries = list(deliveries(preview))
        self.asked_minor = minor_of(preview.options.kubernetes_version)
        self.kubernetes = kubernetes(self.asked_minor)
        # Otherwise the cluster may be older or newer than the schemas.
        self.is_version_known = (
            preview.options.kubernetes_version is not None
            and self.kubernetes.minor == self.asked_minor
        )
        # By cluster and group, then by kind. Several units may bring one CRD.
        self._crds: dict[tuple[str, str], dict[str, list[Item]]] = defaultdict(dict)
        self._mutated: set[tuple[str, str]] = set()
        self._decoded: dict[tuple[str, str, str], list[Schema]] = {}
        for item in (each.item for each in self.deliveries):
            if item.is_a(CRD) and not _has_unknown_identity(item):
                kinds = self._crds[item.cluster, text(item.obj, "spec.group")]
                kinds.setdefault(text(item.obj, "spec.names.kind"), []).append(item)
            elif item.ref.kind == "MutatingWebhookConfiguration":
                self._mutated |= {(item.cluster, group) for group in _hooked_groups(item.obj)}

    def is_built_in(self, item: Item) -> bool:
        return item.ref.group in self.kubernetes.groups or item.ref.group == _FORMER_GROUP

    def crds_in_group(self, item: Item) -> dict[str, list[Item]]:
        return self._crds.get((item.cluster, item.ref.group), {})

    def crds_of(self, item: Item) -> list[Item]:
        return self.crds_in_group(item).get(item.ref.kind, [])

    def is_mutated(self, item: Item) -> bool:
        """Whether an operator's webhook may complete the object before it is validated."""
        return not self.is_built_in(item) and (item.cluster, item.ref.group) in self._mutated

    def schemas_of(self, item: Item) -> list[Schema]:
        """Any of them may be the one in force. There is none for a version that is not served."""
        key = (item.cluster, item.obj["apiVersion"], item.ref.kind)
        if key not in self._decoded:
            self._decoded[key] = self._find(item)
        return self._decoded[key]

    def _find(self, item: Item) -> list[Schema]:
        api_version, kind = item.obj["apiVersion"], item.ref.kind
        version = version_in(item)
        if crds := self.crds_of(item):
            served = [served_versions(crd) for crd in crds]
            return _decoded([each[version] for each in served if version in each])
        if own := _served_kind(item.ref[:2]):
            is_served = version in own.current_versions + own.deprecated_versions
            return [_own_schema(item.ref[:2])] if is_served else []
        if schema := self.kubernetes.kinds.get((api_version, kind)):
            return [schema]
        if self.is_built_in(item) and not self.is_version_known:
            others = minors_serving(api_version, kind)[-1:]
            return [kubernetes(each).kinds[api_version, kind] for each in others]
        return []


_catalogs: WeakKeyDictionary[Preview, Catalog] = WeakKeyDictionary()


def catalog_of(preview: Preview) -> Catalog:
    """Several checks share one."""
    if preview not in _catalogs:
        _catalogs[preview] = Catalog(preview)
    return _catalogs[preview]


def version_in(item: Item) -> str:
    return str(item.obj["apiVersion"]).rpartition("/")[2]


def served_versions(crd: Item) -> dict[str, Json]:
    """By name."""
    versions = entries(crd.obj, "spec.versions")
    return {text(each, "name"): each for each in versions if each.get("served")}


def _has_unknown_identity(crd: Item) -> bool:
    versions = [
        (each.get("name"), each.get("served")) for each in entries(crd.obj, "spec.versions")
    ]
    return not versions or crd.is_unknown(versions)


def _hooked_groups(configuration: Json) -> set[str]:
    rules = (rule for hook in entries(configuration, "webhooks") for rule in entries(hook, "rules"))
    listed = (rule.get("apiGroups") for rule in rules)
    return {str(group) for groups in listed if isinstance(groups, list) for group in groups}


def _decoded(versions: list[Json]) -> list[Schema]:
    """If one cannot be read, the others prove nothing."""
    with suppress(msgspec.ValidationError):
        return [msgspec.convert(field(each, "schema.openAPIV3Schema"), Schema) for each in versions]
    return []


def _served_kind(group_and_kind: tuple[str, str]) -> ServedKind | None:
    if provider := provider_of(group_and_kind[0]):
        kinds = {(e.resource.group, e.resource.kind): e for e in served_kinds(provider)}
        return kinds.get(group_and_kind)
    return OWN_KINDS.get(group_and_kind)


@cache
def _own_schema(group_and_kind: tuple[str, str]) -> Schema:
    kind = _served_kind(group_and_kind)
    assert kind
    is_whole = kind.is_flux or kind.resource in _MODELLED_WHOLE
    spec = msgspec.convert(schema_of(kind.spec, keeps_unknown=not is_whole), Schema)
    return Schema(type="object", properties={"spec": spec})
