"""Why an object that is being deleted does not go."""

from trimtab.api.meta import RECONCILING, Json, Ref, condition_of, finalizers_of, is_deleting
from trimtab.diagnosis.relations import prerequisites_of
from trimtab.diagnosis.scene import Scene
from trimtab.formats.loose import entries, text
from trimtab.formats.timestamp import age, ago
from trimtab.problem import Problem

# How long a deletion may last before that is a fault.
DELETION_SECONDS = 10

_OF_CONTENTS = ("NamespaceContentRemaining", "NamespaceFinalizersRemaining")
_FIXES = {
    "kubernetes.io/pvc-protection": "delete the pods that still mount it",
}
_FIX = (
    "see why the controller behind each finalizer does not let go; "
    "removing one by hand skips its clean-up"
)


def stuck_deletion(obj: Json) -> Problem | None:
    since, holders = text(obj, "metadata.deletionTimestamp"), finalizers_of(obj)
    if not since or age(since) < DELETION_SECONDS:
        return None
    reasons = [f"it is held by {', '.join(holders)}"] * bool(holders)
    reasons += (
        text(each, "message")
        for each in entries(obj, "status.conditions")
        if each.get("status") == "True" and _tells_of_deletion(each, obj)
    )
    if not reasons:
        return None
    return Problem(
        "deletion-stuck",
        f"{Ref.of(obj)} was deleted {ago(since)}, and is still there: {'; '.join(reasons)}",
        next((_FIXES[each] for each in holders if each in _FIXES), _FIX),
        object=str(Ref.of(obj)),
    )


def lingering(ref: Ref, scene: Scene) -> list[Ref]:
    """The deletions that its own may wait for: of what it delivered, and of its dependents."""
    others = scene.delivered_by(ref)
    if "for its dependents" in text(condition_of(scene.objects[ref], RECONCILING), "message"):
        others += (each for each, obj in scene.objects.items() if ref in prerequisites_of(obj))
    return [each for each in others if each != ref and is_deleting(scene.everything[each])]


def _tells_of_deletion(condition: Json, obj: Json) -> bool:
    if obj["kind"] == "Namespace":
        return text(condition, "type") in _OF_CONTENTS or text(condition, "type").endswith(
            "Failure"
        )
    is_current = condition.get("observedGeneration") == obj["metadata"].get("generation")
    return is_current and (condition["type"], condition.get("reason")) == (
        RECONCILING,
        "Progressing",
    )
