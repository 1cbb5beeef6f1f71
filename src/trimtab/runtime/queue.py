"""Keys that need a pass. A key is queued once however often it is added, and never runs twice at
the same time: one that is added while it runs goes round again.

Keys wait in lanes, which are served in turn. So a thousand in one delay those in another by one.
"""

import asyncio
import random
from collections import deque
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)

FIRST_BACKOFF_SECONDS = 0.5
JITTER = 0.1


def backoff(failures: int, ceiling: float) -> float:
    """The pause after that many failures in a row."""
    return min(FIRST_BACKOFF_SECONDS * 2.0 ** min(failures - 1, 32), ceiling)


def interval(seconds: float) -> float | None:
    """The pause that a spec's interval asks for. As in Flux, zero means never."""
    return jittered(seconds) if seconds > 0 else None


def jittered(seconds: float) -> float:
    """Spreads out timers that were set together. It only shortens, so an interval is a bound."""
    return seconds * random.uniform(1 - JITTER, 1)


class WorkQueue(Generic[K]):
    def __init__(self, lane_of: Callable[[K], Hashable] = lambda _: None) -> None:
        self._lane_of = lane_of
        self._lanes: dict[Hashable, deque[K]] = {}
        # Each lane that has a key, once.
        self._ready: asyncio.Queue[Hashable] = asyncio.Queue()
        self._wanted: set[K] = set()
        self._running: set[K] = set()
        self._timers: dict[K, asyncio.TimerHandle] = {}

    @property
    def idle(self) -> bool:
        """Nothing runs or waits to run. Timers may be set."""
        return not self._wanted and not self._running

    @property
    def waiting(self) -> int:
        return len(self._wanted)

    @property
    def running(self) -> int:
        return len(self._running)

    def __contains__(self, key: K) -> bool:
        """It runs or waits to run."""
        return key in self._wanted or key in self._running

    def add(self, key: K) -> None:
        if key not in self._wanted:
            self._wanted.add(key)
            if key not in self._running:
                self._line_up(key)

    async def get(self) -> K:
        lane = await self._ready.get()
        key = self._lanes[lane].popleft()
        if self._lanes[lane]:
            self._ready.put_nowait(lane)
        else:
            del self._lanes[lane]
        self._wanted.remove(key)
        self._running.add(key)
        if timer := self._timers.pop(key, None):
            timer.cancel()
        return key

    def done(self, key: K, again_after: float | None = None) -> None:
        """End a key's pass. Each pass sets its own timer, in place of any earlier one."""
        self._running.remove(key)
        if key in self._wanted:
            self._line_up(key)
        elif again_after is not None:
            self._timers[key] = asyncio.get_running_loop().call_later(again_after, self.add, key)

    def _line_up(self, key: K) -> None:
        if (lane := self._lane_of(key)) not in self._lanes:
            self._lanes[lane] = deque()
            self._ready.put_nowait(lane)
        self._lanes[lane].append(key)
