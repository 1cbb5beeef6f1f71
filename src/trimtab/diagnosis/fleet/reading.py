"""Reading what the grid is made from. No workload cluster is ever contacted."""

import asyncio
from collections.abc import Collection

from trimtab.api.addons import names
from trimtab.api.addons.standing import ADDONS
from trimtab.api.core import CONFIG_MAP, DEPLOYMENT, SECRET
from trimtab.api.leases import LEASE
from trimtab.api.meta import Key, Resource
from trimtab.diagnosis.fleet.sets import holders_of
from trimtab.diagnosis.reader import Reader
from trimtab.diagnosis.scene import EVERYWHERE, Scene
from trimtab.formats.labels import is_subdomain
from trimtab.kube.client import Client
from trimtab.problem import Problem, ProblemError

_BESIDE = (names.CLUSTER, names.BINDING)
_HOLDERS = {each.kind: each for each in (CONFIG_MAP, SECRET)}


async def read_fleet(client: Client, namespace: str) -> Scene:
    reader = Reader(client)
    await asyncio.gather(
        read_addons(reader, {namespace} - {EVERYWHERE}, is_asked=True),
        *(reader.read(each, EVERYWHERE, is_optional=True) for each in (DEPLOYMENT, LEASE)),
    )
    scene = reader.scene()
    if not any(scene.covers(each.ref(Key(namespace, ""))) for each in ADDONS):
        where = f"namespace {namespace}" if namespace else "all namespaces"
        fix = "name a namespace that you may read with -n"
        raise ProblemError(Problem("api-forbidden", f"you may not list add-ons in {where}", fix))
    if not scene.refused and not reader.served & {each.kind for each in (*ADDONS, names.CLUSTER)}:
        cause = "the cluster has the CRDs of neither Clusters nor their add-ons"
        fix = "choose the management cluster with --context, or run `trimtab install`"
        raise ProblemError(Problem("kind-unknown", cause, fix))
    await read_holders(reader, {namespace})
    return reader.scene()


async def read_addons(reader: Reader, namespaces: Collection[str], *, is_asked: bool) -> None:
    """In all namespaces, or for a user who may not do that, in these."""

    async def read(kind: Resource, *, is_optional: bool) -> None:
        if not await reader.read(kind, EVERYWHERE, is_optional=is_optional):
            for namespace in namespaces:
                await reader.read(kind, namespace, is_optional=is_optional)

    await asyncio.gather(*(read(each, is_optional=not is_asked) for each in ADDONS))
    if is_asked or any(map(reader.scene().all_of, ADDONS)):
        await asyncio.gather(*(read(each, is_optional=False) for each in _BESIDE))


async def read_holders(reader: Reader, namespaces: Collection[str]) -> None:
    """The ConfigMaps and Secrets that the sets in these namespaces name."""
    wanted = {
        ref
        for each in reader.scene().all_of(names.CLUSTER_RESOURCE_SET)
        for ref in holders_of(each)
        if {EVERYWHERE, ref.namespace} & set(namespaces)
        if ref.kind in _HOLDERS and is_subdomain(ref.name)
    }
    await asyncio.gather(*(reader.read_one(_HOLDERS[ref.kind], ref.key) for ref in wanted))


def unread_in(scene: Scene, namespace: str) -> list[str]:
    """What the user may not read, and the grid goes without, in words."""
    here = Key(namespace, "")
    kinds = [each.kind for each in (*ADDONS, *_BESIDE) if not scene.covers(each.ref(here))]
    kinds += sorted(
        {
            ref.kind
            for each in scene.all_of(names.CLUSTER_RESOURCE_SET)
            for ref in holders_of(each)
            if namespace in (EVERYWHERE, ref.namespace) and not scene.covers(ref)
        }
    )
    return [f"{kind} objects" for kind in kinds]
