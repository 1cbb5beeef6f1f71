"""The whole fleet: a column for each add-on, and each cause once."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from trimtab.api.addons import names
from trimtab.api.addons.clusters import is_paused
from trimtab.api.addons.proxies import chart_proxy_of, cluster_of
from trimtab.api.addons.standing import is_seen
from trimtab.api.meta import Json, Key, Ref, is_deleting
from trimtab.diagnosis.attendance import UNATTENDED, Attendant, absence_of, attendants_in
from trimtab.diagnosis.causes import identity_of
from trimtab.diagnosis.deletions import stuck_deletion
from trimtab.diagnosis.fleet.cells import Column, at_work, pause_of
from trimtab.diagnosis.fleet.charts import chart_column, release_cell
from trimtab.diagnosis.fleet.sets import set_column
from trimtab.diagnosis.scene import EVERYWHERE, Scene
from trimtab.problem import Problem, ProblemError


@dataclass(slots=True)
class FleetCause:
    problem: Problem
    addons: list[Ref] = field(default_factory=list)
    clusters: list[Key] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Fleet:
    clusters: Sequence[Key]
    columns: Sequence[Column]

    @property
    def is_well(self) -> bool:
        return all(each.is_well for each in self.columns)

    def narrowed_to(self, clusters: Sequence[Key]) -> "Fleet":
        """Without the other clusters, and the add-ons that only those have."""
        wanted, columns = set(clusters), []
        for column in self.columns:
            namespace = column.addon.namespace
            if cells := {n: c for n, c in column.cells.items() if Key(namespace, n) in wanted}:
                columns.append(replace(column, cells=cells))
        return Fleet(clusters, columns)

    def causes(self) -> list[FleetCause]:
        """Errors first, and of those the one that reaches most clusters."""
        found: dict[Hashable, FleetCause] = {}
        for addon, cluster, problem in self._problems():
            cause = found.setdefault(identity_of(problem), FleetCause(problem))
            cause.addons += [addon] * (addon not in cause.addons[-1:])
            cause.clusters += [Key(addon.namespace, cluster)] * bool(cluster)
        for cause in found.values():
            cause.clusters = sorted(set(cause.clusters))
        return sorted(found.values(), key=_rank)

    def _problems(self) -> Iterator[tuple[Ref, str, Problem]]:
        for column in self.columns:
            yield from ((column.addon, "", each) for each in column.problems)
            for name, cell in column.cells.items():
                yield from ((column.addon, name, each) for each in cell.problems)


def fleet_of(scene: Scene, namespace: str = EVERYWHERE) -> Fleet:
    """Of a kind that the scene does not cover, it assumes nothing, and says less."""

    def in_view(objects: list[Json]) -> list[Json]:
        return [each for each in objects if namespace in (EVERYWHERE, Key.of(each).namespace)]

    releases: defaultdict[Ref, list[Json]] = defaultdict(list)
    for release in in_view(scene.all_of(names.RELEASE_PROXY)):
        maker = chart_proxy_of(release)
        releases[names.CHART_PROXY.ref(maker) if maker else Ref.of(release)].append(release)
    addons = in_view([*scene.all_of(names.CLUSTER_RESOURCE_SET), *scene.all_of(names.CHART_PROXY)])
    attendants = attendants_in(scene)
    columns = [_column(each, releases.pop(Ref.of(each), []), scene, attendants) for each in addons]
    columns += (_by_releases(*each, scene, attendants) for each in releases.items())
    clusters = set(map(Key.of, in_view(scene.all_of(names.CLUSTER))))
    clusters |= {Key(each.addon.namespace, name) for each in columns for name in each.cells}
    return Fleet(sorted(clusters), sorted(columns, key=lambda each: (each.addon.key, each.addon)))


def _column(
    obj: Json, releases: list[Json], scene: Scene, attendants: list[Attendant] | None
) -> Column:
    try:
        is_chart = obj["kind"] == names.CHART_PROXY.kind
        column = chart_column(obj, releases, scene) if is_chart else set_column(obj, scene)
    except ProblemError as error:
        column = Column(Ref.of(obj), problems=[error.problem])
    if is_paused(obj):
        column.note(pause_of(obj))
    elif absence := _absence([obj, *releases], scene, attendants):
        column.note(absence)
    elif is_deleting(obj):
        cells = column.cells.values()
        if not column.obstacles and not any(each.problems for each in cells):
            column.note(stuck_deletion(obj) or at_work("being deleted"))
    elif not is_seen(obj) and column.is_well:
        column.note(at_work("no controller has taken it up yet"))
    return column


def _by_releases(
    addon: Ref, releases: list[Json], scene: Scene, attendants: list[Attendant] | None
) -> Column:
    """For one that was made by hand, and those whose HelmChartProxy is gone or may not be read."""
    column = Column(addon, {cluster_of(each).name: release_cell(each, scene) for each in releases})
    column.note(_absence(releases, scene, attendants))
    return column


def _absence(
    objects: list[Json], scene: Scene, attendants: list[Attendant] | None
) -> Problem | None:
    def is_active(obj: Json) -> bool:
        cluster = scene.everything.get(names.CLUSTER.ref(cluster_of(obj)))
        return not is_paused(obj) and not (cluster and is_paused(cluster))

    found = (absence_of(each, attendants, scene) for each in objects if is_active(each))
    return next((each.problem for each in found if each), None)


def _rank(cause: FleetCause) -> tuple[bool, bool, int]:
    """Without a controller, every status may be out of date."""
    problem = cause.problem
    return problem.code not in UNATTENDED, problem.severity != "error", -len(cause.clusters)
