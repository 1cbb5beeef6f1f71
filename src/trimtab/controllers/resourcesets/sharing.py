"""A ResourceSet as one of several units that may list an object."""

from collections.abc import Collection, Iterable

from trimtab.api.meta import Json, Ref
from trimtab.apply.inventory import format_id
from trimtab.formats.loose import entries, field


def listers(refs: Collection[Ref], units: Iterable[Json]) -> dict[Ref, list[Json]]:
    """For each of `refs` that is in an inventory of this cluster, the units that list it."""
    by_id = {format_id(ref): ref for ref in refs}
    found: dict[Ref, list[Json]] = {}
    for unit in (each for each in units if not field(each, "spec.kubeConfig")):
        for entry in entries(unit, "status.inventory.entries"):
            if ref := by_id.get(entry["id"]):
                found.setdefault(ref, []).append(unit)
    return found
