"""What is wrong with a Rollout's spec by itself. `references.py` has what it needs of others."""

from collections.abc import Iterator

from trimtab.api.faults import Fault, Path, spelled
from trimtab.api.meta import Json
from trimtab.api.rollouts.counts import is_amount
from trimtab.api.rollouts.metrics import set_fields
from trimtab.api.rollouts.rollout import (
    BLUE_GREEN_PATH,
    CANARY_PATH,
    BlueGreen,
    Canary,
    RolloutSpec,
)
from trimtab.api.rollouts.routing import GATEWAY_PLUGIN, TrafficRouting
from trimtab.api.rollouts.steps import ExperimentStep, HeaderRoute, Step
from trimtab.formats.duration import parse_duration
from trimtab.formats.labels import parse_selector
from trimtab.formats.loose import field
from trimtab.problem import Problem, ProblemError, listing

UNSUPPORTED = "rollout-unsupported"
ROUTING_PATH = (*CANARY_PATH, "trafficRouting")

_OTHER_ROUTERS = ("alb", "ambassador", "appMesh", "istio", "smi", "traefik")
_LASTING_STEPS = ("setWeight", "pause", "experiment", "analysis")
_LENDERS = {"Deployment": "apps/v1", "ReplicaSet": "apps/v1", "PodTemplate": "v1"}
_ROUTERS = f"nginx, apisix or the plugin {GATEWAY_PLUGIN}"


def fault(path: Path, what: str, fix: str, code: str = "rollout-invalid") -> Fault:
    return Fault(path, Problem(code, f"{spelled(path)} {what}", fix))


def caused(path: Path, error: ProblemError) -> Fault:
    return Fault(path, error.problem.within(spelled(path)))


def faults_in(obj: Json, spec: RolloutSpec) -> Iterator[Fault]:
    counts = {
        "replicas": spec.replicas,
        "minReadySeconds": spec.min_ready_seconds,
        "revisionHistoryLimit": spec.revision_history_limit,
    }
    for name in (name for name, value in counts.items() if value < 0):
        yield fault(("spec", name), "is negative", "make it 0 or more")
    if spec.progress_deadline_seconds <= spec.min_ready_seconds:
        path = ("spec", "progressDeadlineSeconds")
        yield fault(path, "must be greater than minReadySeconds", "raise it")
    yield from _of_workload(spec) if spec.workload_ref else faults_in_pods(spec)
    canary, blue_green = spec.strategy.canary, spec.strategy.blue_green
    if canary and not blue_green:
        yield from _of_strategy(spec, canary, CANARY_PATH)
        yield from _of_canary(obj, canary)
    elif blue_green and not canary:
        yield from _of_strategy(spec, blue_green, BLUE_GREEN_PATH)
    else:
        what = "has both canary and blueGreen" if canary else "has neither canary nor blueGreen"
        yield fault(("spec", "strategy"), what, "give it one; `canary: {}` is a rolling update")


def faults_in_pods(spec: RolloutSpec) -> Iterator[Fault]:
    """For a spec that has its template, be it its own or a workload's."""
    path = ("spec", "selector")
    if not field(spec.template, "spec.containers"):
        yield fault(("spec", "template"), "has no containers", "add one, or use spec.workloadRef")
    if not (spec.selector and str(spec.selector)):
        yield fault(path, "is missing or empty", "give it matchLabels, as the pod template has")
        return
    labels = field(spec.template, "metadata.labels")
    try:
        if not parse_selector(str(spec.selector)).matches(labels if type(labels) is dict else {}):
            fix = "make spec.template.metadata.labels agree with it"
            yield fault(path, "does not match the pod template's labels", fix)
    except ProblemError as error:
        yield caused(path, error)


def _of_workload(spec: RolloutSpec) -> Iterator[Fault]:
    path, lender = ("spec", "workloadRef"), spec.workload_ref
    assert lender
    if _LENDERS.get(lender.kind) != lender.api_version or not lender.name:
        what = "names no Deployment, ReplicaSet or PodTemplate"
        yield fault(path, what, "give it an apiVersion, a kind and a name")
    if lender.scale_down not in ("", "never", "onsuccess", "progressively"):
        fix = "use never, onsuccess or progressively"
        yield _idle((*path, "scaleDown"), f"'{lender.scale_down}' is none of its values", fix)
    if field(spec.template, "spec.containers"):
        yield fault(("spec", "template"), "must be empty beside a workloadRef", "remove one")


def _of_strategy(spec: RolloutSpec, strategy: Canary | BlueGreen, at: Path) -> Iterator[Fault]:
    if spec.live_service and spec.live_service == spec.trial_service:
        path, _ = next(spec.services())
        yield fault(path, "names the same Service as the new version's", "use two Services")
    if isinstance(strategy, BlueGreen) and not strategy.active_service:
        yield fault((*at, "activeService"), "is empty", "name the Service that users reach")
    amounts = {"maxUnavailable": strategy.max_unavailable}
    if isinstance(strategy, Canary):
        amounts["maxSurge"] = strategy.max_surge
        if all(str(each) in ("0", "0%") for each in amounts.values()):
            yield fault((*at, "maxSurge"), "and maxUnavailable are both zero", "raise one")
    elif (strategy.scale_down_delay_revision_limit or 0) > spec.revision_history_limit:
        path = (*at, "scaleDownDelayRevisionLimit")
        yield fault(path, "is above spec.revisionHistoryLimit", "lower it")
    for name in (name for name, value in amounts.items() if not is_amount(value)):
        yield fault((*at, name), "is neither a count nor a percentage", "write 1 or 25%")
    if affinity := strategy.anti_affinity:
        preferred = affinity.preferred_during_scheduling_ignored_during_execution
        if len(set_fields(affinity)) != 1 or (preferred and not 1 <= preferred.weight <= 100):
            fix = "make it either required, or preferred with a weight from 1 to 100"
            yield fault((*at, "antiAffinity"), "has no single usable rule", fix)


def _of_canary(obj: Json, canary: Canary) -> Iterator[Fault]:
    if canary.ping_pong is not None:
        yield _unsupported((*CANARY_PATH, "pingPong"), "use stableService and canaryService")
    has_delay = canary.scale_down_delay_seconds is not None
    if routing := canary.traffic_routing:
        yield from _of_routing(obj, canary, routing)
    elif has_delay or canary.dynamic_stable_scale:
        name = "scaleDownDelaySeconds" if has_delay else "dynamicStableScale"
        yield _needs_routing((*CANARY_PATH, name))
    if has_delay and canary.dynamic_stable_scale:
        path = (*CANARY_PATH, "dynamicStableScale")
        yield fault(path, "cannot be used with scaleDownDelaySeconds", "remove one")
    for index, step in enumerate(canary.steps):
        yield from _of_step(step, canary, (*CANARY_PATH, "steps", index))


def _of_routing(obj: Json, canary: Canary, routing: TrafficRouting) -> Iterator[Fault]:
    others: list[Path] = [(name,) for name in set_fields(routing) if name in _OTHER_ROUTERS]
    plugins = field(obj, "spec.strategy.canary.trafficRouting.plugins") or {}
    others += (("plugins", name) for name in plugins if name != GATEWAY_PLUGIN)
    for path in others:
        yield _unsupported((*ROUTING_PATH, *path), f"use {_ROUTERS}")
    if others:
        return
    targets = list(routing.targets())
    if not targets:
        fix = f"name one under {_ROUTERS}, or remove trafficRouting"
        if field(obj, "spec.strategy.canary.trafficRouting"):
            yield fault(ROUTING_PATH, "names no route or Ingress", fix)
        else:
            yield _idle(ROUTING_PATH, "it names no router, so no weight moves any traffic", fix)
    if not (canary.stable_service and canary.canary_service):
        yield fault(ROUTING_PATH, "needs a stableService and a canaryService", "name both")
    if routing.nginx and routing.nginx.stable_ingress and routing.nginx.stable_ingresses:
        what = "has both stableIngress and stableIngresses"
        yield fault((*ROUTING_PATH, "nginx"), what, "list them all in stableIngresses")
    if routing.max_traffic_weight is not None and routing.max_traffic_weight < 1:
        yield fault((*ROUTING_PATH, "maxTrafficWeight"), "is not positive", "make it 100 or more")
    for target in targets:
        try:
            parse_selector(str(target.selector or ""))
        except ProblemError as error:
            yield caused((*ROUTING_PATH, *target.path), error)


def _of_step(step: Step, canary: Canary, at: Path) -> Iterator[Fault]:
    kinds, routing = set_fields(step), canary.traffic_routing
    if not kinds:
        fix = "use setWeight, analysis or the like; a pause until a promotion is `pause: {}`"
        yield fault(at, "does nothing", fix)
    if len(lasting := [each for each in kinds if each in _LASTING_STEPS]) > 1:
        yield fault(at, f"has {listing(lasting)} at once", "start each with its own `- `")
    if not 0 <= (step.set_weight or 0) <= canary.full_weight:
        fix = f"use a weight from 0 to {canary.full_weight}"
        yield fault((*at, "setWeight"), f"is {step.set_weight}", fix)
    try:
        if step.pause and (step.pause.seconds or 0) < 0:
            yield fault((*at, "pause", "duration"), "is negative", "write one such as 30s")
    except ProblemError as error:
        yield caused((*at, "pause", "duration"), error)
    if step.analysis and not step.analysis.templates:
        yield fault((*at, "analysis"), "has no templates, so it would never end", "name one")
    if step.experiment:
        yield from _of_experiment(step.experiment, canary, (*at, "experiment"))
    if step.plugin is not None:
        yield _unsupported((*at, "plugin"), "use an analysis with a web or job metric")
    if not routing:
        needy = ("setCanaryScale", "setHeaderRoute", "setMirrorRoute")
        yield from (_needs_routing((*at, each)) for each in kinds if each in needy)
        return
    if (scale := step.set_canary_scale) and min(scale.replicas or 0, scale.weight or 0) < 0:
        yield fault((*at, "setCanaryScale"), "is negative", "make it 0 or more")
    if step.set_mirror_route is not None:
        yield _idle((*at, "setMirrorRoute"), "none of these routers mirrors", "remove the step")
    if step.set_header_route:
        yield from _of_header_route(step.set_header_route, routing, (*at, "setHeaderRoute"))


def _of_header_route(route: HeaderRoute, routing: TrafficRouting, at: Path) -> Iterator[Fault]:
    if route.name not in (each.name for each in routing.managed_routes):
        what = f"is '{route.name}', which trafficRouting.managedRoutes lacks"
        yield fault((*at, "name"), what, "list it there")
    for index, each in enumerate(route.match):
        value = each.header_value
        if sum(map(bool, (value.exact, value.prefix, value.regex))) != 1:
            what = "must have one of exact, prefix and regex"
            yield fault((*at, "match", index, "headerValue"), what, "give it one")
    if not any(each.takes_headers for each in routing.targets()):
        fix = "set useHeaderRoutes on an HTTP or gRPC route, or remove the step"
        yield _idle(at, "none of these routes takes header routes", fix)


def _of_experiment(step: ExperimentStep, canary: Canary, at: Path) -> Iterator[Fault]:
    try:
        parse_duration(step.duration or "0")
    except ProblemError as error:
        yield caused((*at, "duration"), error)
    routing = canary.traffic_routing
    for index, arm in enumerate(step.templates):
        path = (*at, "templates", index)
        if arm.spec_ref not in ("stable", "canary"):
            yield fault((*path, "specRef"), f"is '{arm.spec_ref}'", "use stable or canary")
        if arm.weight is not None and not (routing and routing.plugins.gateway):
            fix = "remove it, or route with the Gateway API"
            yield fault((*path, "weight"), "needs a router that can give it traffic", fix)
    if any(not 0 <= (arm.weight or 0) <= canary.full_weight for arm in step.templates):
        yield fault(at, "has a weight out of range", f"use 0 to {canary.full_weight}")


def _needs_routing(path: Path) -> Fault:
    return fault(path, "needs trafficRouting", "add a router, or remove it")


def _unsupported(path: Path, instead: str) -> Fault:
    fix = f"{instead}, or leave Rollouts to Argo's controller"
    return fault(path, "is not supported", fix, UNSUPPORTED)


def _idle(path: Path, why: str, fix: str) -> Fault:
    problem = Problem("field-idle", f"{spelled(path)} has no effect: {why}", fix)
    return Fault(path, problem.as_warning())
