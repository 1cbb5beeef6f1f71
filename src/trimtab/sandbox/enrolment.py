"""What Cluster API would have written into the management cluster about a workload cluster."""

import base64
from datetime import UTC, datetime
from urllib.parse import urlsplit

from trimtab.api.addons import names
from trimtab.api.addons.clusters import kubeconfig_secret
from trimtab.api.addons.kinds import CLUSTER_KIND
from trimtab.api.core import CRD, NAMESPACE, SECRET
from trimtab.api.crds import MANAGER as CRD_MANAGER
from trimtab.api.crds import crd_of
from trimtab.api.meta import READY, Json, Key
from trimtab.install.crds import Result, await_served
from trimtab.kube.client import Client
from trimtab.kube.discovery import Discovery
from trimtab.kube.errors import ApiError
from trimtab.sandbox.components import SERVICE_RANGE
from trimtab.sandbox.simulator import MANAGER

_NETWORK = {
    "pods": {"cidrBlocks": ["192.168.0.0/16"]},
    "services": {"cidrBlocks": [SERVICE_RANGE]},
    "serviceDomain": "cluster.local",
}
_CONDITIONS = ("Available", "ControlPlaneInitialized", READY)


async def add_cluster_crd(client: Client) -> None:
    crd, result = crd_of(CLUSTER_KIND), Result.FOREIGN
    if await client.get(CRD, Key.of(crd)) is None:
        await client.apply(CRD, crd, CRD_MANAGER)
        result = Result.CREATED
    await await_served(Discovery(client), CLUSTER_KIND, result)


async def add_namespace(client: Client, name: str) -> None:
    try:
        await client.create(NAMESPACE, {"metadata": {"name": name}})
    except ApiError as error:
        if not error.conflict:
            raise


async def enrol(client: Client, cluster: Key, server: str, kubeconfig: bytes) -> None:
    """Of a Cluster that exists, only the address and the status are renewed."""
    await add_namespace(client, cluster.namespace)
    await client.apply(SECRET, _secret(cluster, kubeconfig), MANAGER)
    resource, address = names.CLUSTER, urlsplit(server)
    spec: Json = {"controlPlaneEndpoint": {"host": address.hostname, "port": address.port}}
    if await client.get(resource, cluster):
        await client.patch(resource, cluster, {"spec": spec}, MANAGER)
    else:
        head = {"apiVersion": resource.api_version, "kind": resource.kind}
        spec["clusterNetwork"] = _NETWORK
        await client.apply(resource, head | {"metadata": cluster._asdict(), "spec": spec}, MANAGER)
    await client.patch(resource, cluster, {"status": _status()}, MANAGER, subresource="status")


async def withdraw(client: Client, cluster: Key) -> None:
    for resource, key in ((names.CLUSTER, cluster), (SECRET, kubeconfig_secret(cluster))):
        if live := await client.get(resource, key):
            await client.delete(resource, key, uid=live["metadata"]["uid"])


def _secret(cluster: Key, kubeconfig: bytes) -> Json:
    """It has no owner, so that a Cluster which is deleted and declared again still finds it."""
    labels = {names.CLUSTER_LABEL: cluster.name}
    return {
        "apiVersion": SECRET.api_version,
        "kind": SECRET.kind,
        "metadata": kubeconfig_secret(cluster)._asdict() | {"labels": labels},
        "type": names.KUBECONFIG_SECRET_TYPE,
        "data": {names.KUBECONFIG_KEY: base64.b64encode(kubeconfig).decode()},
    }


def _status() -> Json:
    """Without observedGeneration, which would make it unhealthy after any edit of its spec."""
    since = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    holds = {"status": "True", "reason": "Simulated", "message": "", "lastTransitionTime": since}
    return {
        "phase": "Provisioned",
        "initialization": {"controlPlaneInitialized": True, "infrastructureProvisioned": True},
        "conditions": [{"type": each, **holds} for each in _CONDITIONS],
    }
