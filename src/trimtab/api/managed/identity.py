"""Which external object a resource means, and whether another resource means the same."""

from collections.abc import Sequence
from enum import Enum

from trimtab.api.managed.kinds import ManagedKind
from trimtab.api.managed.names import SYNCED
from trimtab.api.managed.params import OWN, Member, Param
from trimtab.api.managed.policies import Action, allowed_by, is_paused
from trimtab.api.managed.record import last_seen, record_of
from trimtab.api.managed.standing import current
from trimtab.api.managed.validity import with_initial
from trimtab.api.meta import Json, is_deleting
from trimtab.formats.loose import text
from trimtab.problem import ProblemError


def _parents(members: Sequence[Member]) -> list[str]:
    return [e.name for e in members if isinstance(e, Param) and e.immutable and e.to == OWN]


def moved(members: Sequence[Member], values: Json, before: Json, *, is_ours: bool) -> list[str]:
    """The parents that are others than when it was observed.

    Upstream's status also has some that the manifest leaves out.
    """
    pairs = {name: (values.get(name) or "", before.get(name) or "") for name in _parents(members)}
    changed = (
        name for name, (new, old) in pairs.items() if new != old and (is_ours or (new and old))
    )
    return list(changed) if before.get("id") else []


def where_it_was(members: Sequence[Member], values: Json, before: Json) -> Json:
    return values | {name: before.get(name) for name in _parents(members) if before.get("id")}


def place_in(members: Sequence[Member], seen: Json) -> dict[str, str]:
    return {name: seen[name] for name in ("id", *_parents(members)) if seen.get(name)}


class Claim(Enum):
    NONE = "none"
    # It has not got as far as its external object.
    POSSIBLE = "possible"
    CERTAIN = "certain"


def claim_of(kind: ManagedKind, other: Json, leaving: Json, uid: str) -> Claim:
    """Whether `other` goes on managing what `leaving` did, as after a rename in Git."""
    try:
        if is_deleting(other) or (allowed_by(other) <= {Action.OBSERVE} and not is_paused(other)):
            return Claim.NONE
    except ProblemError:
        pass
    ours, theirs = last_seen(leaving), last_seen(other)
    if (known := record_of(other)) and known.uid:
        return Claim.CERTAIN if known.uid == uid else Claim.NONE
    if theirs.get("id"):
        # An alias is a name only within its realm.
        is_same = all(ours.get(e) == theirs.get(e) for e in ("id", kind.mapping.natural_key[0]))
        return Claim.CERTAIN if is_same else Claim.NONE
    # What a relation takes off, its heir puts back.
    if kind.mapping.relates or (current(other, SYNCED) and _config(other) != _config(leaving)):
        return Claim.NONE
    wanted = with_initial(other)

    def may_equal(name: str) -> bool:
        is_open = not wanted.get(name) and any(f"{name}{e}" in wanted for e in ("Ref", "Selector"))
        return is_open or str(wanted.get(name) or "").lower() == str(ours.get(name) or "").lower()

    return Claim.POSSIBLE if all(map(may_equal, kind.mapping.natural_key)) else Claim.NONE


def _config(obj: Json) -> tuple[str, str]:
    is_local = text(obj, "spec.providerConfigRef.kind") == "ProviderConfig"
    return text(obj, "metadata.namespace") * is_local, text(obj, "spec.providerConfigRef.name")
