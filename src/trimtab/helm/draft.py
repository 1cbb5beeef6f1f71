"""The next revision of a release, rendered and checked but not yet stored.

A failure here leaves the release as it was, and so uses up no retry.
"""

from collections import Counter
from dataclasses import dataclass, field, replace

import msgspec

from trimtab.api.core import NAMESPACE
from trimtab.api.meta import Json, Key, Ref
from trimtab.apply import refusals
from trimtab.apply.changes import ObjectError, settle
from trimtab.apply.inventory import Inventory
from trimtab.formats import yaml
from trimtab.formats.chart import Chart
from trimtab.formats.values import merge
from trimtab.helm.crds import apply_crds
from trimtab.helm.hooks import hook_objects, hooks_for
from trimtab.helm.ownership import is_stand_in, release_named_by
from trimtab.helm.record import Hook, Info, Record, State, now
from trimtab.helm.release import Release, inventory_of
from trimtab.helm.storage import Head, Revision, in_effect
from trimtab.helm.wish import Wish
from trimtab.kube.errors import ApiError
from trimtab.problem import Problem
from trimtab.render.helm.crds import crds_of
from trimtab.render.helm.release import render


@dataclass(frozen=True, slots=True)
class Draft:
    revision: Revision
    objects: list[Json] = field(repr=False)
    # The chart's CRDs, which are in no manifest.
    crds: Inventory = field(default_factory=dict)
    warnings: tuple[Problem, ...] = ()


async def draft_release(release: Release, heads: list[Head], wish: Wish) -> Draft:
    upgrade = wish.action == "upgrade"
    last = await release.storage.read(heads[-1]) if upgrade else None
    server_side = wish.server_side
    if server_side is None:
        server_side = last is None or last.record.server_side
    if upgrade and wish.preserve_values:
        current = await release.storage.read((in_effect(heads) or heads[-1:])[0])
        wish = on_top_of(current.record, wish)

    crds = crds_of(wish.chart, wish.values)
    await apply_crds(release, crds, wish.crds, wish.post.labels, server_side=server_side)
    version = heads[-1].version + 1 if heads else 1
    rendered = await render(wish.request(release.key, version), release.target.client)
    objects = await release.placed(rendered.objects)
    started = now()
    record = Record(
        name=release.key.name,
        namespace=release.key.namespace,
        version=version,
        info=Info(
            status=f"pending-{wish.action}",
            description="Preparing upgrade" if upgrade else "Initial install underway",
            first_deployed=last.record.info.first_deployed if last else started,
            last_deployed=started,
            notes=rendered.notes,
        ),
        chart=msgspec.Raw(rendered.chart),
        config=rendered.config or None,
        manifest=rendered.manifest,
        hooks=msgspec.convert(rendered.hooks, list[Hook]),
        apply_method="ssa" if server_side else "csa",
    )
    _check_unique(objects)
    await _check_kinds(release, objects)
    if not wish.take_ownership:
        await _check_ownership(release, objects)
    if not upgrade:
        await _ensure_namespace(release, record, objects, create=wish.create_namespace)
    revision = Revision(record, last.labels if last else {})
    return Draft(revision, objects, inventory_of(await release.placed(crds)), rendered.warnings)


async def draft_rollback(
    release: Release, heads: list[Head], to: Head, server_side: bool | None
) -> Draft:
    """`server_side` defaults to the method of the revision that is restored."""
    earlier = await release.storage.read(to)
    old = earlier.record
    server_side = old.server_side if server_side is None else server_side
    record = msgspec.structs.replace(
        old,
        version=heads[-1].version + 1,
        info=Info(
            status=State.PENDING_ROLLBACK,
            description=f"Rollback to {old.version}",
            first_deployed=old.info.first_deployed,
            last_deployed=now(),
            notes=old.info.notes,
        ),
        apply_method="ssa" if server_side else "csa",
    )
    return Draft(Revision(record, earlier.labels), await release.objects(record.manifest))


def on_top_of(current: Record, wish: Wish) -> Wish:
    """As `helm upgrade --reuse-values`, which keeps the old chart's defaults too."""
    written = yaml.load(wish.chart.files.get("values.yaml", b""), file="values.yaml")
    defaults = merge(written if isinstance(written, dict) else {}, current.chart_defaults)
    files = {**wish.chart.files, "values.yaml": msgspec.json.encode(defaults)}
    values = merge(current.config or {}, wish.values)
    return replace(wish, chart=Chart.from_files(files), values=values)


def _check_unique(objects: list[Json]) -> None:
    """The renderer could not tell, if only one of the two names its namespace."""
    for ref, count in Counter(map(Ref.of, objects)).most_common(1):
        if count > 1:
            problem = Problem(
                "chart-output-duplicate", f"the chart renders {ref} twice", "keep one"
            )
            raise ObjectError(ref, problem)


async def _check_kinds(release: Release, objects: list[Json]) -> None:
    discovery = release.target.cluster.discovery
    for obj in objects:
        if await discovery.find(obj["apiVersion"], obj["kind"]):
            continue
        ref = Ref.of(obj)
        other = await discovery.find_any(ref.group, ref.kind)
        fix = (
            f"the cluster serves it as {other.api_version}: use a chart version that does"
            if other
            else "put its CRD in the chart's crds/ folder, or deliver it first and use dependsOn"
        )
        message = f'{ref}: no matches for kind "{ref.kind}" in version "{obj["apiVersion"]}"'
        raise ObjectError(ref, Problem("kind-unknown", message, fix))


async def _check_ownership(release: Release, objects: list[Json]) -> None:
    target = release.target

    async def check(obj: Json) -> None:
        ref = Ref.of(obj)
        resource = await target.cluster.discovery.find(obj["apiVersion"], ref.kind)
        live = resource and await target.client.get(resource, ref.key)
        if live and (owner := release_named_by(live)) != release.key and not is_stand_in(live):
            whose = f"the Helm release '{owner}'" if owner else "no Helm release"
            problem = Problem(
                "object-not-ours",
                f"{ref} exists and cannot be imported into the current release: it belongs to"
                f" {whose}",
                "remove it from one of the two, or turn disableTakeOwnership off to take it over",
            )
            raise ObjectError(ref, problem)

    _, errors = await settle(map(check, objects))
    if errors:
        raise refusals.first_of(errors)


async def _ensure_namespace(
    release: Release, record: Record, objects: list[Json], *, create: bool
) -> None:
    client, name = release.target.client, release.key.namespace
    ref = NAMESPACE.ref(Key("", name))
    try:
        if await client.get(NAMESPACE, ref.key):
            return
    except ApiError as error:
        # An account that is confined to its namespace cannot ask, and has no need to.
        if error.forbidden:
            return
        raise
    if create:
        metadata = {"name": name, "labels": {"name": name}}
        namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}
        await client.apply(NAMESPACE, namespace, release.field_manager)
        return
    refs = list(map(Ref.of, objects))
    first = [
        Ref.of(obj)
        for hook in hooks_for("pre-install", record.hooks)
        for obj in await hook_objects(release, record, "pre-install", hook)
    ]
    # A hook that runs elsewhere may be what creates it.
    may_come = ref in (*refs, *first) or any(each.namespace not in ("", name) for each in first)
    if not may_come and any(each.namespace == name for each in refs):
        problem = Problem(
            "namespace-not-found",
            f'namespaces "{name}" not found',
            "create it, or set install.createNamespace: true, which creates a targetNamespace",
        )
        raise ObjectError(ref, problem)
