"""The verdicts are those of Argo Rollouts 1.9.1, but for chained comparisons, which came later."""

import math
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trimtab.formats.expr import Samples, compile_expression
from trimtab.formats.jsonpath import find_all
from trimtab.problem import ProblemError

RATE, NONE, NAN = Samples([0.97]), Samples(), Samples([math.nan])
BODY = {"code": 200.0, "name": "web-1", "items": [{"up": True}, {"up": False}], "gone": None}


@pytest.mark.parametrize(
    ("source", "result", "expected"),
    [
        ("result[0] >= 0.95", RATE, True),
        ("result[-1] > 1 or not (result[0] < .5)", RATE, True),
        ("0.9 < result[0] < 0.95", RATE, False),
        ("len(result) == 0 || result[0] >= 0.95", NONE, True),
        ("all(result, # > 0.9)", NONE, True),
        ("none(result, {# > 0.9})", RATE, False),
        ("result[0] > 0.05", NAN, False),
        ("result[0] <= 0.05", NAN, False),
        ("isNaN(result[0]) || result[0] > 1", NAN, True),
        ("isInf(1 / 0) && isNaN(0 / 0)", None, True),
        ("default(result, 5) == 5 && isNil(result)", None, True),
        ("len(default(result, [1])) == 0", NONE, True),
        ("asInt(result) == 7 && asFloat(result) / 2 == 3.5", "7", True),
        ("-7 % 3 == -1 && 2 ** 3 ** 2 == 512 && 7 / 2 == 3.5", None, True),
        ("result.code in [200, 204] && result.code not in 300..599", BODY, True),
        ('result.code == "200" || result.code == 200', BODY, True),
        ("result.name matches '^web-[0-9]+$' && result.name startsWith 'w'", BODY, True),
        ("count(result.items, .up) == 1 && any(result.items, !.up)", BODY, True),
        ("result.absent == nil && result.gone?.deep.er == nil", BODY, True),
        ("(result.gone ?? 3) == 3 && 'code' in result", BODY, True),
        ("result.code > 1 ? result.items[0].up : false", BODY, True),
        ("let worst = max(result); worst < 2 && mean(result[1:]) == 1", Samples([0, 1]), True),
        ("(result | map(# * 2) | sum()) == 6", Samples([1, 2]), True),
        # With the answers that expr 1.15.5 gave, called as Argo Rollouts calls it, on amd64.
        ("result[0] > 0.9 || true", NONE, True),
        ("result[0] > 0.9 && !true", NONE, False),
        ('result[0] > 0.9 || "on" == "on"', NONE, True),
        ("asInt(result[0]) < 5", NAN, True),
        ("median([1, result[0], 3]) == 1 && median([4, 1]) == 2.5", NAN, True),
        ("round(0.49999999999999994) == 0 && round(-2.5) == -3", None, True),
        (
            'string(1e6) + string(-1234567.5) + string(999999.0) == "1e+06-1.2345675e+06999999"',
            None,
            True,
        ),
        ('string(result.items[0]) == "map[up:true]"', BODY, True),
        ("max(result.gone, 1) == 1", BODY, True),
        ("result.gone in result", BODY, False),
        ("result.$ref == nil", BODY, True),
        ("result.items[result.code - 199].up", BODY, False),
        ('split("a,b,c", ",", 2)[1] == "b,c" && len(split("a", ",", 0)) == 0', None, True),
        ('replace("aaa", "a", "b", 1) == "baa"', None, True),
        ("now().Unix() - result[0] < 300", RATE, False),
        ('date("2026-01-02T03:04:05+01:00").Unix() == 1767319445', None, True),
        ('date("2026-01-02").Add(duration("90m")).Hour() == 1', None, True),
        ('date("2026-01-02").Sub(date("2026-01-01")).Hours() == 24', None, True),
        ('duration("90s").Minutes() * duration("2s").Seconds() == 3', None, True),
        ('date("2020-01-02").Before(now()) && now().After(date("2020-01-02"))', None, True),
    ],
)
def test_a_condition(source, result, expected):
    assert compile_expression(source).holds(result) is expected


@pytest.mark.parametrize(
    ("source", "result", "told"),
    [
        ("result[0] > 0.9", NONE, "index 0 is out of range"),
        ("result > 0.9", RATE, "array > float64"),
        ("result == 0.97", RATE, "array == float64"),
        ('result[0] == "0.97"', RATE, "float64 == string"),
        ("result == 1", "1", "string == int"),
        ("result == 1", True, "bool == int"),
        ("result[0]", RATE, "expected bool, but got float64"),
        ("result.ok", "<html>", "cannot fetch 'ok' from string"),
        ("asInt(result) > 0", "1.5", "no integer"),
        ('"NaN" in result', NAN, "string in array"),
        ('asInt("9999999999999999999") < 0', None, "no integer"),
        ("result[0] > 0.9 || false", NONE, "out of range"),
        ("len(1, 2) > 0", None, "does not take 2 arguments"),
        ("all(1..900000, all(1..900000, true))", None, "too much work"),
        ("let a = [1..999, 1..999]; " + "let a = [a, a]; " * 40 + "a == a", None, "too much work"),
    ],
)
def test_what_cannot_be_judged_is_an_error(source, result, told):
    with pytest.raises(ProblemError, match=told) as raised:
        compile_expression(source).holds(result)
    assert raised.value.problem.code == "condition-failed"


@pytest.mark.parametrize(
    ("source", "told"),
    [
        ("results[0] > 1", "unknown name results"),
        ("result[0] => 1", "unexpected = at column 11"),
        ("result[0] >", "ends too soon"),
        ("__import__('os')", "unknown function __import__"),
        ("nope || true", "unknown name nope"),
        ("now().Weekday() == 1", "function .Weekday is not supported"),
        ("# > 1", "unknown name #"),
        ("(" * 500 + "1" + ")" * 500, "nested too deeply"),
        ("1" + " + 1" * 900, "nested too deeply"),
    ],
)
def test_what_is_no_expression_is_refused_before_any_value(source, told):
    with pytest.raises(ProblemError, match=told):
        compile_expression(source)


def test_times_for_a_range_query():
    value = compile_expression('date("2026-01-02T03:04:05Z") - duration("1h30m")').evaluate({})

    assert value == datetime(2026, 1, 2, 3, 4, 5, tzinfo=UTC) - timedelta(minutes=90)


WORDS = [
    "result",
    "#",
    ".",
    "?.",
    "[",
    "]",
    "(",
    ")",
    "{",
    "}",
    ",",
    ":",
    "?",
    "??",
    "..",
    "|",
    "!",
    "-",
    "+",
    "*",
    "/",
    "%",
    "**",
    "==",
    "<",
    "&&",
    "in",
    "not",
    "matches",
    "let",
    "x",
    "=",
    ";",
    "0",
    "1",
    "1e999",
    "9223372036854775807",
    "'a'",
    "nil",
    "true",
    "len",
    "all",
    "sum",
    "sort",
    "max",
    "int",
    "round",
    "string",
    "date",
    "now",
    "duration",
    "median",
    "split",
    "take",
]


@given(st.lists(st.sampled_from(WORDS), max_size=9), st.sampled_from([RATE, NAN, BODY, "a", None]))
def test_any_text_gives_a_verdict_or_a_problem(words, result):
    try:
        verdict = compile_expression(" ".join(words)).holds(result)
    except ProblemError as error:
        verdict = error.problem.code
    assert verdict in (True, False, "condition-invalid", "condition-failed")


DOCUMENT = {"a": {"b": [{"n": "x", "v": 1}, {"n": "y", "v": 2.5, "t": True}], "k.z": 3}}


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("{$}", [DOCUMENT]),
        ("{.a.b[0].v}", [1]),
        ("{ $.a.b[-1].n }", ["y"]),
        ("{$['a']['b'][*].v}", [1, 2.5]),
        ("{$.a.b[1:].v}", [2.5]),
        ("{$.a.b[1,0].n}", ["y", "x"]),
        ("{$..t}", [True]),
        ("{$.a.b[?(@.n=='y')].v}", [2.5]),
        ("{$.a.b[?(@.v > 1.5)].n}", ["y"]),
        ("{$.a.b[?(@.t)].n}", ["y"]),
        (r"{$.a.k\.z}", [3]),
        ("{$.a.b[5]}", []),
        ("{$.absent.b}", []),
    ],
)
def test_a_json_path(path, expected):
    assert find_all(path, DOCUMENT) == expected


@pytest.mark.parametrize("path", ["$.a", "{a}", "{$.a[}", "{$.a[x]}", "{$.a[?(n==1)]}"])
def test_what_is_no_json_path_is_refused(path):
    with pytest.raises(ProblemError, match="jsonpath-invalid"):
        find_all(path, DOCUMENT)
