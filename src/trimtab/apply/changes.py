"""What the applier did to each object."""

import asyncio
from collections.abc import Awaitable, Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TypeVar

from trimtab.api.meta import Json, Ref, Resource
from trimtab.problem import Problem, ProblemError

T = TypeVar("T")


class Action(StrEnum):
    CREATED = "created"
    CONFIGURED = "configured"
    UNCHANGED = "unchanged"
    SKIPPED = "skipped"
    DELETED = "deleted"


@dataclass(frozen=True, slots=True)
class Change:
    ref: Ref
    action: Action
    # Where the kind is served, and the object as the server last showed it; where known.
    resource: Resource | None = None
    live: Json | None = field(default=None, repr=False)

    @property
    def wrote(self) -> bool:
        return self.action not in (Action.UNCHANGED, Action.SKIPPED)

    def __str__(self) -> str:
        return f"{self.ref} {self.action}"


class ObjectError(ProblemError):
    """A Problem with one object, so that the caller can find the file that declares it."""

    def __init__(self, ref: Ref, problem: Problem, *, transient: bool = False) -> None:
        super().__init__(problem.about(str(ref)))
        self.ref = ref
        self.transient = transient


async def settle(jobs: Iterable[Awaitable[T]]) -> tuple[list[T], list[ProblemError]]:
    """Run jobs together, all to their end: a write that is left in flight is one we know nothing
    about."""
    done: list[T] = []
    failed: list[ProblemError] = []
    for result in await asyncio.gather(*jobs, return_exceptions=True):
        if isinstance(result, ProblemError):
            failed.append(result)
        elif isinstance(result, BaseException):
            raise result
        else:
            done.append(result)
    return done, failed
