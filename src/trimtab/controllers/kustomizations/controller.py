"""One pass over a Kustomization: render, wait for dependencies, apply, prune, check health.

Each step is skipped when its inputs are what they were, so most passes make no request at all.
"""

import math
import time
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import replace

from trimtab.api.fields import decode_spec
from trimtab.api.generators import ORIGIN_REVISION
from trimtab.api.kustomizations import (
    GROUP,
    KUSTOMIZATION,
    KustomizationSpec,
    deletes_objects,
    is_deleted_by_hand,
    source_of,
)
from trimtab.api.meta import HEALTHY, REQUESTED_AT, Key, annotations_of
from trimtab.api.served import protected_objects
from trimtab.apply.changes import ObjectError
from trimtab.apply.inventory import read_inventory
from trimtab.apply.owner import Owner
from trimtab.apply.waiting import PATIENCE_SECONDS, NotYet
from trimtab.controllers.kustomizations.builder import Builder
from trimtab.controllers.kustomizations.deletion import Deletion
from trimtab.controllers.kustomizations.delivery import Delivery
from trimtab.controllers.kustomizations.dependencies import UnitDependencies
from trimtab.controllers.kustomizations.inputs import InputReader, Source
from trimtab.controllers.kustomizations.ledger import Ledger
from trimtab.controllers.kustomizations.pruning import Pruning, UnitNews
from trimtab.controllers.kustomizations.round import Round
from trimtab.controllers.kustomizations.settings import KustomizationSettings
from trimtab.controllers.kustomizations.unit import Applied, Unit
from trimtab.controllers.shared.delivery import MAX_WARNING_EVENTS, watches_drift
from trimtab.controllers.shared.units import unit_for
from trimtab.fetch.store import ArtifactStore
from trimtab.problem import ProblemError
from trimtab.runtime.controller import Controller
from trimtab.runtime.manager import Manager
from trimtab.runtime.outcome import (
    Ended,
    Failed,
    Outcome,
    Succeeded,
    Unchanged,
    Waiting,
    failing_as,
)
from trimtab.runtime.targets import Targets
from trimtab.runtime.work import Work, reason_for


class KustomizationController(Controller[KustomizationSpec]):
    resource = KUSTOMIZATION
    spec_model = KustomizationSpec
    component = "kustomize-controller"
    field_manager = "gotk-kustomize-controller"

    def __init__(
        self,
        manager: Manager,
        artifacts: ArtifactStore,
        targets: Targets,
        settings: KustomizationSettings,
    ) -> None:
        super().__init__(manager)
        self._targets = targets
        self._settings = settings
        self._units: dict[Key, Unit] = {}
        self._ledger = Ledger(
            lambda key: manager.index.notify(UnitNews(key)),
            self.queue.add,
            targets.acts_as_us,
            tenants_apart=settings.no_cross_namespace_refs,
        )
        self.store.on_change.append(self._ledger.observe)
        self._dependencies = UnitDependencies(self.store, settings.no_cross_namespace_refs)
        self._inputs = InputReader(manager, artifacts, settings)
        self._builder = Builder(self._inputs, self._ledger, settings)
        self._delivery = Delivery(self._ledger, settings)
        self._pruning = Pruning(
            self._ledger, targets, protected_objects(settings.own_namespace), self.owns
        )
        self._deletion = Deletion(self._ledger, self._pruning)

    async def reconcile(self, work: Work, spec: KustomizationSpec) -> Outcome:
        unit = self._unit(work)
        try:
            return await self._advance(work, spec, unit)
        except Ended as ended:
            if not isinstance(ended.outcome, Unchanged):
                # The next success is news, even if it needs no apply.
                unit.round = Round()
            raise

    async def _advance(self, work: Work, spec: KustomizationSpec, unit: Unit) -> Outcome:
        source = await self._inputs.source(work, spec.retry_seconds)
        work.event_metadata["revision"] = source.revision.name
        if origin := (source.artifact.metadata or {}).get(ORIGIN_REVISION):
            work.event_metadata["originRevision"] = origin
        try:
            applied = await self._deliver(work, spec, unit, source)
            work.warnings += self._delivery.shared_objects(work, applied)
            work.warnings += (
                each.without(applied.rendered.secrets) for each in unit.drift.warnings()
            )
            pruned = await self._pruning.prune(work, spec, unit, applied)
            outcome = await self._check_health(work, spec, unit, applied) or pruned
        except ProblemError as error:
            outcome = await self._failed(work, spec, unit, source, error)
        if outcome is None:
            name = source.revision.name
            outcome = Succeeded("ReconciliationSucceeded", f"Applied revision: {name}", None)
            work.status.set("lastAppliedRevision", name)
            work.status.set("lastAppliedOriginRevision", origin)
        self._plan_ahead(work, spec, unit, outcome)
        return outcome

    async def finalize(self, work: Work) -> Outcome | None:
        unit = self._unit(work)
        unit.stop_watching()
        if not deletes_objects(work.obj) or not read_inventory(work.status.get("inventory")):
            return None
        with failing_as("PruneFailed"):
            spec = decode_spec(work.obj, KustomizationSpec)
            source = await self._inputs.find_source(work)
            if source and is_deleted_by_hand(work.obj) and not await self._inputs.find_tree(source):
                # No sibling can render either, and there is no commit to wait for.
                source = None
            if source:
                # A parent may create this unit again, and then its siblings need its claims.
                with suppress(Ended):
                    await self._builder.build(work, spec, unit, source, refresh=False)
            if waiting := self._deletion.await_dependents(work, unit):
                return waiting
            try:
                target = await self._targets.connect(
                    work, spec.kube_config, spec.service_account_name
                )
            except ProblemError as error:
                way_out = "suspend this Kustomization to leave its objects"
                raise ProblemError(error.problem.or_else(way_out)) from None
            self._ledger.connected(work.obj, target.server)
            revision = source.revision if source else None
            return await self._deletion.delete_objects(work, spec, unit, target, revision)

    def lane_of(self, key: Key) -> Hashable:
        return source_of(obj) if (obj := self.store.get(key)) else None

    def forget(self, key: Key) -> None:
        if unit := self._units.pop(key, None):
            unit.close()
        self._ledger.forget(key)
        self._targets.release(KUSTOMIZATION.ref(key))

    def _unit(self, work: Work) -> Unit:
        key = work.key

        def make(uid: str) -> Unit:
            return Unit(uid, Owner(GROUP, self.component, key), lambda: self.queue.add(key))

        return unit_for(work, self._units, make, self.forget)

    async def _deliver(
        self, work: Work, spec: KustomizationSpec, unit: Unit, source: Source
    ) -> Applied:
        annotations, revision = annotations_of(work.obj), source.revision
        watch_drift = watches_drift(work, self._settings.watch_drift)
        asked = (work.obj["metadata"]["generation"], annotations.get(REQUESTED_AT), watch_drift)
        applied = unit.applied
        forced = (
            applied is None or applied.asked != asked or time.monotonic() >= (unit.due or math.inf)
        )

        # Judged before the inputs are read: a dependency may be what brings them.
        blocked = self._dependencies.blocked(
            work, spec.depends_on, spec.retry_seconds, revision.name
        )
        try:
            rendered = await self._builder.build(
                work, spec, unit, source, refresh=forced and not blocked
            )
            with failing_as("ReconciliationFailed", spec.retry_seconds):
                target = await self._targets.connect(
                    work, spec.kube_config, spec.service_account_name
                )
        except Ended as ended:
            keeps_status = isinstance(ended.outcome, Unchanged)
            raise (ended if keeps_status or blocked is None else Ended(blocked)) from None
        self._ledger.connected(work.obj, target.server)

        if applied and not forced and applied.rendered is rendered and applied.target == target:
            advances = applied.revision != revision
            if advances and blocked:
                raise Ended(blocked)
            await self._delivery.repair(work, unit, applied)
            if not advances:
                return applied
            unit.health.advance(revision)
            if not (unit.drift.is_failing or await unit.health.misses_own_object()):
                applied.revision, unit.round = revision, Round()
                return applied
        if blocked:
            raise Ended(blocked)
        unit.round = Round()
        applied, forgiven = await self._delivery.apply(
            work,
            spec,
            unit,
            asked=asked,
            revision=revision,
            rendered=rendered,
            target=target,
            watch_drift=watch_drift,
        )
        for problem in forgiven[:MAX_WARNING_EVENTS]:
            problem = await self._builder.located(unit, source, problem)
            work.advise(reason_for(problem), str(problem))
        return applied

    async def _check_health(
        self, work: Work, spec: KustomizationSpec, unit: Unit, applied: Applied
    ) -> Outcome | None:
        outcome = await unit.health.check(work, spec.timeout_seconds, applied.revision.name)
        if isinstance(outcome, Failed):
            outcome = replace(outcome, problem=outcome.problem.without(applied.rendered.secrets))
            work.status.mark(HEALTHY, False, outcome.reason, str(outcome.problem))
        return outcome

    async def _failed(
        self, work: Work, spec: KustomizationSpec, unit: Unit, source: Source, error: ProblemError
    ) -> Outcome:
        if isinstance(error, NotYet) and unit.apply_wait.read() < spec.timeout_seconds:
            return Waiting(error.problem.message, PATIENCE_SECONDS)
        ref = error.ref if isinstance(error, ObjectError) else None
        problem = await self._builder.located(unit, source, error.problem, ref)
        return Failed("ReconciliationFailed", problem, spec.retry_seconds)

    def _plan_ahead(
        self, work: Work, spec: KustomizationSpec, unit: Unit, outcome: Outcome
    ) -> None:
        if isinstance(outcome, Succeeded | Failed) and unit.built:
            news = unit.round.report(
                work, outcome, unit.built.rendered.digest, spec.interval_seconds
            )
            if news and isinstance(outcome, Failed):
                unit.apply_within(spec.retry_seconds)
        # A pass that backs off has left work that is overdue, and must not be hurried by it.
        if unit.applied and not (isinstance(outcome, Failed) and outcome.backoff):
            work.wake_at(unit.due)
            work.wake_at(unit.drift.next_look())
