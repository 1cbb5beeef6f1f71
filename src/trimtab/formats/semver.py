"""Versions and ranges, read as Flux and Helm read them.

Their dialect is not npm's: commas join terms, `!=` exists, and one pre-release in an alternative
(`>=1.0.0-0`) admits the pre-releases of every version to it.
"""

import re
from dataclasses import dataclass
from typing import NamedTuple, Self

from trimtab.problem import Problem, ProblemError

_MAX_VERSION_LENGTH = 256
_MAX_RANGE_LENGTH = 512

_LABELS = r"[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*"
_SUFFIX = rf"(?:-({_LABELS}))?(?:\+{_LABELS})?"
_VERSION = re.compile(rf"v?([0-9]+(?:\.[0-9]+){{0,2}}){_SUFFIX}")
_PARTIAL = rf"v?([0-9xX*]+(?:\.[0-9xX*]+){{0,2}}){_SUFFIX}"
_TERM = re.compile(rf"\s*(!=|>=|=>|<=|=<|~>|[=><~^]|)\s*{_PARTIAL}(?:\s*,(?=\s*\S)|\s+|\Z)")
_SPAN = re.compile(rf"(?P<low>{_PARTIAL})\s+-\s+(?P<high>{_PARTIAL})")
_SPELLINGS = {"": "=", "=>": ">=", "=<": "<=", "~>": "~"}


@dataclass(frozen=True, slots=True, order=True)
class Version:
    """Compares by precedence, so build metadata makes no difference."""

    numbers: tuple[int, ...]
    released: bool
    # A numeric label sorts before a word.
    labels: tuple[tuple[int, int, str], ...]

    @classmethod
    def parse(cls, text: str) -> Self | None:
        """Forgives a leading `v`, leading zeros and a missing minor or patch number."""
        found = _VERSION.fullmatch(text) if len(text) <= _MAX_VERSION_LENGTH else None
        if found is None:
            return None
        numbers = (*map(int, found[1].split(".")), 0, 0)[:3]
        labels = found[2].split(".") if found[2] else []
        if max(numbers) >> 64 or any(re.fullmatch("0[0-9]+", label) for label in labels):
            return None
        ranked = tuple((0, int(each), "") if each.isdigit() else (1, 0, each) for each in labels)
        return cls(numbers, not labels, ranked)


class _Term(NamedTuple):
    operator: str
    base: Version
    # How many numbers were written before the first wildcard: 2 for both `1.2` and `1.2.x`.
    given: int

    def admits(self, version: Version) -> bool:
        base, given = self.base, self.given
        series, base_series = version.numbers[:given], base.numbers[:given]
        partial = given in (1, 2)
        match self.operator:
            case "<":
                return version < base
            case ">=":
                return version >= base
            case ">":
                return series > base_series if partial else version > base
            case "<=" if given < 3:
                return version.numbers[: given or 2] <= base.numbers[: given or 2]
            case "<=":
                return version <= base
            case "!=" if partial:
                return series != base_series or (given == 2 and version.labels != base.labels)
            case "!=":
                return version != base
            case "=" if given == 3:
                return version == base
        fixed = self._fixed_numbers()
        return version >= base and version.numbers[:fixed] == base.numbers[:fixed]

    def _fixed_numbers(self) -> int:
        """How many leading numbers `^`, `~` or a wildcard keeps from changing."""
        numbers, given = self.base.numbers, self.given
        if self.operator == "^":
            return min(next((n for n, number in enumerate(numbers, 1) if number), 3), given or 3)
        return 0 if given == 3 and not any(numbers) else min(given, 2)


@dataclass(frozen=True, slots=True)
class Range:
    alternatives: tuple[tuple[_Term, ...], ...]

    @classmethod
    def parse(cls, text: str) -> Self:
        if len(text) <= _MAX_RANGE_LENGTH:
            spelled_out = _SPAN.sub(r" >=\g<low>, <=\g<high> ", text)
            alternatives = tuple(map(_terms, spelled_out.split("||")))
            if all(alternatives):
                return cls(alternatives)
        raise ProblemError(
            Problem(
                "semver-range-invalid",
                f"'{text[:_MAX_RANGE_LENGTH]}' is not a range of versions",
                "write a range such as '1.x', '~1.2.3' or '>=1.0.0 <2.0.0'",
            )
        )

    def __contains__(self, version: Version) -> bool:
        return any(
            (version.released or any(not term.base.released for term in terms))
            and all(term.admits(version) for term in terms)
            for terms in self.alternatives
        )


def _terms(text: str) -> tuple[_Term, ...]:
    """Empty unless the whole text is terms."""
    terms, position = [], 0
    while position < len(text):
        if (found := _TERM.match(text, position)) is None:
            return ()
        operator, written, labels = found.groups()
        parts = written.split(".")
        given = next((n for n, part in enumerate(parts) if part in ("x", "X", "*")), len(parts))
        base = Version.parse((".".join(parts[:given]) or "0") + (f"-{labels}" if labels else ""))
        if base is None:
            return ()
        terms.append(_Term(_SPELLINGS.get(operator, operator), base, given))
        position = found.end()
    return tuple(terms)
