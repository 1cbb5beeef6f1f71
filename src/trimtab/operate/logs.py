"""The logs of every pod of Flux's Deployments, Trimtab's and upstream's alike.

Any replica may lead or have led, so all are read. A pod's log is followed for as long as the pod
exists, through restarts of its container, and a watch brings in the pods that replace it.
"""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Collection
from contextlib import aclosing, suppress
from datetime import datetime

from trimtab.api.core import DEPLOYMENT, POD
from trimtab.api.meta import DEFAULT_NAMESPACE, Json, Key, labels_of
from trimtab.api.upstream import label_of
from trimtab.formats.loose import entries, field, text
from trimtab.kube.client import Client, path_of
from trimtab.kube.errors import ApiError
from trimtab.operate.changes import follow_changes
from trimtab.operate.log_lines import Cursor, Line, read_line
from trimtab.problem import Problem, ProblemError, listing
from trimtab.runtime.leaders import find_leaders

_PART_OF_FLUX = "app.kubernetes.io/part-of=flux"
_CONTAINER = "manager"
_PAUSE_SECONDS = 1.0
# A stream that breaks after this long was only idle.
_HEALTHY_SECONDS = 30.0
# The first failures in a row are usually those of a container that is just going.
_FAILURES_TO_WARN = 3


class LogClient(Client):
    """Its streams are text: each line comes as `{"line": bytes}`."""

    def _decode(self, answer: bytes) -> Json:
        return {"line": answer}


def is_pod_of(pod: Json, deployments: Collection[str]) -> bool:
    """By its owner, since an upgrade changes labels while the old pods still run."""
    suffix = f"-{labels_of(pod).get('pod-template-hash')}"
    return any(
        owner.get("kind") == "ReplicaSet"
        and text(owner, "name").endswith(suffix)
        and text(owner, "name").removesuffix(suffix) in deployments
        for owner in entries(pod, "metadata.ownerReferences")
    )


def container_of(pod: Json) -> Json:
    """The status of the controller's container. Empty while no node runs the pod."""
    names = [text(each, "name") for each in entries(pod, "spec.containers")]
    name = _CONTAINER if _CONTAINER in names else names[0]
    statuses = entries(pod, "status.containerStatuses") if text(pod, "spec.nodeName") else []
    return next((each for each in statuses if each.get("name") == name), {})


def runs_of(pod: Json) -> list[bool]:
    """The values of `previous` for which the kubelet has a log, oldest first."""
    container = container_of(pod)
    has_ended = field(container, "lastState.terminated") is not None
    if any(field(container, f"state.{each}") is not None for each in ("running", "terminated")):
        return [True, False] if has_ended else [False]
    return [False] if has_ended else []


async def find_home(client: Client, namespace: str) -> str:
    """The usual namespace of the controllers, unless it is `namespace` that has them."""
    for each in dict.fromkeys((DEFAULT_NAMESPACE, namespace)):
        with suppress(ApiError):
            if await client.list(DEPLOYMENT, each, _PART_OF_FLUX):
                return each
    return DEFAULT_NAMESPACE


class Logs:
    def __init__(
        self,
        client: Client,
        streams: LogClient,
        namespace: str,
        since: datetime | int | None,
        warn: Callable[[Problem], None],
    ) -> None:
        """`since` is a time, or a number of seconds by the node's clock."""
        self._client, self._streams, self._namespace = client, streams, namespace
        self._since, self._warn = since, warn
        self._deployments: set[str] = set()
        # By UID.
        self._pods: dict[str, Json] = {}
        self._cursors: dict[str, Cursor] = defaultdict(Cursor)

    async def so_far(self, wanted: Callable[[Line], bool], *, may_wait: bool) -> list[Line]:
        """Each pod's lines in order. With `may_wait`, Deployments without a pod are no fault."""
        deployments = await self._client.list(DEPLOYMENT, self._namespace, _PART_OF_FLUX)
        self._deployments = {Key.of(each).name for each in deployments}
        listed = await self._client.list(POD, self._namespace) if deployments else []
        pods = [pod for pod in listed if is_pod_of(pod, self._deployments)]
        if not any(map(runs_of, pods)):
            problem = await _whereabouts(self._client, self._namespace, self._deployments)
            if not (may_wait and deployments):
                raise ProblemError(problem)
            self._warn(problem)
        found: list[Line] = []
        problems = await asyncio.gather(
            *(
                self._read_all(pod, lambda line: found.extend(filter(wanted, [line])))
                for pod in pods
            )
        )
        failures = list(filter(None, problems))
        has_read = len(failures) < sum(bool(runs_of(pod)) for pod in pods)
        if failures and not has_read and (not may_wait or failures[0].code == "api-forbidden"):
            raise ProblemError(failures[0])
        for problem in failures:
            self._warn(problem)
        return found

    async def follow(self, emit: Callable[[Line], None]) -> None:
        """What comes after `so_far`. Never ends."""
        arrivals: asyncio.Queue[Line] = asyncio.Queue()
        readers: dict[str, asyncio.Task[None]] = {}

        def changed(obj: Json, is_gone: bool) -> None:
            if obj["kind"] == DEPLOYMENT.kind:
                if label_of(obj, "part-of") == "flux":
                    self._deployments.add(Key.of(obj).name)
            elif is_gone:
                self._pods.pop(obj["metadata"]["uid"], None)
            else:
                self._pods[obj["metadata"]["uid"]] = obj
            for uid, pod in self._pods.items():
                is_read = uid in readers and not readers[uid].done()
                if not is_read and is_pod_of(pod, self._deployments):
                    readers[uid] = asyncio.create_task(self._follow_pod(uid, arrivals.put_nowait))

        async def hand_on() -> None:
            # Here and not in a reader, so that a failure to print ends the command.
            while True:
                emit(await arrivals.get())

        scopes = [(each, self._namespace) for each in (DEPLOYMENT, POD)]
        await asyncio.gather(follow_changes(self._client, scopes, changed, self._warn), hand_on())

    async def _follow_pod(self, uid: str, emit: Callable[[Line], None]) -> None:
        """Until its container does not run; the pod's next change starts this again."""
        failures = 0
        while (pod := self._pods.get(uid)) and runs_of(pod):
            problem = await self._read_all(pod, emit, follow=True)
            failures = failures + 1 if problem else 0
            if problem and failures == _FAILURES_TO_WARN:
                self._warn(problem)
            is_running = field(container_of(pod), "state.running") is not None
            if self._pods.get(uid) is pod:
                if not (is_running or problem):
                    return
                await asyncio.sleep(_PAUSE_SECONDS)

    async def _read_all(
        self, pod: Json, emit: Callable[[Line], None], *, follow: bool = False
    ) -> Problem | None:
        for previous in runs_of(pod):
            started = asyncio.get_running_loop().time()
            try:
                await self._read(pod, emit, previous=previous, follow=follow and not previous)
            except ProblemError as error:
                lasted = asyncio.get_running_loop().time() - started > _HEALTHY_SECONDS
                # The node may have cleaned the earlier container away.
                if not previous and not (follow and lasted):
                    return error.problem.within(f"cannot read the log of Pod/{Key.of(pod)}")
        return None

    async def _read(
        self, pod: Json, emit: Callable[[Line], None], *, previous: bool, follow: bool
    ) -> None:
        key, cursor = Key.of(pod), self._cursors[pod["metadata"]["uid"]]
        query = {"container": container_of(pod)["name"], "timestamps": "true"}
        query |= {name: "true" for name, on in (("previous", previous), ("follow", follow)) if on}
        since = cursor.time or self._since
        if isinstance(since, datetime):
            query["sinceTime"] = since.isoformat(timespec="seconds")
        elif since:
            query["sinceSeconds"] = str(since)
        async with aclosing(self._streams.stream(path_of(POD, key, "log"), query)) as lines:
            async for each in lines:
                line = read_line(each["line"], key)
                # A line without a time is the kubelet's own word that it has no such log.
                if (line.has_time or not previous) and cursor.advance(line):
                    emit(line)


async def _whereabouts(client: Client, namespace: str, deployments: Collection[str]) -> Problem:
    """Why there is nothing to read, and where to look instead."""
    elsewhere: list[str] = []
    hosts: list[str] = []
    with suppress(ApiError):
        found = await client.list(DEPLOYMENT, selector=_PART_OF_FLUX)
        elsewhere = sorted({Key.of(each).namespace for each in found} - {namespace})
    with suppress(ApiError):
        hosts = sorted({leader.host for leader in await find_leaders(client)})
    cause = f"namespace {namespace} has no Deployment that is part of Flux"
    fix = "`trimtab run` writes its log to its stderr; `trimtab events` reads the cluster alone"
    if deployments:
        cause = f"no container of {listing(sorted(deployments))} has run on a node"
        fix = f"see why with `trimtab check -n {namespace}`. In the sandbox none does: {fix}"
    if other := next(iter(elsewhere), None):
        fix = f"pass --flux-namespace={other}"
    elif hosts:
        fix = f"read the stderr of the `trimtab run` on {listing(hosts)}, or use `trimtab events`"
    return Problem("logs-not-found", cause, fix)
