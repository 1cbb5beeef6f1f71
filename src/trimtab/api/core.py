"""The built-in kinds that Trimtab itself reads or writes."""

import base64

from trimtab.api.meta import Json, Resource

CLAIM = Resource("", "v1", "PersistentVolumeClaim", "persistentvolumeclaims")
CONFIG_MAP = Resource("", "v1", "ConfigMap", "configmaps")
DEPLOYMENT = Resource("apps", "v1", "Deployment", "deployments")
EVENT = Resource("", "v1", "Event", "events")
INGRESS = Resource("networking.k8s.io", "v1", "Ingress", "ingresses")
JOB = Resource("batch", "v1", "Job", "jobs")
NAMESPACE = Resource("", "v1", "Namespace", "namespaces", namespaced=False)
POD = Resource("", "v1", "Pod", "pods")
POD_TEMPLATE = Resource("", "v1", "PodTemplate", "podtemplates")
REPLICA_SET = Resource("apps", "v1", "ReplicaSet", "replicasets")
SECRET = Resource("", "v1", "Secret", "secrets")
SERVICE = Resource("", "v1", "Service", "services")
SERVICE_ACCOUNT = Resource("", "v1", "ServiceAccount", "serviceaccounts")
CRD = Resource(
    "apiextensions.k8s.io",
    "v1",
    "CustomResourceDefinition",
    "customresourcedefinitions",
    namespaced=False,
)


def secret_data(secret: Json) -> dict[str, bytes]:
    return {key: base64.b64decode(value or "") for key, value in (secret.get("data") or {}).items()}
