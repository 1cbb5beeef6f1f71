"""Where a Rollout is headed: steps, pauses, aborts and promotions.

A change of course is stored before anything is done about it. So a kill, or a user's write to the
status at the same moment, can never leave traffic ahead of the status.
"""

from collections.abc import Iterator
from dataclasses import replace

from trimtab.api.rollouts.names import FINAL_VERDICTS, PauseReason, Verdict
from trimtab.api.rollouts.rollout import BlueGreen
from trimtab.api.rollouts.steps import Analysis, Step
from trimtab.controllers.rollouts.plan import aims
from trimtab.controllers.rollouts.plan.situation import EXPERIMENT_SLOT, Course, Situation

_OF_A_STEP = ("Step", EXPERIMENT_SLOT)
_OF_BLUE_GREEN = ("PrePromotion", "PostPromotion")


def corrected(now: Situation, step_hash: str) -> Course:
    """In line with the spec and with what users have asked for. Nothing is done until it is."""
    course, last = now.course, len(now.spec.steps)
    if (course.current, course.step_hash) != (now.new.hash, step_hash):
        fresh = Course(now.new.hash, course.stable, step_hash, promote_full=_is_on_standby(now))
        return corrected(replace(now, course=fresh, trials={}), step_hash)
    if course.is_at_rest or _is_first(now):
        return Course(course.current, course.current, step_hash, last, trials=_on_record(now))
    if course.promote_full:
        trials = _on_record(now)
        return Course(
            course.current, course.stable, step_hash, last, promote_full=True, trials=trials
        )
    if course.aborted:
        return aborted(now, course.abort_cause)
    if course.aborted_at is not None:
        # A retry.
        course = Course(course.current, course.stable, step_hash)
    index = last if now.skips_checks else min(max(course.index, 0), last)
    now = replace(now, course=replace(course, index=index))
    kept = {slot: name for slot, name in course.trials.items() if _belongs(now, slot)}
    pauses = {why: since for why, since in course.pauses.items() if _has_ground(now, why, kept)}
    return replace(now.course, trials=kept, pauses=pauses)


def aborted(now: Situation, cause: str) -> Course:
    course = now.course
    return Course(
        course.current,
        course.stable,
        course.step_hash,
        aborted=True,
        aborted_at=course.aborted_at or now.now,
        abort_cause=cause,
        trials=_on_record(now),
    )


def _is_first(now: Situation) -> bool:
    """There is no version to fall back on."""
    if now.stable is None:
        return True
    is_unused = now.live is not None and not now.live.hash and not now.stable.available
    return bool(now.spec.strategy.blue_green) and is_unused


def _is_on_standby(now: Situation) -> bool:
    """Blue-green goes straight back to a version whose pods it has kept for that."""
    is_older = now.stable is not None and now.new.born < now.stable.born
    return bool(now.spec.strategy.blue_green and is_older and now.new.deadline and now.new.replicas)


def _on_record(now: Situation) -> dict[str, str]:
    """The runs that the status goes on naming once they no longer matter."""
    return {
        slot: name
        for slot, name in now.course.trials.items()
        if slot in _OF_BLUE_GREEN and slot in now.trials
        if now.trials[slot].verdict in FINAL_VERDICTS
    }


def _belongs(now: Situation, slot: str) -> bool:
    if (trial := now.trials.get(slot)) is None or now.skips_checks:
        return False
    if slot in _OF_A_STEP and trial.step not in (None, now.course.index):
        return False
    if slot == EXPERIMENT_SLOT:
        return bool(now.step and now.step.experiment)
    return analysis_in(now, slot) is not None


def _has_ground(now: Situation, why: PauseReason, trials: dict[str, str]) -> bool:
    if why is PauseReason.STEP:
        return bool(now.step and now.step.pause)
    if why is PauseReason.BLUE_GREEN:
        return bool(now.spec.strategy.blue_green) and not now.skips_checks
    return any(now.trials[slot].verdict is Verdict.INCONCLUSIVE for slot in trials)


def analysis_in(now: Situation, slot: str) -> Analysis | None:
    canary, chosen = now.spec.strategy.canary, now.spec.strategy.blue_green
    found = {
        "Step": now.step.analysis if now.step else None,
        "Background": canary.analysis if canary else None,
        "PrePromotion": chosen.pre_promotion_analysis if chosen else None,
        "PostPromotion": chosen.post_promotion_analysis if chosen else None,
    }[slot]
    return found if found and found.templates else None


def trials_to_start(now: Situation) -> list[str]:
    course = now.course
    if course.is_at_rest or course.aborted or now.skips_checks or now.spec.paused:
        return []
    return [slot for slot in _due_slots(now) if slot not in course.trials]


def _due_slots(now: Situation) -> Iterator[str]:
    if now.step and now.step.experiment:
        yield EXPERIMENT_SLOT
    canary, is_live = now.spec.strategy.canary, now.live and now.live.hash == now.new.hash
    is_previewed = _is_up(now) and (now.trial is None or now.trial == (now.new.hash, False))
    due = {
        "Step": True,
        "Background": canary
        and canary.analysis
        and now.course.index >= canary.analysis.starting_step,
        "PrePromotion": is_previewed and not is_live and not now.course.cleared,
        "PostPromotion": is_live and not (now.live and now.live.is_fresh),
    }
    yield from (slot for slot, is_due in due.items() if is_due and analysis_in(now, slot))


def advanced(now: Situation) -> Course:
    """One move on from a corrected course, if one is due."""
    course = now.course
    if course.is_at_rest or course.aborted:
        return course
    trials = {} if course.promote_full else now.trials
    for trial in trials.values():
        if trial.verdict in (Verdict.FAILED, Verdict.ERROR):
            return aborted(now, trial.cause)
    if now.spec.paused:
        return course
    if unsure := [slot for slot, each in trials.items() if each.verdict is Verdict.INCONCLUSIVE]:
        if not course.resumed:
            why = PauseReason.EXPERIMENT if EXPERIMENT_SLOT in unsure else PauseReason.ANALYSIS
            return _paused(now, why)
        # They are run again.
        kept = {slot: name for slot, name in course.trials.items() if slot not in unsure}
        now = replace(now, course=replace(course, trials=kept))
    if chosen := now.spec.strategy.blue_green:
        return replace(_blue_green(now, chosen), resumed=False)
    return replace(_canary(now), resumed=False)


def pause_ends(now: Situation) -> float | None:
    """When the timed pause that it is in does."""
    pauses, chosen = now.course.pauses, now.spec.strategy.blue_green
    if PauseReason.STEP in pauses and now.step and now.step.pause:
        seconds = now.step.pause.seconds
        return None if seconds is None else pauses[PauseReason.STEP] + seconds
    if PauseReason.BLUE_GREEN in pauses and chosen and chosen.auto_promotion_enabled:
        return pauses[PauseReason.BLUE_GREEN] + chosen.auto_promotion_seconds
    return None


def _paused(now: Situation, why: PauseReason) -> Course:
    return replace(now.course, pauses={why: now.now, **now.course.pauses})


def _is_pause_over(now: Situation) -> bool:
    ends = pause_ends(now)
    return now.course.resumed or (ends is not None and now.now >= ends)


def _has_passed(now: Situation, slot: str) -> bool:
    trial = now.trials.get(slot) if slot in now.course.trials else None
    return trial is not None and trial.verdict is Verdict.SUCCESSFUL


def _is_up(now: Situation) -> bool:
    wanted = aims.new_pods(now)
    return now.new.replicas == wanted and now.new_has(wanted)


def _promoted(now: Situation) -> Course:
    at_rest = replace(now, course=replace(now.course, stable=now.course.current))
    return corrected(at_rest, now.course.step_hash)


def _canary(now: Situation) -> Course:
    course, step = now.course, now.step
    if step is None:
        background = now.trials.get("Background") if "Background" in course.trials else None
        is_unwatched = background.is_blind if background else "Background" in trials_to_start(now)
        is_done = now.new_has(now.spec.replicas) and _has_its_weight(now)
        return _promoted(now) if is_done and not is_unwatched else course
    if step.pause and not _is_pause_over(now):
        return _paused(now, PauseReason.STEP)
    if not (step.pause or _is_done(now, step)):
        return course
    kept = {slot: name for slot, name in course.trials.items() if slot not in _OF_A_STEP}
    return replace(course, index=course.index + 1, pauses={}, trials=kept)


def _is_done(now: Situation, step: Step) -> bool:
    if step.analysis or step.experiment:
        return _has_passed(now, "Step" if step.analysis else EXPERIMENT_SLOT)
    if step.set_weight is None and not step.set_canary_scale:
        return True
    if now.spec.routing:
        return _is_up(now) and _has_its_weight(now)
    assert now.stable
    is_stable_sized = now.stable.replicas == now.stable.pods == aims.unrouted_pods(now)[1]
    return _is_up(now) and is_stable_sized and not any(each.available for each in now.others)


def _has_its_weight(now: Situation) -> bool:
    if not now.spec.routing:
        return True
    has_pods = bool(aims.new_pods(now))
    is_reachable = not has_pods or (now.trial is not None and now.trial.hash == now.new.hash)
    return is_reachable and set(now.weights) <= {aims.planned_weight(now) * has_pods}


def _blue_green(now: Situation, chosen: BlueGreen) -> Course:
    course = now.course

    def is_through(slot: str) -> bool:
        return now.skips_checks or not analysis_in(now, slot) or _has_passed(now, slot)

    if now.live and now.live.hash == now.new.hash:
        return _promoted(now) if is_through("PostPromotion") else course
    if course.cleared or now.skips_checks or not is_through("PrePromotion"):
        return course
    if not _is_pause_over(now):
        if PauseReason.BLUE_GREEN not in course.pauses and not _is_up(now):
            return course
        if not chosen.auto_promotion_enabled or chosen.auto_promotion_seconds > 0:
            return _paused(now, PauseReason.BLUE_GREEN)
    return replace(course, cleared=True, pauses={})
