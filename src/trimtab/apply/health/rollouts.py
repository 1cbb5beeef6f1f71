"""The health of a Rollout, which has no Ready condition."""

from trimtab.api.meta import Json, condition_of
from trimtab.api.rollouts.names import Phase
from trimtab.api.rollouts.standing import failure_in, may_mend_alone, planned_wait, standing_of
from trimtab.apply.health.state import Health, State
from trimtab.formats.loose import text

# As a wait names such an object in its message.
PAUSE_MARK = f" status: '{State.PAUSED.value}'"


def assess_rollout(rollout: Json) -> Health:
    if failure := failure_in(rollout):
        return Health(State.IN_PROGRESS if may_mend_alone(failure) else State.FAILED, str(failure))
    if why := planned_wait(rollout):
        return Health(State.PAUSED, why)
    phase, message = standing_of(rollout)
    if phase is Phase.HEALTHY:
        return Health(State.CURRENT, "it is Healthy")
    refusal = text(condition_of(rollout, "ReplicaFailure"), "message")
    return Health(State.IN_PROGRESS, message + f": {refusal}" * (refusal not in message))
