"""Writing and deleting one generator's ExternalArtifacts. Only what differs is written."""

from collections.abc import Collection, Mapping

import msgspec

from trimtab.api.delivery import CommonMetadata
from trimtab.api.generators import ARTIFACT_GENERATOR, EXTERNAL_ARTIFACT, GENERATOR_LABEL
from trimtab.api.meta import READY, Json, Key, annotations_of, if_unchanged, is_deleting, labels_of
from trimtab.api.sources import Artifact
from trimtab.controllers.generators.ownership import may_delete, taken_from
from trimtab.fetch.store import ArtifactStore, folder_of
from trimtab.problem import Problem, ProblemError
from trimtab.runtime.manager import Manager
from trimtab.runtime.status import Status
from trimtab.runtime.work import Work

MANAGER = "source-watcher"


def manifest_of(
    generator: Json, name: str, common: CommonMetadata | None, captures: Mapping[str, str]
) -> Json:
    key, common = Key.of(generator), common or CommonMetadata()
    labels = {
        **(common.labels or {}),
        **captures,
        "app.kubernetes.io/managed-by": MANAGER,
        GENERATOR_LABEL: generator["metadata"]["uid"],
    }
    metadata = {"name": name, "namespace": key.namespace, "labels": labels}
    if common.annotations:
        metadata["annotations"] = common.annotations
    producer = {"apiVersion": ARTIFACT_GENERATOR.api_version, "kind": ARTIFACT_GENERATOR.kind}
    return {
        "apiVersion": EXTERNAL_ARTIFACT.api_version,
        "kind": EXTERNAL_ARTIFACT.kind,
        "metadata": metadata,
        "spec": {"sourceRef": producer | key._asdict()},
    }


def is_applied(manifest: Json, live: Json) -> bool:
    """A label too many may be one that has left the spec, which only an apply can tell."""
    return all(part(live) == part(manifest) for part in (labels_of, annotations_of)) and bool(
        live.get("spec") == manifest["spec"]
    )


class Publisher:
    def __init__(self, manager: Manager, artifacts: ArtifactStore, work: Work) -> None:
        self._client = manager.client
        self._externals = manager.store(EXTERNAL_ARTIFACT)
        self._generators = manager.store(ARTIFACT_GENERATOR)
        self._artifacts = artifacts
        self._work = work

    async def claim(self, key: Key) -> Json | None:
        """The ExternalArtifact, if it exists. Fails if it is someone else's."""
        # The store may be behind on one that was created just now.
        live = await self._work.lookup(EXTERNAL_ARTIFACT, key)
        live = live or await self._client.get(EXTERNAL_ARTIFACT, key)
        if live and (problem := taken_from(self._work.obj, live, self._generator_exists)):
            raise ProblemError(problem)
        return live

    async def publish(self, manifest: Json, artifact: Artifact) -> None:
        live = await self._applied(manifest)
        status = Status(live)
        status.set("artifact", msgspec.to_builtins(artifact))
        status.mark(READY, True, "Succeeded", "Artifact is ready")
        await self._save(live, status)
        self._artifacts.retire(artifact)

    async def report(self, live: Json, reason: str, problem: Problem) -> None:
        """Put a failure where the artifact's readers look. The last artifact serves on."""
        status = Status(live)
        status.mark(READY, False, reason, str(problem.within(str(self._work.ref))))
        await self._save(live, status)

    async def placeholder(self, manifest: Json) -> Json:
        """Before the first artifact, an object without one carries the cause to its readers."""
        return await self.claim(Key.of(manifest)) or await self._applied(manifest)

    def owned(self) -> list[Json]:
        return [each for each in self._externals.items.values() if may_delete(self._work.obj, each)]

    async def prune(self, keep: Collection[str]) -> None:
        for each in self.owned():
            if Key.of(each).name not in keep:
                await self._delete(each)

    async def delete_all(self) -> None:
        """Lists afresh: one that the store has not seen yet would be left for good."""
        for each in await self._client.list(EXTERNAL_ARTIFACT, self._work.key.namespace):
            if may_delete(self._work.obj, each):
                await self._delete(each)

    async def _applied(self, manifest: Json) -> Json:
        live = await self.claim(Key.of(manifest))
        if live and is_applied(manifest, live):
            return live
        if live:
            # It must still be the object that was found to be ours.
            manifest = if_unchanged(live, manifest)
        written = await self._client.apply(EXTERNAL_ARTIFACT, manifest, MANAGER)
        self._externals.absorb(written)
        return written

    async def _save(self, live: Json, status: Status) -> None:
        if changes := status.patch():
            patch = if_unchanged(live, {"status": changes})
            written = await self._client.patch(
                EXTERNAL_ARTIFACT, Key.of(live), patch, MANAGER, subresource="status"
            )
            self._externals.absorb(written)

    async def _delete(self, live: Json) -> None:
        key, metadata = Key.of(live), live["metadata"]
        self._artifacts.remove(folder_of(EXTERNAL_ARTIFACT.kind, key))
        if not is_deleting(live):
            await self._client.delete(
                EXTERNAL_ARTIFACT,
                key,
                uid=metadata["uid"],
                resource_version=metadata["resourceVersion"],
            )

    def _generator_exists(self, key: Key) -> bool:
        return self._generators.get(key) is not None
