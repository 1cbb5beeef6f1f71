"""What a pass over a HelmChart does, wherever the chart comes from: reuse, repackage, store."""

import asyncio
import io
import posixpath
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple, NoReturn

import msgspec

from trimtab.api.charts import HelmChartSpec
from trimtab.api.meta import Json, Ref, failure_of, is_suspended
from trimtab.api.sources import GROUP, Artifact
from trimtab.controllers.shared.artifacts import why_no_artifact
from trimtab.controllers.sources.base import Produced
from trimtab.controllers.sources.conditions import BUILD_FAILED, FETCH_FAILED, IN_STORAGE, OUTDATED
from trimtab.controllers.sources.source_pass import SourcePass
from trimtab.fetch.charts.index import Index
from trimtab.fetch.charts.values_files import (
    in_effect,
    with_build_metadata,
    with_files,
)
from trimtab.formats.chart import Chart
from trimtab.formats.tree import Tree
from trimtab.problem import Problem, ProblemError

_PULLED, _PACKAGED = "ChartPullSucceeded", "ChartPackageSucceeded"
_SOURCE_REVISION = "observedSourceArtifactRevision"


class Wanted(NamedTuple):
    name: str
    # With the build metadata that the spec adds.
    version: str


class Built(NamedTuple):
    archive: bytes
    packaged: bool = False
    values_files: tuple[str, ...] = ()


class ChartPass:
    def __init__(self, this: SourcePass[HelmChartSpec]) -> None:
        self.this, self.work, self.spec, self.failures = this, this.work, this.spec, this.failures
        source_ref = self.spec.source_ref
        self.source = Ref(GROUP, source_ref.kind, self.work.key.namespace, source_ref.name)
        self.values_files = in_effect(self.spec.all_values_files)
        # Those that were used. Whoever holds them keeps them from being read again.
        self.indexes: list[Index] = []
        self._generation = self.work.obj["metadata"]["generation"]

    @property
    def current(self) -> Artifact | None:
        """The held artifact, if it was built for the spec as it is now."""
        stored = self.work.status.condition(IN_STORAGE) or {}
        return self.this.held if stored.get("observedGeneration") == self._generation else None

    def wanted(self, name: str, version: str, *build_metadata: str) -> Wanted:
        parts = [*build_metadata, *([str(self._generation)] if self.values_files else [])]
        return Wanted(name, with_build_metadata(version, parts))

    def has(self, wanted: Wanted) -> Artifact | None:
        """As in Flux, other content under the same name and version goes unnoticed."""
        held = self.this.reusable(wanted.version, {"observedChartName": wanted.name})
        if self.this.held and not held:
            message = f"new '{wanted.name}' chart with version '{wanted.version}'"
            self.work.status.mark(OUTDATED, True, "NewChart", message)
        return held and self.current

    def observe(self, source_revision: str | None) -> bool:
        """Record it, whatever comes of this pass. Returns whether it is new."""
        before: str | None = self.work.status.get(_SOURCE_REVISION)
        self.work.status.set(_SOURCE_REVISION, source_revision)
        return before != source_revision

    def keep(self, artifact: Artifact) -> Produced:
        stored = self.work.status.condition(IN_STORAGE) or {}
        return _produced(artifact, stored["reason"], stored["message"], {})

    async def with_values_files(
        self, chart: Chart, source: Tree | None = None
    ) -> tuple[Chart, tuple[str, ...]]:
        if not self.values_files:
            return chart, ()
        with self.failures.stalling(BUILD_FAILED, "ValuesFilesError"):
            optional = self.spec.ignore_missing_values_files
            return await asyncio.to_thread(
                with_files, chart, source, self.values_files, ignore_missing=optional
            )

    async def package(self, chart: Chart, wanted: Wanted, values_files: tuple[str, ...]) -> Built:
        with self.failures.stalling(BUILD_FAILED, "MetadataPatchError"):
            archive = await asyncio.to_thread(lambda: chart.with_version(wanted.version).archive())
        return Built(archive, True, values_files)

    async def publish(
        self, wanted: Wanted, built: Built, metadata: dict[str, str] | None = None
    ) -> Produced:
        file = f"{posixpath.basename(wanted.name.rstrip('/'))}-{wanted.version}.tgz"
        artifact = await self.this.put_file(file, wanted.version, io.BytesIO(built.archive))
        action, reason = ("packaged", _PACKAGED) if built.packaged else ("pulled", _PULLED)
        message = f"{action} '{wanted.name}' chart with version '{wanted.version}'"
        if built.values_files:
            message += f" and merged values files [{' '.join(built.values_files)}]"
        optional = self.spec.ignore_missing_values_files
        observed = {
            "observedChartName": wanted.name,
            "observedValuesFiles": list(built.values_files if optional else ()) or None,
        }
        artifact = msgspec.structs.replace(artifact, metadata=metadata)
        return _produced(artifact, reason, message, observed)

    def wait_for(self, source: Json) -> NoReturn:
        """The source has no artifact. Its own failure is the cause, if it has one."""
        context = f"no artifact available for {self.source.kind} source '{self.source.name}'"
        problem = why_no_artifact(source).within(context)
        self.failures.wait(FETCH_FAILED, "NoSourceArtifact", problem)

    def not_in(self, source: Json, problem: Problem) -> NoReturn:
        """The source's artifact lacks the chart. A source that is behind may be the real cause."""
        generation = source["metadata"].get("generation")
        observed = (source.get("status") or {}).get("observedGeneration")
        behind = failure_of(source) or (observed != generation and not is_suspended(source))
        if behind:
            context = f"{problem.message}, but {self.source.kind} '{self.source.key}' is behind"
            cause = why_no_artifact(source).within(context)
            self.failures.wait(FETCH_FAILED, "SourceUnavailable", cause)
        problem = problem.within(f"{self.source.kind} '{self.source.key}'")
        self.failures.stall(FETCH_FAILED, "InvalidChartReference", problem)

    @contextmanager
    def reading(self, source: Json) -> Iterator[None]:
        """Around the opening of the source's artifact."""
        try:
            yield
        except ProblemError as error:
            if error.problem.code == "artifact-unavailable":
                self.wait_for(source)
            problem = error.problem.within(f"{self.source.kind} '{self.source.key}'")
            self.failures.retry(FETCH_FAILED, "ReadOperationFailed", problem)


def _produced(artifact: Artifact, reason: str, message: str, observed: Json) -> Produced:
    return Produced(artifact, message, message, observed, reason=reason, news_reason=reason)
