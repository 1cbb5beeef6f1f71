"""A ReplicaSet's pod template: what a Rollout adds to its own, and how to see past that."""

import hashlib
import json
from collections.abc import Iterable
from copy import deepcopy
from typing import Any

import msgspec

from trimtab.api.meta import Json, annotations_of
from trimtab.api.rollouts.analysis import Metadata
from trimtab.api.rollouts.names import EPHEMERAL_METADATA, HASH_LABEL
from trimtab.api.rollouts.rollout import RolloutSpec
from trimtab.formats.loose import entries, field

PARTS = ("labels", "annotations")

_HASH_DIGITS = str.maketrans("0123456789", "456789bcdf")
_GO_ESCAPES = {ord(each): f"\\u{ord(each):04x}" for each in "<>&\u2028\u2029"}
_ALWAYS_WRITTEN = ("metadata", "resources")
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def hash_of(value: Any, collisions: int = 0) -> str:
    """Argo's: 32-bit FNV-1a over the JSON as Go writes it, in letters that spell no word."""
    data = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    data = data.translate(_GO_ESCAPES)
    total = 0x811C9DC5
    for byte in data.encode() + (collisions.to_bytes(8, "little") if collisions > 0 else b""):
        total = (total ^ byte) * 0x01000193 % 2**32
    return str(total).translate(_HASH_DIGITS)


def fingerprint(template: Json) -> str:
    """Of the template as it is written. Unlike its hash, this needs no API server."""
    return hashlib.sha256(msgspec.json.encode(template, order="sorted")).hexdigest()[:16]


def as_in_go(written: Any, stored: Any) -> Any:
    """The fields of `written`, in the order and the spelling that the API server gives them.

    That is Go's, so the hash is nearly always the one that Argo would come to.
    """
    if isinstance(written, list) and isinstance(stored, list):
        return [as_in_go(*pair) for pair in zip(written, stored, strict=False)]
    if not (isinstance(written, dict) and isinstance(stored, dict)):
        return stored
    return {
        name: as_in_go(written.get(name) or {}, value)
        for name, value in stored.items()
        if written.get(name) is not None or name in _ALWAYS_WRITTEN
    }


def step_hash(spec: RolloutSpec, obj: Json) -> str:
    if not spec.strategy.canary:
        return ""
    is_absent = field(obj, "spec.strategy.canary.steps") is None
    return hash_of(None if is_absent else msgspec.to_builtins(spec.steps, order="deterministic"))


def labelled(template: Json, labels: dict[str, str], annotations: Json | None = None) -> Json:
    metadata = dict(field(template, "metadata") or {})
    for part, added in zip(PARTS, (labels, annotations), strict=True):
        metadata |= {part: (metadata.get(part) or {}) | added} if added else {}
    return template | {"metadata": metadata}


def worn_by(replica_set: Json) -> Metadata:
    """The ephemeral metadata that its template has."""
    try:
        return msgspec.json.decode(
            annotations_of(replica_set).get(EPHEMERAL_METADATA, "{}"), type=Metadata
        )
    except msgspec.DecodeError:
        return Metadata()


def is_same(defaulted: Json, replica_set: Json) -> bool:
    """Whether it runs this template, which the API server has given its defaults."""
    worn = worn_by(replica_set)
    return bool(_bare(defaulted, worn) == _bare(replica_set["spec"]["template"], worn))


def without_additions(replica_set: Json, present: Json) -> Json:
    """Its template as a Rollout had it. What ephemeral metadata covers comes from `present`."""
    worn = worn_by(replica_set)
    covered = (
        {
            k: v
            for k, v in (field(present, f"metadata.{part}") or {}).items()
            if k in getattr(worn, part)
        }
        for part in PARTS
    )
    return labelled(_bare(replica_set["spec"]["template"], worn), *covered)


def _bare(template: Json, worn: Metadata) -> Json:
    template = with_anti_affinity(template, None, "", "")
    metadata = template.setdefault("metadata", {})
    metadata.pop("creationTimestamp", None)
    for part, added in zip(PARTS, ({*worn.labels, HASH_LABEL}, worn.annotations), strict=True):
        _put(metadata, part, {k: v for k, v in metadata.get(part, {}).items() if k not in added})
    return template


def with_anti_affinity(template: Json, spec: RolloutSpec | None, stable: str, home: str) -> Json:
    """A copy whose only rule against other versions is the one that `spec` asks for."""
    template = deepcopy(template)
    pod = template.setdefault("spec", {})
    affinity = pod.get("affinity") or {}
    rules = affinity.get("podAntiAffinity") or {}
    strategy = spec and (spec.strategy.canary or spec.strategy.blue_green)
    added: dict[str, list[Json]] = {_PREFERRED: [], _REQUIRED: []}
    if strategy and strategy.anti_affinity and stable:
        requirement = {"key": HASH_LABEL, "operator": "In", "values": [stable]}
        term = {
            "labelSelector": {"matchExpressions": [requirement]},
            "namespaces": [home],
            "topologyKey": "kubernetes.io/hostname",
        }
        if wish := strategy.anti_affinity.preferred_during_scheduling_ignored_during_execution:
            added[_PREFERRED].append({"weight": wish.weight, "podAffinityTerm": term})
        else:
            added[_REQUIRED].append(term)
    for name, ours in added.items():
        _put(rules, name, [each for each in entries(rules, name) if not _is_ours(each)] + ours)
    _put(affinity, "podAntiAffinity", rules)
    _put(pod, "affinity", affinity)
    return template


def _is_ours(rule: Json) -> bool:
    requirements = entries(rule.get("podAffinityTerm", rule), "labelSelector.matchExpressions")
    return [(e.get("key"), e.get("operator")) for e in requirements] == [(HASH_LABEL, "In")]


def _put(parent: Json, name: str, value: Any) -> None:
    """Or remove it, if it is empty."""
    parent.pop(name, None)
    parent.update({name: value} if value else {})


def dressing(metadata: Json, wanted: Metadata, outworn: Iterable[Metadata], base: Json) -> Json:
    """The patch of a pod's or a template's metadata that leaves it wearing only `wanted`.

    A key that the Rollout's own template has gets its value from `base` back.
    """
    patch: Json = {}
    for part in PARTS:
        plain = field(base, f"metadata.{part}") or {}
        values = {key: plain.get(key) for each in outworn for key in getattr(each, part)}
        values |= getattr(wanted, part)
        present = metadata.get(part) or {}
        _put(patch, part, {k: v for k, v in values.items() if present.get(k) != v})
    return patch


def as_annotation(worn: Metadata) -> str | None:
    stated = msgspec.to_builtins(worn)
    return json.dumps(stated, separators=(",", ":")) if stated else None
