"""The built-in kinds that Trimtab itself reads or writes, and Kubernetes' own names."""

import base64

from trimtab.api.meta import Json, Resource

RBAC_GROUP = "rbac.authorization.k8s.io"
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"

CLAIM = Resource("", "v1", "PersistentVolumeClaim", "persistentvolumeclaims")
CLUSTER_ROLE = Resource(RBAC_GROUP, "v1", "ClusterRole", "clusterroles", namespaced=False)
CLUSTER_ROLE_BINDING = Resource(
    RBAC_GROUP, "v1", "ClusterRoleBinding", "clusterrolebindings", namespaced=False
)
CONFIG_MAP = Resource("", "v1", "ConfigMap", "configmaps")
CRON_JOB = Resource("batch", "v1", "CronJob", "cronjobs")
DAEMON_SET = Resource("apps", "v1", "DaemonSet", "daemonsets")
DEPLOYMENT = Resource("apps", "v1", "Deployment", "deployments")
EVENT = Resource("", "v1", "Event", "events")
INGRESS = Resource("networking.k8s.io", "v1", "Ingress", "ingresses")
JOB = Resource("batch", "v1", "Job", "jobs")
NAMESPACE = Resource("", "v1", "Namespace", "namespaces", namespaced=False)
NETWORK_POLICY = Resource("networking.k8s.io", "v1", "NetworkPolicy", "networkpolicies")
NODE = Resource("", "v1", "Node", "nodes", namespaced=False)
POD = Resource("", "v1", "Pod", "pods")
POD_TEMPLATE = Resource("", "v1", "PodTemplate", "podtemplates")
REPLICA_SET = Resource("apps", "v1", "ReplicaSet", "replicasets")
SECRET = Resource("", "v1", "Secret", "secrets")
SERVICE = Resource("", "v1", "Service", "services")
SERVICE_ACCOUNT = Resource("", "v1", "ServiceAccount", "serviceaccounts")
STATEFUL_SET = Resource("apps", "v1", "StatefulSet", "statefulsets")
CRD = Resource(
    "apiextensions.k8s.io",
    "v1",
    "CustomResourceDefinition",
    "customresourcedefinitions",
    namespaced=False,
)


def secret_data(secret: Json) -> dict[str, bytes]:
    return {key: base64.b64decode(value or "") for key, value in (secret.get("data") or {}).items()}
