"""Every operator and function that takes evaluated arguments, by name and argument types."""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from trimtab.formats.cel import conversions, strings, times
from trimtab.formats.cel.formatting import format_string
from trimtab.formats.cel.values import (
    NONE,
    TYPE_NAMES,
    Duration,
    EvaluationError,
    Meter,
    Optional,
    Timestamp,
    Type,
    Uint,
    compare,
    equal,
    is_member,
    is_ordered,
    mismatch,
    to_int,
    to_key,
    to_uint,
    truncated_quotient,
    type_name,
)


class Overload(NamedTuple):
    # `object` stands for any type.
    parameters: tuple[type, ...]
    run: Callable[..., Any]
    # Its work is not bounded by the length of its strings, so it takes the meter and pays itself.
    metered: bool

    def accepts(self, arguments: list[Any]) -> bool:
        if len(arguments) != len(self.parameters):
            return False
        for parameter, argument in zip(self.parameters, arguments, strict=True):
            if parameter is not object and parameter is not type(argument):
                return False
        return True


# A method's name starts with a dot.
FUNCTIONS: dict[str, list[Overload]] = {}


def call(meter: Meter, name: str, arguments: list[Any]) -> Any:
    if name not in FUNCTIONS:
        raise EvaluationError(f"there is no function '{name.removeprefix('.')}'")
    meter.charge_text(sum(len(each) for each in arguments if isinstance(each, str | bytes)))
    for overload in FUNCTIONS[name]:
        if overload.accepts(arguments):
            return overload.run(meter, *arguments) if overload.metered else overload.run(*arguments)
    raise mismatch(name.removeprefix("."), *arguments)


def _define(
    name: str, run: Callable[..., Any], *signatures: tuple[type, ...], metered: bool = False
) -> None:
    FUNCTIONS.setdefault(name, []).extend(Overload(each, run, metered) for each in signatures)


# Comparison


def _order(symbol: str, signs: tuple[int, ...], left: Any, right: Any) -> bool:
    if not is_ordered(left, right):
        raise mismatch(symbol, left, right)
    sign = compare(left, right)
    if sign is None:
        raise EvaluationError("NaN has no order")
    return sign in signs


_define("==", equal, (object, object), metered=True)
_define("!=", lambda meter, a, b: not equal(meter, a, b), (object, object), metered=True)
for _symbol, _signs in {"<": (-1,), "<=": (-1, 0), ">": (1,), ">=": (0, 1)}.items():
    _define(_symbol, partial(_order, _symbol, _signs), (object, object))
_define("!", operator.not_, (bool,))

# Arithmetic


def _within(
    bound: Callable[[int], int], operation: Callable[[int, int], int], left: int, right: int
) -> int:
    return bound(operation(left, right))


def _remainder(dividend: int, divisor: int) -> int:
    quotient = truncated_quotient(dividend, divisor)
    return dividend - divisor * (to_int(quotient) if divisor < 0 else quotient)


def _divide_doubles(dividend: float, divisor: float) -> float:
    return dividend / divisor if divisor else dividend * math.copysign(math.inf, divisor)


for _symbol, _operation in {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": truncated_quotient,
    "%": _remainder,
}.items():
    _define(_symbol, partial(_within, to_int, _operation), (int, int))
    _define(_symbol, partial(_within, to_uint, _operation), (Uint, Uint))
_define("+", operator.add, (float, float), (str, str), (bytes, bytes))
_define("-", operator.sub, (float, float))
_define("*", operator.mul, (float, float))
_define("/", _divide_doubles, (float, float))
_define("-", lambda number: to_int(-number), (int,))
_define("-", operator.neg, (float,))

# Lists, maps and sets


def _concatenate(meter: Meter, left: list[Any], right: list[Any]) -> list[Any]:
    meter.charge((len(left) + len(right)) // 8)
    return left + right


def _includes(meter: Meter, whole: list[Any], part: list[Any]) -> bool:
    return all(is_member(meter, item, whole) for item in part)


def _equivalent(meter: Meter, left: list[Any], right: list[Any]) -> bool:
    return _includes(meter, left, right) and _includes(meter, right, left)


def _intersects(meter: Meter, left: list[Any], right: list[Any]) -> bool:
    return bool(right) and any(is_member(meter, item, right) for item in left)


def _has_key(key: Any, mapping: dict[Any, Any]) -> bool:
    return not isinstance(key, list | dict) and to_key(key) in mapping


_define("+", _concatenate, (list, list), metered=True)
_define("in", is_member, (object, list), metered=True)
_define("in", _has_key, (object, dict))
for _name in ("size", ".size"):
    _define(_name, len, (list,), (str,), (dict,), (bytes,))
_define("sets.contains", _includes, (list, list), metered=True)
_define("sets.equivalent", _equivalent, (list, list), metered=True)
_define("sets.intersects", _intersects, (list, list), metered=True)

# Optional values


def _value(optional: Optional) -> Any:
    if not optional.present:
        raise EvaluationError("the optional value is absent")
    return optional.value


def _unless_zero(value: Any) -> Optional:
    is_zero = not value or value in (Duration(0), times.EARLIEST)
    return NONE if is_zero else Optional(value)


def _unwrap(meter: Meter, items: list[Any]) -> list[Any]:
    meter.charge(len(items))
    if not all(isinstance(item, Optional) for item in items):
        raise EvaluationError("only optional values can be unwrapped")
    return [item.value for item in items if item.present]


_define("optional.of", Optional, (object,))
_define("optional.ofNonZeroValue", _unless_zero, (object,))
_define("optional.none", lambda: NONE, ())
_define(".hasValue", lambda optional: optional.present, (Optional,))
_define(".value", _value, (Optional,))
_define(".first", lambda items: Optional(items[0]) if items else NONE, (list,))
_define(".last", lambda items: Optional(items[-1]) if items else NONE, (list,))
for _name in ("optional.unwrap", ".unwrapOpt"):
    _define(_name, _unwrap, (list,), metered=True)

# Conversion

for _name, _same in {
    "bool": bool,
    "bytes": bytes,
    "double": float,
    "duration": Duration,
    "dyn": object,
    "int": int,
    "string": str,
    "timestamp": Timestamp,
    "uint": Uint,
}.items():
    _define(_name, lambda value: value, (_same,))
_define("type", lambda value: Type(type_name(value)), *((each,) for each in TYPE_NAMES))
_define("bool", conversions.parse_bool, (str,))
_define("bytes", str.encode, (str,))
_define("double", float, (int,), (Uint,))
_define("double", conversions.parse_double, (str,))
_define("int", conversions.as_int, (Uint,), (float,), (str,))
_define("int", lambda time: time.nanoseconds // times.SECOND, (Timestamp,))
_define("int", lambda duration: duration.nanoseconds, (Duration,))
_define("uint", conversions.as_uint, (int,), (float,), (str,))
_define("string", conversions.as_string, (int,), (Uint,), (float,), (bool,), (bytes,))
_define("string", times.timestamp_text, (Timestamp,))
_define("string", times.duration_text, (Duration,))
_define("timestamp", times.parse_timestamp, (str,))
_define("timestamp", lambda seconds: times.to_timestamp(seconds * times.SECOND), (int,))
_define("duration", times.parse_duration, (str,), metered=True)

# Time

_define("+", times.add, (Timestamp, Duration), (Duration, Timestamp), (Duration, Duration))
_define("-", times.subtract, (Timestamp, Duration), (Timestamp, Timestamp), (Duration, Duration))
_define("-", partial(times.subtract, Duration(0)), (Duration,))
for _name in times.CALENDAR_FIELDS:
    _field = partial(times.calendar_field, _name)
    _define(f".{_name}", _field, (Timestamp,), (Timestamp, str), metered=True)
for _name in times.DURATION_UNITS:
    _define(f".{_name}", partial(times.whole_units, _name), (Duration,))

# Strings

_define(".contains", operator.contains, (str, str))
_define(".startsWith", str.startswith, (str, str))
_define(".endsWith", str.endswith, (str, str))
for _name in ("matches", ".matches"):
    _define(_name, strings.matches, (str, str), metered=True)
_define(".charAt", strings.char_at, (str, int))
_define(".indexOf", strings.index_of, (str, str), (str, str, int))
_define(".lastIndexOf", strings.last_index_of, (str, str), (str, str, int))
_define(".substring", strings.substring, (str, int), (str, int, int))
_define(".lowerAscii", lambda text: text.encode().lower().decode(), (str,))
_define(".upperAscii", lambda text: text.encode().upper().decode(), (str,))
_define(".trim", strings.trim, (str,))
_define(".reverse", lambda text: text[::-1], (str,))
_define(".replace", strings.replace, (str, str, str), (str, str, str, int), metered=True)
_define(".split", strings.split, (str, str), (str, str, int), metered=True)
_define(".join", strings.join, (list,), (list, str), metered=True)
_define(".format", format_string, (str, list), metered=True)
_define("strings.quote", strings.quote, (str,), metered=True)
_define("base64.encode", strings.encode_base64, (bytes,))
_define("base64.decode", strings.decode_base64, (str,))
