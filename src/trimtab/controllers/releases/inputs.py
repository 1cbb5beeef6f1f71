"""Reading from the cluster what a release is to be made from: the chart and the values."""

import asyncio
from dataclasses import dataclass, field

import msgspec

from trimtab.api.core import CONFIG_MAP, SECRET
from trimtab.api.meta import (
    PENDING_CODES,
    STALLED,
    Json,
    Key,
    Ref,
    condition_of,
    failure_of,
    is_ready,
    is_suspended,
)
from trimtab.api.releases import HelmReleaseSpec, chart_source_of, refused_by_lockdown
from trimtab.api.sources import Artifact
from trimtab.controllers.releases.chart_template import ChartTemplates
from trimtab.controllers.releases.recipe import Recipe
from trimtab.controllers.releases.settings import ReleaseSettings
from trimtab.controllers.releases.unit import Unit
from trimtab.controllers.shared.artifacts import (
    SOURCES,
    ArtifactStored,
    SourceReader,
    why_no_artifact,
)
from trimtab.controllers.shared.dependencies import Dependencies
from trimtab.fetch.store import ArtifactStore
from trimtab.formats.chart import Chart
from trimtab.helm.record import ChartName
from trimtab.helm.versions import pinned_version
from trimtab.problem import ProblemError
from trimtab.render.helm import digests, values
from trimtab.runtime.manager import Manager
from trimtab.runtime.outcome import Ended, Failed, Stalled, Unchanged, failing_as
from trimtab.runtime.work import Work, config_missing


@dataclass(slots=True)
class Wanted:
    source: Json = field(repr=False)
    artifact: Artifact
    values: Json = field(repr=False)
    recipe: Recipe
    # If this pass has loaded it.
    chart: Chart | None = field(repr=False)


class InputReader:
    def __init__(
        self,
        manager: Manager,
        artifacts: ArtifactStore,
        templates: ChartTemplates,
        dependencies: Dependencies,
        settings: ReleaseSettings,
    ) -> None:
        self._manager = manager
        self._artifacts = artifacts
        self._templates = templates
        self._dependencies = dependencies
        self._settings = settings
        self._sources = SourceReader(manager, artifacts)

    async def wanted(self, work: Work, spec: HelmReleaseSpec, unit: Unit) -> Wanted:
        """Ends the pass at the first gate that is closed."""
        if self._settings.no_cross_namespace_refs and (no := refused_by_lockdown(work.key, spec)):
            raise Ended(Stalled("AccessDenied", no))
        ref, retry = chart_source_of(work.key, spec), spec.interval_seconds
        with failing_as("ArtifactFailed"):
            seen = await self._sources.lookup(work, ref)
            source = await self._templates.ensure(work, spec, unit, seen)
        if blocked := self._dependencies.blocked(work, spec.depends_on, retry):
            raise Ended(blocked)
        if source is None:
            problem = self._sources.not_found(ref, "spec.chartRef")
            raise Ended(Failed("ArtifactFailed", problem, retry, backoff=False, alarming=False))
        artifact = _usable_artifact(source, retry)
        if failure := failure_of(source):
            stale = f"{ref.kind} '{ref.key}' has failed, so its last chart serves on"
            work.warnings.append(failure.within(stale).as_warning())
        with failing_as("ValuesError"):
            references = await self._references(work, spec)
            # A user name is often the release's own. To mask that would only tell of it.
            unit.secrets = values.secret_strings(references) - {work.key.namespace, work.key.name}
            composed = values.compose(references, spec.values, work.key.namespace)

        chart = None
        if unit.chart_name is None or unit.chart_name[0] != artifact.digest:
            chart = await self._load(work, spec, source, artifact)
            name = ChartName(chart.name, chart.version, chart.app_version)
            unit.chart_name = (artifact.digest, name)
        name, oci_digest = unit.chart_name[1], ""
        if ref.kind != "HelmChart" and ":" in artifact.revision:
            with failing_as("ChartMutateError", retry, backoff=False):
                version = pinned_version(name.version, artifact.revision)
            name = msgspec.structs.replace(name, version=version)
            oci_digest = artifact.revision.rpartition("@")[2]
        recipe = Recipe(
            name,
            digests.config_digest(composed),
            oci_digest,
            digests.post_renderers_digest(spec.post_renderers),
            digests.common_metadata_digest(spec.common_metadata),
        )
        return Wanted(source, artifact, composed, recipe, chart)

    async def chart(self, work: Work, spec: HelmReleaseSpec, wanted: Wanted) -> Chart:
        """To release it now."""
        if spec.chart_ref:
            # One commit may change both, and the source's watch may be behind this object's.
            ref = chart_source_of(work.key, spec)
            with failing_as("ArtifactFailed"):
                fresh = await self._manager.client.get(SOURCES[ref.kind], ref.key)
            generation = wanted.source["metadata"]["generation"]
            if fresh is None or fresh["metadata"]["generation"] != generation:
                raise Ended(Unchanged(1))
        chart = wanted.chart or await self._load(work, spec, wanted.source, wanted.artifact)
        version = wanted.recipe.chart.version
        return chart if chart.version == version else chart.with_version(version)

    async def _load(
        self, work: Work, spec: HelmReleaseSpec, source: Json, artifact: Artifact
    ) -> Chart:
        work.follow(ArtifactStored(artifact.digest))
        with failing_as("ArtifactFailed"):
            try:
                async with self._artifacts.open(artifact, Key.of(source).namespace) as file:
                    return await asyncio.to_thread(Chart.load, file)
            except ProblemError as error:
                if error.problem.code != "artifact-unavailable":
                    raise ProblemError(error.problem.within("Could not load chart")) from None
        if why_no_artifact(source).code in PENDING_CODES and is_ready(work.obj):
            # After a restart with an empty cache, it is back in a moment.
            raise Ended(Unchanged(spec.interval_seconds or None))
        raise _not_ready(source, spec.interval_seconds)

    async def _references(self, work: Work, spec: HelmReleaseSpec) -> list[values.Source]:
        found = []
        for each in spec.values_from:
            resource = SECRET if each.kind == "Secret" else CONFIG_MAP
            key, name = Key(work.key.namespace, each.name), each.values_key or values.DEFAULT_KEY
            obj = await work.find_config(resource, key)
            data = {} if obj is None else values.data_of(obj)
            if name in data:
                found.append((each, data[name]))
            elif not each.optional:
                problem = config_missing(resource, key) if obj is None else values.no_key(data)
                raise ProblemError(problem.within(values.unresolved(each, key.namespace)))
        return found


def _usable_artifact(source: Json, retry: float) -> Artifact:
    """A source that cannot fetch a newer artifact still serves its last, unless its spec has
    changed since: then that one is no longer the wanted chart."""
    status = source.get("status") or {}
    observed = status.get("observedGeneration") == source["metadata"]["generation"]
    passive = source["kind"] == "ExternalArtifact" or is_suspended(source)
    if status.get("artifact") and (passive or (observed and not condition_of(source, STALLED))):
        return msgspec.convert(status["artifact"], Artifact)
    raise _not_ready(source, retry)


def _not_ready(source: Json, retry: float) -> Ended:
    ref = Ref.of(source)
    problem = why_no_artifact(source).within(f"{ref.kind} '{ref.key}' is not ready")
    return Ended(Failed("SourceNotReady", problem, retry, backoff=False, alarming=False))
