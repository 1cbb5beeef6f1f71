"""A ClusterResourceSet or a HelmChartProxy that would fail, or reach no Cluster."""

from collections.abc import Iterator
from contextlib import closing, suppress
from typing import TypeVar

from trimtab.api.addons import proxies, sets
from trimtab.api.addons.names import CHART_PROXY, CLUSTER_RESOURCE_SET, GROUP, PRUNE
from trimtab.api.faults import nearest
from trimtab.api.fields import decode_spec
from trimtab.preview.addons.fleet import Fleet
from trimtab.preview.addons.resources import problems_of_resources
from trimtab.preview.addons.templates import problems_of_template
from trimtab.preview.model import Item, Preview
from trimtab.preview.schemas.catalog import catalog_of
from trimtab.preview.schemas.placing import placed
from trimtab.problem import Problem, ProblemError
from trimtab.render.addons.values import ValuesRenderer

Spec = TypeVar("Spec")

_SELECTOR = ("spec", "clusterSelector")


async def check(preview: Preview) -> list[Problem]:
    addons = [each.item for each in catalog_of(preview).deliveries if each.item.ref.group == GROUP]
    fleet, found = Fleet(preview), list[Problem]()
    with closing(ValuesRenderer()) as renderer:
        for item in addons:
            if item.is_a(CLUSTER_RESOURCE_SET):
                found += (*_of_set(item, fleet), *problems_of_resources(item, preview))
            elif item.is_a(CHART_PROXY) and (spec := _decoded(item, proxies.HelmChartProxySpec)):
                found += _of_proxy(item, spec, fleet)
                roots = {e: fleet.root_of(e) for e in fleet.selected(item, spec.cluster_selector)}
                found += await problems_of_template(item, spec.values_template, roots, renderer)
    return found


def _decoded(item: Item, model: type[Spec]) -> Spec | None:
    """What does not decode is for the schema's check."""
    with suppress(ProblemError):
        return decode_spec(item.obj, model)
    return None


def _of_set(item: Item, fleet: Fleet) -> Iterator[Problem]:
    path = ("metadata", "annotations", PRUNE)
    value, is_there = nearest(item.obj, path)
    is_understood = str(value).strip().lower() in ("true", "false") or item.is_unknown(value)
    if is_there and not is_understood:
        cause = f"{PRUNE} is '{value}', which counts as false: nothing is pruned or repaired"
        problem = Problem("addon-prune-invalid", cause, 'write "true" or "false"')
        yield placed(problem.as_warning(), item, *path)
    if spec := _decoded(item, sets.ClusterResourceSetSpec):
        empty = sets.empty_selector(spec)
        faults = [empty] if empty else fleet.faults_of(item, spec.cluster_selector)
        yield from (placed(each, item, *_SELECTOR) for each in faults)


def _of_proxy(item: Item, spec: proxies.HelmChartProxySpec, fleet: Fleet) -> Iterator[Problem]:
    for path, problem in proxies.faults_in(spec):
        if not item.is_unknown(nearest(item.obj, path)[0]):
            yield placed(problem, item, *path)
    for problem in fleet.faults_of(item, spec.cluster_selector):
        yield placed(problem, item, *_SELECTOR)
