"""Values, and the operators on them. They are Go's: a bool is no number, and 1 / 0 is +Inf."""

import math
import operator
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any

from trimtab.formats.regex import Regex, compile_regex
from trimtab.problem import ProblemError

MAX_LENGTH = 1_000_000

_NAMES = {
    type(None): "nil",
    bool: "bool",
    int: "int",
    float: "float64",
    str: "string",
    dict: "map",
    datetime: "time",
    timedelta: "duration",
}
_ORDERS = {"<": operator.lt, ">": operator.gt, "<=": operator.le, ">=": operator.ge}
_SUMS = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_ON_TEXTS: dict[str, Callable[[str, str], bool]] = {
    "contains": operator.contains,
    "startsWith": str.startswith,
    "endsWith": str.endswith,
}


class ExprError(Exception):
    pass


class Samples(list[float]):
    """A list whose items are known to be numbers, so that comparing one with a text is an error."""


def type_of(value: Any) -> str:
    return _NAMES.get(type(value), "array")


def is_number(value: Any) -> bool:
    return type(value) in (int, float)


def expect(value: Any, *types: type) -> Any:
    if type(value) in types or (list in types and isinstance(value, list)):
        return value
    wanted = " or ".join(_NAMES.get(each, "array") for each in types)
    raise ExprError(f"expected {wanted}, but got {type_of(value)}")


def mismatch(sign: str, left: Any, right: Any) -> ExprError:
    return ExprError(f"invalid operation: {type_of(left)} {sign} {type_of(right)}")


def are_alike(left: Any, right: Any) -> bool:
    return type_of(left) == type_of(right) or (is_number(left) and is_number(right))


def equal(left: Any, right: Any) -> bool:
    if not are_alike(left, right):
        return False
    if isinstance(left, list):
        return len(left) == len(right) and all(map(equal, left, right))
    return bool(left == right)


def wrapped(number: Any) -> Any:
    return (number + 2**63) % 2**64 - 2**63 if type(number) is int else number


def operate(sign: str, left: Any, right: Any) -> Any:
    """For those that need both sides."""
    if sign in ("==", "!="):
        return equal(left, right) == (sign == "==")
    if sign == "in":
        if isinstance(right, dict):
            return left is not None and expect(left, str) in right
        if isinstance(right, Samples) and isinstance(left, str):
            raise mismatch(sign, left, right)
        return right is not None and any(equal(left, each) for each in expect(right, list))
    if sign in _ORDERS:
        if not are_alike(left, right) or type_of(left) in ("nil", "bool", "array", "map"):
            raise mismatch(sign, left, right)
        return _ORDERS[sign](left, right)
    if is_number(left) and is_number(right):
        return _on_numbers(sign, left, right)
    if type(left) is type(right) is str:
        return _on_texts(sign, left, right)
    if sign in _SUMS and any(isinstance(each, datetime | timedelta) for each in (left, right)):
        try:
            return _SUMS[sign](left, right)
        except TypeError:
            pass
    raise mismatch(sign, left, right)


def _on_numbers(sign: str, left: Any, right: Any) -> Any:
    are_whole = type(left) is type(right) is int
    if sign in _SUMS:
        return wrapped(_SUMS[sign](left, right))
    if sign == "/":
        return left / right if right else math.copysign(math.inf, right) * left
    if sign in ("**", "^"):
        try:
            return math.pow(left, right)
        except (OverflowError, ValueError) as error:
            return math.inf if isinstance(error, OverflowError) or not left else math.nan
    if sign == "%" and are_whole:
        if not right:
            raise ExprError("integer divide by zero")
        return abs(left) % abs(right) * (-1 if left < 0 else 1)
    if sign == ".." and are_whole:
        return list(range(left, left + bounded(right - left + 1)))
    raise mismatch(sign, left, right)


def _on_texts(sign: str, left: str, right: str) -> Any:
    if sign == "+":
        bounded(len(left) + len(right))
        return left + right
    if sign == "matches":
        return regex_of(right).search(left) is not None
    if sign in _ON_TEXTS:
        return _ON_TEXTS[sign](left, right)
    raise mismatch(sign, left, right)


def regex_of(pattern: str) -> Regex:
    try:
        return compile_regex(pattern)
    except ProblemError as error:
        raise ExprError(error.problem.message) from None


def bounded(length: int) -> int:
    if length > MAX_LENGTH:
        raise ExprError("it makes a value that is too large")
    return length


def go_float(number: float) -> str:
    """As Prometheus prints a sample."""
    if not math.isfinite(number):
        return "NaN" if math.isnan(number) else "+Inf" if number > 0 else "-Inf"
    return repr(number).removesuffix(".0")
