"""The GitRepository controller: keeps the wanted commit of each repository as an artifact."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from trimtab.api.meta import Json, Key
from trimtab.api.sources import GIT_REPOSITORY, Artifact, GitRef, GitRepositorySpec, unsupported_in
from trimtab.controllers.sources import git_status
from trimtab.controllers.sources.base import Produced, SourceController
from trimtab.controllers.sources.conditions import FETCH_FAILED, INCLUDE_UNAVAILABLE, STORAGE_FAILED
from trimtab.controllers.sources.git_access import gain_access
from trimtab.controllers.sources.git_includes import Offered, included_artifacts, offer_of
from trimtab.controllers.sources.git_verify import Verifier
from trimtab.controllers.sources.source_pass import SourcePass
from trimtab.fetch.contents import Contents, using_cache
from trimtab.fetch.git.checkout import Checkout, Session, open_session
from trimtab.fetch.git.github_app import Tokens
from trimtab.fetch.git.refs import Target
from trimtab.fetch.git.signed import Evidence
from trimtab.fetch.git.worktree import branch_of, freeze, list_working_tree
from trimtab.fetch.selection import Sparse, copy_include, without_ignored
from trimtab.fetch.settings import SourceSettings
from trimtab.fetch.store import ArtifactStore
from trimtab.runtime.manager import Manager
from trimtab.runtime.work import Work

_Pass = SourcePass[GitRepositorySpec]


class GitRepositoryController(SourceController[GitRepositorySpec]):
    resource = GIT_REPOSITORY
    spec_model = GitRepositorySpec
    link_name = None
    artifact_fields = ("includedArtifacts", "sourceVerificationMode")

    def __init__(self, manager: Manager, store: ArtifactStore, settings: SourceSettings) -> None:
        super().__init__(manager, store, settings)
        self._tokens = Tokens()
        # Of each verified artifact, so that a poll can verify it again without a download.
        self._evidence: dict[Key, tuple[Target, Evidence]] = {}
        self.store.on_change.append(self._tell_includers)

    def verification_of(self, work: Work, spec: GitRepositorySpec) -> object:
        return None if self._local_tree(work) else spec.verify

    async def produce(self, this: _Pass) -> Produced:
        spec = this.spec
        directory = self._local_tree(this.work)
        # First of all: a key that was taken away counts also while nothing can be fetched.
        verifier = await Verifier.of(this)
        if directory is None and (problem := unsupported_in(spec)):
            this.failures.stall(FETCH_FAILED, "InvalidProviderConfiguration", problem)
        included = included_artifacts(this.work, spec, self.store, this.failures)
        if directory:
            found, verified = await self._from_directory(this, directory, included), ""
        else:
            found, verified = await self._fetch(this, included, verifier)
        if isinstance(found, Artifact):
            artifact, commit = found, found.revision
        else:
            this.found(found.revision)
            contents = found.contents
            if directory is None:
                contents = await self._select(this, contents, included)
            with this.failures.retrying(STORAGE_FAILED, "ArchiveOperationFailed"):
                subject = "the repository with its includes"
                self.settings.limits.check(subject, contents.size, len(contents))
            artifact = await this.put(f"{found.commit}.tar.gz", found.revision, contents)
            commit = git_status.short_subject(found.subject)
        mode = verifier.verify.mode.replace("head", "HEAD") if verifier else None
        current = f"no changes since last reconciliation: observed revision '{artifact.revision}'"
        return Produced(
            artifact,
            message=f"stored artifact for revision '{artifact.revision}'",
            news=f"stored artifact for commit '{commit}'",
            observed=git_status.recorded_fields(spec, included) | {"sourceVerificationMode": mode},
            verified=verified,
            no_news=("GitOperationSucceeded", current),
        )

    def forget(self, key: Key) -> None:
        self._evidence.pop(key, None)
        super().forget(key)

    def _local_tree(self, work: Work) -> Path | None:
        return self.settings.local_tree(work.obj) if self.settings.local_tree else None

    async def _fetch(
        self, this: _Pass, included: Sequence[Artifact], verifier: Verifier | None
    ) -> tuple[Artifact | Checkout, str]:
        """Also gives the message of SourceVerified."""
        spec, offline = this.spec, self.settings.offline
        access = await gain_access(this.work, spec, this.failures, self._tokens, offline=offline)
        with access.fetching(this.failures, self._tokens):
            scratch = self.artifacts.scratch()
            async with open_session(access.remote, scratch, self.settings.limits) as session:
                target = await session.resolve(spec.ref or GitRef())
                artifact, verified = _reusable(this, target.revision, included), ""
                if verifier:
                    artifact, verified = await self._verify(
                        this, verifier, session, target, artifact
                    )
                if artifact:
                    return artifact, verified
                sparse, submodules = Sparse(spec.sparse_checkout), spec.recurse_submodules
                return await session.checkout(target, sparse, submodules=submodules), verified

    async def _verify(
        self,
        this: _Pass,
        verifier: Verifier,
        session: Session,
        target: Target,
        artifact: Artifact | None,
    ) -> tuple[Artifact | None, str]:
        """Gives the artifact back only if it is of the commit that was verified."""
        known, evidence = self._evidence.pop(this.work.key, (None, None))
        verdict = None
        if artifact and evidence and known == target:
            verdict = await verifier.judge(target, evidence)
        # After a refusal too, for a tag can be signed anew without its commit changing.
        if evidence is None or verdict is None or verdict.problem:
            evidence = await session.evidence(target)
            verdict = await verifier.judge(target, evidence)
        # The reference may have moved since it was listed.
        actual = target._replace(commit=evidence.commit.hash)
        if verdict.problem:
            this.reject(actual.revision, verdict.reason, verdict.problem)
        self._evidence[this.work.key] = actual, evidence
        this.work.warnings += filter(None, [verdict.warning])
        return artifact if actual == target else None, verdict.message

    async def _from_directory(
        self, this: _Pass, directory: Path, included: Sequence[Artifact]
    ) -> Artifact | Checkout:
        """Selects first, because the revision stands for what is left."""
        spec, limits = this.spec, self.settings.limits
        with (
            this.failures.retrying(FETCH_FAILED, "GitOperationFailed"),
            using_cache(self.artifacts.root),
        ):
            scratch = self.artifacts.scratch()
            contents = await list_working_tree(
                directory, scratch, Sparse(spec.sparse_checkout), submodules=spec.recurse_submodules
            )
            contents = await self._select(this, contents, included)
            contents, digest = await asyncio.to_thread(freeze, contents, scratch, limits)
            revision = f"{await branch_of(directory)}@sha1:{digest}"
        checkout = Checkout(revision, digest, "working tree", contents)
        return _reusable(this, revision, included) or checkout

    async def _select(
        self, this: _Pass, contents: Contents, included: Sequence[Artifact]
    ) -> Contents:
        for include, artifact in zip(this.spec.include, included, strict=True):
            context = f"no artifact available for include '{include.repository.name}'"
            with this.failures.retrying(INCLUDE_UNAVAILABLE, "NoArtifact", context):
                source = await self.artifacts.contents(artifact, this.work.key.namespace)
            with this.failures.retrying(STORAGE_FAILED, "CopyFailure"):
                await asyncio.to_thread(copy_include, contents, include, source)
        return await asyncio.to_thread(without_ignored, contents, this.spec.ignore)

    def _tell_includers(self, key: Key, old: Json | None, new: Json | None) -> None:
        if offer_of(old) != offer_of(new):
            self.manager.index.notify(Offered(key))


def _reusable(this: _Pass, revision: str, included: Sequence[Artifact]) -> Artifact | None:
    if not git_status.has_included(this.work.status, included):
        return None
    return this.reusable(revision, git_status.observed_fields(this.spec))
