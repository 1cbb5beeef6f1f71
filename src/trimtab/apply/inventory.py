"""The objects that a unit has applied, stored in Flux's format."""

from trimtab.api.meta import Json, Ref

# Each object, with the API version that it was applied at.
Inventory = dict[Ref, str]

_RBAC = "rbac.authorization.k8s.io"


def read_inventory(stored: Json | None) -> Inventory:
    entries = ((parse_id(each["id"]), each["v"]) for each in (stored or {}).get("entries") or ())
    return {ref: version for ref, version in entries if ref is not None}


def write_inventory(inventory: Inventory) -> Json:
    entries = sorted((format_id(ref), version) for ref, version in inventory.items())
    return {"entries": [{"id": id_, "v": version} for id_, version in entries]}


def format_id(ref: Ref) -> str:
    name = ref.name.replace(":", "__") if ref.group == _RBAC else ref.name
    return f"{ref.namespace}_{name}_{ref.group}_{ref.kind}"


def parse_id(id_: str) -> Ref | None:
    """None for an id that names no object, and so can only be forgotten."""
    namespace, _, rest = id_.partition("_")
    parts = rest.rsplit("_", 2)
    if len(parts) != 3 or not parts[0] or not parts[2]:
        return None
    name, group, kind = parts
    return Ref(group, kind, namespace, name.replace("__", ":") if group == _RBAC else name)
