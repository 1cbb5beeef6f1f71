"""A HelmChartProxy on each cluster, from its status and from its HelmReleaseProxies."""

from collections.abc import Sequence
from dataclasses import replace

from trimtab.api.addons import names
from trimtab.api.addons.clusters import selected, uninitialised
from trimtab.api.addons.proxies import HelmChartProxySpec, cluster_of
from trimtab.api.addons.standing import is_seen, is_settled, is_wait, told_by
from trimtab.api.fields import decode_spec
from trimtab.api.meta import Json, Key, Ref, annotations_of, is_deleting
from trimtab.diagnosis.deletions import stuck_deletion
from trimtab.diagnosis.fleet.cells import Cell, Column, Standing, at_work
from trimtab.diagnosis.fleet.selection import no_match
from trimtab.diagnosis.messages import without_login
from trimtab.diagnosis.scene import Scene
from trimtab.diagnosis.warnings import standing_warnings
from trimtab.formats.loose import entries, number, text


def release_cell(release: Json, scene: Scene) -> Cell:
    cluster = scene.everything.get(names.CLUSTER.ref(cluster_of(release)))
    told, is_ready = told_by(release).whole, is_settled(release)
    # Upstream does not say which version it has chosen.
    version = annotations_of(release).get(names.CHART_VERSION)
    cell = Cell(
        Standing.READY,
        is_current=is_ready,
        release=Ref.of(release),
        version=version or text(release, "spec.version") * is_ready,
        revision=number(release, "status.revision"),
    )
    if told:
        told = replace(told, message=without_login(told.message))
        if told.code == names.CLUSTER_PENDING and cluster:
            told = uninitialised(cluster) or told
    if is_deleting(release):
        stuck = stuck_deletion(release)
        if told and (not is_wait(told) or (stuck and told.code == names.CLUSTER_PENDING)):
            told = replace(told.within("the release cannot be uninstalled"), code="deletion-stuck")
        else:
            told = stuck or told
        cell = replace(cell, standing=Standing.REMOVING)
        cell = cell.beset_by(told or at_work("being uninstalled"))
    elif told or not is_ready:
        doing = "being reconciled" if is_seen(release) else "no controller has taken it up yet"
        cell = cell.beset_by(told or at_work(doing))
    return cell.unless_paused(release, cluster)


def chart_column(obj: Json, releases: Sequence[Json], scene: Scene) -> Column:
    ref, spec = Ref.of(obj), decode_spec(obj, HelmChartProxySpec)
    column, clusters = Column(ref), scene.all_of(names.CLUSTER)
    # What it says of its releases, they say better.
    sees_releases = scene.covers(names.RELEASE_PROXY.ref(ref.key))
    whole, by_cluster = told_by(obj, *[names.SPECS_UP_TO_DATE] * sees_releases)
    chosen = {text(each, "name") for each in entries(obj, "status.matchingClusters")}
    if scene.covers(names.CLUSTER.ref(ref.key)):
        matching = selected(spec.cluster_selector, ref.namespace, clusters)
        chosen = {Key.of(each).name for each in matching if not is_deleting(each)}
        if not matching and not is_deleting(obj):
            column.note(no_match(spec.cluster_selector, ref.namespace, clusters))
    if is_deleting(obj):
        chosen = set()
    # Of two for one cluster, the one that is leaving gives way.
    ordered = sorted(releases, key=is_deleting, reverse=True)
    present = {cluster_of(each).name: each for each in ordered}
    for name in sorted({*chosen, *present, *by_cluster}):
        cluster = scene.everything.get(names.CLUSTER.ref(Key(ref.namespace, name)))
        told = by_cluster.get(name)
        if release := present.get(name):
            cell = _as_wanted(release_cell(release, scene), release, spec, name in chosen)
            # A wait in the release's own status says more.
            if told and (cell.is_well or not is_wait(told)):
                cell = replace(cell, is_current=False).beset_by(told)
        elif not sees_releases and not told and is_seen(obj) and not whole:
            cell = Cell(Standing.READY)
        else:
            pending = uninitialised(cluster) if cluster else None
            told = told or whole or pending or at_work("not installed yet")
            cell = Cell(Standing.READY, is_current=False).beset_by(told)
        column.cells[name] = cell.unless_paused(obj, cluster)
    if whole and (not is_wait(whole) or column.is_well):
        column.note(whole)
    column.note(*standing_warnings(obj))
    return column


def _as_wanted(cell: Cell, release: Json, spec: HelmChartProxySpec, is_chosen: bool) -> Cell:
    """A release that is Ready may have yet to hear of a change in its HelmChartProxy."""
    if not cell.is_well:
        return cell
    if not is_chosen:
        if spec.installs_once:
            return replace(cell, standing=Standing.KEPT, problems=())
        return replace(cell, standing=Standing.REMOVING).beset_by(at_work("to be uninstalled"))
    if text(release, "spec.version") == spec.version:
        return cell
    cell = replace(cell, is_current=False)
    upgrade = at_work(f"to be upgraded to {spec.version or 'the latest version'}")
    return cell if spec.installs_once else cell.beset_by(upgrade)
