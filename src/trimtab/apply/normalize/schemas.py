"""The field names of one API group version, from the server's OpenAPI v3 document.

The document runs to megabytes, mostly prose. Only names and nesting are kept.
"""

import sys
from dataclasses import dataclass
from typing import Self

import msgspec

from trimtab.problem import Problem, ProblemError

# For each field, the name of the type inside it, through any lists; "" where there is no type
# with fields of its own. A map of such types is marked by MAP_OF in front.
Fields = dict[str, str]
MAP_OF = "*"


class _Kind(msgspec.Struct):
    group: str
    version: str
    kind: str


class _Schema(msgspec.Struct, rename="camel"):
    ref: str = msgspec.field(default="", name="$ref")
    all_of: list["_Schema"] = []
    items: "_Schema | None" = None
    additional_properties: "_Schema | bool" = False
    properties: dict[str, "_Schema"] = {}
    kinds: list[_Kind] = msgspec.field(default=[], name="x-kubernetes-group-version-kind")


class _Components(msgspec.Struct):
    schemas: dict[str, _Schema]


class _Document(msgspec.Struct):
    components: _Components


@dataclass(frozen=True, slots=True)
class Schemas:
    types: dict[str, Fields]
    # The name of the type, by apiVersion and kind.
    kinds: dict[tuple[str, str], str]

    @classmethod
    def from_openapi(cls, document: bytes) -> Self:
        try:
            schemas = msgspec.json.decode(document, type=_Document).components.schemas
        except msgspec.DecodeError as error:
            raise ProblemError(
                Problem(
                    "openapi-unreadable",
                    f"the API server's OpenAPI document cannot be read: {error}",
                    "check that a proxy in front of the API server passes /openapi/v3 on",
                )
            ) from None
        types: dict[str, Fields] = {}
        for name, schema in schemas.items():
            _register(schema, name, types)
        kinds = {
            (f"{each.group}/{each.version}".removeprefix("/"), each.kind): name
            for name, schema in schemas.items()
            for each in schema.kinds
        }
        return cls(types, kinds)


def _register(schema: _Schema, name: str, types: dict[str, Fields]) -> str:
    """Returns the name of the type. A custom resource's have none, and go by their path."""
    if inner := schema.all_of[0] if schema.all_of else schema.items:
        return _register(inner, name, types)
    if isinstance(schema.additional_properties, _Schema):
        return sys.intern(MAP_OF + _register(schema.additional_properties, name, types))
    if not schema.properties:
        return sys.intern(schema.ref.rpartition("/")[2])
    types[name] = {
        sys.intern(field): _register(each, f"{name}.{field}", types)
        for field, each in schema.properties.items()
    }
    return name
