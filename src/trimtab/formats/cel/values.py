"""CEL's values, their equality and order, and the ways an evaluation can end early.

JSON values stand for themselves, so an object needs no conversion. Code that asks for a value's
type compares it exactly: Python's `True` is an `int`, and CEL's is not.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import timedelta
from enum import Enum
from typing import Any

from trimtab.formats.regex import Regex

# About a tenth of a second.
MAX_COST = 100_000
_CHARACTERS_PER_UNIT = 64


class EvaluationError(Exception):
    """An error as CEL defines it: `false && error` is false."""

    # The innermost part of the expression that failed.
    span = slice(None)


class MissingError(EvaluationError):
    """A variable, key or index is not there."""


class TooCostlyError(Exception):
    """Ends the evaluation; no operator absorbs it."""


class Meter:
    """Counts work. Whatever can outgrow its input pays before it starts."""

    def __init__(self) -> None:
        self._left = MAX_COST
        # The regular expressions that have been paid for.
        self.patterns: dict[str, Regex] = {}

    def charge(self, units: int) -> None:
        self._left -= units
        if self._left < 0:
            raise TooCostlyError

    def charge_text(self, characters: int) -> None:
        self.charge(1 + characters // _CHARACTERS_PER_UNIT)


class Uint(int):
    __slots__ = ()


@dataclass(frozen=True, slots=True, order=True)
class Timestamp:
    nanoseconds: int
    # The offset from UTC that it was written with, which shows only in `string()`.
    offset: timedelta = field(default=timedelta(0), compare=False)


@dataclass(frozen=True, slots=True, order=True)
class Duration:
    nanoseconds: int


@dataclass(frozen=True, slots=True)
class Type:
    name: str


@dataclass(frozen=True, slots=True, eq=False)
class Optional:
    value: Any
    present: bool = True


NONE = Optional(None, present=False)

NUMBERS = (int, Uint, float)
TYPE_NAMES: dict[type, str] = {
    bool: "bool",
    int: "int",
    Uint: "uint",
    float: "double",
    str: "string",
    bytes: "bytes",
    list: "list",
    dict: "map",
    type(None): "null_type",
    Timestamp: "google.protobuf.Timestamp",
    Duration: "google.protobuf.Duration",
    Type: "type",
    Optional: "optional_type",
}
TYPES = {name: Type(name) for name in TYPE_NAMES.values()}
_ORDERED = (bool, str, bytes, Timestamp, Duration)


def type_name(value: Any) -> str:
    return TYPE_NAMES.get(type(value), "unknown")


def mismatch(operation: str, *values: Any) -> EvaluationError:
    return EvaluationError(f"'{operation}' does not take ({', '.join(map(type_name, values))})")


def to_int(number: int) -> int:
    if not -(2**63) <= number < 2**63:
        raise EvaluationError("integer overflow")
    return int(number)


def to_uint(number: int) -> Uint:
    if not 0 <= number < 2**64:
        raise EvaluationError("unsigned integer overflow")
    return Uint(number)


def truncated_quotient(dividend: int, divisor: int) -> int:
    """Division that rounds towards zero."""
    if divisor == 0:
        raise EvaluationError("division by zero")
    quotient = abs(dividend) // abs(divisor)
    return quotient if (dividend < 0) == (divisor < 0) else -quotient


class _BoolKey(Enum):
    """Keeps a map's `true` apart from its `1`."""

    FALSE = False
    TRUE = True


def to_key(value: Any) -> Any:
    if isinstance(value, list | dict):
        raise EvaluationError(f"a {type_name(value)} cannot be a key")
    return _BoolKey(value) if isinstance(value, bool) else value


def keys_of(mapping: dict[Any, Any]) -> Iterator[Any]:
    return (key.value if isinstance(key, _BoolKey) else key for key in mapping)


def equal(meter: Meter, left: Any, right: Any) -> bool:
    meter.charge(1)
    kind = type(left)
    if kind is not type(right):
        return kind in NUMBERS and type(right) in NUMBERS and compare(left, right) == 0
    if kind is list:
        pairs = zip(left, right, strict=True)
        return len(left) == len(right) and all(equal(meter, *pair) for pair in pairs)
    if kind is dict:
        return len(left) == len(right) and all(
            key in right and equal(meter, value, right[key]) for key, value in left.items()
        )
    if kind is Optional:
        return left.present == right.present and equal(meter, left.value, right.value)
    if kind in (str, bytes) and len(left) == len(right):
        meter.charge_text(len(left))
    return bool(left == right)


def is_member(meter: Meter, value: Any, items: list[Any]) -> bool:
    return any(equal(meter, value, item) for item in items)


def is_ordered(left: Any, right: Any) -> bool:
    if type(left) in NUMBERS:
        return type(right) in NUMBERS
    return type(left) is type(right) and type(left) in _ORDERED


def compare(left: Any, right: Any) -> int | None:
    """The sign of `left - right`, or None beside a NaN."""
    if isinstance(left, float) or isinstance(right, float):
        left, right = float(left), float(right)
        if math.isnan(left) or math.isnan(right):
            return None
    return int(left > right) - int(left < right)
