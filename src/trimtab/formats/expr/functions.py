"""The functions: expr's own, and those that Argo Rollouts adds."""

import json
import math
import re
import statistics
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta
from typing import Any

from trimtab.formats.duration import parse_duration
from trimtab.formats.expr.values import ExprError, bounded, expect, go_float, is_number, wrapped
from trimtab.problem import ProblemError

_INTEGER = re.compile(r"[+-]?\d{1,19}")
_FLOAT = re.compile(
    r"[+-]?(?:(?:\d++\.?\d*+|\.\d+)(?:e[+-]?\d+)?|inf(?:inity)?)|nan", re.IGNORECASE
)

# An item of a list, and what the predicate makes of it.
Judged = Iterable[tuple[Any, Any]]


def _number(value: Any) -> Any:
    return expect(value, int, float)


def _text(value: Any) -> str:
    return str(expect(value, str))


def _list(value: Any) -> list[Any]:
    return list(expect(value, list))


def _int(value: Any) -> int:
    if isinstance(value, str) and not _INTEGER.fullmatch(value):
        raise ExprError("that text is no integer")
    if not isinstance(value, str) and not math.isfinite(_number(value)):
        raise ExprError(f"{go_float(value)} is no integer")
    return int(wrapped(int(value)))


def _float(value: Any) -> float:
    if isinstance(value, str) and not _FLOAT.fullmatch(value):
        raise ExprError("that text is no number")
    return float(value if isinstance(value, str) else _number(value))


def _string(value: Any) -> str:
    if isinstance(value, list):
        return f"[{' '.join(map(_string, value))}]"
    if value is None or isinstance(value, bool):
        return "<nil>" if value is None else str(value).lower()
    return go_float(value) if isinstance(value, float) else str(value)


def _numbers(*values: Any) -> list[Any]:
    flat = [each for v in values for each in (_numbers(*v) if isinstance(v, list) else [v])]
    return list(map(_number, flat))


def _rounding(whole: Callable[[float], int]) -> Callable[[Any], float]:
    return lambda value: float(whole(value)) if math.isfinite(_number(value)) else value


def _get(container: Any, key: Any) -> Any:
    if isinstance(container, list) and type(key) is int:
        return container[key] if -len(container) <= key < len(container) else None
    return container.get(key) if isinstance(container, dict) and isinstance(key, str) else None


def _sorted(items: Any, order: str = "asc") -> list[Any]:
    items = _list(items)
    checked = items if all(map(is_number, items)) else list(map(_text, items))
    return sorted(checked, reverse=order == "desc")


def _join(items: Any, glue: Any = "") -> str:
    texts = list(map(_text, _list(items)))
    bounded(sum(map(len, texts)) + len(texts) * len(_text(glue)))
    return _text(glue).join(texts)


def _replace(text: Any, old: Any, new: Any) -> str:
    bounded(len(_text(text)) + text.count(_text(old)) * len(_text(new)))
    return _text(text).replace(old, new)


def _trim(text: Any, signs: Any = None) -> str:
    if signs is None:
        return _text(text).strip()
    # `strip` would search the signs again for each character.
    trimmed = frozenset(_text(signs))
    kept = [at for at, each in enumerate(_text(text)) if each not in trimmed]
    return _text(text)[kept[0] : kept[-1] + 1] if kept else ""


def _from_json(text: Any) -> Any:
    try:
        return json.loads(_text(text), parse_int=float)
    except ValueError:
        raise ExprError("that text is not JSON") from None


def _duration(text: Any) -> timedelta:
    try:
        seconds = parse_duration(_text(text).lstrip("+-"))
    except ProblemError as error:
        raise ExprError(error.problem.message) from None
    return timedelta(seconds=-seconds if text.startswith("-") else seconds)


def _date(text: Any) -> datetime:
    try:
        moment = datetime.fromisoformat(_text(text))
    except ValueError:
        raise ExprError("that text is no date, such as 2026-01-02T03:04:05Z") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": lambda value: abs(_number(value)),
    "asFloat": _float,
    "asInt": _int,
    "ceil": _rounding(math.ceil),
    "date": _date,
    "duration": _duration,
    "first": lambda items: _get(items, 0),
    "float": _float,
    "floor": _rounding(math.floor),
    "fromJSON": _from_json,
    "get": _get,
    "hasPrefix": lambda text, start: _text(text).startswith(_text(start)),
    "hasSuffix": lambda text, end: _text(text).endswith(_text(end)),
    "indexOf": lambda text, part: _text(text).find(_text(part)),
    "int": _int,
    "isInf": lambda value: math.isinf(_number(value)),
    "isNaN": lambda value: math.isnan(_number(value)),
    "join": _join,
    "keys": lambda mapping: list(expect(mapping, dict)),
    "last": lambda items: _get(items, -1),
    "len": lambda value: len(expect(value, list, dict, str)),
    "lower": lambda text: _text(text).lower(),
    "max": lambda *values: max(_numbers(*values), default=None),
    "mean": lambda *values: sum(found := _numbers(*values)) / (len(found) or 1),
    "median": lambda *values: float(statistics.median(_numbers(*values) or [0])),
    "min": lambda *values: min(_numbers(*values), default=None),
    "now": lambda: datetime.now(UTC),
    "replace": _replace,
    "reverse": lambda items: _list(items)[::-1],
    "round": _rounding(lambda value: int(math.copysign(math.floor(abs(value) + 0.5), value))),
    "sort": _sorted,
    "split": lambda text, by: _text(text).split(by) if _text(by) else list(_text(text)),
    "string": _string,
    "take": lambda items, count: _list(items)[: max(expect(count, int), 0)],
    "trim": _trim,
    "trimPrefix": lambda text, start: _text(text).removeprefix(_text(start)),
    "trimSuffix": lambda text, end: _text(text).removesuffix(_text(end)),
    "upper": lambda text: _text(text).upper(),
    "values": lambda mapping: list(expect(mapping, dict).values()),
}


def _passing(judged: Judged) -> Iterable[Any]:
    return (item for item, verdict in judged if expect(verdict, bool))


def _has_any(judged: Judged) -> bool:
    return any(expect(verdict, bool) for _, verdict in judged)


# Their second argument is evaluated for each item of the first, which it calls `#`.
OVER_ITEMS: dict[str, Callable[[Judged], Any]] = {
    "all": lambda judged: all(expect(verdict, bool) for _, verdict in judged),
    "any": _has_any,
    "count": lambda judged: len(list(_passing(judged))),
    "filter": lambda judged: list(_passing(judged)),
    "find": lambda judged: next(iter(_passing(judged)), None),
    "map": lambda judged: [value for _, value in judged],
    "none": lambda judged: not _has_any(judged),
    "one": lambda judged: len(list(_passing(judged))) == 1,
    "sum": lambda judged: wrapped(sum(_number(value) for _, value in judged)),
}
