"""Keeping the values of Secrets out of what is printed."""

import base64
from collections.abc import Collection, Iterable
from copy import deepcopy
from typing import Any

import msgspec

from trimtab.api.core import LAST_APPLIED
from trimtab.api.meta import Json
from trimtab.preview.model import Item, Preview
from trimtab.problem import MASK, SHORTEST_SECRET, Problem, masked

# A Secret may well hold one of these words, and an object without them could not be read.
_FRAME = frozenset(
    ("apiVersion", "kind", "metadata", "name", "namespace", "labels", "annotations", "spec", "data")
)


def masked_object(item: Item) -> Json:
    """A copy. A Secret keeps its keys, and any other object all that did not come from a Secret."""
    secrets = _maskable(item.unit.secrets if item.unit else ())
    plain = msgspec.json.encode(item.obj)
    if not secrets and b'"Secret"' not in plain:
        return msgspec.json.decode(plain, type=Json)
    encoded = {base64.b64encode(each.encode(errors="replace")).decode() for each in secrets}
    obj: Json = _masked(item.obj, secrets | encoded)
    return obj


def masked_problem(problem: Problem, preview: Preview) -> Problem:
    return problem.without(_maskable(preview.secrets))


def _maskable(secrets: Iterable[str]) -> set[str]:
    return {each for each in secrets if len(each) >= SHORTEST_SECRET}


def _masked(value: Any, secrets: Collection[str]) -> Any:
    if isinstance(value, dict):
        # At any depth, since a ResourceSet holds the manifests of what it makes.
        is_secret = value.get("kind") == "Secret" and value.get("apiVersion") == "v1"
        copy: Json = {}
        for key, each in (_blanked(value) if is_secret else value).items():
            label = key if key in _FRAME else _masked(key, secrets)
            while label in copy:
                label += "*"
            copy[label] = _masked(each, secrets)
        return copy
    if isinstance(value, list):
        return [_masked(each, secrets) for each in value]
    if isinstance(value, str):
        may_be_quoted = "\\" in value
        return masked(value, (each for each in secrets if may_be_quoted or each in value))
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    return MASK if is_number and str(value) in secrets else value


def _blanked(secret: Json) -> Json:
    secret = deepcopy(secret)
    for name in ("data", "stringData"):
        if section := secret.get(name):
            secret[name] = dict.fromkeys(section, MASK) if isinstance(section, dict) else MASK
    metadata = secret.get("metadata")
    annotations = metadata.get("annotations") if isinstance(metadata, dict) else None
    if isinstance(annotations, dict) and LAST_APPLIED in annotations:
        annotations[LAST_APPLIED] = MASK
    return secret
