"""A ClusterResourceSet on each cluster, from the bindings, its status and its resources.

Cluster API's own controller tells hardly any cause, so the resources are looked at here too.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from trimtab.api.addons import names
from trimtab.api.addons.bindings import Records, bound_sets, is_due, records_of
from trimtab.api.addons.clusters import kubeconfig_secret, uninitialised
from trimtab.api.addons.sets import ClusterResourceSetSpec, ResourceRef, empty_selector, selected_by
from trimtab.api.addons.standing import UNREACHABLE, UPSTREAMS, current, told_by
from trimtab.api.fields import decode_spec
from trimtab.api.meta import Json, Key, Ref, is_deleting
from trimtab.diagnosis.fleet.cells import Cell, Column, Standing, at_work, is_of_cluster
from trimtab.diagnosis.fleet.selection import no_match
from trimtab.diagnosis.scene import Scene
from trimtab.diagnosis.warnings import standing_warnings
from trimtab.formats.loose import entries, text
from trimtab.problem import Problem, ProblemError, listing
from trimtab.render.addons.manifests import digest_of, objects_of, values_of, wrong_type

OUTDATED = "addon-outdated"

_MISSING = "config-not-found"
_WRONG_TYPE = "addon-secret-type"
_SEE_LOG = "Cluster API tells why only in the log of its controller, capi-controller-manager"


class _Holder(NamedTuple):
    # Empty where it was not read.
    digest: str = ""
    fault: Problem | None = None


def holders_of(resource_set: Json) -> list[Ref]:
    """Its ConfigMaps and Secrets."""
    namespace, listed = Key.of(resource_set).namespace, entries(resource_set, "spec.resources")
    return [Ref("", text(each, "kind"), namespace, text(each, "name")) for each in listed]


def set_column(obj: Json, scene: Scene) -> Column:
    ref, spec = Ref.of(obj), decode_spec(obj, ClusterResourceSetSpec)
    column, (whole, by_cluster) = Column(ref), told_by(obj)
    holders = {each: _holder(each, obj, scene) for each in spec.resources}
    bound = {
        Key.of(each).name: records_of(each, ref.name)
        for each in scene.all_of(names.BINDING)
        if Key.of(each).namespace == ref.namespace and ref.name in bound_sets(each)
    }
    chosen, clusters = {*bound, *by_cluster}, scene.all_of(names.CLUSTER)
    if scene.covers(names.CLUSTER.ref(ref.key)):
        chosen = {Key.of(e).name for e in selected_by(spec, ref.namespace, clusters)}
        if not chosen and not is_deleting(obj):
            selector = spec.cluster_selector
            column.note(empty_selector(spec) or no_match(selector, ref.namespace, clusters))
    for name in sorted({*chosen, *bound, *by_cluster}):
        key, records = Key(ref.namespace, name), bound.get(name, {})
        cluster, told = scene.everything.get(names.CLUSTER.ref(key)), by_cluster.get(name)
        cell = _by_records(spec, holders, records)
        if is_deleting(obj) or name not in chosen:
            is_leaving = is_deleting(obj) or told is not None
            standing = Standing.REMOVING if is_leaving else Standing.KEPT
            cell = replace(cell, standing=standing, problems=()).beset_by(*filter(None, [told]))
        elif not scene.covers(names.BINDING.ref(key)):
            cell = _by_status_alone(obj, told or whole)
        elif due := list(_due(spec, holders, records)):
            found = _obstacles(due, holders, records, told or whole, cluster)
            cell = cell.beset_by(*found)
        else:
            cell = cell.beset_by(*filter(None, [told]))
        column.cells[name] = cell.unless_paused(obj, cluster)
    shown = [each for cell in column.cells.values() for each in cell.problems]
    is_explained = any(each.standing is Standing.FAILED for each in column.cells.values())
    is_awaited = any(each.code == names.CLUSTER_PENDING for each in shown)
    if whole and not (is_explained or (is_awaited and whole.code == UPSTREAMS)):
        column.note(whole)
    codes = {each.code for each in (*shown, *column.problems)}
    faults = (each.fault for each in holders.values() if each.fault)
    column.note(*(each.as_warning() for each in faults if each.code not in codes))
    column.note(*(each for each in standing_warnings(obj) if each.code != _MISSING))
    return column


def _holder(resource: ResourceRef, resource_set: Json, scene: Scene) -> _Holder:
    ref = Ref("", resource.kind, Key.of(resource_set).namespace, resource.name)
    named = f"{ref.kind} '{ref.key}'"
    if (obj := scene.everything.get(ref)) is None:
        told = (each for each in standing_warnings(resource_set) if each.code == _MISSING)
        if not scene.covers(ref) and not any(named in each.message for each in told):
            return _Holder()
        fix = f"create it in namespace {ref.namespace}, or take it out of spec.resources"
        return _Holder(fault=Problem(_MISSING, f"{named} not found", fix, str(ref)))
    if fault := wrong_type(obj):
        return _Holder(fault=fault)
    try:
        objects_of(obj)
    except ProblemError as error:
        fault = error.problem.within(named).without_file()
    return _Holder(digest_of(values_of(obj)), fault)


def _by_records(
    spec: ClusterResourceSetSpec, holders: dict[ResourceRef, _Holder], records: Records
) -> Cell:
    applied = [each for each in holders if records.get(each, {}).get("applied")]
    known = [each for each in applied if holders[each].digest]
    changed = [each for each in known if records[each].get("hash") != holders[each].digest]
    is_current = None if len(known) < len(applied) else True
    if changed or len(applied) < len(holders):
        is_current = False
    cell = Cell(Standing.READY, is_current=is_current, applied=(len(applied), len(holders)))
    if not changed or spec.strategy != "ApplyOnce":
        return cell
    cause = f"{listing(changed)} changed after it was applied, and the strategy is ApplyOnce"
    fix = "to deliver changes, make a set with `strategy: Reconcile`"
    return replace(cell, problems=(Problem(OUTDATED, cause, fix, severity="warning"),))


def _by_status_alone(obj: Json, told: Problem | None) -> Cell:
    if told or current(obj, names.RESOURCES_APPLIED):
        return Cell(Standing.READY).beset_by(*filter(None, [told]))
    return Cell(Standing.READY).beset_by(at_work("not applied yet"))


def _due(
    spec: ClusterResourceSetSpec, holders: dict[ResourceRef, _Holder], records: Records
) -> Iterator[ResourceRef]:
    for resource, (digest, _) in holders.items():
        follows = spec.strategy == "Reconcile" and bool(digest)
        if is_due(records.get(resource), digest, follows_changes=follows):
            yield resource


def _obstacles(
    due: Sequence[ResourceRef],
    holders: dict[ResourceRef, _Holder],
    records: Records,
    told: Problem | None,
    cluster: Json | None,
) -> list[Problem]:
    # One Secret of the wrong type stops them all.
    faults = [
        fault
        for resource, (_, fault) in holders.items()
        if fault and (resource in due or fault.code == _WRONG_TYPE)
    ]
    if told and told.code != UPSTREAMS:
        is_known = told.code in (each.code for each in faults) and not is_of_cluster(told)
        return faults if is_known else [told, *faults]
    sound = [each for each in due if not holders[each].fault]
    if not sound or any(each.code == _WRONG_TYPE for each in faults):
        return faults
    if cluster and (pending := uninitialised(cluster)):
        return [*faults, pending]
    if told:
        return [*faults, _guess(sound, records, cluster)]
    return [*faults, at_work(f"{listing(sound)} not applied yet")]


def _guess(due: Sequence[ResourceRef], records: Records, cluster: Json | None) -> Problem:
    """Upstream keeps a record of each attempt, and makes none without a connection."""
    probe = current(cluster or {}, "RemoteConnectionProbe")
    if cluster and probe.get("status") == "False":
        secret = kubeconfig_secret(Key.of(cluster)).name
        cause = f"Cluster API cannot reach the cluster: {text(probe, 'message') or 'no answer'}"
        return Problem(UNREACHABLE, cause, f"see that it runs, and the Secret {secret}")
    if tried := [each for each in due if each in records and not records[each].get("applied")]:
        cause = f"{listing(tried)} could not be applied: the cluster refused it, or did not answer"
        return Problem(UPSTREAMS, cause, _SEE_LOG)
    cause = f"{listing(due)} was not tried: most often, the cluster cannot be reached"
    return Problem(UPSTREAMS, cause, _SEE_LOG)
