"""The objects in a ClusterResourceSet's ConfigMap or Secret, and the hash that bindings keep."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import msgspec

from trimtab.api.addons.names import SET_SECRET_TYPE
from trimtab.api.core import SECRET, secret_data
from trimtab.api.meta import Json, Key
from trimtab.formats import yaml
from trimtab.formats.loose import text
from trimtab.formats.yaml.budget import Budget
from trimtab.problem import Problem, ProblemError
from trimtab.render.helm.manifest import blank_nulls, flattened

# Upstream's order within one value. Other kinds follow as they are written.
_FIRST = (
    *("Namespace", "CustomResourceDefinition", "StorageClass", "PersistentVolume"),
    *("PersistentVolumeClaim", "Secret", "ConfigMap", "ServiceAccount", "LimitRange"),
    *("Pod", "ReplicaSet"),
)


def wrong_type(holder: Json) -> Problem | None:
    """The type is what keeps a set from sending any other Secret to a cluster."""
    type_ = holder.get("type") or "Opaque"
    if holder["kind"] != SECRET.kind or type_ == SET_SECRET_TYPE:
        return None
    return Problem(
        "addon-secret-type",
        f"Secret '{Key.of(holder)}' has the type {type_}, which a ClusterResourceSet may not read",
        f"create it anew with `type: {SET_SECRET_TYPE}`",
    )


def values_of(holder: Json) -> dict[str, bytes]:
    """Of a ConfigMap or a Secret as the API server has it, in the order of applying."""
    if holder["kind"] == SECRET.kind:
        return dict(sorted(secret_data(holder).items()))
    return {key: value.encode() for key, value in sorted((holder.get("data") or {}).items())}


def digest_of(values: Mapping[str, bytes]) -> str:
    return f"sha256:{hashlib.sha256(b''.join(values.values())).hexdigest()}"


def objects_of(holder: Json) -> list[Json]:
    """A Problem's `file` is the key, and its `line` is within that value."""
    if not (values := values_of(holder)):
        fix = "put the manifests under `data`" + "; binaryData is not read" * (
            "binaryData" in holder
        )
        raise ProblemError(Problem("addon-resource-empty", "it has no data", fix))
    budget = Budget()
    try:
        return [obj for key, value in values.items() for obj in objects_in(value, key, budget)]
    except ProblemError as error:
        if holder["kind"] != SECRET.kind or error.problem.code in (
            "manifest-invalid",
            "yaml-too-complex",
        ):
            raise
        # The parser's own words may quote the text.
        told = error.problem
        problem = Problem(told.code, "it is not valid YAML or JSON", "correct that line")
        raise ProblemError(problem.at(told.file, told.line)) from None


def objects_in(value: bytes | str, key: str, budget: Budget | None = None) -> list[Json]:
    """Documents of YAML, a JSON object or a JSON array."""
    objects = [
        _checked(obj, key, line)
        for document, line in _documents(value, key, budget)
        for obj in _members(document)
    ]
    return sorted(objects, key=_rank)


def _documents(value: bytes | str, key: str, budget: Budget | None) -> list[tuple[Any, int]]:
    try:
        return [(each.value, each.line) for each in yaml.documents(value, file=key, budget=budget)]
    except ProblemError:
        # Not all JSON is YAML: a leading tab is not, nor an escaped surrogate pair.
        with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
            return [(msgspec.json.decode(value), 1)]
        raise


def _members(document: Any) -> Iterator[Any]:
    for each in document if isinstance(document, list) else [document]:
        yield from flattened(each)


def _checked(obj: Any, key: str, line: int) -> Json:
    if (prefix := text(obj, "metadata.generateName")) and not text(obj, "metadata.name"):
        # The same at each try, so that one which is repeated makes no second object.
        suffix = hashlib.sha256(repr(obj).encode()).hexdigest()[:5]
        obj["metadata"]["name"] = prefix[:58] + suffix
    if lacking := [path for path in ("apiVersion", "kind", "metadata.name") if not text(obj, path)]:
        cause = f"a document has no {' and no '.join(lacking)}"
        fix = "keep only Kubernetes manifests there, each whole"
        raise ProblemError(Problem("manifest-invalid", cause, fix, file=key, line=line))
    blank_nulls(obj["metadata"])
    checked: Json = obj
    return checked


def _rank(obj: Json) -> int:
    return _FIRST.index(obj["kind"]) if obj["kind"] in _FIRST else len(_FIRST)
