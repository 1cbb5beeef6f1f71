"""Which of a chart's subcharts take part in a release, by their conditions, tags and aliases.

Helm decides this again for itself. We need it before Helm runs, for the CRDs and the schemas.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from trimtab.api.meta import Json
from trimtab.formats import yaml
from trimtab.formats.chart import Chart
from trimtab.formats.semver import Range, Version
from trimtab.formats.values import merge
from trimtab.formats.yaml.budget import Budget
from trimtab.problem import Problem, ProblemError

_VALUES = "values.yaml"
_SUBJECT = "the chart and its subcharts, each counted once for every alias"
_VALUES_FOR_A_CHART, _BYTES_FOR_A_VALUE = 50, 100


class Member(NamedTuple):
    # As Helm names it: `app`, or `app/charts/<alias or name>`.
    path: str
    chart: Chart


def enabled(chart: Chart, values: Json) -> list[Member]:
    """The chart itself comes first."""
    return list(_members(Member(chart.name, chart), values, {}, Budget(_SUBJECT)))


def installable(chart: Chart, values: Json) -> Chart:
    """The helm command wants even a disabled dependency to be there, so it gets an empty one."""
    if chart.metadata.get("type") == "library":
        raise ProblemError(
            Problem(
                "chart-is-library",
                f"{chart.name} is a library chart, which renders no objects",
                "release a chart that lists it under dependencies",
                file=f"{chart.name}/Chart.yaml",
            )
        )
    present = {each.name for each in chart.subcharts()}
    absent = [each for each in _dependencies(chart) if each["name"] not in present]
    scope = _with_defaults(Member(chart.name, chart), values, Budget(_SUBJECT)) if absent else {}
    stand_ins = {}
    for number, dependency in enumerate(absent):
        if _is_enabled(dependency, scope, scope.get("tags")):
            raise ProblemError(
                Problem(
                    "chart-dependency-absent",
                    f"the chart depends on {dependency['name']}, which is not under its charts/",
                    "run helm dependency build before packaging the chart",
                    file=f"{chart.name}/Chart.yaml",
                )
            )
        fields = {"apiVersion": "v2", "name": dependency["name"], "version": "0.0.0"}
        stand_ins[f"charts/~{number}/Chart.yaml"] = yaml.dump_all([fields]).encode()
    return replace(chart, files={**chart.files, **stand_ins})


def _members(member: Member, given: Json, outer_tags: Json, budget: Budget) -> Iterator[Member]:
    yield member
    if not member.chart.subcharts():
        return
    values = _with_defaults(member, given, budget)
    # Tags are set at the top; a subchart's own are only defaults.
    tags = _mapping(values.get("tags")) | outer_tags
    for name, child, dependency in _children(member):
        if _is_enabled(dependency, values, tags):
            yield from _members(child, _mapping(values.get(name)), tags, budget)


def _children(parent: Member) -> Iterator[tuple[str, Member, Json]]:
    """A subchart comes once for each dependency that it fits, or else once under its own name."""
    subcharts, dependencies = parent.chart.subcharts(), _dependencies(parent.chart)
    by_name = {each.get("alias") or each["name"]: each for each in dependencies}
    named = [
        (each.name, each) for each in subcharts if not any(_fits(each, d) for d in dependencies)
    ]
    for name, dependency in by_name.items():
        named += [(name, each) for each in subcharts if _fits(each, dependency)][:1]
    for name, chart in named:
        yield name, Member(f"{parent.path}/charts/{name}", chart), by_name.get(name, {})


def _dependencies(chart: Chart) -> list[Json]:
    return list(chart.metadata.get("dependencies", ()))


def _fits(chart: Chart, dependency: Json) -> bool:
    version = Version.parse(chart.version)
    if chart.name != dependency["name"] or version is None:
        return False
    try:
        return version in Range.parse(dependency.get("version", ""))
    except ProblemError:
        return False


def _is_enabled(dependency: Json, values: Json, tags: Any) -> bool:
    """The first condition that is a boolean decides. Failing that, one true tag beats any false."""
    for condition in dependency.get("condition", "").strip().split(","):
        found: Any = values
        for key in condition.split("."):
            found = _mapping(found).get(key)
        if isinstance(found, bool):
            return found
    votes = [_mapping(tags).get(tag) for tag in dependency.get("tags", ())]
    return any(each is True for each in votes) or not any(each is False for each in votes)


def _with_defaults(member: Member, given: Json, budget: Budget) -> Json:
    values: Json = {}
    file = f"{member.path}/{_VALUES}"
    content = member.chart.files.get(_VALUES, b"")
    # Aliases of aliases multiply a subchart, so one without values must cost something too.
    budget.spend(_VALUES_FOR_A_CHART + len(content) // _BYTES_FOR_A_VALUE, file)
    for document in yaml.load_all(content, file=file, budget=budget):
        values = merge(values, _mapping(document))
    values = merge(values, given)
    shared = {"global": _mapping(values.get("global"))}
    for name, child, _ in _children(member):
        values[name] = _with_defaults(child, merge(_mapping(values.get(name)), shared), budget)
    return values


def _mapping(value: Any) -> Json:
    return value if isinstance(value, dict) else {}
