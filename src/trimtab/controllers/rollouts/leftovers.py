"""Letting go of Services and routes whose Rollout is gone, or no longer names them.

A Rollout has no finalizer, and may be deleted while nothing runs. So the objects are found by their
own marks: once at the start, and again when a Rollout goes or names others.
"""

import asyncio
from collections.abc import Callable
from copy import deepcopy

from trimtab.api.core import DEPLOYMENT, INGRESS, SERVICE
from trimtab.api.fields import decode_spec
from trimtab.api.meta import (
    Json,
    Key,
    Ref,
    Resource,
    annotations_of,
    condition_of,
    controller_of,
    if_unchanged,
    labels_of,
)
from trimtab.api.rollouts.backends import shared_rules
from trimtab.api.rollouts.holds import HELD, Hold, holds_on, spelled
from trimtab.api.rollouts.names import HASH_LABEL, INVALID_SPEC, MANAGED_BY, ROLLOUT
from trimtab.api.rollouts.references import lender_of, route_ref
from trimtab.api.rollouts.rollout import RolloutSpec
from trimtab.api.rollouts.routing import APISIX_ROUTE, GATEWAY_ROUTES
from trimtab.api.rollouts.validity import faults_in
from trimtab.controllers.rollouts.routers.base import set_weights
from trimtab.controllers.rollouts.routers.gateway import strip
from trimtab.controllers.rollouts.routers.nginx import canary_name
from trimtab.controllers.rollouts.visit import FIELD_MANAGER
from trimtab.formats.loose import entries, field, text
from trimtab.kube.client import METADATA_LIST
from trimtab.kube.errors import ApiError
from trimtab.problem import ProblemError
from trimtab.runtime import log
from trimtab.runtime.manager import Manager
from trimtab.runtime.queue import WorkQueue
from trimtab.runtime.status import merge_patch

EVERYWHERE = ""
RETRY_SECONDS = 10

_MARKED = (SERVICE, DEPLOYMENT, INGRESS, APISIX_ROUTE, *GATEWAY_ROUTES)


def still_holds(rollout: Json, obj: Json) -> bool:
    """Also on doubt: a spec that is invalid, or not yet carried out, changes no traffic."""
    is_seen = text(rollout, "status.observedGeneration") == str(rollout["metadata"]["generation"])
    if not is_seen or condition_of(rollout, INVALID_SPEC):
        return True
    try:
        spec = decode_spec(rollout, RolloutSpec)
    except ProblemError:
        return True
    # Argo may have stored that status, for a spec that is beyond us.
    is_refused = any(each.problem.severity == "error" for each in faults_in(rollout, spec))
    return is_refused or _names(rollout, spec, obj)


def _names(rollout: Json, spec: RolloutSpec, obj: Json) -> bool:
    ref, home = Ref.of(obj), Key.of(rollout)
    if ref.kind == SERVICE.kind:
        return any(name == ref.name for _, name in spec.services())
    if ref.kind == DEPLOYMENT.kind:
        return spec.scales_lender_down and lender_of(rollout) == (DEPLOYMENT, ref.key)
    for target in spec.routing.targets() if spec.routing else ():
        named = route_ref(target, home.namespace)
        if named[:3] != ref[:3]:
            continue
        if target.selector and target.selector.matches(labels_of(obj)):
            return True
        copies = [canary_name(home.name, named.name)] if ref.kind == INGRESS.kind else []
        copies += (e.name for e in spec.routing.managed_routes) if spec.routing else ()
        if ref.name in (copies if _is_made_by(home, obj) else [named.name]):
            return True
    return False


def _is_made_by(rollout: Key, obj: Json) -> bool:
    owner = controller_of(obj)
    return (owner.get("kind"), owner.get("name")) == (ROLLOUT.kind, rollout.name)


class Sweeper:
    def __init__(self, manager: Manager, is_ours: Callable[[Json], bool]) -> None:
        self._manager = manager
        self._is_ours = is_ours
        self._client = manager.client
        # Of namespaces.
        self.queue = WorkQueue[str]()
        self.queue.add(EVERYWHERE)

    async def run(self) -> None:
        while True:
            namespace, again = await self.queue.get(), None
            with log.containing_bugs():
                sweeps = (self._sweep(resource, namespace) for resource in _MARKED)
                again = None if all(await asyncio.gather(*sweeps)) else RETRY_SECONDS
            self.queue.done(namespace, again)

    async def _sweep(self, kind: Resource, namespace: str) -> bool:
        """False if it is to be tried again."""
        is_done = True
        try:
            discovery = self._manager.cluster.discovery
            if resource := await discovery.find_any(kind.group, kind.kind, kind.version):
                async for page in self._client.pages(resource, namespace, accept=METADATA_LIST):
                    for each in page["items"]:
                        is_done &= await self._look_at(resource, each)
        except ProblemError as error:
            log.debug(f"cannot list {kind.plural}", error=error)
            return isinstance(error, ApiError) and error.forbidden
        return is_done

    async def _look_at(self, resource: Resource, obj: Json) -> bool:
        key = Key.of(obj)
        holders = [Key(*each.rollout.partition("/")[::2]) for each in holds_on(obj)]
        if resource.kind == SERVICE.kind:
            holders = (
                [Key(key.namespace, name)] if (name := annotations_of(obj).get(MANAGED_BY)) else []
            )
        try:
            for holder in holders:
                rollout = await self._client.get(ROLLOUT, holder)
                if rollout is None or (self._is_ours(rollout) and not still_holds(rollout, obj)):
                    await self._release(resource, obj, holder, rollout)
        except ProblemError as error:
            log.error(f"cannot let go of {resource.ref(key)}", error=error)
            return error.problem.code == "object-name-invalid"
        return True

    async def _release(
        self, resource: Resource, seen: Json, holder: Key, rollout: Json | None
    ) -> None:
        key = Key.of(seen)
        if _is_made_by(holder, seen):
            # Once its owner has gone, that is for the garbage collector.
            if rollout and rollout["metadata"]["uid"] == controller_of(seen)["uid"]:
                await self._client.delete(resource, key, uid=seen["metadata"]["uid"])
        elif live := await self._client.get(resource, key):
            patch = merge_patch(live, _released(deepcopy(live), holder))
            if resource.kind == DEPLOYMENT.kind and rollout and _is_applied(live):
                # Its applier has last sent our count. This is drift to it, so it sends its own.
                patch["spec"] = {"replicas": None}
            await self._client.patch(resource, key, if_unchanged(live, patch), FIELD_MANAGER)
            log.info(f"{resource.ref(key)} is no longer held by the Rollout {holder}")


def _is_applied(deployment: Json) -> bool:
    """Whether a manifest has its count."""
    return any(
        each.get("operation") == "Apply" and field(each, "fieldsV1.f:spec.f:replicas") is not None
        for each in entries(deployment, "metadata.managedFields")
    )


def _released(obj: Json, holder: Key) -> Json:
    annotations = annotations_of(obj)
    if obj["kind"] == SERVICE.kind and annotations.get(MANAGED_BY) == holder.name:
        del annotations[MANAGED_BY]
        obj["spec"].get("selector", {}).pop(HASH_LABEL, None)
    others = []
    for hold in holds_on(obj):
        if hold.rollout != str(holder):
            others.append(hold)
        elif hold.stable:
            _send_home(obj, hold)
    annotations.pop(HELD, None)
    annotations.update({HELD: spelled(others)} if others else {})
    return obj


def _send_home(route: Json, hold: Hold) -> None:
    if route["kind"] != APISIX_ROUTE.kind:
        strip(route, hold)
    for rule in shared_rules(route, hold.stable, hold.canary, hold.only):
        set_weights(route, rule, {hold.stable: 100, hold.canary: 0})
