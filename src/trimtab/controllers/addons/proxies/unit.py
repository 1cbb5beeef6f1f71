"""What is remembered of a HelmReleaseProxy. Losing it costs no more than a look and a retry."""

import time
from collections.abc import Hashable
from dataclasses import dataclass, field

from trimtab.api.meta import REQUESTED_AT, Json, annotations_of, is_deleting
from trimtab.helm.job import Job
from trimtab.helm.storage import Head
from trimtab.problem import Problem
from trimtab.runtime.queue import backoff, jittered

# Each try leaves a revision, and may restart pods.
FIRST_TRIES_SKIPPED = 2
MAX_PAUSE_SECONDS = 600


def wish_in(proxy: Json) -> Hashable:
    """Differs once something else is asked for, or the same is asked anew."""
    request = annotations_of(proxy).get(REQUESTED_AT)
    return (proxy["metadata"]["generation"], request, is_deleting(proxy))


@dataclass(frozen=True, slots=True)
class Installed:
    head: Head
    chart: str
    version: str
    values: Json = field(repr=False)


@dataclass(slots=True)
class Unit:
    uid: str
    job: Job | None = None
    # What the last job was started for.
    wish: Hashable = None
    warnings: list[Problem] = field(default_factory=list)
    installed: Installed | None = None
    failure: Problem | None = None
    failures: int = 0
    retry_at: float = 0.0

    def note_result(self, failure: Problem | None) -> None:
        self.failure, self.failures = failure, self.failures + 1 if failure else 0
        pause = backoff(self.failures + FIRST_TRIES_SKIPPED, MAX_PAUSE_SECONDS)
        self.retry_at = time.monotonic() + jittered(pause)

    def pause_left(self, proxy: Json) -> float:
        """Until what has failed may be tried again."""
        if self.wish != wish_in(proxy):
            self.failure, self.failures = None, 0
        return max(self.retry_at - time.monotonic(), 0) if self.failure else 0
