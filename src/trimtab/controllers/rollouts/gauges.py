"""Argo Rollouts' series on `/metrics`, under the names that its dashboards ask for."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress

from prometheus_client import Counter, Histogram, Metric
from prometheus_client.core import GaugeMetricFamily

from trimtab.api.meta import Json, Key, Resource, condition_of
from trimtab.api.rollouts.names import (
    ABORTED,
    ANALYSIS_RUN,
    DEADLINE_EXCEEDED,
    EXPERIMENT,
    INVALID_SPEC,
    ROLLOUT,
    Verdict,
)
from trimtab.formats.loose import entries, field, number, text

_OBJECT = ("namespace", "name")
_PREFIXES = {ROLLOUT: "rollout", ANALYSIS_RUN: "analysis_run", EXPERIMENT: "experiment"}
_SECONDS = {
    kind: Histogram(
        f"{prefix}_reconcile", "A pass's time.", _OBJECT, buckets=(0.01, 0.15, 0.25, 0.5, 1)
    )
    for kind, prefix in _PREFIXES.items()
}
_EVENTS = Counter("rollout_events", "A Rollout's events.", [*_OBJECT, "type", "reason"])
_PHASES = {
    "NewReplicaSetAvailable": "Completed",
    "ReplicaSetUpdated": "Progressing",
    "RolloutPaused": "Paused",
    DEADLINE_EXCEEDED: "Timeout",
    "ReplicaSetCreateError": "Error",
    ABORTED: "Abort",
}
_ROUTERS = {"nginx": "Nginx", "apisix": "Apisix", "plugins": "GatewayAPI"}
_PROVIDERS = {"prometheus": "Prometheus", "web": "Web", "job": "Job"}

# The library would add `_total` to a counter's name.
_errors: defaultdict[Resource, dict[Key, int]] = defaultdict(dict)


def count_pass(resource: Resource, key: Key, seconds: float, *, failed: bool) -> None:
    _SECONDS[resource].labels(*key).observe(seconds)
    _errors[resource][key] = _errors[resource].get(key, 0) + failed


def count_event(key: Key, reason: str, *, warning: bool) -> None:
    _EVENTS.labels(*key, "Warning" if warning else "Normal", reason).inc()


def forget(resource: Resource, key: Key) -> None:
    _errors[resource].pop(key, None)
    with suppress(KeyError):
        _SECONDS[resource].remove(*key)
    if resource == ROLLOUT:
        _EVENTS.remove_by_labels(dict(zip(_OBJECT, key, strict=True)))


class _Families:
    def __init__(self, resource: Resource) -> None:
        self._families: dict[str, GaugeMetricFamily] = {}
        for key, count in _errors[resource].items():
            self.add(f"{_PREFIXES[resource]}_reconcile_error", key, count)

    def add(self, series: str, key: Key, value: float = 1, **labels: str) -> None:
        if series not in self._families:
            about = "As Argo Rollouts has it."
            self._families[series] = GaugeMetricFamily(series, about, labels=(*_OBJECT, *labels))
        self._families[series].add_metric((*key, *labels.values()), value)

    def add_verdict(self, series: str, key: Key, phase: str, **labels: str) -> None:
        for each in Verdict:
            self.add(series, key, each == (phase or Verdict.PENDING), **labels, phase=each)

    def __iter__(self) -> Iterator[Metric]:
        return iter(self._families.values())


def of_rollouts(rollouts: Iterable[Json]) -> Iterable[Metric]:
    found = _Families(ROLLOUT)
    for obj in rollouts:
        key, chosen = Key.of(obj), field(obj, "spec.strategy") or {}
        strategy = next((each for each in ("blueGreen", "canary") if each in chosen), "none")
        routing = field(chosen, "canary.trafficRouting") or {}
        router = next((name for each, name in _ROUTERS.items() if each in routing), "")
        phase = _PHASES.get(text(condition_of(obj, "Progressing"), "reason"), "Progressing")
        phase = INVALID_SPEC if condition_of(obj, INVALID_SPEC) else phase
        found.add("rollout_info", key, strategy=strategy, traffic_router=router, phase=phase)
        for each in _PHASES.values():
            found.add("rollout_phase", key, each == phase, strategy=strategy, phase=each)
        available = number(obj, "status.availableReplicas")
        counts = {
            "available": available,
            "unavailable": number(obj, "status.replicas") - available,
            "desired": number(obj, "spec.replicas", 1),
            "updated": number(obj, "status.updatedReplicas"),
        }
        for name, count in counts.items():
            found.add(f"rollout_info_replicas_{name}", key, count)
    return found


def of_analyses(runs: Iterable[Json], templates: Iterable[Json]) -> Iterable[Metric]:
    found = _Families(ANALYSIS_RUN)
    for obj in runs:
        key, phase = Key.of(obj), text(obj, "status.phase")
        found.add("analysis_run_info", key, phase=phase)
        found.add_verdict("analysis_run_phase", key, phase)
        results = {text(each, "name"): each for each in entries(obj, "status.metricResults")}
        for name, type_ in _metrics_of(obj).items():
            result = results.get(name, {})
            found.add("analysis_run_metric_type", key, metric=name, type=type_)
            dry_run = str(bool(result.get("dryRun"))).lower()
            labels = {"metric": name, "type": type_, "dry_run": dry_run}
            found.add_verdict("analysis_run_metric_phase", key, text(result, "phase"), **labels)
    for obj in templates:
        found.add("analysis_template_info", Key.of(obj))
        for name, type_ in _metrics_of(obj).items():
            found.add("analysis_template_metric_info", Key.of(obj), type=type_, metric=name)
    return found


def of_experiments(experiments: Iterable[Json]) -> Iterable[Metric]:
    found = _Families(EXPERIMENT)
    for obj in experiments:
        found.add("experiment_info", Key.of(obj), phase=text(obj, "status.phase"))
        found.add_verdict("experiment_phase", Key.of(obj), text(obj, "status.phase"))
    return found


def _metrics_of(obj: Json) -> dict[str, str]:
    """The type of each, by its name."""
    return {
        text(each, "name"): _PROVIDERS.get(next(iter(each.get("provider") or ()), ""), "Unknown")
        for each in entries(obj, "spec.metrics")
    }
