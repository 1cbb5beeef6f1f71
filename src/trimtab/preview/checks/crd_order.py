"""A custom resource that is applied before anything brings its CRD.

A unit applies nothing while one of its kinds is unknown. So if the CRD comes from a release that
the same unit is to apply, no retry helps.
"""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from trimtab.api.managed.catalog import provider_of
from trimtab.api.managed.packages import PROVIDER, package_of
from trimtab.preview.graph.gaps import chart_name_of, gaps_of
from trimtab.preview.graph.kinds import definitions_in, is_standard, kind_of
from trimtab.preview.graph.order import Event, order_of
from trimtab.preview.model import HOME, Item, KustomizationUnit, Preview, ReleaseUnit, Unit
from trimtab.preview.places import located
from trimtab.preview.schemas.catalog import OWN_KINDS
from trimtab.problem import Problem

_COMMON_WORDS = {"com", "dev", "io", "k8s", "net", "org", "sh", "x"}
# These bring CRDs once they run.
_PACKAGES = ("pkg.crossplane.io", "operators.coreos.com", "operator.cluster.x-k8s.io")


def check(preview: Preview) -> Iterator[Problem]:
    judge, definitions = _Judge(preview), definitions_in(preview)
    seen: set[tuple[Unit, int, str]] = set()
    for unit in preview.units:
        for item in unit.items:
            # One finding for a group is enough, as its kinds come together.
            group = (unit, item.step, item.ref.group)
            if is_standard(item.ref) or group in seen or item.is_unknown(item.ref[:2]):
                continue
            crds = definitions.get(kind_of(item)) or judge.packages_for(item)
            if not crds and item.ref[:2] in OWN_KINDS:
                continue
            problem = judge.late(unit, item, crds) if crds else judge.absent(item)
            if problem and not _asks_first(item):
                seen.add(group)
                yield located(problem, item, "kind")


class _Judge:
    def __init__(self, preview: Preview) -> None:
        self._preview, self._order, self._gaps = preview, order_of(preview), gaps_of(preview)

    def packages_for(self, item: Item) -> list[Item]:
        """The Providers that bring its CRD."""
        if (provider := provider_of(item.ref.group)) is None:
            return []
        named = (each for each in self._providers if package_of(each.obj) == provider.package)
        return [each for each in named if each.cluster == item.cluster]

    def late(self, unit: Unit, item: Item, crds: list[Item]) -> Problem | None:
        applied, precedes = Event(unit, item.step), self._order.precedes
        brought = {Event(crd.unit, crd.step): crd for crd in crds if crd.unit}
        if any(precedes(each, applied) or _comes_along(crd, item) for each, crd in brought.items()):
            return None
        unknown = [each for each in self._gaps.units if each.cluster == item.cluster]
        if (
            self._gaps.is_partial
            or any(self._is_installed_by_hand(each.unit) for each in brought)
            or any(precedes(Event(each), applied) for each in unknown)
        ):
            return None
        in_time = [each for each in brought if each != applied and not precedes(applied, each)]
        if in_time:
            return Problem(
                "crd-not-awaited",
                f"{unit.ref} may apply {item.ref} before {in_time[0].unit.ref} has brought its CRD,"
                " and then fails until it is tried again",
                _wait_for(in_time[0].unit, unit),
            ).as_warning()
        problem = _never(unit, item, next(iter(brought)).unit)
        if crds[0].is_a(PROVIDER):
            fix = f"deliver {crds[0].ref} by a Kustomization with wait: true, and depend on that"
            problem = replace(problem, fix=fix)
        others = (each for each in unknown if not isinstance(each, ReleaseUnit))
        is_sure = all(self._gaps.is_too_late(each, unit) for each in others)
        # A chart may leave the object out while the kind is not served.
        return problem if is_sure and not isinstance(unit, ReleaseUnit) else problem.as_warning()

    def absent(self, item: Item) -> Problem | None:
        words = set(re.split("[.-]", item.ref.group)) - _COMMON_WORDS
        if item.cluster != HOME or self._may_bring_anything or words & self._operators:
            return None
        if self._gaps.is_set_up_by_hand(item.ref.group):
            return None
        return Problem(
            "crd-not-found",
            f"nothing in the repository brings the CRD of {item.ref.kind} ({item.ref.group})",
            "unless the cluster has it already, deliver the CRD first, and use dependsOn",
        ).as_warning()

    def _is_installed_by_hand(self, unit: Unit) -> bool:
        names = (unit.ref.name, chart_name_of(unit)) if isinstance(unit, ReleaseUnit) else ()
        return any(map(self._gaps.is_set_up_by_hand, names))

    @cached_property
    def _providers(self) -> list[Item]:
        return [each for each in self._preview.items if each.is_a(PROVIDER)]

    @cached_property
    def _may_bring_anything(self) -> bool:
        has_packages = any(item.ref.group in _PACKAGES for item in self._preview.items)
        return has_packages or bool(self._gaps.units) or self._gaps.is_partial

    @cached_property
    def _operators(self) -> set[str]:
        """Some register their own CRDs, and the group then bears their name."""
        releases = self._preview.units_of(ReleaseUnit)
        names = [name for unit in releases for name in (unit.ref.name, chart_name_of(unit))]
        return {word for name in names for word in name.split("-")}


def _comes_along(crd: Item, item: Item) -> bool:
    """Helm looks up every kind of a manifest before it applies any of it."""
    if (crd.unit, crd.step) != (item.unit, item.step) or crd.is_a(PROVIDER):
        return False
    return not isinstance(item.unit, ReleaseUnit) or crd.is_chart_crd or crd.is_hook or item.is_hook


def _asks_first(item: Item) -> bool:
    """Whether its template looks at what the cluster serves."""
    if not isinstance(item.unit, ReleaseUnit) or item.unit.request is None:
        return False
    template = item.unit.request.chart.files.get(item.template.partition("/")[2], b"")
    return b".APIVersions" in template


def _never(unit: Unit, item: Item, bringer: Unit) -> Problem:
    if bringer is unit:
        cause = "it applies the CRD no earlier itself"
        where = "the chart's crds/ folder" if isinstance(unit, ReleaseUnit) else "an earlier step"
        fix = f"move the CRD to {where}"
    elif unit in bringer.lineage():
        cause = f"the CRD comes from {bringer.ref}, which it has to apply first"
        fix = (
            f"move the {item.ref.kind} to a Kustomization of its own with dependsOn:"
            f" [{{name: {unit.ref.name}}}], and set wait: true on {unit.ref.name}"
        )
    else:
        cause = f"the CRD comes from {bringer.ref}, which waits for it"
        fix = f"move the {item.ref.kind} to a Kustomization that comes after {bringer.ref.name}"
    message = f"{unit.ref} can never apply {item.ref} in a new cluster: {cause}"
    return Problem("crd-comes-later", message, fix)


def _wait_for(bringer: Unit, unit: Unit) -> str:
    """A unit can depend only on one of its own kind, so either side may need its maker."""
    if bringer.ref[:2] == unit.ref[:2]:
        return f"add {bringer.ref.key} to the dependsOn of {unit.ref}"
    ours, theirs = (
        next((each for each in side.lineage() if isinstance(each, KustomizationUnit)), side)
        for side in (unit, bringer)
    )
    if theirs in unit.lineage():
        return f"move {bringer.ref} to a Kustomization with wait: true that {ours.ref} depends on"
    waiting = f", and set wait: true on {theirs.ref.name}" if theirs is not bringer else ""
    return f"have {theirs.ref.key} in the dependsOn of {ours.ref}{waiting}"
