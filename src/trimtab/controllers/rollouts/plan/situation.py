"""All that a decision about a Rollout may depend on. Times are seconds since the epoch."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from math import ceil
from typing import NamedTuple

from trimtab.api.rollouts.counts import pods_for
from trimtab.api.rollouts.names import PauseReason, Verdict
from trimtab.api.rollouts.rollout import RolloutSpec
from trimtab.api.rollouts.steps import Step

# The slot of a step's Experiment, beside those of the AnalysisRuns.
EXPERIMENT_SLOT = "Experiment"


@dataclass(frozen=True, slots=True)
class Version:
    """One ReplicaSet."""

    name: str
    hash: str
    replicas: int = 0
    # How many it has, which is more while some have yet to be deleted.
    pods: int = 0
    ready: int = 0
    # Never more than `replicas`.
    available: int = 0
    revision: int = 0
    # Orders them by age. A timestamp alone has only seconds.
    born: tuple[str, int] = ("", 0)
    # When it is to be scaled down.
    deadline: float | None = None


class Pin(NamedTuple):
    """What a Service selects."""

    # Empty while it selects every pod.
    hash: str = ""
    # It changed a moment ago, so its endpoints may still be the old ones.
    is_fresh: bool = False


class Trial(NamedTuple):
    """An AnalysisRun or an Experiment."""

    verdict: Verdict
    message: str = ""
    # For a bad verdict: the Problem, with the metric and its value.
    cause: str = ""
    step: int | None = None
    # It cannot measure just now, so its silence is no approval.
    is_blind: bool = False
    # Of an Experiment: each Service that is ready for traffic, with its pods' hash and its weight.
    arms: tuple[tuple[str, str, int], ...] = ()


@dataclass(frozen=True, slots=True)
class Course:
    """The part of the status that says where the Rollout is headed. Users write to it too."""

    current: str = ""
    stable: str = ""
    step_hash: str = ""
    index: int = 0
    aborted: bool = False
    aborted_at: float | None = None
    abort_cause: str = ""
    promote_full: bool = False
    # Each with its start.
    pauses: Mapping[PauseReason, float] = field(default_factory=dict)
    # A user has cleared the pauses.
    resumed: bool = False
    # Blue-green: analysis and pause are behind it, and it only waits for its pods.
    cleared: bool = False
    # The name of the object in each slot.
    trials: Mapping[str, str] = field(default_factory=dict)

    @property
    def is_at_rest(self) -> bool:
        return self.current == self.stable


@dataclass(frozen=True)
class Situation:
    spec: RolloutSpec
    course: Course
    # Those of its template, and all that it has.
    new: Version
    versions: tuple[Version, ...]
    # None for a Service that the spec does not name.
    live: Pin | None
    trial: Pin | None
    # The canary's weight as each rule of each route has it now. They differ only for moments.
    weights: tuple[int, ...]
    # For each of `course.trials` that exists.
    trials: Mapping[str, Trial]
    now: float

    @cached_property
    def stable(self) -> Version | None:
        return self.version(self.course.stable)

    @cached_property
    def others(self) -> list[Version]:
        """The newest first."""
        rest = (each for each in self.versions if each not in (self.new, self.stable))
        return sorted(rest, key=lambda each: each.revision, reverse=True)

    @property
    def step(self) -> Step | None:
        steps, index = self.spec.steps, self.course.index
        return steps[index] if 0 <= index < len(steps) else None

    @property
    def full_weight(self) -> int:
        return self.spec.strategy.canary.full_weight if self.spec.strategy.canary else 100

    @property
    def highest_weight(self) -> int:
        return max(self.weights, default=0)

    @property
    def lowest_weight(self) -> int:
        return min(self.weights, default=0)

    def version(self, hash_: str) -> Version | None:
        return next((e for e in (self.new, *self.versions) if hash_ and e.hash == hash_), None)

    def pods_for(self, weight: int) -> int:
        return pods_for(weight, self.full_weight, self.spec.replicas)

    def capacity_of(self, version: Version | None) -> int:
        """The most weight that its available pods can take."""
        if not self.spec.replicas:
            return self.full_weight
        available = min(version.available if version else 0, self.spec.replicas)
        return self.full_weight * available // self.spec.replicas

    def new_has(self, count: int) -> bool:
        """Whether so many of the new pods are available, or the part of them that is to do."""
        canary = self.spec.strategy.canary
        if canary and (threshold := canary.replica_progress_threshold) and threshold.value >= 0:
            is_share = threshold.type == "Percent"
            enough = ceil(count * threshold.value / 100) if is_share else threshold.value
            count = min(count, max(enough, 1))
        return self.new.available >= count

    @property
    def skips_checks(self) -> bool:
        """On a full promotion, and on a rollback within the window."""
        if self.course.promote_full or self.stable is None:
            return True
        between = sum(self.new.born < each.born < self.stable.born for each in self.versions)
        return self.new.born < self.stable.born and between < self.spec.rollback_window.revisions
