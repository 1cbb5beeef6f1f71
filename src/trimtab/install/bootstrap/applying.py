"""Putting a commit's objects on the cluster, as the root Kustomization itself would.

With its field manager and its labels, the controller's first pass finds nothing to change, and
what a later commit drops has no second owner that would keep it alive.
"""

import asyncio
import base64
import copy
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager

from trimtab.api.core import CRD, NAMESPACE, SECRET
from trimtab.api.crds import MANAGER as CRD_MANAGER
from trimtab.api.kustomizations import GROUP, KUSTOMIZATION
from trimtab.api.meta import Json, Key, Ref, Resource
from trimtab.api.sources import GIT_REPOSITORY
from trimtab.apply.applier import Applier
from trimtab.apply.changes import Action, Change
from trimtab.apply.fields import INSTALLER, Takeover, differs
from trimtab.apply.ignore import IgnoreRules
from trimtab.apply.inventory import Inventory
from trimtab.apply.owner import Owner, labelled_owner
from trimtab.apply.planner import Options
from trimtab.apply.waiting import NotYet
from trimtab.install import crds
from trimtab.install.bootstrap.guard import MANAGER, is_held
from trimtab.install.bootstrap.plan import Plan
from trimtab.install.installation import RESOURCES, find_components, get_if_served
from trimtab.kube.client import Client
from trimtab.kube.discovery import Discovery
from trimtab.kube.errors import ApiError
from trimtab.runtime.cluster import Cluster
from trimtab.runtime.targets import Target

_CONTROLLER = "kustomize-controller"
_TAKEOVER = Takeover(exact_managers=(INSTALLER, CRD_MANAGER))
_PAUSE_SECONDS = 0.05


async def add_namespace(client: Client, plan: Plan) -> None:
    """For the Secret, which must be there before the GitRepository."""
    if await client.get(NAMESPACE, Key("", plan.options.key.namespace)) is None:
        await _apply(client, plan, lambda ref: ref.kind == NAMESPACE.kind)


async def write_secret(client: Client, key: Key, changes: Mapping[str, bytes | None]) -> None:
    data = {name: value and base64.b64encode(value).decode() for name, value in changes.items()}
    if await client.get(SECRET, key):
        await client.patch(SECRET, key, {"data": data}, MANAGER)
    else:
        await client.create(SECRET, {"metadata": key._asdict(), "data": data})


@asynccontextmanager
async def holding(client: Client, key: Key) -> AsyncIterator[None]:
    """Suspends the root Kustomization, which would undo our writes while it has the old commit."""
    if await get_if_served(client, KUSTOMIZATION, key):
        await client.apply(KUSTOMIZATION, _stub(key) | {"spec": {"suspend": True}}, MANAGER)
    try:
        yield
    finally:
        await release(client, key)


async def release(client: Client, key: Key) -> None:
    root = await get_if_served(client, KUSTOMIZATION, key)
    if root and is_held(root):
        await client.apply(KUSTOMIZATION, _stub(key), MANAGER)


async def install(client: Client, plan: Plan) -> list[Change]:
    """Returns what has changed."""
    changes = await _apply(client, plan, lambda ref: ref.kind in (NAMESPACE.kind, CRD.kind))
    await _await_served(client, plan.options.key)
    changes += await _apply(client, plan, lambda ref: ref.kind not in (NAMESPACE.kind, CRD.kind))
    wanted = {*plan.build.objects, *map(Ref.of, plan.stand_ins)}
    for live in await find_components(client, plan.options.key.namespace):
        # What an earlier `install` made is in no inventory, so nothing would ever prune it.
        if (ref := Ref.of(live)) not in wanted and not labelled_owner(GROUP, live):
            await client.delete(RESOURCES[ref.kind], ref.key, uid=live["metadata"]["uid"])
            changes.append(Change(ref, Action.DELETED))
    return changes


async def _apply(client: Client, plan: Plan, chosen: Callable[[Ref], bool]) -> list[Change]:
    changes = [await _stand_in(client, obj) for obj in plan.stand_ins if chosen(Ref.of(obj))]
    objects = [obj for obj in plan.delivered if chosen(Ref.of(obj))]
    changes += await _deliver(client, plan, objects)
    return [each for each in changes if each.action in (Action.CREATED, Action.CONFIGURED)]


async def _stand_in(client: Client, obj: Json) -> Change:
    ref = Ref.of(obj)
    is_crd = ref.kind == CRD.kind
    resource = CRD if is_crd else RESOURCES[ref.kind]
    live = await client.get(resource, ref.key)
    written = await client.apply(resource, obj, CRD_MANAGER if is_crd else INSTALLER)
    if live is None:
        return Change(ref, Action.CREATED)
    return Change(ref, Action.CONFIGURED if differs(live, written) else Action.UNCHANGED)


async def _deliver(client: Client, plan: Plan, objects: list[Json]) -> list[Change]:
    key, build = plan.options.key, plan.build
    # Once the controller is at work, it alone writes what has a variable.
    skipped = build.unresolved if await get_if_served(client, KUSTOMIZATION, key) else ()
    options = Options(
        ignore=IgnoreRules(build.spec.ignore),
        takeover=_TAKEOVER,
        skip=lambda obj: Ref.of(obj) in skipped,
    )
    target = Target(Cluster(client, asyncio.create_task), client)
    applier = Applier(target, Owner(GROUP, _CONTROLLER, key), options)
    deadline = asyncio.get_running_loop().time() + plan.options.timeout
    while True:
        try:
            await applier.apply(copy.deepcopy(objects), (), _no_inventory)
        except NotYet:
            if asyncio.get_running_loop().time() > deadline:
                raise
        else:
            return applier.changes


async def _no_inventory(_: Inventory) -> None:
    """The controller lists these objects in its first pass."""


async def _await_served(client: Client, key: Key) -> None:
    """A new CRD answers 404 for a moment, and there is nothing to watch for the end of that."""
    deadline = asyncio.get_running_loop().time() + crds.SERVED_WITHIN_SECONDS
    for resource in (GIT_REPOSITORY, KUSTOMIZATION):
        while not await _is_served(client, resource, key):
            if asyncio.get_running_loop().time() > deadline:
                # The apply will name the kind.
                return
            await asyncio.sleep(_PAUSE_SECONDS)


async def _is_served(client: Client, resource: Resource, key: Key) -> bool:
    try:
        await client.get(resource, key)
    except ApiError as error:
        if error.not_served:
            return False
        raise
    return await Discovery(client).find(resource.api_version, resource.kind) is not None


def _stub(key: Key) -> Json:
    kind = {"apiVersion": KUSTOMIZATION.api_version, "kind": KUSTOMIZATION.kind}
    return {**kind, "metadata": key._asdict()}
