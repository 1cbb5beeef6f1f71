"""What an object names, and in which field. A spec that does not decode is read all the same."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from trimtab.api.addons.names import CLUSTER_RESOURCE_SET
from trimtab.api.generators import EXTERNAL_ARTIFACT
from trimtab.api.kustomizations import KUSTOMIZATION
from trimtab.api.meta import Ref, group_of
from trimtab.api.releases import HELM_RELEASE
from trimtab.api.resourcesets import RESOURCE_SET
from trimtab.api.sources import GIT_REPOSITORY
from trimtab.api.sources import GROUP as SOURCE_GROUP
from trimtab.diagnosis.relations import RESOURCES, is_applier
from trimtab.formats.loose import field, text
from trimtab.formats.yaml import Step
from trimtab.preview.model import Item

_SOURCE_FIELDS = ("spec.sourceRef", "spec.chartRef", "spec.chart.spec.sourceRef")


class Reference(NamedTuple):
    target: Ref
    path: tuple[Step, ...]
    # The mapping at `path`.
    written: Any

    @property
    def field(self) -> str:
        return ".".join(step for step in self.path if isinstance(step, str))


def sources_of(item: Item) -> Iterator[Reference]:
    if item.ref[:2] not in RESOURCES or item.is_a(EXTERNAL_ARTIFACT):
        return
    written = [(tuple(name.split(".")), field(item.obj, name)) for name in _SOURCE_FIELDS]
    for path, each in (*written, *_listed(item, "spec.sources")):
        if (SOURCE_GROUP, text(each, "kind")) in RESOURCES:
            yield from _named(item, SOURCE_GROUP, each["kind"], path, each)
    for path, each in _listed(item, "spec.include") if item.is_a(GIT_REPOSITORY) else ():
        included = field(each, "repository")
        yield from _named(item, *item.ref[:2], (*path, "repository"), included)


def dependencies_of(item: Item) -> Iterator[Reference]:
    for path, each in _listed(item, "spec.dependsOn") if is_applier(item.ref) else ():
        if item.is_a(RESOURCE_SET):
            group = group_of(text(each, "apiVersion"))
            yield from _named(item, group, text(each, "kind"), path, each, default="")
        else:
            yield from _named(item, *item.ref[:2], path, each)


def health_checks_of(item: Item) -> Iterator[Reference]:
    """With `wait`, Flux does not read them."""
    if item.is_a(KUSTOMIZATION) and field(item.obj, "spec.wait") is not True:
        namespace = text(item.obj, "spec.targetNamespace") or item.ref.namespace
        for path, each in _listed(item, "spec.healthChecks"):
            group = group_of(text(each, "apiVersion") or "apps/v1")
            yield from _named(item, group, text(each, "kind"), path, each, default=namespace)


def configs_of(item: Item) -> Iterator[Reference]:
    """The ConfigMaps and Secrets with its values or its variables."""
    name = "spec.valuesFrom" if item.is_a(HELM_RELEASE) else "spec.postBuild.substituteFrom"
    return _configs(item, name) if is_applier(item.ref) else iter(())


def resources_of(item: Item) -> Iterator[Reference]:
    """The ConfigMaps and Secrets with a ClusterResourceSet's manifests."""
    return _configs(item, "spec.resources") if item.is_a(CLUSTER_RESOURCE_SET) else iter(())


def _configs(item: Item, name: str) -> Iterator[Reference]:
    for path, each in _listed(item, name):
        if text(each, "kind") in ("ConfigMap", "Secret"):
            for found in _named(item, "", each["kind"], path, each):
                yield found._replace(target=found.target._replace(namespace=item.ref.namespace))


def _listed(item: Item, name: str) -> Iterator[tuple[tuple[Step, ...], Any]]:
    entries = field(item.obj, name)
    for position, each in enumerate(entries if isinstance(entries, list) else ()):
        yield (*name.split("."), position), each


def _named(
    item: Item,
    group: str,
    kind: str,
    path: tuple[Step, ...],
    written: Any,
    default: str | None = None,
) -> Iterator[Reference]:
    """Nothing, if only the cluster knows what is named."""
    namespace = text(written, "namespace") or (item.ref.namespace if default is None else default)
    name = text(written, "name")
    if name and not item.is_unknown(name) and not item.is_unknown(namespace):
        yield Reference(Ref(group, kind, namespace, name), path, written)
