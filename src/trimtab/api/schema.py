"""From a typed model to the structural OpenAPI schema that a CRD needs."""

import inspect as source
from typing import Any

from msgspec import inspect

from trimtab.api.fields import type_info, unwrap
from trimtab.api.meta import Json

_OPEN = {"x-kubernetes-preserve-unknown-fields": True}


def schema_of(model: Any, *, keeps_unknown: bool = False) -> Json:
    """A kind that has no typed model gives its schema itself."""
    if isinstance(model, dict):
        return dict(model)
    schema = _schema(type_info(model))
    return _opened(schema) if keeps_unknown else schema


def _opened(schema: Json) -> Json:
    if "items" in schema:
        return schema | {"items": _opened(schema["items"])}
    if "properties" not in schema:
        return schema
    properties = {name: _opened(each) for name, each in schema["properties"].items()}
    return schema | {"properties": properties} | _OPEN


def _schema(annotated: inspect.Type) -> Json:
    type_, stated, _ = unwrap(annotated)
    return _shape(type_) | stated


def _shape(type_: inspect.Type) -> Json:
    match type_:
        case inspect.StructType():
            return _object(type_)
        case inspect.VarTupleType():
            limits: Json = {"minItems": type_.min_length, "maxItems": type_.max_length}
            return {"type": "array", "items": _schema(type_.item_type)} | _stated(limits)
        case inspect.DictType():
            return {"type": "object", "additionalProperties": _schema(type_.value_type)}
        case inspect.LiteralType():
            return {"type": "string", "enum": list(type_.values)}
        case inspect.StrType():
            limits = {
                "pattern": type_.pattern,
                "minLength": type_.min_length,
                "maxLength": type_.max_length,
            }
            return {"type": "string"} | _stated(limits)
        case inspect.IntType():
            return {"type": "integer"} | _stated({"minimum": type_.ge, "maximum": type_.le})
        case inspect.BoolType():
            return {"type": "boolean"}
        case inspect.AnyType():
            return dict(_OPEN)
        case inspect.UnionType():
            either = [{"type": "integer"}, {"type": "string"}]
            return {"anyOf": either, "x-kubernetes-int-or-string": True}
    raise TypeError(f"a CRD has no schema for {type_}")


def _stated(limits: Json) -> Json:
    return {name: value for name, value in limits.items() if value is not None}


def _object(struct: inspect.StructType) -> Json:
    schema: Json = {"type": "object", "properties": {}}
    if description := struct.cls.__dict__.get("__doc__"):
        schema["description"] = source.cleandoc(description)
    for field in struct.fields:
        schema["properties"][field.encode_name] = property_ = _schema(field.type)
        if unwrap(field.type)[2].get("defaulted"):
            property_["default"] = field.default
    if required := [field.encode_name for field in struct.fields if field.required]:
        schema["required"] = sorted(required)
    return schema
