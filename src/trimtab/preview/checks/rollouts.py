"""A Rollout that its controller would refuse, by the controller's own rules."""

from collections.abc import Iterator
from contextlib import suppress

import msgspec

from trimtab.api.faults import Fault, nearest
from trimtab.api.fields import decode_spec
from trimtab.api.meta import Json, Ref
from trimtab.api.rollouts import references
from trimtab.api.rollouts.names import ROLLOUT
from trimtab.api.rollouts.references import MISSING, Missing
from trimtab.api.rollouts.rollout import RolloutSpec
from trimtab.api.rollouts.validity import UNSUPPORTED, caused, faults_in, faults_in_pods
from trimtab.preview.graph.absence import judged
from trimtab.preview.model import Item, Preview
from trimtab.preview.schemas.catalog import catalog_of
from trimtab.preview.schemas.placing import placed
from trimtab.preview.schemas.verdict import unless_partial
from trimtab.problem import Problem, ProblemError


def check(preview: Preview) -> Iterator[Problem]:
    for delivery in catalog_of(preview).deliveries:
        if (item := delivery.item).is_a(ROLLOUT):
            # What does not decode is for the schema's check.
            with suppress(ProblemError, msgspec.ValidationError):
                for path, problem in _Judge(preview, item).faults():
                    # The cluster may run Argo's controller, which has these.
                    problem = problem.as_warning() if problem.code == UNSUPPORTED else problem
                    yield placed(unless_partial(problem, delivery), item, *path)


class _Judge:
    def __init__(self, preview: Preview, item: Item) -> None:
        self._preview, self._item = preview, item
        self._absent: dict[str, Ref] = {}
        # Stand-ins for what only the cluster knows, in any object that was looked at.
        self._stand_ins = set(item.unit.stand_ins if item.unit else ())

    def faults(self) -> Iterator[Fault]:
        for path, problem in self._all():
            if not any(each in problem.message for each in self._stand_ins):
                ref = self._absent.get(problem.object) if problem.code == MISSING else None
                yield Fault(
                    path, judged(problem, ref, self._item, self._preview) if ref else problem
                )

    def _all(self) -> Iterator[Fault]:
        item = self._item
        obj = item.obj | {"metadata": item.obj["metadata"] | {"namespace": item.ref.namespace}}
        spec = decode_spec(obj, RolloutSpec)
        yield from (each for each in faults_in(obj, spec) if self._is_known(each))
        has_route = spec.routing and any(spec.routing.targets())
        if has_route and not (spec.live_service and spec.trial_service):
            # No route could fit.
            return
        if lender := references.lender_of(obj):
            ref = lender[0].ref(lender[1])
            if (workload := self._find(ref)) is None:
                yield caused(("spec", "workloadRef"), Missing(ref))
                return
            spec = references.with_template_of(workload, spec)
            yield from faults_in_pods(spec)
        for each in references.faults_among(obj, spec, self._find):
            is_about_names = each.problem.code == references.MISMATCH
            if not (is_about_names and any(e in str(obj["spec"]) for e in self._stand_ins)):
                yield each

    def _is_known(self, fault: Fault) -> bool:
        return not self._item.is_unknown(nearest(self._item.obj, fault.path)[0])

    def _find(self, ref: Ref) -> Json | None:
        if not (found := self._preview.find(ref, self._item.cluster)):
            self._absent[str(ref)] = ref
            return None
        self._stand_ins.update(found[-1].unit.stand_ins if found[-1].unit else ())
        return found[-1].obj
