"""What a managed resource allows to be done to its external object."""

from enum import StrEnum

from trimtab.api.managed.names import PAUSED
from trimtab.api.meta import Json, annotations_of
from trimtab.formats.loose import field, text
from trimtab.problem import Problem, ProblemError


class Action(StrEnum):
    OBSERVE = "Observe"
    CREATE = "Create"
    UPDATE = "Update"
    DELETE = "Delete"


LATE_INITIALIZE = "LateInitialize"
EVERYTHING = "*"

# Beside Observe. With Create, any others may come too.
_WITHOUT_CREATE: tuple[set[str], ...] = (
    set(),
    {Action.DELETE},
    {Action.UPDATE},
    {LATE_INITIALIZE},
    {Action.UPDATE, LATE_INITIALIZE},
)


def is_paused(obj: Json) -> bool:
    return annotations_of(obj).get(PAUSED) == "true" or field(obj, "spec.managementPolicies") == []


def allowed_by(obj: Json) -> frozenset[Action]:
    """Raises for a combination that upstream refuses."""
    written = field(obj, "spec.managementPolicies")
    listed = set(map(str, written)) if isinstance(written, list) else {EVERYTHING}
    if listed == {EVERYTHING}:
        is_orphan = text(obj, "spec.deletionPolicy") == "Orphan"
        return frozenset(each for each in Action if not (is_orphan and each is Action.DELETE))
    others = listed - {Action.OBSERVE}
    is_known = others in _WITHOUT_CREATE or (Action.CREATE in others and EVERYTHING not in others)
    if listed and not (Action.OBSERVE in listed and is_known):
        cause = f"spec.managementPolicies is [{', '.join(sorted(listed))}], which is not supported"
        fix = 'use ["*"], or Observe and Create with any of Update and Delete, or Observe with one'
        raise ProblemError(Problem("managed-invalid", cause, fix))
    return frozenset(each for each in Action if each in listed)
