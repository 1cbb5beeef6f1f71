"""How the served kinds bear on each other: what each reads, depends on, and was made by.

All of it reads the stored object, so that it also serves for one whose spec does not decode.
"""

import re
from collections.abc import Iterator, Mapping

from trimtab.api.alerts import ALERT, PROVIDER
from trimtab.api.charts import HELM_CHART, HELM_REPOSITORY
from trimtab.api.dependencies import dependencies_of
from trimtab.api.generators import ARTIFACT_GENERATOR, EXTERNAL_ARTIFACT, generator_of, is_disabled
from trimtab.api.input_providers import INPUT_PROVIDER
from trimtab.api.kustomizations import KUSTOMIZATION
from trimtab.api.meta import (
    OPERATOR_GROUP,
    READY,
    Json,
    Key,
    Ref,
    Resource,
    condition_of,
    group_of,
    is_ready,
    is_suspended,
)
from trimtab.api.releases import HELM_RELEASE
from trimtab.api.resourcesets import RESOURCE_SET
from trimtab.api.served import FLUX_KINDS
from trimtab.api.sources import GROUP as SOURCE_GROUP
from trimtab.apply.owner import OWNER_KINDS, labelled_owner
from trimtab.formats.loose import entries, field, text

Objects = Mapping[Ref, Json]

RESOURCES = {(each.resource.group, each.resource.kind): each.resource for each in FLUX_KINDS}
# The kinds that put objects into a cluster.
APPLIERS = (KUSTOMIZATION, HELM_RELEASE, RESOURCE_SET)

_HASH = re.compile(r"sha\d+:([0-9a-f]{7})[0-9a-f]*")


def is_a(ref: Ref, *resources: Resource) -> bool:
    # A survey asks this forty times for each object, and a generator would triple the cost.
    for each in resources:  # noqa: SIM110
        if ref.kind == each.kind and ref.group == each.group:
            return True
    return False


def is_applier(ref: Ref) -> bool:
    return is_a(ref, *APPLIERS)


def is_passive(obj: Json) -> bool:
    """It never gets a status: an OCI HelmRepository is only an address."""
    if obj["kind"] in (ALERT.kind, PROVIDER.kind):
        return True
    return obj["kind"] == HELM_REPOSITORY.kind and text(obj, "spec.type") == "oci"


def is_paused(obj: Json) -> bool:
    """Suspended, in the way of its kind."""
    return is_disabled(obj) if obj["kind"] == ARTIFACT_GENERATOR.kind else is_suspended(obj)


def has_succeeded(obj: Json) -> bool:
    """With the spec that it has now. Some kinds have no `status.observedGeneration`."""
    if obj["kind"] != EXTERNAL_ARTIFACT.kind and Ref.of(obj).group != OPERATOR_GROUP:
        return is_passive(obj) or is_ready(obj)
    ready, generation = condition_of(obj, READY) or {}, obj["metadata"].get("generation")
    current = ready.get("observedGeneration", generation) == generation
    return current and ready.get("status") == "True"


def revision_of(source: Json | None) -> str:
    return text(source or {}, "status.artifact.revision")


def short_revision(revision: str) -> str:
    return _HASH.sub(r"\1", revision)


def shown_revision(obj: Json) -> str:
    """Of any kind, as `flux get` has it."""
    if obj["kind"] == HELM_RELEASE.kind:
        newest = next(iter(entries(obj, "status.history")), {})
        return text(newest, "chartVersion") or text(obj, "status.lastAttemptedRevision")
    applied = text(obj, "status.lastAppliedRevision") or text(obj, "status.lastExportedRevision")
    return applied or revision_of(obj)


def named_sources(obj: Json) -> list[Ref]:
    """Those in its spec. For a release with `spec.chart`, that is its HelmChart's source."""
    namespace, spec = text(obj, "metadata.namespace"), obj.get("spec")
    written = entries(spec, "sources")
    if obj["kind"] != EXTERNAL_ARTIFACT.kind:
        paths = ("sourceRef", "chartRef", "chart.spec.sourceRef")
        written += [each for path in paths if (each := field(spec, path))]
    return [
        Ref(SOURCE_GROUP, text(each, "kind"), text(each, "namespace") or namespace, name)
        for each in written
        if (name := text(each, "name"))
    ]


def inputs_of(obj: Json) -> list[Ref]:
    """The objects whose artifacts or exports it is made from, one step away."""
    ref, sources = Ref.of(obj), named_sources(obj)
    if is_a(ref, HELM_RELEASE) and field(obj, "spec.chart"):
        name = f"{ref.namespace}-{ref.name}"
        return [HELM_CHART.ref(Key(each.namespace, name)) for each in sources]
    if is_a(ref, EXTERNAL_ARTIFACT):
        return [ARTIFACT_GENERATOR.ref(key)] if (key := generator_of(obj)) else []
    providers = filter(None, (text(each, "name") for each in entries(obj, "spec.inputsFrom")))
    return sources + [INPUT_PROVIDER.ref(Key(ref.namespace, name)) for name in providers]


def prerequisites_of(obj: Json) -> list[Ref]:
    """Those in its `dependsOn` that must be ready."""
    ref = Ref.of(obj)
    if not is_a(ref, RESOURCE_SET):
        return [Ref(ref.group, ref.kind, *key) for key in dependencies_of(obj)]
    return [
        Ref(group_of(each["apiVersion"]), each["kind"], each.get("namespace", ""), each["name"])
        for each in entries(obj, "spec.dependsOn")
        if each.get("ready")
    ]


def generators_for(artifact: Ref, objects: Objects) -> Iterator[Ref]:
    """Those that are to make an ExternalArtifact which does not exist yet."""
    for ref, obj in objects.items():
        if is_a(ref, ARTIFACT_GENERATOR) and ref.namespace == artifact.namespace:
            names = [text(each, "name") for each in entries(obj, "spec.artifacts")]
            if artifact.name in names or text(obj, "spec.pathPattern"):
                yield ref


def labelled_makers(obj: Json) -> list[Ref]:
    """Of an object of any kind. The nearest comes first."""
    owners = ((kind, labelled_owner(group, obj)) for group, kind in OWNER_KINDS.items())
    return [kind.ref(key) for kind, key in owners if key]


def maker_of(ref: Ref, objects: Objects) -> Ref | None:
    obj = objects[ref]
    labelled = labelled_makers(obj)
    makers = inputs_of(obj) if is_a(ref, EXTERNAL_ARTIFACT) else []
    return next((each for each in (*makers, *labelled) if each != ref and each in objects), None)
