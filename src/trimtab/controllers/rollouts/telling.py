"""Events, with the reasons that Argo's have."""

from trimtab.api.meta import Json
from trimtab.api.rollouts.names import ROLLOUT, Phase
from trimtab.controllers.rollouts import gauges
from trimtab.controllers.rollouts.plan.report import course_in
from trimtab.controllers.rollouts.plan.situation import Situation
from trimtab.controllers.rollouts.visit import Visit
from trimtab.formats.loose import number, text


def tell(visit: Visit, reason: str, message: str, *, warning: bool = False) -> None:
    if warning:
        visit.work.event(reason, message, warning=True)
    else:
        visit.work.trace(reason, message)
    if visit.work.ref.kind == ROLLOUT.kind:
        gauges.count_event(visit.work.key, reason, warning=warning)


def tell_failure(visit: Visit, before: Json, after: Json) -> None:
    message = text(after, "message")
    if after.get("phase") == Phase.DEGRADED and message != text(before, "message"):
        reason, _, cause = message.partition(": ")
        tell(visit, reason, cause, warning=True)


def tell_course(visit: Visit, now: Situation, before: Json, after: Json) -> None:
    """What a status that was just stored has changed."""
    was, course, revision = now.course, course_in(after), now.new.revision
    if course.current != was.current:
        tell(visit, "RolloutUpdated", f"Rollout updated to revision {revision}")
    elif now.step and course.index == was.index + 1 and not course.is_at_rest:
        message = f"Rollout step {course.index}/{len(now.spec.steps)} completed ({now.step})"
        tell(visit, "RolloutStepCompleted", message)
    if course.stable != was.stable:
        message = f"Rollout completed update to revision {revision} ({course.stable})"
        tell(visit, "RolloutCompleted", message)
    is_on_course = course.current == was.current and not course.aborted
    if course.pauses and not was.pauses:
        tell(visit, "RolloutPaused", f"Rollout is paused ({min(course.pauses)})")
    elif before.get("controllerPause") and not after.get("controllerPause") and is_on_course:
        tell(visit, "RolloutResumed", "Rollout is resumed")
    old, new = (number(each, "canary.weights.canary.weight") for each in (before, after))
    if old != new:
        tell(visit, "TrafficWeightUpdated", f"Traffic weight updated from {old} to {new}")
    tell_failure(visit, before, after)
