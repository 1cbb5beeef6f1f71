"""The dashboard's pure parts."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trimtab.api.meta import Ref
from trimtab.web.dashboard.guard import refusal
from trimtab.web.dashboard.views.layout import OPENED_AT_ONCE, READABLE, Edge, Node, lay_out
from trimtab.web.dashboard.views.rollouts import limits_in, numbers_in
from trimtab.web.dashboard.views.values import without_secrets


def unit(name, kind="Kustomization"):
    return Ref("g", kind, "n", str(name))


@given(
    st.lists(st.sampled_from(["ready"] * 6 + ["failed", "waiting"]), min_size=1, max_size=80),
    st.lists(st.tuples(st.integers(0, 79), st.integers(0, 79), st.booleans()), max_size=120),
)
def test_each_object_is_in_one_box_of_its_state_and_no_two_boxes_share_a_place(states, pairs):
    nodes = [Node(unit(index), state) for index, state in enumerate(states)]
    edges = [Edge(unit(a % len(nodes)), unit(b % len(nodes)), blocks=so) for a, b, so in pairs]
    boxes, lines = lay_out(nodes, edges)

    assert sorted(Node(ref, box.state) for box in boxes for ref in box.members) == sorted(nodes)
    assert len({(box.column, box.row) for box in boxes}) == len(boxes)
    keys = {ref: box.key for box in boxes for ref in box.members}
    blocking = {(keys[e.start], keys[e.end]) for e in edges if e.blocks}
    assert {line[:2] for line in lines if line.blocks} == {(a, b) for a, b in blocking if a != b}
    columns = {box.key: box.column for box in boxes}
    assert all(columns[line.start] < columns[line.end] for line in lines if not line.blocks)


@pytest.mark.parametrize("sources", [1, 500])
def test_a_thousand_fold_to_a_few_and_the_failure_stays_in_sight(sources):
    nodes = [Node(unit(n, "GitRepository"), "ready") for n in range(sources)]
    nodes += [Node(unit(n), {7: "failed", 8: "waiting"}.get(n, "ready")) for n in range(1000)]
    edges = [Edge(unit(n % sources, "GitRepository"), unit(n)) for n in range(1000)]
    edges.append(Edge(unit(7), unit(8), blocks=True))
    boxes, lines = lay_out(nodes, edges)

    assert len(boxes) < READABLE / 2
    alone = {box.members[0] for box in boxes if len(box.members) == 1}
    assert alone >= {unit(7), unit(8), unit(7 % sources, "GitRepository")}
    assert sum(line.blocks for line in lines) == 1
    largest = max(boxes, key=lambda box: len(box.members))
    assert len(lay_out(nodes, edges, [largest.key])[0]) == len(boxes) + OPENED_AT_ONCE


def test_a_bootstrapped_unit_stands_after_the_source_that_it_delivers():
    source, root = unit("s", "GitRepository"), unit("root")
    edges = [Edge(root, source, delivers=True), Edge(source, root)]
    boxes, _ = lay_out([Node(root, "ready"), Node(source, "ready")], edges)
    assert [box.members for box in boxes] == [[source], [root]]


@pytest.mark.parametrize(
    ("condition", "limits"),
    [
        ("result[0] >= 0.95", [(">=", 0.95)]),
        ("len(result) == 0 || result[0] < 1e-2", [("<", 0.01)]),
        ("isNaN(result) || asFloat(result) <= 5", [("<=", 5)]),
        ("default(result, 0) > -1 && 10 > result", [(">", -1), ("<", 10)]),
        ("all(result, # < 300)", [("<", 300)]),
        ("result.ok && result.errors < 3", []),
        ("result < {{args.secret}}", []),
    ],
)
def test_the_limits_of_a_condition(condition, limits):
    assert limits_in(condition) == limits


@pytest.mark.parametrize(
    ("value", "numbers"),
    [("0.5", [0.5]), ("[1,2e3]", [1, 2000]), ("[]", []), ("[NaN]", []), ('{"a": 1}', [])],
)
def test_what_can_be_plotted(value, numbers):
    assert numbers_in(value) == numbers


def test_values_lose_what_is_known_or_named_to_be_secret():
    values = {
        "auth": {"password": "a", "existingSecret": "db", "secretName": "db", "token": ""},
        "credentials": {"user": "me", "enabled": True},
        "env": [{"name": "API_KEY", "value": "b"}, {"name": "MODE", "value": "fast"}],
        "url": "postgres://me:c@db/shop",
        "host": "app.hidden.example",
        "extra": [{"kind": "Secret", "metadata": {"name": "s"}, "stringData": {"any": "d"}}],
    }
    assert without_secrets(values, frozenset({"hidden.example"})) == {
        "auth": {"password": "***", "existingSecret": "db", "secretName": "db", "token": ""},
        "credentials": {"user": "***", "enabled": True},
        "env": [{"name": "API_KEY", "value": "***"}, {"name": "MODE", "value": "fast"}],
        "url": "postgres://me:***@db/shop",
        "host": "app.***",
        "extra": [{"kind": "Secret", "metadata": {"name": "s"}, "stringData": {"any": "***"}}],
    }


@pytest.mark.parametrize(
    ("host", "origin", "passes"),
    [
        ("[::1]:3100", "http://[::1]:3100", True),
        ("localhost:8080", None, True),
        ("ops.example.com", "https://ops.example.com", True),
        ("other.example.com", None, False),
        ("example.com@127.0.0.1", None, False),
        ("", None, False),
        ("[", None, False),
        ("localhost:3100", "http://localhost:3101", False),
    ],
)
def test_which_requests_pass(host, origin, passes):
    assert (refusal(host, origin, {"ops.example.com"}) is None) is passes


def test_a_long_list_that_ends_in_no_number_is_refused_without_backtracking():
    assert numbers_in(f"[{'1200,' * 100}NaN]") == []
