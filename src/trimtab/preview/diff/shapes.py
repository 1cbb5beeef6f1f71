"""The form in which objects are compared: what a user declares, and nothing of the bookkeeping."""

import base64
import re
from typing import Any

from trimtab.api import kustomizations, releases
from trimtab.api.core import CONFIG_MAP, LAST_APPLIED, SECRET
from trimtab.api.meta import Json, Ref
from trimtab.api.resourcesets import OWNER_GROUP
from trimtab.helm.ownership import RELEASE_NAME, RELEASE_NAMESPACE

_MARKS = {
    "labels": {
        f"{group}/{part}"
        for group in (kustomizations.GROUP, releases.GROUP, OWNER_GROUP)
        for part in ("name", "namespace")
    },
    "annotations": {
        RELEASE_NAME,
        RELEASE_NAMESPACE,
        # It repeats the whole object, a Secret's values included.
        LAST_APPLIED,
    },
}
_SERVERS_OWN = {
    *("uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink"),
    *("deletionTimestamp", "deletionGracePeriodSeconds"),
}
# kustomize's hash has no vowels, and no digit that looks like one.
_GENERATED = re.compile(r"(.+)-[2456789bcdfghkmt]{10}")


def comparable(obj: Json) -> Json:
    """Shares the parts of `obj` that it leaves as they are."""
    result = {name: value for name, value in opened(obj).items() if name != "status"}
    metadata = {k: v for k, v in as_map(obj.get("metadata")).items() if k not in _SERVERS_OWN}
    for section, marks in _MARKS.items():
        written = metadata.pop(section, None)
        if isinstance(written, dict):
            written = {name: value for name, value in written.items() if name not in marks}
        if written:
            metadata[section] = written
    return result | {"metadata": metadata}


def outline(obj: Json) -> Json:
    """Its identity alone, and of a Secret also its data, of which only the keys are ever shown."""
    metadata = {k: v for k, v in obj["metadata"].items() if k in ("name", "namespace")}
    kept = ("apiVersion", "kind", "data") if is_secret(obj) else ("apiVersion", "kind")
    return {name: obj[name] for name in kept if name in obj} | {"metadata": metadata}


def is_secret(obj: Json) -> bool:
    return (obj.get("apiVersion"), obj.get("kind")) == (SECRET.api_version, SECRET.kind)


def opened(obj: Json) -> Json:
    """A Secret with all its values as text under `data`. Any other object as it is."""
    sections = [obj.get(name) or {} for name in ("data", "stringData")]
    if not is_secret(obj) or not all(isinstance(each, dict) for each in sections):
        return obj
    data = {key: _decoded(value) for key, value in sections[0].items()} | sections[1]
    rest = {name: value for name, value in obj.items() if name not in ("data", "stringData")}
    return rest | ({"data": data} if data else {})


def closed(obj: Json) -> Json:
    """The reverse of `opened`."""
    if not is_secret(obj) or not isinstance(obj.get("data"), dict):
        return obj
    return obj | {"data": {key: _encoded(value) for key, value in obj["data"].items()}}


def stem_of(ref: Ref) -> Ref | None:
    """Of an object whose name a generator has ended with a hash of its content: without that."""
    generated = ref.group == "" and ref.kind in (CONFIG_MAP.kind, SECRET.kind)
    found = _GENERATED.fullmatch(ref.name) if generated else None
    return ref._replace(name=found[1]) if found else None


def as_map(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def _decoded(value: Any) -> Any:
    try:
        return base64.b64decode(value or "").decode(errors="surrogateescape")
    except (ValueError, TypeError):
        return value


def _encoded(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return base64.b64encode(value.encode(errors="surrogateescape")).decode()
