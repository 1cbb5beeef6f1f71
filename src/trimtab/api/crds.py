"""The CRDs that Trimtab generates, and how to tell them from another's."""

from trimtab.api.core import CRD
from trimtab.api.installed import NEVER_PRUNE, common_labels
from trimtab.api.meta import Json, ServedKind, labels_of
from trimtab.api.schema import schema_of
from trimtab.formats.loose import entries, text

MANAGER = "trimtab"

_MANAGED_BY = "app.kubernetes.io/managed-by"
# In the schema, since a label would outlast another's apply. The chart looks for it too.
_SIGNATURE = "Served by Trimtab."


def crd_of(kind: ServedKind) -> Json:
    """All versions have one schema, with every field that any of them had. So no conversion is
    needed, and nothing is lost whichever version reads or writes."""
    resource = kind.resource
    is_partial = not kind.is_flux
    status = schema_of(kind.status, keeps_unknown=is_partial) if kind.status else None
    subresources: Json = {"status": {}} if kind.has_status_subresource else {}
    if status and kind.is_flux and "observedGeneration" in status["properties"]:
        status["default"] = {"observedGeneration": -1}
    schema = {
        "type": "object",
        "description": f"{kind.description} {_SIGNATURE}",
        "properties": {
            "apiVersion": {"type": "string"},
            "kind": {"type": "string"},
            "metadata": {"type": "object"},
            "spec": schema_of(kind.spec, keeps_unknown=is_partial),
            **({"status": status} if status else {}),
        },
    }
    columns = [{"name": c.name, "type": c.type, "jsonPath": c.json_path} for c in kind.columns]

    def version(name: str) -> Json:
        entry = {
            "name": name,
            "served": True,
            "storage": name == resource.version,
            "schema": {"openAPIV3Schema": schema},
            "subresources": subresources | (kind.subresources or {}),
            "additionalPrinterColumns": columns,
        }
        if name in kind.deprecated_versions:
            warning = f"{name} {resource.kind} is deprecated, upgrade to {resource.version}"
            entry |= {"deprecated": True, "deprecationWarning": warning}
        return entry

    return {
        "apiVersion": CRD.api_version,
        "kind": CRD.kind,
        "metadata": _metadata_of(kind),
        "spec": {
            "group": resource.group,
            "scope": "Namespaced" if resource.namespaced else "Cluster",
            "names": {
                "kind": resource.kind,
                "listKind": f"{resource.kind}List",
                "plural": resource.plural,
                "singular": resource.kind.lower(),
                **({"shortNames": list(kind.short_names)} if kind.short_names else {}),
                **({"categories": list(kind.categories)} if kind.categories else {}),
            },
            "versions": [
                version(name) for name in kind.current_versions + kind.deprecated_versions
            ],
        },
    }


def _metadata_of(kind: ServedKind) -> Json:
    labels = {**common_labels(), _MANAGED_BY: MANAGER, **(kind.labels or {})}
    # The patterns hold `$`, which a Kustomization that delivers this must leave alone.
    annotations = {"kustomize.toolkit.fluxcd.io/substitute": "disabled", **NEVER_PRUNE}
    if not kind.is_flux:
        # `flux uninstall` would delete it, and with it every pod of every Rollout.
        del labels["app.kubernetes.io/part-of"]
        # A repository that also delivers the kind's own chart must not undo that one's CRD.
        annotations["kustomize.toolkit.fluxcd.io/ssa"] = "IfNotPresent"
    return {"name": kind.crd_name, "labels": labels, "annotations": annotations}


def is_our_crd(live: Json) -> bool:
    """Whether the schema is ours, whoever has applied it: `install`, Helm or a Kustomization."""
    if any(
        text(version, "schema.openAPIV3Schema.description").endswith(_SIGNATURE)
        for version in entries(live, "spec.versions")
    ):
        return True
    # Schemas were once unsigned. Such a one is ours if its writer also wrote our label.
    written = (each.get("fieldsV1") or {} for each in entries(live, "metadata.managedFields"))
    return labels_of(live).get(_MANAGED_BY) == MANAGER and any(
        "f:versions" in fields.get("f:spec", {})
        and f"f:{_MANAGED_BY}" in fields.get("f:metadata", {}).get("f:labels", {})
        for fields in written
    )
