from copy import deepcopy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trimtab.api.delivery import IgnoreRule, Selector
from trimtab.apply.ignore import IgnoreRules
from trimtab.problem import ProblemError

US = {"manager": "us", "operation": "Apply"}
APPLIER = {"manager": "other", "operation": "Apply"}
EDITOR = {"manager": "kubectl-edit", "operation": "Update"}
SCALER = {"manager": "autoscaler", "operation": "Update", "subresource": "scale"}


def thing(spec, **metadata):
    metadata = {"name": "web", "namespace": "apps"} | metadata
    return {"apiVersion": "example.com/v1", "kind": "Thing", "metadata": metadata, "spec": spec}


def fields(*paths):
    """A managedFields tree. In `c name=app image`, the second step is an item's key."""
    tree = {}
    for path in paths:
        node = tree
        for step in path.split():
            key, _, value = step.partition("=")
            spelled = f'k:{{"{key}":"{value}"}}' if key else f'v:"{value}"'
            node = node.setdefault(spelled if value else f"f:{step}", {})
    return tree


def sent(pointer, desired, live, *owners):
    managed = [who | {"fieldsV1": {"f:spec": fields(*paths)}} for who, *paths in owners]
    rules = IgnoreRules([IgnoreRule(paths=tuple(f"/spec{each}" for each in pointer.split()))])
    return rules.keep_live(thing(desired), thing(live, managedFields=managed), "us")["spec"]


@pytest.mark.parametrize(
    ("owners", "if_declared", "if_not"),
    [
        ([US], {"n": 5}, {"n": 5}),
        ([EDITOR], {"n": 5}, {"n": 5}),
        ([SCALER], {"n": 5}, {}),
        ([], {"n": 5}, {}),
        ([APPLIER], {}, {}),
        ([US, APPLIER], {}, {}),
    ],
)
def test_ownership_decides_whether_the_live_value_is_sent(owners, if_declared, if_not):
    claims = [(US, "x"), *((who, "n") for who in owners)]
    live = {"n": 5, "x": "old"}
    assert sent("/n", {"n": 1, "x": "new"}, live, *claims) == if_declared | {"x": "new"}
    assert sent("/n", {"x": "new"}, live, *claims) == if_not | {"x": "new"}


def test_a_field_that_is_absent_live_stays_absent_and_so_does_its_parent():
    assert sent("/a /b/c", {"a": 1, "b": {"c": 1}, "x": 1}, {"x": 0}, (US, "x")) == {"x": 1}


def test_a_field_outlives_its_parent_in_the_manifest():
    assert sent("/a/b", {}, {"a": {"b": 1, "c": 2}}, (US, "a b", "a c")) == {"a": {"b": 1}}


def test_a_whole_map_is_split_by_owner():
    live = {"m": {"ours": 1, "edited": 2, "theirs": 3, "defaulted": 4}}
    claims = (US, "m ours"), (EDITOR, "m edited"), (APPLIER, "m theirs")
    desired = {"m": {"ours": 0, "theirs": 0, "new": 0}}
    assert sent("/m", desired, live, *claims) == {"m": {"ours": 1, "edited": 2}}


def test_a_whole_set_is_split_by_owner():
    claims = (US, "s =a"), (APPLIER, "s =b")
    assert sent("/s", {"s": ["c"]}, {"s": ["a", "b"]}, *claims) == {"s": ["a"]}


def item(name, image=None):
    return {"name": name, "image": image} if image else {"name": name}


KEYED = (US, "c name=app name", "c name=app image")
ATOMIC = (US, "c")
SIDECAR = (APPLIER, "c name=side name", "c name=side image")
LIVE = [item("side", "s"), item("app", "live")]


@pytest.mark.parametrize(
    ("pointer", "desired", "claims", "expected"),
    [
        ("/c/0/image", [item("app", "git")], [KEYED, SIDECAR], [item("app", "live")]),
        ("/c/0/image", [item("app", "git")], [ATOMIC], [item("app", "live")]),
        ("/c/0/image", [item("app", "git")], [(APPLIER, "c")], [item("app", "live")]),
        ("/c/0/image", [item("new", "git")], [KEYED, SIDECAR], [item("new", "git")]),
        ("/c/0/image", [item("new", "git"), item("side")], [ATOMIC], None),
        ("/c/0/image", [item("app", "git")], [(APPLIER, *KEYED[1:])], [item("app")]),
        ("/c/0/name", [item("new", "git")], [KEYED, SIDECAR], [item("side", "git")]),
        ("/c/0", [item("app", "git")], [KEYED, SIDECAR], [item("app", "live")]),
        ("/c", [item("new", "git")], [KEYED, SIDECAR], [item("app", "live")]),
        ("/c", [item("new", "git")], [ATOMIC], LIVE),
        ("/c/1", [item("new")], [KEYED, SIDECAR], [item("new"), item("app", "live")]),
        ("/c/1", [item("app", "git")], [KEYED, SIDECAR], None),
        ("/c/1/image /c/9 /c/- /c/app", [item("app", "git")], [KEYED], None),
    ],
)
def test_an_index_follows_its_item(pointer, desired, claims, expected):
    assert sent(pointer, {"c": desired}, {"c": LIVE}, *claims) == {"c": expected or desired}


@pytest.mark.parametrize(
    ("pointer", "desired", "live", "expected"),
    [
        ("/c/1", [1, 2], [3, 4], [1, 4]),
        ("/c/2 /c/1", [1], [3, 4, 5], [1, 4, 5]),
        ("/c/1 /c/2", [1, 2, 3], [4], [1]),
        ("/c/0/a/b", [{"x": 1}], [{"a": {"b": 2, "c": 3}}], [{"x": 1, "a": {"b": 2}}]),
    ],
)
def test_items_without_names_go_by_position(pointer, desired, live, expected):
    assert sent(pointer, {"c": desired}, {"c": live}, ATOMIC) == {"c": expected}


@pytest.mark.parametrize(
    "managed", [[], [US | {"fieldsV1": fields("spec n", "metadata labels a")}]]
)
def test_the_empty_pointer_keeps_everything_but_sends_nothing_of_the_servers(managed):
    live = thing({"n": 5}, labels={"a": "live"}, uid="u", managedFields=managed) | {"status": {}}
    kept = IgnoreRules([IgnoreRule(paths=("",))]).keep_live(thing({"n": 1, "x": 1}), live, "us")
    assert kept == thing({"n": 5}, labels={"a": "live"})


keys = st.sampled_from("abc")
maps = st.dictionaries(keys, st.dictionaries(keys, st.integers(0, 2), min_size=1), min_size=1)


@given(maps, maps, st.lists(keys, min_size=1, max_size=2))
def test_ignored_leaves_are_live_and_all_others_are_desired(desired, live, steps):
    def leaves(spec, ignored):
        every = {(a, b): value for a, inner in spec.items() for b, value in inner.items()}
        return {at: v for at, v in every.items() if (list(at[: len(steps)]) == steps) is ignored}

    before = deepcopy((desired, live))
    claim = (US, *(f"{a} {b}" for a in live for b in live[a]))
    result = sent("/" + "/".join(steps), desired, live, claim)
    assert leaves(result, True) == leaves(live, True)
    assert leaves(result, False) == leaves(desired, False)
    for inner in result.values():
        inner.clear()
    assert (desired, live) == before


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        (None, True),
        (Selector(group="example.com", version="v.", kind="Other|Thing", namespace="apps"), True),
        (Selector(name="we"), False),
        (Selector(kind="thing"), False),
        (Selector(label_selector="tier in (a)", annotation_selector="!tier"), True),
        (Selector(annotation_selector="tier"), False),
    ],
)
def test_covers(target, expected):
    rules = IgnoreRules([IgnoreRule(paths=("/spec",), target=target)])
    assert rules.covers(thing({}, labels={"tier": "a"})) is expected


@pytest.mark.parametrize(
    ("rule", "code"),
    [
        (IgnoreRule(paths=("spec.replicas",)), "pointer-invalid"),
        (IgnoreRule(paths=("/a",), target=Selector(name="*")), "regex-invalid"),
        (IgnoreRule(paths=("/a",), target=Selector(label_selector="a: b")), "selector-invalid"),
    ],
)
def test_an_invalid_rule_is_named(rule, code):
    with pytest.raises(ProblemError) as raised:
        IgnoreRules([IgnoreRule(paths=("/a",)), rule])
    assert raised.value.problem.code == code
    assert raised.value.problem.message.startswith("ignore[1]: ")
