"""What a health check answers, and how it reads a status whose shape nobody promises."""

from enum import Enum
from typing import Any, NamedTuple

from trimtab.api.meta import Json, group_of


class State(Enum):
    CURRENT = "Current"
    IN_PROGRESS = "InProgress"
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


def field(obj: Any, path: str) -> Any:
    for key in path.split("."):
        obj = obj.get(key) if isinstance(obj, dict) else None
    return obj


def number(obj: Json, path: str, default: int = 0) -> int:
    value = field(obj, path)
    return value if type(value) is int else default


def text(obj: Json, path: str) -> str:
    value = field(obj, path)
    return value if isinstance(value, str) else ""


def entries(obj: Json, path: str) -> list[Json]:
    value = field(obj, path)
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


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
