"""The fields of built-in kinds that the API server never changes, for when it cannot be asked."""

from typing import Any

from trimtab.api.core import RBAC_GROUP
from trimtab.api.meta import Json, Ref
from trimtab.formats import loose
from trimtab.preview.diff.stored import as_stored, quantity

# The cluster fills the field in, so only two written values can be compared.
_ASSIGNED: Any = object()

_SELECTOR = {"spec.selector": None}
_ROLE = {"roleRef.kind": None, "roleRef.name": None}
# Each field, with what its absence means.
_FIELDS: dict[tuple[str, str], dict[str, Any]] = {
    ("apps", "Deployment"): _SELECTOR,
    ("apps", "DaemonSet"): _SELECTOR,
    ("apps", "ReplicaSet"): _SELECTOR,
    ("apps", "StatefulSet"): {
        **_SELECTOR,
        "spec.serviceName": None,
        "spec.volumeClaimTemplates": None,
        "spec.podManagementPolicy": "OrderedReady",
    },
    ("batch", "Job"): {
        "spec.template": None,
        "spec.selector": _ASSIGNED,
        "spec.completionMode": "NonIndexed",
    },
    ("", "Service"): {"spec.clusterIP": _ASSIGNED},
    ("", "Secret"): {"type": "Opaque"},
    ("", "PersistentVolumeClaim"): {
        **_SELECTOR,
        "spec.accessModes": None,
        "spec.volumeMode": "Filesystem",
        "spec.storageClassName": _ASSIGNED,
        "spec.volumeName": _ASSIGNED,
        "spec.dataSource": _ASSIGNED,
        "spec.dataSourceRef": _ASSIGNED,
    },
    ("", "PersistentVolume"): {
        **{f"spec.{source}": None for source in ("csi", "nfs", "hostPath", "local", "iscsi")},
        "spec.volumeMode": "Filesystem",
    },
    (RBAC_GROUP, "RoleBinding"): _ROLE,
    (RBAC_GROUP, "ClusterRoleBinding"): _ROLE,
    ("storage.k8s.io", "StorageClass"): {
        "provisioner": None,
        "parameters": None,
        "reclaimPolicy": "Delete",
        "volumeBindingMode": "Immediate",
    },
    ("scheduling.k8s.io", "PriorityClass"): {"value": None},
    ("networking.k8s.io", "IngressClass"): {"spec.controller": None},
    ("node.k8s.io", "RuntimeClass"): {"handler": None},
    ("apiextensions.k8s.io", "CustomResourceDefinition"): {"spec.scope": None},
}
_SIZE = "spec.resources.requests.storage"
_FROZEN = {"data": None, "binaryData": None, "immutable": None}


def immutable_changes(ref: Ref, before: Json, after: Json) -> list[str]:
    fields = _FIELDS.get(ref[:2], {})
    if ref[:2] in (("", "ConfigMap"), ("", "Secret")) and before.get("immutable") is True:
        fields = fields | _FROZEN
    found = []
    for path, default in fields.items():
        name = path.rpartition(".")[2]
        one, other = (as_stored(loose.field(e, path), name) or default for e in (before, after))
        if one != other and _ASSIGNED not in (one, other):
            found.append(path)
    if ref[:2] == ("", "Service") and not found and _changes_headlessness(before, after):
        found.append("spec.clusterIP")
    if ref[:2] == ("", "PersistentVolumeClaim"):
        was, now = (quantity(loose.field(each, _SIZE)) for each in (before, after))
        found += [f"{_SIZE}, but to grow,"] if was and now and now < was else []
    return found


def _changes_headlessness(before: Json, after: Json) -> bool:
    """An address that was assigned cannot be given up, and a name alone has none."""
    has_address = loose.text(before, "spec.type") != "ExternalName"
    was, now = (loose.text(each, "spec.clusterIP") == "None" for each in (before, after))
    return has_address and now and not was
