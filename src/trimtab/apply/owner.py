"""The unit that applies: its labels, its field manager, and the directives that it obeys."""

from dataclasses import dataclass

from trimtab.api.core import CRD
from trimtab.api.kustomizations import KUSTOMIZATION
from trimtab.api.meta import Json, Key, Ref, annotations_of, labels_of
from trimtab.api.releases import HELM_RELEASE
from trimtab.api.resourcesets import OWNER_GROUP, RESOURCE_SET

# The prefix of each kind's owner labels. Of several on one object, the first is the nearest.
OWNER_KINDS = {
    HELM_RELEASE.group: HELM_RELEASE,
    OWNER_GROUP: RESOURCE_SET,
    KUSTOMIZATION.group: KUSTOMIZATION,
}


@dataclass(frozen=True, slots=True)
class Owner:
    # The prefix of the owner labels, and of the directives unless they have their own.
    group: str
    manager: str
    key: Key
    directives: str = ""

    @property
    def labels(self) -> dict[str, str]:
        return {f"{self.group}/name": self.key.name, f"{self.group}/namespace": self.key.namespace}

    def owns(self, live: Json) -> bool:
        return labelled_owner(self.group, live) == self.key

    def told(self, obj: Json | None, directive: str, value: str) -> bool:
        """Whether `obj` has the directive, as a label or an annotation, in any letter case."""
        name = f"{self.directives or self.group}/{directive}"
        return obj is not None and any(
            isinstance(found, dict) and str(found.get(name)).lower() == value.lower()
            for found in (labels_of(obj), annotations_of(obj))
        )

    def leaves_alone(self, obj: Json | None) -> bool:
        return self.told(obj, "reconcile", "disabled") or self.told(obj, "ssa", "Ignore")

    def never_deletes(self, live: Json) -> bool:
        return self.leaves_alone(live) or self.told(live, "prune", "disabled")


@dataclass(frozen=True, slots=True)
class OwnerByName(Owner):
    """For objects that bear no marks, such as Helm's hooks: the name says which is meant."""

    @property
    def labels(self) -> dict[str, str]:
        return {}

    def owns(self, live: Json) -> bool:
        return True

    def leaves_alone(self, obj: Json | None) -> bool:
        return False

    def never_deletes(self, live: Json) -> bool:
        return Ref.of(live).kind == CRD.kind


def labelled_owner(group: str, live: Json) -> Key | None:
    labels = labels_of(live)
    name = labels.get(f"{group}/name")
    return Key(labels.get(f"{group}/namespace", ""), name) if name else None
