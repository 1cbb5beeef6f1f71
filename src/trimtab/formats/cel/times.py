"""Timestamps and durations, exact to the nanosecond, which `datetime` is not."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone

from trimtab.formats.cel.conversions import plain_decimal
from trimtab.formats.cel.values import (
    Duration,
    EvaluationError,
    Meter,
    Timestamp,
    to_int,
    truncated_quotient,
)

SECOND = 10**9
EARLIEST = Timestamp(-62_135_596_800 * SECOND)
_END = Timestamp(253_402_300_800 * SECOND)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# A named zone is read from disk.
_ZONE_COST = 200

_RFC_3339 = re.compile(
    r"(\d{4}-\d\d-\d\dT(?:[01]\d|2[0-3]):\d\d:\d\d)(?:[.,](\d+))?(Z|[+-]\d\d:\d\d)", re.ASCII
)
_OFFSET = re.compile(r"([+-]?)(\d{1,2}):(\d{1,2})", re.ASCII)
_UNITS = {
    "ns": 1,
    **dict.fromkeys(("us", "\N{MICRO SIGN}s", "\N{GREEK SMALL LETTER MU}s"), 10**3),
    "ms": 10**6,
    "s": SECOND,
    "m": 60 * SECOND,
    "h": 3600 * SECOND,
}
_PART = re.compile(rf"(?=\.?\d)(\d{{0,30}}+)(?:\.(\d{{0,30}}+)\d*+)?({'|'.join(_UNITS)})", re.ASCII)
_DURATION = re.compile(rf"[+-]?(?:0|(?:{_PART.pattern})+)", re.ASCII)

# Most of them count from zero.
CALENDAR_FIELDS: dict[str, Callable[[datetime], int]] = {
    "getFullYear": lambda time: time.year,
    "getMonth": lambda time: time.month - 1,
    "getDayOfYear": lambda time: time.timetuple().tm_yday - 1,
    "getDayOfMonth": lambda time: time.day - 1,
    "getDate": lambda time: time.day,
    "getDayOfWeek": lambda time: time.isoweekday() % 7,
    "getHours": lambda time: time.hour,
    "getMinutes": lambda time: time.minute,
    "getSeconds": lambda time: time.second,
    "getMilliseconds": lambda time: time.microsecond // 1000,
}
DURATION_UNITS = {"getHours": "h", "getMinutes": "m", "getSeconds": "s", "getMilliseconds": "ms"}


def to_timestamp(nanoseconds: int, offset: timedelta | None = None) -> Timestamp:
    offset = offset or timedelta(0)
    local = nanoseconds + int(offset.total_seconds()) * SECOND
    if not all(EARLIEST <= Timestamp(each) < _END for each in (nanoseconds, local)):
        raise EvaluationError("the time lies outside the years 1 to 9999")
    return Timestamp(nanoseconds, offset)


def parse_timestamp(text: str) -> Timestamp:
    if found := _RFC_3339.fullmatch(text):
        local, fraction, zone = found.groups(default="")
        with suppress(ValueError):  # Such as the 30th of February.
            time = datetime.fromisoformat(local + zone)
            whole = (time - _EPOCH) // timedelta(seconds=1) * SECOND
            return to_timestamp(whole + int(fraction[:9].ljust(9, "0")), time.utcoffset())
    raise EvaluationError("the text is not a time such as 2006-01-02T15:04:05Z")


def parse_duration(meter: Meter, text: str) -> Duration:
    meter.charge(len(text))
    if not _DURATION.fullmatch(text):
        raise EvaluationError("the text is not a duration such as 1h30m")
    total = sum(
        int(whole + fraction) * _UNITS[unit] // 10 ** len(fraction)
        for whole, fraction, unit in _PART.findall(text)
    )
    return Duration(to_int(-total if text.startswith("-") else total))


def timestamp_text(time: Timestamp) -> str:
    fraction = f".{time.nanoseconds % SECOND:09}".rstrip("0").rstrip(".")
    text = _datetime(time).astimezone(timezone(time.offset)).isoformat(timespec="seconds")
    return f"{text[:-6]}{fraction}{text[-6:] if time.offset else 'Z'}"


def duration_text(duration: Duration) -> str:
    return f"{plain_decimal(duration.nanoseconds / SECOND)}s"


def add(left: Timestamp | Duration, right: Timestamp | Duration) -> Timestamp | Duration:
    total = left.nanoseconds + right.nanoseconds
    for operand in (left, right):
        if isinstance(operand, Timestamp):
            return to_timestamp(total, operand.offset)
    return Duration(to_int(total))


def subtract(left: Timestamp | Duration, right: Timestamp | Duration) -> Timestamp | Duration:
    if isinstance(right, Timestamp):
        return Duration(to_int(left.nanoseconds - right.nanoseconds))
    return add(left, Duration(-right.nanoseconds))


def whole_units(getter: str, duration: Duration) -> int:
    return truncated_quotient(duration.nanoseconds, _UNITS[DURATION_UNITS[getter]])


def calendar_field(getter: str, meter: Meter, time: Timestamp, zone: str = "") -> int:
    try:
        return CALENDAR_FIELDS[getter](_in_zone(meter, _datetime(time), zone))
    except OverflowError:
        raise EvaluationError("the time lies outside the years 1 to 9999") from None


def _in_zone(meter: Meter, time: datetime, zone: str) -> datetime:
    if zone in ("", "UTC"):
        return time
    if offset := _OFFSET.fullmatch(zone):
        shift = timedelta(hours=int(offset[2]), minutes=int(offset[3]))
        return time - shift if offset[1] == "-" else time + shift

    from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

    meter.charge(_ZONE_COST)
    try:
        return time.astimezone(ZoneInfo(zone))
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise EvaluationError("the time zone is unknown") from None


def _datetime(time: Timestamp) -> datetime:
    return _EPOCH + timedelta(microseconds=time.nanoseconds // 1000)
