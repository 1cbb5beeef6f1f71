"""The Rollout's controller: read the situation, do the move that `plan` gives, store the status."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from prometheus_client import Metric

from trimtab.api.core import SERVICE
from trimtab.api.meta import Json, Key, Ref, condition_of
from trimtab.api.rollouts import templates
from trimtab.api.rollouts.names import REVISION, ROLLOUT, WORKLOAD_GENERATION
from trimtab.controllers.rollouts import gauges, workloads
from trimtab.controllers.rollouts.base import ArgoController
from trimtab.controllers.rollouts.invalid import Invalid
from trimtab.controllers.rollouts.leftovers import Sweeper
from trimtab.controllers.rollouts.plan import report
from trimtab.controllers.rollouts.plan.move import Move, next_look, next_move, next_status
from trimtab.controllers.rollouts.plan.situation import Situation
from trimtab.controllers.rollouts.pods import Pods
from trimtab.controllers.rollouts.replica_sets import NameTaken, ReplicaSets, to_version
from trimtab.controllers.rollouts.services import Steered
from trimtab.controllers.rollouts.settings import RolloutSettings
from trimtab.controllers.rollouts.slots import Slots
from trimtab.controllers.rollouts.surroundings import Surroundings, read_surroundings
from trimtab.controllers.rollouts.telling import tell, tell_course, tell_failure
from trimtab.controllers.rollouts.trials import Children
from trimtab.controllers.rollouts.visit import Visit
from trimtab.formats.loose import number, text
from trimtab.kube.errors import ApiError
from trimtab.problem import ProblemError
from trimtab.runtime.manager import Manager

# What the API server refuses may mend where no watch of ours looks: a quota, a webhook, a role.
REFUSED_RETRY_SECONDS = 10


@dataclass(slots=True)
class _Memory:
    """Nothing here needs to outlive the process."""

    switched: dict[str, float] = field(default_factory=dict)
    # What the last whole pass has held.
    holding: set[Ref] | None = None


class RolloutController(ArgoController):
    resource = ROLLOUT

    def __init__(self, manager: Manager, settings: RolloutSettings, children: Children) -> None:
        super().__init__(manager, settings)
        self._children = children
        self._sweeper = Sweeper(manager, self.owns)
        self._memory: defaultdict[Key, _Memory] = defaultdict(_Memory)

    async def run(self) -> None:
        await asyncio.gather(super().run(), self._sweeper.run())

    def gauges(self) -> Iterable[Metric]:
        return gauges.of_rollouts(self.owned())

    def forget(self, key: Key) -> None:
        super().forget(key)
        if memory := self._memory.pop(key, None):
            self._sweep(key, memory.holding or ())

    async def reconcile(self, visit: Visit) -> None:
        obj = visit.work.obj
        before, generation = obj.get("status") or {}, obj["metadata"]["generation"]
        memory = self._memory[visit.work.key]
        try:
            around = await read_surroundings(visit, self.settings)
            await _Pass(visit, around, memory, self._children).run()
        except Invalid as invalid:
            status = report.invalid(before, generation, invalid.problem, visit.now)
        except NameTaken:
            status = before | {"collisionCount": number(before, "collisionCount") + 1}
        except ProblemError as error:
            status = _obstructed(visit, before, error)
        else:
            holding = set(around.objects)
            if around.workload and around.spec.scales_lender_down:
                holding.add(Ref.of(around.workload))
            is_new_spec = text(before, "observedGeneration") not in ("", str(generation))
            if (memory.holding - holding) if memory.holding is not None else is_new_spec:
                self._sweep(visit.work.key, memory.holding or ())
            memory.holding = holding
            return
        visit.work.status.replace(status)
        await visit.work.save(unless_changed=True)
        tell_failure(visit, before, status)

    def _sweep(self, key: Key, held: Iterable[Ref]) -> None:
        for namespace in {key.namespace, *(each.namespace for each in held)}:
            self._sweeper.queue.add(namespace)


def _obstructed(visit: Visit, status: Json, error: ProblemError) -> Json:
    if isinstance(error, ApiError) and (error.transient or error.not_found):
        raise error
    obj = visit.work.obj
    visit.wake_at(visit.now + REFUSED_RETRY_SECONDS)
    if text(condition_of(obj, "ReplicaFailure"), "message") != str(error.problem):
        tell(visit, "ReconciliationError", str(error.problem), warning=True)
    return report.obstructed(status, obj["metadata"]["generation"], error.problem, visit.now)


class _Pass:
    def __init__(
        self, visit: Visit, around: Surroundings, memory: _Memory, children: Children
    ) -> None:
        spec = around.spec
        self._visit = visit
        self._around = around
        self._before: Json = visit.work.obj.get("status") or {}
        self._replica_sets = ReplicaSets(visit, spec)
        self._pods = Pods(visit, spec, self._replica_sets.by_name)
        self._slots = Slots(visit, spec, children)
        self._live, self._trial = (
            Steered(visit, around.objects[SERVICE.ref(visit.key(name))], memory.switched)
            if name
            else None
            for name in (spec.live_service, spec.trial_service)
        )

    async def run(self) -> None:
        visit, spec, before = self._visit, self._around.spec, self._before
        now = await self._read()
        lent = (
            str(number(self._around.workload, "metadata.generation")) if spec.workload_ref else ""
        )
        noted = {REVISION: str(now.new.revision)} | ({WORKLOAD_GENERATION: lent} if lent else {})
        await visit.work.annotate(noted)

        step_hash = templates.step_hash(spec, visit.work.obj)
        move = next_move(now, step_hash)
        extras = {
            "observedGeneration": str(visit.work.obj["metadata"]["generation"]),
            "workloadObservedGeneration": lent,
        }
        try:
            if move.steering:
                now = await self._carry_out(now, move)
            # A new template replaces every pod anyway.
            if self._pods.is_restarting and (
                now.course.current != now.new.hash or await self._restart(now, move)
            ):
                extras["restartedAt"] = spec.restart_at or ""
        except ProblemError as error:
            status = next_status(now, move.refused(), step_hash, before, extras)
            status = _obstructed(visit, status, error)
        else:
            status = next_status(now, move, step_hash, before, extras)
            status = report.with_notes(
                status, self._around.warnings, self._replica_sets.failure, now.now
            )
        visit.work.status.replace(status)
        await visit.work.save(unless_changed=True)
        tell_course(visit, now, before, status)
        visit.wake_at(next_look(now, move, status))

    async def _read(self) -> Situation:
        weights = [each for router in self._around.routers for each in await router.weights()]
        newest = await self._replica_sets.gather()
        versions = [
            await self._pods.recount(to_version(e)) for e in self._replica_sets.by_name.values()
        ]
        course = report.course_in(self._before)
        return Situation(
            self._around.spec,
            course,
            next(each for each in versions if each.name == newest),
            tuple(versions),
            self._live.pin if self._live else None,
            self._trial.pin if self._trial else None,
            tuple(weights),
            await self._slots.read(course),
            self._visit.now,
        )

    async def _carry_out(self, now: Situation, move: Move) -> Situation:
        """Traffic first, so that nothing which is refused later can hold up an abort."""
        assert move.steering
        for service, hash_ in (
            (self._live, move.steering.live),
            (self._trial, move.steering.trial),
        ):
            if service:
                await service.select(hash_)
        for router in self._around.routers:
            await router.steer(move.steering)
        await self._pods.dress(now)
        await self._replica_sets.scale(move.sizes)
        if self._around.workload:
            await workloads.scale_down(self._visit, now, self._around.workload)
        now = await self._slots.fill(now, move.trials, self._replica_sets.by_name)
        await self._slots.tidy(now)
        await self._replica_sets.trim_history(now)
        return now

    async def _restart(self, now: Situation, move: Move) -> bool:
        """Scaling and evicting would each spend the same spare pods."""
        is_still = bool(move.steering) and all(
            move.sizes[each.name].replicas == each.replicas for each in now.versions
        )
        return await self._pods.restart(now, may_evict=is_still)
