"""The functions: expr's own, and those that Argo Rollouts adds."""

import json
import math
import re
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from itertools import dropwhile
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


def _fits(number: int) -> bool:
    return bool(wrapped(number) == number)


def _int(value: Any) -> int:
    if isinstance(value, str) and not (_INTEGER.fullmatch(value) and _fits(int(value))):
        raise ExprError("that text is no integer")
    if isinstance(value, float) and math.isnan(value):
        # As Go has it on amd64. A ratio is NaN whenever there is no traffic.
        return -(2**63)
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
    if isinstance(value, dict):
        return f"map[{' '.join(f'{key}:{_string(value[key])}' for key in sorted(value))}]"
    if isinstance(value, float) and 1e6 <= abs(value) < 1e16:
        # Go turns to an exponent sooner than Python does.
        digits = len(Decimal(repr(value)).normalize().as_tuple().digits)
        return f"{value:.{digits - 1}e}"
    if value is None or isinstance(value, bool):
        return "<nil>" if value is None else str(value).lower()
    return go_float(value) if isinstance(value, float) else str(value)


def _numbers(*values: Any) -> list[Any]:
    flat = [each for v in values for each in (_numbers(*v) if isinstance(v, list) else [v])]
    return list(map(_number, flat))


def _extreme(pick: Callable[..., Any]) -> Callable[..., Any]:
    """expr passes over nil until it has met a number."""
    return lambda *values: pick(_numbers(*dropwhile(lambda v: v is None, values)), default=None)


def _median(*values: Any) -> float:
    """Go sorts NaN first."""
    ordered = sorted(_numbers(*values) or [0], key=lambda each: (not math.isnan(each), each))
    middle = len(ordered) // 2
    return float(ordered[middle] if len(ordered) % 2 else sum(ordered[middle - 1 : middle + 1]) / 2)


def _nearest(value: float) -> int:
    """A half goes away from zero."""
    fraction, whole = math.modf(value)
    return int(whole) + int(fraction * 2)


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


def _replace(text: Any, old: Any, new: Any, count: Any = -1) -> str:
    bounded(len(_text(text)) + text.count(_text(old)) * len(_text(new)))
    return _text(text).replace(old, new, expect(count, int))


def _split(text: Any, by: Any, count: Any = -1) -> list[str]:
    """At most `count` parts, unless that is negative."""
    parts = _text(text).split(by) if _text(by) else list(_text(text))
    if 0 < expect(count, int) < len(parts):
        return [*parts[: count - 1], by.join(parts[count - 1 :])]
    return parts if count else []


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
    "max": _extreme(max),
    "mean": lambda *values: sum(found := _numbers(*values)) / (len(found) or 1),
    "median": _median,
    "min": _extreme(min),
    "now": lambda: datetime.now(UTC),
    "replace": _replace,
    "reverse": lambda items: _list(items)[::-1],
    "round": _rounding(_nearest),
    "sort": _sorted,
    "split": _split,
    "string": _string,
    "take": lambda items, count: _list(items)[: max(expect(count, int), 0)],
    "trim": _trim,
    "trimPrefix": lambda text, start: _text(text).removeprefix(_text(start)),
    "trimSuffix": lambda text, end: _text(text).removesuffix(_text(end)),
    "upper": lambda text: _text(text).upper(),
    "values": lambda mapping: list(expect(mapping, dict).values()),
    # Methods of Go's times and durations.
    ".Add": lambda moment, span: expect(moment, datetime) + expect(span, timedelta),
    ".After": lambda moment, other: expect(moment, datetime) > expect(other, datetime),
    ".Before": lambda moment, other: expect(moment, datetime) < expect(other, datetime),
    ".Hour": lambda moment: expect(moment, datetime).hour,
    ".Hours": lambda span: expect(span, timedelta) / timedelta(hours=1),
    ".Minutes": lambda span: expect(span, timedelta) / timedelta(minutes=1),
    ".Seconds": lambda span: expect(span, timedelta).total_seconds(),
    ".Sub": lambda moment, other: expect(moment, datetime) - expect(other, datetime),
    ".Unix": lambda moment: math.floor(expect(moment, datetime).timestamp()),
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
