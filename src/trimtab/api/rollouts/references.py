"""What a Rollout needs of other objects, wherever those are read from: a cluster or a checkout."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import msgspec

from trimtab.api.core import DEPLOYMENT, POD_TEMPLATE, REPLICA_SET, SERVICE
from trimtab.api.faults import Fault, Path, spelled
from trimtab.api.fields import decode_spec
from trimtab.api.meta import Json, Key, Ref, Resource
from trimtab.api.rollouts import backends
from trimtab.api.rollouts.analysis import (
    AnalysisRunSpec,
    AnalysisTemplateSpec,
    Argument,
    TemplateRef,
)
from trimtab.api.rollouts.metrics import UNKNOWN, check_run, merged
from trimtab.api.rollouts.names import ANALYSIS_TEMPLATE, CLUSTER_ANALYSIS_TEMPLATE, HASH_LABEL
from trimtab.api.rollouts.rollout import BLUE_GREEN_PATH, CANARY_PATH, RolloutSpec
from trimtab.api.rollouts.routing import Target
from trimtab.api.rollouts.steps import Analysis, RolloutArgument
from trimtab.api.rollouts.validity import ROUTING_PATH, caused, fault
from trimtab.api.selectors import LabelSelector
from trimtab.formats.loose import field
from trimtab.problem import Problem, ProblemError, problems_within

# These may mend without a change to the Rollout, as they do when all is applied at once.
MISSING = "rollout-reference-missing"
MISMATCH = "rollout-reference-mismatch"

_LENDERS = {each.kind: each for each in (DEPLOYMENT, REPLICA_SET, POD_TEMPLATE)}
_FIELD_STEP = re.compile(r"""\[['"]([^'"]*)['"]\]|\[(\d+)\]|([^.\[\]]+)""")

Find = Callable[[Ref], Json | None]


class Missing(ProblemError):
    def __init__(self, ref: Ref) -> None:
        fix = f"create that {ref.kind}, or correct the name"
        super().__init__(Problem(MISSING, f"{ref} not found", fix, object=str(ref)))
        self.ref = ref


class Use(NamedTuple):
    """One place in a Rollout that starts an AnalysisRun."""

    path: Path
    analysis: Analysis
    # The Rollout waits for its end.
    must_end: bool


def lender_of(rollout: Json) -> tuple[Resource, Key] | None:
    """The workload whose template it runs."""
    resource = _LENDERS.get(str(field(rollout, "spec.workloadRef.kind")))
    name = field(rollout, "spec.workloadRef.name")
    return (resource, Key(Key.of(rollout).namespace, name)) if resource and name else None


def with_template_of(workload: Json, spec: RolloutSpec) -> RolloutSpec:
    holder = workload if workload["kind"] == POD_TEMPLATE.kind else workload.get("spec")
    lent = msgspec.convert(field(holder, "selector"), LabelSelector | None)
    template = field(holder, "template") or {}
    return msgspec.structs.replace(spec, template=template, selector=spec.selector or lent)


def uses_in(spec: RolloutSpec) -> Iterator[Use]:
    uses: list[tuple[Path, Analysis | None, bool]] = []
    if canary := spec.strategy.canary:
        uses.append(((*CANARY_PATH, "analysis"), canary.analysis, False))
    if chosen := spec.strategy.blue_green:
        uses.append(
            ((*BLUE_GREEN_PATH, "prePromotionAnalysis"), chosen.pre_promotion_analysis, True)
        )
        uses.append(
            ((*BLUE_GREEN_PATH, "postPromotionAnalysis"), chosen.post_promotion_analysis, True)
        )
    for index, step in enumerate(spec.steps):
        at = (*CANARY_PATH, "steps", index)
        uses.append(((*at, "analysis"), step.analysis, True))
        for position, each in enumerate(step.experiment.analyses if step.experiment else ()):
            named = TemplateRef(template_name=each.template_name, cluster_scope=each.cluster_scope)
            analysis = Analysis(templates=(named,), args=each.args)
            uses.append(((*at, "experiment", "analyses", position), analysis, False))
    return (Use(path, each, ends) for path, each, ends in uses if each and each.templates)


def templates_for(
    named: Iterable[TemplateRef], namespace: str, find: Find
) -> list[AnalysisTemplateSpec]:
    """With those that they include, each once."""
    found: dict[Ref, AnalysisTemplateSpec] = {}
    waiting = list(named)
    while waiting:
        each = waiting.pop(0)
        if each.cluster_scope:
            ref = CLUSTER_ANALYSIS_TEMPLATE.ref(Key("", each.template_name))
        else:
            ref = ANALYSIS_TEMPLATE.ref(Key(namespace, each.template_name))
        if ref not in found:
            if (template := find(ref)) is None:
                raise Missing(ref)
            with problems_within(str(ref)):
                found[ref] = decode_spec(template, AnalysisTemplateSpec)
            waiting += found[ref].templates
    return list(found.values())


def arguments_for(
    given: Iterable[RolloutArgument], rollout: Json, stable: str, latest: str
) -> list[Argument]:
    """`stable` and `latest` are pod template hashes."""

    def value_of(argument: RolloutArgument) -> str:
        if (source := argument.value_from) and source.pod_template_hash_value:
            if source.pod_template_hash_value not in ("Stable", "Latest"):
                cause = f"podTemplateHashValue is '{source.pod_template_hash_value}'"
                raise ProblemError(Problem("analysis-invalid", cause, "use Stable or Latest"))
            return stable if source.pod_template_hash_value == "Stable" else latest
        if source and source.field_ref:
            return _field_of(rollout, source.field_ref.field_path, is_made=latest != UNKNOWN)
        return argument.value

    return [Argument(name=each.name, value=value_of(each)) for each in given]


def _field_of(rollout: Json, path: str, *, is_made: bool) -> str:
    value: Any = rollout
    for quoted, index, name in _FIELD_STEP.findall(path):
        if isinstance(value, list) and (position := index or name).isdecimal():
            value = value[int(position)] if int(position) < len(value) else None
        else:
            value = value.get(quoted or name) if isinstance(value, dict) else None
    if value is None and path.startswith(("metadata.labels[", "metadata.annotations[")):
        return ""
    if value is None and not is_made:
        return UNKNOWN
    if value is None or isinstance(value, dict | list):
        cause = f"fieldRef names {path}, where the Rollout has no single value"
        raise ProblemError(Problem("analysis-invalid", cause, "correct the fieldPath"))
    return str(value).lower() if isinstance(value, bool) else str(value)


def run_spec_for(
    analysis: Analysis, arguments: Iterable[Argument], namespace: str, find: Find
) -> AnalysisRunSpec:
    spec = merged(templates_for(analysis.templates, namespace, find), arguments)
    return msgspec.structs.replace(
        spec,
        dry_run=(*spec.dry_run, *analysis.dry_run),
        measurement_retention=(*spec.measurement_retention, *analysis.measurement_retention),
    )


def route_ref(target: Target, namespace: str) -> Ref:
    return target.resource.ref(Key(target.namespace or namespace, target.name))


def faults_among(rollout: Json, spec: RolloutSpec, find: Find) -> Iterator[Fault]:
    """For a spec that is valid by itself, and has its template."""
    namespace = Key.of(rollout).namespace
    for path, name in spec.services():
        ref = SERVICE.ref(Key(namespace, name))
        if (service := find(ref)) is None:
            yield caused(path, Missing(ref))
        elif stray := _stray_label(service, spec):
            what = f"names {ref}, which selects the label {stray} that the pods lack"
            yield fault(path, what, "correct its selector, or the template's labels", MISMATCH)
    for target in spec.routing.targets() if spec.routing else ():
        path, ref = (*ROUTING_PATH, *target.path), route_ref(target, namespace)
        if target.name and (route := find(ref)) is None:
            yield caused(path, Missing(ref))
        elif target.name and route:
            yield from faults_of_route(route, spec, path)
    for use in uses_in(spec):
        try:
            arguments = arguments_for(use.analysis.args, rollout, UNKNOWN, UNKNOWN)
            if "experiment" in use.path:
                # The Experiment fills in its own placeholders.
                arguments = [_unless_open(each) for each in arguments]
            check_run(run_spec_for(use.analysis, arguments, namespace, find), must_end=use.must_end)
        except ProblemError as error:
            yield caused(use.path, error)


def faults_of_route(route: Json, spec: RolloutSpec, path: Path) -> Iterator[Fault]:
    if lack := backends.lack_in(route, spec):
        message = f"{spelled(path)} names {Ref.of(route)}, which {lack[0]}"
        yield Fault(path, Problem(MISMATCH, message, lack[1]))


def _unless_open(argument: Argument) -> Argument:
    is_open = "{{" in (argument.value or "")
    return Argument(name=argument.name, value=UNKNOWN) if is_open else argument


def _stray_label(service: Json, spec: RolloutSpec) -> str:
    """An ephemeral label does not count, since it changes while the pods have traffic."""
    worn = field(spec.template, "metadata.labels") or {}
    selector = field(service, "spec.selector")
    for key, value in selector.items() if isinstance(selector, dict) else ():
        if key != HASH_LABEL and worn.get(key) != value:
            return f"{key}={value}"
    return ""
