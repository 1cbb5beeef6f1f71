"""One pass over a HelmReleaseProxy: attend to the action under way, else reach the cluster."""

from collections.abc import Iterator

from trimtab.api.addons import names
from trimtab.api.addons.clusters import is_paused
from trimtab.api.addons.proxies import (
    HelmReleaseProxySpec,
    chart_proxy_of,
    cluster_of,
    faults_in,
    was_installed,
)
from trimtab.api.fields import decode_spec
from trimtab.api.meta import (
    REQUESTED_AT,
    Json,
    Key,
    annotations_of,
    controller_of,
    finalizers_of,
    is_deleting,
)
from trimtab.controllers.addons.base import AddonController
from trimtab.controllers.addons.charts import Charts
from trimtab.controllers.addons.fleet import Fleet
from trimtab.controllers.addons.lockdown import may_name, require_near
from trimtab.controllers.addons.proxies import conditions, deeds
from trimtab.controllers.addons.proxies.index import OnCluster, ReleaseProxies
from trimtab.controllers.addons.proxies.specs import in_order_of_right
from trimtab.controllers.addons.proxies.unit import Unit, wish_in
from trimtab.controllers.addons.proxies.visit import Means, Visit
from trimtab.controllers.shared.units import unit_for
from trimtab.helm.job import Job, Purpose
from trimtab.helm.waits import SUPERSEDED
from trimtab.kube.errors import ApiError
from trimtab.problem import Problem, ProblemError
from trimtab.runtime.manager import Manager, Stored
from trimtab.runtime.queue import jittered
from trimtab.runtime.work import Work

# As upstream. It is when a newer chart is found, and a release that someone has removed.
RESYNC_SECONDS = 600

_LET_GO = f"annotate it with {names.UNINSTALL}=false to let it go and leave the release"


class ReleaseProxyController(AddonController):
    resource = names.RELEASE_PROXY
    finalizers = (names.RELEASE_PROXY_FINALIZER,)
    requests = (REQUESTED_AT, names.UNINSTALL, names.PAUSED_ANNOTATION)

    def __init__(
        self, manager: Manager, fleet: Fleet, charts: Charts, proxies: ReleaseProxies
    ) -> None:
        super().__init__(manager, fleet)
        self._proxies = proxies
        self._settings = charts.settings
        self._means = Means(self, charts)
        self._units: dict[Key, Unit] = {}

    def forget(self, key: Key) -> None:
        if (unit := self._units.pop(key, None)) and unit.job:
            unit.job.cancel()
        self.fleet.release(self.resource.ref(key))

    async def reconcile(self, work: Work) -> float | None:
        key = work.key
        await self.hold(work, self.finalizers)
        unit = unit_for(work, self._units, Unit, self.forget)
        this = Visit(work, decode_spec(work.obj, HelmReleaseProxySpec), unit, self._means)
        try:
            pause = await self._advance(this)
            del self._failures[key]
        except ProblemError as error:
            if isinstance(error, ApiError) and error.conflict:
                raise
            this.fail(_with_fixes(work, error.problem))
            pause = self.retry_after(key, error.problem)
        if this.may_go:
            await self.hold(work, ())
            return None
        if not (unit.job or self._failures[key]):
            # A connection costs memory, and the next pass may be ten minutes away.
            self.fleet.release(work.ref)
        work.warnings += unit.warnings
        await (work.save() if work.status.condition(names.PAUSED) else self.conclude(work))
        return pause

    async def _advance(self, this: Visit) -> float | None:
        work, spec = this.work, this.spec
        with this.about(names.CLUSTER_AVAILABLE, "GetClusterFailed"):
            if is_deleting(work.obj) and (why := await self._why_release_stays(this)):
                work.event("ReleaseLeft", f"the release is left as it is: {why}")
                this.may_go = True
                return None
        if this.unit.job and self._is_at_work(this, this.unit.job):
            return None
        with this.about(names.CLUSTER_AVAILABLE, "GetClusterFailed"):
            cluster = await self._cluster(work)
        if conditions.note_pause(work, is_paused(cluster) or is_paused(work.obj)):
            return None
        if spec.installs_once and was_installed(work.obj):
            this.succeed()
            return None
        if is_deleting(cluster) and not is_deleting(work.obj):
            return None
        if not is_deleting(work.obj):
            conditions.note_faults(work, faults_in(spec))
            self._require_sole_owner(this)
            self._require_handover(this)
        if left := this.unit.pause_left(work.obj):
            return left
        with this.about(names.CLUSTER_AVAILABLE, "GetKubeconfigFailed"):
            target = await self.fleet.connect(self, work, cluster)
        work.status.mark(names.CLUSTER_AVAILABLE, True, "Available", "")
        if is_deleting(work.obj):
            with this.about(names.RELEASE_READY, "HelmReleaseDeletionFailed"):
                await this.remove(target)
            return None
        taken = [each["spec"].get("releaseName", "") for each in self._neighbours(this)]
        await this.advance(target, taken)
        return None if this.unit.job else jittered(RESYNC_SECONDS)

    def _is_at_work(self, this: Visit, job: Job) -> bool:
        work, unit = this.work, this.unit
        if not job.is_done:
            job.activity.supersede(unit.wish != wish_in(work.obj))
            if is_deleting(work.obj) and job.purpose is not Purpose.REMOVAL:
                job.activity.abandon()
            this.tell_progress(job)
            return True
        unit.job, unit.warnings = None, job.activity.warnings
        failure = job.error or job.result
        if failure is None:
            work.event(f"{job.purpose.action.title()}Succeeded", f"{this.subject(job)} is done")
        unit.note_result(None if failure and failure.code == SUPERSEDED else failure)
        if unit.failure:
            if job.purpose is Purpose.REMOVAL:
                this.blame(names.RELEASE_READY, "HelmReleaseDeletionFailed")
            this.fail(_with_fixes(work, unit.failure))
            if job.revision:
                work.status.set("status", job.revision.record.info.status)
        return False

    async def _cluster(self, work: Work) -> Json:
        key = cluster_of(work.obj)
        require_near(self._settings, work.key, names.CLUSTER.kind, key)
        if (cluster := await self.fleet.find(work, key)) is None:
            fix = "create or restore it, or delete this HelmReleaseProxy"
            raise ProblemError(Problem("cluster-not-found", f"Cluster '{key}' not found", fix))
        return cluster

    async def _why_release_stays(self, this: Visit) -> str | None:
        work, spec, marks = this.work, this.spec, annotations_of(this.work.obj)
        if spec.installs_once:
            return "the strategy is InstallOnce"
        if marks.get(names.UNINSTALL, "").lower() == "false" or names.DELETE_FOR_MOVE in marks:
            return "an annotation says so"
        if not spec.release_name:
            return "none was installed"
        if not self._may_reach(work.obj):
            return "its Cluster is in another namespace, and such references are turned off"
        if heirs := self._sharing_release(this):
            return f"HelmReleaseProxy '{Key.of(heirs[0])}' has it too"
        if await self._is_collected(work.obj):
            return "its owner is unknown here, as after a restore"
        cluster = cluster_of(work.obj)
        if await self.fleet.find(work, cluster) is None and await self.fleet.is_gone(cluster):
            return "its Cluster is gone"
        return None

    async def _is_collected(self, proxy: Json) -> bool:
        """A HelmChartProxy that is deleted outlasts its proxies. So this is the garbage collector,
        which has met a UID from another cluster."""
        owner = controller_of(proxy)
        if owner.get("kind") != names.CHART_PROXY.kind:
            return False
        key = Key(Key.of(proxy).namespace, owner["name"])
        parent = await self.manager.client.get(names.CHART_PROXY, key)
        return parent is None or parent["metadata"]["uid"] != owner["uid"]

    def _require_sole_owner(self, this: Visit) -> None:
        work = this.work
        first = in_order_of_right([work.obj, *self._sharing_release(this)])[0]
        if first is not work.obj:
            work.follow(Stored(self.resource.ref(Key.of(first))))
            other = chart_proxy_of(first) or Key.of(first)
            cause = f"'{other}' has the release '{this.spec.release_name}' on this cluster already"
            fix = "remove one of the two, or give it another spec.releaseName"
            raise ProblemError(Problem("two-owners", cause, fix))

    def _require_handover(self, this: Visit) -> None:
        """An uninstall under way would take along what this one installs."""
        for other in self._sharing_release(this, leaving=True):
            if names.RELEASE_PROXY_FINALIZER in finalizers_of(other):
                key = Key.of(other)
                this.work.follow(Stored(self.resource.ref(key)))
                # It stops once it sees that there is an heir.
                self.queue.add(key)
                what = f"HelmReleaseProxy '{key}' has yet to let go of the release"
                raise ProblemError(conditions.pending(what))

    def _may_reach(self, proxy: Json) -> bool:
        return may_name(self._settings, Key.of(proxy), cluster_of(proxy))

    def _on_same_cluster(self, this: Visit) -> Iterator[Json]:
        """A stranger's word does not count, or a tenant could keep another's release alive."""
        return filter(self._may_reach, self._proxies.among(OnCluster(cluster_of(this.work.obj))))

    def _sharing_release(self, this: Visit, *, leaving: bool = False) -> list[Json]:
        name = this.spec.release_name
        return [
            each
            for each in self._on_same_cluster(this)
            if name
            and each["spec"].get("releaseName") == name
            and _namespace_of(each) == this.spec.release_namespace
            and Key.of(each) != this.work.key
            and is_deleting(each) == leaving
        ]

    def _neighbours(self, this: Visit) -> list[Json]:
        """Those of other add-ons, whose releases go to the same namespace."""
        ours = chart_proxy_of(this.work.obj)
        return [
            each
            for each in self._on_same_cluster(this)
            if _namespace_of(each) == this.spec.release_namespace
            and (ours is None or chart_proxy_of(each) != ours)
        ]


def _with_fixes(work: Work, problem: Problem) -> Problem:
    problem = deeds.in_our_terms(problem)
    return problem.or_else(_LET_GO) if is_deleting(work.obj) else problem


def _namespace_of(proxy: Json) -> str:
    return proxy["spec"].get("namespace") or "default"
