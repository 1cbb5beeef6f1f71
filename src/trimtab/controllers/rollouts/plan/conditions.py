"""Conditions as Argo's kinds have them: with the time of their last update, and no generation."""

from trimtab.api.meta import Json
from trimtab.formats.loose import entries, text
from trimtab.formats.timestamp import from_epoch


class Conditions:
    def __init__(self, status: Json, moment: float) -> None:
        self._by_type = {text(each, "type"): each for each in entries(status, "conditions")}
        self._moment = from_epoch(moment)

    def get(self, type_: str) -> Json:
        """Empty if there is none."""
        return self._by_type.get(type_, {})

    def mark(
        self, type_: str, holds: bool | None, reason: str, message: str, *, anew: bool = False
    ) -> None:
        """`anew` counts as an update even where nothing differs."""
        status = "Unknown" if holds is None else str(holds)
        before = self.get(type_)
        told = {"type": type_, "status": status, "reason": reason, "message": message}
        if anew or not told.items() <= before.items():
            since = before.get("lastTransitionTime") if before.get("status") == status else None
            times = {"lastUpdateTime": self._moment, "lastTransitionTime": since or self._moment}
            self._by_type[type_] = told | times

    def remove(self, type_: str) -> None:
        self._by_type.pop(type_, None)

    def listed(self) -> list[Json]:
        return list(self._by_type.values())
