"""What a health wait is waiting for, and whether it can ever come in a sandbox.

A real cluster has to sit out the timeout, which is often an hour. Here we know that no operator
runs, and that a pod which is simulated to fail will go on failing.
"""

from collections.abc import Iterator, Mapping

from trimtab.api.kustomizations import KUSTOMIZATION
from trimtab.api.managed.references import PENDING
from trimtab.api.meta import HELD_BACK, Ref, failure_of
from trimtab.api.receivers import RECEIVER
from trimtab.api.releases import HELM_RELEASE
from trimtab.api.resourcesets import RESOURCE_SET
from trimtab.api.rollouts.names import ROLLOUT
from trimtab.api.rollouts.standing import may_mend_alone, planned_wait
from trimtab.apply.inventory import read_inventory
from trimtab.diagnosis import rollouts
from trimtab.diagnosis.findings import Obstacle, is_done
from trimtab.diagnosis.managed import is_crossplanes, told_by
from trimtab.diagnosis.relations import Objects, is_a, is_applier, is_paused, named_sources
from trimtab.diagnosis.unserved import is_unserved, not_served
from trimtab.formats import loose
from trimtab.preview.survey import Survey, may_become
from trimtab.problem import Problem
from trimtab.sandbox.statuses import SIMULATE, asks_to_fail
from trimtab.sandbox.up.sightings import Sighting, awaits_health

# How long everything must have stood still before we stop expecting Kubernetes' own controllers to
# create an object, or to move one on.
MISSING_SECONDS = 3
STANDSTILL_SECONDS = 15

_RUN_BY_KUBERNETES = ("", "apiextensions.k8s.io", "apps", "batch")
_NOT_WAITING = {
    KUSTOMIZATION.kind: "list only built-in workloads in spec.healthChecks, in place of spec.wait",
    HELM_RELEASE.kind: "to try the rest, set disableWait in spec.install and spec.upgrade",
    RESOURCE_SET.kind: "to try the rest, do not wait for it",
}


def obstacles_of(
    objects: Objects, sightings: Mapping[Ref, list[Sighting]], still_for: float
) -> dict[Ref, list[Obstacle]]:
    def judged(seen: Sighting, waiter: Ref) -> Obstacle:
        if seen.ref not in objects:
            return Obstacle(seen.ref, verdict(seen, still_for, waiter.kind))
        at_rest = is_done(seen.ref, objects) or is_paused(objects[seen.ref])
        hopeless = seen.is_prerequisite and at_rest and still_for >= MISSING_SECONDS
        return Obstacle(seen.ref, _unmet(seen) if hopeless else None)

    return {
        waiter: [judged(each, waiter) for each in seen]
        for waiter, seen in sightings.items()
        if waiter in objects and awaits_health(objects[waiter])
    }


def undelivered_sources(objects: Objects, survey: Survey) -> dict[Ref, list[Obstacle]]:
    """A source that the repository declares is not missing: what was to bring it has not yet."""
    found = {}
    for ref, obj in objects.items():
        if (failure := failure_of(obj)) and failure.code == "source-not-found":
            absent = (each for each in named_sources(obj) if each not in objects)
            bringers = {each for source in absent for each in _bringers(source, objects, survey)}
            if waits := [Obstacle(each) for each in sorted(bringers) if each != ref]:
                found[ref] = waits
    return found


def _bringers(source: Ref, objects: Objects, survey: Survey) -> Iterator[Ref]:
    for written in survey.deliverers_of(source):
        for ref, obj in objects.items():
            if may_become(written, ref) and not is_paused(obj):
                # Otherwise it has brought it, to another namespace.
                applied = read_inventory(loose.field(obj, "status.inventory"))
                if all(each._replace(namespace=source.namespace) != source for each in applied):
                    yield ref


def verdict(seen: Sighting, still_for: float, waiter: str = KUSTOMIZATION.kind) -> Problem | None:
    """Why the object will never be healthy here. None while it may."""
    ref, live = seen.ref, seen.live
    if is_unserved(ref):
        return not_served(ref)
    if live is None:
        problem = Problem(
            "health-object-missing",
            f"a health check waits for {ref}, which nothing here creates",
            "correct spec.healthChecks; what an operator would create is absent here",
        )
        return problem if still_for >= MISSING_SECONDS else None
    if is_a(ref, RECEIVER):
        failure = failure_of(live) if still_for >= MISSING_SECONDS else None
        return failure and failure.within(f"{ref} is waited for").about(str(ref))
    template = loose.field(live, "spec.template") if ref.kind != "Pod" else live
    if is_a(ref, ROLLOUT) and (told := rollouts.problem_of(live)):
        return told[0] if not may_mend_alone(told[0]) or still_for >= MISSING_SECONDS else None
    if is_a(ref, ROLLOUT) and planned_wait(live):
        return None
    if is_crossplanes(ref) and (failure := told_by(live)):
        if failure.code == HELD_BACK:
            return failure
        is_root = failure.code != PENDING or still_for >= STANDSTILL_SECONDS
        return failure.about(str(ref)) if is_root and still_for >= MISSING_SECONDS else None
    if ref.group not in _RUN_BY_KUBERNETES and not (is_a(ref, ROLLOUT) or is_crossplanes(ref)):
        return Problem(
            "operator-not-running",
            f"{ref} is waited for, and its operator cannot run in the sandbox: {seen.why}",
            _NOT_WAITING[waiter],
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
    if seen.is_prerequisite:
        return _unmet(seen)
    where = f" -n {ref.namespace}" if ref.namespace else ""
    return Problem(
        "health-standstill",
        f"{ref} is not healthy, and has stopped making progress: {seen.why}",
        f"while `up` runs, see `kubectl describe {ref.kind.lower()} {ref.name}{where}`",
        object=str(ref),
    )


def unreconciled(objects: Objects) -> Iterator[tuple[Ref, Problem]]:
    """Flux's objects that the API accepted, as their CRD came with the repository, each with what
    applied it. They only serve or observe a delivery, so these are warnings."""
    for unit, obj in objects.items():
        if is_applier(unit) and not obj["spec"].get("kubeConfig"):
            for ref in filter(is_unserved, read_inventory(obj.get("status", {}).get("inventory"))):
                yield unit, not_served(ref).as_warning()


def _unmet(seen: Sighting) -> Problem:
    return Problem(
        "dependency-unmet",
        f"dependency {seen.ref} is not as spec.dependsOn asks, and is not changing: {seen.why}",
        "bring it to what the entry asks for, or change the entry",
    )
