"""The health of a step's objects, and of a dependency."""

from dataclasses import replace

from trimtab.api.meta import OPERATOR_GROUP, PENDING_CODES, Json, Ref, is_ready
from trimtab.api.resourcesets import Step
from trimtab.apply.health import Health, HealthRules, State
from trimtab.apply.readiness import MAX_QUOTED, described, has_state
from trimtab.controllers.shared.health import HealthWait
from trimtab.formats.duration import format_duration
from trimtab.problem import Problem
from trimtab.runtime.outcome import Failed, Waiting

_RULES = HealthRules()


def assess(live: Json) -> Health:
    health = _RULES.assess(live)
    # Flux Operator's CRDs have no `status.observedGeneration`, which those rules go by.
    ours = Ref.of(live).group == OPERATOR_GROUP
    if ours and health.state is State.CURRENT and not is_ready(live):
        return Health(State.IN_PROGRESS, "its controller has not yet handled its present spec")
    return health


def cause_in(health: Health | None) -> Problem | None:
    """The failure that an unhealthy object reports, if it is more than still being at work."""
    cause = health and Problem.parse(health.message)
    if not cause or cause.code in PENDING_CODES:
        return None
    return replace(cause, message=cause.message[:MAX_QUOTED])


async def await_step(wait: HealthWait, step: Step, timeout: float) -> Waiting | Failed | None:
    """None when all is healthy."""
    progress = await wait.progress(timeout)
    name = f'step "{step.name}" ' if step.name else ""
    if isinstance(progress, Failed):
        problem = replace(progress.problem, message=name + progress.problem.message)
        return replace(progress, problem=problem)
    if not progress.unhealthy:
        return None
    # A child that fails may yet recover, but its cause is worth showing at once.
    subject = min(
        progress.unhealthy,
        key=lambda each: (cause_in(each.health) is None, has_state(each, State.PAUSED)),
    )
    message = (
        f"Running {name}health checks with a timeout of {format_duration(timeout)}:"
        f" waiting for {described(subject)}"
    )
    cause = cause_in(subject.health)
    return Waiting(str(cause.within(message)) if cause else message, progress.again_after)
