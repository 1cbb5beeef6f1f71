"""What a HelmRelease's status keeps besides conditions: history, counters and handled requests."""

import msgspec

from trimtab.api.meta import FORCE_AT, REQUESTED_AT, annotations_of
from trimtab.api.releases import RESET_AT, HelmReleaseSpec, Snapshot
from trimtab.controllers.releases import history
from trimtab.controllers.releases.policy import Policy, policy_of
from trimtab.controllers.releases.recipe import Recipe
from trimtab.runtime.work import Work

_COUNTERS = ("failures", "installFailures", "upgradeFailures")
_FROM_BETA = ("lastAttemptedValuesChecksum", "lastReleaseRevision", "lastAppliedRevision")


class Books:
    def __init__(self, work: Work, spec: HelmReleaseSpec) -> None:
        self._work = work
        self._status = work.status
        self._spec = spec
        self.request = annotations_of(work.obj).get(REQUESTED_AT)

    @property
    def history(self) -> tuple[Snapshot, ...]:
        entries = msgspec.convert(self._status.get("history") or (), tuple[Snapshot, ...])
        return tuple(sorted(entries, key=lambda each: -each.version))

    @property
    def newest(self) -> Snapshot | None:
        return next(iter(self.history), None)

    @property
    def last_action(self) -> str | None:
        return self._status.get("lastAttemptedReleaseAction") or None

    @property
    def policy(self) -> Policy:
        return policy_of(self._spec, self.last_action)

    @property
    def may_have_records(self) -> bool:
        """The inventory is stored before the first record, and the history after it."""
        get = self._status.get
        return bool(get("storageNamespace") and (get("history") or get("inventory")))

    def knows(self, snapshot: Snapshot) -> bool:
        newest = self.newest
        return newest is not None and history.is_same_revision(newest, snapshot)

    def record(self, snapshot: Snapshot) -> None:
        entries = history.extended(self.history, snapshot, self.policy.ignore_test_failures)
        self._status.set("history", msgspec.to_builtins(list(entries)))

    def clear_history(self) -> None:
        self._status.set("history", None)

    def count(self, counter: str) -> int:
        return self._status.get(counter) or 0

    def count_failure(self, *, uses_retry: bool = False) -> None:
        also = [f"{self.last_action}Failures"] if uses_retry and self.last_action else []
        for counter in ("failures", *also):
            self._status.set(counter, self.count(counter) + 1)

    def clear_failures(self) -> None:
        for counter in _COUNTERS:
            self._status.set(counter, None)

    def begin_attempt(self, recipe: Recipe) -> bool:
        """Returns whether this is a fresh start, with all retries to spend."""
        attempt = {
            "lastAttemptedGeneration": self._work.obj["metadata"]["generation"],
            "lastAttemptedRevision": recipe.chart.version,
            "lastAttemptedConfigDigest": recipe.config_digest,
        }
        is_new = any(self._status.get(name) != value for name, value in attempt.items())
        fresh = self._take_request(RESET_AT, "lastHandledResetAt") or is_new
        if fresh:
            self.clear_failures()
        digest = {"lastAttemptedRevisionDigest": recipe.oci_digest or None}
        for name, value in (attempt | digest | dict.fromkeys(_FROM_BETA)).items():
            self._status.set(name, value)
        return fresh

    @property
    def is_forced(self) -> bool:
        token = annotations_of(self._work.obj).get(FORCE_AT)
        is_new = token is not None and token != self._status.get("lastHandledForceAt")
        return is_new and token == self.request

    def spend_force(self) -> None:
        self._take_request(FORCE_AT, "lastHandledForceAt")

    @property
    def post_rendering(self) -> tuple[str, str]:
        """The digests of the post-renderers and the common metadata that the release has."""
        get = self._status.get
        return get("observedPostRenderersDigest") or "", get("observedCommonMetadataDigest") or ""

    def observe_post_rendering(self, recipe: Recipe | None) -> None:
        renderers = recipe and recipe.post_renderers_digest
        self._status.set("observedPostRenderersDigest", renderers or None)
        metadata = recipe and recipe.common_metadata_digest
        self._status.set("observedCommonMetadataDigest", metadata or None)

    def _take_request(self, annotation: str, handled: str) -> bool:
        token = annotations_of(self._work.obj).get(annotation)
        is_new = token is not None and token != self._status.get(handled)
        if is_new:
            self._status.set(handled, token)
        return is_new and token == self.request
