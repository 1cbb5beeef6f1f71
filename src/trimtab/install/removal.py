"""Taking an installation off a cluster, so that every workload goes on running.

The controllers go first, and nothing else is touched until their last pod has ended. From then on,
no deletion can prune.
"""

import asyncio
import re
from collections.abc import Callable
from dataclasses import dataclass

from trimtab.api.addons.names import FINALIZERS as ADDON_FINALIZERS
from trimtab.api.core import CRD, DEPLOYMENT, POD
from trimtab.api.crds import is_our_crd
from trimtab.api.generators import GENERATOR_FINALIZER
from trimtab.api.installed import NAME, SELECTOR
from trimtab.api.leases import LEASE, Leader, seconds_left
from trimtab.api.managed.catalog import providers
from trimtab.api.managed.names import CROSSPLANE, IN_USE
from trimtab.api.managed.names import FINALIZER as MANAGED
from trimtab.api.meta import (
    FINALIZER,
    OPERATOR_GROUP,
    Json,
    Key,
    Ref,
    Resource,
    finalizer_patch,
    finalizers_of,
    is_deleting,
)
from trimtab.api.served import SERVED_KINDS
from trimtab.api.upstream import ALL_COMPONENTS, COMPONENTS, component_for, component_of
from trimtab.apply.changes import MAX_RACES, settle
from trimtab.apply.fields import INSTALLER
from trimtab.formats.loose import entries, field, number
from trimtab.install.installation import (
    RESOURCES,
    find_components,
    find_deployments,
    find_keeper,
    list_if_served,
)
from trimtab.kube.changes import changes_in
from trimtab.kube.client import Client
from trimtab.kube.errors import ApiError
from trimtab.problem import Problem, ProblemError, listing
from trimtab.runtime.upstream import Outlook, find_running

_FINALIZERS = frozenset(
    {
        FINALIZER,
        GENERATOR_FINALIZER,
        f"{OPERATOR_GROUP}/finalizer",
        MANAGED,
        IN_USE,
        *ADDON_FINALIZERS,
    }
)
_RESOURCES = {**RESOURCES, CRD.kind: CRD, LEASE.kind: LEASE}
# By its name, since a pod that was killed is gone before its Lease has run out.
_OWN_POD = re.compile(f"{NAME}(-.+)?-[a-z0-9]{{1,10}}-[a-z0-9]{{5}}")

Say = Callable[[str], None]


@dataclass(frozen=True, slots=True)
class Removal:
    """What `uninstall` would do, were the cluster to stay as it is."""

    deleted: list[Json]
    # No controller will be left to take their finalizers off, and a namespace would wait for that.
    released: list[tuple[Resource, Json]]
    # What goes on reconciling. The objects of its kinds keep their finalizers.
    successors: list[str]
    warnings: list[Problem]


async def plan_removal(client: Client, namespace: str, *, with_crds: bool) -> Removal:
    components = await find_components(client, namespace)
    leases, successors = await _successors(client, namespace)
    heirs = {heir for component, heir in successors.items() if component in COMPONENTS}
    live_crds = [await client.get(CRD, Key("", kind.crd_name)) for kind in SERVED_KINDS]
    crds = {Key.of(crd).name: crd for crd in live_crds if crd and is_our_crd(crd)}
    warnings = await _warnings(client, namespace, components, has_successor=bool(heirs))
    removal = Removal([*components, *leases], [], sorted(heirs), warnings)
    if not (removal.deleted or crds):
        return removal
    for kind in SERVED_KINDS:
        resource = kind.resource
        successor = successors.get(component_for(resource.group, resource.kind) or "")
        objects = [] if successor else await list_if_served(client, resource)
        removal.released.extend((resource, each) for each in objects if _is_held(each))
        if not (with_crds and kind.crd_name in crds):
            continue
        if successor:
            removal.warnings.append(_crd_kept(kind.crd_name, f"{successor} needs it", "stop that"))
        elif objects:
            cause = f"it would take {listing(map(Key.of, objects), 3)} with it"
            way = f"once uninstalled, delete each {resource.kind}"
            way += ", which then prunes nothing" * kind.is_flux
            removal.warnings.append(_crd_kept(kind.crd_name, cause, way))
        else:
            removal.deleted.append(crds[kind.crd_name])
    for provider in () if CROSSPLANE in successors else providers():
        for resource in provider.resources():
            objects = await list_if_served(client, resource)
            removal.released.extend((resource, each) for each in objects if _is_held(each))
    return removal


async def stop_controllers(client: Client, namespace: str, timeout: float, tell: Say) -> set[Ref]:
    """Returns the Deployments that were deleted, once their last pod has ended."""
    now = asyncio.get_running_loop().time
    deadline, deleted = now() + timeout, set[Ref]()
    async with changes_in(client, namespace, DEPLOYMENT, POD) as next_change:
        while True:
            # Pods first: a controller may put its own Deployment back with its last breath.
            pods = await _pods(client, namespace)
            deployments = await find_deployments(client, namespace)
            if not (pods or deployments):
                return deleted
            deleted.update(map(Ref.of, deployments))
            for each in deployments:
                if not is_deleting(each):
                    uid = each["metadata"]["uid"]
                    await client.delete(DEPLOYMENT, Key.of(each), uid=uid, propagation="Foreground")
            left = listing(map(Ref.of, pods or deployments))
            if now() >= deadline:
                raise ProblemError(_still_running(left, namespace))
            tell(f"waiting for {left} to end")
            await next_change(deadline)


async def remove(client: Client, removal: Removal, say: Say) -> None:
    """Only once the controllers are stopped."""
    _, errors = await settle(_release(client, *each) for each in removal.released)
    if errors:
        raise errors[0]
    for obj in removal.deleted:
        await client.delete(_RESOURCES[obj["kind"]], Key.of(obj), uid=obj["metadata"]["uid"])
        say(f"{Ref.of(obj)} deleted")


def _is_held(obj: Json) -> bool:
    return not _FINALIZERS.isdisjoint(finalizers_of(obj))


async def _release(client: Client, resource: Resource, obj: Json) -> None:
    key, live = Key.of(obj), obj
    for attempt in range(1, MAX_RACES + 1):
        try:
            await client.patch(resource, key, finalizer_patch(live, _FINALIZERS, ()), INSTALLER)
            return
        except ApiError as error:
            if not error.raced or attempt == MAX_RACES:
                raise
        if not ((live := await client.get(resource, key) or {}) and _is_held(live)):
            return


async def _pods(client: Client, namespace: str) -> list[Json]:
    """Not one that has ended, nor a user's that only bears our labels."""
    return [
        pod
        for pod in await client.list(POD, namespace, SELECTOR)
        if field(pod, "status.phase") not in ("Succeeded", "Failed")
        and any(each["kind"] == "ReplicaSet" for each in entries(pod, "metadata.ownerReferences"))
        and field(pod, "spec.serviceAccountName") == NAME
    ]


async def _successors(client: Client, namespace: str) -> tuple[list[Json], dict[str, str]]:
    """The installation's Leases, and for each component whoever else does its work."""
    running = await find_running(client, Outlook(namespace, rollouts_instance=""))
    own, successors = [], {component: component for component in running}
    for lease in await client.list(LEASE, "", f"app.kubernetes.io/name={NAME}"):
        leader, is_here = Leader.of(lease), Key.of(lease).namespace == namespace
        if seconds_left(lease) > 0 and not (is_here and _OWN_POD.fullmatch(leader.host)):
            successors |= dict.fromkeys(leader.reconciles, f"the Trimtab on {leader.host}")
        elif is_here:
            own.append(lease)
    for deployment in await find_deployments(client):
        if Key.of(deployment).namespace != namespace and number(deployment, "spec.replicas", 1):
            successors |= dict.fromkeys(
                ALL_COMPONENTS, f"the Trimtab in {Key.of(deployment).namespace}"
            )
    return own, successors


async def _warnings(
    client: Client, namespace: str, components: list[Json], *, has_successor: bool
) -> list[Problem]:
    if not components:
        return []
    warnings = []
    if keeper := await find_keeper(client, components[0]):
        cause = f"the {keeper} still declares Trimtab, and may bring it back"
        if keeper.is_helm:
            fix = "run `helm uninstall` too"
        elif has_successor:
            fix = "remove trimtab-components.yaml and its line from Git, and keep gotk-sync.yaml"
        else:
            # A root that prunes itself goes on to prune all that it has delivered.
            fix = "leave Git as it is until the uninstall has ended"
        warnings.append(Problem("install-managed-elsewhere", cause, fix, severity="warning"))
    if stopped := [
        Key.of(each).name
        for each in await client.list(DEPLOYMENT, namespace)
        if component_of(each, (namespace,)) and not number(each, "spec.replicas", 1)
    ]:
        cause = f"nothing will take over, since Flux is scaled to zero ({listing(stopped)})"
        fix = "to go back to Flux, run `trimtab takeover --undo` first"
        warnings.append(Problem("flux-left-stopped", cause, fix, severity="warning"))
    return warnings


def _crd_kept(name: str, cause: str, way: str) -> Problem:
    fix = f"{way}, and run this again"
    return Problem("crd-in-use", f"the CRD {name} stays: {cause}", fix, severity="warning")


def _still_running(left: str, namespace: str) -> Problem:
    return Problem(
        "controller-still-running",
        f"{left} did not end in time, so all else is left in place",
        f"see `kubectl -n {namespace} describe pods -l {SELECTOR}`, and run this again",
    )
