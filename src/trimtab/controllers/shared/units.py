"""What a controller remembers of each object between passes."""

from collections.abc import Callable
from typing import Protocol, TypeVar

from trimtab.api.meta import Key
from trimtab.runtime.work import Work


class _Unit(Protocol):
    uid: str


U = TypeVar("U", bound=_Unit)


def unit_for(
    work: Work, units: dict[Key, U], make: Callable[[str], U], forget: Callable[[Key], None]
) -> U:
    """Made from the UID on first use. That of an earlier object of the name is forgotten."""
    key, uid = work.key, work.obj["metadata"]["uid"]
    if key in units and units[key].uid != uid:
        forget(key)
    if key not in units:
        units[key] = make(uid)
    return units[key]
