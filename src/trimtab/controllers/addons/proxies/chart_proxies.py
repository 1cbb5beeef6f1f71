"""One pass over a HelmChartProxy: one HelmReleaseProxy for each Cluster that it selects."""

import time
from collections import defaultdict
from dataclasses import dataclass, field

from trimtab.api.addons import names
from trimtab.api.addons.clusters import is_paused, selected
from trimtab.api.addons.proxies import HelmChartProxySpec, cluster_of, faults_in, was_installed
from trimtab.api.fields import decode_spec, idle_fields
from trimtab.api.meta import (
    Json,
    Key,
    annotations_of,
    controller_of,
    finalizers_of,
    if_unchanged,
    is_deleting,
)
from trimtab.apply.changes import settle
from trimtab.controllers.addons.base import AddonController
from trimtab.controllers.addons.charts import Charts
from trimtab.controllers.addons.fleet import ORPHAN_SECONDS, Fleet
from trimtab.controllers.addons.proxies import conditions, specs
from trimtab.controllers.addons.proxies.index import OfChartProxy, ReleaseProxies
from trimtab.controllers.addons.proxies.values import Values
from trimtab.formats.timestamp import age
from trimtab.kube.errors import ApiError
from trimtab.problem import Problem, ProblemError
from trimtab.render.addons.values import ValuesRenderer
from trimtab.runtime.controller import triggers
from trimtab.runtime.manager import Manager
from trimtab.runtime.work import Work

_MAX_LABEL = 63
_LEAVE_RELEASE = {"metadata": {"annotations": {names.UNINSTALL: "false"}}}


@dataclass(slots=True)
class _Round:
    work: Work
    spec: HelmChartProxySpec
    # By the Cluster's name: why its HelmReleaseProxy is not as it should be, with the reason.
    obstacles: dict[str, tuple[str, Problem]] = field(default_factory=dict)


class ChartProxyController(AddonController):
    resource = names.CHART_PROXY
    finalizers = (names.CHART_PROXY_FINALIZER,)

    def __init__(
        self, manager: Manager, fleet: Fleet, charts: Charts, proxies: ReleaseProxies
    ) -> None:
        super().__init__(manager, fleet)
        self._charts = charts
        self._proxies = proxies
        self._renderer = ValuesRenderer()
        self._shard_keys = {each.key for each in manager.shard.requirements}
        self._values: dict[Key, Values] = {}

    async def run(self) -> None:
        # With half of them known, the others would be made again.
        await self._proxies.store.synced.wait()
        try:
            await super().run()
        finally:
            self._renderer.close()

    def forget(self, key: Key) -> None:
        if values := self._values.pop(key, None):
            values.close()

    async def reconcile(self, work: Work) -> float | None:
        work.follow(OfChartProxy(work.key))
        await self.hold(work, self.finalizers)
        if conditions.note_pause(work, is_paused(work.obj)):
            await work.save()
            return None
        if is_deleting(work.obj):
            return await self._finalize(work)
        reason = "InvalidSpec"
        try:
            this = _Round(work, decode_spec(work.obj, HelmChartProxySpec))
            work.warnings += idle_fields(work.obj, HelmChartProxySpec)
            conditions.note_faults(work, faults_in(this.spec))
            reason = "ClusterSelectionFailed"
            clusters = await self.fleet.clusters(work)
            matching = selected(this.spec.cluster_selector, work.key.namespace, clusters)
            work.status.set("matchingClusters", list(map(specs.reference_to, matching)))
            reason = "ValueParsingFailed"
            await self._distribute(this, clusters, matching)
        except ProblemError as error:
            conditions.fail(work, names.SPECS_UP_TO_DATE, reason, error.problem)
            await self.conclude(work)
            return self.retry_after(work.key, error.problem)
        conditions.sum_up(work, this.obstacles, self._by_cluster(work), matching)
        await self.conclude(work)
        self.rest(work.key, len(clusters))
        failures = (each for _, each in this.obstacles.values() if each.code not in names.PENDING)
        if (pause := self.retry_after(work.key, next(failures, None))) is not None:
            work.wake_at(time.monotonic() + pause)
        return work.look_again_in

    def _by_cluster(self, work: Work) -> dict[str, list[Json]]:
        found = defaultdict[str, list[Json]](list)
        for proxy in specs.in_order_of_right(self._proxies.among(OfChartProxy(work.key))):
            found[cluster_of(proxy).name].append(proxy)
        return dict(found)

    async def _distribute(self, this: _Round, clusters: list[Json], matching: list[Json]) -> None:
        work, present = this.work, self._by_cluster(this.work)
        by_name = {Key.of(each).name: each for each in clusters}
        wanted = {Key.of(each).name for each in matching}
        active = [each for each in matching if not (is_paused(each) or is_deleting(each))]
        if work.key not in self._values:
            self._values[work.key] = Values(self.manager, self._renderer)
        values = await self._values[work.key].of(work, this.spec.values_template, active)

        async def visit(name: str) -> None:
            first, *surplus = present.get(name) or [{}]
            reason = "HelmReleaseProxyCreationFailed"
            try:
                if first and not is_deleting(first):
                    first = await self._amend(
                        first, specs.adoption_of(first, work.obj, self._shard_keys)
                    )
                if name in values:
                    await self._provide(this, by_name[name], first, values[name])
                reason = "HelmReleaseProxyDeletionFailed"
                if name not in wanted:
                    await self._withdraw(this, by_name.get(name), first)
                for each in surplus:
                    await self._delete(each, leave_release=True)
            except ProblemError as error:
                # The watch will bring what we have not seen yet, and with it another pass.
                raced = isinstance(error, ApiError) and error.raced
                this.obstacles[name] = conditions.UPDATING if raced else (reason, error.problem)

        await settle(map(visit, sorted({*values, *present})))

    async def _provide(
        self, this: _Round, cluster: Json, proxy: Json, values: str | Problem
    ) -> None:
        work, spec, name = this.work, this.spec, Key.of(cluster).name
        if proxy and is_deleting(proxy):
            this.obstacles[name] = conditions.REINSTALLING
        elif proxy and spec.installs_once and was_installed(proxy):
            return
        elif isinstance(values, Problem):
            this.obstacles[name] = ("ValueParsingFailed", values)
        elif not proxy:
            new = specs.new_proxy(work.obj, spec, cluster, values, self._shard_keys)
            await self.manager.client.create(names.RELEASE_PROXY, new)
        elif specs.is_another_release(spec, proxy):
            # A slip of the pen must not cost the release that works.
            access = await self._charts.access(work, spec)
            access = await self._charts.with_authority(access, work, spec)
            await self._charts.load(await self._charts.find(work, spec, access))
            await self._uninstall(this, cluster, proxy)
            this.obstacles[name] = conditions.REINSTALLING
        else:
            await self._amend(proxy, specs.update_of(proxy, work.obj, values))

    async def _withdraw(self, this: _Round, cluster: Json | None, proxy: Json) -> None:
        if is_deleting(proxy):
            return
        if cluster is None:
            if (left := _time_for_cluster(proxy)) > 0:
                this.work.wake_at(time.monotonic() + left)
            # Should it appear after all, its release must still be there.
            elif await self.fleet.is_gone(cluster_of(proxy)):
                await self._delete(proxy, leave_release=True)
        elif not (this.spec.installs_once or is_paused(cluster) or is_deleting(cluster)):
            await self._uninstall(this, cluster, proxy)

    async def _uninstall(self, this: _Round, cluster: Json, proxy: Json) -> None:
        """Unless a watch is behind. It then brings another pass."""
        live = await self.manager.client.get(self.store.resource, this.work.key)
        is_current = live and triggers(live, self.requests) == triggers(
            this.work.obj, self.requests
        )
        if is_current and await self.fleet.is_current(cluster):
            await self._delete(proxy)

    async def _finalize(self, work: Work) -> float | None:
        obj, uid = work.obj, work.obj["metadata"]["uid"]
        # Those that the watch has yet to bring would be orphans, whose releases stay.
        selector = f"{names.PROXY_LABEL}={work.key.name}"
        # The server refuses to look for a label that none can have.
        selector = selector if len(work.key.name) <= _MAX_LABEL else names.PROXY_LABEL
        listed = await self.manager.client.list(names.RELEASE_PROXY, work.key.namespace, selector)
        ours = [each for each in listed if controller_of(each).get("uid") == uid]
        is_leaving = "orphan" in finalizers_of(obj) or names.DELETE_FOR_MOVE in annotations_of(obj)
        if is_leaving or not ours:
            await self.hold(work, ())
            return None
        _, errors = await settle(map(self._delete, ours))
        conditions.sum_up(work, {}, self._by_cluster(work), [])
        await self.conclude(work)
        self.rest(work.key, len(ours))
        return self.retry_after(work.key, errors[0].problem if errors else None)

    async def _amend(self, proxy: Json, patch: Json) -> Json:
        if not patch:
            return proxy
        client, patch = self.manager.client, if_unchanged(proxy, patch)
        written = await client.patch(names.RELEASE_PROXY, Key.of(proxy), patch, self.field_manager)
        self._proxies.store.absorb(written)
        return written

    async def _delete(self, proxy: Json, *, leave_release: bool = False) -> None:
        if is_deleting(proxy):
            return
        if leave_release:
            await self._amend(proxy, _LEAVE_RELEASE)
        uid = proxy["metadata"]["uid"]
        await self.manager.client.delete(names.RELEASE_PROXY, Key.of(proxy), uid=uid)


def _time_for_cluster(proxy: Json) -> float:
    """One from a backup has lost its status, and may be all that knows its release's name."""
    is_restored = was_installed(proxy) and not (proxy.get("status") or {}).get("revision")
    return ORPHAN_SECONDS - age(proxy["metadata"]["creationTimestamp"]) if is_restored else 0
