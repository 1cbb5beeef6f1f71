"""One whole pass, decided: what to do, and the status to store once that is done."""

from dataclasses import dataclass, field, replace

from trimtab.api.meta import Json
from trimtab.api.rollouts.names import DEADLINE_EXCEEDED
from trimtab.controllers.rollouts.plan import course, report
from trimtab.controllers.rollouts.plan.scaling import Size, sizes
from trimtab.controllers.rollouts.plan.situation import Situation
from trimtab.controllers.rollouts.plan.steering import Steering, steer
from trimtab.formats.loose import text
from trimtab.problem import Problem


@dataclass(frozen=True, slots=True)
class Move:
    """Any part of it may be done without the rest."""

    # None while the stored course is to be corrected first.
    steering: Steering | None = None
    sizes: dict[str, Size] = field(default_factory=dict)
    # The slots that need an AnalysisRun or an Experiment.
    trials: list[str] = field(default_factory=list)
    # It may then still be aborted, and goes no step further.
    is_refused: bool = False

    def refused(self) -> "Move":
        return replace(self, is_refused=True)


def next_move(now: Situation, step_hash: str) -> Move:
    if course.corrected(now, step_hash) != now.course:
        return Move()
    return Move(steer(now), sizes(now), course.trials_to_start(now))


def next_status(now: Situation, move: Move, step_hash: str, before: Json, extras: Json) -> Json:
    """`now` is as before the move, but for the trials that it has started."""
    ahead = course.advanced(now) if move.steering else course.corrected(now, step_hash)
    if move.is_refused and move.steering and not ahead.aborted:
        ahead = now.course
    now, steered = replace(now, course=ahead), None if move.is_refused else move.steering
    status = report.status_of(now, before, extras, steered)
    is_late = text(status, "message").startswith(DEADLINE_EXCEEDED)
    if not (is_late and now.spec.progress_deadline_abort) or ahead.is_at_rest:
        return status
    cause = Problem(
        "rollout-deadline-exceeded",
        f'ReplicaSet "{now.new.name}" has timed out progressing',
        "see why its pods did not become ready, and deliver a mended version",
    )
    now = replace(now, course=course.aborted(now, str(cause)))
    return report.status_of(now, before, extras, steered)


def next_look(now: Situation, move: Move, status: Json) -> float | None:
    """When time alone will have changed something."""
    moments = [each.deadline for each in move.sizes.values()]
    moments += (course.pause_ends(now), report.deadline_of(now, status))
    return min((each for each in moments if each is not None and each > now.now), default=None)
