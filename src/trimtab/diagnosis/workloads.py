"""What is wrong with something that was delivered: a workload, a claim, or a custom resource."""

import re
from collections.abc import Iterator
from dataclasses import replace

from trimtab.api.addons.standing import is_addon
from trimtab.api.core import (
    CLAIM,
    CRON_JOB,
    DAEMON_SET,
    DEPLOYMENT,
    JOB,
    POD,
    REPLICA_SET,
    STATEFUL_SET,
)
from trimtab.api.meta import READY, Json, Key, Ref, is_deleting
from trimtab.api.rollouts.names import ROLLOUT
from trimtab.apply.health import Health, HealthRules, explain_pod
from trimtab.apply.health import State as Verdict
from trimtab.apply.health.state import condition
from trimtab.diagnosis import rollouts
from trimtab.diagnosis.commands import describe
from trimtab.diagnosis.deletions import stuck_deletion
from trimtab.diagnosis.findings import Examined, Finding, State, failed, waiting
from trimtab.diagnosis.managed import examine_managed, is_crossplanes
from trimtab.diagnosis.pods import Trouble, from_events, trouble_of
from trimtab.diagnosis.relations import is_a
from trimtab.diagnosis.scene import Scene, created_at, hook_events, last_seen
from trimtab.formats.loose import entries, number, text
from trimtab.formats.timestamp import age
from trimtab.problem import Problem

WORKLOADS = (DEPLOYMENT, ROLLOUT, STATEFUL_SET, DAEMON_SET, JOB, CRON_JOB, CLAIM, REPLICA_SET, POD)

# How long a provisioner may be silent before that is a fault.
PROVISIONING_SECONDS = 60

_REFUSAL_FRAME = re.compile(r'^.*?pods "[^"]*" is forbidden: |^.*?Error creating: ')
_QUOTA = re.compile(r"(?:exceeded|failed) quota: ([a-z0-9.-]+)")
# These may be the same for many workloads, and one change then mends them all.
_SHARED = ("image-pull-failed", "pod-unschedulable")


def is_examined(ref: Ref) -> bool:
    """Whether an inquiry knows its kind, and looks at it even where nothing waits for it."""
    return is_a(ref, *WORKLOADS) or is_crossplanes(ref) or is_addon(ref)


def is_sound(obj: Json) -> bool:
    """Stricter than health, which has no more to wait for in an ended pod or an OnDelete set."""
    if is_deleting(obj):
        return False
    if obj["kind"] == POD.kind:
        return explain_pod(obj) is None
    if obj["kind"] == STATEFUL_SET.kind and (
        number(obj, "status.readyReplicas") < number(obj, "spec.replicas", 1)
    ):
        return False
    return HealthRules().assess(obj).state is Verdict.CURRENT


def examine_workload(ref: Ref, scene: Scene) -> Examined:
    obj = scene.everything[ref]
    if is_crossplanes(ref):
        return examine_managed(ref, scene)
    if is_a(ref, CRON_JOB):
        latest = (Ref.of(each) for each in scene.owned_by(ref)[:1] if not is_sound(each))
        return Examined(waiting(jobs) if (jobs := tuple(latest)) else Finding(State.READY))
    if is_sound(obj):
        return Examined(Finding(State.READY))
    if stuck := stuck_deletion(obj):
        return Examined(failed(stuck), describe(ref))
    if is_a(ref, CLAIM) and not is_deleting(obj):
        problem = _unbound(obj, scene)
        finding = failed(problem) if problem else Finding(State.WORKING, "not bound yet")
        return Examined(finding, describe(ref))
    told = rollouts.problem_of(obj) if is_a(ref, ROLLOUT) else None
    if told and told[0].code not in rollouts.VAGUE:
        return Examined(failed(told[0]), told[1])
    pods = [obj] if is_a(ref, POD) else scene.owned_by(ref)
    pods = [each for each in pods if each["kind"] == POD.kind]
    if claims := tuple(dict.fromkeys(each for pod in pods for each in _lacking(pod, scene))):
        return Examined(waiting(claims))
    troubles = (trouble_of(pod, scene.events_of(pod)) for pod in pods)
    if trouble := _refusal(obj, scene) or next(filter(None, troubles), None):
        return Examined(failed(_as_seen_from(ref, trouble.problem, obj)), trouble.command)
    health = HealthRules().assess(obj)
    if told:
        return Examined(failed(told[0]), told[1])
    if health.state is Verdict.FAILED and (traces := examine_traces(ref, scene, created_at(obj))):
        return traces._replace(command=describe(ref))
    return examine_health(obj, health)


def examine_health(obj: Json, health: Health) -> Examined:
    """By the object's own word alone."""
    ref = Ref.of(obj)
    if stuck := stuck_deletion(obj):
        return Examined(failed(stuck), describe(ref))
    has_complained = obj["kind"] != POD.kind and condition(obj, READY, "False")
    if health.state in (Verdict.FAILED, Verdict.UNKNOWN) or has_complained:
        problem = Problem("object-unhealthy", health.message, "see its status and its events")
        return Examined(failed(_as_seen_from(ref, problem, obj)), describe(ref))
    return Examined(Finding(State.WORKING, health.message), describe(ref))


def examine_traces(ref: Ref, scene: Scene, since: str) -> Examined | None:
    """By the events of pods that a rollback, an uninstall or a hook's policy has removed."""
    made = {
        DEPLOYMENT.kind: "-[a-z0-9]{6,10}-[a-z0-9]{5}",
        STATEFUL_SET.kind: r"-\d+",
        POD.kind: "",
    }
    name = re.compile(re.escape(ref.name) + made.get(ref.kind, "-[a-z0-9]{5}"))
    events = [
        event
        for subject, found in scene.events.items()
        if is_a(subject, POD) and subject.namespace == ref.namespace
        if subject not in scene.everything and name.fullmatch(subject.name)
        for event in found
        if last_seen(event) >= since
    ]
    problem = from_events(events, ref.namespace)
    return Examined(failed(_as_seen_from(ref, problem, None))) if problem else None


def _as_seen_from(ref: Ref, problem: Problem, obj: Json | None) -> Problem:
    if problem.code in _SHARED or problem.object:
        return problem
    if obj and hook_events(obj):
        message = f"{hook_events(obj)} hook {ref} has failed: {problem.message}"
        return Problem("hook-failed", message, problem.fix, str(ref))
    return replace(problem.within(str(ref)), object=str(ref))


def _refusal(obj: Json, scene: Scene) -> Trouble | None:
    """A Deployment repeats what its ReplicaSet was told. The other kinds only have an event."""
    ref, message = Ref.of(obj), str(condition(obj, "ReplicaFailure", "True") or "")
    if is_a(ref, STATEFUL_SET, DAEMON_SET, JOB):
        newest = max(map(created_at, scene.owned_by(ref)), default="")
        told = (each for each in scene.events_of(obj) if each.get("reason") == "FailedCreate")
        message = next((text(each, "message") for each in told if last_seen(each) >= newest), "")
    if not message:
        return None
    message = f"pods cannot be created: {_REFUSAL_FRAME.sub('', message)}"
    if found := _QUOTA.search(message):
        quota = Ref("", "ResourceQuota", ref.namespace, found[1])
        fix = "raise the quota, or give the pods requests and limits that fit in it"
        return Trouble(Problem("quota-exceeded", message, fix, str(quota)), describe(quota))
    fix = "make the pod's template meet that rule, or create what it lacks"
    return Trouble(Problem("pods-refused", message, fix), describe(ref))


def _lacking(pod: Json, scene: Scene) -> Iterator[Ref]:
    """The claims that keep it from being scheduled."""
    if text(pod, "status.phase") == "Pending":
        for volume in entries(pod, "spec.volumes"):
            name = text(volume, "persistentVolumeClaim.claimName")
            ref = CLAIM.ref(Key(Key.of(pod).namespace, name))
            if (claim := scene.everything.get(ref)) and _unbound(claim, scene):
                yield ref


def _unbound(claim: Json, scene: Scene) -> Problem | None:
    """None also for one that waits for its first pod."""
    phase = text(claim, "status.phase")
    reasons = ["ProvisioningFailed", "FailedBinding", "VolumeMismatch"]
    reasons += ["ExternalProvisioning"] * (age(created_at(claim)) >= PROVISIONING_SECONDS)
    events = scene.events_of(claim)
    told = (text(e, "message") for reason in reasons for e in events if e.get("reason") == reason)
    why = "its volume is lost" if phase == "Lost" else next(told, "")
    if phase == "Bound" or not why:
        return None
    return Problem(
        "claim-unbound",
        f"{Ref.of(claim)} is not bound: {why}",
        "name a StorageClass that exists and whose provisioner runs, or create a volume that fits",
        object=str(Ref.of(claim)),
    )
