"""What every source does around its artifact, so that a subclass only says how to produce it.

Consumers use whatever they find in `status.artifact`, whatever Ready says. So an artifact stays
there through failures only while we still have it and it meets the spec's demand for signatures.
"""

from abc import abstractmethod
from contextlib import suppress
from dataclasses import dataclass, field
from typing import ClassVar, Protocol, TypeVar

import msgspec

from trimtab.api.fields import decode_spec
from trimtab.api.meta import READY, Json, Key
from trimtab.api.sources import Artifact, artifact_of
from trimtab.controllers.sources.conditions import FAILURES, IN_STORAGE, OUTDATED, VERIFIED
from trimtab.controllers.sources.source_pass import SourcePass
from trimtab.controllers.sources.trust import Trust
from trimtab.fetch.settings import SourceSettings
from trimtab.fetch.store import ArtifactStore, folder_of, key_in
from trimtab.formats.duration import parse_duration
from trimtab.problem import Problem, ProblemError
from trimtab.runtime.controller import Controller
from trimtab.runtime.manager import Manager
from trimtab.runtime.outcome import Outcome, Succeeded
from trimtab.runtime.queue import interval
from trimtab.runtime.work import Work


class SourceSpec(Protocol):
    """A spec that also has `verify` asks for signatures whenever that is set."""

    @property
    def interval(self) -> str: ...


Spec = TypeVar("Spec", bound=SourceSpec)


@dataclass(frozen=True, slots=True)
class Produced:
    # From `SourcePass.reusable`, `put` or `put_file`, with its metadata if it has any.
    artifact: Artifact
    # Of Ready and ArtifactInStorage.
    message: str
    # The message of the event for a new artifact, or for the end of a failure.
    news: str
    # The status fields that say how the artifact was built. None leaves one out.
    observed: Json = field(default_factory=dict)
    # Of Ready, ArtifactInStorage and the event for the end of a failure.
    reason: str = "Succeeded"
    # Of the event for a new artifact.
    news_reason: str = "NewArtifact"
    # The message of SourceVerified. A source that asks for signatures fails without one.
    verified: str = ""
    # The reason and the message of the event for a pass that has nothing else to tell.
    no_news: tuple[str, str] | None = None


class SourceController(Controller[Spec]):
    component = "source-controller"
    field_manager = "source-controller"
    # The file name in `status.url`, which always serves the present artifact. None sets no URL.
    link_name: ClassVar[str | None] = "latest.tar.gz"
    # Status fields that are true only as long as there is an artifact.
    artifact_fields: ClassVar[tuple[str, ...]] = ()

    def __init__(self, manager: Manager, store: ArtifactStore, settings: SourceSettings) -> None:
        super().__init__(manager)
        self.artifacts = store
        self.settings = settings
        store.on_missing.append(self._rebuild)
        store.makers.append(self._makes)

    @abstractmethod
    async def produce(self, this: SourcePass[Spec]) -> Produced:
        """Find the wanted revision, and reuse or store its artifact. Fail by `this.failures`."""

    def verification_of(self, work: Work, spec: Spec) -> object:
        """What the spec demands of signatures, or None."""
        return getattr(spec, "verify", None)

    def while_suspended(self, work: Work) -> None:
        with suppress(ProblemError):
            trust = Trust(self.verification_of(work, decode_spec(work.obj, self.spec_model)))
            if (artifact := artifact_of(work.obj)) and not trust.allows(artifact):
                self._withdraw(work, trust)
                problem = Problem(
                    "source-not-verified",
                    f"revision '{artifact.revision}' has not passed the present spec.verify, and"
                    " the source is suspended",
                    "resume it",
                )
                for condition in (VERIFIED, READY):
                    work.status.mark(condition, False, "VerificationError", str(problem))

    async def reconcile(self, work: Work, spec: Spec) -> Outcome:
        seconds = parse_duration(spec.interval)
        before = artifact_of(work.obj)
        this = SourcePass(
            work,
            spec,
            self.artifacts,
            self._folder(work.key),
            seconds=seconds,
            held=await self._held(work, before),
            verification=self.verification_of(work, spec),
        )
        if this.trust.demand is None:
            work.status.clear(VERIFIED)
        if this.held and not this.trust.allows(this.held):
            # At once, for the fetch may take long.
            self._withdraw(work, this.trust)
            this.held = None
        await self._show_progress(work)
        artifact = None
        try:
            produced = await self.produce(this)
            artifact = this.trust.stamp(produced.artifact, verified=bool(produced.verified))
        finally:
            if not artifact and not (this.held and this.trust.allows(this.held)):
                self._withdraw(work, this.trust)
        _announce(work, before, produced)
        self._publish(work, artifact, produced)
        return Succeeded(produced.reason, produced.message, interval(seconds))

    async def finalize(self, work: Work) -> Outcome | None:
        self.artifacts.remove(self._folder(work.key))
        return None

    def forget(self, key: Key) -> None:
        # Someone may have taken the finalizer off. A passive object has lost its status by now.
        obj = self.store.get(key)
        if obj is None or artifact_of(obj) is None:
            self.artifacts.remove(self._folder(key))

    async def _held(self, work: Work, artifact: Artifact | None) -> Artifact | None:
        """The artifact in status, at today's address, if we still have it."""
        if artifact is None or artifact.path.rpartition("/")[0] != self._folder(work.key):
            return None
        if not await self.artifacts.holds(artifact):
            return None
        self.artifacts.retire(artifact)
        artifact = msgspec.structs.replace(artifact, url=self.artifacts.url_for(artifact.path))
        self._record(work, artifact)
        return artifact

    async def _show_progress(self, work: Work) -> None:
        """Only for a new spec: a poll or a retry leaves the last result in view."""
        generation = work.obj["metadata"]["generation"]
        if (work.status.condition(READY) or {}).get("observedGeneration") != generation:
            observed = work.status.get("observedGeneration")
            work.status.progress(f"processing object: new generation {observed} -> {generation}")
        # A new address is published at once too.
        await work.save()

    def _publish(self, work: Work, artifact: Artifact, produced: Produced) -> None:
        self._record(work, artifact)
        for name, value in produced.observed.items():
            work.status.set(name, value)
        work.status.clear(*FAILURES, OUTDATED)
        work.status.mark(IN_STORAGE, True, produced.reason, produced.message)
        if produced.verified:
            work.status.mark(VERIFIED, True, "Succeeded", produced.verified)

    def _record(self, work: Work, artifact: Artifact) -> None:
        work.status.set("artifact", msgspec.to_builtins(artifact))
        if self.link_name:
            work.status.set("url", self.artifacts.link(self.link_name, artifact))

    def _withdraw(self, work: Work, trust: Trust) -> None:
        status = work.status
        for name in ("artifact", "url", *self.artifact_fields):
            status.set(name, None)
        status.clear(IN_STORAGE, OUTDATED)
        if (status.condition(VERIFIED) or {}).get("status") == "True":
            status.clear(VERIFIED)
        if trust.demand is not None:
            self.artifacts.remove(self._folder(work.key))

    def _rebuild(self, path: str) -> None:
        """Anyone may ask for any path, so only the one in an object's status counts."""
        key = key_in(path)
        obj = self.store.get(key) if key else None
        if key and obj and (artifact := artifact_of(obj)) and artifact.path == path:
            self.queue.add(key)

    def _makes(self, artifact: Artifact) -> bool:
        key = key_in(artifact.path)
        if key is None or not artifact.path.startswith(f"{self._folder(key)}/"):
            return False
        obj = self.store.get(key)
        return obj is not None and self.owns(obj)

    def _folder(self, key: Key) -> str:
        return folder_of(self.resource.kind, key)


def _announce(work: Work, before: Artifact | None, produced: Produced) -> None:
    artifact = produced.artifact
    is_new = before is None or before.digest != artifact.digest
    was_refused = (work.status.condition(VERIFIED) or {}).get("status") == "False"
    if is_new or was_refused or any(map(work.status.condition, FAILURES)):
        reason = produced.news_reason if is_new else produced.reason
        metadata = {"revision": artifact.revision, "digest": artifact.digest}
        work.event(reason, produced.news, metadata=metadata)
    elif produced.no_news:
        work.trace(*produced.no_news)
