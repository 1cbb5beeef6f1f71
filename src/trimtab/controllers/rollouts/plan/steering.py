"""Where the traffic goes next. None is ever moved to pods that are too few for it."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from trimtab.api.rollouts.counts import leeway
from trimtab.api.rollouts.steps import HeaderRoute
from trimtab.controllers.rollouts.plan import aims
from trimtab.controllers.rollouts.plan.situation import EXPERIMENT_SLOT, Pin, Situation, Version


class Shift(NamedTuple):
    """Towards `target`, but no higher than `ceiling` and no lower than `floor` on the way."""

    target: int
    ceiling: int
    floor: int

    def applied_to(self, weight: int) -> int:
        if self.target > weight:
            return max(weight, min(self.target, self.ceiling))
        return min(weight, max(self.target, self.floor))


_NO_SHIFT = Shift(0, 0, 0)


@dataclass(frozen=True, slots=True)
class Steering:
    # The hash that each Service is to select. Empty leaves it as it is.
    live: str = ""
    trial: str = ""
    shift: Shift = _NO_SHIFT
    headers: tuple[HeaderRoute, ...] = ()
    # An Experiment's Services, each with its pods' hash and its weight.
    arms: tuple[tuple[str, str, int], ...] = ()


def steer(now: Situation) -> Steering:
    """For a Rollout that has a stable version."""
    assert now.stable
    if now.spec.strategy.blue_green:
        return _blue_green(now, now.stable)
    meant = now.stable if now.course.aborted else now.new
    if not now.spec.routing:
        live = now.stable.hash if _may_select(now, now.live, now.stable) else ""
        return Steering(live, meant.hash if _may_select(now, now.trial, meant) else "")

    # One change at a time, since each is judged by where the others have left the traffic.
    standing = Steering(
        shift=Shift(aims.routed_weight(now), 0, now.full_weight),
        headers=_header_routes(now),
        arms=trial.arms if (trial := now.trials.get(EXPERIMENT_SLOT)) else (),
    )
    live_weight, trial_weight = now.full_weight - now.lowest_weight, now.highest_weight
    if _may_select(now, now.live, now.stable) and _takes(now, now.stable, live_weight, now.trial):
        return replace(standing, live=now.stable.hash)
    # Traffic goes back to stable by weight, so that the route shows where it is.
    keeps_its_pods = aims.new_pods(now) >= now.pods_for(trial_weight)
    is_its_turn = not trial_weight or (meant is not now.stable and keeps_its_pods)
    may_follow = is_its_turn and _takes(now, meant, trial_weight, now.live)
    if may_follow and _may_select(now, now.trial, meant):
        return replace(standing, trial=meant.hash)
    return replace(standing, shift=Shift(standing.shift.target, _ceiling(now), _floor(now)))


def is_steered_home(now: Situation) -> bool:
    """All traffic is where it is between updates."""
    pins = filter(None, (now.live, now.trial))
    return not now.highest_weight and all(each.hash == now.course.stable for each in pins)


def is_held_up_by_stable(now: Situation) -> bool:
    """It is aborted, and stable's pods are too few to take the traffic back."""
    if not (now.course.aborted and now.stable) or aims.is_dynamic(now):
        return False
    if now.spec.strategy.blue_green:
        is_away = now.live is not None and now.live.hash != now.stable.hash
        return is_away and now.stable.available < _to_switch(now)
    return bool(now.highest_weight) and now.capacity_of(now.stable) < now.full_weight


def _to_switch(now: Situation) -> int:
    """Blue-green cannot go back in part, so one unready pod must not keep a bad version live."""
    spared = leeway(now.spec)[1] if now.course.aborted else 0
    return max(now.spec.replicas - spared, min(now.spec.replicas, 1))


def _may_select(now: Situation, pin: Pin | None, version: Version) -> bool:
    if pin is None or pin.hash == version.hash:
        return False
    # Until its first hash, a Service may be serving from a Deployment that we are to replace.
    needed = 1 if pin.hash else max(version.replicas, 1)
    return version.available >= needed or not now.spec.replicas


def _takes(now: Situation, version: Version, weight: int, other: Pin | None) -> bool:
    """Whether it can have a Service with this weight, beside the `other` one."""
    has_both = other is not None and other.hash == version.hash
    return not weight or now.capacity_of(version) >= (now.full_weight if has_both else weight)


def _ceiling(now: Situation) -> int:
    if now.spec.paused or not now.trial or now.trial.is_fresh:
        return 0
    if now.new_has(aims.new_pods(now)):
        return now.full_weight
    return now.capacity_of(now.new) if aims.is_dynamic(now) and now.course.promote_full else 0


def _floor(now: Situation) -> int:
    live, trial = now.live or Pin(), now.trial or Pin()
    if not live.hash:
        return 0
    if live.is_fresh or live.hash != now.course.stable:
        return now.full_weight
    return 0 if trial.hash == live.hash else now.full_weight - now.capacity_of(now.stable)


def _header_routes(now: Situation) -> tuple[HeaderRoute, ...]:
    is_reachable = now.trial is not None and now.trial.hash == now.new.hash and now.new.available
    if now.course.is_at_rest or now.course.aborted or now.skips_checks or not is_reachable:
        return ()
    passed = (each.set_header_route for each in now.spec.steps[: now.course.index + 1])
    latest = {each.name: each for each in passed if each}
    return tuple(each for each in latest.values() if each.match)


def _blue_green(now: Situation, stable: Version) -> Steering:
    course, live = now.course, now.live or Pin()
    if now.spec.paused and not course.aborted:
        return Steering()
    choices = [stable] if course.aborted or not live.hash else []
    if not course.aborted and (course.is_at_rest or course.cleared or now.skips_checks):
        choices.insert(0, now.new)
    ready = next((each.hash for each in choices if each.available >= _to_switch(now)), "")
    needs_preview = now.trial is not None and now.trial.hash != now.new.hash
    return Steering("" if ready == live.hash else ready, now.new.hash if needs_preview else "")
