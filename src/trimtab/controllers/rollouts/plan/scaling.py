"""How many pods each version is to have next."""

from collections.abc import Iterator
from typing import NamedTuple

from trimtab.api.rollouts.counts import leeway
from trimtab.controllers.rollouts.plan import aims
from trimtab.controllers.rollouts.plan.situation import Situation, Version

DEFAULT_DELAY_SECONDS = 30


class Size(NamedTuple):
    replicas: int
    # When it is to be scaled down.
    deadline: float | None = None


def sizes(now: Situation) -> dict[str, Size]:
    """By name, for a Rollout that has a stable version."""
    if now.spec.strategy.canary and now.spec.paused and not now.course.aborted:
        return {each.name: Size(each.replicas, each.deadline) for each in now.versions}
    if now.spec.strategy.canary and not now.spec.routing:
        return _within_bounds(now)
    return {each.name: _unless_shedding(each, size) for each, size in _beside_traffic(now)}


def _unless_shedding(version: Version, size: Size) -> Size:
    """Until its surplus has gone, its status counts pods that are being deleted as available."""
    is_early = size.replicas > version.replicas and version.pods > version.replicas
    return size._replace(replicas=version.replicas) if is_early else size


def _within_bounds(now: Situation) -> dict[str, Size]:
    """A rolling update towards the step's split."""
    assert now.stable
    surge, unavailable = leeway(now.spec)
    canary, stable = aims.unrouted_pods(now)
    wanted = {now.new: canary, now.stable: stable} | dict.fromkeys(now.others, 0)
    counts = {each: each.replicas for each in now.versions}

    needed = now.spec.replicas - unavailable
    spare = max(sum(each.available for each in now.versions) - needed, 0)
    for each in dict.fromkeys((*reversed(now.others), now.new, now.stable)):
        surplus = max(each.replicas - wanted[each], 0)
        if each is now.stable and each is not now.new:
            # Its unready pods may recover, so they too give way only to pods that are ready.
            starting = max(counts[now.new] - now.new.available, 0)
            surplus = min(surplus, max(sum(counts.values()) - starting - needed, 0))
        serving = min(max(surplus - (each.replicas - each.available), 0), spare)
        spare -= serving
        counts[each] -= min(surplus, each.replicas - each.available + serving)

    room = now.spec.replicas + surge - sum(max(e.replicas, e.pods) for e in now.versions)
    for each in dict.fromkeys((now.stable, now.new)):
        if each.pods <= each.replicas:
            more = max(min(wanted[each] - each.replicas, room), 0)
            counts[each], room = counts[each] + more, room - more
    return {each.name: Size(count) for each, count in counts.items()}


def _beside_traffic(now: Situation) -> Iterator[tuple[Version, Size]]:
    """A router or a Service decides who gets requests, and each keeps the pods for its share."""
    assert now.stable
    yield now.new, _of_new(now)
    if now.stable is not now.new:
        yield now.stable, Size(aims.stable_pods(now))
    strategy = now.spec.strategy.canary or now.spec.strategy.blue_green
    assert strategy
    places = strategy.scale_down_delay_revision_limit
    places = len(now.versions) if places is None else places
    delay = strategy.scale_down_delay_seconds
    # An abandoned canary has had no traffic for a while, and will not be gone back to.
    lingers = not now.spec.strategy.canary or (now.course.is_at_rest and not aims.is_dynamic(now))
    for each in now.others:
        if now.spec.strategy.blue_green and now.live and now.live.hash == each.hash != "":
            yield each, Size(now.spec.replicas)
        elif _is_selected(now, each):
            yield each, Size(each.replicas)
        elif each.replicas and places > 0 and (lingers or each.deadline):
            places -= 1
            yield each, _after(DEFAULT_DELAY_SECONDS if delay is None else delay, each, now)
        else:
            yield each, Size(0)


def _of_new(now: Situation) -> Size:
    new, wanted = now.new, aims.new_pods(now)
    strategy = now.spec.strategy.canary or now.spec.strategy.blue_green
    assert strategy
    weight = now.highest_weight if now.trial and now.trial.hash in (new.hash, "") else 0
    if now.spec.strategy.blue_green and now.live and now.live.hash == new.hash:
        return Size(now.spec.replicas)
    # Traffic leaves first.
    carrying = min(new.replicas, now.pods_for(weight)) if weight > aims.routed_weight(now) else 0
    if not now.course.aborted:
        return Size(max(wanted, carrying))
    delay = strategy.abort_scale_down_delay_seconds
    if delay is None and aims.is_dynamic(now):
        return Size(carrying)
    if weight or delay == 0:
        return Size(new.replicas)
    return _after(DEFAULT_DELAY_SECONDS if delay is None else delay, new, now)


def _is_selected(now: Situation, version: Version) -> bool:
    # A Service with no hash selects them all.
    is_live = now.live is not None and now.live.hash in (version.hash, "")
    return is_live or (now.trial is not None and now.trial.hash == version.hash != "")


def _after(delay: int, version: Version, now: Situation) -> Size:
    deadline = version.deadline or now.now + delay
    return Size(version.replicas, deadline) if version.replicas and deadline > now.now else Size(0)
