"""What an unquoted scalar means. The answer depends on which Go tool reads it."""

import enum
import math
import re
from datetime import datetime
from typing import Any


class Dialect(enum.Enum):
    # Manifests in a build: `yes` is a string, a bare date is a timestamp, and keys are strict.
    KUSTOMIZE = enum.auto()
    # kubectl, Helm values, kustomization.yaml and the result of a substitution.
    KUBECTL = enum.auto()


def _spellings(meanings: dict[str, Any]) -> dict[str, Any]:
    return {
        spelling: meaning
        for word, meaning in meanings.items()
        for spelling in (word, word.title(), word.upper())
    }


_CORE_WORDS = _spellings(
    {"": None, "~": None, "null": None, "true": True, "false": False}
    | {".inf": math.inf, "+.inf": math.inf, "-.inf": -math.inf}
) | dict.fromkeys((".nan", ".NaN", ".NAN"), math.nan)
_OLD_BOOLEANS = _spellings(
    {"y": True, "yes": True, "on": True, "n": False, "no": False, "off": False}
)

WORDS = {Dialect.KUSTOMIZE: _CORE_WORDS, Dialect.KUBECTL: _CORE_WORDS | _OLD_BOOLEANS}
NUMBER_STARTS = frozenset("0123456789+-.")

_INTEGER = re.compile(r"[-+]?(?:0[xX][0-9a-fA-F]+|0[bB][01]+|0[oO][0-7]+|0|[1-9][0-9]{0,19})")
_OLD_OCTAL = re.compile(r"[-+]?0[0-7]+")
# Go hands what follows these prefixes to a parser that takes a sign.
_SIGNED_INSIDE = {
    Dialect.KUSTOMIZE: re.compile(r"(0b|0o)([-+])([0-7]+)"),
    Dialect.KUBECTL: re.compile(r"(0b)([-+])([01]+)"),
}
_LOOSE_UNDERSCORE = re.compile(r"(?<![0-9])_|_(?![0-9])")
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")
_TIMESTAMP = re.compile(
    r"(\d{4})-(\d\d?)-(\d\d?)"
    r"(?:(?P<separator>[Tt]| +)(\d\d?):(\d\d?):(\d\d?)"
    r"(?:[.,](?P<fraction>\d+))?(?P<zone>Z|[-+]\d\d:\d\d)?)?",
    re.ASCII,
)


def resolve(text: str, dialect: Dialect) -> Any:
    words = WORDS[dialect]
    if text in words:
        return words[text]
    if text[0] not in NUMBER_STARTS or (text[0] == "." and _LOOSE_UNDERSCORE.search(text)):
        return text
    digits = text.replace("_", "")
    inside = _SIGNED_INSIDE[dialect].fullmatch(digits)
    number = _number(inside.expand(r"\2\1\3") if inside else digits)
    if number is not None:
        return number
    return (timestamp(text) or text) if dialect is Dialect.KUSTOMIZE else text


def _number(text: str) -> int | float | None:
    base = 0 if _INTEGER.fullmatch(text) else 8 if _OLD_OCTAL.fullmatch(text) else None
    end = 2**63 if text[0] == "+" else 2**64
    if base is not None and -(2**63) <= (integer := int(text, base)) < end:
        return integer
    if not _FLOAT.fullmatch(text) or math.isinf(number := float(text)):
        return None
    # The Go tools pass every value through JSON, where 1e3 and 1.0 come out whole.
    return int(number) if number.is_integer() and abs(number) < 2**63 else number


def timestamp(text: str) -> str | None:
    """The RFC 3339 form of what Go takes for a timestamp."""
    found = _TIMESTAMP.fullmatch(text)
    if found is None or (found["separator"] in ("T", "t")) != bool(found["zone"]):
        return None
    year, month, day, hour, minute, second = (int(found[n] or 0) for n in (1, 2, 3, 5, 6, 7))
    try:
        # Go has a year 0, which is a leap year.
        moment = datetime(year or 2000, month, day, hour, minute, second)  # noqa: DTZ001
    except ValueError:
        return None
    fraction = f".{(found['fraction'] or '')[:9]}".rstrip("0").rstrip(".")
    zone = "Z" if found["zone"] in (None, "+00:00", "-00:00") else found["zone"]
    return f"{year:04}{moment.isoformat()[4:]}{fraction}{zone}"


def as_text(value: bool | float) -> str:
    """What a number or a boolean becomes where the Go tools need a string."""
    return str(value).lower()
