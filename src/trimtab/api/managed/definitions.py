"""The CRDs of a provider. They refuse unknown fields: a misspelt `deletionPolicy` would delete."""

from collections.abc import Sequence
from functools import cache

from trimtab.api.managed.forms import MAP
from trimtab.api.managed.kinds import ManagedKind, Provider
from trimtab.api.managed.names import SYNCED
from trimtab.api.managed.packages import condition_column
from trimtab.api.managed.params import Block, Entries, Member, Param, Secret
from trimtab.api.managed.policies import EVERYTHING, LATE_INITIALIZE, Action
from trimtab.api.meta import AGE_COLUMN, READY, Column, Json, Resource, ServedKind

_TEXT = {"type": "string"}
_INTEGER = {"type": "integer", "format": "int64"}


def _object(properties: Json, *required: str) -> Json:
    return {"type": "object", "properties": properties} | (
        {"required": list(required)} if required else {}
    )


def _array(items: Json) -> Json:
    return {"type": "array", "items": items}


def _one_of(*words: str) -> Json:
    return _TEXT | {"enum": list(map(str, words))}


def _texts(*names: str) -> Json:
    return dict.fromkeys(names, _TEXT)


_POLICY = _object(
    {"resolution": _one_of("Required", "Optional"), "resolve": _one_of("Always", "IfNotPresent")}
)
_CONDITIONS = _array(
    _object(
        _texts("type", "status", "reason", "message", "lastTransitionTime")
        | {"observedGeneration": _INTEGER}
    )
)


@cache
def served_kinds(provider: Provider) -> list[ServedKind]:
    configs = (_config(each, provider) for each in provider.configs)
    return [*configs, *map(_managed, provider.kinds)]


def _config(resource: Resource, provider: Provider) -> ServedKind:
    if resource.namespaced:
        spec = _object({"credentialsSecretRef": _secret_key(namespaced=True)})
    else:
        credentials = {
            "source": _one_of("None", "Secret", "Environment", "Filesystem"),
            "secretRef": _secret_key(namespaced=False),
            "env": _object(_texts("name")),
            "fs": _object(_texts("path")),
        }
        spec = _object({"credentials": _object(credentials)})
    return ServedKind(
        resource,
        f"Where {provider.name} is, and how to log in.",
        spec | {"required": list(spec["properties"])},
        _object({"conditions": _CONDITIONS, "users": _INTEGER}),
        deprecated_versions=(),
        short_names=(),
        categories=("crossplane", "provider", provider.name),
        columns=(Column("USERS", ".status.users", "integer"), AGE_COLUMN),
        is_flux=False,
    )


def _managed(kind: ManagedKind) -> ServedKind:
    mapping, namespaced = kind.mapping, kind.namespaced
    parameters = _members(mapping.members, namespaced=namespaced)
    actions = _one_of(*Action, LATE_INITIALIZE, EVERYTHING)
    home = ("name",) if namespaced else ("name", "namespace")
    spec = {
        "forProvider": parameters,
        "initProvider": parameters,
        "managementPolicies": _array(actions) | {"default": [EVERYTHING]},
        "writeConnectionSecretToRef": _object(_texts(*home), *home),
    }
    if namespaced:
        config = _object(_texts("kind", "name"), "kind", "name")
        default = {"kind": "ClusterProviderConfig", "name": "default"}
    else:
        config, default = _object({"name": _TEXT, "policy": _POLICY}, "name"), {"name": "default"}
        spec["deletionPolicy"] = _one_of("Orphan", "Delete") | {"default": "Delete"}
    spec["providerConfigRef"] = config | {"default": default}
    observed = _members([Param("id"), *mapping.members, *mapping.outputs], namespaced=None)
    status = {"atProvider": observed, "conditions": _CONDITIONS, "observedGeneration": _INTEGER}
    name = Column("EXTERNAL-NAME", r".metadata.annotations.crossplane\.io/external-name")
    return ServedKind(
        kind.resource,
        mapping.description,
        _object(spec, "forProvider"),
        _object(status),
        deprecated_versions=(),
        short_names=(),
        categories=("crossplane", "managed", kind.provider.name),
        columns=(condition_column(SYNCED), condition_column(READY), name, AGE_COLUMN),
        newer_versions=mapping.newer_versions,
        is_flux=False,
    )


def _secret_key(*, namespaced: bool) -> Json:
    return _object(_texts("name", "key", *("namespace",) * (not namespaced)), "name", "key")


def _members(members: Sequence[Member], *, namespaced: bool | None) -> Json:
    """With None, for the status, which has no references."""
    found: Json = {}
    for each in members:
        if isinstance(each, Block):
            found[each.name] = _array(_members(each.members, namespaced=namespaced))
        elif not isinstance(each, Secret):
            found[each.name] = (MAP if isinstance(each, Entries) else each.form).schema
        if namespaced is None:
            continue
        if isinstance(each, Secret):
            found[each.ref_name] = _secret_key(namespaced=namespaced)
        elif isinstance(each, Param) and each.refers_to:
            common = {"policy": _POLICY} | _texts(*("namespace",) * namespaced)
            ref = _object(common | {"name": _TEXT}, "name")
            matching = {"matchLabels": MAP.schema, "matchControllerRef": {"type": "boolean"}}
            found[each.ref_name] = _array(ref) if each.is_many else ref
            found[each.selector_name] = _object(common | matching)
    return _object(found)
