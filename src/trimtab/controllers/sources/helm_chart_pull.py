"""A HelmChart whose source is a HelmRepository, of either type."""

import asyncio
import io
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from typing import NoReturn

from trimtab.api.charts import HelmRepositorySpec, unverifiable
from trimtab.api.fields import decode_spec
from trimtab.api.meta import Json, is_ready
from trimtab.api.sources import Artifact, artifact_of
from trimtab.controllers.shared.artifacts import ArtifactStored
from trimtab.controllers.sources.base import Produced
from trimtab.controllers.sources.conditions import BUILD_FAILED, FETCH_FAILED, STALLING, VERIFIED
from trimtab.controllers.sources.helm_chart_pass import Built, ChartPass, Wanted
from trimtab.fetch.charts.access import remote_of
from trimtab.fetch.charts.http_repository import HttpRepository
from trimtab.fetch.charts.index import Index
from trimtab.fetch.charts.indexes import index_with
from trimtab.fetch.charts.oci_repository import OciRepository
from trimtab.fetch.charts.pulls import Pulls, Remote
from trimtab.fetch.charts.versions import Entry
from trimtab.fetch.download import digest_of
from trimtab.fetch.oci.verify import REJECTIONS
from trimtab.fetch.store import ArtifactStore
from trimtab.formats.chart import Chart
from trimtab.problem import Problem, ProblemError

# In a verified artifact's metadata: the manifest whose signature held.
_MANIFEST = "trimtab/manifest"
_LOGIN_FAILURES = ("http-credentials-", "oci-credentials-", "tls-")


async def stored_index(job: ChartPass, artifacts: ArtifactStore, artifact: Artifact) -> Index:
    """A HelmRepository's, whichever controller fetched it."""
    digest = digest_of(artifact)
    job.work.follow(ArtifactStored(digest), until_ready=True)
    namespace = job.work.key.namespace
    opener = partial(artifacts.open, artifact, namespace)
    if artifacts.tenants_apart and not await artifacts.holds_for(artifact, namespace):
        # Indexes are shared by digest, and a digest in a status is no proof of having the file.
        async with opener() as file:
            index = await index_with(digest, lambda: nullcontext(file))
    else:
        index = await index_with(digest, opener, artifact.url)
    job.indexes.append(index)
    return index


class ChartPull:
    def __init__(
        self, job: ChartPass, source: Json, artifacts: ArtifactStore, pulls: Pulls
    ) -> None:
        self._job, self._source, self._artifacts, self._pulls = job, source, artifacts, pulls
        self._context = f"{job.source.kind} '{job.source.key}'"

    async def produce(self, keys: dict[str, bytes] | None) -> Produced:
        """`keys` are those that spec.verify trusts."""
        job = self._job
        with job.failures.stalling(FETCH_FAILED, "SourceUnavailable"):
            spec = decode_spec(self._source, HelmRepositorySpec)
        if job.spec.verify and (problem := unverifiable(job.source.kind, spec.type)):
            job.failures.stall(VERIFIED, "VerificationError", problem)
        if spec.type == "oci":
            return await self._from_registry(spec, keys)
        return await self._from_index(spec)

    async def _from_index(self, spec: HelmRepositorySpec) -> Produced:
        job, source = self._job, self._source
        if (stored := artifact_of(source)) is None:
            job.wait_for(source)
        if not job.observe(stored.revision) and job.current and is_ready(job.work.obj):
            return job.keep(job.current)
        with job.reading(source):
            index = await stored_index(job, self._artifacts, stored)
        try:
            entry = await asyncio.to_thread(index.find, job.spec.chart, job.spec.version)
        except ProblemError as error:
            if error.problem.code == "semver-range-invalid":
                job.failures.stall(FETCH_FAILED, "InvalidChartReference", error.problem)
            job.not_in(source, error.problem)
        wanted = job.wanted(entry.name, entry.version)
        if held := job.has(wanted):
            return job.keep(held)
        repository = HttpRepository(await self._remote(spec), index, self._pulls)
        with self._pulling(entry):
            archive = await repository.pull(entry)
        return await job.publish(wanted, await self._finish(archive, wanted))

    async def _from_registry(
        self, spec: HelmRepositorySpec, keys: dict[str, bytes] | None
    ) -> Produced:
        job = self._job
        job.observe(None)
        repository = OciRepository(await self._remote(spec), self._pulls)
        with self._pulling():
            entry = await repository.find(job.spec.chart, job.spec.version)
            # A tag may move, so the check of the signature and the pull both go by one digest.
            entry = await repository.pin(entry) if job.spec.verify else entry
        wanted = job.wanted(entry.name, entry.version)
        held = job.has(wanted)
        if job.spec.verify and not (held and _is_of(held, entry) and job.this.trust.allows(held)):
            held = None
            await self._verify(repository, entry, job.spec.verify.provider, keys)
        if held:
            produced = job.keep(held)
        else:
            with self._pulling(entry):
                archive = await repository.pull(entry)
            metadata = {_MANIFEST: entry.digest} if job.spec.verify else None
            produced = await job.publish(wanted, await self._finish(archive, wanted), metadata)
        verified = f"verified signature of version {wanted.version}" if job.spec.verify else ""
        return replace(produced, verified=verified)

    async def _verify(
        self, repository: OciRepository, pinned: Entry, provider: str, keys: dict[str, bytes] | None
    ) -> None:
        this = self._job.this
        try:
            await repository.verify(pinned, provider, keys)
        except ProblemError as error:
            if error.problem.code in REJECTIONS and this.held and _is_of(this.held, pinned):
                this.held = None
            problem = error.problem.within("chart verification error")
            this.work.status.mark(VERIFIED, False, "VerificationError", str(problem))
            this.failures.retry(BUILD_FAILED, "ChartVerificationError", problem)

    async def _finish(self, archive: bytes, wanted: Wanted) -> Built:
        job = self._job
        if not job.values_files:
            return Built(archive)
        pulled = await asyncio.to_thread(Chart.load, io.BytesIO(archive))
        chart, merged = await job.with_values_files(pulled)
        return await job.package(chart, wanted, merged)

    async def _remote(self, spec: HelmRepositorySpec) -> Remote:
        job = self._job
        try:
            return await remote_of(
                job.work, self._pulls.settings, self._source, spec, job.spec.chart
            )
        except ProblemError as error:
            self._fail("AuthenticationFailed", error.problem.within(self._context))

    @contextmanager
    def _pulling(self, entry: Entry | None = None) -> Iterator[None]:
        try:
            yield
        except ProblemError as error:
            problem, context = error.problem, self._context
            if entry and not problem.code.endswith("-not-found"):
                context = f"failed to pull '{entry.name}' {entry.version} from {context}"
            refused = problem.code.startswith(_LOGIN_FAILURES)
            reason = "AuthenticationFailed" if refused else "ChartPullError"
            self._fail(reason, problem.within(context))

    def _fail(self, reason: str, problem: Problem) -> NoReturn:
        failures = self._job.failures
        if problem.code in STALLING:
            failures.stall(FETCH_FAILED, STALLING[problem.code], problem)
        failures.retry(FETCH_FAILED, reason, problem)


def _is_of(artifact: Artifact, pinned: Entry) -> bool:
    return (artifact.metadata or {}).get(_MANIFEST) == pinned.digest
