"""Plays the kubelet, the storage driver and the load balancer, so that workloads turn Ready.

No container runs. Kubernetes' own controllers do the rest: rollouts, Jobs, garbage collection.
"""

import asyncio
import functools
import itertools
import logging
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from typing import NoReturn

from trimtab.api.core import CLAIM, EVENT, NAMESPACE, NODE, POD, SERVICE, STATEFUL_SET
from trimtab.api.meta import Json, Key, Resource, if_unchanged
from trimtab.kube.client import Client, path_of
from trimtab.kube.errors import ApiError
from trimtab.kube.watch import Changed, Listed, watch, whole
from trimtab.sandbox import statuses

MANAGER = "trimtab-sandbox"
_RETRY_SECONDS = 0.5
_AT_ONCE = 8

# Without a node, a DaemonSet would have no pod. It has no address, so nothing can dial it.
_NODE: Json = {
    "apiVersion": "v1",
    "kind": "Node",
    "metadata": {
        "name": "simulated",
        "labels": {
            "kubernetes.io/hostname": "simulated",
            "kubernetes.io/os": "linux",
            "kubernetes.io/arch": "amd64",
        },
    },
    "status": {"conditions": [{"type": "Ready", "status": "True", "reason": "Simulated"}]},
}

Action = Callable[[Client, Json], Awaitable[None]]

log = logging.getLogger(__name__)


async def simulate(client: Client) -> None:
    """Runs until it is cancelled, through restarts of the API server."""
    actions: dict[Resource, Action] = {
        POD: _run_pod,
        CLAIM: functools.partial(_report, CLAIM, statuses.claim_status),
        SERVICE: functools.partial(_report, SERVICE, statuses.service_status),
        STATEFUL_SET: _replace_failing_pods,
        NAMESPACE: _release_namespace,
    }
    async with asyncio.TaskGroup() as group:
        group.create_task(_add_node(client))
        for resource, action in actions.items():
            backlog = _Backlog(client, resource, action)
            group.create_task(backlog.fill())
            group.create_task(backlog.work())


class _Backlog:
    """The latest state of each object of one kind that has changed since we last acted on it."""

    def __init__(self, client: Client, resource: Resource, action: Action) -> None:
        self._client, self._resource, self._action = client, resource, action
        self._objects: dict[Key, Json] = {}
        self._filled = asyncio.Event()

    async def fill(self) -> None:
        async with aclosing(watch(self._client, self._resource, whole)) as events:
            async for event in events:
                if isinstance(event, Listed):
                    self._objects = event.items
                elif isinstance(event, Changed):
                    self._objects.pop(event.key, None)
                    if event.item is not None:
                        self._objects[event.key] = event.item
                self._filled.set()

    async def work(self) -> NoReturn:
        while True:
            await self._filled.wait()
            self._filled.clear()
            while keys := list(itertools.islice(self._objects, _AT_ONCE)):
                batch = [self._objects.pop(key) for key in keys]
                if not all(await asyncio.gather(*map(self._act, batch))):
                    await asyncio.sleep(_RETRY_SECONDS)

    async def _act(self, obj: Json) -> bool:
        try:
            await self._action(self._client, obj)
        except ApiError as error:
            if error.raced:
                return True  # The watch brings the newer state.
            if error.transient:
                self._objects.setdefault(Key.of(obj), obj)
                return False
            log.warning("cannot simulate %s %s: %s", self._resource.kind, Key.of(obj), error)
        return True


async def _add_node(client: Client) -> None:
    while True:
        try:
            await client.create(NODE, _NODE)
            return
        except ApiError as error:
            if error.conflict:
                return
        await asyncio.sleep(_RETRY_SECONDS)


async def _report(
    resource: Resource, decide: Callable[[Json], Json | None], client: Client, obj: Json
) -> None:
    status = decide(obj)
    if status is not None and not statuses.covers(obj.get("status"), status):
        patch = if_unchanged(obj, {"status": status})
        await client.patch(resource, Key.of(obj), patch, MANAGER, subresource="status")
    if resource in (POD, CLAIM) and (event := statuses.warning_about(obj)):
        await client.create(EVENT, event)


async def _run_pod(client: Client, pod: Json) -> None:
    metadata = pod["metadata"]
    if not metadata.get("deletionTimestamp"):
        await _report(POD, statuses.pod_status, client, pod)
    elif metadata.get("deletionGracePeriodSeconds"):
        # Only a pod that names a node waits for a kubelet to confirm its end.
        options = {"gracePeriodSeconds": 0, "preconditions": {"uid": metadata["uid"]}}
        await client.request("DELETE", path_of(POD, Key.of(pod)), body=options)


async def _replace_failing_pods(client: Client, stateful_set: Json) -> None:
    """A StatefulSet's rollout waits for ever on a broken pod, even once its template is mended."""
    metadata, spec, status = (stateful_set[part] for part in ("metadata", "spec", "status"))
    if (
        statuses.asks_to_fail(spec["template"])
        or spec["updateStrategy"].get("type") == "OnDelete"
        or status.get("observedGeneration") != metadata["generation"]
        or status.get("readyReplicas", 0) >= status.get("replicas", 0)
    ):
        return
    outdated = f"controller-revision-hash,controller-revision-hash!={status['updateRevision']}"
    for pod in await client.list(POD, metadata["namespace"], outdated):
        owners = [owner["uid"] for owner in pod["metadata"].get("ownerReferences") or ()]
        if metadata["uid"] in owners and statuses.asks_to_fail(pod):
            await client.delete(POD, Key.of(pod), uid=pod["metadata"]["uid"])


async def _release_namespace(client: Client, namespace: Json) -> None:
    if statuses.held_only_by_discovery(namespace):
        others = [name for name in namespace["spec"]["finalizers"] if name != "kubernetes"]
        path = path_of(NAMESPACE, Key.of(namespace), "finalize")
        await client.request("PUT", path, body={**namespace, "spec": {"finalizers": others}})
