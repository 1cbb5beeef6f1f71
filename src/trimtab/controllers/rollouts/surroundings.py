"""Reading all that a Rollout names. If that does not fit, it is refused before any change."""

from dataclasses import dataclass, field

from trimtab.api.core import SERVICE
from trimtab.api.fields import decode_spec, idle_fields
from trimtab.api.meta import Json, Ref, annotations_of
from trimtab.api.rollouts import references
from trimtab.api.rollouts.names import (
    MANAGED_BY,
    ROLLOUT,
)
from trimtab.api.rollouts.references import MISMATCH, MISSING, Missing
from trimtab.api.rollouts.rollout import RolloutSpec
from trimtab.api.rollouts.routing import Target
from trimtab.api.rollouts.validity import ROUTING_PATH, caused, fault, faults_in, faults_in_pods
from trimtab.controllers.rollouts.invalid import Invalid
from trimtab.controllers.rollouts.leftovers import still_holds
from trimtab.controllers.rollouts.routers import ROUTERS
from trimtab.controllers.rollouts.routers.base import Router
from trimtab.controllers.rollouts.settings import RolloutSettings
from trimtab.controllers.rollouts.trials import TEMPLATES, template_finder
from trimtab.controllers.rollouts.visit import Visit
from trimtab.problem import Problem, ProblemError
from trimtab.runtime.manager import Stored


@dataclass(slots=True)
class Surroundings:
    # With its workload's template, if it borrows one.
    spec: RolloutSpec
    warnings: list[Problem]
    workload: Json | None = None
    objects: dict[Ref, Json] = field(default_factory=dict)
    routers: list[Router] = field(default_factory=list)


async def _read_spec(visit: Visit) -> Surroundings:
    obj = visit.work.obj
    try:
        spec = decode_spec(obj, RolloutSpec)
    except ProblemError as error:
        raise Invalid(error.problem) from None
    found = Surroundings(spec, idle_fields(obj, RolloutSpec))
    for each in faults_in(obj, spec):
        if each.problem.severity == "error":
            raise Invalid(each)
        found.warnings.append(each.problem)
    if lender := references.lender_of(obj):
        if (workload := await visit.read(*lender)) is None:
            raise Invalid(caused(("spec", "workloadRef"), Missing(lender[0].ref(lender[1]))))
        found.workload, found.spec = workload, references.with_template_of(workload, spec)
        if flaw := next(faults_in_pods(found.spec), None):
            raise Invalid(flaw)
    return found


async def read_surroundings(visit: Visit, settings: RolloutSettings) -> Surroundings:
    found = await _read_spec(visit)
    obj, spec = visit.work.obj, found.spec
    for _, name in spec.services():
        if service := await visit.read(SERVICE, visit.key(name)):
            found.objects[Ref.of(service)] = service
    for target in spec.routing.targets() if spec.routing else ():
        for route in await _routes_of(visit, target, found.spec, settings):
            if Ref.of(route) not in found.objects:
                found.objects[Ref.of(route)] = route
                found.routers.append(ROUTERS[target.resource](visit, found.spec, target, route))

    find_template = await template_finder(visit)

    def find(ref: Ref) -> Json | None:
        return find_template(ref) if ref.kind in TEMPLATES else found.objects.get(ref)

    if flaw := next(references.faults_among(obj, found.spec, find), None):
        raise Invalid(flaw)
    for each_object in found.objects.values():
        _refuse_if_anothers(visit, each_object)
    return found


async def _routes_of(
    visit: Visit, target: Target, spec: RolloutSpec, settings: RolloutSettings
) -> list[Json]:
    path, ref = (*ROUTING_PATH, *target.path), references.route_ref(target, visit.namespace)
    if ref.namespace != visit.namespace and settings.no_cross_namespace_refs:
        what = f"is in the namespace {ref.namespace}, and cross-namespace references are off"
        raise Invalid(fault(path, what, "move the route into the Rollout's namespace"))
    if target.name:
        return [route] if (route := await visit.read(target.resource, ref.key)) else []
    visit.follow_all(target.resource, ref.namespace)
    routes = await visit.select(target.resource, ref.namespace, str(target.selector))
    if not routes:
        fix = "label the route, or correct the selector"
        raise Invalid(fault(path, f"matches no {ref.kind}", fix, MISSING))
    for route in routes:
        if flaw := next(references.faults_of_route(route, spec, path), None):
            raise Invalid(flaw)
    return routes


def _refuse_if_anothers(visit: Visit, obj: Json) -> None:
    """Two Rollouts would each undo what the other sets on a Service."""
    name = annotations_of(obj).get(MANAGED_BY) if obj["kind"] == SERVICE.kind else None
    if name and name != visit.work.key.name:
        visit.work.follow(Stored(ROLLOUT.ref(visit.key(name))))
        other = visit.manager.store(ROLLOUT).get(visit.key(name))
        if other and still_holds(other, obj):
            cause = f"{Ref.of(obj)} is steered by the Rollout {name}"
            raise Invalid(Problem(MISMATCH, cause, "give each Rollout Services of its own"))
