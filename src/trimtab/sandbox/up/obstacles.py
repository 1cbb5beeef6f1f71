"""What a health wait is waiting for, and whether it can ever come in a sandbox.

A real cluster has to sit out the timeout, which is often an hour. Here we know that no operator
runs, and that a pod which is simulated to fail will go on failing.
"""

import asyncio
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from trimtab.api.fields import decode_spec
from trimtab.api.kustomizations import KustomizationSpec, is_unit, source_of
from trimtab.api.meta import HEALTHY, READY, Json, Ref, condition_of, group_of, is_suspended
from trimtab.apply.health import HealthRules, State
from trimtab.apply.inventory import read_inventory
from trimtab.diagnosis.findings import Objects, Obstacle
from trimtab.diagnosis.unserved import DELIVERING_KINDS, is_unserved, not_served
from trimtab.formats import loose
from trimtab.problem import Problem, ProblemError
from trimtab.runtime.cluster import Cluster
from trimtab.sandbox.statuses import SIMULATE, asks_to_fail

# How long everything must have stood still before we stop expecting Kubernetes' own controllers to
# create an object, or to move one on.
MISSING_SECONDS = 3
STANDSTILL_SECONDS = 15

_RUN_BY_KUBERNETES = ("", "apiextensions.k8s.io", "apps", "batch")


@dataclass(slots=True)
class Sighting:
    """An object that is not healthy. `live` is None if it does not exist."""

    ref: Ref
    live: Json | None = field(repr=False)
    why: str


def awaits_health(unit: Json) -> bool:
    healthy, ready = condition_of(unit, HEALTHY) or {}, condition_of(unit, READY) or {}
    return (
        healthy.get("status") in ("Unknown", "False")
        and healthy.get("observedGeneration") == unit["metadata"]["generation"]
        and ready.get("reason") in ("Progressing", "HealthCheckFailed")
        and not is_suspended(unit)
        # A remote cluster is real, and we know nothing of it.
        and not unit["spec"].get("kubeConfig")
    )


async def look_at_health(unit: Json, objects: Objects, cluster: Cluster) -> list[Sighting]:
    async def look(ref: Ref) -> Sighting | None:
        live = objects.get(ref)
        if live is None and (resource := await cluster.discovery.find_any(ref.group, ref.kind)):
            live = await cluster.client.get(resource, ref.key)
        if live is None:
            # A Job may have cleaned up after itself.
            return None if ref.kind == "Job" and spec.wait else Sighting(ref, None, "")
        health = rules.assess(live)
        return None if health.state is State.CURRENT else Sighting(ref, live, health.message)

    try:
        spec = decode_spec(unit, KustomizationSpec)
        rules = HealthRules(spec.health_check_exprs)
    except ProblemError:
        return []
    subjects = (ref for ref in _subjects(unit, spec) if ref != Ref.of(unit))
    return list(filter(None, await asyncio.gather(*map(look, subjects))))


def obstacles_of(
    objects: Objects, sightings: Mapping[Ref, list[Sighting]], still_for: float
) -> dict[Ref, list[Obstacle]]:
    found = {
        unit: [
            Obstacle(each.ref, None if each.ref in objects else verdict(each, still_for))
            for each in seen
        ]
        for unit, seen in sightings.items()
        if unit in objects and awaits_health(objects[unit])
    }
    for ref, obj in objects.items():
        if is_unit(ref) and is_unserved(source := source_of(obj)):
            found[ref] = [Obstacle(source, not_served(source))]
    return found


def verdict(seen: Sighting, still_for: float) -> Problem | None:
    """Why the object will never be healthy here. None while it may."""
    ref, live = seen.ref, seen.live
    if is_unserved(ref):
        return not_served(ref)
    if live is None:
        problem = Problem(
            "health-object-missing",
            f"a health check waits for {ref}, which nothing here creates",
            "correct spec.healthChecks; what an operator or a chart would create is absent here",
        )
        return problem if still_for >= MISSING_SECONDS else None
    template = loose.field(live, "spec.template") if ref.kind != "Pod" else live
    if ref.group not in _RUN_BY_KUBERNETES:
        return Problem(
            "operator-not-running",
            f"{ref} is waited for, and its operator cannot run in the sandbox: {seen.why}",
            "list only built-in workloads in spec.healthChecks, in place of spec.wait",
            object=str(ref),
        )
    if isinstance(template, dict) and asks_to_fail(template):
        return Problem(
            "pods-failing",
            f"{ref} is not healthy, as its pods are simulated to fail: {seen.why}",
            f"remove the annotation {SIMULATE}: fail",
            object=str(ref),
        )
    if still_for < STANDSTILL_SECONDS + loose.number(live, "spec.minReadySeconds"):
        return None
    where = f" -n {ref.namespace}" if ref.namespace else ""
    return Problem(
        "health-standstill",
        f"{ref} is not healthy, and has stopped making progress: {seen.why}",
        f"while `up` runs, see `kubectl describe {ref.kind.lower()} {ref.name}{where}`",
        object=str(ref),
    )


def unreconciled(objects: Objects) -> Iterator[tuple[Ref, Problem]]:
    """Flux's objects that the API accepted, as their CRD came with the repository, each with the
    Kustomization that applied it."""
    for unit, obj in objects.items():
        if is_unit(unit) and not obj["spec"].get("kubeConfig"):
            for ref in filter(is_unserved, read_inventory(obj.get("status", {}).get("inventory"))):
                problem = not_served(ref)
                yield unit, problem if ref.kind in DELIVERING_KINDS else problem.as_warning()


def _subjects(unit: Json, spec: KustomizationSpec) -> list[Ref]:
    if spec.wait:
        return list(read_inventory(unit["status"].get("inventory")))
    namespace = spec.target_namespace or unit["metadata"]["namespace"]
    return [
        Ref(group_of(c.api_version or "apps/v1"), c.kind, c.namespace or namespace, c.name)
        for c in spec.health_checks
    ]
