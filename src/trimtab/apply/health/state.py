"""What a health check answers, and the conditions that it reads."""

from enum import Enum
from typing import NamedTuple

from trimtab.api.meta import Json, group_of
from trimtab.formats.loose import entries, text


class State(Enum):
    CURRENT = "Current"
    IN_PROGRESS = "InProgress"
    # It takes its time on purpose, so no timeout runs.
    PAUSED = "Paused"
    FAILED = "Failed"
    TERMINATING = "Terminating"
    NOT_FOUND = "NotFound"
    UNKNOWN = "Unknown"


class Health(NamedTuple):
    state: State
    message: str


class Condition(NamedTuple):
    type: str
    status: str
    reason: str
    message: str

    def __str__(self) -> str:
        """The message alone where there is one, so that a Problem in it can be read back."""
        reason = f" ({self.reason})" if self.reason else ""
        return self.message or f"{self.type} is {self.status}{reason}"


def conditions(obj: Json) -> list[Condition]:
    return [
        Condition(*(text(each, key) for key in Condition._fields))
        for each in entries(obj, "status.conditions")
    ]


def condition(obj: Json, type_: str, *statuses: str) -> Condition | None:
    found = (each for each in conditions(obj) if each.type == type_ and each.status in statuses)
    return next(found, None)


def group_kind(obj: Json) -> tuple[str, str]:
    return group_of(text(obj, "apiVersion")), text(obj, "kind")
