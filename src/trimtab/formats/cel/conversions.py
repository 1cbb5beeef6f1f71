"""Between numbers and text, with Go's spelling. Python's own would take ' 1' and '1_0'."""

import math
import re
from decimal import Decimal

from trimtab.formats.cel.values import EvaluationError, Uint, to_int, to_uint

_BOOLS = {
    **dict.fromkeys(("1", "t", "T", "true", "True", "TRUE"), True),
    **dict.fromkeys(("0", "f", "F", "false", "False", "FALSE"), False),
}
_INTEGER = re.compile(r"([+-]?)([0-9]++)")
_DOUBLE = re.compile(r"[+-]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][+-]?[0-9]++)?")
_NOT_FINITE = re.compile(r"[+-]?inf(?:inity)?|nan", re.IGNORECASE | re.ASCII)


def parse_bool(text: str) -> bool:
    if text not in _BOOLS:
        raise EvaluationError("the text is neither true nor false")
    return _BOOLS[text]


def parse_double(text: str) -> float:
    if _NOT_FINITE.fullmatch(text) or (_DOUBLE.fullmatch(text) and math.isfinite(float(text))):
        return float(text)
    raise EvaluationError("the text is not a number")


def as_int(value: float | str) -> int:
    if isinstance(value, str):
        return to_int(_parse_integer(value, signed=True))
    if not -(2**63) < value < 2**63:
        raise EvaluationError("integer overflow")
    return int(value)


def as_uint(value: float | str) -> Uint:
    if isinstance(value, str):
        return to_uint(_parse_integer(value, signed=False))
    if not 0 <= value < 2**64:
        raise EvaluationError("unsigned integer overflow")
    return Uint(value)


def _parse_integer(text: str, *, signed: bool) -> int:
    found = _INTEGER.fullmatch(text)
    if found is None or (found[1] and not signed):
        raise EvaluationError("the text is not a whole number")
    # Twenty-one digits overflow as surely as more.
    return int(found[1] + (found[2].lstrip("0")[:21] or "0"))


def as_string(value: float | bytes) -> str:
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            raise EvaluationError("the bytes are not UTF-8") from None
    if isinstance(value, float):
        return _shortest(value)
    return str(value).lower()


def _shortest(number: float) -> str:
    if not math.isfinite(number):
        return "NaN" if math.isnan(number) else f"{number:+}".title()
    exact = Decimal(repr(number)).normalize()
    if -4 <= exact.adjusted() < 6:
        return f"{exact:f}"
    return f"{exact.scaleb(-exact.adjusted()):f}e{exact.adjusted():+03}"


def plain_decimal(number: float) -> str:
    """The shortest digits that give the number back, with no exponent."""
    return f"{Decimal(repr(number)).normalize():f}"
