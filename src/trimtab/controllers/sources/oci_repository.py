"""The OCIRepository controller: keeps one layer of the wanted manifest as an artifact.

A tag is resolved once in a pass. The check of the signature and the pull both go by that digest.
"""

import asyncio
import tempfile
from pathlib import Path
from typing import IO

import msgspec

from trimtab.api.meta import Json
from trimtab.api.oci import (
    OCI_REPOSITORY,
    LayerSelector,
    OCIRef,
    OCIRepositorySpec,
    overruled_fields,
    unsupported_provider,
    unsupported_verification,
)
from trimtab.api.sources import Artifact
from trimtab.controllers.sources.base import Produced, SourceController
from trimtab.controllers.sources.conditions import FETCH_FAILED, VERIFIED
from trimtab.controllers.sources.source_pass import SourcePass
from trimtab.fetch.contents import Contents, using_cache
from trimtab.fetch.git.worktree import branch_of, freeze, list_working_tree
from trimtab.fetch.http import require_loopback
from trimtab.fetch.oci.artifacts import extract, is_chart, registry_for
from trimtab.fetch.oci.client import Registry
from trimtab.fetch.oci.manifest import Descriptor
from trimtab.fetch.oci.reference import Repository
from trimtab.fetch.oci.tags import revision_of, wanted_reference
from trimtab.fetch.oci.verify import verify_signature
from trimtab.fetch.selection import Sparse, without_ignored
from trimtab.problem import ProblemError
from trimtab.runtime.work import Work

_Pass = SourcePass[OCIRepositorySpec]

_PULL_FAILED = "OCIArtifactPullFailed"
_LAYER_FAILED = "OCIArtifactLayerOperationFailed"
_VERIFICATION_FAILED = "VerificationError"
_ORIGIN = ("org.opencontainers.image.source", "org.opencontainers.image.revision")


class OCIRepositoryController(SourceController[OCIRepositorySpec]):
    resource = OCI_REPOSITORY
    spec_model = OCIRepositorySpec

    def verification_of(self, work: Work, spec: OCIRepositorySpec) -> object:
        return None if self._local_tree(work, spec) else spec.verify

    async def produce(self, this: _Pass) -> Produced:
        spec, verified = this.spec, ""
        this.work.warnings += overruled_fields(spec)
        if directory := self._local_tree(this.work, spec):
            artifact = await self._from_directory(this, directory)
        else:
            artifact = await self._from_registry(this)
            verified = f"verified signature of revision {artifact.revision}" if spec.verify else ""
        current = f"artifact up-to-date with remote revision: '{artifact.revision}'"
        return Produced(
            artifact,
            message=f"stored artifact for digest '{artifact.revision}'",
            news=_news(artifact, spec.url),
            observed=_observed(spec),
            verified=verified,
            no_news=("ArtifactUpToDate", current),
        )

    async def _from_registry(self, this: _Pass) -> Artifact:
        spec, failures = this.spec, this.failures
        # First, so that a key that was taken away counts even while the registry is down.
        keys = await _trusted_keys(this)
        async with await self._registry(this) as registry:
            context = f"failed to determine the artifact tag for '{spec.url}'"
            ref = spec.ref or OCIRef()
            reason = _PULL_FAILED if ref.digest else "ReadOperationFailed"
            with failures.retrying(FETCH_FAILED, reason, context):
                reference = await wanted_reference(registry, ref, chart=is_chart(spec))
            with failures.retrying(
                FETCH_FAILED, _PULL_FAILED, "failed to determine artifact digest"
            ):
                revision = await revision_of(registry, reference)
            this.found(revision)
            await _verify(this, registry, revision, keys)
            reusable = this.reusable(revision, _observed(spec))
            return reusable or await self._pull(this, registry, revision)

    async def _registry(self, this: _Pass) -> Registry:
        work, spec, failures = this.work, this.spec, this.failures
        repository = self._repository(this)
        if not spec.secret_ref and (problem := unsupported_provider(spec.provider)):
            failures.stall(FETCH_FAILED, "InvalidProviderConfiguration", problem)
        with failures.retrying(FETCH_FAILED, "AuthenticationFailed", "failed to get credential"):
            return await registry_for(work, self.settings, spec, repository)

    def _repository(self, this: _Pass) -> Repository:
        with this.failures.stalling(FETCH_FAILED, "URLInvalid", "URL validation failed"):
            repository = Repository.parse(self.settings.mirrors.redirect(this.spec.url))
        if self.settings.offline:
            # Before the Secrets: creating a missing one would not help.
            with this.failures.stalling(FETCH_FAILED, _PULL_FAILED):
                require_loopback(repository.host, f"'{repository}'")
        return repository

    async def _pull(self, this: _Pass, registry: Registry, revision: str) -> Artifact:
        failures, selector = this.failures, this.spec.layer_selector or LayerSelector()
        digest = revision.rpartition("@")[2]
        name, pulling = f"{digest}.tar.gz", f"failed to pull artifact from '{this.spec.url}'"
        with failures.retrying(FETCH_FAILED, _PULL_FAILED, pulling):
            manifest = await registry.image(digest)
        with (
            failures.retrying(FETCH_FAILED, _LAYER_FAILED),
            using_cache(self.artifacts.root),
            tempfile.TemporaryFile(dir=self.artifacts.scratch()) as file,
        ):
            layer = manifest.layer(selector.media_type)
            await registry.download(layer, file, self.settings.limits)
            if selector.operation == "copy":
                artifact = await this.put_file(name, revision, file)
            else:
                contents = await asyncio.to_thread(self._extract, file, layer, this.spec.ignore)
                artifact = await this.put(name, revision, contents)
        return msgspec.structs.replace(artifact, metadata=manifest.annotations)

    def _extract(self, file: IO[bytes], layer: Descriptor, ignore: str | None) -> Contents:
        contents = extract(file, layer.media_type, self.artifacts.scratch(), self.settings.limits)
        return without_ignored(contents, ignore)

    def _local_tree(self, work: Work, spec: OCIRepositorySpec) -> Path | None:
        """A folder stands in for manifests, and not for a chart that happens to share its name."""
        local_tree = self.settings.local_tree
        return local_tree(work.obj) if local_tree and not is_chart(spec) else None

    async def _from_directory(self, this: _Pass, directory: Path) -> Artifact:
        with this.failures.retrying(FETCH_FAILED, _PULL_FAILED), using_cache(self.artifacts.root):
            scratch, limits = self.artifacts.scratch(), self.settings.limits
            contents = await list_working_tree(directory, scratch, Sparse(()), submodules=True)
            contents = await asyncio.to_thread(without_ignored, contents, this.spec.ignore)
            contents, digest = await asyncio.to_thread(freeze, contents, scratch, limits)
            revision = f"{await branch_of(directory)}@sha1:{digest}"
        return this.reusable(revision) or await this.put(f"{digest}.tar.gz", revision, contents)


async def _trusted_keys(this: _Pass) -> dict[str, bytes] | None:
    if (verify := this.spec.verify) is None:
        return None
    if problem := unsupported_verification(
        verify.provider,
        has_keys=bool(verify.secret_ref),
        has_trusted_root=bool(verify.trusted_root_secret_ref),
    ):
        this.failures.stall(VERIFIED, _VERIFICATION_FAILED, problem)
    with this.failures.retrying(VERIFIED, _VERIFICATION_FAILED, _verifying(verify.provider)):
        secret = verify.secret_ref
        return await this.trust.keys(this.work, secret.name) if secret else None


async def _verify(
    this: _Pass, registry: Registry, revision: str, keys: dict[str, bytes] | None
) -> None:
    verify, held = this.spec.verify, this.held
    if verify is None or (held and held.revision == revision and this.trust.allows(held)):
        return
    try:
        await verify_signature(registry, revision.rpartition("@")[2], verify.provider, keys)
    except ProblemError as error:
        problem = error.problem.within(_verifying(verify.provider))
        this.reject(revision, _VERIFICATION_FAILED, problem)


def _verifying(provider: str) -> str:
    return f"failed to verify the signature using provider '{provider}'"


def _observed(spec: OCIRepositorySpec) -> Json:
    selector = spec.layer_selector and msgspec.to_builtins(spec.layer_selector)
    return {"observedIgnore": spec.ignore, "observedLayerSelector": selector}


def _news(artifact: Artifact, url: str) -> str:
    stored = f"stored artifact with revision '{artifact.revision}' from '{url}'"
    source, revision = ((artifact.metadata or {}).get(name) for name in _ORIGIN)
    origin = f", origin source '{source}', origin revision '{revision}'"
    return stored + origin if source and revision else stored
