"""`wait` and `healthChecks`: what to wait for, for how long, and the Healthy condition."""

from collections.abc import Callable, Iterable

from trimtab.api.kustomizations import KustomizationSpec, is_unit, source_of
from trimtab.api.meta import (
    HEALTHY,
    READY,
    RECONCILING,
    Json,
    Ref,
    group_of,
    is_ready,
    is_suspended,
)
from trimtab.apply.changes import Action, Change
from trimtab.apply.health import Health, HealthRules, State
from trimtab.apply.health.rollouts import PAUSE_MARK
from trimtab.apply.readiness import QUIET_SECONDS, Subject, are_paused, described, has_state
from trimtab.controllers.kustomizations.ledger import Revision
from trimtab.controllers.shared.health import HealthWait, own_subject
from trimtab.formats.duration import format_duration
from trimtab.runtime.outcome import Failed, Unchanged, Waiting
from trimtab.runtime.targets import Target
from trimtab.runtime.work import Work


class UnitHealth(HealthWait):
    def __init__(self, wake: Callable[[], None]) -> None:
        super().__init__(wake)
        self._news = False
        self._revision: Revision | None = None

    def start(
        self,
        work: Work,
        spec: KustomizationSpec,
        target: Target,
        rules: HealthRules,
        changes: list[Change],
        revision: Revision,
        *,
        afresh: bool,
    ) -> None:
        def assess(live: Json) -> Health:
            health = rules.assess(live)
            if health.state is State.CURRENT and not target.server and self._is_behind(live):
                return Health(State.IN_PROGRESS, "it has not applied this revision yet")
            return health

        self._revision = revision
        subjects = _subjects(work, spec, changes)
        others = (each for each in subjects if each[0].ref != work.ref or target.server)
        self.watch(target, assess, others, afresh=afresh)
        self._news = self._news or any(change.wrote for change in changes)

    def advance(self, revision: Revision) -> None:
        """To a revision that needs no apply."""
        self._revision, self._open = revision, True
        if self._readiness:
            self._readiness.doubt(is_unit)

    async def misses_own_object(self) -> bool:
        """Whether it would wait for an object that only an apply can bring back."""
        unhealthy = await self._readiness.check() if self._readiness else []
        return any(each.own and has_state(each, State.NOT_FOUND) for each in unhealthy)

    async def check(
        self, work: Work, timeout: float, revision: str
    ) -> Waiting | Unchanged | Failed | None:
        """None when all is healthy."""
        if not self._readiness:
            work.status.clear(HEALTHY)
            return None
        progress = await self.progress(timeout)
        if isinstance(progress, Failed):
            return progress
        unhealthy, waited, again_after = progress
        if not unhealthy:
            self._passed(work, waited)
            return None
        was_paused = PAUSE_MARK in (work.status.condition(RECONCILING) or {}).get("message", "")
        is_quiet = waited < QUIET_SECONDS and not (was_paused or are_paused(unhealthy))
        if is_quiet and (work.status.condition(READY) or {}).get("status") == "Unknown":
            return Unchanged(QUIET_SECONDS - waited)
        first = min(unhealthy, key=lambda each: has_state(each, State.PAUSED))
        message = (
            f"Running health checks for revision {revision} with a timeout of"
            f" {format_duration(timeout)}: waiting for {described(first)}"
        )
        work.status.mark(HEALTHY, None, "Progressing", message)
        return Waiting(message, again_after)

    def _is_behind(self, live: Json) -> bool:
        """A Kustomization on our source stays Ready while it renders, so Ready is not enough."""
        revision = self._revision
        return (
            revision is not None
            and is_unit(Ref.of(live))
            and source_of(live) == revision.source
            and is_ready(live)
            and not is_suspended(live)
            and live["status"].get("lastAppliedRevision") != revision.name
        )

    def _passed(self, work: Work, waited: float) -> None:
        before = work.status.condition(HEALTHY) or {}
        message = f"Health check passed in {format_duration(waited)}"
        if self._news or before.get("status") != "True":
            work.event("Progressing", message)
        else:
            message = before["message"]
        work.status.mark(HEALTHY, True, "Succeeded", message)
        self._news = False


def _subjects(
    work: Work, spec: KustomizationSpec, changes: list[Change]
) -> Iterable[tuple[Subject, Json | None]]:
    applied = {change.ref: change for change in changes if change.action is not Action.SKIPPED}
    if spec.wait:
        versions = dict.fromkeys(applied, "")
    else:
        namespace = spec.target_namespace or work.key.namespace
        versions = {}
        for check in spec.health_checks:
            api_version = check.api_version or "apps/v1"
            ref = Ref(group_of(api_version), check.kind, check.namespace or namespace, check.name)
            versions[ref] = api_version.rpartition("/")[2]
    for ref, version in versions.items():
        change = applied.get(ref)
        yield own_subject(change, version) if change else (Subject(ref, version), None)
