"""Revisions, as Rollouts, ReplicaSets and runs have them in annotations."""

from trimtab.api.meta import Json, annotations_of
from trimtab.api.rollouts.names import REVISION, REVISION_HISTORY


def revision_of(obj: Json) -> int:
    """Zero if it has none."""
    return _revision(annotations_of(obj).get(REVISION, ""))


def earlier_revisions(replica_set: Json) -> list[int]:
    """Those that it had before it was gone back to, the first one first."""
    written = annotations_of(replica_set).get(REVISION_HISTORY, "").split(",")
    return list(filter(None, map(_revision, written)))


def _revision(written: str) -> int:
    return int(written) if written.isascii() and written.isdecimal() and len(written) < 19 else 0
