"""How a managed resource or a Provider stands, by its status, be that ours or Crossplane's."""

from trimtab.api.managed.names import SYNCED
from trimtab.api.meta import READY, Json, condition_of
from trimtab.formats.loose import field, text
from trimtab.problem import Problem

# The code for a message of Crossplane's own.
UPSTREAMS = "managed-failed"


def current(obj: Json, type_: str) -> Json:
    """The condition, or nothing if it is about an earlier spec."""
    found, generation = condition_of(obj, type_) or {}, field(obj, "metadata.generation")
    return found if found.get("observedGeneration", generation) == generation else {}


def is_settled(obj: Json) -> bool:
    return (
        text(current(obj, SYNCED), "status") == "True" == text(condition_of(obj, READY), "status")
    )


def failure_in(obj: Json, type_: str = SYNCED) -> Problem | None:
    told = current(obj, type_)
    if told.get("status") != "False" or told.get("reason") == "ReconcilePaused":
        return None
    message = text(told, "message") or text(told, "reason")
    return Problem.parse(message) or Problem(UPSTREAMS, message, "see its events")
