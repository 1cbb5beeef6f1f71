"""What a HelmRelease would make of the cluster: nothing, an upgrade, or an install."""

import asyncio
from dataclasses import replace

from trimtab.api.meta import Json, Ref
from trimtab.api.releases import HelmReleaseSpec
from trimtab.apply.client_side import ClientSide
from trimtab.apply.ignore import IgnoreRules
from trimtab.apply.owner import OwnerByName
from trimtab.apply.planner import Options, Planner
from trimtab.formats import loose
from trimtab.helm.draft import on_top_of
from trimtab.helm.ownership import TAKEOVER, DriftOwner, stamped
from trimtab.helm.record import Record, State
from trimtab.helm.release import Release, inventory_of
from trimtab.helm.versions import is_same_release
from trimtab.helm.wish import Wish, wish_of
from trimtab.preview.charts.capabilities import custom_apis_named
from trimtab.preview.charts.items import crd_items, rendered_items
from trimtab.preview.diff.live.standing import Standing, Stored
from trimtab.preview.diff.live.trial import Trials, with_live_values
from trimtab.preview.diff.model import Id, Maker, Member, Role
from trimtab.preview.diff.noise import (
    RANDOM,
    RENEWED,
    count_marks,
    filled,
    has_random_pods,
    let_time_pass,
    marked_all,
    may_equal,
)
from trimtab.preview.diff.releases import move_of
from trimtab.preview.diff.shapes import closed, comparable, opened
from trimtab.preview.model import Item, ReleaseUnit
from trimtab.render.helm import digests
from trimtab.render.helm.release import render
from trimtab.render.helm.request import Capabilities, Request
from trimtab.render.kustomize.origins import identity


class Upgrade:
    """For one release, whose chart and values are known."""

    def __init__(self, unit: ReleaseUnit, maker: Maker, standing: Standing, trials: Trials) -> None:
        assert unit.spec
        assert unit.request
        assert maker.release
        self._unit, self._spec, self._request = unit, unit.spec, unit.request
        self._maker, self._installation = maker, maker.release
        self._standing, self._trials = standing, trials
        self._before = standing.side.makers.get(maker.id)
        self._release: Release = standing.release(maker.release)

    async def try_it(self) -> int:
        """Fills in the maker's members. Returns how many random values were left out."""
        moves = move_of(self._before, self._maker)
        stored = None if moves else await self._standing.stored(self._installation)
        wish = self._wish(stored.newest if stored else None)
        status = self._before.manifest.get("status") if self._before else None
        is_due = not stored or _is_outdated(self._spec, wish, stored.newest, status or {})
        by_commit = self._spec.chart and self._spec.chart.spec.reconcile_strategy == "Revision"
        if stored and not (is_due or by_commit):
            self._maker.members = await self._at_rest(stored)
            return 0
        request = wish.request(self._release.key, stored.newest.version + 1 if stored else 1)
        request = replace(request, capabilities=await self._coming_capabilities())
        items = await self._render(request)
        random = await self._steady(items, request, stored) if stored else {}
        self._maker.members = await self._try_all(items, wish, stored)
        for ref, member in self._maker.members.items():
            if is_due and has_random_pods(random.get(ref, {})):
                member.renewal = RENEWED
        return sum(map(count_marks, random.values()))

    def _wish(self, record: Record | None) -> Wish:
        chart, values, key = self._request.chart, self._request.values, self._unit.ref.key
        if record is None:
            return wish_of(key, self._spec, "install", chart, values, self._request.offline)
        version = record.chart_name.version
        # A commit's hash in the version is not known before the commit is made.
        is_pinned = "+" in chart.version and "+" in version and not self._unit.chart_folder
        if is_same_release(chart.version, version) and not is_pinned:
            chart = chart.with_version(version)
        values, taken = with_live_values(values, record.config, self._unit.stand_ins, {})
        self._maker.secrets |= taken
        wish = wish_of(key, self._spec, "upgrade", chart, values, self._request.offline)
        return on_top_of(record, wish) if wish.preserve_values else wish

    async def _at_rest(self, stored: Stored) -> dict[Ref, Member]:
        objects = [each[-1] for each in stored.declared.values()]
        drift, release = self._spec.drift_detection, self._release
        if drift.mode != "enabled":
            return await self._standing.members(inventory_of(objects))
        client_side = None if stored.newest.server_side else ClientSide()
        options = Options(
            ignore=IgnoreRules(drift.ignore), forgiving=False, client_side=client_side
        )
        owner = DriftOwner(release.group, release.field_manager, release.key)
        planner = Planner(release.target, owner, options)
        repairs = (
            self._trials.run(
                planner, self._maker, item, stamped(item.obj, release.key), repair=True
            )
            for item in (Item(obj, Ref.of(obj), self._unit) for obj in objects)
        )
        return dict(await asyncio.gather(*repairs))

    async def _coming_capabilities(self) -> Capabilities | None:
        """None unless the chart asks for an API that the repository has and the cluster lacks."""
        given, discovery = self._request.capabilities, self._release.target.cluster.discovery
        named = custom_apis_named(self._request.chart, self._request.values)
        apis = {each: each.split("/")[:2] for each in named}
        versions = {group: await discovery.versions(group) for group in dict(apis.values())}
        served = {each for each, (group, version) in apis.items() if version in versions[group]}
        if given is None or (named - served).isdisjoint(given.api_versions):
            return None
        return replace(given, api_versions=tuple(sorted({*given.api_versions, *served})))

    async def _render(self, request: Request) -> list[Item]:
        # Helm takes its capabilities from a cluster or from us, and never from both.
        client = None if request.capabilities else self._release.target.client
        rendered = await render(request, client)
        items = [*crd_items(self._unit, request), *rendered_items(self._unit, self._spec, rendered)]
        await self._release.placed([item.obj for item in items])
        return [replace(item, ref=identity(item.obj)) for item in items]

    async def _steady(self, items: list[Item], request: Request, stored: Stored) -> dict[Ref, Json]:
        """Give each random value the one that the stored revision has in its place. Returns the
        objects that have any, marked."""
        await let_time_pass(request.chart)
        again = (opened(item.obj) for item in await self._render(request))
        marked = marked_all([opened(item.obj) for item in items], again)
        earlier = {ref: each[-1] for ref, each in stored.declared.items()}
        earlier |= await self._hooks_of(stored.newest)
        random = {}
        for item, obj in zip(items, marked, strict=True):
            if not count_marks(obj):
                continue
            name = obj["metadata"]["name"]
            twins = (
                r for r in earlier if r[:3] == item.ref[:3] and may_equal(name, r.name, [RANDOM])
            )
            if twin := next(twins, None):
                item.obj = closed(filled(obj, opened(earlier[twin]), opened(item.obj), [RANDOM]))
                item.ref = twin
                random[twin] = obj
        return random

    async def _hooks_of(self, record: Record) -> dict[Ref, Json]:
        manifests = [await self._release.objects(hook.manifest) for hook in record.hooks]
        return {Ref.of(obj): obj for objects in manifests for obj in objects}

    async def _try_all(
        self, items: list[Item], wish: Wish, stored: Stored | None
    ) -> dict[Ref, Member]:
        release, spec = self._release, self._spec
        server_side = wish.server_side
        if server_side is None:
            server_side = stored is None or stored.newest.server_side
        given = spec.upgrade if stored else spec.install
        client_side = ClientSide(stored.declared, spec.upgrade.force) if stored else ClientSide()
        options = Options(
            takeover=TAKEOVER,
            forgiving=given.disable_open_api_validation,
            client_side=None if server_side else client_side,
        )
        owner = _Installer(release.group, release.field_manager, release.key)
        planner = Planner(release.target, owner, options)
        hooks = await self._hooks_of(stored.newest) if stored else {}

        async def try_one(item: Item) -> tuple[Ref, Member] | None:
            if item.is_hook:
                # A hook's object comes and goes, so the record has the only earlier version.
                if item.ref in hooks:
                    earlier = Member(comparable(hooks[item.ref]), Role.HOOK)
                    self._standing.side.present[Id(item.cluster, item.ref)] = earlier
                return item.ref, Member(comparable(item.obj), Role.HOOK)
            if not item.is_chart_crd:
                obj = stamped(item.obj, release.key)
                return await self._trials.run(planner, self._maker, item, obj)
            spared = wish.crds == "Create" and not server_side
            if wish.crds == "Skip" or (spared and await self._standing.member(item.ref, "v1")):
                return None
            return await self._trials.run(planner, self._maker, item, item.obj)

        return dict(filter(None, await asyncio.gather(*map(try_one, items))))


class _Installer(OwnerByName):
    """Helm obeys no directive, and never creates an object again."""

    def told(self, obj: Json | None, directive: str, value: str) -> bool:
        return False


def _is_outdated(spec: HelmReleaseSpec, wish: Wish, record: Record, status: Json) -> bool:
    """Whether the controller would make a new revision, even without a new commit."""
    post_rendering = (
        (digests.post_renderers_digest(spec.post_renderers), "observedPostRenderersDigest"),
        (digests.common_metadata_digest(spec.common_metadata), "observedCommonMetadataDigest"),
    )
    return (
        record.info.status != State.DEPLOYED
        or (record.chart_name.name, record.chart_name.version)
        != (wish.chart.name, wish.chart.version)
        or digests.config_digest(record.config) != digests.config_digest(wish.values)
        or any(digest != loose.text(status, name) for digest, name in post_rendering)
    )
