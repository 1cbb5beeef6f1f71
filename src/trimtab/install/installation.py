"""What of Trimtab a cluster has now, and who keeps it there."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

from trimtab.api.core import (
    CLUSTER_ROLE,
    CLUSTER_ROLE_BINDING,
    DEPLOYMENT,
    NAMESPACE,
    NETWORK_POLICY,
    SERVICE,
    SERVICE_ACCOUNT,
)
from trimtab.api.installed import NAME, SELECTOR, SHARED_NAMES, is_ours
from trimtab.api.meta import Json, Key, Ref, Resource, annotations_of, labels_of
from trimtab.api.upstream import flags_of
from trimtab.apply.owner import OWNER_KINDS, labelled_owner
from trimtab.formats.loose import number
from trimtab.install import dashboard
from trimtab.kube.client import Client
from trimtab.kube.errors import ApiError
from trimtab.runtime.upstream import wants_our_objects

SERVICE_MONITOR = Resource("monitoring.coreos.com", "v1", "ServiceMonitor", "servicemonitors")

# In the order of removal: the controllers go first, and their rights last.
_COMPONENTS = (
    DEPLOYMENT,
    Resource("policy", "v1", "PodDisruptionBudget", "poddisruptionbudgets"),
    SERVICE_MONITOR,
    SERVICE,
    NETWORK_POLICY,
    SERVICE_ACCOUNT,
    CLUSTER_ROLE,
    CLUSTER_ROLE_BINDING,
)
RESOURCES = {each.kind: each for each in (NAMESPACE, *_COMPONENTS)}


@dataclass(frozen=True, slots=True)
class Keeper:
    """What delivers an installation, and would undo a change made beside it."""

    kind: str
    key: Key

    @property
    def is_helm(self) -> bool:
        return self.kind == "Helm release"

    def __str__(self) -> str:
        return f"{self.kind} {self.key}"


async def find_components(client: Client, namespace: str) -> list[Json]:
    """The live objects of the installation in that namespace, but for it and the CRDs."""
    return [
        obj
        for resource in _COMPONENTS
        for selector in (SELECTOR, dashboard.SELECTOR)
        for obj in await list_if_served(client, resource, namespace, selector)
        if is_component(obj, namespace)
    ]


async def find_deployments(client: Client, namespace: str = "") -> list[Json]:
    """The controllers'. The main one comes before its shards."""
    found = await client.list(DEPLOYMENT, namespace, SELECTOR)
    return [each for each in found if is_component(each, Key.of(each).namespace)]


def rivals_of(deployments: Sequence[Json], installed: Sequence[Json]) -> list[str]:
    """The other namespaces with a Deployment that wants the same objects as one of these.

    Each namespace has its own Leases, so nothing would keep the two from undoing each other's work.
    """
    return sorted(
        {
            Key.of(other).namespace
            for one, other in product(deployments, installed)
            if Key.of(one).namespace != Key.of(other).namespace
            and number(one, "spec.replicas", 1)
            and wants_our_objects(other, flags_of(one).get("watch-label-selector", ""))
        }
    )


def is_component(live: Json, namespace: str) -> bool:
    """By its name too, since users copy labels onto objects of their own."""
    ref = Ref.of(live)
    if not ref.namespace:
        names = {f"{NAME}-{role}-{namespace}" for role in ("reconciler", "view", "edit")}
        return is_ours(live) and ref.name in names
    if dashboard.is_dashboards(live):
        return True
    is_shard = ref.name.startswith(f"{NAME}-") and labels_of(live).get("app") == ref.name
    return is_ours(live) and (is_shard or ref.name in {NAME, *SHARED_NAMES})


async def find_keeper(client: Client, live: Json) -> Keeper | None:
    for group, resource in OWNER_KINDS.items():
        key = labelled_owner(group, live)
        # The labels stay when their owner is deleted without pruning.
        if key and key.namespace and await get_if_served(client, resource, key):
            return Keeper(resource.kind, key)
    said = annotations_of(live)
    if release := said.get("meta.helm.sh/release-name"):
        return Keeper("Helm release", Key(said.get("meta.helm.sh/release-namespace", ""), release))
    return None


async def list_if_served(
    client: Client, resource: Resource, namespace: str = "", selector: str = ""
) -> list[Json]:
    try:
        return await client.list(resource, namespace, selector)
    except ApiError as error:
        if error.not_served:
            return []
        raise


async def get_if_served(client: Client, resource: Resource, key: Key) -> Json | None:
    try:
        return await client.get(resource, key)
    except ApiError as error:
        if error.not_served:
            return None
        raise
