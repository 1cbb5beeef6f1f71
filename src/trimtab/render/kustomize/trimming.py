"""Cuts kustomize's built-in schema down to some kinds, without changing how they merge."""

import functools

import msgspec

from trimtab.api.meta import Json
from trimtab.render.kustomize.built_in import KEYS, KINDS, STRATEGY

_REF_PREFIX = "#/definitions/"


class Trimmer:
    def __init__(self, definitions: dict[str, Json]) -> None:
        self._definitions = definitions
        self._roots = [
            (kind["kind"], name)
            for name, each in definitions.items()
            for kind in each.get(KINDS, ())
        ]
        self.kinds = frozenset(kind for kind, _ in self._roots)
        self.schema_for = functools.lru_cache(maxsize=32)(self._schema_for)

    def _schema_for(self, kinds: frozenset[str]) -> bytes:
        """As JSON, which kustomize reads faster than YAML."""
        kept: dict[str, Json] = {}
        wanted = [name for kind, name in self._roots if kind in kinds]
        while wanted:
            if (name := wanted.pop()) not in kept:
                kept[name] = _trim(self._definitions[name], wanted)
        return msgspec.json.encode({"definitions": kept})


def _trim(schema: Json, wanted: list[str]) -> Json:
    """`wanted` gains the definitions that the result refers to.

    A field with nothing to merge stays, empty: at a field that the schema lacks, kustomize takes
    a mapping with apiVersion and kind for an object, and merges it as one.
    """
    if ref := schema.get("$ref"):
        wanted.append(ref.removeprefix(_REF_PREFIX))
        return {"$ref": ref}
    trimmed = {KINDS: schema[KINDS]} if KINDS in schema else {}
    if properties := schema.get("properties"):
        trimmed["properties"] = {name: _trim(each, wanted) for name, each in properties.items()}
    if "additionalProperties" in schema:
        # Go can read an empty one as none.
        values = _trim(schema["additionalProperties"], wanted) or {"title": "any"}
        trimmed["additionalProperties"] = values
    # Any other list is replaced whole, so its items are never looked at.
    if "items" in schema and "merge" in schema.get(STRATEGY, "").split(","):
        trimmed |= {name: schema[name] for name in (STRATEGY, *KEYS) if name in schema}
        trimmed |= {"type": "array", "items": _trim(schema["items"], wanted)}
    return trimmed
