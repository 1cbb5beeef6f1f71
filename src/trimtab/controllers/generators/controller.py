"""Keeps an ArtifactGenerator's ExternalArtifacts in step with its sources.

Each artifact stands alone: one that cannot be built holds back no other, only the pruning.
"""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from trimtab.api.generators import (
    ARTIFACT_GENERATOR,
    EXTERNAL_ARTIFACT,
    GENERATOR_FINALIZER,
    GENERATOR_RECONCILE,
    ArtifactGeneratorSpec,
    cross_namespace_in,
    generator_of,
    idle_origins,
    invalid_in,
    is_disabled,
    sources_of,
)
from trimtab.api.meta import PENDING_CODES, READY, Json, Key, condition_of, is_ready
from trimtab.api.sources import Artifact, artifact_of
from trimtab.controllers.generators.products import Producer, Product, with_revisions
from trimtab.controllers.generators.publisher import MANAGER, Publisher, manifest_of
from trimtab.controllers.generators.sources import Sources, digest_of
from trimtab.fetch.generator import outputs_of, unmatched_pattern
from trimtab.fetch.settings import SourceSettings
from trimtab.fetch.store import ArtifactStore, key_in
from trimtab.kube.errors import ApiError
from trimtab.problem import Problem, ProblemError
from trimtab.runtime.controller import REQUESTS, Controller
from trimtab.runtime.manager import Manager
from trimtab.runtime.outcome import (
    Ended,
    Failed,
    Outcome,
    Stalled,
    Succeeded,
    Unchanged,
    failing_as,
    stalling_as,
)
from trimtab.runtime.queue import jittered
from trimtab.runtime.work import Work

# Only a safety net: sources and ExternalArtifacts are watched.
INTERVAL_SECONDS = 3600
# After a lost race for an ExternalArtifact, the watch usually comes sooner.
RACE_SECONDS = 1


@dataclass(frozen=True, slots=True)
class _Batch:
    """All that one spec made of one state of its sources."""

    inputs: object
    products: list[Product]
    warnings: list[Problem]


class ArtifactGeneratorController(Controller[ArtifactGeneratorSpec]):
    resource = ARTIFACT_GENERATOR
    spec_model = ArtifactGeneratorSpec
    component = MANAGER
    field_manager = MANAGER
    finalizer = GENERATOR_FINALIZER
    requests = (*REQUESTS, GENERATOR_RECONCILE)

    def __init__(self, manager: Manager, store: ArtifactStore, settings: SourceSettings) -> None:
        super().__init__(manager)
        self._artifacts = store
        self._settings = settings
        self._sources = Sources(manager, store)
        self._externals = manager.store(EXTERNAL_ARTIFACT)
        self._producer = Producer(store, settings.limits, self._published)
        self._batches: dict[Key, _Batch] = {}
        self._externals.on_change.append(lambda _, old, new: self._wake_generator(new))
        store.on_missing.append(self._rebuild)
        store.makers.append(self._makes)

    async def reconcile(self, work: Work, spec: ArtifactGeneratorSpec) -> Outcome:
        if is_disabled(work.obj):
            self.forget(work.key)
            if work.status.condition(READY):
                return Unchanged()
            return Succeeded("ReconciliationDisabled", "Reconciliation is disabled", None)
        work.warnings += idle_origins(spec)
        publisher = Publisher(self.manager, self._artifacts, work)
        try:
            self._validate(work, spec)
            with failing_as("SourceFetchFailed"):
                sources = await self._sources.observe(work, sources_of(spec, work.key.namespace))
            batch = await self._batch(work, spec, sources)
        except Ended as ended:
            if not isinstance(ended.outcome, Failed | Stalled):
                raise
            return await self._fail_all(work, spec, publisher, ended.outcome)
        work.warnings += batch.warnings
        try:
            return await self._publish(work, spec, publisher, batch.products, sources)
        except ApiError as error:
            if error.raced:
                return Unchanged(RACE_SECONDS)
            raise

    async def finalize(self, work: Work) -> Outcome | None:
        try:
            await Publisher(self.manager, self._artifacts, work).delete_all()
        except ApiError as error:
            if not error.not_served:
                raise
        return None

    def forget(self, key: Key) -> None:
        self._batches.pop(key, None)

    def _validate(self, work: Work, spec: ArtifactGeneratorSpec) -> None:
        if problem := invalid_in(spec):
            raise Ended(Stalled("ValidationFailed", problem))
        if self._settings.no_cross_namespace_refs and (
            problem := cross_namespace_in(spec, work.key.namespace)
        ):
            raise Ended(Stalled("AccessDenied", problem))

    async def _batch(
        self, work: Work, spec: ArtifactGeneratorSpec, sources: Mapping[str, Artifact]
    ) -> _Batch:
        """Builds again only for other files, after a failure, or when an archive is lost."""
        inputs = (spec, {alias: each.digest for alias, each in sources.items()})
        batch = self._batches.get(work.key)
        if batch and batch.inputs == inputs and await self._is_whole(batch):
            return batch
        with failing_as("SourceFetchFailed"):
            files = await self._sources.open(work, sources_of(spec, work.key.namespace), sources)
        with stalling_as("BuildFailed"):
            outputs = await asyncio.to_thread(outputs_of, spec, files)
        products = [
            await self._producer.produce(Key(work.key.namespace, each.artifact.name), each, files)
            for each in outputs
        ]
        warnings = [] if outputs else [unmatched_pattern(spec, files)]
        batch = self._batches[work.key] = _Batch(inputs, products, warnings)
        return batch

    async def _is_whole(self, batch: _Batch) -> bool:
        for _, result in batch.products:
            if isinstance(result, Problem) or not await self._artifacts.holds(result):
                return False
        return True

    async def _publish(
        self,
        work: Work,
        spec: ArtifactGeneratorSpec,
        publisher: Publisher,
        products: list[Product],
        sources: Mapping[str, Artifact],
    ) -> Outcome:
        published, failures = {}, []
        for (output, labels), result in products:
            manifest = manifest_of(work.obj, output.name, spec.common_metadata, labels)
            try:
                if isinstance(result, Problem):
                    failures.append(Failed("BuildFailed", result))
                    live = await publisher.placeholder(manifest)
                    await publisher.report(live, "BuildFailed", result)
                else:
                    await publisher.publish(manifest, with_revisions(result, output, sources))
                    published[output.name] = result
            except ProblemError as error:
                if isinstance(error, ApiError) and error.raced:
                    raise
                problem = error.problem.within(f"{output.name} reconcile failed")
                failures.append(Failed("ReconciliationFailed", problem))
        if failures:
            _record(work, published, keep_others=True)
            return failures[0]
        await publisher.prune(keep=published)
        _record(work, published, keep_others=False)
        work.status.set("observedSourcesDigest", digest_of(sources))
        message = f"reconciliation succeeded, generated {len(published)} artifact(s)"
        return Succeeded("Succeeded", message, jittered(INTERVAL_SECONDS))

    async def _fail_all(
        self,
        work: Work,
        spec: ArtifactGeneratorSpec,
        publisher: Publisher,
        outcome: Failed | Stalled,
    ) -> Outcome:
        """Nothing could be built. The generator's own status has the cause in any case."""
        pending = outcome.problem.code in PENDING_CODES
        if pending and _has_succeeded(work.obj):
            return Unchanged(INTERVAL_SECONDS)
        externals = {Key.of(each).name: each for each in publisher.owned()}
        for name in () if spec.path_pattern else (each.name for each in spec.artifacts):
            with suppress(ProblemError):
                manifest = manifest_of(work.obj, name, spec.common_metadata, {})
                externals[name] = await publisher.placeholder(manifest)
        for each in externals.values():
            if not (pending and _has_succeeded(each)):
                with suppress(ProblemError):
                    await publisher.report(each, outcome.reason, outcome.problem)
        if pending or outcome.problem.code == "source-not-found":
            return Failed(outcome.reason, outcome.problem, backoff=False, alarming=False)
        return outcome

    def _published(self, key: Key) -> Artifact | None:
        external = self._externals.get(key)
        return artifact_of(external) if external else None

    def _wake_generator(self, external: Json | None) -> None:
        if external and (key := generator_of(external)) and self.store.get(key):
            self.queue.add(key)

    def _makes(self, artifact: Artifact) -> bool:
        key = key_in(artifact.path)
        external = self._externals.get(key) if key else None
        if external is None or not artifact.path.startswith(f"{external['kind'].lower()}/"):
            return False
        generator = self.store.get(owner) if (owner := generator_of(external)) else None
        return generator is not None and self.owns(generator)

    def _rebuild(self, path: str) -> None:
        """Anyone may ask for any path, so only the one in an object's status counts."""
        key = key_in(path)
        if key and (artifact := self._published(key)) and artifact.path == path:
            self._wake_generator(self._externals.get(key))


def _has_succeeded(obj: Json) -> bool:
    """A generator that was disabled from the start is Ready too."""
    return is_ready(obj) and (condition_of(obj, READY) or {})["reason"] == "Succeeded"


def _record(work: Work, published: Mapping[str, Artifact], *, keep_others: bool) -> None:
    """The inventory, and an event for what is new in it."""
    before = {each["name"]: each for each in work.status.get("inventory") or ()}
    entries = {
        name: {
            "name": name,
            "namespace": work.key.namespace,
            "digest": artifact.digest,
            "filename": artifact.path.rpartition("/")[2],
        }
        for name, artifact in published.items()
    }
    changed = [
        f"{work.key.namespace}/{name} ({artifact.digest})"
        for name, artifact in published.items()
        if before.get(name, {}).get("digest") != artifact.digest
    ]
    if changed:
        work.event(READY, "external artifacts reconciled: " + "\n".join(changed))
    inventory = before | entries if keep_others else entries
    work.status.set("inventory", list(inventory.values()) or None)
