"""Durations as Go writes them (`1h30m`, `250ms`), in seconds."""

import re

from trimtab.problem import Problem, ProblemError

_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1.0, "m": 60.0, "h": 3600.0}
_PART = re.compile(r"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h)")
# Go's longest, some 292 years. Enough digits would make infinity, which no timer or date takes.
_LONGEST_SECONDS = 2**63 / 1e9
_WHOLE = re.compile(f"(?:{_PART.pattern})+|0")


def parse_duration(text: str) -> float:
    if not _WHOLE.fullmatch(text):
        raise ProblemError(
            Problem(
                "duration-invalid",
                f"'{text}' is not a duration",
                "write a number and a unit, such as 30s, 5m or 1h30m",
            )
        )
    seconds = sum((float(number) * _SECONDS[unit] for number, unit in _PART.findall(text)), 0.0)
    return min(seconds, _LONGEST_SECONDS)


def format_duration(seconds: float) -> str:
    """Go's spelling, to the millisecond."""
    milliseconds = round(seconds * 1000)
    if 0 < milliseconds < 1000:
        return f"{milliseconds}ms"
    minutes, milliseconds = divmod(milliseconds, 60_000)
    hours, minutes = divmod(minutes, 60)
    text = f"{milliseconds / 1000:g}s"
    if hours:
        return f"{hours}h{minutes}m{text}"
    return f"{minutes}m{text}" if minutes else text
