"""Putting a render into the cluster one step at a time, and keeping it there."""

import asyncio
from collections.abc import Callable, Collection, Iterable
from functools import cache

from trimtab.api.core import JOB
from trimtab.api.meta import (
    OPERATOR_GROUP,
    Json,
    Ref,
    annotations_of,
    is_deleting,
)
from trimtab.api.resourcesets import ResourceSetSpec, Step
from trimtab.apply.applier import Applier
from trimtab.apply.changes import Action
from trimtab.apply.fields import Takeover
from trimtab.apply.health import State
from trimtab.apply.inventory import Inventory, as_listed, read_inventory, write_inventory
from trimtab.apply.planner import Options
from trimtab.apply.waiting import wait_for
from trimtab.controllers.resourcesets.health import assess, await_step
from trimtab.controllers.resourcesets.settings import Settings
from trimtab.controllers.resourcesets.sharing import listers
from trimtab.controllers.resourcesets.unit import Run, Unit
from trimtab.controllers.shared.delivery import MAX_WARNING_EVENTS, apply_timed_out, tell_changes
from trimtab.controllers.shared.health import own_subject
from trimtab.controllers.shared.timing import RECONCILE_TIMEOUT, bounded_seconds
from trimtab.problem import ProblemError
from trimtab.runtime import metrics
from trimtab.runtime.outcome import Failed, Waiting
from trimtab.runtime.targets import Target
from trimtab.runtime.work import Work, reason_for

# The annotation is mostly meant for health checks, and may be too short for any request.
MIN_APPLY_SECONDS = 30

_RECREATE = f"{OPERATOR_GROUP}/recreateOnFailure"
# A RoleBinding is refused to an account that is not an administrator until its Role exists.
_EARLY_KINDS = frozenset({("rbac.authorization.k8s.io", "Role")})

# The applier's advice names the fields of a Kustomization.
_FIXES = {
    "namespace-missing": "set metadata.namespace in the template",
    "field-immutable": f"undo that change, or annotate the object {OPERATOR_GROUP}/force: enabled"
    " to have it deleted and created again",
    "drift-contested": "stop that writer, or remove the field from the template",
}


class Delivery:
    """For one pass."""

    def __init__(
        self,
        work: Work,
        spec: ResourceSetSpec,
        unit: Unit,
        run: Run,
        *,
        target: Target,
        settings: Settings,
        takeover: Takeover,
        protected: Collection[Ref],
        other_units: Callable[[], Iterable[Json]],
    ) -> None:
        self._work, self._spec, self._unit, self._run = work, spec, unit, run
        self._target, self._settings = target, settings
        self._shared = cache(lambda: listers(run.built.refs, other_units()))
        self._options = Options(
            force=settings.force,
            takeover=takeover,
            early_kinds=_EARLY_KINDS,
            keep=lambda ref: ref in protected or self._is_shared(ref),
        )

    async def advance(self) -> Waiting | Failed | None:
        """Go as far as the steps' health allows. None once the last is applied."""
        run, steps = self._run, self._spec.stages
        before = run.applied_steps
        if before:
            await self._repair()
        outcome = None
        while run.applied_steps < len(steps) and not (outcome := await self.await_health()):
            await self._apply(steps[run.applied_steps])
        if run.applied_steps > before:
            self._watch_drift()
        return outcome

    async def await_health(self) -> Waiting | Failed | None:
        """Of the step that was applied last."""
        if (position := self._run.applied_steps - 1) < 0:
            return None
        step = self._spec.stages[position]
        timeout = bounded_seconds(step.timeout) if step.timeout else self._settings.timeout
        return await await_step(self._unit.health[position], step, timeout)

    async def _apply(self, step: Step) -> None:
        work, run = self._work, self._run
        position, count = run.applied_steps, len(self._spec.stages)
        applier = Applier(self._target, self._unit.owner, self._options)
        stored = read_inventory(work.status.get("inventory"))

        async def before_writing(inventory: Inventory) -> None:
            work.status.set("inventory", write_inventory(stored | inventory))
            # A retry leaves the cause of the last failure in view.
            if not self._unit.failures:
                named = f'Applying step {position + 1}/{count} "{step.name}"'
                work.status.progress(named if step.name else "Reconciliation in progress")
            await work.save()

        metrics.APPLIES.labels(work.ref.kind).inc()
        objects, seconds = run.rendered.step(position), self._apply_seconds
        try:
            async with asyncio.timeout(seconds):
                await self._delete_failed_jobs(objects)
                await applier.apply(objects, stored, before_writing)
        except TimeoutError:
            raise ProblemError(apply_timed_out(seconds, RECONCILE_TIMEOUT)) from None
        except ProblemError as error:
            problem = error.problem.advised(_FIXES)
            error.problem = problem.within(f'step "{step.name}"') if step.name else problem
            raise
        finally:
            tell_changes(work, applier.changes, "ApplySucceeded")
        # Also what needed no write: it may be ours from a status that was lost.
        work.status.set("inventory", write_inventory(stored | applier.inventory))
        run.inventory |= applier.inventory
        run.changes += applier.changes
        run.applied_steps += 1
        self._start_wait(position, applier)
        for problem in applier.warnings[:MAX_WARNING_EVENTS] if run.is_news else ():
            work.advise(reason_for(problem), str(problem))

    @property
    def _apply_seconds(self) -> float:
        return max(self._settings.timeout, MIN_APPLY_SECONDS)

    def _start_wait(self, position: int, applier: Applier) -> None:
        awaited = self._spec.wait or position + 1 < len(self._spec.stages)
        subjects = [
            own_subject(change)
            for change in applier.changes
            if awaited and change.action is not Action.SKIPPED and change.ref != self._work.ref
        ]
        afresh = self._run.is_news or any(change.wrote for change in applier.changes)
        self._unit.health[position].watch(self._target, assess, subjects, afresh=afresh)

    def _watch_drift(self) -> None:
        run = self._run
        if self._settings.watch_drift:
            self._unit.drift.watch(self._target.cluster, run.changes)
        else:
            self._unit.drift.close()
        if run.applied_steps == len(self._spec.stages):
            run.changes = []

    async def _repair(self) -> None:
        unit, run = self._unit, self._run
        applier = Applier(self._target, unit.owner, self._options)
        changes = await unit.drift.repair(applier, run.rendered.objects, self._is_shared)
        metrics.REPAIRS.labels(self._work.ref.kind).inc(len(changes))
        tell_changes(self._work, changes, "DriftCorrected")
        if changes:
            unit.health[run.applied_steps - 1].reopen()
        self._work.warnings += (each.advised(_FIXES) for each in unit.drift.warnings())

    def _is_shared(self, ref: Ref) -> bool:
        return as_listed(ref) in self._shared()

    async def _delete_failed_jobs(self, objects: list[Json]) -> None:
        for obj in objects:
            ref = Ref.of(obj)
            asked = annotations_of(obj).get(_RECREATE) == "enabled"
            if asked and ref.namespace and ref == JOB.ref(ref.key):
                await self._delete_if_failed(ref)

    async def _delete_if_failed(self, ref: Ref) -> None:
        client = self._target.client
        job = await client.get(JOB, ref.key)
        if job is None or not self._unit.owner.owns(job) or assess(job).state is not State.FAILED:
            return
        uid = job["metadata"]["uid"]

        def obstacle(live: Json | None) -> str | None:
            still_there = live is not None and live["metadata"]["uid"] == uid
            return "it has failed, and is being deleted to run again" if still_there else None

        if not is_deleting(job):
            # Its pods go first, so that two runs never overlap.
            await client.delete(JOB, ref.key, uid=uid, propagation="Foreground")
        await wait_for(self._target, JOB, ref, obstacle)
