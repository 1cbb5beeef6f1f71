"""What an add-on needs to know of a Cluster, in either of its versions."""

from collections.abc import Iterable

from trimtab.api.addons.names import CLUSTER_PENDING, PAUSED_ANNOTATION
from trimtab.api.meta import Json, Key, Ref, annotations_of, condition_of, group_of, labels_of
from trimtab.api.selectors import LabelSelector
from trimtab.formats.labels import parse_selector
from trimtab.formats.loose import field, text
from trimtab.problem import Problem

PAUSED_CLUSTER = Problem(CLUSTER_PENDING, "it is paused", "unset spec.paused on the Cluster")

# What a values template calls the object behind each reference.
_REFERENCES = {"ControlPlane": "spec.controlPlaneRef", "InfraCluster": "spec.infrastructureRef"}


def is_paused(obj: Json) -> bool:
    """For a Cluster or an add-on. As upstream, any value of the annotation counts."""
    return PAUSED_ANNOTATION in annotations_of(obj) or field(obj, "spec.paused") is True


def uninitialised(cluster: Json) -> Problem | None:
    """A Cluster that says nothing, as one just restored from a backup, is simply tried."""
    is_initialised = field(cluster, "status.initialization.controlPlaneInitialized")
    if is_initialised is None:
        told = condition_of(cluster, "ControlPlaneInitialized")
        is_initialised = told is None or told.get("status") == "True"
    if is_initialised:
        return None
    return Problem(
        CLUSTER_PENDING,
        "the control plane is not initialised yet",
        "if that lasts, see `clusterctl describe cluster`",
    )


def kubeconfig_secret(cluster: Key) -> Key:
    return Key(cluster.namespace, f"{cluster.name}-kubeconfig")


def selected(selector: LabelSelector, namespace: str, clusters: Iterable[Json]) -> list[Json]:
    """By name. An empty selector takes all, which is not what it means in a ClusterResourceSet."""
    parsed = parse_selector(str(selector))
    found = (
        each
        for each in clusters
        if each["metadata"].get("namespace") == namespace and parsed.matches(labels_of(each))
    )
    return sorted(found, key=Key.of)


def references_of(cluster: Json) -> dict[str, Ref]:
    found = {}
    for root, path in _REFERENCES.items():
        given = field(cluster, path)
        if (kind := text(given, "kind")) and (name := text(given, "name")):
            group = text(given, "apiGroup") or group_of(text(given, "apiVersion"))
            found[root] = Ref(group, kind, Key.of(cluster).namespace, name)
    return found
