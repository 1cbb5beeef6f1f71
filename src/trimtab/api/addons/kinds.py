"""The CRDs. Upstream's controllers may come to run on them, so they keep every field."""

from typing import Any

from trimtab.api.addons import names
from trimtab.api.addons.bindings import BindingSpec
from trimtab.api.addons.proxies import ClusterRef, HelmChartProxySpec, HelmReleaseProxySpec
from trimtab.api.addons.sets import ClusterResourceSetSpec
from trimtab.api.meta import AGE_COLUMN, READY, Column, Int64, Model, Resource, ServedKind

# `clusterctl move` finds kinds by the first, and takes a kind's objects along by the second.
_FOUND = {"clusterctl.cluster.x-k8s.io": ""}
_MOVED = _FOUND | {"clusterctl.cluster.x-k8s.io/move-hierarchy": "true"}


class _Status(Model, kw_only=True, frozen=True):
    observed_generation: Int64 = 0


class _ChartProxyStatus(_Status, kw_only=True, frozen=True):
    matching_clusters: tuple[ClusterRef, ...] = ()


class _ReleaseProxyStatus(_Status, kw_only=True, frozen=True):
    status: str = ""
    revision: int = 0


class _ClusterSpec(Model, kw_only=True, frozen=True):
    paused: bool = False


def _of_condition(title: str, type_: str, part: str) -> Column:
    return Column(title, f'.status.conditions[?(@.type=="{type_}")].{part}')


def _kind(
    resource: Resource, description: str, spec: Any, status: Any, *columns: Column, short: str = ""
) -> ServedKind:
    is_cores = resource.version == "v1beta2"
    return ServedKind(
        resource,
        description,
        spec,
        status,
        deprecated_versions=("v1beta1",) * is_cores,
        short_names=(short,) * bool(short),
        categories=("cluster-api",) * is_cores,
        columns=(*columns, AGE_COLUMN),
        is_flux=False,
        labels=_MOVED if resource == names.CHART_PROXY else _FOUND,
    )


_READY = (_of_condition("Ready", READY, "status"), _of_condition("Reason", READY, "reason"))

ADDON_KINDS = (
    _kind(
        names.CLUSTER_RESOURCE_SET,
        "Puts manifests on each Cluster that it selects.",
        ClusterResourceSetSpec,
        _Status,
        _of_condition("Applied", names.RESOURCES_APPLIED, "status"),
    ),
    _kind(
        names.BINDING,
        "What each ClusterResourceSet has applied to one Cluster.",
        BindingSpec,
        None,
        Column("Cluster", ".spec.clusterName"),
    ),
    _kind(
        names.CHART_PROXY,
        "Installs a chart on each Cluster that it selects.",
        HelmChartProxySpec,
        _ChartProxyStatus,
        *_READY,
        short="hcp",
    ),
    _kind(
        names.RELEASE_PROXY,
        "A Helm release on one Cluster.",
        HelmReleaseProxySpec,
        _ReleaseProxyStatus,
        Column("Cluster", ".spec.clusterRef.name"),
        *_READY,
        Column("Status", ".status.status"),
        Column("Revision", ".status.revision", "integer"),
        short="hrp",
    ),
)

# Cluster API's own, and so never installed, except in a sandbox.
CLUSTER_KIND = _kind(names.CLUSTER, "A workload cluster.", _ClusterSpec, _Status, short="cl")
