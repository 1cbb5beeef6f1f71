"""A wait for objects to be healthy, over however many passes, and when to give up on it."""

import time
from collections.abc import Callable, Iterable
from typing import NamedTuple

from trimtab.api.meta import Json
from trimtab.apply.changes import Change
from trimtab.apply.health import Health, State
from trimtab.apply.readiness import Readiness, Subject, are_paused, has_state
from trimtab.formats.duration import format_duration
from trimtab.runtime.outcome import Failed
from trimtab.runtime.targets import Target


class Progress(NamedTuple):
    # Empty once the wait is over.
    unhealthy: list[Subject]
    waited: float
    again_after: float | None = None


class HealthWait:
    def __init__(self, wake: Callable[[], None]) -> None:
        self._wake = wake
        self._readiness: Readiness | None = None
        self._unhealthy_since: float | None = None
        # Once all has been healthy, only `watch` or `reopen` asks again.
        self._open = False

    def watch(
        self,
        target: Target,
        assess: Callable[[Json], Health],
        subjects: Iterable[tuple[Subject, Json | None]],
        *,
        afresh: bool,
    ) -> None:
        """After an apply. Unless `afresh`, a wait that has run out stays run out."""
        readiness = Readiness(target, assess, self._wake)
        for subject, live in subjects:
            readiness.add(subject, live)
        if self._readiness is not None:
            self._readiness.close()
        self._readiness, self._open = readiness, True
        if afresh:
            self._unhealthy_since = None

    def reopen(self) -> None:
        self._open = True

    def close(self) -> None:
        if self._readiness is not None:
            self._readiness.close()
        self._readiness = self._unhealthy_since = None

    async def progress(self, timeout: float) -> Progress | Failed:
        readiness = self._readiness
        unhealthy = await readiness.check() if readiness and self._open else []
        now = time.monotonic()
        waited = now - (self._unhealthy_since or now)
        if not (readiness and unhealthy):
            self._unhealthy_since, self._open = None, False
            return Progress([], waited)
        self._unhealthy_since = self._unhealthy_since or now
        poll = readiness.poll_after(unhealthy)
        if are_paused(unhealthy):
            self._unhealthy_since = None
            return Progress(unhealthy, waited, poll)
        failed = any(has_state(each, State.FAILED) for each in unhealthy)
        if not failed and waited < timeout:
            return Progress(unhealthy, waited, min(timeout - waited, poll or timeout))
        headline = (
            "health check failed early due to stalled resources"
            if failed
            else f"health check failed after {format_duration(timeout)}: timeout waiting for"
        )
        problem = await readiness.explain(unhealthy, headline)
        # Slowly: nothing may ever come of it.
        return Failed("HealthCheckFailed", problem, 15 * (poll or 0), backoff=False)


def own_subject(change: Change, version: str = "") -> tuple[Subject, Json | None]:
    """An object that the waiting unit has just applied."""
    is_job = (change.ref.group, change.ref.kind) == ("batch", "Job")
    expires = (
        is_job and change.live is not None and "ttlSecondsAfterFinished" in change.live["spec"]
    )
    return Subject(change.ref, version, change.resource, own=True, may_vanish=expires), change.live
