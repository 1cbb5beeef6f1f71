"""Upstream's names, and our few annotations."""

from trimtab.api.meta import Resource

GROUP = "addons.cluster.x-k8s.io"

# Upstream's controllers: Cluster API's core, and its add-on provider for Helm.
CLUSTER_API = "cluster-api"
CAAPH = "caaph"

CLUSTER = Resource("cluster.x-k8s.io", "v1beta2", "Cluster", "clusters")
CLUSTER_RESOURCE_SET = Resource(GROUP, "v1beta2", "ClusterResourceSet", "clusterresourcesets")
BINDING = Resource(GROUP, "v1beta2", "ClusterResourceSetBinding", "clusterresourcesetbindings")
CHART_PROXY = Resource(GROUP, "v1alpha1", "HelmChartProxy", "helmchartproxies")
RELEASE_PROXY = Resource(GROUP, "v1alpha1", "HelmReleaseProxy", "helmreleaseproxies")

CLUSTER_LABEL = "cluster.x-k8s.io/cluster-name"
PAUSED_ANNOTATION = "cluster.x-k8s.io/paused"
# `clusterctl move` puts this on an object as it deletes it from the old management cluster.
DELETE_FOR_MOVE = "clusterctl.cluster.x-k8s.io/delete-for-move"
KUBECONFIG_SECRET_TYPE = "cluster.x-k8s.io/secret"
KUBECONFIG_KEY = "value"

SET_FINALIZER = GROUP
SET_SECRET_TYPE = f"{GROUP}/resource-set"
# As "true" on a ClusterResourceSet. It then has a finalizer of this name too.
PRUNE = "trimtab/prune"

CHART_PROXY_FINALIZER = f"helmchartproxy.{GROUP}"
RELEASE_PROXY_FINALIZER = f"helmreleaseproxy.{GROUP}"
PROXY_LABEL = f"helmreleaseproxy.{GROUP}/helmchartproxy-name"
NAME_IS_GENERATED = f"helmreleaseproxy.{GROUP}/is-release-name-generated"
INSTALLED = f"helmreleaseproxy.{GROUP}/release-successfully-installed"
# On a HelmReleaseProxy: the version that is deployed, which its spec may leave open.
CHART_VERSION = "trimtab/chart-version"
# As "false" on a HelmReleaseProxy: its deletion leaves the release installed.
UNINSTALL = "trimtab/uninstall"

FINALIZERS = (SET_FINALIZER, PRUNE, CHART_PROXY_FINALIZER, RELEASE_PROXY_FINALIZER)

# Conditions of a ClusterResourceSet. The last is ours, and tells of pruning and drift repair.
PAUSED = "Paused"
RESOURCES_APPLIED = "ResourcesApplied"
RESOURCES_MAINTAINED = "ResourcesMaintained"
# Of a HelmChartProxy.
SPECS_UP_TO_DATE = "HelmReleaseProxySpecsUpToDate"
PROXIES_READY = "HelmReleaseProxiesReady"
# Of a HelmReleaseProxy.
CLUSTER_AVAILABLE = "ClusterAvailable"
RELEASE_READY = "HelmReleaseReady"

# These make a condition False, as upstream's do, yet only say that something is still to come.
CLUSTER_PENDING = "cluster-pending"
ADDON_PENDING = "addon-pending"
PENDING = frozenset({CLUSTER_PENDING, ADDON_PENDING})
