"""Pods, where the cause usually lies when a workload is not healthy.

A container's termination message is never quoted: it may be the tail of its log, secrets included.
"""

from trimtab.api.meta import READY, Json
from trimtab.api.rollouts.holds import is_rollout
from trimtab.api.rollouts.names import HASH_LABEL
from trimtab.apply.health.state import Health, State, condition, group_kind
from trimtab.formats.loose import entries, field, number, text
from trimtab.formats.timestamp import age

# For how many seconds a new pod may be unschedulable before that counts as failure.
SCHEDULING_GRACE = 15

_FAIL_WITH_PODS = (("apps", "StatefulSet"), ("apps", "ReplicaSet"))
_WORKLOADS = (*_FAIL_WITH_PODS, ("apps", "Deployment"), ("apps", "DaemonSet"), ("batch", "Job"))
_STARTING = ("", "ContainerCreating", "PodInitializing")
PULL_FAILURES = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName")
_REQUIREMENTS = {
    "In": "{key} in ({values})",
    "NotIn": "{key} notin ({values})",
    "Exists": "{key}",
    "DoesNotExist": "!{key}",
}


def assess_pod(pod: Json) -> Health:
    phase = text(pod, "status.phase")
    why = explain_pod(pod)
    if phase in ("Succeeded", "Failed"):
        # A pod that has ended has nothing left to wait for, however it ended.
        return Health(State.CURRENT, why or "the pod has completed")
    if phase not in ("", "Pending", "Running"):
        return Health(State.UNKNOWN, f"the pod's phase is {phase}")
    if why is None:
        return Health(State.CURRENT, "the pod is ready")
    failed = _is_crash_looping(pod) or (phase == "Pending" and _stays_unschedulable(pod))
    return Health(State.FAILED if failed else State.IN_PROGRESS, why)


def fails_with_pod(workload: Json, pod: Json) -> bool:
    """Whether this pod turns its workload's InProgress into Failed.

    A Deployment is left to its own progress deadline instead.
    """
    return (
        group_kind(workload) in _FAIL_WITH_PODS
        and not text(pod, "metadata.deletionTimestamp")
        and _is_crash_looping(pod)
    )


def explain_pod(pod: Json) -> str | None:
    """Why a pod is not ready. None if it is, or if it has completed."""
    phase = text(pod, "status.phase")
    if phase == "Succeeded" or _is_ready(pod):
        return None
    if unscheduled := condition(pod, "PodScheduled", "False"):
        return f"the pod cannot be scheduled: {unscheduled}"
    if reason := text(pod, "status.reason"):
        return _with_detail(f"the pod has stopped ({reason})", text(pod, "status.message"))
    containers = [
        (f"{label} '{text(status, 'name')}'", status)
        for label, path in (
            ("init container", "status.initContainerStatuses"),
            ("container", "status.containerStatuses"),
        )
        for status in entries(pod, path)
    ]
    for name, status in containers:
        if trouble := _trouble(status):
            return f"{name} {trouble}"
    if phase == "Failed":
        return _with_detail("the pod has failed", text(pod, "status.message"))
    for name, status in containers:
        if field(status, "state.running") is not None and not status.get("ready"):
            return f"{name} is running but not ready"
    if phase == "Running":
        return _with_detail("the pod is not ready", str(condition(pod, READY, "False") or ""))
    return "the pod has not started yet"


def _trouble(status: Json) -> str | None:
    reason, detail = text(status, "state.waiting.reason"), text(status, "state.waiting.message")
    if reason == "CrashLoopBackOff":
        crashing = f"keeps crashing ({reason}, {number(status, 'restartCount')} restarts)"
        last = field(status, "lastState.terminated")
        return f"{crashing}: it last {ending(last)}" if last else _with_detail(crashing, detail)
    if reason in PULL_FAILURES:
        return _with_detail(f"cannot pull image '{text(status, 'image')}' ({reason})", detail)
    if reason not in _STARTING:
        return _with_detail(f"cannot start ({reason})", detail)
    if number(status, "state.terminated.exitCode"):
        return ending(status["state"]["terminated"])
    return None


def ending(terminated: Json) -> str:
    reason = text(terminated, "reason")
    exited = f"exited with code {number(terminated, 'exitCode')}"
    return exited if reason in ("", "Error") else f"{exited} ({reason})"


def _with_detail(summary: str, detail: str) -> str:
    return f"{summary}: {detail}" if detail else summary


def _is_ready(pod: Json) -> bool:
    return text(pod, "status.phase") == "Running" and condition(pod, READY, "True") is not None


def _is_crash_looping(pod: Json) -> bool:
    return (
        text(pod, "status.phase") == "Running"
        and not _is_ready(pod)
        and any(
            text(status, "state.waiting.reason") == "CrashLoopBackOff"
            for status in entries(pod, "status.containerStatuses")
        )
    )


def _stays_unschedulable(pod: Json) -> bool:
    unscheduled = condition(pod, "PodScheduled", "False")
    if unscheduled is None or unscheduled.reason != "Unschedulable":
        return False
    created = text(pod, "metadata.creationTimestamp")
    return not created or age(created) >= SCHEDULING_GRACE


def pod_selector(obj: Json) -> str | None:
    """The label selector of a workload's pods. None for any other kind."""
    if is_rollout(obj):
        return f"{HASH_LABEL}={newest}" if (newest := text(obj, "status.currentPodHash")) else None
    if group_kind(obj) not in _WORKLOADS:
        return None
    labels = field(obj, "spec.selector.matchLabels") or {}
    requirements = [f"{key}={value}" for key, value in sorted(labels.items())]
    requirements += (
        _REQUIREMENTS[each["operator"]].format(
            key=each["key"], values=",".join(each.get("values") or ())
        )
        for each in entries(obj, "spec.selector.matchExpressions")
    )
    return ",".join(requirements) or None
