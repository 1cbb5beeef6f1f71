"""A HelmReleaseProxy's dealings with its release, once the cluster has answered."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

from trimtab.api.addons import names
from trimtab.api.addons.proxies import HelmReleaseProxySpec
from trimtab.api.fields import decode_spec
from trimtab.api.meta import READY, Json, Key, if_unchanged
from trimtab.controllers.addons.base import AddonController
from trimtab.controllers.addons.charts import Charts, Found
from trimtab.controllers.addons.proxies import conditions, deeds, naming, policy
from trimtab.controllers.addons.proxies.policy import Next
from trimtab.controllers.addons.proxies.unit import Installed, Unit, wish_in
from trimtab.fetch.charts.versions import is_whole_version
from trimtab.helm.draft import draft_release
from trimtab.helm.job import Deed, Job, Purpose
from trimtab.helm.record import State
from trimtab.helm.release import Release
from trimtab.helm.rollout import unlock
from trimtab.helm.storage import Head, Revision
from trimtab.kube.turns import Turns
from trimtab.problem import Problem
from trimtab.render.helm.values import document_of
from trimtab.runtime import metrics
from trimtab.runtime.targets import Target
from trimtab.runtime.work import Work
from trimtab.tools import process

# Helm's own, so that the objects are the same whichever of the two wrote last.
FIELD_MANAGER = "helm"
# A render that takes longer is waiting for its cluster.
RENDER_SECONDS = 5


@dataclass(frozen=True, slots=True)
class Means:
    """What all passes share."""

    controller: AddonController
    charts: Charts
    names: naming.Names = field(default_factory=naming.Names)
    # Helm's own limit is for each cluster, and a fleet has hundreds.
    renders: Turns = field(default_factory=lambda: Turns(2 * process.cores(), RENDER_SECONDS))


class Visit:
    def __init__(self, work: Work, spec: HelmReleaseProxySpec, unit: Unit, means: Means) -> None:
        self.work = work
        self.spec = spec
        self.unit = unit
        # It is being deleted, and nothing is left to do.
        self.may_go = False
        self._means = means
        self._blamed = (names.RELEASE_READY, "HelmInstallOrUpgradeFailed")

    def blame(self, condition: str, reason: str) -> None:
        self._blamed = (condition, reason)

    @contextmanager
    def about(self, condition: str, reason: str) -> Iterator[None]:
        """A failure in here is told so."""
        before = self._blamed
        self.blame(condition, reason)
        yield
        self._blamed = before

    def fail(self, problem: Problem) -> None:
        condition, reason = self._blamed
        is_early = problem.code == names.CLUSTER_PENDING
        conditions.fail(self.work, condition, "NotAvailable" if is_early else reason, problem)

    def succeed(self) -> None:
        self.work.status.mark(names.CLUSTER_AVAILABLE, True, "Available", "")
        for type_ in (names.RELEASE_READY, READY):
            self.work.status.mark(type_, True, "Ready", "")

    def subject(self, job: Job) -> str:
        return f"the {job.purpose.action} of '{self.spec.release_name}'"

    def tell_progress(self, job: Job) -> None:
        # A retry must not hide why the last try failed.
        if self.unit.failure is None:
            what = job.activity.waiting_for or f"the {job.purpose.action} is under way"
            message = str(conditions.pending(what))
            conditions.tell(self.work, names.RELEASE_READY, "HelmReleasePending", message)

    async def advance(self, target: Target, taken: Collection[str]) -> None:
        values = document_of(self.spec.values.encode())
        if not self.spec.release_name:
            await self._name_release(target, values, taken)
        release = self._release(target)
        heads = await release.storage.heads()
        newest = heads[-1] if heads else None
        self._show(newest)
        is_ours = newest is not None and naming.is_addons(newest.note)
        match policy.decide(newest.status if newest else None, is_ours=is_ours):
            case Next.INSTALL:
                await self._begin(release, heads, "install", await self._find(), values)
            case Next.RESUME:
                self._go_on(release, await release.storage.read(heads[-1]))
            case Next.UNLOCK:
                await unlock(release, await release.storage.read(heads[-1]))
                await self.advance(target, taken)
            case Next.FINISH_UNINSTALL:
                self._start(Purpose.REMEDY, partial(deeds.remove, release, self.spec.options))
            case step:
                installed = await self._installed(release, heads[-1])
                values = policy.values_for(values, installed.values, self.spec.options.upgrade)
                if step is Next.REST and await self._is_current(installed, values):
                    await self._rest(installed)
                else:
                    await self._begin(release, heads, "upgrade", await self._find(), values)

    async def remove(self, target: Target) -> None:
        release = self._release(target)
        heads = await release.storage.heads()
        is_kept = self.spec.options.uninstall.keep_history
        if not heads or (is_kept and heads[-1].status == State.UNINSTALLED):
            self.may_go = True
        else:
            self._start(Purpose.REMOVAL, partial(deeds.remove, release, self.spec.options))

    def _release(self, target: Target) -> Release:
        key = Key(self.spec.release_namespace, self.spec.release_name)
        return Release(target, key, key.namespace, FIELD_MANAGER, names.GROUP)

    async def _name_release(self, target: Target, values: Json, taken: Collection[str]) -> None:
        """Stored before anything is installed under it."""
        work, maker = self.work, self._means.names
        name = await maker.find_or_make(target.client, work.obj, self.spec, values, taken)
        metadata = {"annotations": {names.NAME_IS_GENERATED: "true"}}
        patch = if_unchanged(work.obj, {"metadata": metadata, "spec": {"releaseName": name}})
        await work.change(patch, self._means.controller.field_manager)
        self.spec = decode_spec(work.obj, HelmReleaseProxySpec)

    async def _find(self) -> Found:
        charts = self._means.charts
        with self.about(names.CLUSTER_AVAILABLE, "GetCredentialsFailed"):
            access = await charts.access(self.work, self.spec)
        with self.about(names.CLUSTER_AVAILABLE, "GetCACertificateFailed"):
            access = await charts.with_authority(access, self.work, self.spec)
        return await charts.find(self.work, self.spec, access)

    async def _installed(self, release: Release, head: Head) -> Installed:
        if self.unit.installed is None or self.unit.installed.head != head:
            record = (await release.storage.read(head)).record
            chart = record.chart_name
            self.unit.installed = Installed(head, chart.name, chart.version, record.config or {})
        return self.unit.installed

    async def _is_current(self, installed: Installed, values: Json) -> bool:
        spec = self.spec
        if spec.installs_once or installed.values != values:
            return spec.installs_once
        is_named = installed.chart == spec.chart_name.rpartition("/")[2]
        is_pinned = is_whole_version(spec.version)
        if is_named and is_pinned and policy.is_same_version(spec.version, installed.version):
            return True
        found = await self._find()
        if is_named and found.entry.version == installed.version:
            return True
        # A registry's name and tag need not be the chart's own.
        chart = await self._means.charts.load(found)
        return (chart.name, chart.version) == (installed.chart, installed.version)

    async def _rest(self, installed: Installed) -> None:
        self.unit.note_result(None)
        await self.work.annotate({names.INSTALLED: "true", names.CHART_VERSION: installed.version})
        self.succeed()

    async def _begin(
        self,
        release: Release,
        heads: list[Head],
        action: Literal["install", "upgrade"],
        found: Found,
        values: Json,
    ) -> None:
        means, work = self._means, self.work
        chart = await means.charts.load(found)
        offline = means.charts.settings.offline
        wish = policy.wish_of(action, chart, values, self.spec.options, offline)
        end_turn = await means.controller.aside(work.key, means.renders.start())
        try:
            metrics.RENDERS.labels(work.ref.kind).inc()
            draft = await draft_release(release, heads, wish)
        finally:
            end_turn()
        draft.revision.note = naming.note_of(work.obj)
        await release.storage.save(draft.revision)
        metrics.APPLIES.labels(work.ref.kind).inc()
        self._go_on(release, draft.revision, draft.objects).activity.warnings += draft.warnings

    def _go_on(
        self, release: Release, revision: Revision, objects: list[Json] | None = None
    ) -> Job:
        self._show(revision.head)
        deed = partial(deeds.roll_out, release, revision, self.spec.options, objects)
        return self._start(Purpose(revision.record.pending_action), deed, revision)

    def _start(self, purpose: Purpose, deed: Deed, revision: Revision | None = None) -> Job:
        controller, work = self._means.controller, self.work
        timeout = policy.options_of(self.spec.options, purpose.action).timeout
        job = Job(purpose, timeout, partial(controller.queue.add, work.key), revision)
        self.unit.job, self.unit.wish = job, wish_in(work.obj)
        job.start(controller.manager, work.ref, deed)
        self.tell_progress(job)
        return job

    def _show(self, head: Head | None) -> None:
        self.work.status.set("status", head and head.status)
        self.work.status.set("revision", head and head.version)
