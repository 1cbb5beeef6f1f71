"""The health of built-in kinds, which have no Ready condition to go by."""

from collections.abc import Callable

from trimtab.api.meta import Json
from trimtab.apply.health.pods import assess_pod
from trimtab.apply.health.state import Health, State, condition, conditions
from trimtab.formats.loose import field, number, text

# The value of progressDeadlineSeconds that turns the Progressing condition off.
_NO_DEADLINE = 2**31 - 1

# Counters in a status, with what each says of a replica.
_COUNTERS = {
    "replicas": "created",
    "updatedReplicas": "updated",
    "availableReplicas": "available",
    "readyReplicas": "ready",
    "currentReplicas": "at the current revision",
    "fullyLabeledReplicas": "created with the template's labels",
    "currentNumberScheduled": "scheduled",
    "updatedNumberScheduled": "updated",
    "numberAvailable": "available",
    "numberReady": "ready",
}


def _count(obj: Json, counter: str, wanted: int) -> str:
    return f"{number(obj, f'status.{counter}')} of {wanted} replicas are {_COUNTERS[counter]}"


def _shortfall(obj: Json, wanted: int, *counters: str) -> str | None:
    short = (each for each in counters if number(obj, f"status.{each}") < wanted)
    return next((_count(obj, each, wanted) for each in short), None)


def _surplus(obj: Json, wanted: int) -> str | None:
    present = number(obj, "status.replicas")
    if present <= wanted:
        return None
    return f"{present - wanted} of {present} replicas have yet to be replaced or removed"


def _unless(waiting: str | None, done: str) -> Health:
    return Health(State.IN_PROGRESS, waiting) if waiting else Health(State.CURRENT, done)


def _deployment(obj: Json) -> Health:
    wanted = number(obj, "spec.replicas", 1)
    progress = [each for each in conditions(obj) if each.type == "Progressing"]
    waiting = (
        _shortfall(obj, wanted, "replicas", "updatedReplicas")
        or _surplus(obj, wanted)
        or _shortfall(obj, number(obj, "status.updatedReplicas"), "availableReplicas")
        or _shortfall(obj, wanted, "readyReplicas")
    )
    refusal = condition(obj, "ReplicaFailure", "True")
    if waiting and refusal:
        waiting = f"{waiting}: {refusal}"
    elif waiting and field(obj, "spec.paused"):
        waiting = f"{waiting}, and the rollout is paused"
    if any(each.reason == "ProgressDeadlineExceeded" for each in progress):
        late = "the rollout exceeded its progress deadline"
        return Health(State.FAILED, f"{late}: {waiting}" if waiting else late)

    rolled_out = number(obj, "spec.progressDeadlineSeconds", _NO_DEADLINE) == _NO_DEADLINE or any(
        (each.status, each.reason) == ("True", "NewReplicaSetAvailable") for each in progress
    )
    if not waiting and not rolled_out:
        waiting = str(progress[0]) if progress else "the rollout has not started"
    if not waiting and not condition(obj, "Available", "True"):
        waiting = "it is not yet marked as available"
    return _unless(waiting, _count(obj, "availableReplicas", wanted))


def _stateful_set(obj: Json) -> Health:
    if text(obj, "spec.updateStrategy.type") == "OnDelete":
        return Health(State.CURRENT, "its pods are updated only when they are deleted")
    wanted = number(obj, "spec.replicas", 1)
    waiting = _shortfall(obj, wanted, "replicas", "readyReplicas") or _surplus(obj, wanted)
    partition = number(obj, "spec.updateStrategy.rollingUpdate.partition", -1)
    if partition >= 0:
        waiting = waiting or _shortfall(obj, wanted - partition, "updatedReplicas")
    elif text(obj, "status.currentRevision") != text(obj, "status.updateRevision"):
        waiting = waiting or f"the update is under way: {_count(obj, 'updatedReplicas', wanted)}"
    else:
        waiting = waiting or _shortfall(obj, wanted, "currentReplicas")
    return _unless(waiting, _count(obj, "readyReplicas", wanted))


def _replica_set(obj: Json) -> Health:
    if refusal := condition(obj, "ReplicaFailure", "True"):
        return Health(State.IN_PROGRESS, str(refusal))
    wanted = number(obj, "spec.replicas", 1)
    waiting = _shortfall(obj, wanted, "fullyLabeledReplicas", "availableReplicas", "readyReplicas")
    return _unless(waiting or _surplus(obj, wanted), _count(obj, "availableReplicas", wanted))


def _daemon_set(obj: Json) -> Health:
    wanted = number(obj, "status.desiredNumberScheduled", -1)
    if wanted < 0 or field(obj, "status.observedGeneration") is None:
        return Health(State.IN_PROGRESS, "its controller has not yet counted the nodes")
    counters = "currentNumberScheduled", "updatedNumberScheduled", "numberAvailable", "numberReady"
    return _unless(_shortfall(obj, wanted, *counters), _count(obj, "numberAvailable", wanted))


def assess_job(obj: Json) -> Health:
    if field(obj, "spec.suspend") is True:
        return Health(State.CURRENT, "the job is suspended")
    for each in conditions(obj):
        if (each.type, each.status) == ("Complete", "True"):
            return Health(State.CURRENT, "the job has completed")
        if (each.type, each.status) == ("Failed", "True"):
            return Health(State.FAILED, f"the job has failed: {each}")
    if not text(obj, "status.startTime"):
        return Health(State.IN_PROGRESS, "the job has not started")
    wanted = number(obj, "spec.completions", number(obj, "spec.parallelism", 1))
    return Health(
        State.IN_PROGRESS,
        f"{number(obj, 'status.succeeded')} of {wanted} pods have succeeded "
        f"({number(obj, 'status.active')} active, {number(obj, 'status.failed')} failed)",
    )


def _claim(obj: Json) -> Health:
    phase = text(obj, "status.phase") or "Pending"
    waiting = None if phase == "Bound" else f"the claim is {phase}, not bound to a volume"
    return _unless(waiting, "the claim is bound")


def _service(obj: Json) -> Health:
    # The external address is not waited for: many clusters never assign one.
    if text(obj, "spec.type") == "LoadBalancer" and not text(obj, "spec.clusterIP"):
        return Health(State.IN_PROGRESS, "it has no cluster IP yet")
    return _exists(obj)


def _definition(obj: Json) -> Health:
    for each in conditions(obj):
        if (each.type, each.status) == ("Established", "True"):
            return Health(State.CURRENT, "the kind is established")
        if each.status == "False" and (
            each.type == "NamesAccepted"
            or (each.type == "Established" and each.reason != "Installing")
        ):
            return Health(State.FAILED, str(each))
    return Health(State.IN_PROGRESS, "the API server does not serve the kind yet")


def _exists(_: Json) -> Health:
    return Health(State.CURRENT, "it exists")


BUILT_IN: dict[tuple[str, str], Callable[[Json], Health]] = {
    ("", "ConfigMap"): _exists,
    ("", "PersistentVolumeClaim"): _claim,
    ("", "Pod"): assess_pod,
    ("", "Secret"): _exists,
    ("", "Service"): _service,
    ("apiextensions.k8s.io", "CustomResourceDefinition"): _definition,
    ("apps", "DaemonSet"): _daemon_set,
    ("apps", "Deployment"): _deployment,
    ("apps", "ReplicaSet"): _replica_set,
    ("apps", "StatefulSet"): _stateful_set,
    ("batch", "CronJob"): _exists,
    ("policy", "PodDisruptionBudget"): _exists,
}
