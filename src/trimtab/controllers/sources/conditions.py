"""The conditions that a source carries beside Ready, under Flux's names."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from trimtab.problem import Problem, ProblemError
from trimtab.runtime.outcome import MAX_BACKOFF_SECONDS, Ended, Failed, Stalled
from trimtab.runtime.status import Status

STORAGE_FAILED = "StorageOperationFailed"
FETCH_FAILED = "FetchFailed"
INCLUDE_UNAVAILABLE = "IncludeUnavailable"
BUILD_FAILED = "BuildFailed"
OUTDATED = "ArtifactOutdated"
IN_STORAGE = "ArtifactInStorage"
VERIFIED = "SourceVerified"

FAILURES = (STORAGE_FAILED, FETCH_FAILED, INCLUDE_UNAVAILABLE, BUILD_FAILED)

# An early retry would only download it all again.
_OVERSIZED = ("source-too-large", "source-too-many-files")

# No retry of a chart repository helps against these: an object must change.
# Each has its reason for Ready.
STALLING = {
    "chart-repository-type": "URLInvalid",
    "http-address-invalid": "URLInvalid",
    "oci-url-invalid": "URLInvalid",
    "oci-provider-unsupported": "InvalidProviderConfiguration",
    "remote-offline": "Failed",
}


class Failures:
    """Ends a pass with its one failure, in the condition for that step as well as in Ready."""

    def __init__(self, status: Status, interval: float) -> None:
        self._status = status
        self._interval = interval

    def stall(self, condition: str, reason: str, problem: Problem) -> NoReturn:
        self._end(condition, Stalled(reason, problem))

    def wait(self, condition: str, reason: str, problem: Problem) -> NoReturn:
        """For another object, whose change will wake this one."""
        self._end(condition, Failed(reason, problem, self._interval, backoff=False, alarming=False))

    def retry(self, condition: str, reason: str, problem: Problem) -> NoReturn:
        if problem.code in _OVERSIZED:
            self._end(condition, Failed(reason, problem, self._interval, backoff=False))
        ceiling = min(self._interval or MAX_BACKOFF_SECONDS, MAX_BACKOFF_SECONDS)
        self._end(condition, Failed(reason, problem, ceiling))

    @contextmanager
    def retrying(self, condition: str, reason: str, context: str = "") -> Iterator[None]:
        try:
            yield
        except ProblemError as error:
            problem = error.problem
            if problem.code == "artifact-storage-failed":
                self.retry(STORAGE_FAILED, "ArchiveOperationFailed", problem)
            self.retry(condition, reason, problem.within(context) if context else problem)

    @contextmanager
    def stalling(self, condition: str, reason: str, context: str = "") -> Iterator[None]:
        """For a step that will fail alike until the spec or the source changes."""
        try:
            yield
        except ProblemError as error:
            problem = error.problem
            self.stall(condition, reason, problem.within(context) if context else problem)

    def _end(self, condition: str, outcome: Failed | Stalled) -> NoReturn:
        self._status.clear(*(other for other in FAILURES if other != condition))
        # SourceVerified is the one that is good when True.
        self._status.mark(condition, condition != VERIFIED, outcome.reason, str(outcome.problem))
        raise Ended(outcome) from None
