"""A Rollout with all that belongs to it, as plain data for a terminal or a script."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass

import msgspec

from trimtab.api.core import POD, REPLICA_SET
from trimtab.api.meta import (
    Json,
    Key,
    Resource,
    annotations_of,
    controller_of,
    is_deleting,
    labels_of,
)
from trimtab.api.rollouts.names import ANALYSIS_RUN, EXPERIMENT, HASH_LABEL
from trimtab.api.rollouts.revisions import revision_of
from trimtab.api.rollouts.standing import awaited_decision, failure_in, is_updating, standing_of
from trimtab.api.rollouts.steps import Step
from trimtab.apply.health import explain_pod
from trimtab.formats.loose import entries, field, number, text
from trimtab.kube.client import Client
from trimtab.kube.errors import ApiError

PARTS = (REPLICA_SET, POD, ANALYSIS_RUN, EXPERIMENT)


@dataclass(frozen=True, slots=True)
class Household:
    rollout: Json
    # Of each of `PARTS`, at least those that are the Rollout's.
    parts: dict[Resource, list[Json]]

    def owned_by(self, owner: Json, resource: Resource) -> list[Json]:
        uid = owner["metadata"]["uid"]
        return [each for each in self.parts[resource] if controller_of(each).get("uid") == uid]


async def read_household(client: Client, rollout: Json) -> Household:
    async def listed(resource: Resource) -> list[Json]:
        selector = HASH_LABEL if resource in (REPLICA_SET, POD) else ""
        try:
            return await client.list(resource, Key.of(rollout).namespace, selector)
        except ApiError as error:
            if error.not_served or error.forbidden:
                return []
            raise

    return Household(
        rollout, dict(zip(PARTS, await asyncio.gather(*map(listed, PARTS)), strict=True))
    )


def summary_of(rollout: Json) -> Json:
    """What the Rollout alone tells."""
    key, (phase, message) = Key.of(rollout), standing_of(rollout)
    steps = entries(rollout, "spec.strategy.canary.steps")
    is_canary = field(rollout, "spec.strategy.canary") is not None
    failure = failure_in(rollout)
    return {
        "namespace": key.namespace,
        "name": key.name,
        "strategy": "Canary" if is_canary else "BlueGreen",
        "phase": phase.value,
        "message": failure.message if failure else awaited_decision(rollout) or message,
        "fix": failure.fix if failure else None,
        "revision": revision_of(rollout),
        # How many are done.
        "step": number(rollout, "status.currentStepIndex") if steps else None,
        "steps": list(map(_step, steps)),
        "setWeight": _set_weight(rollout, steps) if is_canary else None,
        "actualWeight": _actual_weight(rollout) if is_canary else None,
        "fullWeight": _full_weight(rollout) if is_canary else None,
        "replicas": {
            "desired": number(rollout, "spec.replicas", 1),
            "current": number(rollout, "status.replicas"),
            "updated": number(rollout, "status.updatedReplicas"),
            "ready": number(rollout, "status.readyReplicas"),
            "available": number(rollout, "status.availableReplicas"),
        },
    }


def picture_of(household: Household) -> Json:
    rollout = household.rollout
    replica_sets = sorted(household.owned_by(rollout, REPLICA_SET), key=revision_of, reverse=True)
    return summary_of(rollout) | {
        "replicaSets": [_replica_set(each, household) for each in replica_sets],
        "analysisRuns": _runs(rollout, household),
        "experiments": [
            _judged(each)
            | {"analysisRuns": _runs(each, household)}
            | {
                "replicaSets": [
                    _replica_set(e, household) for e in household.owned_by(each, REPLICA_SET)
                ]
            }
            for each in household.owned_by(rollout, EXPERIMENT)
        ],
    }


def _step(written: Json) -> str:
    with suppress(msgspec.ValidationError):
        return str(msgspec.convert(written, Step))
    return ", ".join(written)


def _set_weight(rollout: Json, steps: list[Json]) -> int:
    index = number(rollout, "status.currentStepIndex")
    if field(rollout, "status.abort"):
        return 0
    if index >= len(steps):
        return _full_weight(rollout)
    return next((e["setWeight"] for e in reversed(steps[: index + 1]) if "setWeight" in e), 0)


def _full_weight(rollout: Json) -> int:
    return number(rollout, "spec.strategy.canary.trafficRouting.maxTrafficWeight", 100)


def _actual_weight(rollout: Json) -> int:
    """The newest version's."""
    if not is_updating(rollout):
        return _full_weight(rollout)
    if field(rollout, "spec.strategy.canary.trafficRouting"):
        return number(rollout, "status.canary.weights.canary.weight")
    pods = number(rollout, "status.replicas")
    return round(100 * number(rollout, "status.updatedReplicas") / pods) if pods else 0


def _roles(hash_: str, rollout: Json) -> list[str]:
    is_blue_green = field(rollout, "spec.strategy.blueGreen") is not None
    is_new = hash_ == text(rollout, "status.currentPodHash") and is_updating(rollout)
    is_active = hash_ == text(rollout, "status.blueGreen.activeSelector")
    roles = {
        "stable": hash_ == text(rollout, "status.stableRS"),
        "active": is_active,
        "preview" if is_blue_green else "canary": is_new and not is_active,
    }
    return [role for role, holds in roles.items() if holds and hash_]


def _replica_set(replica_set: Json, household: Household) -> Json:
    containers = entries(replica_set, "spec.template.spec.containers")
    return {
        "name": Key.of(replica_set).name,
        "revision": revision_of(replica_set),
        "roles": _roles(labels_of(replica_set).get(HASH_LABEL, ""), household.rollout),
        "images": [text(each, "image") for each in containers],
        "replicas": number(replica_set, "spec.replicas"),
        "available": number(replica_set, "status.availableReplicas"),
        "scaleDownAt": annotations_of(replica_set).get("scale-down-deadline"),
        "pods": [
            {
                "name": Key.of(pod).name,
                "ready": not (is_deleting(pod) or explain_pod(pod)),
                "message": "terminating" if is_deleting(pod) else explain_pod(pod),
            }
            for pod in household.owned_by(replica_set, POD)
        ],
    }


def _judged(obj: Json) -> Json:
    return {
        "name": Key.of(obj).name,
        "revision": revision_of(obj),
        "phase": text(obj, "status.phase") or "Pending",
        "message": text(obj, "status.message") or None,
    }


def _runs(owner: Json, household: Household) -> list[Json]:
    return [
        _judged(run) | {"metrics": list(map(_metric, entries(run, "status.metricResults")))}
        for run in household.owned_by(owner, ANALYSIS_RUN)
    ]


def _metric(result: Json) -> Json:
    measurements = [
        {name: each.get(name) for name in ("phase", "value", "message", "finishedAt")}
        for each in entries(result, "measurements")
    ]
    return {"name": result.get("name"), "phase": result.get("phase"), "measurements": measurements}
