"""When a delivery is over.

Kustomizations and releases without `dependsOn` fail until a sibling has brought their namespace or
CRD. So a failure counts only when nothing else is at work, and it has come back from one more try
after the last change anywhere.
"""

from collections.abc import Hashable
from enum import Enum, auto

from trimtab.api.addons.standing import conditions_of, is_addon
from trimtab.api.meta import READY, Json, Ref, condition_of, failure_of
from trimtab.diagnosis.causes import Diagnosis
from trimtab.diagnosis.findings import State
from trimtab.diagnosis.relations import Objects, has_succeeded, revision_of
from trimtab.diagnosis.releases import last_failure
from trimtab.formats.loose import entries, text

# For the API server's caches to take in a new CRD or role.
RETRY_AFTER_SECONDS = 0.3
# How long something slow may hold up the report of a failure that it cannot heal.
PATIENCE_SECONDS = 10

# What a sibling may have brought since.
ARRIVALS = ("kind-unknown", "namespace-not-found")
# What only an edit can mend.
_FINAL = (
    *("yaml-", "kustomization-", "path-", "reference-", "patch-", "manifest-", "pods-failing"),
    *("chart-template-syntax", "values-schema-violated", "remote-offline"),
)


class Step(Enum):
    WAIT = auto()
    RETRY = auto()
    DONE = auto()


class Settling:
    def __init__(self, now: float) -> None:
        self._state: Hashable = None
        self._since = now
        self._retried = False

    def observe(self, state: Hashable, now: float) -> float:
        """Returns for how long `state` has been the same."""
        if state != self._state:
            self._state, self._since, self._retried = state, now, False
        return now - self._since

    def next_step(self, diagnosis: Diagnosis, now: float, *, busy: bool) -> Step:
        """`busy` is whether the engine has a pass to make or to finish."""
        still_for = now - self._since
        if busy or diagnosis.in_state(State.WORKING):
            final = any(each.problem.code.startswith(_FINAL) for each in diagnosis.causes)
            return Step.DONE if final and still_for >= PATIENCE_SECONDS else Step.WAIT
        if self._retried or not diagnosis.causes:
            return Step.DONE
        if still_for < RETRY_AFTER_SECONDS:
            return Step.WAIT
        self._retried = True
        return Step.RETRY


def progress_of(objects: Objects) -> Hashable:
    """Changes with anything that may help another object along, and not with a failed retry."""
    return frozenset((ref, *_marks(obj)) for ref, obj in objects.items())


def _marks(obj: Json) -> tuple[Hashable, ...]:
    identity, failure = (obj["metadata"]["uid"], obj["metadata"]["generation"]), failure_of(obj)
    if is_addon(Ref.of(obj)):
        # Each retry goes from a failure to a wait and back, so only what holds counts.
        held = (each for each in conditions_of(obj) if each.get("status") == "True")
        return (*identity, *(text(each, "type") for each in held))
    if (cause := last_failure(obj)) and not has_succeeded(obj):
        # Unlike a Kustomization's, each retry of a release shows in Ready.
        return (*identity, cause.code, text(obj, "status.lastAttemptedRevision"))
    return (
        *identity,
        (condition_of(obj, READY) or {}).get("reason"),
        failure and failure.code,
        revision_of(obj) or text(obj, "status.lastAttemptedRevision"),
        len(entries(obj, "status.inventory.entries")),
    )
