"""What a Rollout has set on objects that a repository declares, so that no apply undoes it.

A Service's selector and a route's rules are each replaced whole by an apply. So the applier sends
the Rollout's part of them back. The object itself says what that is, which needs no further right
to read, and holds in any cluster.
"""

from copy import deepcopy

import msgspec

from trimtab.api.meta import Json, Key, Model, annotations_of
from trimtab.api.rollouts.backends import added_rules, shape_of, shared_rules
from trimtab.api.rollouts.names import GROUP, HASH_LABEL, MANAGED_BY, ROLLOUT
from trimtab.formats.loose import entries, field, text

HELD = "trimtab/held-by-rollout"
# What an operator sets on a Rollout by command.
OPERATOR_FIELDS = ("paused", "restartAt")


class Hold(Model, kw_only=True, frozen=True):
    """One Rollout's part in an object. The annotation has a list of them."""

    # As `namespace/name`.
    rollout: str
    # On a route: the Services whose weights are the Rollout's, and in which rules if not in all.
    stable: str = ""
    canary: str = ""
    only: tuple[str, ...] = ()
    # What it has added to a route: rules by their names, backends by their Services, and a label.
    rules: tuple[str, ...] = ()
    backends: tuple[str, ...] = ()
    label: str = ""
    # On a Deployment that it has scaled down.
    replicas: bool = False


def holds_on(obj: Json) -> list[Hold]:
    try:
        return msgspec.json.decode(annotations_of(obj).get(HELD, "[]"), type=list[Hold])
    except msgspec.DecodeError:
        return []


def hold_by(rollout: Key, obj: Json) -> Hold | None:
    return next((each for each in holds_on(obj) if each.rollout == str(rollout)), None)


def annotation_with(hold: Hold, obj: Json | None = None) -> dict[str, str]:
    """Beside those that other Rollouts have on `obj`."""
    others = [each for each in (holds_on(obj) if obj else ()) if each.rollout != hold.rollout]
    return {HELD: spelled([*others, hold])}


def spelled(holds: list[Hold]) -> str:
    return msgspec.json.encode(sorted(holds, key=lambda each: each.rollout)).decode()


def is_rollout(obj: Json) -> bool:
    return obj.get("kind") == ROLLOUT.kind and text(obj, "apiVersion").startswith(f"{GROUP}/")


def with_held(desired: Json, live: Json, manager: str) -> Json | None:
    """`desired`, with what is held on `live`. None if nothing is."""
    if not isinstance(desired.get("spec"), dict):
        return None
    if is_rollout(live):
        is_operators = field(live, "spec.paused") and _is_set_by_another(live, "paused", manager)
        return _with_spec(desired, paused=True) if is_operators else None
    if live["kind"] == "Service" and MANAGED_BY in annotations_of(live):
        selector, pinned = (
            desired["spec"].get("selector"),
            text(live, f"spec.selector.{HASH_LABEL}"),
        )
        if pinned and isinstance(selector, dict):
            return _with_spec(desired, selector=selector | {HASH_LABEL: pinned})
    holds = holds_on(live)
    if any(each.replicas for each in holds):
        return _with_spec(desired, replicas=field(live, "spec.replicas"))
    if not (weighing := [each for each in holds if each.stable]):
        return None
    desired = deepcopy(desired)
    for hold in weighing:
        _keep_weights(desired, live, hold)
    return desired


def _with_spec(obj: Json, **fields: object) -> Json:
    return obj | {"spec": obj["spec"] | fields}


def _is_set_by_another(live: Json, name: str, manager: str) -> bool:
    return any(
        each.get("manager") != manager and f"f:{name}" in (field(each, "fieldsV1.f:spec") or {})
        for each in entries(live, "metadata.managedFields")
    )


def _keep_weights(desired: Json, live: Json, hold: Hold) -> None:
    """A rule that is new in the manifest gets the weights of the others."""
    shape = shape_of(live)
    held = shared_rules(live, hold.stable, hold.canary, hold.only)
    wanted = shared_rules(desired, hold.stable, hold.canary, hold.only)
    if not (held and wanted):
        return
    for index, rule in enumerate(wanted):
        model = held[min(index, len(held) - 1)]
        for service in (hold.stable, hold.canary):
            if "weight" in (source := shape.to(service, model)[0]):
                for backend in shape.to(service, rule):
                    backend["weight"] = source["weight"]
        for service in hold.backends:
            rule[shape.backends] += [] if shape.to(service, rule) else shape.to(service, model)
    declared = {each["name"] for each in shape.rules_of(desired) if "name" in each}
    added = added_rules(live, hold.canary, hold.rules)
    desired["spec"][shape.rules] += (each for each in added if each.get("name") not in declared)
