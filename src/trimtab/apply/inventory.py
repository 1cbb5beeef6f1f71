"""The objects that a unit has applied, stored in Flux's format."""

from trimtab.api.core import RBAC_GROUP
from trimtab.api.meta import Json, Ref

# Each object, with the API version that it was applied at.
Inventory = dict[Ref, str]


def read_inventory(stored: Json | None) -> Inventory:
    entries = ((parse_id(each["id"]), each["v"]) for each in (stored or {}).get("entries") or ())
    return {ref: version for ref, version in entries if ref is not None}


def write_inventory(inventory: Inventory) -> Json:
    entries = sorted((format_id(ref), version) for ref, version in inventory.items())
    return {"entries": [{"id": id_, "v": version} for id_, version in entries]}


def as_listed(ref: Ref) -> Ref:
    """As it is read back. In an RBAC name, the format cannot tell `__` from `:`."""
    return ref._replace(name=ref.name.replace("__", ":")) if ref.group == RBAC_GROUP else ref


def spellings(listed: Ref) -> list[Ref]:
    """The objects that an entry may stand for."""
    other = listed._replace(name=listed.name.replace(":", "__"))
    return [listed, other] if listed.group == RBAC_GROUP and other != listed else [listed]


def format_id(ref: Ref) -> str:
    name = ref.name.replace(":", "__") if ref.group == RBAC_GROUP else ref.name
    return f"{ref.namespace}_{name}_{ref.group}_{ref.kind}"


def parse_id(id_: str) -> Ref | None:
    """None for an id that names no object, and so can only be forgotten."""
    namespace, _, rest = id_.partition("_")
    parts = rest.rsplit("_", 2)
    if len(parts) != 3 or not parts[0] or not parts[2]:
        return None
    name, group, kind = parts
    return as_listed(Ref(group, kind, namespace, name))
