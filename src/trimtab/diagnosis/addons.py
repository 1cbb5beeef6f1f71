"""The findings of add-ons and Clusters, from the fleet's grid.

What would stop any add-on is the Cluster's fault, so that it is told once for all of them.
"""

from collections import defaultdict
from collections.abc import Iterator

from trimtab.api.addons import names
from trimtab.api.addons.clusters import is_paused, uninitialised
from trimtab.api.addons.proxies import cluster_of
from trimtab.api.meta import Key, Ref
from trimtab.diagnosis import commands
from trimtab.diagnosis.findings import SUSPENDED, Examined, Finding, State, failed, waiting
from trimtab.diagnosis.fleet.cells import Cell, Column, is_of_cluster, pause_of
from trimtab.diagnosis.fleet.charts import release_cell
from trimtab.diagnosis.fleet.grid import Fleet
from trimtab.diagnosis.fleet.sets import OUTDATED
from trimtab.diagnosis.scene import Scene
from trimtab.problem import Problem, listing


def examine_fleet(fleet: Fleet, scene: Scene) -> dict[Ref, Examined]:
    """Of each add-on and Cluster in the scene. Those that `fleet` leaves out count as Ready."""
    cells = {Ref.of(e): release_cell(e, scene) for e in scene.all_of(names.RELEASE_PROXY)}
    findings = {ref: _of_release(ref, cell, scene) for ref, cell in cells.items()}
    for kind in (names.CLUSTER_RESOURCE_SET, names.CHART_PROXY):
        findings |= dict.fromkeys(map(Ref.of, scene.all_of(kind)), Finding(State.READY))
    troubles: defaultdict[Ref, list[Problem]] = defaultdict(list)
    for column in fleet.columns:
        if column.addon in scene.everything:
            findings[column.addon] = _of_column(column, cells, scene)
        for name, cell in column.cells.items():
            cluster = names.CLUSTER.ref(Key(column.addon.namespace, name))
            troubles[cluster] += filter(is_of_cluster, cell.problems)
    for ref in {*map(Ref.of, scene.all_of(names.CLUSTER)), *troubles}:
        findings[ref] = _of_cluster(ref, troubles[ref], scene)
    for finding in list(findings.values()):
        for other in finding.waits_for:
            findings.setdefault(other, Finding(State.READY))
    return {ref: Examined(each, _command(ref)) for ref, each in findings.items()}


def warnings_in(column: Column) -> Iterator[Problem]:
    """Those that leave it Ready."""
    yield from (e for e in column.problems if e not in column.obstacles and e.code != SUSPENDED)
    well = {name: cell.problems for name, cell in column.cells.items() if cell.is_well}
    for problem, clusters in _shared(well).items():
        if problem.code != SUSPENDED:
            yield problem.within(f"Cluster {listing(clusters)}")
        elif is_of_cluster(problem):
            yield problem


def _command(ref: Ref) -> str:
    is_per_cluster = ref.kind in (names.CLUSTER.kind, names.RELEASE_PROXY.kind)
    return commands.describe(ref) if is_per_cluster else commands.fleet(ref)


def _of_cluster(ref: Ref, troubles: list[Problem], scene: Scene) -> Finding:
    obj = scene.everything.get(ref)
    if obj and is_paused(obj):
        return Finding(State.SUSPENDED, problems=(pause_of(obj),))
    if obj and (pending := uninitialised(obj)):
        troubles = [pending.as_warning()]
    # Each add-on has its own words for the same outage.
    distinct = {each.code: each for each in reversed(troubles)}
    return failed(*distinct.values()) if distinct else Finding(State.READY)


def _of_release(ref: Ref, cell: Cell, scene: Scene) -> Finding:
    obj = scene.everything[ref]
    if is_paused(obj):
        return Finding(State.SUSPENDED, problems=(pause_of(obj),))
    if cell.is_well:
        return Finding(State.READY)
    waits = [names.CLUSTER.ref(cluster_of(obj))] * any(map(is_of_cluster, cell.problems))
    return _finding([each for each in cell.problems if not is_of_cluster(each)], waits)


def _of_column(column: Column, releases: dict[Ref, Cell], scene: Scene) -> Finding:
    if is_paused(obj := scene.everything[column.addon]):
        return Finding(State.SUSPENDED, problems=(pause_of(obj),))
    waits, own = [], {}
    for name, cell in column.cells.items():
        if cell.is_well:
            continue
        release = cell.release if cell.release != column.addon else None
        carried = releases[release].problems if release and not releases[release].is_well else ()
        waits += [release] if release and carried else []
        left = [each for each in cell.problems if each not in carried and each.code != OUTDATED]
        if any(map(is_of_cluster, left)):
            waits.append(names.CLUSTER.ref(Key(column.addon.namespace, name)))
        own[name] = tuple(e for e in left if not is_of_cluster(e) and e not in column.problems)
    # One that names a Secret or a ConfigMap is the same for every cluster.
    problems = [
        problem if problem.object else problem.within(f"Cluster {listing(clusters)}")
        for problem, clusters in _shared(own).items()
    ]
    return _finding([*column.obstacles, *problems], waits)


def _shared(problems: dict[str, tuple[Problem, ...]]) -> dict[Problem, list[str]]:
    found = defaultdict(list)
    for cluster, each in problems.items():
        for problem in each:
            found[problem].append(cluster)
    return found


def _finding(problems: list[Problem], waits: list[Ref]) -> Finding:
    if failures := [each for each in problems if each.code != names.ADDON_PENDING]:
        return failed(*failures)._replace(waits_for=tuple(waits))
    if problems:
        return Finding(State.WORKING, problems[0].message, waits_for=tuple(waits))
    return waiting(tuple(waits)) if waits else Finding(State.READY)
