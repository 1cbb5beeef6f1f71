"""`'%s has %d'.format([name, count])`, from the strings extension."""

import math
import re
from typing import Any

from trimtab.formats.cel.conversions import plain_decimal
from trimtab.formats.cel.times import duration_text, timestamp_text
from trimtab.formats.cel.values import (
    NUMBERS,
    Duration,
    EvaluationError,
    Meter,
    Timestamp,
    Type,
    Uint,
    keys_of,
    mismatch,
    type_name,
)

_CLAUSE = re.compile(r"%%|%(?:\.([0-9]{1,3}))?(.?)", re.DOTALL)
_CLAUSE_COST = 4


def format_string(meter: Meter, template: str, arguments: list[Any]) -> str:
    remaining = iter(arguments)

    def fill(clause: re.Match[str]) -> str:
        meter.charge(_CLAUSE_COST)
        if clause[0] == "%%":
            return "%"
        try:
            argument = next(remaining)
        except StopIteration:
            raise EvaluationError("the format has more clauses than arguments") from None
        text = _clause(meter, clause[2], int(clause[1] or 6), argument)
        meter.charge_text(len(text))
        return text

    return _CLAUSE.sub(fill, template)


def _clause(meter: Meter, verb: str, precision: int, value: Any) -> str:
    kind = type(value)
    if verb == "s" or (verb == "d" and kind in NUMBERS):
        return _text(meter, value)
    if verb in ("f", "e") and kind in NUMBERS:
        return f"{value:.{precision}{verb}}" if math.isfinite(value) else _text(meter, value)
    if (verb in ("b", "o", "x", "X") and kind in (int, Uint)) or (verb == "b" and kind is bool):
        return format(int(value), verb)
    if verb in ("x", "X") and kind in (str, bytes):
        digits: str = (value.encode() if kind is str else value).hex()
        return digits.upper() if verb == "X" else digits
    raise EvaluationError(f"the format has a clause that does not fit a {type_name(value)}")


def _text(meter: Meter, value: Any) -> str:
    meter.charge(_CLAUSE_COST)
    if isinstance(value, list):
        text = f"[{', '.join(_text(meter, item) for item in value)}]"
    elif isinstance(value, dict):
        entries = sorted(
            (_text(meter, key), _text(meter, item))
            for key, item in zip(keys_of(value), value.values(), strict=True)
        )
        text = "{" + ", ".join(f"{key}: {item}" for key, item in entries) + "}"
    else:
        text = _scalar(value)
    meter.charge_text(len(text))
    return text


def _scalar(value: Any) -> str:
    match value:
        case str():
            return value
        case None:
            return "null"
        case int():
            return str(value).lower()
        case float():
            return plain_decimal(value)
        case bytes():
            return value.decode(errors="replace")
        case Timestamp():
            return timestamp_text(Timestamp(value.nanoseconds))
        case Duration():
            return duration_text(value)
        case Type():
            return value.name
    raise mismatch("format", value)
