"""Add-ons and their Clusters, as `up` sees them: the findings of `why`, and what a sandbox adds."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from trimtab.api.addons import names
from trimtab.api.addons.clusters import kubeconfig_secret
from trimtab.api.addons.proxies import chart_proxy_of, cluster_of
from trimtab.api.addons.standing import ADDONS
from trimtab.api.core import CONFIG_MAP, SECRET
from trimtab.api.meta import HELD_BACK, Json, Key, Ref, annotations_of, is_deleting
from trimtab.diagnosis.addons import examine_fleet, warnings_in
from trimtab.diagnosis.causes import Cause
from trimtab.diagnosis.findings import Finding, State, failed, waiting
from trimtab.diagnosis.fleet.cells import Column, Standing
from trimtab.diagnosis.fleet.grid import Fleet, fleet_of
from trimtab.diagnosis.relations import Objects, is_a, maker_of
from trimtab.diagnosis.scene import EVERYWHERE, Scene
from trimtab.formats.loose import text
from trimtab.problem import Problem, listing
from trimtab.runtime.manager import Manager
from trimtab.sandbox.up.settling import ARRIVALS
from trimtab.sandbox.workloads import flag_for

FLEET_KINDS = (*ADDONS, names.CLUSTER)
NO_WORKLOAD = "cluster-without-workload"

# Watched only once there is an add-on or a Cluster.
_BESIDE = (names.BINDING, CONFIG_MAP, SECRET)


@dataclass(frozen=True, slots=True)
class FleetView:
    findings: dict[Ref, Finding] = field(default_factory=dict)
    warnings: list[Cause] = field(default_factory=list)


def look_at_fleet(manager: Manager, objects: Objects) -> FleetView:
    ours = {ref: obj for ref, obj in objects.items() if is_a(ref, *FLEET_KINDS)}
    if not ours:
        return FleetView()
    stores = {each: manager.store(each) for each in _BESIDE}
    if not all(each.synced.is_set() for each in stores.values()):
        return FleetView(dict.fromkeys(ours, Finding(State.WORKING)))
    beside = {kind.ref(k): obj for kind, each in stores.items() for k, obj in each.items.items()}
    listed = frozenset((each.group, each.kind, EVERYWHERE) for each in (*FLEET_KINDS, *_BESIDE))
    view = view_of(Scene(ours | beside, listed))
    return FleetView({ref: view.findings[ref] for ref in ours}, view.warnings)


def view_of(scene: Scene) -> FleetView:
    """What keeps every add-on from a cluster is told once, as that Cluster's."""
    fleet = fleet_of(scene)
    barred = dict(_barred(fleet, scene))
    waits = {column.addon: _take_out(column, barred) for column in fleet.columns}
    findings = {ref: each.finding for ref, each in examine_fleet(fleet, scene).items()}
    findings |= {ref: failed(problem) for ref, problem in barred.items()}
    for column in fleet.columns:
        if column.addon in findings:
            findings[column.addon] = _of_addon(column, findings[column.addon], waits[column.addon])
    for obj in scene.all_of(names.RELEASE_PROXY):
        ref, cluster = Ref.of(obj), names.CLUSTER.ref(cluster_of(obj))
        if findings[ref].state is State.READY:
            findings[ref] = Finding(State.READY, _release_of(obj))
        elif cluster in barred:
            findings[ref] = waiting((cluster,))
        elif _may_mend(obj, findings[ref]):
            findings[ref] = Finding(State.WORKING, "trying again")
    # A pause is left alone, like any suspension.
    paused = (ref for ref, each in findings.items() if each.state is State.SUSPENDED)
    findings |= dict.fromkeys(paused, Finding(State.SUSPENDED))
    warnings = [Cause(each, [c.addon]) for c in fleet.columns for each in warnings_in(c)]
    return FleetView(findings, warnings)


def parent_of(ref: Ref, objects: Objects) -> Ref | None:
    proxy = chart_proxy_of(objects[ref]) if is_a(ref, names.RELEASE_PROXY) else None
    if proxy and names.CHART_PROXY.ref(proxy) in objects:
        return names.CHART_PROXY.ref(proxy)
    return maker_of(ref, objects)


def _barred(fleet: Fleet, scene: Scene) -> Iterator[tuple[Ref, Problem]]:
    for column in fleet.columns:
        for name, cell in column.cells.items():
            cluster = names.CLUSTER.ref(Key(column.addon.namespace, name))
            yield from ((cluster, each) for each in cell.problems if each.code == HELD_BACK)
    for obj in scene.all_of(names.CLUSTER):
        secret = kubeconfig_secret(key := Key.of(obj))
        if SECRET.ref(secret) not in scene.everything and not is_deleting(obj):
            cause = f"Cluster {key} has no control plane, since Cluster API cannot run here"
            fix = f"pass {flag_for(key)} to start one, or bring the Secret {secret.name}"
            yield Ref.of(obj), Problem(NO_WORKLOAD, cause, fix)


def _take_out(column: Column, barred: dict[Ref, Problem]) -> tuple[Ref, ...]:
    """Drops its cells on barred clusters, and returns those that it waits for."""
    here = (each for each in barred if each.namespace == column.addon.namespace)
    cells = {each: column.cells.pop(each.name, None) for each in sorted(here)}
    return tuple(each for each, cell in cells.items() if cell and not cell.is_well)


def _of_addon(column: Column, finding: Finding, barred: tuple[Ref, ...]) -> Finding:
    waits = (*finding.waits_for, *barred)
    if finding.state not in (State.READY, State.WAITING):
        return finding._replace(waits_for=waits)
    if waits:
        return waiting(waits)
    served = [name for name, cell in column.cells.items() if cell.standing is Standing.READY]
    return Finding(State.READY, f"on {listing(served) or 'no cluster'}")


def _may_mend(proxy: Json, finding: Finding) -> bool:
    """While it tries again, its conditions still tell of the last failure."""
    lacked = any(each.code in ARRIVALS for each in finding.problems)
    return lacked and text(proxy, "status.status").startswith("pending-")


def _release_of(proxy: Json) -> str:
    version = annotations_of(proxy).get(names.CHART_VERSION, "")
    return f"{text(proxy, 'spec.chartName')}@{version}".removesuffix("@")
