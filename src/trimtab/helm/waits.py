"""Waiting for objects, on the cluster's watches. A wait is a suspended coroutine and no more."""

import asyncio
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing, suppress

from trimtab.api.meta import Json, Ref, finalizers_of
from trimtab.apply.changes import Change
from trimtab.apply.health import Health, HealthRules, State, explain_pod
from trimtab.apply.readiness import (
    POLL_SECONDS,
    QUIET_SECONDS,
    Readiness,
    Subject,
    are_paused,
    borrows_template,
    has_state,
)
from trimtab.apply.sightings import Sightings
from trimtab.apply.waiting import await_served, newly_served
from trimtab.formats.duration import format_duration
from trimtab.formats.loose import entries, field, number, text
from trimtab.helm.activity import ActionOptions, Activity
from trimtab.kube.errors import NO_ANSWER, ApiError
from trimtab.problem import Problem, ProblemError, listing
from trimtab.runtime.targets import Target

SUPERSEDED = "release-superseded"
DEFINITION_SECONDS = 60
# A pod's reason changes without any change to its workload.
EXPLAIN_SECONDS = 15.0

_JOB, _POD = ("batch", "Job"), ("", "Pod")
_LEGACY_KINDS = (
    *("Pod", "Job", "Deployment", "DaemonSet", "StatefulSet", "ReplicaSet"),
    *("Service", "PersistentVolumeClaim", "CustomResourceDefinition", "Rollout"),
)


async def await_health(
    target: Target,
    changes: list[Change],
    options: ActionOptions,
    activity: Activity,
    *,
    yields: bool,
) -> None:
    """One that `yields` ends for a newer wish, unless a Job is still to finish."""
    awaited = [change for change in changes if _is_awaited(change, options)]
    wait = _Wait(target, options.health.assess, options.timeout, activity)
    await wait.for_all(awaited, fail_early=not options.legacy_wait, yields=yields)


async def await_hook(
    target: Target, changes: list[Change], options: ActionOptions, activity: Activity
) -> None:
    """Until its Job or Pod has run to the end. Any other kind is done once it exists."""
    await await_definitions(target, changes, activity)
    awaited = [change for change in changes if change.ref[:2] in (_JOB, _POD)]
    await _Wait(target, _assess_run, options.timeout, activity).for_all(awaited)


async def await_definitions(target: Target, changes: list[Change], activity: Activity) -> None:
    crds = [each for each in changes if each.ref.kind == "CustomResourceDefinition"]
    await _Wait(target, HealthRules().assess, DEFINITION_SECONDS, activity).for_all(crds)
    await await_served(target, newly_served(crds))


async def await_gone(
    target: Target, changes: Iterable[Change], timeout: float, activity: Activity
) -> None:
    """`changes` are the pruner's, where `live` marks an object that has not gone yet."""
    left = {each.ref: (each.resource, each.live) for each in changes if each.resource and each.live}
    deadline = time.monotonic() + timeout
    with closing(Sightings(target.cluster, lambda _: activity.news.set())) as sightings:
        for ref, (resource, live) in left.items():
            sightings.note(resource, ref, live)
        while True:
            activity.news.clear()
            for ref, (resource, seen) in list(left.items()):
                if sightings.has_changed(ref) or not sightings.is_watched(ref):
                    now = await target.client.get(resource, ref.key)
                    sightings.note(resource, ref, now)
                    left[ref] = (resource, now or seen)
                    if now is None or now["metadata"]["uid"] != seen["metadata"]["uid"]:
                        del left[ref]
            if not left:
                return
            held = listing(f"{ref}{_holders(live)}" for ref, (_, live) in left.items())
            if (remaining := deadline - time.monotonic()) <= 0:
                raise ProblemError(
                    Problem(
                        "deletion-timeout",
                        f"timeout after {format_duration(timeout)} waiting for the end of {held}",
                        "see why the controller behind each finalizer does not let go",
                    )
                )
            activity.tell(f"waiting for the end of {held}")
            blind = not all(map(sightings.is_watched, left))
            await _news(activity, min(remaining, POLL_SECONDS) if blind else remaining)


class _Wait:
    def __init__(
        self, target: Target, assess: Callable[[Json], Health], timeout: float, activity: Activity
    ) -> None:
        self._readiness = Readiness(target, assess, activity.news.set)
        self._assess = assess
        self._timeout = timeout
        self._activity = activity

    async def for_all(
        self, changes: list[Change], *, fail_early: bool = True, yields: bool = False
    ) -> None:
        readiness, activity = self._readiness, self._activity
        deadline = time.monotonic() + self._timeout
        explain_at = time.monotonic() + QUIET_SECONDS
        inherited = {each.ref: _inherited_stall(each.live) for each in changes if each.live}
        with closing(readiness):
            for change in changes:
                # Most are healthy as they are written, and their kinds then need no watch.
                live = change.live
                if (
                    live
                    and self._assess(live).state is State.CURRENT
                    and not borrows_template(live)
                ):
                    continue
                vanishes = field(change.live, "spec.ttlSecondsAfterFinished") is not None
                subject = Subject(change.ref, "", change.resource, own=True, may_vanish=vanishes)
                readiness.add(subject, change.live)
            activity.news.clear()
            was_paused = False
            while unhealthy := await self._check(deadline):
                now, is_paused = time.monotonic(), are_paused(unhealthy)
                if is_paused or was_paused:
                    deadline = now + self._timeout
                if is_paused != was_paused:
                    explain_at, was_paused = now, is_paused
                if fail_early and any(_has_failed(each, inherited) for each in unhealthy):
                    headline = "failed early due to stalled resources"
                    raise ProblemError(await readiness.explain(unhealthy, headline))
                if now >= deadline:
                    headline = f"timeout after {format_duration(self._timeout)} waiting for"
                    raise ProblemError(await readiness.explain(unhealthy, headline))
                # It may be a migration, and the next revision would delete it.
                has_job = any(each.ref[:2] == _JOB for each in unhealthy)
                if activity.abandoned or (yields and activity.superseded and not has_job):
                    why = "something else was asked for before this revision was healthy"
                    raise ProblemError(Problem("release-superseded", why))
                if now >= explain_at:
                    activity.tell((await readiness.explain(unhealthy, "waiting for")).message)
                    explain_at = now + EXPLAIN_SECONDS
                poll = readiness.poll_after(unhealthy) or EXPLAIN_SECONDS
                await _news(activity, min(deadline - now, explain_at - now, poll))
        activity.waiting_for = ""

    async def _check(self, deadline: float) -> list[Subject]:
        """A server that is overloaded or restarting says nothing about the objects."""
        while True:
            try:
                return await self._readiness.check()
            except ApiError as error:
                may_pass = error.transient and error.status != NO_ANSWER
                if not may_pass or self._activity.abandoned or time.monotonic() >= deadline:
                    raise
                self._activity.tell(f"waiting for the API server: {error.message}")
            await asyncio.sleep(POLL_SECONDS)


def _inherited_stall(written: Json) -> Json | None:
    """Kubernetes keeps a missed deadline for a moment after the Deployment is put back."""
    is_new = number(written, "metadata.generation") > number(written, "status.observedGeneration")
    return _stall(written) if is_new else None


def _stall(live: Json | None) -> Json | None:
    told = entries(live, "status.conditions")
    return next((each for each in told if each.get("reason") == "ProgressDeadlineExceeded"), None)


def _has_failed(subject: Subject, inherited: Mapping[Ref, Json | None]) -> bool:
    stall = _stall(subject.live)
    return has_state(subject, State.FAILED) and not (stall and stall == inherited.get(subject.ref))


async def _news(activity: Activity, seconds: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await activity.news.wait()
    activity.news.clear()


def _is_awaited(change: Change, options: ActionOptions) -> bool:
    if change.ref[:2] == _JOB:
        return options.wait_for_jobs
    if change.ref[:2] == ("apps", "Deployment") and field(change.live, "spec.paused"):
        return False
    return not options.legacy_wait or change.ref.kind in _LEGACY_KINDS


def _assess_run(live: Json) -> Health:
    if live["kind"] == "Job":
        return HealthRules().assess(live)
    ended = {"Succeeded": State.CURRENT, "Failed": State.FAILED}
    state = ended.get(text(live, "status.phase"), State.IN_PROGRESS)
    return Health(state, explain_pod(live) or "the pod has not finished")


def _holders(live: Json) -> str:
    finalizers = finalizers_of(live)
    return f" (held by {', '.join(finalizers)})" if finalizers else ""
