import pytest
from hypothesis import given
from hypothesis import strategies as st

from trimtab.sandbox.components import telling_line
from trimtab.sandbox.statuses import covers, held_only_by_discovery, pod_status


@pytest.mark.parametrize(
    ("log", "line"),
    [
        ("", "its log is empty"),
        ("starting\nlast words\n\n", "last words"),
        ("E0102 first\nE0102 second\nI0102 leaving", "E0102 second"),
        ("Error: unknown flag\nE0102 noise\nUsage:", "Error: unknown flag"),
        ('{"level":"fatal","msg":"full"}\n{"level":"error"}', '{"level":"fatal","msg":"full"}'),
    ],
)
def test_telling_line(log, line):
    assert telling_line(log) == line


@pytest.mark.parametrize(
    ("obstacles", "released"),
    [
        ([], False),
        (["NamespaceDeletionDiscoveryFailure"], True),
        (["NamespaceDeletionDiscoveryFailure", "NamespaceContentRemaining"], False),
        (["NamespaceFinalizersRemaining"], False),
    ],
)
def test_only_an_empty_namespace_is_released(obstacles, released):
    conditions = [{"type": name, "status": "True"} for name in obstacles]
    namespace = {"spec": {"finalizers": ["kubernetes"]}, "status": {"conditions": conditions}}
    assert held_only_by_discovery(namespace) == released


@given(
    policy=st.sampled_from(["Always", "OnFailure", "Never"]),
    simulate=st.sampled_from(["fail", ""]),
    owner=st.sampled_from(["Job", "ReplicaSet"]),
)
def test_a_pod_settles_after_one_write(policy, simulate, owner):
    metadata = {
        "creationTimestamp": "2026-01-01T00:00:00Z",
        "annotations": {"trimtab/simulate": simulate},
        "ownerReferences": [{"kind": owner}],
    }
    pod = {"metadata": metadata, "spec": {"restartPolicy": policy, "containers": [{"name": "a"}]}}
    status = pod_status(pod)
    again = pod_status({**pod, "status": status})
    assert again is None or covers(status, again)
    assert ("simulated failure" in str(status)) == (simulate == "fail")


def test_a_gated_pod_stays_pending():
    assert pod_status({"metadata": {}, "spec": {"schedulingGates": [{"name": "wait"}]}}) is None
