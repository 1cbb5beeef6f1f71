"""What a managed resource remembers of its last success, and so which settings it holds.

Upstream copies what it observes into the spec. Here the spec stays as Git has it:

- what the manifest gives is held, and is undone when it leaves the manifest;
- a default is held too, unless the object had another value when it was adopted;
- all else is left as it is.
"""

from collections.abc import Sequence

import msgspec

from trimtab.api.managed import settings
from trimtab.api.managed.names import RECORD
from trimtab.api.managed.params import Member
from trimtab.api.managed.settings import Settings
from trimtab.api.meta import Json, Model, annotations_of
from trimtab.formats.loose import field


class Record(Model, kw_only=True, frozen=True):
    # Where the external object lives.
    server: str = ""
    # Its id and its parents, as in `status.atProvider`, which a restore may lose.
    where: dict[str, str] = msgspec.field(default_factory=dict)
    # Tells it from a namesake on another server.
    uid: str = ""
    # The resources that its references have named.
    targets: tuple[str, ...] = ()
    declared: tuple[str, ...] = ()
    # The defaults that are not held.
    spared: tuple[str, ...] = ()
    # Of what the system does not show: each Secret's value, and a kind's own triggers.
    digests: dict[str, str] = msgspec.field(default_factory=dict)

    def __str__(self) -> str:
        return msgspec.json.encode(self, order="deterministic").decode()


def record_of(obj: Json) -> Record | None:
    try:
        return msgspec.json.decode(annotations_of(obj).get(RECORD, ""), type=Record)
    except msgspec.DecodeError:
        return None


def last_seen(obj: Json) -> Json:
    record = record_of(obj)
    return field(obj, "status.atProvider") or (record.where if record else {})


def for_creation(members: Sequence[Member], values: Json) -> Settings:
    initial = settings.defaults(members, initial=True)
    return settings.combined(initial, settings.declared(members, values))


def to_hold(
    members: Sequence[Member], values: Json, initial: Json, observed: Json, last: Record | None
) -> tuple[Settings, Record]:
    """With the record to store once they are met. No default undoes an `initial` value."""
    given, defaults = settings.declared(members, values), settings.defaults(members)
    for name, each in (at_first := settings.declared(members, initial)).items():
        defaults.pop(name, None)
        is_in_a_block = "." in name and name in given
        if is_in_a_block and given[name].value == each.param.default != each.value:
            del given[name]
    spared = set(last.spared if last else settings.unmet(defaults, observed)) - given.keys()
    left = set(last.declared if last else ()) - given.keys() - at_first.keys()
    undone = {name: back for name in sorted(left) if (back := settings.undone(members, name))}
    held = {name: each for name, each in defaults.items() if name not in spared}
    record = Record(declared=tuple(sorted(given)), spared=tuple(sorted(spared)))
    return settings.combined(undone, held, given), record
