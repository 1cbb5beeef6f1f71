"""kubectl's JSONPath, as far as it picks values: fields, indexes, slices, `*`, `..` and filters."""

import json
import operator
import re
from collections.abc import Callable, Iterator
from typing import Any

from trimtab.problem import Problem, ProblemError

MAX_FOUND = 200_000

_STEP = re.compile(
    r"""\s*(?:(?P<deep>\.\.)(?P<deep_name>(?:\\.|[^.\[\]\s\\])*)
    |\.(?P<name>(?:\\.|[^.\[\]\s\\])*)
    |\[\?\((?P<filter>[^()]*)\)\]
    |\[(?P<subscript>[^\[\]]+)\])""",
    re.VERBOSE,
)
_FILTER = re.compile(r"\s*@([^=!<>]*?)\s*(?:(==|!=|<=|>=|<|>)\s*(.+?))?\s*")
_SLICE = re.compile(r"(-?\d{0,9}):(-?\d{0,9})(?::([1-9]\d{0,8}))?")
_COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}

_Step = Callable[[Any], Iterator[Any]]


def find_all(path: str, document: Any) -> list[Any]:
    """`path` is one expression in braces."""
    written = path.strip()
    if not (written.startswith("{") and written.endswith("}")):
        raise _invalid(path, "it is not in braces")
    return _follow(_steps(written[1:-1].strip().lstrip("$@"), path), document, path)


def _follow(steps: list[_Step], document: Any, path: str) -> list[Any]:
    found = [document]
    for step in steps:
        values, found = found, []
        for value in values:
            found += step(value)
            if len(found) > MAX_FOUND:
                raise _invalid(path, "it matches too much")
    return found


def _steps(text: str, path: str) -> list[_Step]:
    steps: list[_Step] = []
    position = 0
    while position < len(text):
        if (found := _STEP.match(text, position)) is None:
            raise _invalid(path, f"it cannot be read from '{text[position:][:20]}' on")
        position = found.end()
        if found["deep"]:
            steps.append(_descendants)
        if name := found["name"] or found["deep_name"]:
            steps.append(_children if name == "*" else _field(name.replace("\\", "")))
        elif found["subscript"]:
            steps.append(_subscript(found["subscript"].strip(), path))
        elif found["filter"] is not None:
            steps.append(_filter(found["filter"], path))
    return steps


def _children(value: Any) -> Iterator[Any]:
    return iter(value.values() if isinstance(value, dict) else value if type(value) is list else ())


def _descendants(value: Any) -> Iterator[Any]:
    waiting = [value]
    while waiting:
        yield (each := waiting.pop())
        waiting += reversed(list(_children(each)))


def _field(name: str) -> _Step:
    return lambda value: iter([value[name]] if isinstance(value, dict) and name in value else ())


def _items(part: slice) -> _Step:
    return lambda value: iter(value[part] if isinstance(value, list) else ())


def _subscript(text: str, path: str) -> _Step:
    if text == "*":
        return _children
    if re.fullmatch(r"'[^']*'|\"[^\"]*\"", text):
        return _field(text[1:-1].replace("\\", ""))
    if re.fullmatch(r"-?\d{1,9}", text):
        return _items(slice(int(text), int(text) + 1 or None))
    if found := _SLICE.fullmatch(text):
        ends = (int(each) if each and each != "-" else None for each in found.groups())
        return _items(slice(*ends))
    if "," in text and "'" not in text.partition(",")[0][1:-1]:
        choices = [_subscript(each.strip(), path) for each in text.split(",")]
        return lambda value: (each for choice in choices for each in choice(value))
    raise _invalid(path, f"[{text[:20]}] is no index, slice or quoted name")


def _filter(text: str, path: str) -> _Step:
    if (found := _FILTER.fullmatch(text)) is None:
        raise _invalid(path, "a filter starts with @")
    steps, sign, written = _steps(found[1], path), found[2], found[3] or "null"
    try:
        wanted = written[1:-1] if written[0] == written[-1] == "'" else json.loads(written)
    except ValueError:
        raise _invalid(path, f"{written[:20]} is no string, number or boolean") from None

    def passes(item: Any) -> bool:
        values = _follow(steps, item, path)
        try:
            return bool(values) and (not sign or _COMPARISONS[sign](values[0], wanted))
        except TypeError:
            return False

    return lambda value: filter(passes, value if isinstance(value, list) else ())


def _invalid(path: str, why: str) -> ProblemError:
    cause = f"'{path[:100]}' is not a usable JSONPath: {why}"
    return ProblemError(Problem("jsonpath-invalid", cause, "write one such as {$.data.ok}"))
