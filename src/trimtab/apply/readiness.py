"""Waiting for a set of objects to be healthy, without holding anything but their last verdicts."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from trimtab.api.core import POD
from trimtab.api.meta import PENDING_CODES, Json, Ref, Resource
from trimtab.api.rollouts.holds import is_rollout
from trimtab.api.rollouts.references import lender_of
from trimtab.apply.changes import settle
from trimtab.apply.health import (
    Health,
    State,
    explain_pod,
    fails_with_pod,
    pod_selector,
)
from trimtab.apply.health.rollouts import PAUSE_MARK
from trimtab.apply.order import RUN_ONCE
from trimtab.apply.sightings import Sightings
from trimtab.formats.loose import number, text
from trimtab.kube.client import Client
from trimtab.kube.errors import ApiError
from trimtab.problem import Problem, ProblemError
from trimtab.runtime.targets import Target

# Most waits end sooner than this, and are not worth a status of their own.
QUIET_SECONDS = 2.0
# For what no watch tells: a kind that cannot be watched or is not served yet, or a pod's fate.
POLL_SECONDS = 2.0
MAX_NAMED = 10
# Two objects that wait for each other would otherwise quote each other without end.
MAX_QUOTED = 1500

_JUDGED_BY_PODS = {("apps", "StatefulSet"), ("apps", "ReplicaSet"), ("", "Pod")}


@dataclass(slots=True)
class Subject:
    ref: Ref
    version: str = ""
    resource: Resource | None = None
    # Applied by the unit that waits for it.
    own: bool = False
    # A Job that deletes itself when it is done, or that was seen to be done.
    may_vanish: bool = False
    health: Health | None = None
    # While it is unhealthy: the object itself, to find its pods.
    live: Json | None = field(default=None, repr=False)


class Readiness:
    def __init__(
        self, target: Target, assess: Callable[[Json], Health], wake: Callable[[], None]
    ) -> None:
        self._target = target
        self._assess = assess
        self._wake = wake
        self._subjects: dict[Ref, Subject] = {}
        self._sightings = Sightings(target.cluster, self._changed)
        self._waiting = False

    def __bool__(self) -> bool:
        return bool(self._subjects)

    def add(self, subject: Subject, live: Json | None = None) -> None:
        """`live` is the object if the caller has just seen it."""
        self._subjects[subject.ref] = subject
        if live and not borrows_template(live):
            self._judge(subject, live)

    def doubt(self, which: Callable[[Ref], bool]) -> None:
        """Have these read and judged again, changed or not."""
        for subject in self._subjects.values():
            if which(subject.ref):
                subject.health = None

    def close(self) -> None:
        self._sightings.close()

    async def check(self) -> list[Subject]:
        """Those that are not healthy. While there are any, a change to a subject wakes the unit."""
        _, errors = await settle(map(self._read, filter(self._is_stale, self._subjects.values())))
        if errors:
            raise errors[0]
        unhealthy = [each for each in self._subjects.values() if not has_state(each, State.CURRENT)]
        self._waiting = bool(unhealthy)
        for subject in unhealthy:
            # The watch may have run ahead of the answer.
            if subject.health and subject.health.state is not State.NOT_FOUND:
                self._changed(subject.ref)
        return unhealthy

    def poll_after(self, unhealthy: Iterable[Subject]) -> float | None:
        blind = any(self._is_blind(each) for each in unhealthy)
        return POLL_SECONDS if blind else None

    async def explain(self, unhealthy: list[Subject], headline: str) -> Problem:
        """Name each object with its state, and carry up the cause behind the first."""
        unhealthy = sorted(unhealthy, key=lambda each: not has_state(each, State.FAILED))
        lines, root = [], None
        for subject in unhealthy[:MAX_NAMED]:
            state, why = subject.health or Health(State.UNKNOWN, "it was not read")
            if cause := Problem.parse(why):
                # That something is still at work is no cause of a failure.
                root = root or (None if cause.code in PENDING_CODES else cause)
                why = cause.message
            if pod := await self._explain_pods(subject):
                why = f"{why}; {pod}"
            lines.append(f"{subject.ref} status: '{state.value}': {why[:MAX_QUOTED]}")
        if more := len(unhealthy) - len(lines):
            lines.append(f"and {more} more")
        first = unhealthy[0].ref
        where = f" -n {first.namespace}" if first.namespace else ""
        fix = f"see `kubectl describe {first.kind.lower()} {first.name}{where}`"
        message = f"{headline}: [{', '.join(lines)}]"
        if root:
            return replace(root, message=message)
        return Problem("health-check-failed", message, fix, object=str(first))

    def _is_blind(self, subject: Subject) -> bool:
        unreadable = has_state(subject, State.UNKNOWN)
        return unreadable or _turns_on_pods(subject) or not self._sightings.is_watched(subject.ref)

    def _is_stale(self, subject: Subject) -> bool:
        # An object that was added with its verdict is fresh, even before its watch has started.
        return (
            subject.health is None
            or self._sightings.has_changed(subject.ref)
            or (self._waiting and self._is_blind(subject))
        )

    async def _read(self, subject: Subject) -> None:
        ref, discovery = subject.ref, self._target.cluster.discovery
        if subject.resource is None:
            subject.resource = await discovery.find_any(ref.group, ref.kind, subject.version)
        if subject.resource is None:
            subject.health = Health(State.UNKNOWN, f"the cluster does not serve {ref.kind}")
            return
        if not subject.resource.namespaced:
            subject.ref = ref._replace(namespace="")
        try:
            self._judge(subject, live := await self._target.client.get(subject.resource, ref.key))
            if live and await lags_its_workload(self._target.client, live):
                subject.health = Health(
                    State.IN_PROGRESS, "it has yet to see its workload's change"
                )
            if (live := subject.live) and _turns_on_pods(subject):
                crashing = any(fails_with_pod(live, pod) for pod in await self._pods(subject))
                if crashing and subject.health:
                    subject.health = subject.health._replace(state=State.FAILED)
        except ApiError as error:
            if error.transient:
                raise
            subject.health = Health(State.UNKNOWN, error.message)

    def _judge(self, subject: Subject, live: Json | None) -> None:
        subject.live = None
        if subject.resource:
            self._sightings.note(subject.resource, subject.ref, live)
        if live:
            subject.health = self._assess(live)
            healthy = subject.health.state is State.CURRENT
            subject.live = None if healthy else live
            subject.may_vanish |= healthy and subject.own and _has_finished(subject.ref, live)
        elif subject.may_vanish:
            subject.health = Health(State.CURRENT, "it has finished and was cleaned up")
        else:
            subject.health = Health(State.NOT_FOUND, "it does not exist")

    async def _pods(self, subject: Subject) -> list[Json]:
        if not (selector := subject.live and pod_selector(subject.live)):
            return []
        try:
            return await self._target.client.list(POD, subject.ref.namespace, selector)
        except ProblemError:
            # An account may manage workloads and not be allowed to see pods.
            return []

    async def _explain_pods(self, subject: Subject) -> str | None:
        reasons = ((pod["metadata"]["name"], explain_pod(pod)) for pod in await self._pods(subject))
        return next((f"pod {name}: {why}" for name, why in reasons if why), None)

    def _changed(self, ref: Ref) -> None:
        if self._waiting and self._sightings.has_changed(ref):
            self._wake()


def has_state(subject: Subject, state: State) -> bool:
    return subject.health is not None and subject.health.state is state


def are_paused(unhealthy: list[Subject]) -> bool:
    return all(has_state(each, State.PAUSED) for each in unhealthy)


def described(subject: Subject) -> str:
    """For the message of a wait. A pause is told, so that it reaches those that wait in turn."""
    if subject.health and subject.health.state is State.PAUSED:
        return f"{subject.ref}{PAUSE_MARK}: {subject.health.message[-MAX_QUOTED:]}"
    return str(subject.ref)


def borrows_template(live: Json) -> bool:
    return is_rollout(live) and lender_of(live) is not None


async def lags_its_workload(client: Client, live: Json) -> bool:
    """A Rollout's own generation stays the same when the template that it borrows changes."""
    if not (is_rollout(live) and (lender := lender_of(live))):
        return False
    try:
        workload = await client.get(*lender)
    except ApiError as error:
        if error.forbidden:
            return False
        raise
    seen = text(live, "status.workloadObservedGeneration")
    return workload is not None and seen != str(number(workload, "metadata.generation"))


def _has_finished(ref: Ref, live: Json) -> bool:
    ended = text(live, "status.completionTime") or text(live, "status.phase") == "Succeeded"
    return ref[:2] in RUN_ONCE and bool(ended)


def _turns_on_pods(subject: Subject) -> bool:
    """Its verdict can change with a pod's state, or with time, while the object stays the same."""
    return subject.live is not None and subject.ref[:2] in _JUDGED_BY_PODS
