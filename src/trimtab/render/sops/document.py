"""A SOPS document in any format: ordered, with its comments, since both reach the output.

A value is a Branch, a list of values and Comments, or a scalar. A string may hold bytes that are
not UTF-8, as surrogate escapes.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, NamedTuple

from trimtab.problem import Problem, ProblemError

# The keys that lead to a value. Lists add no step.
KeyPath = tuple[str, ...]


class Comment(NamedTuple):
    text: str
    inline: bool = False


class Entry(NamedTuple):
    key: str
    value: Any


class Timestamp(str):
    """In RFC 3339 form. YAML prints it bare, where it would quote the same string."""


@dataclass(frozen=True, slots=True)
class Branch:
    items: list[Entry | Comment] = field(default_factory=list)

    @property
    def entries(self) -> list[Entry]:
        return [item for item in self.items if isinstance(item, Entry)]

    def get(self, key: str) -> Any:
        return next((entry.value for entry in self.entries if entry.key == key), None)

    def without(self, key: str) -> "Branch":
        return Branch([each for each in self.items if isinstance(each, Comment) or each.key != key])


def map_leaves(value: Any, change: Callable[[KeyPath, Any], Any], path: KeyPath = ()) -> Any:
    """A copy in which each scalar and comment has been through `change`."""
    if isinstance(value, list):
        return [map_leaves(each, change, path) for each in value]
    if not isinstance(value, Branch):
        return change(path, value)
    return Branch(
        [
            change(path, item)
            if isinstance(item, Comment)
            else Entry(item.key, map_leaves(item.value, change, (*path, item.key)))
            for item in value.items
        ]
    )


def from_json(value: Any) -> Any:
    if isinstance(value, dict):
        return Branch([Entry(key, from_json(each)) for key, each in value.items()])
    return [from_json(each) for each in value] if isinstance(value, list) else value


def to_json(value: Any) -> Any:
    if isinstance(value, Branch):
        return {key: to_json(each) for key, each in value.entries}
    if isinstance(value, list):
        return [to_json(each) for each in value if not isinstance(each, Comment)]
    if isinstance(value, str):
        return as_bytes(value).decode(errors="replace")
    return int(value) if isinstance(value, float) and value.is_integer() else value


def as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def as_text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def go_float(number: float, plain_exponents: range = range(-4, 6)) -> str:
    """The fewest digits that read back the same, with an exponent where Go prints one."""
    digits = Decimal(repr(number)).normalize()
    if not digits.is_finite() or digits.adjusted() in plain_exponents:
        return f"{digits:f}"
    mantissa, _, exponent = f"{digits:e}".partition("e")
    return f"{mantissa}e{int(exponent):+03d}"


def malformed(cause: str, line: int | None = None) -> ProblemError:
    return ProblemError(
        Problem(
            "sops-file-invalid",
            f"the SOPS document is malformed: {cause}",
            "restore the file from Git's history or encrypt it again, and edit it only with "
            "`sops edit`; its extension must match the format that it was encrypted in",
            line=line,
        )
    )


def unprintable(cause: str) -> ProblemError:
    return ProblemError(
        Problem(
            "sops-format-mismatch",
            f"the decrypted document does not fit the format that its name implies: {cause}",
            "give the file, or its key in the Secret, the extension of the format that it was "
            "encrypted in: .yaml, .json, .env or .ini",
        )
    )
