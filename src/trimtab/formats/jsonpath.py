"""kubectl's JSONPath, as far as it picks values: fields, indexes, slices, `*`, `..` and filters."""

import json
import operator
import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from trimtab.problem import Problem, ProblemError

MAX_FOUND = 200_000
# How many values all the steps together may look at and give.
MAX_WORK = 1_000_000

_STEP = re.compile(
    r"""\s*(?:(?P<deep>\.\.)(?P<deep_name>(?:\\.|[^.\[\]\s\\])*+)
    |\.(?P<name>(?:\\.|[^.\[\]\s\\])*+)
    |\[\?\((?P<filter>[^()]*)\)\]
    |\[(?P<subscript>[^\[\]]+)\])""",
    re.VERBOSE,
)
_FILTER = re.compile(r"@([^=!<>]*+)(?:(==|!=|<=|>=|<|>)\s*+(.+))?")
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


class _Search:
    def __init__(self, path: str) -> None:
        self.path = path
        self._room = MAX_WORK

    def follow(self, steps: list[_Step], document: Any) -> list[Any]:
        self._spend()
        found = [document]
        for step in steps:
            if not found:
                break
            found = list(islice(self.taking([step], found), MAX_FOUND + 1))
            if len(found) > MAX_FOUND:
                raise self.invalid("it matches too much")
        return found

    def taking(self, steps: list[_Step], values: list[Any]) -> Iterator[Any]:
        for value in values:
            for step in steps:
                self._spend()
                for each in step(value):
                    self._spend()
                    yield each

    def invalid(self, why: str) -> ProblemError:
        cause = f"'{self.path[:100]}' is not a usable JSONPath: {why}"
        return ProblemError(Problem("jsonpath-invalid", cause, "write one such as {$.data.ok}"))

    def _spend(self) -> None:
        self._room -= 1
        if self._room < 0:
            raise self.invalid("it takes too much work")


def find_all(path: str, document: Any) -> list[Any]:
    """`path` is one expression in braces."""
    written, search = path.strip(), _Search(path)
    if not (written.startswith("{") and written.endswith("}")):
        raise search.invalid("it is not in braces")
    return search.follow(_steps(written[1:-1].strip().lstrip("$@"), search), document)


def _steps(text: str, search: _Search) -> list[_Step]:
    steps: list[_Step] = []
    position = 0
    while position < len(text):
        if (found := _STEP.match(text, position)) is None:
            raise search.invalid(f"it cannot be read from '{text[position:][:20]}' on")
        position = found.end()
        if found["deep"]:
            steps.append(_descendants)
        if name := found["name"] or found["deep_name"]:
            steps.append(_children if name == "*" else _field(name.replace("\\", "")))
        elif found["subscript"]:
            steps.append(_subscript(found["subscript"].strip(), search))
        elif found["filter"] is not None:
            steps.append(_filter(found["filter"], search))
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


def _subscript(text: str, search: _Search) -> _Step:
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
        choices = [_subscript(each.strip(), search) for each in text.split(",")]
        return lambda value: search.taking(choices, [value])
    raise search.invalid(f"[{text[:20]}] is no index, slice or quoted name")


def _filter(text: str, search: _Search) -> _Step:
    if (found := _FILTER.fullmatch(text.strip())) is None:
        raise search.invalid("a filter starts with @")
    steps, sign, written = _steps(found[1].rstrip(), search), found[2], found[3] or "null"
    try:
        if written[0] in "[{":
            raise ValueError(written)
        wanted = written[1:-1] if written[0] == written[-1] == "'" else json.loads(written)
    except ValueError:
        raise search.invalid(f"{written[:20]} is no string, number or boolean") from None

    def passes(item: Any) -> bool:
        values = search.follow(steps, item)
        try:
            return bool(values) and (not sign or _COMPARISONS[sign](values[0], wanted))
        except TypeError:
            return False

    return lambda value: filter(passes, value if isinstance(value, list) else ())
