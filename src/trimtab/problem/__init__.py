"""Every failure is a `Problem`: a stable code, the cause, where it is, and the fix.

A Problem is printed as one line that can be read back. A condition message is the only place
where it can be stored, and commands that read the cluster need its parts again.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

# "unchecked" is no fault: it is what cannot be known without the network or the cluster.
Severity = Literal["error", "warning", "unchecked"]

MASK = "***"
# Masking a shorter value would garble the rest, and show by its places what it is.
SHORTEST_SECRET = 4

_SURROGATE = re.compile("[\ud800-\udfff]")
_PRINTED = re.compile(
    r"(?P<message>.*?)"
    r"(?: \(at (?P<file>[^\n]+?)(?::(?P<line>\d+))?\))?"
    r"(?:\. Fix: (?P<fix>.*))?"
    r" \[(?P<code>[a-z0-9]+(?:-[a-z0-9]+)+)\]",
    re.DOTALL,
)


@dataclass(frozen=True, slots=True)
class Problem:
    """`message` and `fix` are clauses: no capital letter to start, no full stop to end."""

    code: str
    message: str
    fix: str = ""
    object: str = ""
    file: str = ""
    line: int | None = None
    severity: Severity = "error"

    @property
    def location(self) -> str:
        return f"{self.file}:{self.line}" if self.file and self.line else self.file

    def __str__(self) -> str:
        where = f" (at {self.location})" if self.file else ""
        fix = f". Fix: {self.fix}" if self.fix else ""
        return printable(f"{self.message}{where}{fix} [{self.code}]")

    @classmethod
    def parse(cls, text: str) -> Self | None:
        """Read back what `str` printed. None for any other text, such as Flux's own messages."""
        found = _PRINTED.fullmatch(text) if text.endswith("]") else None
        if found is None:
            return None
        return cls(
            code=found["code"],
            message=found["message"],
            fix=found["fix"] or "",
            file=found["file"] or "",
            line=int(found["line"]) if found["line"] else None,
        )

    def within(self, context: str) -> Self:
        """The same cause, as seen from one step up the graph."""
        return replace(self, message=f"{context}: {self.message}")

    def at(self, file: str, line: int | None = None) -> Self:
        """Add a location, unless a more exact one is known already."""
        return self if self.file else replace(self, file=file, line=line)

    def without_file(self) -> Self:
        """For a file that the user cannot open: the message names it instead."""
        if not self.file:
            return self
        return replace(self, message=f"{self.message} (in {self.location})", file="", line=None)

    def about(self, subject: str) -> Self:
        return self if self.object else replace(self, object=subject)

    def advised(self, fixes: Mapping[str, str]) -> Self:
        """With the fix that `fixes` has for its code: shared code names one kind's fields only."""
        return replace(self, fix=fixes.get(self.code, self.fix))

    def or_else(self, way_out: str) -> Self:
        """With a second fix, for whoever cannot use the first."""
        return replace(self, fix=f"{self.fix}; or {way_out}" if self.fix else way_out)

    def as_warning(self) -> Self:
        return replace(self, severity="warning")

    def as_unchecked(self) -> Self:
        return replace(self, severity="unchecked")

    def without(self, secrets: Iterable[str]) -> Self:
        """Mask secret values that a server or a tool has echoed."""
        secrets = list(secrets)
        return replace(self, message=masked(self.message, secrets), fix=masked(self.fix, secrets))


def problem_json(problem: Problem) -> dict[str, Any]:
    return {
        "code": problem.code,
        "severity": problem.severity,
        "message": problem.message,
        "fix": problem.fix or None,
        "object": problem.object or None,
        "file": problem.file or None,
        "line": problem.line,
    }


def masked(text: str, secrets: Iterable[str]) -> str:
    echoed = {each for secret in secrets for each in _spellings(secret) if each and each in text}
    for secret in sorted(echoed, key=len, reverse=True):
        text = _standing_alone(secret).sub(MASK, text)
    return text


def printable(text: str) -> str:
    """A file's name need not be UTF-8, and what is stored or logged must be."""
    return _SURROGATE.sub("\N{REPLACEMENT CHARACTER}", text)


def listing(items: Iterable[object], limit: int = 5) -> str:
    """As in "a, b and 3 more"."""
    names = list(map(str, items))
    more = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more


def _spellings(secret: str) -> set[str]:
    """As it is, and as Go quotes it: once, or inside another quoted text."""
    quoted = {json.dumps(secret, ensure_ascii=ascii_)[1:-1] for ascii_ in (False, True)}
    quoted |= {re.sub("[<>&]", lambda sign: f"\\u{ord(sign[0]):04x}", each) for each in quoted}
    return {secret, *quoted, *(json.dumps(each, ensure_ascii=False)[1:-1] for each in quoted)}


def _standing_alone(secret: str) -> re.Pattern[str]:
    # Masking "1" or "app" inside other words would garble the message and give the value away.
    if len(secret) >= 8:
        return re.compile(re.escape(secret))
    return re.compile(rf"(?<![A-Za-z0-9]){re.escape(secret)}(?![A-Za-z0-9])")


class ProblemError(Exception):
    """Carries a Problem to whoever reports it. Anything else that is raised is a bug."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(str(problem))
        self.problem = problem


@contextmanager
def problems_within(context: str) -> Iterator[None]:
    """`Problem.within` for all that the block raises, which becomes a plain ProblemError."""
    try:
        yield
    except ProblemError as error:
        raise ProblemError(error.problem.within(context)) from None
