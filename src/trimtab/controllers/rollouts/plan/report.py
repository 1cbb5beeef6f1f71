"""A Rollout's status: the course that is read from it, and all that is written to it."""

from contextlib import suppress
from typing import Any

from trimtab.api.meta import WARNING, Json
from trimtab.api.rollouts.names import (
    ABORTED,
    DEADLINE_EXCEEDED,
    FINAL_VERDICTS,
    HASH_LABEL,
    INVALID_SPEC,
    PauseReason,
    Phase,
)
from trimtab.api.rollouts.standing import RUN_SLOTS, STILL_EXPOSED, Standing
from trimtab.controllers.rollouts.plan.conditions import Conditions
from trimtab.controllers.rollouts.plan.situation import EXPERIMENT_SLOT, Course, Situation
from trimtab.controllers.rollouts.plan.steering import (
    Steering,
    is_held_up_by_stable,
    is_steered_home,
)
from trimtab.formats.loose import entries, field, number, text
from trimtab.formats.timestamp import from_epoch, to_epoch
from trimtab.problem import Problem

PROGRESSING = "Progressing"

# A change to any of these is progress.
_MILESTONES = (
    *("observedGeneration", "currentPodHash", "stableRS", "currentStepIndex", "restartedAt"),
    *("updatedReplicas", "blueGreen", "canary.weights", "canary.currentExperiment"),
    "canary.currentStepAnalysisRunStatus",
)


def course_in(status: Json) -> Course:
    pauses = {}
    for each in entries(status, "pauseConditions"):
        with suppress(ValueError):
            pauses[PauseReason(text(each, "reason"))] = to_epoch(text(each, "startTime")) or 0
    trials = {slot: text(status, f"{'.'.join(path)}.name") for slot, path in RUN_SLOTS.items()}
    trials[EXPERIMENT_SLOT] = text(status, "canary.currentExperiment")
    progress = Conditions(status, 0).get(PROGRESSING)
    is_explained = status.get("abort") and progress.get("reason") == ABORTED
    return Course(
        text(status, "currentPodHash"),
        text(status, "stableRS"),
        text(status, "currentStepHash"),
        number(status, "currentStepIndex"),
        aborted=bool(status.get("abort")),
        aborted_at=to_epoch(text(status, "abortedAt")),
        abort_cause=text(progress, "message").partition(": ")[2] if is_explained else "",
        promote_full=bool(status.get("promoteFull")),
        pauses=pauses,
        resumed=bool(status.get("controllerPause")) and not pauses,
        cleared=bool(field(status, "blueGreen.scaleUpPreviewCheckPoint")),
        trials={slot: name for slot, name in trials.items() if name},
    )


def status_of(now: Situation, before: Json, extras: Json, steering: Steering | None) -> Json:
    """`extras` are further fields, and `steering` is what this pass has carried out."""
    course = now.course
    pauses = [{"reason": k.value, "startTime": from_epoch(v)} for k, v in course.pauses.items()]
    status = _stated(
        before
        | extras
        | _counts(now)
        | {
            "currentPodHash": course.current,
            "stableRS": course.stable,
            "currentStepHash": course.step_hash,
            "abort": course.aborted,
            "abortedAt": course.aborted_at and from_epoch(course.aborted_at),
            "promoteFull": course.promote_full,
            "pauseConditions": pauses,
            "controllerPause": bool(pauses) or course.resumed,
            "currentStepIndex": None,
        }
    )
    status |= {"currentStepIndex": course.index} if now.spec.steps else {}
    status |= _of_strategies(now, steering)
    standing = _standing(now, status)
    conditions = Conditions(before, now.now)
    conditions.remove(INVALID_SPEC)
    _mark_progress(conditions, now, before, status, standing)
    _mark_the_rest(conditions, now, status, standing)
    if conditions.get(PROGRESSING)["reason"] in (ABORTED, DEADLINE_EXCEEDED):
        standing = _degraded(conditions)
    if now.stable and is_held_up_by_stable(now):
        lack = f"{now.stable.available} of {now.spec.replicas} are available"
        standing = standing._replace(message=f"{standing.message}{STILL_EXPOSED}: {lack}")
    return _with(status, standing, conditions)


def _degraded(conditions: Conditions) -> Standing:
    progress = conditions.get(PROGRESSING)
    return Standing(Phase.DEGRADED, f"{progress['reason']}: {progress['message']}")


def invalid(before: Json, generation: int, problem: Problem, moment: float) -> Json:
    """All else stays, as the pods and the traffic do."""
    conditions = Conditions(before, moment)
    conditions.mark(INVALID_SPEC, True, INVALID_SPEC, str(problem))
    standing = Standing(Phase.DEGRADED, f"{INVALID_SPEC}: {problem}")
    return _with(before | {"observedGeneration": str(generation)}, standing, conditions)


def obstructed(before: Json, generation: int, problem: Problem, moment: float) -> Json:
    """The API server refuses something that the Rollout needs."""
    conditions = Conditions(before, moment)
    conditions.remove(INVALID_SPEC)
    conditions.mark("ReplicaFailure", True, "ReconciliationError", str(problem))
    standing = Standing(Phase.PROGRESSING, str(problem))
    if conditions.get(PROGRESSING).get("reason") in (ABORTED, DEADLINE_EXCEEDED):
        standing = _degraded(conditions)
    return _with(before | {"observedGeneration": str(generation)}, standing, conditions)


def with_notes(status: Json, warnings: list[Problem], failure: Json, moment: float) -> Json:
    """`failure` is a ReplicaSet's own ReplicaFailure condition, if one has it."""
    conditions = Conditions(status, moment)
    if warnings:
        conditions.mark(WARNING, True, "FieldIgnored", "\n".join(map(str, warnings)))
    else:
        conditions.remove(WARNING)
    if failure:
        conditions.mark("ReplicaFailure", True, text(failure, "reason"), text(failure, "message"))
    else:
        conditions.remove("ReplicaFailure")
    return status | {"conditions": conditions.listed()}


def deadline_of(now: Situation, status: Json) -> float | None:
    """When it will have made no progress for too long. None while that clock stands still."""
    progress = Conditions(status, now.now).get(PROGRESSING)
    since = to_epoch(text(progress, "lastUpdateTime"))
    if since is None or status.get("phase") != Phase.PROGRESSING or _is_on_trial(now):
        return None
    return since + now.spec.progress_deadline_seconds


def _with(status: Json, standing: Standing, conditions: Conditions) -> Json:
    status = {name: value for name, value in status.items() if name != "message"}
    told = {"phase": standing.phase.value, "message": standing.message}
    return status | _stated(told) | {"conditions": conditions.listed()}


def _stated(fields: Json) -> Json:
    """As Go writes them: what is empty, zero or false is left out."""
    return {name: value for name, value in fields.items() if value}


def _counts(now: Situation) -> Json:
    """In blue-green, an autoscaler is to see only the pods that have traffic."""
    active = now.version(now.live.hash) if now.live and now.spec.strategy.blue_green else None
    serving = [active] if active else now.versions
    return {
        "replicas": sum(each.pods for each in now.versions),
        "updatedReplicas": now.new.pods,
        "readyReplicas": sum(each.ready for each in serving),
        "availableReplicas": sum(each.available for each in serving),
        "HPAReplicas": sum(each.pods for each in serving),
        "selector": f"{now.spec.selector}" + (f",{HASH_LABEL}={active.hash}" if active else ""),
    }


def _of_strategies(now: Situation, steering: Steering | None) -> Json:
    parts: dict[str, dict[str, Any]] = {"canary": {}, "blueGreen": {}}
    for slot, (part, name) in RUN_SLOTS.items():
        if (run := now.course.trials.get(slot)) and (trial := now.trials.get(slot)):
            told = {"name": run, "status": trial.verdict.value, "message": trial.message}
            parts[part][name] = _stated(told)
    parts["canary"]["currentExperiment"] = now.course.trials.get(EXPERIMENT_SLOT)
    if now.spec.routing:
        parts["canary"]["weights"] = _weights(now, steering)
    if now.spec.strategy.blue_green:
        parts["blueGreen"] |= {
            "activeSelector": now.live and now.live.hash,
            "previewSelector": now.trial and now.trial.hash,
            "scaleUpPreviewCheckPoint": now.course.cleared,
        }
    return {part: _stated(fields) for part, fields in parts.items()}


def _weights(now: Situation, steering: Steering | None) -> Json:
    def destination(service: str, hash_: str, weight: int) -> Json:
        return {"serviceName": service, "podTemplateHash": hash_, "weight": weight}

    weight = steering.shift.applied_to(now.highest_weight) if steering else now.highest_weight
    arms = [destination(*each) for each in (steering.arms if steering else ())]
    rest = max(now.full_weight - weight - sum(each["weight"] for each in arms), 0)
    carrier = now.trial.hash if weight and now.trial else now.course.current
    return _stated(
        {
            "canary": destination(now.spec.trial_service, carrier, weight),
            "stable": destination(now.spec.live_service, now.course.stable, rest),
            "additional": arms,
        }
    )


def _standing(now: Situation, status: Json) -> Standing:
    """But for an abort and a missed deadline."""
    spec, course = now.spec, now.course
    if spec.paused or course.pauses:
        return Standing(Phase.PAUSED, "manually paused" if spec.paused else min(course.pauses))
    updated, is_blue_green = now.new.pods, spec.strategy.blue_green is not None
    is_restarted = to_epoch(spec.restart_at or "") in (None, to_epoch(text(status, "restartedAt")))
    is_rolling = not is_blue_green and not spec.routing
    waits = {
        "rollout is restarting": not is_restarted,
        "more replicas need to be updated": updated < spec.replicas,
        "updated replicas are still becoming available": now.new.available
        < min(updated, spec.replicas),
        "active service cutover pending": is_blue_green
        and (now.live is None or now.live.hash != course.current),
        "waiting for analysis to complete": is_blue_green and not course.is_at_rest,
        "old replicas are pending termination": is_rolling and number(status, "replicas") > updated,
        "waiting for all steps to complete": not course.is_at_rest,
        "traffic is moving to the stable Service": not is_steered_home(now),
    }
    message = next((text for text, holds in waits.items() if holds), "")
    return Standing(Phase.PROGRESSING if message else Phase.HEALTHY, message)


def _is_on_trial(now: Situation) -> bool:
    running = (slot for slot, each in now.trials.items() if each.verdict not in FINAL_VERDICTS)
    return any(slot != "Background" and slot in now.course.trials for slot in running)


def _mark_progress(
    conditions: Conditions, now: Situation, before: Json, status: Json, standing: Standing
) -> None:
    name, was = f'ReplicaSet "{now.new.name}"', conditions.get(PROGRESSING).get("reason")
    has_moved = any(field(before, each) != field(status, each) for each in _MILESTONES) or (
        number(status, "availableReplicas") > number(before, "availableReplicas")
        or number(status, "replicas") < number(before, "replicas")
    )
    deadline = deadline_of(now, before)
    if now.course.aborted:
        cause = f": {now.course.abort_cause}" * bool(now.course.abort_cause)
        message = f"Rollout aborted update to revision {now.new.revision}{cause}"
        conditions.mark(PROGRESSING, False, ABORTED, message)
    elif standing.phase is Phase.PAUSED:
        conditions.mark(PROGRESSING, None, "RolloutPaused", "Rollout is paused")
    elif standing.phase is Phase.HEALTHY:
        message = f"{name} has successfully progressed."
        conditions.mark(PROGRESSING, True, "NewReplicaSetAvailable", message)
    elif has_moved or was not in ("ReplicaSetUpdated", DEADLINE_EXCEEDED):
        conditions.mark(
            PROGRESSING, True, "ReplicaSetUpdated", f"{name} is progressing.", anew=True
        )
    elif deadline is not None and now.now >= deadline:
        conditions.mark(PROGRESSING, False, DEADLINE_EXCEEDED, f"{name} has timed out progressing.")


def _mark_the_rest(
    conditions: Conditions, now: Situation, status: Json, standing: Standing
) -> None:
    is_available = number(status, "availableReplicas") >= now.spec.replicas
    having = "has" if is_available else "does not have"
    message = f"Rollout {having} minimum availability"
    conditions.mark("Available", is_available, "AvailableReason", message)
    is_healthy = standing.phase is Phase.HEALTHY and not now.course.aborted
    message = "Rollout is healthy" if is_healthy else "Rollout is not healthy"
    conditions.mark("Healthy", is_healthy, "RolloutHealthy", message)
    conditions.mark("Completed", now.course.is_at_rest, "RolloutCompleted", "RolloutCompleted")
    if standing.phase is Phase.PAUSED or conditions.get("Paused"):
        is_paused = standing.phase is Phase.PAUSED
        conditions.mark("Paused", is_paused, "RolloutPaused", "Rollout is paused")
