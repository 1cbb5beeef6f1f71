"""Between a manifest's parameters and an external object: what differs, and what was observed."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from trimtab.api.managed.params import OWN, Block, Entries, Member, Param, Secret
from trimtab.api.meta import Json
from trimtab.formats.loose import entries

_OPAQUE = object()


@dataclass(frozen=True, slots=True)
class Setting:
    """One value in the external object."""

    param: Param
    place: tuple[str, ...]
    # As a manifest has it. None takes the key out.
    value: Any
    is_masked: bool = False

    @property
    def stored(self) -> Any:
        return None if self.value is None else self.param.form.outward(self.value)

    def is_met_by(self, observed: Json) -> bool:
        found = at(observed, self.place)
        if self.is_masked:
            return bool(found) == bool(self.value)
        return bool(_read(self.param, found) == _read(self.param, self.stored))


# By names such as `smtpServer.host` and `attributes.team`.
Settings = dict[str, Setting]


def at(obj: Any, place: Iterable[str]) -> Any:
    for key in place:
        obj = obj.get(key) if isinstance(obj, dict) else None
    return obj


def _read(param: Param, stored: Any) -> Any:
    if stored is None or stored == "":
        return param.form.zero if param.absent is None else param.absent
    try:
        return param.form.inward(stored)
    except (ValueError, TypeError, AttributeError):
        return _OPAQUE


def _place(prefix: str, member: Param | Entries | Secret) -> tuple[str, ...]:
    return tuple((prefix + (member.to or member.name)).split("/"))


def declared(members: Sequence[Member], values: Json, name: str = "", prefix: str = "") -> Settings:
    """`values` has each Secret's value under the member's own name."""
    found: Settings = {}
    for each in members:
        value, own_name = values.get(each.name), name + each.name
        if isinstance(each, Block):
            for item in entries(values, each.name)[:1]:
                found |= declared(each.members, item, f"{own_name}.", prefix + each.prefix)
                if each.switch:
                    found[own_name] = Setting(each.switch, _place("", each.switch), True)
        elif each.to == OWN:
            continue
        elif isinstance(each, Entries):
            for key, entry in (value or {}).items():
                place = (*_place(prefix, each), key)
                found[f"{own_name}.{key}"] = Setting(Param(key, each.form), place, entry)
        elif isinstance(each, Secret):
            if value is not None:
                place = _place(prefix, each)
                found[own_name] = Setting(Param(each.name), place, value, each.is_masked)
        elif value is not None or (name and each.default is not None):
            chosen = each.default if value is None else value
            found[own_name] = Setting(each, _place(prefix, each), chosen)
    return found


def defaults(members: Sequence[Member], *, initial: bool = False) -> Settings:
    """Those of the top level."""
    found = {}
    for each in (each for each in members if isinstance(each, Param) and each.to != OWN):
        value = each.initial if initial and each.default is None else each.default
        if value is not None:
            found[each.name] = Setting(each, _place("", each), value)
    return found


def undone(members: Sequence[Member], name: str, prefix: str = "") -> Setting | None:
    """What takes a setting's place when it leaves the manifest. None if it stays as it is."""
    first, _, rest = name.partition(".")
    match each := next((each for each in members if each.name == first), None):
        case Block() if rest:
            return undone(each.members, rest, prefix + each.prefix)
        case Block(switch=Param() as switch):
            return Setting(switch, _place("", switch), False)
        case Entries():
            return Setting(Param(rest, each.form), (*_place(prefix, each), rest), None)
        case Secret(is_masked=True):
            return Setting(Param(each.name), _place(prefix, each), None, is_masked=True)
        case Param(stays=False, immutable=False):
            value = each.form.zero if each.default is None else each.default
            return Setting(each, _place(prefix, each), value)
    return None


def combined(*layers: Settings) -> Settings:
    """Two may have one place, as a parameter and the same key in a map. The later one wins."""
    by_place = {each.place: (name, each) for layer in layers for name, each in layer.items()}
    return dict(by_place.values())


def unmet(settings: Settings, observed: Json) -> list[str]:
    return [name for name, each in settings.items() if not each.is_met_by(observed)]


def written_into(observed: Json, settings: Iterable[Setting]) -> Json:
    """A copy. What is to be taken out is None in it."""
    body = deepcopy(observed)
    for each in settings:
        holder = body
        for key in each.place[:-1]:
            holder[key] = holder.get(key) or {}
            holder = holder[key]
        holder[each.place[-1]] = each.stored
    return body


def observation(
    members: Sequence[Member], observed: Json, values: Json, prefix: str = ""
) -> Iterator[tuple[str, Any]]:
    """For `status.atProvider`. It has no secret, and nothing that is empty."""
    for each in members:
        value = values.get(each.name)
        if isinstance(each, Secret):
            continue
        if isinstance(each, Block):
            value = _of_block(each, observed, values, prefix)
        elif isinstance(each, Entries) and each.to != OWN:
            stored = at(observed, _place(prefix, each)) or {}
            keys: Collection[str] = (value or {}) if each.is_shared else stored
            found = {key: _read(Param(key, each.form), stored.get(key)) for key in keys}
            value = {key: entry for key, entry in found.items() if isinstance(entry, str)}
        elif isinstance(each, Param) and each.to != OWN:
            stored = at(observed, _place(prefix, each))
            value = None if stored is None else _read(each, stored)
        if value is not _OPAQUE and value not in (None, "", [], {}):
            yield each.name, value


def _of_block(block: Block, observed: Json, values: Json, prefix: str) -> list[Json]:
    given = entries(values, block.name)
    if block.switch and _read(block.switch, at(observed, _place("", block.switch))) is not True:
        return []
    needed = (e for e in block.members if isinstance(e, Param | Secret) and e.required)
    if not all(at(observed, _place(prefix + block.prefix, e)) for e in needed if e.to != OWN):
        return []
    item = dict(observation(block.members, observed, next(iter(given), {}), prefix + block.prefix))
    return [item] if item else []
