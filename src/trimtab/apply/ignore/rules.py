"""`spec.ignore`: fields that are set when an object is created, and left alone from then on.

Leaving such a field out of a server-side apply is not enough. The server deletes a field that its
only owner stops sending, and replaces an atomic list or map as a whole. So the live value is sent
back, unless the field is safe without us: another applier owns it, or we never had a part in it.
"""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any

from trimtab.api.delivery import IgnoreRule, Selector
from trimtab.api.meta import Json, annotations_of, labels_of
from trimtab.apply.ignore.owners import Owners
from trimtab.formats.labels import parse_selector
from trimtab.formats.pointer import list_index, parse_pointer
from trimtab.formats.regex import compile_regex
from trimtab.problem import ProblemError

_Path = tuple[str, ...]

_ABSENT: Any = object()
# The rest of the metadata names the object or belongs to the server.
_WRITABLE_METADATA = ("labels", "annotations", "finalizers", "ownerReferences")


class _Rule:
    def __init__(self, rule: IgnoreRule) -> None:
        target = rule.target or Selector()
        patterns = (target.group, target.version, target.kind, target.namespace, target.name)
        self.paths = [parse_pointer(path) for path in rule.paths]
        self._patterns = [compile_regex(pattern) if pattern else None for pattern in patterns]
        self._labels = parse_selector(target.label_selector)
        self._annotations = parse_selector(target.annotation_selector)

    def selects(self, obj: Json) -> bool:
        group, _, version = obj["apiVersion"].rpartition("/")
        metadata = obj["metadata"]
        names = (group, version, obj["kind"], metadata.get("namespace") or "", metadata["name"])
        return (
            all(
                pattern is None or pattern.fullmatch(name)
                for pattern, name in zip(self._patterns, names, strict=True)
            )
            and self._labels.matches(labels_of(obj))
            and self._annotations.matches(annotations_of(obj))
        )


class IgnoreRules:
    def __init__(self, rules: Sequence[IgnoreRule] = ()) -> None:
        self._rules = []
        for position, rule in enumerate(rules):
            try:
                self._rules.append(_Rule(rule))
            except ProblemError as error:
                raise ProblemError(error.problem.within(f"ignore[{position}]")) from None

    def covers(self, desired: Json) -> bool:
        return bool(self._paths(desired))

    def keep_live(self, desired: Json, live: Json, manager: str) -> Json:
        """A copy of `desired` that, applied as `manager`, leaves each ignored field as it is.

        `live` needs its managedFields, as they will be at the time of the apply.
        """
        writable = {key: value for key, value in live.items() if key != "status" or key in desired}
        writable["metadata"] = _only(live["metadata"], _WRITABLE_METADATA)
        merged = _merge(desired, writable, self._paths(desired), Owners.of(live, manager))
        result: Json = {} if merged is _ABSENT else merged
        identity = _only(desired["metadata"], ("name", "namespace"))
        metadata = result.get("metadata", {}) | identity
        return deepcopy(result | _only(desired, ("apiVersion", "kind")) | {"metadata": metadata})

    def _paths(self, desired: Json) -> list[_Path]:
        return [path for rule in self._rules if rule.selects(desired) for path in rule.paths]


def _only(mapping: Json, keys: Sequence[str]) -> Json:
    return {key: mapping[key] for key in keys if key in mapping}


def _merge(desired: Any, live: Any, paths: list[_Path], owners: Owners) -> Any:
    """What to send in place of `desired`. `paths` start here."""
    if () in paths:
        return _to_keep(desired, live, owners)
    below: dict[str, list[_Path]] = {}
    for path in paths:
        below.setdefault(path[0], []).append(path[1:])
    if isinstance(desired, list):
        return _merge_list(desired, live if isinstance(live, list) else [], below, owners)
    if isinstance(desired, dict):
        merged = _merge_map(desired, live if isinstance(live, dict) else {}, below, owners)
        # Do not create a parent only for the sake of children that were left out.
        return _ABSENT if desired and not merged and live is _ABSENT else merged
    # A parent that has left the manifest stays for its ignored children, if it can be sent in part.
    divisible = owners.is_granular or owners.within_atomic
    if (desired is _ABSENT or desired is None) and isinstance(live, dict) and divisible:
        return _merge_map({}, live, below, owners) or desired
    return desired


def _merge_map(desired: Json, live: Json, below: dict[str, list[_Path]], owners: Owners) -> Json:
    merged = dict(desired)
    for key, paths in below.items():
        merged[key] = _merge(
            desired.get(key, _ABSENT), live.get(key, _ABSENT), paths, owners.of_field(key)
        )
    return {key: value for key, value in merged.items() if value is not _ABSENT}


def _merge_list(
    desired: list[Any], live: list[Any], below: dict[str, list[_Path]], owners: Owners
) -> list[Any]:
    """An index counts in the manifest, which is the list that the rule's author has seen."""
    merged = list(desired)
    indexed = {
        index: paths for step, paths in below.items() if (index := list_index(step)) is not None
    }
    for index, paths in sorted(indexed.items()):
        if index < len(desired):
            found = _counterpart(desired, index, live, paths, owners)
            # An item that is not there yet is being created, so it is sent as declared.
            if found is not _ABSENT:
                merged[index] = _merge_item(desired[index], found, paths, owners)
            elif () in paths and not owners.keys:
                merged[index] = _ABSENT
        elif () in paths and index < len(live):
            item = live[index]
            if owners.is_granular and not any(owners.is_same(each, item) for each in desired):
                merged.append(_merge_item(_ABSENT, item, paths, owners))
            elif not owners.is_granular and index == len(merged):
                merged.append(item)
    return [item for item in merged if item is not _ABSENT]


def _counterpart(
    desired: list[Any], index: int, live: list[Any], paths: list[_Path], owners: Owners
) -> Any:
    """The live item that `desired[index]` stands for: by key, else by name, else by position."""
    is_same = owners.is_same if owners.keys else _is_namesake
    same = [each for each in live if is_same(desired[index], each)]
    if len(same) == 1 or (same and owners.keys):
        return same[0]
    # Under another key it is another item, unless the key itself is what may differ.
    if index >= len(live) or (owners.keys and not any((key,) in paths for key in owners.keys)):
        return _ABSENT
    taken = not same and any(is_same(each, live[index]) for each in desired)
    return _ABSENT if taken else live[index]


def _is_namesake(desired: Any, live: Any) -> bool:
    """The lists of custom resources seldom declare a key, but their items often have names."""
    named = isinstance(desired, dict) and isinstance(live, dict) and "name" in desired
    return named and desired["name"] == live.get("name")


def _merge_item(desired: Any, live: Any, paths: list[_Path], owners: Owners) -> Any:
    merged = _merge(desired, live, paths, owners.of_item(live))
    if isinstance(merged, dict) and isinstance(live, dict):
        # An item cannot be sent without its key, whoever else owns that.
        return merged | _only(live, owners.keys)
    return merged


def _to_keep(desired: Any, live: Any, owners: Owners) -> Any:
    """The part of an ignored value that has to be sent for all of it to stay as it is."""
    if live is _ABSENT or owners.within_atomic:
        return live
    if not owners.is_granular or not isinstance(live, dict | list):
        wanted = desired is not _ABSENT or owners.may_be_ours
        return live if wanted and not owners.has_other_applier else _ABSENT
    if isinstance(live, dict):
        declared = desired if isinstance(desired, dict) else {}
        everything: dict[str, list[_Path]] = {key: [()] for key in declared | live}
        return _merge_map(declared, live, everything, owners) or _ABSENT
    items = (_merge_item(_ABSENT, item, [()], owners) for item in live)
    return [item for item in items if item is not _ABSENT] or _ABSENT
