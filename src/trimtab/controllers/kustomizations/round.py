"""A round is the work on one revision or request, over however many passes. Each of its results
goes once into `status.history`, and success also into an event."""

import time

from trimtab.api.meta import Json
from trimtab.formats.duration import format_duration
from trimtab.formats.timestamp import now
from trimtab.runtime.outcome import Failed, Succeeded
from trimtab.runtime.work import Work

MAX_HISTORY = 5


class Stopwatch:
    """Starts when it is first read."""

    def __init__(self) -> None:
        self._since: float | None = None

    def read(self) -> float:
        moment = time.monotonic()
        self._since = self._since or moment
        return moment - self._since

    def reset(self) -> None:
        self._since = None


class Round:
    def __init__(self) -> None:
        self.prune_wait = Stopwatch()
        self._started = time.monotonic()
        self._reported: str | None = None

    def report(self, work: Work, outcome: Succeeded | Failed, digest: str, interval: float) -> bool:
        """Returns whether the result is news."""
        if outcome.reason == self._reported:
            return False
        self._reported, took = outcome.reason, format_duration(time.monotonic() - self._started)
        entry = {
            "digest": digest,
            "lastReconciledStatus": outcome.reason,
            "lastReconciledDuration": took,
            "metadata": dict(work.event_metadata),
        }
        work.status.set("history", _with_entry(work.status.get("history") or [], entry))
        if isinstance(outcome, Succeeded):
            message = f"Reconciliation finished in {took}, next run in {format_duration(interval)}"
            work.event(outcome.reason, message, metadata={"commit_status": "update"})
        return True


def _with_entry(history: list[Json], entry: Json) -> list[Json]:
    """Newest first, with repeats counted."""

    def is_same(other: Json) -> bool:
        return all(other[name] == entry[name] for name in ("digest", "lastReconciledStatus"))

    earlier, moment = next(filter(is_same, history), {}), now()
    counted = entry | {
        "firstReconciled": earlier.get("firstReconciled", moment),
        "lastReconciled": moment,
        "totalReconciliations": earlier.get("totalReconciliations", 0) + 1,
    }
    return [counted, *(each for each in history if not is_same(each))][:MAX_HISTORY]
