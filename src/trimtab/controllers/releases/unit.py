"""What the controller remembers of one HelmRelease between passes.

All of it only saves work. The records in the cluster say what has happened.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from trimtab.api.meta import Json, Ref, Resource
from trimtab.api.releases import Snapshot
from trimtab.apply.sightings import Sightings
from trimtab.helm.drift import ReleaseDrift
from trimtab.helm.job import Job
from trimtab.helm.record import ChartName
from trimtab.helm.storage import Head
from trimtab.runtime.cluster import Cluster


@dataclass(frozen=True, slots=True)
class Latest:
    """The newest record, without its bulk."""

    head: Head
    snapshot: Snapshot
    config: Json = field(repr=False)


class Unit:
    def __init__(self, uid: str, wake: Callable[[], None]) -> None:
        self.uid = uid
        self.wake = wake
        self.job: Job | None = None
        # False until the records were searched for an action of ours that the status lacks.
        self.caught_up = False
        self.latest: Latest | None = None
        self.chart_written: object = None
        # Of the artifact with this digest.
        self.chart_name: tuple[str, ChartName] | None = None
        # Values from Secrets, which no message may show.
        self.secrets: frozenset[str] = frozenset()
        self._obstacle: Sightings | None = None
        self.drift: ReleaseDrift | None = None
        self.drift_basis: object = None
        # When all objects are compared again, on the monotonic clock.
        self.drift_due = 0.0
        # The pause between two attempts, and the request that was the last when it began.
        self._pause: tuple[float, str | None] | None = None

    def pause(self, seconds: float, request: str | None) -> None:
        self._pause = (time.monotonic() + seconds, request)

    def end_pause(self) -> None:
        self._pause = None

    def is_asked_anew(self, request: str | None) -> bool:
        return self._pause is None or self._pause[1] != request

    def pause_left(self, request: str | None) -> float:
        if self._pause is None or self.is_asked_anew(request):
            return 0
        return max(self._pause[0] - time.monotonic(), 0)

    def await_arrival(self, cluster: Cluster, resource: Resource, ref: Ref) -> None:
        """Wake once the object exists whose absence has stopped this attempt."""

        def changed(_: Ref) -> None:
            if sightings.has_changed(ref):
                self.wake()

        self._obstacle = sightings = Sightings(cluster, changed)
        sightings.note(resource, ref, None)
        changed(ref)

    def stop_watching(self) -> None:
        if self.drift:
            self.drift.watch.close()
        if self._obstacle:
            self._obstacle.close()
        self.drift = self._obstacle = None
