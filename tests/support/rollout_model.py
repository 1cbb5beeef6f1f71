"""The world around the planner, as numbers: pods that start, fail and are counted late.

It drives only the pure decisions. What the API server does with them is for the cluster tests.
"""

from dataclasses import dataclass, field, replace
from fractions import Fraction
from math import ceil

import msgspec

from trimtab.api.rollouts.counts import leeway
from trimtab.api.rollouts.names import Verdict
from trimtab.api.rollouts.rollout import RolloutSpec
from trimtab.controllers.rollouts.plan.move import next_move, next_status
from trimtab.controllers.rollouts.plan.report import course_in
from trimtab.controllers.rollouts.plan.situation import Pin, Situation, Trial, Version


@dataclass
class Set:
    name: str
    revision: int
    born: int
    replicas: int = 0
    # Whether each pod is ready.
    pods: list = field(default_factory=list)
    # Pods and ready pods, as its status has them.
    counted: tuple = (0, 0)
    deadline: float | None = None

    @property
    def serving(self):
        """Pods that are ready, are known to be, and are not about to be deleted."""
        return min(sum(self.pods), self.counted[1], self.replicas)

    def count(self):
        self.counted = (len(self.pods), sum(self.pods))

    def sync(self):
        """As Kubernetes' controller does: the status is from before its own deletions."""
        self.count()
        kept = sorted(self.pods, reverse=True)[: self.replicas]
        self.pods = kept + [False] * (self.replicas - len(kept))


class Killed(Exception):
    pass


class World:
    def __init__(self, strategy, replicas, **spec):
        self.fields = {"replicas": replicas, "strategy": strategy, **spec}
        self.image, self.generation, self.status, self.clock = "v0", 1, {}, 1000.0
        self.sets, self.verdicts = {}, {}
        names = (self.spec.live_service, self.spec.trial_service)
        self.pins = [Pin() if each else None for each in names]
        self.weights = [0, 0] if self.spec.routing else []
        self._writes_left = None

    @property
    def spec(self):
        return msgspec.convert(self.fields | {"selector": {"matchLabels": {"a": "b"}}}, RolloutSpec)

    def edit(self, image=None, **fields):
        self.fields |= fields
        self.image, self.generation = image or self.image, self.generation + 1

    def tell(self, **fields):
        self.status = {k: v for k, v in (self.status | fields).items() if v is not None}

    def promote(self):
        if self.status.get("pauseConditions"):
            self.tell(pauseConditions=None)
        elif self.status.get("currentStepIndex", 99) < len(self.spec.steps):
            self.tell(currentStepIndex=self.status["currentStepIndex"] + 1)

    def wait(self, seconds):
        self.clock += seconds
        self.pins = [each and Pin(each.hash) for each in self.pins]

    def fail_pod(self, name):
        if True in (pods := self.sets[name].pods):
            pods[pods.index(True)] = False
            self.sets[name].count()

    def start_pod(self, name):
        if False in (pods := self.sets[name].pods):
            pods[pods.index(False)] = True

    def settle(self, rounds=12, broken=()):
        for _ in range(rounds):
            self.reconcile()
            for each in self.sets.values():
                each.sync()
                each.pods = [each.name not in broken] * len(each.pods)
                each.count()
            self.wait(0)

    def sizes(self):
        return {name: each.replicas for name, each in self.sets.items() if each.replicas}

    def reconcile(self, killed_after=None):
        """One pass. It may be killed after so many writes."""
        self._writes_left = killed_after
        highest = max((e.revision for e in self.sets.values() if e.name != self.image), default=0)
        new = self.sets.setdefault(self.image, Set(self.image, 0, len(self.sets)))
        new.revision = max(new.revision, highest + 1)
        now = self._situation()
        move = next_move(now, "steps")
        try:
            if move.steering:
                now = self._carry_out(now, move)
            extras = {"observedGeneration": str(self.generation)}
            status = next_status(now, move, "steps", self.status, extras)
            self._write(lambda: setattr(self, "status", status))
        except Killed:
            # What it remembered of the last switch is gone too.
            self.wait(0)

    def _situation(self):
        versions = {
            each.name: Version(
                *(each.name, each.name, each.replicas, *each.counted),
                *(
                    min(each.counted[1], each.replicas),
                    each.revision,
                    ("", each.born),
                    each.deadline,
                ),
            )
            for each in self.sets.values()
        }
        course = course_in(self.status)
        trials = {slot: self.verdicts[name] for slot, name in course.trials.items()}
        return Situation(
            *(self.spec, course, versions[self.image], tuple(versions.values())),
            *(*self.pins, tuple(self.weights), trials, self.clock),
        )

    def _carry_out(self, now, move):
        steering = move.steering
        for position, hash_ in enumerate((steering.live, steering.trial)):
            if hash_:
                self._write(self.pins.__setitem__, position, Pin(hash_, is_fresh=True))
        for position, weight in enumerate(self.weights):
            if (wanted := steering.shift.applied_to(weight)) != weight:
                self._write(self.weights.__setitem__, position, wanted)
        for name, size in move.sizes.items():
            if size != (self.sets[name].replicas, self.sets[name].deadline):
                self._write(vars(self.sets[name]).update, size._asdict())
        for slot in move.trials:
            name = f"run-{len(self.verdicts)}"
            self.verdicts[name] = Trial(Verdict.RUNNING, step=now.course.index)
            course = replace(now.course, trials={**now.course.trials, slot: name})
            now = replace(now, course=course, trials={**now.trials, slot: self.verdicts[name]})
        return now

    def judge(self, verdict):
        for name, trial in self.verdicts.items():
            if trial.verdict is Verdict.RUNNING:
                self.verdicts[name] = trial._replace(verdict=verdict, cause="a metric")

    # The two rules, checked at every write.

    def _write(self, change, *args):
        if self._writes_left == 0:
            raise Killed
        self._writes_left = self._writes_left and self._writes_left - 1
        shares, serving, pods = self._shares(), self._serving(), self._pods()
        change(*args)
        self._check_traffic(shares, serving)
        self._check_bounds(sum(serving.values()), pods)

    def _serving(self):
        return {name: each.serving for name, each in self.sets.items()}

    def _pods(self):
        """Those asked for, and those that are reported and have yet to be deleted."""
        return sum(max(e.replicas, min(len(e.pods), e.counted[0])) for e in self.sets.values())

    def _shares(self):
        """For each route, the part of its traffic that each version gets."""
        live, trial = (each.hash if each else "" for each in self.pins)
        if self.spec.strategy.blue_green:
            return [{live: Fraction(1)}]
        shares = [dict.fromkeys((live, trial), Fraction(0)) for _ in self.weights]
        for share, weight in zip(shares, self.weights, strict=True):
            share[live] += 1 - Fraction(weight, 100)
            share[trial] += Fraction(weight, 100)
        return shares

    def _check_traffic(self, before, serving):
        spec = self.spec
        chosen = [each.set_canary_scale.replicas for each in spec.steps if each.set_canary_scale]
        for old, new in zip(before, self._shares(), strict=True):
            for name, share in new.items():
                if not name:
                    continue
                needed, has = ceil(share * spec.replicas), self.sets[name].serving
                if name != self.status.get("stableRS"):
                    # The user has said how many pods are enough.
                    needed = min(needed, *filter(None, chosen), needed)
                is_way_back = spec.strategy.blue_green and self.status.get("abort")
                if share > old.get(name, 0):
                    assert has >= needed - (leeway(spec)[1] if is_way_back else 0), (
                        f"traffic moved to {name}, which has too few pods"
                    )
                if has < serving[name]:
                    assert has >= needed, f"{name} lost pods that its traffic needs"

    def _check_bounds(self, serving, pods):
        spec = self.spec
        if spec.strategy.canary and not spec.routing:
            surge, unavailable = leeway(spec)
            assert self._pods() <= max(pods, spec.replicas + surge), "too many pods"
            left = sum(self._serving().values())
            assert left >= min(serving, spec.replicas - unavailable), "too few available pods"
