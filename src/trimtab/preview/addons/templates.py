"""A HelmChartProxy's valuesTemplate, tried on the declared Clusters that it selects."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

from trimtab.api.meta import Json
from trimtab.preview.addons.doubts import line_in, not_checked
from trimtab.preview.model import Item
from trimtab.preview.places import located_in_spec
from trimtab.preview.walk.items import is_about_machine
from trimtab.problem import Problem, ProblemError, listing
from trimtab.render.addons.values import ValuesRenderer
from trimtab.render.helm.values import document_of

_FIELD = "spec.valuesTemplate"
_NO_VALUE = "<no value>"
_ACTION = re.compile(r"\{\{.*?\}\}", re.DOTALL)
# What controllers, defaults and conversion fill in, so that a manifest does not show all of it.
_LIVE = re.compile(
    r"\b(?:ControlPlane|InfraCluster|status|controlPlaneEndpoint|uid|generation|creationTimestamp"
    r"|variables|\w+Ref)\b"
)
_UNKNOWN = not_checked(_FIELD, "it depends on what only the cluster knows")


async def problems_of_template(
    proxy: Item, template: str, roots: Mapping[Item, Json], renderer: ValuesRenderer
) -> list[Problem]:
    """`roots` are by their Clusters."""
    trial = _Trial(proxy, template)
    try:
        results = await renderer.render(template, list(roots.values()))
    except ProblemError as error:
        if is_about_machine(error.problem):
            raise
        is_unknown = proxy.is_unknown(line_in(template, error.problem.line))
        return [trial.placed(_UNKNOWN if is_unknown else error.problem)]
    if "{{" not in template:
        return [trial.placed(each) for each in trial.faults_in(template, proxy)]
    sharing: defaultdict[Problem, list[str]] = defaultdict(list)
    for cluster, result in zip(roots, results, strict=True):
        for problem in trial.faults_in(result, cluster):
            sharing[problem].append(cluster.ref.name)
    return [trial.placed(problem, names) for problem, names in sharing.items()]


class _Trial:
    """Its Problems have a line in the template, until they are placed."""

    def __init__(self, proxy: Item, template: str) -> None:
        self._proxy, self._template = proxy, template

    def faults_in(self, result: str | Problem, cluster: Item) -> Iterator[Problem]:
        if isinstance(result, Problem):
            is_unknown = self._may_read_live(result.line) or cluster.is_unknown(cluster.obj)
            yield _UNKNOWN if is_unknown or self._proxy.is_unknown(result.message) else result
            return
        try:
            document_of(result.encode())
        except ProblemError as error:
            at = error.problem.line
            line = line_in(result, at) if at else line_in(result.lstrip(), 1)
            is_live = _NO_VALUE in line and self._may_read_live(None)
            if is_live or self._proxy.is_unknown(line) or cluster.is_unknown(line):
                yield _UNKNOWN
            else:
                yield self._of_values(error.problem, result)
            return
        if _NO_VALUE not in self._template:
            yield from self._blanks(result)

    def placed(self, problem: Problem, clusters: list[str] | None = None) -> Problem:
        if problem is not _UNKNOWN:
            where = f"{_FIELD}, for Cluster {listing(clusters)}" if clusters else _FIELD
            problem = problem.within(where)
        return located_in_spec(replace(problem, file=_FIELD), self._proxy)

    def _may_read_live(self, line: int | None) -> bool:
        """An action that does not start from the Cluster may be handed what any other has read."""
        actions = _ACTION.findall(line_in(self._template, line))
        if not (actions and all(".Cluster." in each for each in actions)):
            actions = _ACTION.findall(self._template)
        return any(map(_LIVE.search, actions))

    def _of_values(self, problem: Problem, values: str) -> Problem:
        if problem.code == "values-not-mapping":
            return replace(problem, fix="write key: value pairs")
        line = self._source_of(values, problem.line) if problem.line else None
        if problem.line and not line:
            problem = problem.within(f"line {problem.line} of the values")
        return replace(problem, line=line)

    def _blanks(self, values: str) -> Iterator[Problem]:
        for number, content in enumerate(values.split("\n"), 1):
            if _NO_VALUE in content.partition(" #")[0] and not content.lstrip().startswith("#"):
                line = self._source_of(values, number)
                if not self._may_read_live(line):
                    yield Problem(
                        "values-template-blank",
                        f"a missing key puts {_NO_VALUE} into the values",
                        "correct the path, which starts with .Cluster, or add `| default ...`",
                        line=line,
                    ).as_warning()

    def _source_of(self, values: str, line: int) -> int | None:
        """The line of the template that has printed this one, if that can be told."""
        written, printed = self._template.split("\n"), line_in(values, line)
        starts = (each.partition("{{")[0].rstrip() for each in written)
        alike = [n for n, start in enumerate(starts, 1) if start and printed.startswith(start)]
        if len(alike) == 1:
            return alike[0]
        return line if len(written) == values.count("\n") + 1 else None
