"""Which of upstream's own controllers are at work in the cluster, once or continuously."""

import asyncio
from collections.abc import Callable, Collection
from contextlib import aclosing, suppress
from dataclasses import dataclass, field

from trimtab.api.core import DEPLOYMENT, NODE
from trimtab.api.leases import LEASE, seconds_left
from trimtab.api.managed.names import CROSSPLANE
from trimtab.api.meta import DEFAULT_NAMESPACE, Json, Key, Resource
from trimtab.api.rollouts.names import ARGO_ROLLOUTS
from trimtab.api.upstream import (
    addon_component_holding,
    addon_component_of,
    argos_lease,
    component_holding,
    component_named,
    component_of,
    flags_of,
    is_argos_controller,
    is_crossplanes_controller,
    is_crossplanes_lease,
    may_be_argos,
    may_be_cluster_apis,
    may_be_crossplanes,
)
from trimtab.formats.labels import parse_selector
from trimtab.formats.loose import entries, number, text
from trimtab.kube.client import METADATA_LIST, Client
from trimtab.kube.errors import ApiError
from trimtab.kube.watch import Changed, Interrupted, Listed, watch
from trimtab.problem import ProblemError
from trimtab.runtime import log

RETRY_SECONDS = 2

_SUSPECTS: dict[Resource, Callable[[str], object]] = {
    DEPLOYMENT: lambda name: (
        component_named(name)
        or may_be_argos(name)
        or may_be_crossplanes(name)
        or may_be_cluster_apis(name)
    ),
    LEASE: lambda name: (
        component_holding(name)
        or may_be_argos(name)
        or is_crossplanes_lease(name)
        or addon_component_holding(name)
    ),
}


@dataclass(frozen=True, slots=True)
class Outlook:
    """Who asks."""

    namespace: str = DEFAULT_NAMESPACE
    shard: str = ""
    # A tenant must not stop delivery by naming a Deployment or a Lease after a controller.
    distrusts_tenants: bool = False
    # Argo's instance ID for the Rollouts that we take. None where only Flux matters.
    rollouts_instance: str | None = None


@dataclass(slots=True)
class _Found:
    evidence: dict[str, str] = field(default_factory=dict)
    # When the first Lease runs out, which no watch announces.
    holds_for: float | None = None


async def find_running(client: Client, outlook: Outlook | None = None) -> dict[str, str]:
    """Each component with its evidence: its Deployment has replicas, or its Lease is fresh."""
    suspects: dict[Resource, set[Key]] = {resource: set() for resource in _SUSPECTS}
    for resource, is_suspect in _SUSPECTS.items():
        try:
            async for page in client.pages(resource, accept=METADATA_LIST):
                keys = map(Key.of, page["items"])
                suspects[resource].update(key for key in keys if is_suspect(key.name))
        except ApiError as error:
            if not error.forbidden:
                raise
    return (await _examine(client, outlook or Outlook(), suspects)).evidence


class Neighbours:
    """`find_running`, kept current by watches."""

    def __init__(self, client: Client, outlook: Outlook) -> None:
        self._client = client
        self._outlook = outlook
        self._suspects: dict[Resource, set[Key]] = {}
        self._stale = asyncio.Event()
        self._running: dict[str, str] | None = None
        self._examined = asyncio.Condition()

    async def once(self, wanted: Callable[[dict[str, str]], bool]) -> dict[str, str]:
        """Waits until what runs is known, and is as `wanted`."""
        async with self._examined:
            while self._running is None or not wanted(self._running):
                await self._examined.wait()
            return self._running

    async def run(self) -> None:
        """Until cancelled."""
        async with asyncio.TaskGroup() as tasks:
            for resource in _SUSPECTS:
                tasks.create_task(self._follow(resource))
            pause: float | None = None
            while True:
                with suppress(TimeoutError):
                    async with asyncio.timeout(pause):
                        await self._stale.wait()
                self._stale.clear()
                if self._suspects.keys() == _SUSPECTS.keys():
                    pause = await self._refresh()

    async def _refresh(self) -> float | None:
        try:
            found = await _examine(self._client, self._outlook, self._suspects)
        except ProblemError as error:
            log.error("cannot tell whether upstream is running, and will try again", error=error)
            return RETRY_SECONDS
        async with self._examined:
            self._running = found.evidence
            self._examined.notify_all()
        return found.holds_for

    async def _follow(self, resource: Resource) -> None:
        is_suspect = _SUSPECTS[resource]
        events = watch(self._client, resource, bool, metadata_only=True)
        async with aclosing(events):
            async for event in events:
                match event:
                    case Listed(items):
                        self._suspects[resource] = {key for key in items if is_suspect(key.name)}
                    case Changed(key, exists) if is_suspect(key.name):
                        known = self._suspects[resource]
                        self._suspects[resource] = known | {key} if exists else known - {key}
                    case Interrupted(ApiError(forbidden=True)):
                        self._suspects.setdefault(resource, set())
                    case _:
                        continue
                self._stale.set()


async def _examine(client: Client, outlook: Outlook, suspects: dict[Resource, set[Key]]) -> _Found:
    found, homes = _Found(), {outlook.namespace, DEFAULT_NAMESPACE}
    trusted = set(homes)
    instance, argo_homes = outlook.rollouts_instance, set[str]()
    for deployment in await _read(client, DEPLOYMENT, suspects[DEPLOYMENT]):
        key, component = Key.of(deployment), component_of(deployment, homes)
        if instance is not None and (other := _beyond_flux(deployment, instance)):
            component = other
        elif is_argos_controller(deployment, flags_of(deployment).get("instance-id", "")):
            # Older versions hold the same Lease whatever their instance ID.
            argo_homes.add(key.namespace)
        if component is None:
            continue
        if outlook.distrusts_tenants and key.namespace not in trusted:
            if not await _has_cluster_rights(client, deployment):
                continue
            trusted.add(key.namespace)
        if wants_our_objects(deployment, outlook.shard):
            found.evidence.setdefault(component, f"Deployment {key}")
    if found.evidence and await _pods_are_simulated(client):
        found.evidence.clear()

    keys = {
        key for key in suspects[LEASE] if not outlook.distrusts_tenants or key.namespace in trusted
    }
    for lease in await _read(client, LEASE, keys):
        key, left = Key.of(lease), seconds_left(lease)
        # Which objects a shard takes, only its Deployment tells.
        component = component_holding(key.name, with_shards=not outlook.shard)
        if instance is not None and key.name == argos_lease(instance):
            component = None if key.namespace in argo_homes else ARGO_ROLLOUTS
        elif instance is not None and is_crossplanes_lease(key.name):
            component = CROSSPLANE
        elif instance is not None:
            component = component or addon_component_holding(key.name)
        if component and left > 0:
            found.evidence.setdefault(component, f"Lease {key}")
            found.holds_for = min(left, found.holds_for or left)
    return found


def _beyond_flux(deployment: Json, instance: str) -> str | None:
    if is_argos_controller(deployment, instance):
        return ARGO_ROLLOUTS
    return CROSSPLANE if is_crossplanes_controller(deployment) else addon_component_of(deployment)


def wants_our_objects(deployment: Json, shard: str) -> bool:
    if not (number(deployment, "spec.replicas", 1) or number(deployment, "status.replicas")):
        return False
    try:
        theirs = parse_selector(flags_of(deployment).get("watch-label-selector", ""))
    except ProblemError:
        return True
    return theirs.overlaps(parse_selector(shard))


async def _read(client: Client, resource: Resource, keys: Collection[Key]) -> list[Json]:
    return [obj for key in sorted(keys) if (obj := await client.get(resource, key))]


async def _has_cluster_rights(client: Client, deployment: Json) -> bool:
    """Each of upstream's controllers reads Secrets in all namespaces, and no tenant does."""
    account = text(deployment, "spec.template.spec.serviceAccountName") or "default"
    spec = {
        "user": f"system:serviceaccount:{Key.of(deployment).namespace}:{account}",
        "resourceAttributes": {"verb": "get", "resource": "secrets"},
    }
    try:
        review = await client.request(
            "POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", body={"spec": spec}
        )
    except ApiError as error:
        if error.forbidden:
            return False
        raise
    return bool(review["status"].get("allowed"))


async def _pods_are_simulated(client: Client) -> bool:
    try:
        node = await client.get(NODE, Key("", "simulated"))
    except ApiError as error:
        if error.forbidden:
            return False
        raise
    return any(each.get("reason") == "Simulated" for each in entries(node, "status.conditions"))
