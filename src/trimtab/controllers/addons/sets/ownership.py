"""Which objects in a workload cluster a set that prunes may repair, and which it may delete."""

from dataclasses import dataclass

from trimtab.api.core import CRD, NAMESPACE
from trimtab.api.meta import Json, Key, Ref, labels_of
from trimtab.apply.fields import applied_fields
from trimtab.apply.owner import OWNER_KINDS, Owner, labelled_owner
from trimtab.apply.set_owner import MANAGER as RESOURCE_SET_MANAGER
from trimtab.controllers.addons.base import FIELD_MANAGER
from trimtab.formats.loose import entries

# The same for all sets, so that two which declare one object do not fight over it.
MADE_BY_A_SET = "trimtab/add-on"

# Cluster API's controller is known by the name of its program.
_CREATORS = (FIELD_MANAGER, "manager")
_UNITS = ("kustomize-controller", "helm-controller", RESOURCE_SET_MANAGER)
_SYSTEM_NAMESPACES = ("default", "kube-system", "kube-public", "kube-node-lease")


def was_made_by_a_set(live: Json, *, for_certain: bool = False) -> bool:
    """Upstream marks nothing, but the first to have written an object is its creator.

    That is certain only until it is replaced whole, which leaves no trace of earlier writers.
    """
    if MADE_BY_A_SET in labels_of(live):
        return True
    writers = [e for e in entries(live, "metadata.managedFields") if not e.get("subresource")]
    since = min((each.get("time", "") for each in writers), default=None)
    if for_certain and (since or "") > live["metadata"]["creationTimestamp"]:
        return False
    first = [each for each in writers if each.get("time", "") == since]
    # Times are to the second, and the set's own repair may fall in the same one.
    creates = any(e.get("manager") in _CREATORS and e.get("operation") == "Update" for e in first)
    return creates and all(each.get("manager") in _CREATORS for each in first)


def is_taken(live: Json) -> bool:
    """GitOps, which the set may well have bootstrapped, has it now."""
    is_labelled = any(labelled_owner(group, live) for group in OWNER_KINDS)
    return is_labelled and any(applied_fields(live, manager) for manager in _UNITS)


def marked(obj: Json) -> Json:
    labels = labels_of(obj) | {MADE_BY_A_SET: "true"}
    return obj | {"metadata": obj["metadata"] | {"labels": labels}}


@dataclass(frozen=True, slots=True)
class AddonOwner(Owner):
    @classmethod
    def of(cls, key: Key) -> "AddonOwner":
        return cls("trimtab", FIELD_MANAGER, key)

    @property
    def labels(self) -> dict[str, str]:
        return {}

    def owns(self, live: Json) -> bool:
        return was_made_by_a_set(live) and not is_taken(live)

    def leaves_alone(self, obj: Json | None) -> bool:
        return Owner.leaves_alone(self, obj) or (obj is not None and is_taken(obj))

    def never_deletes(self, live: Json) -> bool:
        ref = Ref.of(live)
        is_systems = ref.kind == NAMESPACE.kind and ref.name in _SYSTEM_NAMESPACES
        # Deleting one of GitOps's CRDs would delete every workload.
        is_gitops = ref.kind == CRD.kind and "fluxcd." in ref.name
        return is_systems or is_gitops or Owner.never_deletes(self, live)
