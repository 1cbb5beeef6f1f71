"""The string functions that Python's own methods do not cover as they are."""

import base64
import binascii
from contextlib import suppress
from typing import Any

from trimtab.formats.cel.values import EvaluationError, Meter
from trimtab.formats.regex import Regex, compile_regex
from trimtab.problem import ProblemError

_PATTERN_COST = 200
# It may have been refused for its size, after all the work of compiling.
_REFUSED_PATTERN_COST = 40_000
# Unicode's White_Space. `str.strip` also removes four control characters.
_SPACE = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(
    map(chr, range(0x2000, 0x200B))
)
_QUOTED = str.maketrans(
    {raw: f"\\{letter}" for raw, letter in zip('\a\b\f\n\r\t\v\\"', 'abfnrtv\\"', strict=True)}
)


def compile_pattern(meter: Meter, pattern: str) -> Regex:
    """Compiling is paid for once in an evaluation, whether or not the result was cached."""
    if pattern in meter.patterns:
        return meter.patterns[pattern]
    # A class such as \pL takes a thousand times longer to read than a letter.
    classes = pattern.lower().count("\\p")
    meter.charge(_PATTERN_COST * (1 + classes) + len(pattern))
    try:
        regex = compile_regex(pattern)
    except ProblemError:
        meter.charge(_REFUSED_PATTERN_COST)
        raise
    meter.charge(regex.programsize)
    meter.patterns[pattern] = regex
    return regex


def matches(meter: Meter, text: str, pattern: str) -> bool:
    try:
        regex = compile_pattern(meter, pattern)
    except ProblemError:
        # The pattern may come from the data, so it is not quoted.
        raise EvaluationError("the pattern is not a regular expression") from None
    meter.charge_text(len(text) * regex.programsize)
    return regex.search(text) is not None


def char_at(text: str, index: int) -> str:
    return substring(text, index)[:1]


def substring(text: str, start: int, end: int | None = None) -> str:
    end = len(text) if end is None else end
    if not 0 <= start <= end <= len(text):
        raise EvaluationError("the position lies outside the text")
    return text[start:end]


def index_of(text: str, part: str, start: int = 0) -> int:
    if not part:
        return start
    if start < 0:
        raise EvaluationError("the position lies outside the text")
    return text.find(part, start)


def last_index_of(text: str, part: str, start: int | None = None) -> int:
    if not part:
        return len(text) if start is None else start
    if start is None:
        start = len(text)
    elif start < 0:
        raise EvaluationError("the position lies outside the text")
    elif start >= len(text):
        return -1
    # Unlike `rfind`, `find` takes linear time whatever the text.
    end = min(start + len(part), len(text))
    found = text[:end][::-1].find(part[::-1])
    return -1 if found < 0 else end - found - len(part)


def trim(text: str) -> str:
    return text.strip(_SPACE)


def replace(meter: Meter, text: str, old: str, new: str, limit: int = -1) -> str:
    count = text.count(old)
    meter.charge_text(len(new) * (count if limit < 0 else min(count, limit)))
    return text.replace(old, new, limit)


def split(meter: Meter, text: str, separator: str, limit: int = -1) -> list[str]:
    pieces = text.count(separator) + 1 if separator else len(text)
    pieces = pieces if limit < 0 else min(pieces, limit)
    meter.charge(pieces)
    if pieces == 0:
        return []
    if separator:
        return text.split(separator, pieces - 1)
    return [*text[: pieces - 1], text[pieces - 1 :]]


def join(meter: Meter, items: list[Any], separator: str = "") -> str:
    meter.charge(len(items))
    if not all(isinstance(item, str) for item in items):
        raise EvaluationError("only strings can be joined")
    meter.charge_text(sum(map(len, items)) + len(items) * len(separator))
    return separator.join(items)


def quote(meter: Meter, text: str) -> str:
    meter.charge(len(text) // 8)
    return f'"{text.translate(_QUOTED)}"'


def encode_base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def decode_base64(text: str) -> bytes:
    """Padding may be left out, and line breaks are skipped."""
    encoded = text.encode().translate(None, b"\r\n")
    digits = encoded.rstrip(b"=")
    padded = digits + b"=" * (-len(digits) % 4)
    if encoded in (digits, padded):
        with suppress(binascii.Error):
            return base64.b64decode(padded, validate=True)
    raise EvaluationError("the text is not base64")
