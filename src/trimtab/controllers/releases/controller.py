"""One pass over a HelmRelease: attend to the action under way, else decide on the next."""

from functools import partial

from trimtab.api.fields import decode_spec
from trimtab.api.meta import Key, is_deleting, is_suspended
from trimtab.api.releases import HELM_RELEASE, REMEDIATED, HelmReleaseSpec, release_of
from trimtab.api.served import protected_objects
from trimtab.apply.health import HealthRules
from trimtab.controllers.releases import actions, adoption, endings, history, removal
from trimtab.controllers.releases.chart_template import ChartTemplates
from trimtab.controllers.releases.context import FIELD_MANAGER, Pass
from trimtab.controllers.releases.drift import look_for_drift
from trimtab.controllers.releases.inputs import InputReader, Wanted
from trimtab.controllers.releases.policy import Next, Situation, decide
from trimtab.controllers.releases.report import event_metadata
from trimtab.controllers.releases.settings import ReleaseSettings
from trimtab.controllers.releases.unit import Latest, Unit
from trimtab.controllers.shared.delivery import watches_drift
from trimtab.controllers.shared.dependencies import Dependencies
from trimtab.controllers.shared.units import unit_for
from trimtab.fetch.store import ArtifactStore
from trimtab.helm.job import Purpose
from trimtab.helm.record import State
from trimtab.helm.release import Release
from trimtab.helm.rollout import unlock
from trimtab.helm.storage import Head
from trimtab.problem import Problem
from trimtab.runtime.controller import Controller
from trimtab.runtime.manager import Manager
from trimtab.runtime.outcome import Ended, Outcome, Unchanged, failing_as, stalling_as
from trimtab.runtime.targets import Targets
from trimtab.runtime.work import Work

_ATTEMPTS = (Next.INSTALL, Next.UPGRADE, Next.ROLLBACK, Next.UNINSTALL)


class HelmReleaseController(Controller[HelmReleaseSpec]):
    resource = HELM_RELEASE
    spec_model = HelmReleaseSpec
    component = "helm-controller"
    field_manager = FIELD_MANAGER

    def __init__(
        self,
        manager: Manager,
        artifacts: ArtifactStore,
        targets: Targets,
        settings: ReleaseSettings,
    ) -> None:
        super().__init__(manager)
        self._targets = targets
        self._settings = settings
        self._protected = protected_objects(settings.own_namespace)
        self._units: dict[Key, Unit] = {}
        self._templates = ChartTemplates(manager, self.field_manager)
        dependencies = Dependencies(self.store, settings.no_cross_namespace_refs)
        self._inputs = InputReader(manager, artifacts, self._templates, dependencies, settings)

    async def reconcile(self, work: Work, spec: HelmReleaseSpec) -> Outcome:
        this = self._begin(work, spec)
        with stalling_as("InvalidCELExpression"):
            HealthRules(spec.health_check_exprs)
        try:
            wanted = await self._inputs.wanted(work, spec, this.unit)
        except Ended as gate:
            # An action that has begun needs neither chart nor values to come to its end.
            return await endings.attend(this, None) or gate.outcome
        recipe = wanted.recipe
        work.event_metadata = event_metadata(recipe.chart, recipe.config_digest, recipe.oci_digest)
        if outcome := await endings.attend(this, recipe):
            return outcome
        if removal.has_moved(this, recipe.chart.name) and (
            outcome := await removal.remove_known(this)
        ):
            return outcome
        storage_namespace = spec.storage_namespace or work.key.namespace
        release = await this.release(release_of(work.key, spec), storage_namespace)
        work.status.set("storageNamespace", storage_namespace)
        if this.books.begin_attempt(recipe):
            this.unit.end_pause()
        # A request that counts is spent only by the attempt that it asks for.
        if not (force := this.books.is_forced):
            this.books.spend_force()
        with failing_as("StateError"):
            return await self._advance(this, release, wanted, force)

    async def finalize(self, work: Work) -> Outcome | None:
        if is_suspended(work.obj):
            # The release stays, and must not stay pending.
            unit = self._units.get(work.key)
            job = unit.job if unit and unit.uid == work.obj["metadata"]["uid"] else None
            return Unchanged() if job and job.revision and not job.is_done else None
        with failing_as("UninstallFailed"):
            this = self._begin(work, decode_spec(work.obj, HelmReleaseSpec))
            if outcome := await removal.remove_deleted(this):
                return outcome
            await self._templates.remove(work)
        return None

    def forget(self, key: Key) -> None:
        unit, obj = self._units.get(key), self.store.get(key)
        if unit:
            unit.stop_watching()
        if unit and unit.job and not unit.job.is_done:
            # A suspended release must not stay pending, or `helm` could not work on it.
            same = obj is not None and obj["metadata"]["uid"] == unit.uid
            if obj and same and self.owns(obj) and not is_deleting(obj):
                return
            unit.job.cancel()
        self._units.pop(key, None)
        self._targets.release(HELM_RELEASE.ref(key))

    def _begin(self, work: Work, spec: HelmReleaseSpec) -> Pass:
        wake = partial(self.queue.add, work.key)
        unit = unit_for(work, self._units, lambda uid: Unit(uid, wake), self.forget)
        return Pass(work, spec, unit, self.manager, self._targets, self._protected)

    async def _advance(self, this: Pass, release: Release, wanted: Wanted, force: bool) -> Outcome:
        heads = await release.storage.heads()
        latest = await this.latest(release, heads[-1]) if heads else None
        exists = latest is not None and latest.head.status != State.UNINSTALLED
        if latest and exists and not this.books.knows(latest.snapshot):
            await adoption.adopt(this, release, heads, latest, wanted)
            await self._warn_of_other_holder(this, release)
        situation = _situation(this, heads, latest, wanted, force)
        step = decide(this.spec, situation)
        if step in _ATTEMPTS and not force and (left := this.unit.pause_left(this.books.request)):
            return this.report.failure(left)
        match step:
            case Next.INSTALL | Next.UPGRADE:
                chart = await self._inputs.chart(this.work, this.spec, wanted)
                return await actions.release_chart(
                    this,
                    release,
                    heads,
                    "install" if step is Next.INSTALL else "upgrade",
                    chart,
                    wanted,
                    self._settings.offline,
                )
            case Next.UNLOCK:
                await _unlock(this, release, heads[-1])
                return await self._advance(this, release, wanted, force)
            case Next.TEST:
                return await actions.test(this, release, heads[-1])
            case Next.ROLLBACK:
                good = history.last_good(this.books.history, this.books.policy.ignore_test_failures)
                assert good
                return await actions.roll_back(this, release, heads, good)
            case Next.UNINSTALL:
                return actions.remove(this, release, Purpose.REMEDY)
            case Next.OUT_OF_RETRIES:
                headline = (
                    f"Failed to {situation.last_action} after {situation.failures} attempt(s)"
                )
                return this.report.stalled("RetriesExceeded", headline)
            case Next.NOTHING_TO_ROLL_BACK_TO:
                headline = "Failed to perform remediation: missing target release for rollback"
                return this.report.stalled("MissingRollbackTarget", headline)
        assert latest
        return await self._rest(this, release, latest)

    async def _rest(self, this: Pass, release: Release, latest: Latest) -> Outcome:
        outcome = this.report.at_rest(this.books.newest or latest.snapshot)
        watch = watches_drift(this.work, self._settings.watch_drift)
        await look_for_drift(this, release, latest, watch)
        return outcome

    async def _warn_of_other_holder(self, this: Pass, release: Release) -> None:
        if other := await adoption.other_holder(this, release):
            problem = Problem(
                "two-owners",
                f"HelmRelease '{other}' also has the Helm release {release.key}",
                "remove one of the two, or give it another spec.releaseName",
            )
            this.work.advise("TwoOwners", str(problem))


def _situation(
    this: Pass, heads: list[Head], latest: Latest | None, wanted: Wanted, force: bool
) -> Situation:
    books, known = this.books, this.books.newest
    good = history.last_good(books.history, books.policy.ignore_test_failures)
    remedy = this.work.status.condition(REMEDIATED) or {}
    return Situation(
        state=latest.head.status if latest else None,
        outdated=latest is None
        or known is None
        or adoption.is_outdated(this, known, latest, wanted),
        tested=known is not None and known.test_hooks is not None,
        test_failed=known is not None and history.has_failed_test(known),
        force=force,
        last_action=books.last_action,
        install_failures=books.count("installFailures"),
        upgrade_failures=books.count("upgradeFailures"),
        can_roll_back=good is not None and any(each.version == good.version for each in heads),
        remediation_failed=(
            remedy.get("status") == "False" and not this.unit.is_asked_anew(books.request)
        ),
    )


async def _unlock(this: Pass, release: Release, head: Head) -> None:
    revision = await release.storage.read(head)
    this.report.unlocked(history.snapshot_of(revision.record))
    await unlock(release, revision)
    snapshot = this.remember(revision).snapshot
    if this.books.knows(snapshot):
        this.books.record(snapshot)
