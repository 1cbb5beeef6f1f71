"""The health of Cluster API's add-ons. No verdict keeps from Ready what stays Ready under Flux.

So a ClusterResourceSet, which has no Ready condition, is Current even while it fails.
"""

from trimtab.api.addons.clusters import is_paused
from trimtab.api.addons.names import CLUSTER_RESOURCE_SET
from trimtab.api.addons.standing import current, is_addon, obstacle_in
from trimtab.api.meta import READY, Json, Ref
from trimtab.apply.health.state import Health, State, group_kind
from trimtab.formats.loose import entries, text
from trimtab.problem import Problem

# No other object's arrival mends these.
_FINAL = ("spec-invalid", "selector-invalid")


def assess_addon(obj: Json) -> Health | None:
    """None leaves it to the rules for any kind."""
    is_proxy = _is_addon(obj) and obj["kind"] != CLUSTER_RESOURCE_SET.kind
    if not is_proxy or text(obj, "metadata.deletionTimestamp"):
        return None
    if current(obj, READY).get("status") in ("False", "Unknown") and (why := obstacle_in(obj)):
        return Health(State.FAILED if why.code in _FINAL else State.IN_PROGRESS, str(why))
    # Flux lets a new one pass only by looking before its controller does.
    if not entries(obj, "status.conditions") and not is_paused(obj):
        return Health(State.IN_PROGRESS, "its controller has not yet handled it")
    return None


def addon_complaint(obj: Json) -> Problem | None:
    return obstacle_in(obj) if _is_addon(obj) else None


def _is_addon(obj: Json) -> bool:
    return is_addon(Ref(*group_kind(obj), "", ""))
