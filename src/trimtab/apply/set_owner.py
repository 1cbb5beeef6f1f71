"""A ResourceSet as the owner of objects."""

from dataclasses import dataclass

from trimtab.api import kustomizations
from trimtab.api.core import LAST_APPLIED
from trimtab.api.meta import OPERATOR_GROUP, Json, Key
from trimtab.api.resourcesets import OWNER_GROUP
from trimtab.apply.fields import Takeover, applied_fields
from trimtab.apply.owner import Owner

MANAGER = "flux-operator"

_KUSTOMIZATION_NAME = f"{kustomizations.GROUP}/name"
_RELEASE_NAME = "meta.helm.sh/release-name"

TAKEOVER = Takeover(
    managers=("kubectl", "before-first-apply", "kustomize-controller"),
    annotations=(
        LAST_APPLIED,
        _RELEASE_NAME,
        "meta.helm.sh/release-namespace",
    ),
    labels=(_KUSTOMIZATION_NAME, f"{kustomizations.GROUP}/namespace"),
    exact_managers=("helm",),
)


@dataclass(frozen=True, slots=True)
class SetOwner(Owner):
    @classmethod
    def of(cls, key: Key) -> "SetOwner":
        return cls(OWNER_GROUP, MANAGER, key, directives=OPERATOR_GROUP)

    def owns(self, live: Json) -> bool:
        """Every apply takes off a Kustomization's and a release's marks. So one that is there,
        and that we did not write ourselves, tells of a takeover since."""
        ours = (applied_fields(live, self.manager) or {}).get("f:metadata", {})
        taken = any(
            name in (live["metadata"].get(section) or {})
            and f"f:{name}" not in ours.get(f"f:{section}", {})
            for section, name in (("labels", _KUSTOMIZATION_NAME), ("annotations", _RELEASE_NAME))
        )
        return not taken and Owner.owns(self, live)

    def told(self, obj: Json | None, directive: str, value: str) -> bool:
        """`reconcile: disabled` on an object of ours suspends that object, and not our care."""
        return directive in ("prune", "force") and Owner.told(self, obj, directive, value)
