"""All that `check` reads of a cluster, whether Trimtab runs in it, beside it, or Flux does."""

import asyncio
from dataclasses import dataclass, field, replace

from trimtab.api.core import CRD, DEPLOYMENT, POD
from trimtab.api.leases import LEASE, Leader
from trimtab.api.meta import Json, Key
from trimtab.api.served import SERVED_KINDS
from trimtab.api.upstream import component_of, flags_of, is_upstreams
from trimtab.formats.loose import number
from trimtab.install.dashboard import find_dashboard
from trimtab.install.installation import Keeper, find_deployments, find_keeper, rivals_of
from trimtab.install.rollout import are_simulated, pods_of
from trimtab.kube.changes import changes_in
from trimtab.kube.client import Client
from trimtab.runtime.election import LEASE_SECONDS
from trimtab.runtime.leaders import find_leaders
from trimtab.runtime.upstream import Outlook, find_running

# How long a Deployment may be between two leaders.
_HANDOVER_SECONDS = LEASE_SECONDS + 5


@dataclass(frozen=True, slots=True)
class Survey:
    namespace: str
    # By name; None where it is missing.
    crds: dict[str, Json | None]
    ours: list[Json]
    fluxes: list[Json]
    pods: list[Json]
    leaders: list[Leader]
    # Upstream's components that are at work, each with the evidence.
    upstream: dict[str, str]
    keeper: Keeper | None
    # Other namespaces that have an installation.
    elsewhere: list[str]
    # Those of them whose installation wants the same objects as this one.
    rivals: list[str] = field(default_factory=list)
    dashboard: Json | None = None

    @property
    def is_bootstrapped(self) -> bool:
        return self.keeper is not None and self.keeper.kind == "Kustomization"

    @property
    def is_simulated(self) -> bool:
        return are_simulated(self.pods)

    def leaderless(self) -> list[Json]:
        """Our Deployments that have a ready pod, whose shard nobody leads."""
        led = {each.shard for each in self.leaders if each.lease.namespace == self.namespace}
        return [
            each
            for each in self.ours
            if number(each, "status.readyReplicas")
            and not self.is_simulated
            and flags_of(each).get("watch-label-selector", "") not in led
        ]

    def pods_of(self, deployment: Json) -> list[Json]:
        return pods_of(deployment, self.pods)


async def kubernetes_version(client: Client) -> str:
    return str((await client.request("GET", "/version")).get("gitVersion", ""))


async def may_install(client: Client) -> bool:
    """Only who has every right may give them to the controller."""
    everything = {"resourceAttributes": {"verb": "*", "group": "*", "resource": "*"}}
    path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
    review = await client.request("POST", path, body={"spec": everything})
    return bool(review["status"].get("allowed"))


async def survey(client: Client, namespace: str, timeout: float) -> Survey:
    """Waits only for a leader, and no longer than a handover may take."""
    found = await _read(client, namespace)
    if found.leaderless():
        now = asyncio.get_running_loop().time
        deadline = now() + min(timeout, _HANDOVER_SECONDS)
        async with changes_in(client, namespace, LEASE) as next_change:
            while found.leaderless() and now() < deadline:
                await next_change(deadline)
                found = replace(found, leaders=await find_leaders(client))
    return found


async def _read(client: Client, namespace: str) -> Survey:
    installed = await find_deployments(client)
    ours = [each for each in installed if Key.of(each).namespace == namespace]
    fluxes = [
        each
        for each in await client.list(DEPLOYMENT, namespace)
        if is_upstreams(each) or component_of(each, (namespace,))
    ]
    first = next(iter(ours or fluxes), None)
    return Survey(
        namespace,
        {k.crd_name: await client.get(CRD, Key("", k.crd_name)) for k in SERVED_KINDS},
        ours,
        fluxes,
        await client.list(POD, namespace),
        await find_leaders(client),
        await find_running(client, Outlook(namespace)),
        await find_keeper(client, first) if first else None,
        sorted({Key.of(each).namespace for each in installed} - {namespace}),
        rivals_of(ours, installed),
        await find_dashboard(client, namespace),
    )
