"""How a Rollout stands, read from its status, be that ours or Argo's."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from trimtab.api.meta import Json, Key, condition_of
from trimtab.api.rollouts.names import (
    ABORTED,
    DEADLINE_EXCEEDED,
    FINAL_VERDICTS,
    INVALID_SPEC,
    PauseReason,
    Phase,
)
from trimtab.api.rollouts.references import MISMATCH, MISSING
from trimtab.formats.loose import entries, field, number, text
from trimtab.problem import Problem

# Each slot's AnalysisRun, as a path in the status.
RUN_SLOTS = {
    "Step": ("canary", "currentStepAnalysisRunStatus"),
    "Background": ("canary", "currentBackgroundAnalysisRunStatus"),
    "PrePromotion": ("blueGreen", "prePromotionAnalysisRunStatus"),
    "PostPromotion": ("blueGreen", "postPromotionAnalysisRunStatus"),
}
# Follows an abort's message.
STILL_EXPOSED = "; it keeps some traffic until there are enough stable pods"


class Standing(NamedTuple):
    phase: Phase
    message: str = ""


def command(verb: str, rollout: Json) -> str:
    key = Key.of(rollout)
    return f"trimtab rollout {verb} {key.name} -n {key.namespace}"


def standing_of(rollout: Json) -> Standing:
    """The stored phase, unless its controller has yet to see a change."""
    if text(rollout, "status.observedGeneration") != str(field(rollout, "metadata.generation")):
        return Standing(Phase.PROGRESSING, "waiting for rollout spec update to be observed")
    status = rollout["status"]
    if status.get("controllerPause") and not status.get("pauseConditions"):
        return Standing(Phase.PROGRESSING, "waiting for rollout to unpause")
    phase = text(status, "phase")
    is_overruled = status.get("promoteFull") or not status.get("abort")
    if text(status, "message").startswith(ABORTED) and is_overruled:
        return Standing(Phase.PROGRESSING, "waiting for the retry to start")
    with suppress(ValueError):
        return Standing(Phase(phase), text(status, "message"))
    return Standing(Phase.PROGRESSING, "its controller has reported no phase")


def failure_in(rollout: Json) -> Problem | None:
    """Why it is Degraded."""
    if standing_of(rollout).phase is not Phase.DEGRADED:
        return None
    look = f"see `{command('get', rollout)}`"
    if invalid := text(condition_of(rollout, INVALID_SPEC), "message"):
        code = MISSING if "not found" in invalid else "rollout-invalid"
        return Problem.parse(invalid) or Problem(code, invalid, "correct the Rollout")
    progress = condition_of(rollout, "Progressing")
    message = text(progress, "message") or text(rollout, "status.message")
    if text(progress, "reason") == DEADLINE_EXCEEDED:
        return Problem("rollout-deadline-exceeded", message.removesuffix("."), look)
    fix = f"deliver a mended version, or run `{command('retry', rollout)}`"
    problem = Problem.parse(message) or Problem("rollout-aborted", message, fix)
    exposure = "".join(text(rollout, "status.message").partition(STILL_EXPOSED)[1:])
    return replace(problem, message=problem.message + exposure)


def may_mend_alone(failure: Problem) -> bool:
    """What it names may be applied, or mended, a moment after it."""
    return failure.code in (MISSING, MISMATCH, "analysis-invalid", "condition-invalid")


def is_updating(rollout: Json) -> bool:
    return text(rollout, "status.currentPodHash") != text(rollout, "status.stableRS")


def step_of(rollout: Json) -> Json:
    """Empty if it is at none."""
    steps = entries(rollout, "spec.strategy.canary.steps")
    index = number(rollout, "status.currentStepIndex", -1)
    return steps[index] if 0 <= index < len(steps) else {}


def place_of(rollout: Json) -> str:
    """As in "at step 2 of 5". Steps are counted from one here, and from zero in the status."""
    if not step_of(rollout):
        return "before the switch" if field(rollout, "spec.strategy.blueGreen") else "as it is"
    steps = entries(rollout, "spec.strategy.canary.steps")
    return f"at step {number(rollout, 'status.currentStepIndex') + 1} of {len(steps)}"


def awaited_decision(rollout: Json) -> str:
    """Why it will stand still until someone acts. Empty if it will not."""
    if standing_of(rollout).phase is not Phase.PAUSED:
        return ""
    reasons = {each.get("reason") for each in entries(rollout, "status.pauseConditions")}
    if field(rollout, "spec.paused"):
        return "it was paused by hand"
    if reasons & {PauseReason.ANALYSIS, PauseReason.EXPERIMENT}:
        told = (text(rollout, f"status.{'.'.join(path)}.message") for path in RUN_SLOTS.values())
        why = next(filter(None, told), "")
        return f"an analysis was inconclusive {place_of(rollout)}" + f": {why}" * bool(why)
    is_timed = field(step_of(rollout), "pause.duration") is not None or (
        PauseReason.BLUE_GREEN in reasons
        and field(rollout, "spec.strategy.blueGreen.autoPromotionEnabled") is not False
    )
    return "" if is_timed else f"it waits for a promotion {place_of(rollout)}"


def planned_wait(rollout: Json) -> str:
    """What it is taking its time over on purpose. Empty while it waits for pods, or for nothing."""
    phase = standing_of(rollout).phase
    if phase is Phase.PAUSED:
        return awaited_decision(rollout) or f"it is in a timed pause {place_of(rollout)}"
    if phase is not Phase.PROGRESSING:
        return ""
    if name := text(rollout, "status.canary.currentExperiment"):
        return f"Experiment {name} is running {place_of(rollout)}"
    for slot, path in RUN_SLOTS.items():
        run = field(rollout, f"status.{'.'.join(path)}")
        if run and slot != "Background" and run.get("status") not in FINAL_VERDICTS:
            return f"AnalysisRun {run.get('name')} is measuring"
    return ""
