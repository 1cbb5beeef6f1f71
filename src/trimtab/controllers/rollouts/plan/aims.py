"""The weight and the pod counts that the present step asks for, however far off they are."""

from trimtab.api.rollouts.counts import leeway, split
from trimtab.controllers.rollouts.plan.situation import Situation


def planned_weight(now: Situation) -> int:
    if now.course.aborted or now.course.is_at_rest:
        return 0
    if now.step is None:
        return now.full_weight
    passed = (each.set_weight for each in reversed(now.spec.steps[: now.course.index + 1]))
    return next((weight for weight in passed if weight is not None), 0)


def new_pods(now: Situation) -> int:
    spec, course = now.spec, now.course
    if course.is_at_rest or course.aborted:
        return spec.replicas * course.is_at_rest
    if chosen := spec.strategy.blue_green:
        is_live = now.live is not None and now.live.hash == now.new.hash
        if chosen.preview_replica_count is None or course.cleared or is_live or now.skips_checks:
            return spec.replicas
        return max(chosen.preview_replica_count, 0)
    if not spec.routing:
        return unrouted_pods(now)[0]
    for step in reversed(spec.steps[: course.index + 1] if now.step else ()):
        if scale := step.set_canary_scale:
            if scale.match_traffic_weight or (scale.replicas is None and scale.weight is None):
                break
            return now.pods_for(scale.weight or 0) if scale.replicas is None else scale.replicas
    return _at_least_the_minimum(now, now.pods_for(planned_weight(now)))


def unrouted_pods(now: Situation) -> tuple[int, int]:
    """The canary's and stable's."""
    return split(now.spec.replicas, planned_weight(now), leeway(now.spec)[0])


def routed_weight(now: Situation) -> int:
    """As planned, but none for a canary that has no pod to be reached at."""
    is_away = now.trial is not None and now.trial.hash not in ("", now.course.stable)
    if now.course.aborted and is_dynamic(now) and is_away:
        # Back through the earlier weights, so that there are never twice the pods.
        weights = (each.set_weight or 0 for each in now.spec.steps)
        return max((each for each in weights if each < now.highest_weight), default=0)
    is_reachable = now.trial is not None and now.trial.hash == now.new.hash
    return planned_weight(now) if is_reachable and now.new.available and new_pods(now) else 0


def stable_pods(now: Situation) -> int:
    """With a router, or in blue-green."""
    if not is_dynamic(now):
        return now.spec.replicas
    weight = now.full_weight - min(routed_weight(now), now.lowest_weight)
    return _at_least_the_minimum(now, now.pods_for(weight))


def is_dynamic(now: Situation) -> bool:
    return bool(now.spec.strategy.canary and now.spec.strategy.canary.dynamic_stable_scale)


def _at_least_the_minimum(now: Situation, count: int) -> int:
    canary = now.spec.strategy.canary
    return max(count, canary.min_pods_per_replica_set) if canary and count else count
