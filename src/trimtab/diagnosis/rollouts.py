"""What a Rollout's own status says is wrong, or is to be decided."""

from trimtab.api.meta import Json, Ref
from trimtab.api.rollouts.names import Phase
from trimtab.api.rollouts.standing import (
    awaited_decision,
    command,
    failure_in,
    standing_of,
    step_of,
)
from trimtab.diagnosis.attendance import overdue
from trimtab.diagnosis.findings import AWAITS_DECISION
from trimtab.formats.loose import field, text
from trimtab.problem import Problem

# The pods' own trouble says more than these.
VAGUE = ("rollout-deadline-exceeded",)


def problem_of(rollout: Json) -> tuple[Problem, str] | None:
    """With the command to run next."""
    ref, (phase, message) = Ref.of(rollout), standing_of(rollout)
    if failure := failure_in(rollout) or (phase is Phase.PROGRESSING and Problem.parse(message)):
        return failure.within(str(ref)).about(str(ref)), command("get", rollout)
    if why := awaited_decision(rollout):
        fix = f"run `{command('promote', rollout)}`, or abort it"
        if "inconclusive" in why and not field(step_of(rollout), "analysis"):
            fix = f"run `{command('promote', rollout)}` to measure again, add --full, or abort it"
        paused = Problem(AWAITS_DECISION, f"{ref} is paused: {why}", fix, str(ref))
        return paused.as_warning(), command("get", rollout)
    is_seen = text(rollout, "status.observedGeneration") == str(
        field(rollout, "metadata.generation")
    )
    fix = "see that Trimtab's `rollouts` controllers or Argo's run, and take its labels"
    if not is_seen and (unseen := overdue(rollout, fix)):
        return unseen, "trimtab check"
    return None
