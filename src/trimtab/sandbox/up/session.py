"""The loop of `up`: look at the engine's objects, show them, and report whenever they settle."""

import asyncio
import time
from collections.abc import Hashable
from contextlib import suppress
from datetime import UTC, datetime

from trimtab.api import alerts
from trimtab.api.addons.names import CLUSTER_RESOURCE_SET, RELEASE_PROXY
from trimtab.api.addons.standing import is_addon, obstacle_in
from trimtab.api.meta import (
    REQUESTED_AT,
    STALLED,
    Json,
    Key,
    Ref,
    Resource,
    condition_of,
    failure_of,
)
from trimtab.api.releases import HELM_RELEASE
from trimtab.api.sources import GIT_REPOSITORY
from trimtab.controllers.addons.sets.controller import SetController
from trimtab.diagnosis.causes import Cause, Diagnosis
from trimtab.diagnosis.findings import State
from trimtab.diagnosis.relations import APPLIERS, RESOURCES, is_a, is_applier, shown_revision
from trimtab.engine import Engine
from trimtab.problem import ProblemError
from trimtab.runtime import log
from trimtab.runtime.store import Store
from trimtab.sandbox.up.addons import FLEET_KINDS, look_at_fleet
from trimtab.sandbox.up.display import Display
from trimtab.sandbox.up.judging import judge
from trimtab.sandbox.up.options import Options
from trimtab.sandbox.up.report import Reporter
from trimtab.sandbox.up.seeds import Seeds
from trimtab.sandbox.up.settling import ARRIVALS, Settling, Step, progress_of
from trimtab.sandbox.up.sightings import Sighting, awaits_health, look_at_health
from trimtab.sandbox.up.tree import rows_of
from trimtab.sandbox.up.workspace import Workspace

NOT_READY = 1

# Alerts, Providers and Receivers only serve or observe a delivery, so it does not wait for them.
_DELIVERING = [*(e for e in RESOURCES.values() if e.group != alerts.GROUP), *FLEET_KINDS]
_TICK_SECONDS = 0.1
_RESTING_TICK_SECONDS = 1.0
# With hundreds of objects, looking at them must leave the engine most of the time.
_PAUSE_PER_SECOND_SPENT = 8
_HEALTH_SECONDS = 1.0
# Each retry of these may take a minute, and will end the same way.
_SLOW_FAILURES = (
    *("git-fetch-timeout", "git-remote-unreachable", "bucket-timed-out"),
    *("http-timed-out", "http-connection-failed", "http-host-unknown"),
)


class Session:
    def __init__(
        self,
        options: Options,
        workspace: Workspace,
        engine: Engine,
        display: Display,
        reporter: Reporter,
        edited: asyncio.Event,
    ) -> None:
        self._options = options
        self._workspace = workspace
        self._engine = engine
        self._display = display
        self._reporter = reporter
        self._edited = edited
        self._sources = engine.controllers[GIT_REPOSITORY]
        sets = engine.controllers[CLUSTER_RESOURCE_SET]
        assert isinstance(sets, SetController)
        self._sets = sets
        self._seeds = Seeds(engine.manager.client, workspace)
        self._settling = Settling(time.monotonic())
        self._sightings: dict[Ref, list[Sighting]] = {}
        self._looked_at_health = 0.0
        self._reported: Hashable = None
        # When the work that the next report is about began; None while there is none.
        self._began: float | None = time.monotonic()

    async def run(self) -> int:
        """Returns the exit status. Without --once and --timeout, it runs until it is cancelled."""
        timeout = self._options.timeout
        deadline = None if timeout is None else time.monotonic() + timeout
        for store in self._stores().values():
            await store.synced.wait()
        while True:
            if self._edited.is_set():
                await self._take_in_edit()
            planted = not self._is_fetching(GIT_REPOSITORY) and await self._seeds.plant(
                self._objects()
            )
            await self._look_at_health()
            started, objects = time.monotonic(), self._objects()
            diagnosis, warnings, step = self._judge(objects, planted=planted)
            outcome = _outcome(objects, diagnosis)
            is_news = outcome != self._reported
            resting = not is_news and not (self._began and self._is_busy())
            began = self._began or started
            self._began = None if resting else began
            self._display.show(rows_of(objects, diagnosis), resting=resting)
            spent = time.monotonic() - started

            if step is Step.RETRY:
                for ref in diagnosis.in_state(State.FAILED):
                    if is_applier(ref) or is_addon(ref):
                        await self._retry(ref, objects[ref])
            elif step is Step.DONE and is_news and await self._is_up_to_date(objects):
                self._reported, self._began = outcome, None
                ready = await self._reporter.settled(objects, diagnosis, warnings, started - began)
                if self._options.once:
                    return 0 if ready else NOT_READY
                deadline = None if ready else deadline
            if timeout is not None and deadline is not None and started >= deadline:
                await self._reporter.timed_out(objects, diagnosis, warnings, timeout)
                return NOT_READY
            tick = _RESTING_TICK_SECONDS if resting else _TICK_SECONDS
            with suppress(TimeoutError):
                async with asyncio.timeout(max(tick, spent * _PAUSE_PER_SECOND_SPENT)):
                    await self._edited.wait()

    def _stores(self) -> dict[Resource, Store[Json]]:
        return {each: self._engine.manager.store(each) for each in _DELIVERING}

    def _objects(self) -> dict[Ref, Json]:
        return {
            resource.ref(key): obj
            for resource, store in self._stores().items()
            for key, obj in store.items.items()
        }

    async def _retry(self, ref: Ref, obj: Json) -> None:
        resource = next(each for each in _DELIVERING if is_a(ref, each))
        failure = obstacle_in(obj) if is_addon(ref) else failure_of(obj)
        healable = failure and failure.code in ARRIVALS and not condition_of(obj, STALLED)
        if healable and resource in (HELM_RELEASE, RELEASE_PROXY):
            # Only a request ends the pause before a failed action is tried again.
            patch = {"metadata": {"annotations": {REQUESTED_AT: datetime.now(UTC).isoformat()}}}
            with suppress(ProblemError):
                await self._engine.manager.client.patch(resource, ref.key, patch, "flux")
        if resource == CLUSTER_RESOURCE_SET:
            self._sets.try_again(ref.key)
        self._engine.controllers[resource].queue.add(ref.key)

    def _judge(
        self, objects: dict[Ref, Json], *, planted: bool
    ) -> tuple[Diagnosis, list[Cause], Step]:
        now = time.monotonic()
        unhealthy = frozenset(
            (each.ref, each.why) for seen in self._sightings.values() for each in seen
        )
        still_for = self._settling.observe((progress_of(objects), unhealthy), now)
        fleet, survey = look_at_fleet(self._engine.manager, objects), self._workspace.survey
        diagnosis, warnings = judge(objects, fleet, self._sightings, still_for, survey)
        busy = planted or not objects or self._is_busy()
        return diagnosis, warnings, self._settling.next_step(diagnosis, now, busy=busy)

    def _is_busy(self) -> bool:
        return (
            self._edited.is_set()
            or not self._engine.packages.is_idle
            or not self._sets.is_idle
            or any(
                not controller.queue.idle if resource in APPLIERS else self._is_fetching(resource)
                for resource, controller in self._engine.controllers.items()
            )
        )

    def _is_fetching(self, resource: Resource) -> bool:
        controller = self._engine.controllers[resource]
        return any(
            key in controller.queue
            and not ((failure := failure_of(obj)) and failure.code in _SLOW_FAILURES)
            for key, obj in controller.store.items.items()
        )

    async def _take_in_edit(self) -> None:
        self._edited.clear()
        self._began, self._sightings = time.monotonic(), {}
        local = self._local_sources()
        try:
            await self._workspace.refresh()
        except ProblemError as error:
            # The source is about to meet the same, and will report it.
            log.error("cannot survey the working tree", error=error)
        # A targetNamespace renames Namespaces. So it goes before the new files come, and comes
        # after the old ones have gone.
        if "targetNamespace" not in self._workspace.layout.root["spec"]:
            await self._seeds.plant(self._objects())
        for key in local | self._local_sources():
            self._sources.queue.add(key)
        self._seeds.start_over_if_stuck(self._objects())

    def _local_sources(self) -> set[Key]:
        sources = self._sources.store.items
        return {key for key, obj in sources.items() if self._workspace.folder_for(obj)}

    async def _look_at_health(self) -> None:
        if time.monotonic() - self._looked_at_health < _HEALTH_SECONDS or self._is_busy():
            return
        objects, cluster = self._objects(), self._engine.manager.cluster
        try:
            self._sightings = {
                ref: await look_at_health(obj, objects, cluster)
                for ref, obj in objects.items()
                if is_applier(ref) and awaits_health(obj)
            }
        except ProblemError as error:
            log.error("cannot look at what is unhealthy", error=error)
            self._sightings = {}
        self._looked_at_health = time.monotonic()

    async def _is_up_to_date(self, objects: dict[Ref, Json]) -> bool:
        """A parent may have applied a child that our watch has yet to bring."""
        try:
            listed = {
                resource.ref(Key.of(obj)): obj
                for resource in _DELIVERING
                for obj in await self._engine.manager.client.list(resource)
            }
        except ProblemError:
            return False
        return progress_of(listed) == progress_of(objects)


def _outcome(objects: dict[Ref, Json], diagnosis: Diagnosis) -> Hashable:
    """A report is made for each."""
    return frozenset(
        (
            ref,
            finding.state,
            shown_revision(objects[ref]),
            *(each.code for each in finding.problems),
        )
        for ref, finding in diagnosis.findings.items()
    )
