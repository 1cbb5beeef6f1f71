"""Drops the fields that the API server does not know, as Flux does, but says so."""

import copy
import difflib
from collections.abc import Iterator
from typing import Any

from trimtab.api.meta import Json, Ref
from trimtab.apply.normalize.rules import FieldPath, is_round_tripped, spell
from trimtab.apply.normalize.schemas import MAP_OF, Fields, Schemas
from trimtab.problem import Problem

_REFUSALS = ("field not declared in schema", "unknown field")


def is_about_fields(api_error_message: str) -> bool:
    """Whether fetching the schema is worth the while."""
    return any(each in api_error_message for each in _REFUSALS)


def advice_on(obj: Json, schemas: Schemas, api_error_message: str) -> str | None:
    """For the unknown field that the server names, in a kind for which Flux forgives none."""
    root = schemas.kinds.get((obj["apiVersion"], obj["kind"]), "")
    for warning in _prune(copy.deepcopy(obj), root, (), schemas):
        name = warning.message.split()[0].rpartition(".")[2]
        if f".{name}: " in api_error_message:
            return warning.fix
    return None


def conform(obj: Json, schemas: Schemas) -> list[Problem]:
    """Changes `obj` in place. If it returns any warning, the object deserves another try."""
    if not is_round_tripped(obj):
        return []
    root = schemas.kinds.get((obj["apiVersion"], obj["kind"]), "")
    return [warning.about(str(Ref.of(obj))) for warning in _prune(obj, root, (), schemas)]


def _prune(value: Any, type_: str, path: FieldPath, schemas: Schemas) -> Iterator[Problem]:
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _prune(item, type_, (*path, index), schemas)
    elif isinstance(value, dict) and type_.startswith(MAP_OF):
        for key, item in value.items():
            yield from _prune(item, type_.removeprefix(MAP_OF), (*path, key), schemas)
    elif isinstance(value, dict) and (fields := schemas.types.get(type_)):
        for name in list(value):
            if name in fields:
                yield from _prune(value[name], fields[name], (*path, name), schemas)
            else:
                del value[name]
                yield Problem(
                    "unknown-field-dropped",
                    f"{spell((*path, name))} is not a field of this kind, and was left out",
                    _advice(name, fields, path, schemas),
                    severity="warning",
                )


def _advice(name: str, fields: Fields, path: FieldPath, schemas: Schemas) -> str:
    by_lower_case = {field.lower(): field for field in fields}
    for close in difflib.get_close_matches(name.lower(), by_lower_case, n=1, cutoff=0.8):
        return f"did you mean {by_lower_case[close]}? Otherwise remove it"
    for field, inner in fields.items():
        if name in schemas.types.get(inner, ()) and field != "status":
            return f"did you mean {spell((*path, field, name))}? Otherwise remove it"
    return "check its spelling and indentation with `kubectl explain`, or remove it"
