"""A Problem at a place in an object, which a controller and `validate` both report."""

from contextlib import suppress
from typing import Any, NamedTuple

from trimtab.problem import Problem

# By keys and indexes.
Path = tuple[str | int, ...]


class Fault(NamedTuple):
    """With a warning, the object goes on."""

    path: Path
    problem: Problem


def spelled(path: Path) -> str:
    return "".join(f"[{each}]" if isinstance(each, int) else f".{each}" for each in path)[1:]


def nearest(value: Any, path: Path) -> tuple[Any, bool]:
    """The value there, or else the last one on the way; and whether it is the one there."""
    with suppress(LookupError, TypeError):
        for step in path:
            value = value[step]
        return value, True
    return value, False
