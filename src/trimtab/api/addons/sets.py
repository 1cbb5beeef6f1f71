"""ClusterResourceSet: manifests in ConfigMaps and Secrets, for each Cluster that it selects."""

from collections.abc import Iterable
from typing import Annotated, Literal

from msgspec import Meta

from trimtab.api.addons import clusters
from trimtab.api.addons.names import PRUNE
from trimtab.api.meta import Json, Model, annotations_of, doc, is_deleting, rules
from trimtab.api.selectors import LabelSelector
from trimtab.problem import Problem


class ResourceRef(Model, kw_only=True, frozen=True):
    kind: Literal["Secret", "ConfigMap"]
    name: Annotated[str, Meta(min_length=1, max_length=253)]

    def __str__(self) -> str:
        return f"{self.kind} '{self.name}'"


class ClusterResourceSetSpec(Model, kw_only=True, frozen=True):
    cluster_selector: Annotated[
        LabelSelector, doc("Selects Clusters in this namespace. It must not be empty.")
    ]
    resources: Annotated[
        tuple[ResourceRef, ...],
        Meta(max_length=100),
        doc("They hold the manifests, and are applied in this order."),
    ] = ()
    strategy: Annotated[
        Literal["ApplyOnce", "Reconcile"],
        doc("Reconcile applies a resource again when it changes. The default is ApplyOnce."),
        rules(("self == oldSelf", "field is immutable")),
    ] = "ApplyOnce"


def prunes(resource_set: Json) -> bool:
    return str(annotations_of(resource_set).get(PRUNE)).strip().lower() == "true"


def empty_selector(spec: ClusterResourceSetSpec) -> Problem | None:
    if str(spec.cluster_selector):
        return None
    return Problem(
        "cluster-selector-empty",
        "spec.clusterSelector is empty, and so selects no Cluster",
        "give it a label, or take every Cluster with DoesNotExist on a label that none has",
    )


def selected_by(spec: ClusterResourceSetSpec, namespace: str, among: Iterable[Json]) -> list[Json]:
    if empty_selector(spec):
        return []
    matching = clusters.selected(spec.cluster_selector, namespace, among)
    return [each for each in matching if not is_deleting(each)]
