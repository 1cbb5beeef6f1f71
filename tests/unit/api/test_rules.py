import pytest
from hypothesis import given
from hypothesis import strategies as st

from trimtab.api.dependencies import cycle_through, reachable
from trimtab.api.fields import decode_spec, idle_fields
from trimtab.api.kustomizations import KustomizationSpec
from trimtab.api.meta import failure_of, finalizer_patch
from trimtab.problem import ProblemError

SPEC = {"interval": "10m", "prune": True, "sourceRef": {"kind": "GitRepository", "name": "a"}}


def unit(**spec):
    return {"kind": "Kustomization", "spec": SPEC | spec}


@pytest.mark.parametrize(
    ("spec", "timeout", "retry"),
    [
        ({}, 570, 600),
        ({"interval": "45s"}, 30, 45),
        ({"timeout": "5s", "retryInterval": "1m"}, 30, 60),
        ({"timeout": "2m"}, 120, 600),
    ],
)
def test_default_durations(spec, timeout, retry):
    decoded = decode_spec(unit(**spec), KustomizationSpec)

    assert (decoded.timeout_seconds, decoded.retry_seconds) == (timeout, retry)


def test_a_spec_that_does_not_decode_names_the_field():
    with pytest.raises(ProblemError, match=r"spec\.deletionPolicy"):
        decode_spec(unit(deletionPolicy="Later"), KustomizationSpec)


def test_fields_from_a_newer_or_older_flux_are_reported():
    obj = unit(future=1, validation="client", dependsOn=[{"name": "a"}, {"name": "b", "when": 2}])

    found = [(each.code, each.message.split()[0]) for each in idle_fields(obj, KustomizationSpec)]

    assert found == [
        ("field-unknown", "spec.future"),
        ("field-obsolete", "spec.validation"),
        ("field-unknown", "spec.dependsOn[1].when"),
    ]


@pytest.mark.parametrize(
    ("status", "generation", "message", "code"),
    [
        ("False", 2, "it broke [build-failed]", "build-failed"),
        ("False", 2, "Flux's own words", "not-ready"),
        ("False", 1, "of an older spec [build-failed]", None),
        ("False", 2, "it waits [dependency-pending]", None),
        ("Unknown", 2, "Reconciliation in progress", None),
    ],
)
def test_what_counts_as_a_failure(status, generation, message, code):
    ready = {
        "type": "Ready",
        "status": status,
        "message": message,
        "observedGeneration": generation,
    }

    failure = failure_of({"metadata": {"generation": 2}, "status": {"conditions": [ready]}})

    assert (failure and failure.code) == code


@given(st.dictionaries(st.integers(0, 6), st.lists(st.integers(0, 6), max_size=2)))
def test_a_cycle_is_a_real_way_back(graph):
    def edges(node):
        return graph.get(node, ())

    cycle = cycle_through(0, edges)

    assert bool(cycle) == (0 in reachable(0, edges))
    assert cycle[:1] == cycle[-1:]
    assert len(set(cycle)) == max(len(cycle) - 1, 0)
    assert all(cycle[index + 1] in edges(node) for index, node in enumerate(cycle[:-1]))


@pytest.mark.parametrize(
    ("metadata", "wanted", "after"),
    [
        ({}, ["a"], ["a"]),
        ({"finalizers": ["a", "theirs"]}, ["b"], ["theirs", "b"]),
        ({"finalizers": ["a"]}, [], []),
        ({"finalizers": ["a", "theirs"]}, ["a"], None),
        ({"finalizers": ["theirs"], "deletionTimestamp": "2026-01-01T00:00:00Z"}, ["a"], None),
    ],
)
def test_only_our_finalizers_change_and_only_in_the_list_that_was_read(metadata, wanted, after):
    patch = finalizer_patch({"metadata": metadata | {"resourceVersion": "7"}}, ["a", "b"], wanted)

    expected = {"metadata": {"finalizers": after, "resourceVersion": "7"}}
    assert patch == ({} if after is None else expected)
