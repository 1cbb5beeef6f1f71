import itertools
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trimtab.formats.cel import compile_expression
from trimtab.formats.cel.evaluator import evaluate
from trimtab.formats.cel.functions import FUNCTIONS, call
from trimtab.formats.cel.parser import parse
from trimtab.formats.cel.values import TYPE_NAMES, EvaluationError, Meter
from trimtab.problem import ProblemError

DATA = {
    "type": "Opaque",
    "metadata": {"namespace": "apps", "generation": 2, "labels": {"app.io/v": "1.2"}},
    "status": {
        "nothing": None,
        "conditions": [{"type": "Synced"}, {"type": "Ready", "status": "True"}],
    },
    "password": "hunter2(",
}


def outcome(text, data=DATA, variables=None):
    """The result, or the Problem."""
    try:
        return compile_expression(text, variables).evaluate_bool(data)
    except ProblemError as error:
        return error.problem


TRUTHS = r"""
1 + 2 * 3 == 7 && (1 + 2) * 3 == 9 && 1 - 1 - 1 == -1 // a comment
-7 / 2 == -3 && -7 % 2 == -1 && 7u / 2u == 3u && 1.0 / 0.0 > 1e308
-9223372036854775808 < 0 && 0x1F == 31 && .5 == 5e-1 && --1 == 1 && !!true
1 == 1.0 && 1u < 1.5 && [1, {'a': 2}] == [1.0, {'a': 2u}]
1 != true && '1' != 1 && null != false && !(true in [1]) && {1: 'a', true: 'b'}[1] == 'a'
(false ? 1 : true ? 2 : 3) == 2 && (true ? 1 : missing) == 1
'\x41\101\u0041' == "AAA" && r'\d' == '\\d' && '''a'b''' == "a'b" && size(b'\xff\xff') == 2
[1,] + [2] == [1, 2] && {'a': 1,}.size() == 1 && 'a' in {'a': 1} && size('héé') == 3
type == 'Opaque' && metadata.namespace == 'apps' && metadata.labels['app.io/v'] == '1.2'
type(1) == int && type(status) == map && type(duration('1s')) == google.protobuf.Duration
has(status.nothing) && !has(status.absent) && !has(status.nothing.x) && !has(status.?a.b)
status.?a.b.orValue(1) == 1 && status.?conditions[1].type.value() == 'Ready'
!status.conditions[?2].hasValue() && metadata.labels[?'app.io/v'] == optional.of('1.2')
status.?a.or(metadata.?generation).orValue(missing) == 2 && metadata.generation.orValue(0) == 2
metadata.?generation.optMap(g, g + 1).value() == 3 && !status.?a.optMap(g, 1).hasValue()
!metadata.?labels.optFlatMap(l, l.?x).hasValue() && !optional.ofNonZeroValue('').hasValue()
[?status.?a, ?metadata.?generation] == [2] && {?'a': optional.none()} == {}
[1, 2].last().value() == 2 && ![].first().hasValue() && [optional.of(1)].unwrapOpt() == [1]
status.conditions.exists(c, c.status == 'True') && !status.conditions.all(c, c.status == 'False')
status.conditions.filter(c, c.type == 'Absent').all(c, false)
[1, 2, 3].map(n, n > 1, n * 2) == [4, 6] && [1, 2].exists_one(n, n > 1)
metadata.labels.map(k, k) == ['app.io/v'] && [[1]].map(x, x.map(x, x + 1)) == [[2]]
int('-12') == -12 && int(-1.9) == -1 && uint('3') == 3u && double('1e3') == 1000 && bool('True')
string(1e6) == '1e+06' && string(100.0) == '100' && string(true) == 'true' && string(b'a') == 'a'
timestamp('2024-03-01T01:00:00+02:00') - timestamp('2024-02-28T23:00:00Z') == duration('24h')
string(timestamp(0) + duration('1m0.000000001s')) == '1970-01-01T00:01:00.000000001Z'
string(timestamp('2024-01-01T00:30:00+02:00')) == '2024-01-01T00:30:00+02:00'
timestamp(0).getMonth() == 0 && timestamp(0).getDayOfWeek() == 4 && timestamp(0).getDate() == 1
timestamp(0).getHours('-08:30') == 15 && int(timestamp(60)) == 60
duration('-1.5h').getMinutes() == -90 && string(duration('1m500ms')) == '60.5s'
'v1.2'.matches(r'^v\d') && matches('é', r'\pL') && !'a\n'.matches('a$')
'abc'.contains('b') && 'abc'.startsWith('ab') && 'abc'.endsWith('c') && 'abc'.charAt(3) == ''
'abab'.indexOf('b', 2) == 3 && 'abab'.lastIndexOf('ab') == 2 && 'abab'.lastIndexOf('ab', 1) == 0
'É A'.lowerAscii() == 'É a' && ' a\n'.trim().upperAscii() == 'A' && 'abc'.substring(1, 2) == 'b'
'a,b,c'.split(',', 2) == ['a', 'b,c'] && 'ab'.split('').join('-').reverse() == 'b-a'
'aaa'.replace('a', 'b', 2) == 'bba' && strings.quote('a"\n') == r'"a\"\n"'
'%d %.1f %x%%'.format([3, 0.25, 255]) == '3 0.2 ff%'
'%s'.format([{'b': [null], 'a': true}]) == '{a: true, b: [null]}'
sets.contains([1, 2], [2.0]) && sets.equivalent([1, 1], [1]) && !sets.intersects([1], [2])
base64.encode(b'hi') == 'aGk=' && base64.decode('aGk') == b'hi'
"""


@pytest.mark.parametrize("text", TRUTHS.strip().splitlines())
def test_is_true(text):
    assert outcome(text) is True


@pytest.mark.parametrize("terms", list(itertools.product(["true", "false", "missing"], repeat=3)))
def test_a_deciding_term_absorbs_errors_wherever_it_stands(terms):
    items = "[" + ",".join("{}" if t == "missing" else f"{{'v': {t}}}" for t in terms) + "]"
    for deciding, operator, macro in [(True, "||", "exists"), (False, "&&", "all")]:
        for text in (operator.join(terms), f"{items}.{macro}(x, x.v)"):
            if str(deciding).lower() in terms:
                assert outcome(text) is deciding
            elif "missing" in terms:
                assert outcome(text).code == "cel-failed"
            else:
                assert outcome(text) is not deciding


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("spec.replicas == 1", ": spec does not exist"),
        ("status.phase.name == 'x'", ": status.phase does not exist"),
        ("status.conditions.all(c, c.status == 'True')", ": c.status does not exist"),
        ("status.conditions[-1] == 1", ": status.conditions[-1] does not exist"),
        ("status.conditions.type == 1", "a list has no fields"),
        ("metadata.generation", "its result has type int, not bool"),
        ("metadata.generation && true", "expected bool but found int in metadata.generation"),
        ("metadata.generation > '1'", "'>' does not take (int, string)"),
        ("1 + 1.0 == 2", "'+' does not take (int, double)"),
        ("9223372036854775807 + 1 > 0", "integer overflow"),
        ("0u - 1u > 0", "unsigned integer overflow"),
        ("1 % 0 == 0", "division by zero"),
        ("status.?a.value()", "absent"),
        ("status.isReady()", "there is no function 'isReady'"),
        ("timestamp(0).getHours('Nowhere/Land') == 0", "time zone is unknown"),
    ],
)
def test_a_failure_names_its_cause(text, reason):
    problem = outcome(text)
    assert problem.code == "cel-failed"
    assert reason in problem.message


@pytest.mark.parametrize(
    "text",
    [
        *(f"{name}(password)" for name in ("int", "double", "bool", "timestamp", "duration")),
        "status[password]",
        "'a'.matches(password)",
        "base64.decode(password)",
        "password",
    ],
)
def test_a_failure_quotes_no_data(text):
    problem = outcome(text)
    assert problem.code == "cel-failed"
    assert "hunter2" not in str(problem)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("", "column 1: expected a value but found the end"),
        ("a.b = 1", "column 5: a comparison is written '=='"),
        ("a and b", "column 3: expected an operator but found 'and'"),
        ("a &&\n  b.(", "line 2, column 5: expected a name"),
        ("a == 'x", "column 6: the string is not closed"),
        ("[1,,]", "column 4: expected a value"),
        (r"a.matches('\d')", "column 11: '\\d' is not an escape"),
        ("a.matches('(')", "column 11: '(' is not a regular expression"),
        ("duration('1d') > a", "column 10: the text is not a duration"),
        ("timestamp('2023-02-29T00:00:00Z') > a", "not a time"),
        ("9223372036854775808 > a", "too large"),
        ("9" * 5000, "too large"),
        ("has(a)", "column 5: has() needs a field"),
        ("a.all(1, true)", "needs a variable's name"),
        ("namespace == 'a'", "reserved word"),
        ("(" * 2000, "nested too deeply"),
        ("1+" * 2000 + "1", "nested too deeply"),
        ("a" + ".b" * 2000, "nested too deeply"),
        (" " * 30_000, "longer than"),
    ],
    ids=lambda text: text[:30],
)
def test_an_invalid_expression_is_located(text, reason):
    problem = outcome(text)
    assert problem.code == "cel-invalid"
    assert reason in problem.message


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("true || other.a", "column 9: 'other' is not a variable (there are: dep, self)"),
        ("true || [1].all(x, x > 0) && x > 0", "'x' is not a variable"),
        ("true || x.all(x, true)", "'x' is not a variable"),
        ("true || dep.isReady()", "there is no function 'isReady'"),
        ("true || size(dep, self) > 0", "wrong number of arguments"),
    ],
)
def test_names_are_checked_early_only_when_variables_are_declared(text, reason):
    problem = outcome(text, variables=["self", "dep"])
    assert problem.code == "cel-invalid"
    assert reason in problem.message
    assert outcome(text) is True


def test_declared_variables_leave_room_for_types_loops_and_namespaces():
    text = "dep.all(k, type(k) == string && sets.contains([k], [dep.?b.orValue('a')]))"
    assert outcome(text, {"dep": {"a": 1}}, ["dep"]) is True


@pytest.mark.parametrize(
    "text",
    [
        "l.all(a, l.all(b, true)) || true",
        "sets.contains(l, l)",
        "s.replace('', s) == ''",
        "l.map(n, '').join(s) == ''",
        "[s]" + ".map(x, x + x)" * 40 + " == []",
        "[l]" + ".map(x, x + x)" * 40 + " == []",
        "[1]" + ".map(x, [x, x])" * 40 + ".all(x, x == x)",
        "[s]" + ".map(x, [x, x])" * 40 + ".all(x, '%s'.format(x) == '')",
        "l.exists(n, 'a'.matches('b' + string(n)))",
    ],
    ids=lambda text: text[:40],
)
def test_work_is_limited(text):
    problem = outcome(text, {"l": list(range(2000)), "s": "a" * 100_000})
    assert "too much work" in problem.message


def test_large_but_ordinary_input_is_within_the_limits():
    data = {"items": [{"ready": True}] * 5000, "s": "a" * 50_000}
    assert outcome("items.all(i, has(i.ready) && i.ready == true)", data) is True
    assert outcome(" && ".join(["true"] * 1000)) is True
    assert outcome("s.matches('^(a+)+b')", data) is False


OPERANDS = [
    *("0", "-1", "9223372036854775807", "3u", "1.5", "1e308", "double('nan')", "true", "null"),
    *("''", "'é%s'", "'../x'", "'+99:99'", r"b'\xff'", "[]", "[1, 'a']", "status", "int"),
    *("timestamp('0001-01-01T00:00:00Z')", "timestamp('9999-12-31T23:59:59Z')"),
    *("duration('-2562047h')", "optional.none()", "status.?conditions"),
]


def test_no_function_raises_anything_but_a_cel_error():
    values = [evaluate(parse(text), DATA) for text in OPERANDS]
    for name, overloads in FUNCTIONS.items():
        for overload in overloads:
            fitting = ([v for v in values if p in (object, type(v))] for p in overload.parameters)
            for arguments in itertools.product(*fitting):
                with suppress(EvaluationError):
                    assert type(call(Meter(), name, list(arguments))) in TYPE_NAMES


@given(st.lists(st.sampled_from([*OPERANDS, *"+-*/%<!?:.,()[]{}'\\", "==", " in ", "&&"])))
def test_no_text_raises_anything_but_a_problem(tokens):
    result = outcome("".join(tokens))
    assert isinstance(result, bool) or result.code in ("cel-invalid", "cel-failed")


@given(st.integers(-(2**62), 2**62), st.integers(-(2**62), 2**62).filter(bool))
def test_quotient_and_remainder_make_up_the_dividend(a, b):
    assert outcome("a / b * b + a % b == a && (a % b < 0 ? a < 0 : true)", {"a": a, "b": b}) is True


@given(st.floats(allow_nan=False), st.text(), st.integers(-(2**35), 2**37))
def test_conversions_go_there_and_back(f, s, t):
    text = (
        "double(string(f)) == f && string(base64.decode(base64.encode(bytes(s)))) == s"
        " && int(timestamp(string(timestamp(t)))) == t && s.split('').join() == s"
    )
    assert outcome(text, {"f": f, "s": s, "t": t}) is True
