"""Decisions about a live object's fields and their managers."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from trimtab.api.core import LAST_APPLIED
from trimtab.api.meta import Json, annotations_of, if_unchanged, labels_of
from trimtab.api.rollouts.holds import OPERATOR_FIELDS, is_rollout

# The field manager of `trimtab install` and `bootstrap`.
INSTALLER = "trimtab-install"


@dataclass(frozen=True, slots=True)
class Takeover:
    """What earlier writers have left on an object, and a full apply does away with.

    The defaults are edits by hand, fields from before server-side apply and Trimtab's own first
    installation, so that what Git does not declare goes away.
    """

    # Prefixes of field managers' names.
    managers: tuple[str, ...] = ("kubectl", "before-first-apply")
    annotations: tuple[str, ...] = (
        LAST_APPLIED,
        "kustomize.toolkit.fluxcd.io/checksum",
        "fluxcd.io/sync-checksum",
    )
    labels: tuple[str, ...] = ("fluxcd.io/sync-gc-mark",)
    # Whole names.
    exact_managers: tuple[str, ...] = (INSTALLER,)

    def and_managers(self, managers: tuple[str, ...]) -> "Takeover":
        return replace(self, managers=(*self.managers, *managers))


def differs(live: Json, preview: Json) -> bool:
    """Whether an apply that would give `preview` changes what users see of the object."""
    return _visible(live) != _visible(preview)


def differences(live: Json, preview: Json) -> Iterator[str]:
    """Where, as JSON pointers. No values: they may be secret."""
    parts = ("/metadata/labels", "/metadata/annotations", "")
    for part, one, other in zip(parts, _visible(live), _visible(preview), strict=True):
        yield from _differences(one, other, part)


def _differences(one: Any, other: Any, path: str) -> Iterator[str]:
    if isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
        one, other = dict(enumerate(one)), dict(enumerate(other))
    if isinstance(one, dict) and isinstance(other, dict):
        for name in {**one, **other}:
            token = str(name).replace("~", "~0").replace("/", "~1")
            yield from _differences(one.get(name), other.get(name), f"{path}/{token}")
    elif one != other:
        yield path


def applied_fields(obj: Json, manager: str) -> Json | None:
    entry = next((each for each in _entries(obj) if _is_apply_by(each, manager)), {})
    return entry.get("fieldsV1")


def takeover_patch(live: Json, manager: str, takeover: Takeover) -> Json | None:
    """The merge patch that folds the other managers into `manager`."""
    metadata: Json = {}
    entries = _entries(live)
    spared = OPERATOR_FIELDS if is_rollout(live) else ()
    parted = [_parted(each, spared) for each in entries if _is_taken_over(each, manager, takeover)]
    if taken := [each for each, _ in parted if each]:
        merged = [each for each in entries if _is_apply_by(each, manager)] + taken
        fields: Json = {}
        for entry in merged:
            fields = union(fields, entry.get("fieldsV1") or {})
        ours = {**merged[0], "manager": manager, "operation": "Apply", "fieldsV1": fields}
        others = (
            e for e in entries if e not in merged and not _is_taken_over(e, manager, takeover)
        )
        metadata["managedFields"] = [*others, *(rest for _, rest in parted if rest), ours]
    if stale := [name for name in takeover.annotations if name in annotations_of(live)]:
        metadata["annotations"] = dict.fromkeys(stale)
    if stale := [name for name in takeover.labels if name in labels_of(live)]:
        metadata["labels"] = dict.fromkeys(stale)
    if not metadata:
        return None
    return if_unchanged(live, {"metadata": metadata})


def _parted(entry: Json, spared: tuple[str, ...]) -> tuple[Json | None, Json | None]:
    """A manager's entry without these fields of the spec, and with only them. None is empty."""
    fields = entry.get("fieldsV1") or {}
    spec = fields.get("f:spec", {})
    if not (kept := {name: spec[name] for name in spec if name[2:] in spared}):
        return entry, None
    rest = fields | {"f:spec": {name: spec[name] for name in spec if name not in kept}}
    rest = {name: value for name, value in rest.items() if value}
    return (entry | {"fieldsV1": rest} if rest else None), entry | {"fieldsV1": {"f:spec": kept}}


def after(live: Json, takeover: Json | None) -> Json:
    """`live` with its field managers as the takeover will leave them."""
    entries = (takeover or {}).get("metadata", {}).get("managedFields")
    return {**live, "metadata": {**live["metadata"], "managedFields": entries}} if entries else live


def union(one: Json, other: Json) -> Json:
    """Of two FieldsV1 sets. A field without children is `{}`; with children, it needs a `.`."""
    merged = {**one, **other}
    for name in one.keys() & other.keys():
        if one[name] or other[name]:
            merged[name] = union(one[name] or {".": {}}, other[name] or {".": {}})
    return merged


def without_scaled_replicas(desired: Json, live: Json, manager: str) -> Json:
    """Leave the replica count to whoever has set it through the scale subresource."""
    scaled = any(
        each.get("subresource") == "scale" and _has_replicas(each.get("fieldsV1"))
        for each in _entries(live)
    )
    # Scaling to zero can drop the field, and with it the record of who did that.
    stopped = (live.get("spec") or {}).get("replicas") == 0 and not any(
        _has_replicas(each.get("fieldsV1")) for each in _entries(live)
    )
    if not (scaled or stopped) or _has_replicas(applied_fields(live, manager)):
        return desired
    spec = {name: value for name, value in desired.get("spec", {}).items() if name != "replicas"}
    return {**desired, "spec": spec}


def last_writer(live: Json, manager: str) -> str | None:
    """The other manager that wrote most recently."""
    others = [
        each
        for each in _entries(live)
        if each.get("subresource") != "status" and not _is_apply_by(each, manager)
    ]
    return max(others, key=lambda each: each.get("time") or "").get("manager") if others else None


def _visible(obj: Json) -> tuple[object, ...]:
    rest = {name: value for name, value in obj.items() if name not in ("metadata", "status")}
    return (labels_of(obj), annotations_of(obj), rest)


def _entries(obj: Json) -> list[Json]:
    return obj["metadata"].get("managedFields") or []


def _has_replicas(fields: Json | None) -> bool:
    return "f:replicas" in (fields or {}).get("f:spec", {})


def _is_apply_by(entry: Json, manager: str) -> bool:
    return (
        entry.get("manager") == manager
        and entry.get("operation") == "Apply"
        and not entry.get("subresource")
    )


def _is_taken_over(entry: Json, manager: str, takeover: Takeover) -> bool:
    name = entry.get("manager") or ""
    if entry.get("subresource") or _is_apply_by(entry, manager):
        return False
    return name in (manager, *takeover.exact_managers) or name.startswith(takeover.managers)
