"""Spares the start of kustomize to a build that only gathers simple manifests.

Kustomize would print each object with its keys in order, and nothing else. Whatever could make it
do more, or fail, is left to it.
"""

import re
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

from trimtab.api.meta import Json
from trimtab.formats import yaml
from trimtab.problem import ProblemError
from trimtab.render.kustomize import paths
from trimtab.render.kustomize.built_in import NameReferences
from trimtab.render.kustomize.plan import Plan
from trimtab.render.kustomize.references import Use

# Larger ones are better off in a process of their own, on another core.
MAX_BYTES = 64 << 10

_SETTLED = {
    "apiVersion": "kustomize.config.k8s.io/v1beta1",
    "kind": "Kustomization",
    "sortOptions": {"order": "fifo"},
}
_LOCAL_PATH = re.compile(r"[\w.][\w./-]*", re.ASCII)
_API_VERSION = re.compile(r"(?:[a-z0-9.-]+/)?[a-z0-9]+")
_KEY = re.compile(r"[!-~]{1,100}")
# These annotations tell kustomize to drop, rename or move an object.
_DIRECTIVES = ("config.kubernetes.io/", "config.k8s.io/")
# Go's emitter puts all other characters before the letters.
_LETTERS_LAST = {code: code + 128 for code in range(128) if chr(code).isalpha()}


class _Unrecognised(Exception):
    pass


def may_serve(plan: Plan, files: Mapping[str, bytes]) -> bool:
    """What can be told without reading a manifest."""
    return plan.complete and _only_gathers(plan.top) and sum(map(len, files.values())) <= MAX_BYTES


def output(plan: Plan, files: Mapping[str, bytes], references: NameReferences) -> bytes | None:
    """What kustomize would print, or None if only it can tell. Ask `may_serve` first."""
    found: dict[tuple[str, str], str] = {}
    try:
        for obj in _gathered(plan, files, plan.directory, plan.top):
            _require(_is_plain_object(obj))
            _require(all(_can_follow(obj, path) for path in references.get(obj["kind"], ())))
            # Whether a namespace tells two apart depends on the kind.
            _require((identity := (obj["kind"], obj["metadata"]["name"])) not in found)
            found[identity] = yaml.dump_as_go(_in_order(obj))
    except (_Unrecognised, ProblemError):
        return None
    return "---\n".join(found.values()).encode()


def _require(holds: object) -> None:
    if not holds:
        raise _Unrecognised


def _only_gathers(fields: Any) -> bool:
    return (
        isinstance(fields, dict)
        and all(each[0] == "resources" or each in _SETTLED.items() for each in fields.items())
        and isinstance(entries := fields.get("resources"), list)
        and bool(entries)
        and all(isinstance(each, str) and _is_local(each) for each in entries)
    )


def _is_local(entry: str) -> bool:
    return bool(_LOCAL_PATH.fullmatch(entry)) and not paths.is_git(entry)


def _gathered(plan: Plan, files: Mapping[str, bytes], directory: str, top: Json) -> Iterator[Any]:
    for entry in top["resources"]:
        path = paths.join(directory, entry) or ""
        if plan.uses.get(path) is Use.RESOURCE:
            yield from _documents(files[path])
        else:
            _require(path in plan.kustomizations)
            fields, *more = _documents(files[plan.kustomizations[path].path])
            _require(_only_gathers(fields) and "sortOptions" not in fields and not more)
            yield from _gathered(plan, files, path, fields)


def _documents(content: bytes) -> list[Any]:
    text = content.decode(errors="replace")
    _require(yaml.is_simple(text))
    _require(documents := yaml.load_all(text, dialect=yaml.Dialect.KUSTOMIZE))
    return documents


def _is_plain_object(obj: Any) -> bool:
    if not isinstance(obj, dict) or not isinstance(metadata := obj.get("metadata"), dict):
        return False
    names = (obj.get("apiVersion"), obj.get("kind"), metadata.get("name"))
    return (
        all(each and isinstance(each, str) for each in (*names, metadata.get("namespace", "-")))
        and bool(_API_VERSION.fullmatch(obj["apiVersion"]))
        and not obj["kind"].endswith("List")
        and all(_has_strings(metadata[e]) for e in ("labels", "annotations") if e in metadata)
        and all(map(_is_left_alone, metadata.get("annotations", ())))
    )


def _is_left_alone(annotation: str) -> bool:
    """Kustomize writes the keys of annotations again, without their quotes."""
    is_directive = any(part in annotation for part in _DIRECTIVES)
    return yaml.is_string_unquoted(annotation) and not is_directive


def _has_strings(value: Any) -> bool:
    """Kustomize drops an empty mapping of annotations, and makes strings of their values."""
    return bool(value and isinstance(value, dict) and all(type(e) is str for e in value.values()))


def _can_follow(value: Any, path: tuple[str, ...]) -> bool:
    """Kustomize looks for names to update even if none has changed, and fails on a wrong shape."""
    if isinstance(value, list):
        return all(_can_follow(each, path) for each in value)
    if not isinstance(value, dict):
        return False
    if path[0] not in value:
        return True
    inner = value[path[0]]
    if path[1:]:
        return _can_follow(inner, path[1:])
    if path[0] == "subjects":
        return isinstance(inner, list) and all(_has_strings(e) and "name" in e for e in inner)
    items = inner if isinstance(inner, list) else [inner]
    return all(isinstance(e, str) or (isinstance(e, dict) and "name" in e) for e in items)


def _in_order(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_in_order, value))
    if not isinstance(value, dict):
        return value
    keys = sorted(value, key=lambda key: key.translate(_LETTERS_LAST))
    _require(all(map(_KEY.fullmatch, keys)))
    for first, second in pairwise(keys):
        # Where they differ in a digit, it would compare whole numbers.
        differing = next((a + b for a, b in zip(first, second, strict=False) if a != b), "")
        _require(not any(map(str.isdigit, differing)))
    return {key: _in_order(value[key]) for key in keys}
