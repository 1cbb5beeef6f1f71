"""Reading a spec, and naming the fields in it that Trimtab does not act on."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from trimtab.api.meta import Json
from trimtab.problem import Problem, ProblemError

Spec = TypeVar("Spec")


def decode_spec(obj: Json, model: type[Spec]) -> Spec:
    spec = obj.get("spec") or {}
    with suppress(msgspec.ValidationError):
        return msgspec.convert(spec, model)
    try:
        return msgspec.convert(_without_nulls(spec, inspect.type_info(model)), model)
    except msgspec.ValidationError as error:
        raise ProblemError(
            Problem(
                "spec-invalid",
                f"the spec cannot be used: {str(error).replace('`$', '`spec')}",
                f"see `kubectl explain {obj['kind'].lower()}.spec`",
            )
        ) from None


def idle_fields(obj: Json, model: type) -> list[Problem]:
    """Obsolete fields, and those that only a newer CRD than our model can have let in."""
    return list(_idle(obj.get("spec"), type_info(model), "spec"))


@cache
def type_info(model: Any) -> inspect.Type:
    return inspect.type_info(model)


def unwrap(type_: inspect.Type) -> tuple[inspect.Type, Json, Json]:
    """A type without its annotations and its `| None`; the annotations' schema; their extras."""
    schema: Json = {}
    extra: Json = {}
    while True:
        if isinstance(type_, inspect.Metadata):
            schema = {**(type_.extra_json_schema or {}), **schema}
            extra = {**(type_.extra or {}), **extra}
            type_ = type_.type
        elif isinstance(type_, inspect.UnionType):
            types = [each for each in type_.types if not isinstance(each, inspect.NoneType)]
            if len(types) > 1:
                return type_, schema, extra
            (type_,) = types
        else:
            return type_, schema, extra


def _without_nulls(value: Any, type_: inspect.Type) -> Any:
    """A manifest may have fields with no value, which the API server drops."""
    type_ = unwrap(type_)[0]
    if isinstance(type_, inspect.VarTupleType) and isinstance(value, list):
        return [_without_nulls(item, type_.item_type) for item in value]
    if isinstance(type_, inspect.StructType) and isinstance(value, dict):
        known = {field.encode_name: field.type for field in type_.fields}
        return {
            name: _without_nulls(item, known[name])
            for name, item in value.items()
            if item is not None and name in known
        }
    if isinstance(type_, inspect.DictType) and isinstance(value, dict):
        is_free = isinstance(unwrap(type_.value_type)[0], inspect.AnyType)
        return value if is_free else {k: v for k, v in value.items() if v is not None}
    return value


def _idle(value: Any, type_: inspect.Type, path: str) -> Iterator[Problem]:
    type_, _, extra = unwrap(type_)
    if "obsolete" in extra:
        yield Problem(
            "field-obsolete",
            f"{path} has no effect: {extra['obsolete']}",
            "remove it",
            severity="warning",
        )
    elif isinstance(type_, inspect.VarTupleType) and isinstance(value, list):
        for index, item in enumerate(value):
            yield from _idle(item, type_.item_type, f"{path}[{index}]")
    elif isinstance(type_, inspect.StructType) and isinstance(value, dict):
        known = {field.encode_name: field.type for field in type_.fields}
        for name, item in value.items():
            if name in known:
                yield from _idle(item, known[name], f"{path}.{name}")
            else:
                yield Problem(
                    "field-unknown",
                    f"{path}.{name} has no effect: this version of Trimtab does not know it",
                    "remove it, or upgrade Trimtab",
                    severity="warning",
                )
