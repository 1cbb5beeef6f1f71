"""One pass over a ResourceSet: render, wait for dependencies, apply step by step, prune, wait.

Each part is skipped when its inputs are what they were, so most passes make no request at all.
"""

import time
from collections.abc import Iterator

from trimtab.api.kustomizations import KUSTOMIZATION, PRUNE_HELD
from trimtab.api.meta import OPERATOR_GROUP, Json, Key, is_suspended
from trimtab.api.resourcesets import RESOURCE_SET, ResourceSetSpec
from trimtab.api.served import protected_objects
from trimtab.apply.inventory import read_inventory
from trimtab.apply.set_owner import MANAGER, TAKEOVER
from trimtab.apply.waiting import PATIENCE_SECONDS, NotYet
from trimtab.controllers.resourcesets import rounds
from trimtab.controllers.resourcesets.builder import Builder, awaiting, fill_in
from trimtab.controllers.resourcesets.delivery import Delivery
from trimtab.controllers.resourcesets.holds import unconfirmed
from trimtab.controllers.resourcesets.prerequisites import blocked_by
from trimtab.controllers.resourcesets.providers import Providers, is_listing
from trimtab.controllers.resourcesets.pruning import Pruning, SiblingNews
from trimtab.controllers.resourcesets.settings import Settings
from trimtab.controllers.resourcesets.unit import Built, Run, Unit
from trimtab.controllers.shared.history import History
from trimtab.controllers.shared.pruning import RECHECK_SECONDS, abandon, account_gone
from trimtab.controllers.shared.units import unit_for
from trimtab.formats.loose import text
from trimtab.problem import Problem, ProblemError, listing
from trimtab.render.resourceset.model import Rendered
from trimtab.runtime.controller import REQUESTS, Controller, triggers
from trimtab.runtime.manager import Manager
from trimtab.runtime.outcome import (
    Ended,
    Failed,
    Outcome,
    Waiting,
)
from trimtab.runtime.targets import Target, Targets
from trimtab.runtime.work import Work


class ResourceSetController(Controller[ResourceSetSpec]):
    resource = RESOURCE_SET
    spec_model = ResourceSetSpec
    component = field_manager = MANAGER
    finalizer = f"{OPERATOR_GROUP}/finalizer"
    requests = (*REQUESTS, f"{OPERATOR_GROUP}/")

    def __init__(
        self,
        manager: Manager,
        targets: Targets,
        own_namespace: str,
        *,
        watch_drift: bool = True,
        override_managers: tuple[str, ...] = (),
    ) -> None:
        super().__init__(manager)
        self._targets = targets
        self._watch_drift = watch_drift
        self._takeover = TAKEOVER.and_managers(override_managers)
        self._protected = protected_objects(own_namespace)
        self._units: dict[Key, Unit] = {}
        self._kustomizations = manager.store(KUSTOMIZATION)
        self._builder = Builder(manager)
        self._pruning = Pruning(
            manager, self._units, targets, self._protected, self.owns, self._builder.edition_of
        )
        self.store.on_change.append(self._observe)

    async def reconcile(self, work: Work, spec: ResourceSetSpec) -> Outcome:
        unit, settings = self._unit(work), Settings.of(work, self._watch_drift)
        try:
            outcome = await self._advance(work, spec, unit, settings)
        except Ended as ended:
            rounds.note_failed_build(work, unit, ended.outcome)
            raise
        except ProblemError as error:
            unit.drift.close()
            if isinstance(error, NotYet) and unit.apply_wait.read() < settings.timeout:
                return Waiting(error.problem.message, PATIENCE_SECONDS)
            unit.run = None
            unit.failures += 1
            outcome = rounds.failed(error.problem)
        else:
            unit.apply_wait.reset()
        return rounds.conclude(work, spec, unit, outcome)

    async def finalize(self, work: Work) -> Outcome | None:
        unit = self._unit(work)
        unit.stop_watching()
        inventory = read_inventory(work.status.get("inventory"))
        if is_suspended(work.obj) or not inventory:
            return None
        target = await self._targets.connect(work, None, text(work.obj, "spec.serviceAccountName"))
        if await target.has_lost_account():
            abandon(work, account_gone(target))
            return None
        try:
            hold = await self._pruning.sweep(work, unit, target, inventory)
        except ProblemError as error:
            # It may just have deleted the very binding that gave it the right.
            if error.problem.code == "api-forbidden":
                abandon(work, error.problem)
                return None
            leave = "suspend this ResourceSet to leave its objects"
            return Failed("PruneFailed", error.problem.or_else(leave))
        return Waiting(f"Waiting to delete its objects: {hold}", RECHECK_SECONDS) if hold else None

    def forget(self, key: Key) -> None:
        if unit := self._units.pop(key, None):
            unit.close()

    def _observe(self, key: Key, old: Json | None, new: Json | None) -> None:
        # Not on every change: two that wait would wake each other with their own messages.
        before, after = (
            obj and (triggers(obj, self.requests), (obj.get("status") or {}).get("inventory"))
            for obj in (old, new)
        )
        if before != after:
            self.manager.index.notify(SiblingNews(key.namespace))

    def _unit(self, work: Work) -> Unit:
        key = work.key

        def make(uid: str) -> Unit:
            return Unit(key, uid, self.manager.cluster, lambda: self.queue.add(key))

        return unit_for(work, self._units, make, self.forget)

    async def _advance(
        self, work: Work, spec: ResourceSetSpec, unit: Unit, settings: Settings
    ) -> Outcome | None:
        """None when all is done."""
        target = await self._targets.connect(work, None, spec.service_account_name)
        try:
            providers, built, rendered = await self._build(work, spec, unit)
        except Ended as ended:
            # A dependency may be what brings the providers.
            raise Ended(await self._blocked(work, spec, unit, target) or ended.outcome) from None
        work.warnings += rendered.warnings

        asked, run = triggers(work.obj, self.requests), unit.run
        if run is None or (run.asked, run.built) != (asked, built) or unit.is_due:
            if blocked := await self._blocked(work, spec, unit, target):
                raise Ended(blocked)
            unit.history = History()
            rendered = await fill_in(work, unit, target, rendered)
            run = rounds.start(unit, asked, built, rendered, settings.interval)

        delivery = Delivery(
            work,
            spec,
            unit,
            run,
            target=target,
            settings=settings,
            takeover=self._takeover,
            protected=self._protected,
            other_units=lambda: self._other_units(work),
        )
        if stopped := await delivery.advance():
            return stopped
        held = await self._prune(work, unit, run, target, providers, settings)
        lacking = providers.lacking and awaiting(providers.lacking)
        return await delivery.await_health() or lacking or held

    async def _build(
        self, work: Work, spec: ResourceSetSpec, unit: Unit
    ) -> tuple[Providers, Built, Rendered]:
        edition, built, awaits_inputs = self._builder.edition_of(work.obj), unit.built, False
        try:
            providers = await self._builder.providers(work, spec)
            awaits_inputs = any(map(is_listing, providers.found))
            return providers, *await self._builder.build(work, spec, unit, providers)
        finally:
            if unit.tried.generation != edition.generation or unit.built != built:
                unit.history = History()
            if unit.tried != edition or unit.built != built:
                unit.tried, unit.awaits_inputs = edition, awaits_inputs
                self.manager.index.notify(SiblingNews(work.key.namespace))

    async def _blocked(
        self, work: Work, spec: ResourceSetSpec, unit: Unit, target: Target
    ) -> Outcome | None:
        return await blocked_by(work, spec.depends_on, target, unit.prerequisites, self.store.items)

    def _other_units(self, work: Work) -> Iterator[Json]:
        yield from self._kustomizations.items.values()
        yield from (obj for key, obj in self.store.items.items() if key != work.key)

    async def _prune(
        self,
        work: Work,
        unit: Unit,
        run: Run,
        target: Target,
        providers: Providers,
        settings: Settings,
    ) -> Failed | None:
        """None if nothing keeps it from Ready."""
        stored = read_inventory(work.status.get("inventory"))
        stale = {ref: version for ref, version in stored.items() if ref not in run.inventory}
        hold: Problem | None = None
        if stale and providers.doubt:
            hold = providers.doubt
        elif stale:
            if not settings.allow_empty and (why := unconfirmed(stale, run.built, providers)):
                work.status.clear(PRUNE_HELD)
                return Failed("PruneFailed", why, 0, backoff=False)
            try:
                waiting = await self._pruning.sweep(work, unit, target, stale)
            except ProblemError as error:
                return rounds.failed(error.problem)
            if waiting:
                work.wake_at(time.monotonic() + RECHECK_SECONDS)
                # Most are over in a moment.
                slow = unit.prune_wait.read() >= RECHECK_SECONDS
                hold = Problem("prune-held", waiting) if slow else None
        if hold:
            message = str(hold.within(f"stale objects are kept ({listing(sorted(stale))})"))
            work.status.mark(PRUNE_HELD, True, "Waiting", message)
        else:
            work.status.clear(PRUNE_HELD)
        return None
