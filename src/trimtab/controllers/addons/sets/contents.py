"""What a set's ConfigMaps and Secrets hold. Each is read and parsed once for all clusters."""

import asyncio
from dataclasses import dataclass, field

import msgspec

from trimtab.api.addons.sets import ResourceRef
from trimtab.api.core import CONFIG_MAP, SECRET
from trimtab.api.meta import Json, Key, Resource, as_version
from trimtab.kube.client import Client
from trimtab.problem import Problem, ProblemError
from trimtab.render.addons.manifests import digest_of, objects_of, values_of, wrong_type

_KEPT = ("name", "namespace", "resourceVersion", "ownerReferences")


@dataclass(frozen=True, slots=True)
class Content:
    ref: ResourceRef
    digest: str = ""
    # Why it has no objects.
    problem: Problem | None = None
    # As JSON: that is small, and each cluster gets a copy to change.
    encoded: bytes = field(default=b"[]", repr=False, compare=False)
    # Of the ConfigMap or Secret. None if that does not exist.
    metadata: Json | None = field(default=None, repr=False, compare=False)

    @property
    def is_missing(self) -> bool:
        return self.metadata is None

    @property
    def version(self) -> int | None:
        return as_version(self.metadata["resourceVersion"]) if self.metadata else None

    def objects(self) -> list[Json]:
        return msgspec.json.decode(self.encoded, type=list[Json])


def kind_of(ref: ResourceRef) -> Resource:
    return SECRET if ref.kind == SECRET.kind else CONFIG_MAP


async def read_content(client: Client, namespace: str, ref: ResourceRef) -> Content:
    key = Key(namespace, ref.name)
    if (holder := await client.get(kind_of(ref), key)) is None:
        fix = "create it, or take it out of spec.resources"
        return Content(
            ref, problem=Problem("config-not-found", f"{ref.kind} '{key}' not found", fix)
        )
    return await asyncio.to_thread(_parsed, ref, holder)


def _parsed(ref: ResourceRef, holder: Json) -> Content:
    metadata = {name: holder["metadata"].get(name) for name in _KEPT}
    if problem := wrong_type(holder):
        return Content(ref, problem=problem, metadata=metadata)
    try:
        encoded = msgspec.json.encode(objects_of(holder))
    except ProblemError as error:
        problem = error.problem.within(f"{ref.kind} '{Key.of(holder)}'")
        return Content(ref, problem=problem, metadata=metadata)
    return Content(ref, digest_of(values_of(holder)), None, encoded, metadata)
