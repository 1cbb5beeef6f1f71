"""From templates and arguments to metrics that can be measured."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec

from trimtab.api.fields import type_info
from trimtab.api.meta import Model
from trimtab.api.rollouts.analysis import (
    AnalysisRunSpec,
    AnalysisTemplateSpec,
    Argument,
    Limit,
    Metric,
)
from trimtab.formats.duration import parse_duration
from trimtab.formats.expr import compile_expression
from trimtab.formats.jsonpath import find_all
from trimtab.formats.regex import compile_regex
from trimtab.problem import Problem, ProblemError, listing, problems_within

PROVIDERS = ("prometheus", "web", "job")

_PLACEHOLDER = re.compile(r"\{\{([^{}]*)\}\}")
# Stands for what is known only when the run is made, or measures.
UNKNOWN = "\N{OBJECT REPLACEMENT CHARACTER}"


class Limits(NamedTuple):
    # Zero for no end.
    measurements: int
    # Negative for no limit.
    failures: int
    inconclusive: int
    errors: int
    successes: int

    @classmethod
    def of(cls, metric: Metric) -> "Limits":
        return cls(
            _number(metric.count, "count", 0) or int(not metric.interval),
            _number(metric.failure_limit, "failureLimit", 0),
            _number(metric.inconclusive_limit, "inconclusiveLimit", 0),
            _number(metric.consecutive_error_limit, "consecutiveErrorLimit", 4),
            _number(metric.consecutive_success_limit, "consecutiveSuccessLimit", 0),
        )


def _number(value: Limit, name: str, default: int) -> int:
    if isinstance(value, str) and not re.fullmatch(r"[+-]?\d{1,10}", value):
        raise _invalid(f"{name} is '{value}', which is no whole number", "write one")
    return default if value is None else int(value)


def set_fields(model: Model) -> list[str]:
    """As they are spelled in a manifest."""
    fields = type_info(type(model)).fields  # type: ignore[attr-defined]
    return [each.encode_name for each in fields if getattr(model, each.name) is not None]


def merged(templates: Sequence[AnalysisTemplateSpec], given: Iterable[Argument]) -> AnalysisRunSpec:
    """Of what is `given`, only the arguments that a template declares are kept."""
    declared: dict[str, Argument] = {}
    for each in (argument for template in templates for argument in template.args):
        earlier = declared.setdefault(each.name, each)
        if earlier.value is None:
            declared[each.name] = each if each.value is not None or each.value_from else earlier
        elif each.value not in (None, earlier.value):
            cause = f"two templates give the argument {each.name} different values"
            raise _invalid(cause, "give it a value in one of them, or in the Rollout alone")
    declared |= {
        each.name: each
        for each in given
        if each.name in declared and (each.value is not None or each.value_from)
    }
    if unset := [name for name, e in declared.items() if e.value is None and not e.value_from]:
        raise _invalid(
            f"args.{unset[0]} was not resolved", "give it a value in `args`, or in its template"
        )
    return AnalysisRunSpec(
        metrics=tuple(each for template in templates for each in template.metrics),
        args=tuple(declared.values()),
        dry_run=tuple(each for template in templates for each in template.dry_run),
        measurement_retention=tuple(e for t in templates for e in t.measurement_retention),
    )


def filled(value: Any, names: Mapping[str, str]) -> Any:
    """With each `{{name}}` in its strings replaced."""

    def look_up(found: re.Match[str]) -> str:
        if (name := found[1].strip()) not in names:
            known = f"one of {listing(names)}" if names else "a name that `args` declares"
            raise _invalid(f"failed to resolve {found[0]}", f"use {known}")
        return names[name]

    if isinstance(value, dict):
        return {filled(key, names): filled(each, names) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [filled(each, names) for each in value]
    return _PLACEHOLDER.sub(look_up, value) if isinstance(value, str) else value


def resolved(spec: AnalysisRunSpec, secrets: Mapping[str, str]) -> list[Metric]:
    """`secrets` has the values of the arguments that come from Secrets, if they were read."""
    names = {
        f"args.{each.name}": secrets.get(each.name, UNKNOWN if each.value is None else each.value)
        for each in spec.args
    }
    return [
        msgspec.convert(filled(msgspec.to_builtins(each), names), Metric) for each in spec.metrics
    ]


def check_run(spec: AnalysisRunSpec, *, must_end: bool = False) -> None:
    """Raises for what no measurement could come of."""
    metrics = resolved(spec, {})
    if not metrics:
        raise _invalid("no metrics specified", "add one to `metrics`")
    if twice := [name for name, n in Counter(each.name for each in metrics).items() if n > 1]:
        raise _invalid(f"two metrics have the name {twice[0]}", "rename one")
    for pattern in (each.metric_name for each in spec.dry_run):
        if not any(is_named(each.name, pattern) for each in metrics):
            raise _invalid(f"dryRun names {pattern}, which matches no metric", "correct the name")
    for kept in spec.measurement_retention:
        compile_regex(kept.metric_name)
    for metric in metrics:
        with problems_within(f'metric "{metric.name}"'):
            if fault := next(_faults(metric, must_end), None):
                raise _invalid(*fault)
            _check_provider(metric)


def is_named(metric: str, pattern: str) -> bool:
    return metric == pattern or compile_regex(pattern).search(metric) is not None


def _faults(metric: Metric, must_end: bool) -> Iterator[tuple[str, str]]:
    for duration in (metric.interval, metric.initial_delay):
        if duration and UNKNOWN not in duration:
            parse_duration(duration)
    for condition in (metric.success_condition, metric.failure_condition):
        if condition and UNKNOWN not in condition:
            compile_expression(condition)
    limits = (metric.count, metric.failure_limit, metric.inconclusive_limit)
    if UNKNOWN in str((*limits, metric.consecutive_error_limit, metric.consecutive_success_limit)):
        return
    count, failures, inconclusive, errors, successes = Limits.of(metric)
    if min(inconclusive, errors, successes, failures + 1, count) < 0:
        yield "a limit or the count is negative", "only failureLimit may be, as -1"
    if failures < 0 and not successes:
        yield "failureLimit is -1, so nothing can fail it", "add a consecutiveSuccessLimit"
    if count > 1 and not metric.interval:
        yield f"count is {count}, and there is no interval", "add one, such as 30s"
    if metric.count and 0 < count < max(max(failures, 0) + successes, inconclusive):
        yield f"count is {count}, which is less than its limits allow for", "raise the count"
    if must_end and not count and not successes:
        yield "it runs indefinitely, and the Rollout would wait for it", "add a count"


def _check_provider(metric: Metric) -> None:
    chosen = set_fields(metric.provider)
    if len(chosen) != 1:
        raise _invalid(f"it has {len(chosen)} providers", f"give it one of {listing(PROVIDERS)}")
    prometheus = metric.provider.prometheus
    is_signed = prometheus and prometheus.authentication.sigv4
    if prometheus and is_signed and "aps-workspaces" in prometheus.address:
        chosen = ["prometheus.authentication.sigv4"]
    if chosen[0] not in PROVIDERS:
        fix = f"use one of {listing(PROVIDERS)}, or leave Rollouts to Argo's controller"
        raise ProblemError(Problem("rollout-unsupported", f"{chosen[0]} is not supported", fix))
    if (web := metric.provider.web) and web.json_path and UNKNOWN not in web.json_path:
        find_all(web.json_path, None)
    if prometheus and (span := prometheus.range_query) and UNKNOWN not in str(span):
        parse_duration(span.step)
        compile_expression(span.start)
        compile_expression(span.end)


def _invalid(cause: str, fix: str) -> ProblemError:
    return ProblemError(Problem("analysis-invalid", cause, fix))
