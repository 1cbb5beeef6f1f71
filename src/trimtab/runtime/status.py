"""An object's status as a pass edits it, and the rules of Ready, Reconciling and Stalled."""

from typing import Any

from trimtab.api.meta import READY, RECONCILING, REQUESTED_AT, STALLED, Json, annotations_of
from trimtab.formats.timestamp import now
from trimtab.problem import printable
from trimtab.runtime.outcome import Failed, Outcome, Stalled, Succeeded, Unchanged, Waiting

MAX_MESSAGE = 20_000

_FIRST = (STALLED, RECONCILING, READY)


class Status:
    def __init__(self, obj: Json) -> None:
        self._generation: int = obj["metadata"].get("generation", 0)
        self._request = annotations_of(obj).get(REQUESTED_AT)
        self._stored: Json = obj.get("status") or {}
        self._fields = dict(self._stored)

    def get(self, name: str) -> Any:
        """The value is shared with the store: `set` a new one instead of changing it."""
        return self._fields.get(name)

    def set(self, name: str, value: Any) -> None:
        """None removes the field."""
        if value is None:
            self._fields.pop(name, None)
        else:
            self._fields[name] = value

    def replace(self, fields: Json) -> None:
        self._fields = fields

    def carry_over(self, generation: int) -> None:
        """The pass has changed the spec itself, and what it has found holds for that one too."""
        if carried := [
            each | {"observedGeneration": generation}
            if each.get("observedGeneration") == self._generation
            else each
            for each in self._conditions()
        ]:
            self._fields["conditions"] = carried
        self._generation = generation

    def reset(self) -> None:
        """Also the default `observedGeneration`, which kstatus would take for work to come."""
        self._fields = {}

    def condition(self, type_: str) -> Json | None:
        return next((each for each in self._conditions() if each["type"] == type_), None)

    def mark(self, type_: str, holds: bool | None, reason: str, message: str) -> None:
        status = "Unknown" if holds is None else str(holds)
        before = self.condition(type_) or {}
        since = before["lastTransitionTime"] if before.get("status") == status else now()
        condition = {
            "type": type_,
            "status": status,
            "reason": reason,
            "message": _shortened(printable(message)),
            "lastTransitionTime": since,
            "observedGeneration": self._generation,
        }
        self._fields["conditions"] = sorted([*self._without(type_), condition], key=_rank)

    def clear(self, *types: str) -> None:
        self.set("conditions", self._without(*types) or None)

    def progress(self, message: str) -> None:
        self.clear(STALLED)
        self.mark(RECONCILING, True, "Progressing", message)
        self.mark(READY, None, "Progressing", "Reconciliation in progress")

    def conclude(self, outcome: Outcome) -> None:
        match outcome:
            case Unchanged():
                return
            case Waiting(message):
                # The request is answered with the result, or `flux reconcile` reports the last one.
                self.progress(message)
                return
            case Succeeded(reason, message):
                self.clear(STALLED, RECONCILING)
                self.mark(READY, True, reason, message)
                self.set("observedGeneration", self._generation)
            case Failed(reason, problem):
                self.clear(STALLED)
                self.mark(RECONCILING, True, "ProgressingWithRetry", "Waiting to try again")
                self.mark(READY, False, reason, str(problem))
            case Stalled(reason, problem, attempt):
                self.clear(RECONCILING)
                self.mark(STALLED, True, reason, str(problem))
                reason, problem = attempt or (reason, problem)
                self.mark(READY, False, reason, str(problem))
                self.set("observedGeneration", self._generation)
        if self._request is not None:
            self.set("lastHandledReconcileAt", self._request)

    def patch(self) -> Json:
        """What differs from the stored status, as a merge patch."""
        return merge_patch(self._stored, self._fields)

    def stored(self) -> None:
        self._stored = dict(self._fields)

    def _conditions(self) -> list[Json]:
        return self._fields.get("conditions") or []

    def _without(self, *types: str) -> list[Json]:
        return [each for each in self._conditions() if each["type"] not in types]


def merge_patch(before: Json, after: Json) -> Json:
    patch: Json = dict.fromkeys(before.keys() - after.keys())
    for name, value in after.items():
        if name not in before:
            patch[name] = value
        elif before[name] != value:
            both_maps = isinstance(value, dict) and isinstance(before[name], dict)
            patch[name] = merge_patch(before[name], value) if both_maps else value
    return patch


def _rank(condition: Json) -> tuple[int, str]:
    type_ = condition["type"]
    return (_FIRST.index(type_) if type_ in _FIRST else len(_FIRST), type_)


def _shortened(message: str) -> str:
    # The end has the fix and the code, so the cut goes in the middle.
    half = MAX_MESSAGE // 2
    return message if len(message) <= MAX_MESSAGE else f"{message[:half]} ... {message[-half:]}"
