import pytest
from hypothesis import given
from hypothesis import strategies as st

from trimtab.api.delivery import HealthExpressions
from trimtab.apply.health import HealthRules, State, explain_pod, fails_with_pod, pod_selector
from trimtab.formats.labels import parse_selector
from trimtab.problem import Problem, ProblemError

VERSIONS = {
    **dict.fromkeys(["Deployment", "StatefulSet", "DaemonSet", "ReplicaSet"], "apps/v1"),
    **dict.fromkeys(["Pod", "Service", "PersistentVolumeClaim", "ConfigMap"], "v1"),
    "Job": "batch/v1",
    "CustomResourceDefinition": "apiextensions.k8s.io/v1",
    "Thing": "example.com/v1",
    "Other": "example.com/v1",
}


def make(kind, *conditions, spec=None, metadata=None, **status):
    """A condition is written `Type Status Reason the message`."""
    keys = ("type", "status", "reason", "message")
    listed = [dict(zip(keys, each.split(" ", 3), strict=False)) for each in conditions]
    return {
        "apiVersion": VERSIONS[kind],
        "kind": kind,
        "metadata": {"name": "a", "generation": 2} | (metadata or {}),
        "spec": spec or {},
        "status": {"observedGeneration": 2, "conditions": listed} | status,
    }


def workload(kind, *conditions, spec=None, **status):
    counters = ["updated", "ready", "available", "current", "fullyLabeled"]
    full = {"replicas": 3} | {f"{each}Replicas": 3 for each in counters}
    return make(kind, *conditions, spec={"replicas": 3} | (spec or {}), **full | status)


def deployment(*conditions, **status):
    return workload("Deployment", *conditions, spec={"progressDeadlineSeconds": 600}, **status)


def daemon_set(**status):
    counters = ["desiredNumberScheduled", "currentNumberScheduled", "updatedNumberScheduled"]
    full = dict.fromkeys([*counters, "numberAvailable", "numberReady"], 2)
    return make("DaemonSet", **full | status)


def pod(phase, state, *, listed="containerStatuses", metadata=None, **container):
    statuses = [{"name": "app", "image": "app:1", "state": state} | container]
    return make("Pod", phase=phase, metadata=metadata, **{listed: statuses})


def unschedulable(created):
    condition = "PodScheduled False Unschedulable 0/1 nodes"
    return make("Pod", condition, phase="Pending", metadata={"creationTimestamp": created})


ROLLED_OUT = ("Progressing True NewReplicaSetAvailable", "Available True")
PARTITION = {"updateStrategy": {"rollingUpdate": {"partition": 1}}}
CRASHING = {"waiting": {"reason": "CrashLoopBackOff"}}
DELETED = {"deletionTimestamp": "2024-01-01T00:00:00Z", "finalizers": ["example.com/hold"]}

VERDICTS = {
    State.CURRENT: [
        (deployment(*ROLLED_OUT), "3 of 3 replicas are available"),
        (workload("Deployment", "Available True"), "3 of 3"),
        (workload("StatefulSet"), "3 of 3 replicas are ready"),
        (make("StatefulSet", spec={"updateStrategy": {"type": "OnDelete"}}), "deleted"),
        (workload("StatefulSet", spec=PARTITION, updatedReplicas=2, updateRevision="b"), "ready"),
        (workload("ReplicaSet"), "3 of 3"),
        (daemon_set(), "2 of 2"),
        (make("Job", "Complete True", metadata=DELETED), "completed"),
        (make("Job", spec={"suspend": True}), "suspended"),
        (make("Pod", "Ready True", phase="Running"), "ready"),
        (pod("Failed", {"terminated": {"exitCode": 3}}), "exited with code 3"),
        (make("PersistentVolumeClaim", phase="Bound"), "bound"),
        (make("Service", spec={"type": "LoadBalancer", "clusterIP": "10.0.0.1"}), "exists"),
        (make("CustomResourceDefinition", "Established True"), "established"),
        (make("Thing"), "nothing to wait for"),
        (make("Thing", "Ready True Done all good", "Stalled False"), "all good"),
    ],
    State.IN_PROGRESS: [
        (deployment(*ROLLED_OUT, observedGeneration=1), "not yet handled generation 2"),
        (deployment(availableReplicas=1), "1 of 3 replicas are available"),
        (deployment(updatedReplicas=2), "2 of 3 replicas are updated"),
        (deployment(replicas=4), "1 of 4 replicas have yet to be replaced"),
        (deployment("ReplicaFailure True FailedCreate over quota", replicas=0), ": over quota"),
        (deployment("Available True"), "has not started"),
        (deployment(ROLLED_OUT[0]), "not yet marked as available"),
        (workload("Deployment", spec={"paused": True}, updatedReplicas=0), "paused"),
        (workload("StatefulSet", readyReplicas=2), "2 of 3 replicas are ready"),
        (workload("StatefulSet", updateRevision="b", updatedReplicas=1), "1 of 3"),
        (workload("StatefulSet", spec=PARTITION, updatedReplicas=1), "1 of 2 replicas are updated"),
        (workload("ReplicaSet", "ReplicaFailure True FailedCreate over quota"), "over quota"),
        (daemon_set(numberAvailable=1), "1 of 2 replicas are available"),
        (make("DaemonSet"), "counted the nodes"),
        (make("Job"), "not started"),
        (make("Job", startTime="t", active=1, failed=2), "0 of 1 pods have succeeded (1 active, 2"),
        (unschedulable("2999-01-01T00:00:00Z"), "0/1 nodes"),
        (pod("Pending", CRASHING, listed="initContainerStatuses"), "init container 'app' keeps"),
        (make("PersistentVolumeClaim", phase="Lost"), "Lost"),
        (make("Service", spec={"type": "LoadBalancer"}), "no cluster IP"),
        (make("CustomResourceDefinition", "Established False Installing"), "not serve"),
        (make("Thing", "Ready False Waiting"), "Ready is False (Waiting)"),
        (make("Thing", "Ready Unknown Busy installing"), "installing"),
        (make("Thing", "Reconciling True Busy again", "Ready True"), "again"),
        (make("Thing", "Reconciling True Retry again", "Ready False Bad no chart"), "no chart"),
        (make("Thing", "Stalled True Bad no chart", observedGeneration=-1), "no chart"),
    ],
    State.FAILED: [
        (deployment("Progressing False ProgressDeadlineExceeded", readyReplicas=0), "line: 0 of 3"),
        (make("Job", "Failed True BackoffLimitExceeded too many tries"), "too many tries"),
        (pod("Running", CRASHING), "keeps crashing"),
        (unschedulable("2020-01-01T00:00:00Z"), "cannot be scheduled: 0/1 nodes"),
        (make("CustomResourceDefinition", "NamesAccepted False Conflict in use"), "in use"),
        (make("Thing", "Ready False", "Stalled True Bad no chart"), "no chart"),
    ],
    State.TERMINATING: [(make("ConfigMap", metadata=DELETED), "held by example.com/hold")],
    State.UNKNOWN: [
        (make("Thing", observedGeneration="2"), "healthCheckExprs"),
        (make("Thing") | {"status": "fine"}, "healthCheckExprs"),
        (make("Thing") | {"status": {"conditions": [{"status": True}]}}, "healthCheckExprs"),
        (make("Pod", phase="Unknown"), "phase is Unknown"),
    ],
}


@pytest.mark.parametrize(
    ("obj", "state", "message"),
    [
        pytest.param(obj, state, message, id=f"{obj['kind']}-{state.value}-{message}")
        for state, cases in VERDICTS.items()
        for obj, message in cases
    ],
)
def test_verdict(obj, state, message):
    health = HealthRules().assess(obj)
    assert health.state is state
    assert message in health.message


def test_a_problem_in_a_condition_can_be_read_back():
    problem = Problem("path-missing", "no such path", "create it", file="a.yaml", line=3)
    health = HealthRules().assess(make("Thing", f"Ready False Failed {problem}"))
    assert Problem.parse(health.message) == problem


def expressions(kind="Thing", api_version="example.com/v2", current="true", **others):
    return HealthExpressions(api_version=api_version, kind=kind, current=current, **others)


RULES = HealthRules(
    [
        expressions(current="status.up", failed="status.broken", in_progress="has(status.busy)"),
        expressions(kind=""),
        expressions("Job", "batch/v1"),
    ]
)


@pytest.mark.parametrize(
    ("obj", "state", "message"),
    [
        (make("Thing", "Stalled True", up=True, broken=False), State.CURRENT, "is true"),
        (make("Thing", up=True, broken=False, observedGeneration="x"), State.CURRENT, "is true"),
        (make("Thing", up=True, observedGeneration=1), State.IN_PROGRESS, "generation 2"),
        (make("Thing", up=False, broken=False), State.IN_PROGRESS, "'status.up' is false"),
        (make("Thing", broken=True, busy=1), State.IN_PROGRESS, "the inProgress expression"),
        (make("Thing", "Ready False X why", up=True, broken=True), State.FAILED, "is true: why"),
        (make("Thing", up=True), State.UNKNOWN, "status.broken does not exist"),
        (make("Other", "Ready False"), State.CURRENT, "'true' is true"),
        (make("Job"), State.CURRENT, "'true' is true"),
        (make("PersistentVolumeClaim"), State.IN_PROGRESS, "Pending"),
    ],
)
def test_verdict_by_expressions(obj, state, message):
    health = RULES.assess(obj)
    assert health.state is state
    assert message in health.message


@pytest.mark.parametrize(
    ("second", "code", "message"),
    [
        (expressions(api_version="example.com/v1"), "health-expression-duplicate", "[1] repeats"),
        (expressions("Other", failed="a ="), "cel-invalid", "healthCheckExprs[1].failed: "),
        (expressions("Other", current=""), "cel-invalid", "healthCheckExprs[1].current: "),
    ],
)
def test_invalid_expressions(second, code, message):
    with pytest.raises(ProblemError) as raised:
        HealthRules([expressions(), second])
    assert raised.value.problem.code == code
    assert message in raised.value.problem.message


names = st.sampled_from(
    [
        *("conditions", "observedGeneration", "type", "status", "message", "replicas", "phase"),
        *("containerStatuses", "state", "up", "broken", "Ready", "True", "Running"),
    ]
)
anything = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 3) | st.floats() | names,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(names, inner, max_size=4),
)


@given(anything, anything)
def test_any_shape_gets_a_verdict_and_a_reason(spec, status):
    for kind in VERSIONS:
        for rules in (HealthRules(), RULES):
            assert rules.assess(make(kind) | {"spec": spec, "status": status}).message


OUT_OF_MEMORY = {"terminated": {"exitCode": 137, "reason": "OOMKilled", "message": "secret"}}


@pytest.mark.parametrize(
    ("obj", "expected"),
    [
        (make("Pod", "Ready True", phase="Running"), None),
        (make("Pod", "Ready False", phase="Succeeded"), None),
        (pod("Pending", {"waiting": {"reason": "PodInitializing"}}), "the pod has not started yet"),
        (
            pod("Running", CRASHING, restartCount=4, lastState=OUT_OF_MEMORY),
            "container 'app' keeps crashing (CrashLoopBackOff, 4 restarts): "
            "it last exited with code 137 (OOMKilled)",
        ),
        (
            pod("Pending", {"waiting": {"reason": "ErrImagePull", "message": "not found"}}),
            "container 'app' cannot pull image 'app:1' (ErrImagePull): not found",
        ),
        (
            pod("Pending", {"waiting": {"reason": "CreateContainerConfigError", "message": "key"}}),
            "container 'app' cannot start (CreateContainerConfigError): key",
        ),
        (pod("Failed", OUT_OF_MEMORY), "container 'app' exited with code 137 (OOMKilled)"),
        (pod("Running", {"running": {}}), "container 'app' is running but not ready"),
        (
            make("Pod", phase="Failed", reason="Evicted", message="low on disk"),
            "the pod has stopped (Evicted): low on disk",
        ),
        (make("Pod", "Ready False Gates a gate", phase="Running"), "the pod is not ready: a gate"),
    ],
)
def test_explain_pod(obj, expected):
    assert explain_pod(obj) == expected


@pytest.mark.parametrize(
    ("kind", "obj", "expected"),
    [
        ("StatefulSet", pod("Running", CRASHING), True),
        ("ReplicaSet", pod("Running", CRASHING), True),
        ("Deployment", pod("Running", CRASHING), False),
        ("StatefulSet", pod("Running", CRASHING, metadata=DELETED), False),
        ("StatefulSet", unschedulable("2020-01-01T00:00:00Z"), False),
    ],
)
def test_fails_with_pod(kind, obj, expected):
    assert fails_with_pod(make(kind), obj) is expected


def test_pod_selector():
    requirements = [
        {"key": "b", "operator": "In", "values": ["1", "2"]},
        {"key": "c", "operator": "NotIn", "values": ["3"]},
        {"key": "d", "operator": "Exists"},
        {"key": "e", "operator": "DoesNotExist"},
    ]
    spec = {"selector": {"matchLabels": {"a": "x"}, "matchExpressions": requirements}}
    text = pod_selector(make("Deployment", spec=spec))
    assert text == "a=x,b in (1,2),c notin (3),d,!e"
    assert parse_selector(text).matches({"a": "x", "b": "2", "d": ""})
    assert pod_selector(make("Thing", spec=spec)) is None
    assert pod_selector(make("Job")) is None
