from hypothesis import given
from hypothesis import strategies as st

from tests.support.space import check_status_rules, condition
from trimtab.api.meta import REQUESTED_AT
from trimtab.problem import Problem
from trimtab.runtime.outcome import Failed, Stalled, Succeeded, Waiting
from trimtab.runtime.status import Status, merge_patch

PROBLEM = Problem("some-code", "it broke", "mend it")
OUTCOMES = [
    Succeeded("Done", "done", None),
    Waiting("waiting", None),
    Failed("Broke", PROBLEM),
    Stalled("Stuck", PROBLEM),
]


def patched(target, patch):
    """RFC 7386."""
    if not isinstance(patch, dict):
        return patch
    target = target if isinstance(target, dict) else {}
    merged = target | {name: patched(target.get(name), value) for name, value in patch.items()}
    return {name: value for name, value in merged.items() if value is not None}


@given(st.lists(st.sampled_from(OUTCOMES), min_size=1))
def test_the_rules_hold_after_any_run_of_outcomes(outcomes):
    obj = {"status": {"observedGeneration": -1}}
    for generation, outcome in enumerate(outcomes, 1):
        obj["metadata"] = {"generation": generation, "annotations": {REQUESTED_AT: str(generation)}}
        status = Status(obj)
        status.conclude(outcome)
        obj["status"] = after = patched(obj["status"], status.patch())

        check_status_rules(obj)
        ended = isinstance(outcome, Succeeded | Stalled)
        assert (after["observedGeneration"] == generation) == ended
        assert bool(condition(obj, "Reconciling")) != ended
        handled = after.get("lastHandledReconcileAt") == str(generation)
        assert handled != isinstance(outcome, Waiting)

        again = Status(obj)
        again.conclude(outcome)
        assert again.patch() == {}


def test_a_long_message_keeps_its_fix_and_code():
    status = Status({"metadata": {"generation": 1}})

    status.conclude(Failed("Broke", PROBLEM.within("x" * 100_000)))

    message = status.condition("Ready")["message"]
    assert len(message) < 32768
    assert Problem.parse(message).fix == "mend it"


def maps(values):
    return st.dictionaries(st.sampled_from("abc"), values)


documents = maps(st.recursive(st.integers(0, 2) | st.lists(st.integers(0, 2), max_size=2), maps))


@given(documents, documents)
def test_a_merge_patch_leads_from_one_to_the_other(before, after):
    assert patched(before, merge_patch(before, after)) == after
