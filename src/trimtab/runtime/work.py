"""One pass over one object: all that a reconciler reads, follows, reports and stores."""

import socket
import time
from collections.abc import Mapping

from trimtab.api.core import CONFIG_MAP, SECRET, SERVICE_ACCOUNT, secret_data
from trimtab.api.events import ANNOTATION_PREFIX, COMMIT_ANNOTATION, ERROR, INFO, Event, Involved
from trimtab.api.meta import (
    WARNING,
    Json,
    Key,
    Resource,
    annotations_of,
    finalizer_patch,
    if_unchanged,
)
from trimtab.api.served import SERVED_KINDS
from trimtab.formats.timestamp import now
from trimtab.problem import Problem, ProblemError, printable
from trimtab.runtime import log
from trimtab.runtime.cluster import Labelled
from trimtab.runtime.events import MAX_MESSAGE
from trimtab.runtime.index import Follower, Topic
from trimtab.runtime.manager import Manager, Stored
from trimtab.runtime.status import Status
from trimtab.runtime.store import Store

MAX_WARNINGS_SHOWN = 20

_WITHOUT_STATUS = {each.resource for each in SERVED_KINDS if each.status is None}
_WITHOUT_SUBRESOURCE = {each.resource for each in SERVED_KINDS if not each.has_status_subresource}


class Work:
    def __init__(
        self,
        manager: Manager,
        store: Store[Json],
        obj: Json,
        follower: Follower,
        *,
        component: str,
        field_manager: str,
    ) -> None:
        self.obj = obj
        self.key = Key.of(obj)
        self.ref = store.resource.ref(self.key)
        self.status = Status(obj)
        # These go into the Warning condition, and each new one into an event.
        self.warnings: list[Problem] = []
        # Goes onto each event, under the kind's API group; `revision`, for one.
        self.event_metadata: dict[str, str] = {}
        self.topics: set[Topic] = set()
        self.topics_until_ready: set[Topic] = set()
        self.look_again_in: float | None = None
        self._manager = manager
        self._store = store
        self._follower = follower
        self._component = component
        self._field_manager = field_manager

    def follow(self, topic: Topic, *, until_ready: bool = False) -> None:
        """Wake this object on `topic`, until a later pass does not ask for it."""
        (self.topics_until_ready if until_ready else self.topics).add(topic)
        self._follower.follow(topic)

    def wake_at(self, moment: float | None) -> None:
        """Ask for a pass by then, on the monotonic clock, whatever this one's outcome."""
        if moment is not None:
            pause = max(moment - time.monotonic(), 0)
            self.look_again_in = min(
                pause, pause if self.look_again_in is None else self.look_again_in
            )

    async def lookup(self, resource: Resource, key: Key, topic: Topic = None) -> Json | None:
        """Another object, from the shared store. Wakes on `topic`, or on any change to it."""
        self.follow(topic or Stored(resource.ref(key)))
        store = self._manager.store(resource)
        await store.listed()
        return store.get(key)

    async def find_config(self, resource: Resource, key: Key) -> Json | None:
        """A Secret or ConfigMap, read as the controller.

        A change to it wakes this object while that is not Ready, and always when it has the
        watch label.
        """
        self.follow(resource.ref(key), until_ready=True)
        self.follow(Labelled(resource.ref(key)))
        await self._manager.cluster.hold(resource, self._manager).tried.wait()
        return await self._manager.client.get(resource, key)

    async def secret(self, name: str) -> dict[str, bytes]:
        """The data of a Secret in this object's namespace."""
        return secret_data(await self._config(SECRET, name))

    async def config_map(self, name: str) -> dict[str, str]:
        return (await self._config(CONFIG_MAP, name)).get("data") or {}

    async def service_account(self, name: str) -> Json:
        return await self._config(SERVICE_ACCOUNT, name)

    def event(
        self,
        reason: str,
        message: str,
        *,
        warning: bool = False,
        metadata: Mapping[str, str] | None = None,
    ) -> None:
        """Goes to the log, and to Alerts. A warning is a failure, and fails a commit status."""
        annotations = self._record(reason, message, metadata or {}, warning=warning)
        self._announce(ERROR if warning else INFO, reason, message, annotations)

    def advise(self, reason: str, message: str) -> None:
        """A Warning event that is no failure: Alerts get it as info, and no commit status does."""
        annotations = self._record(reason, message, {}, warning=True)
        annotations.pop(COMMIT_ANNOTATION, None)
        self._announce(INFO, reason, message, annotations)

    def trace(self, reason: str, message: str) -> None:
        """An event of routine, which no Alert gets."""
        self._record(reason, message, {}, warning=False)

    def report_warnings(self) -> None:
        known = (self.status.condition(WARNING) or {}).get("message", "")
        lines = [str(each) for each in self.warnings[:MAX_WARNINGS_SHOWN]]
        for line, problem in zip(lines, self.warnings, strict=False):
            if line not in known:
                self.advise(reason_for(problem), line)
        if more := len(self.warnings) - len(lines):
            lines.append(f"and {more} more")
        if lines:
            self.status.mark(WARNING, True, reason_for(self.warnings[0]), "\n".join(lines))
        else:
            self.status.clear(WARNING)

    async def save(self, *, unless_changed: bool = False) -> None:
        """Store the status as it stands, if it differs.

        `unless_changed` is for a status that users write to as well.
        """
        resource = self._store.resource
        if resource not in _WITHOUT_STATUS and (patch := self.status.patch()):
            # The UID keeps this status off a new object of the same name.
            guards = ("uid", "resourceVersion") if unless_changed else ("uid",)
            metadata = {name: self.obj["metadata"][name] for name in guards}
            subresource = "" if resource in _WITHOUT_SUBRESOURCE else "status"
            await self._patch({"metadata": metadata, "status": patch}, subresource)
            self.status.stored()

    async def annotate(self, annotations: Mapping[str, str]) -> None:
        """Only the object as it was read, which `obj` then still stands for."""
        if not annotations.items() <= annotations_of(self.obj).items():
            patch = {"metadata": {"annotations": annotations}}
            self.obj = await self._patch(if_unchanged(self.obj, patch))

    async def change(self, patch: Json, manager: str) -> None:
        """`obj` and the status then stand for the result, so `patch` must name its version."""
        self.obj = await self._patch(patch, manager=manager)
        self.status.carry_over(self.obj["metadata"]["generation"])

    async def set_finalizer(self, finalizer: str, wanted: bool) -> None:
        if patch := finalizer_patch(self.obj, [finalizer], [finalizer] if wanted else []):
            await self._patch(patch)

    def _record(
        self, reason: str, message: str, metadata: Mapping[str, str], *, warning: bool
    ) -> dict[str, str]:
        """Returns the event's annotations."""
        fields = {**self.event_metadata, **metadata}
        (log.error if warning else log.info)(message, reason=reason, **fields)
        own = annotations_of(self.obj).items()
        annotations = {name: value for name, value in own if name.startswith(ANNOTATION_PREFIX)}
        annotations |= {f"{self.ref.group}/{name}": value for name, value in fields.items()}
        self._manager.events.record(
            self.obj, self._component, reason, message, warning=warning, annotations=annotations
        )
        return annotations

    def _announce(self, severity: str, reason: str, message: str, metadata: dict[str, str]) -> None:
        involved = Involved(
            kind=self.ref.kind,
            namespace=self.key.namespace,
            name=self.key.name,
            uid=self.obj["metadata"]["uid"],
            api_version=self._store.resource.api_version,
            resource_version=self.obj["metadata"]["resourceVersion"],
        )
        event = Event(
            involved_object=involved,
            severity=severity,
            timestamp=now(),
            message=printable(message[:MAX_MESSAGE]),
            reason=reason,
            metadata={name: printable(value) for name, value in metadata.items()},
            reporting_controller=self._component,
            reporting_instance=socket.gethostname(),
        )
        self._manager.events.announce(event)

    async def _patch(self, patch: Json, subresource: str = "", manager: str = "") -> Json:
        written = await self._manager.client.patch(
            self._store.resource,
            self.key,
            patch,
            manager or self._field_manager,
            subresource=subresource,
        )
        self._store.absorb(written)
        return written

    async def _config(self, resource: Resource, name: str) -> Json:
        key = Key(self.key.namespace, name)
        found = await self.find_config(resource, key)
        if found is None:
            raise ProblemError(config_missing(resource, key))
        return found


def config_missing(resource: Resource, key: Key) -> Problem:
    return Problem(
        "config-not-found",
        f"{resource.kind} '{key}' not found",
        f"create it in namespace {key.namespace}, or correct the name",
    )


def reason_for(problem: Problem) -> str:
    """A code in the spelling of a condition's reason."""
    return problem.code.title().replace("-", "")
