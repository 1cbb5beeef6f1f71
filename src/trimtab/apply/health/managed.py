"""The health of a managed resource, and of the Provider that turns its kind on."""

from trimtab.api.managed import packages
from trimtab.api.managed.catalog import managed_kind
from trimtab.api.managed.names import SYNCED
from trimtab.api.managed.policies import is_paused
from trimtab.api.managed.standing import current
from trimtab.api.meta import HEALTHY, Json, Ref, is_deleting
from trimtab.apply.health.state import Health, State, group_kind
from trimtab.formats.loose import entries, text
from trimtab.problem import Problem

# No other object's arrival mends these.
_FINAL = ("managed-invalid", "managed-immutable", packages.UNSUPPORTED)


def assess_managed(obj: Json) -> Health | None:
    """None leaves it to the rules for any kind, as all that Crossplane itself reports is."""
    group, kind = group_kind(obj)
    if (group, kind) == (packages.GROUP, packages.PROVIDER.kind):
        # A built-in package brings CRDs that others wait for. Any other may need those others.
        is_built_in, told = not packages.refusal_of(obj), current(obj, HEALTHY)
        is_awaited = is_built_in or not entries(obj, "status.conditions")
        if is_built_in and told.get("status") in ("False", "Unknown") and not is_deleting(obj):
            return Health(State.IN_PROGRESS, text(told, "message") or text(told, "reason"))
    elif managed_kind(Ref(group, kind, "", "")):
        is_awaited, told = not is_paused(obj), current(obj, SYNCED)
    else:
        return None
    if is_deleting(obj):
        return None
    if told.get("status") == "False" and (problem := Problem.parse(text(told, "message"))):
        return Health(State.FAILED if problem.code in _FINAL else State.IN_PROGRESS, str(problem))
    if is_awaited and not told:
        return Health(State.IN_PROGRESS, "its controller has not yet handled it")
    return None
