"""Which objects a release may write and delete: Helm's marks, in the applier's terms."""

from dataclasses import dataclass

from trimtab.api.core import CRD
from trimtab.api.crds import MANAGER
from trimtab.api.meta import Json, Key, Ref, annotations_of, labels_of
from trimtab.apply.fields import Takeover, applied_fields
from trimtab.apply.owner import OwnerByName, labelled_owner

MANAGED_BY = "app.kubernetes.io/managed-by"
RELEASE_NAME = "meta.helm.sh/release-name"
RELEASE_NAMESPACE = "meta.helm.sh/release-namespace"
RESOURCE_POLICY = "helm.sh/resource-policy"

# A field that one of these keeps would outlive its removal from the chart.
# Edits with kubectl stay, as they do under Helm.
TAKEOVER = Takeover((), (), (), exact_managers=("helm", "helm-controller", "before-first-apply"))

# The field manager and the owner labels of each other kind of unit.
_OTHER_UNITS = {
    "kustomize-controller": "kustomize.toolkit.fluxcd.io",
    "flux-operator": "resourceset.fluxcd.controlplane.io",
}


def release_named_by(live: Json) -> Key | None:
    annotations = annotations_of(live)
    name = annotations.get(RELEASE_NAME)
    return Key(annotations.get(RELEASE_NAMESPACE, ""), name) if name else None


def is_stand_in(live: Json) -> bool:
    """A CRD that `trimtab install` made for want of upstream's, whose chart may replace it."""
    return Ref.of(live).kind == CRD.kind and labels_of(live).get(MANAGED_BY) == MANAGER


def is_kept(obj: Json) -> bool:
    return str(annotations_of(obj).get(RESOURCE_POLICY)).strip().lower() == "keep"


def stamped(obj: Json, release: Key) -> Json:
    """Helm adds these as it applies; they are not in the stored manifest."""
    marks = {RELEASE_NAME: release.name, RELEASE_NAMESPACE: release.namespace}
    metadata = obj["metadata"] | {
        "labels": labels_of(obj) | {MANAGED_BY: "Helm"},
        "annotations": annotations_of(obj) | marks,
    }
    return obj | {"metadata": metadata}


@dataclass(frozen=True, slots=True)
class ReleaseOwner(OwnerByName):
    """`key` is the release's namespace and name."""

    def owns(self, live: Json) -> bool:
        shared = any(
            applied_fields(live, manager) and labelled_owner(group, live)
            for manager, group in _OTHER_UNITS.items()
        )
        return release_named_by(live) == self.key and not shared

    def never_deletes(self, live: Json) -> bool:
        return is_kept(live)


@dataclass(frozen=True, slots=True)
class DriftOwner(ReleaseOwner):
    def leaves_alone(self, obj: Json | None) -> bool:
        return self.told(obj, "driftDetection", "disabled")
