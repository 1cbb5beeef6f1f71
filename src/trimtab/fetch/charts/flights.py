"""Does a piece of work once for all who ask for it at the same time."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, TypeVar
from weakref import WeakValueDictionary

from trimtab.problem import ProblemError

T = TypeVar("T")


class _Flight(Generic[T]):
    def __init__(self) -> None:
        self.lock = asyncio.Lock()
        self.outcome: tuple[T] | ProblemError | None = None


class Flights(Generic[T]):
    """The first caller does the work. If that one is cancelled, the next takes over."""

    def __init__(self) -> None:
        self._flights = WeakValueDictionary[Hashable, _Flight[T]]()

    async def join(self, key: Hashable, work: Callable[[], Awaitable[T]]) -> T:
        flight = self._flights.setdefault(key, _Flight())
        async with flight.lock:
            if flight.outcome is None:
                try:
                    flight.outcome = (await work(),)
                except ProblemError as error:
                    flight.outcome = error
                del self._flights[key]
        if isinstance(flight.outcome, ProblemError):
            raise flight.outcome
        return flight.outcome[0]


class Recent(Generic[T]):
    """As `Flights`, and a result also serves those who ask a little while after."""

    def __init__(
        self, seconds: float, may_keep: Callable[[list[T]], bool] = lambda _: True
    ) -> None:
        """`may_keep` is asked about all that would then be kept."""
        self._seconds, self._may_keep = seconds, may_keep
        self._flights = Flights[T]()
        self._kept: dict[Hashable, T] = {}

    async def get(self, key: Hashable, work: Callable[[], Awaitable[T]]) -> T:
        async def work_and_keep() -> T:
            result = await work()
            if self._may_keep([*self._kept.values(), result]):
                self._kept[key] = result
                asyncio.get_running_loop().call_later(self._seconds, self._kept.pop, key)
            return result

        return self._kept.get(key) or await self._flights.join(key, work_and_keep)
