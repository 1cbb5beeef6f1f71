"""A set's status where only v1beta1 is served, in which the two styles of condition swap places."""

from trimtab.api.meta import Json
from trimtab.formats.loose import entries
from trimtab.runtime.status import Status


class OlderStatus(Status):
    """A pass sees and edits it in the form of v1beta2."""

    def __init__(self, obj: Json) -> None:
        status = dict(obj.get("status") or {})
        if old := status.pop("conditions", None):
            status["deprecated"] = {"v1beta1": {"conditions": old}}
        status |= status.pop("v1beta2", {})
        super().__init__(obj | {"status": status})

    def patch(self) -> Json:
        patch = super().patch()
        if "conditions" in patch:
            patch["v1beta2"] = {"conditions": patch.pop("conditions")}
        if "deprecated" in patch:
            patch["conditions"] = entries(patch, "deprecated.v1beta1.conditions") or None
            del patch["deprecated"]
        return patch
