"""A limit on how much runs at once, which the slow cannot exhaust."""

import asyncio
from collections.abc import Callable


class Turns:
    """Work that outlasts `patience` is waiting on someone else's server, and stops counting."""

    def __init__(self, count: int, patience: float) -> None:
        self._free = asyncio.Semaphore(count)
        self._patience = patience

    async def take(self) -> None:
        await self._free.acquire()

    async def start(self) -> Callable[[], None]:
        """Take a turn and begin it."""
        await self.take()
        return self.begin()

    def begin(self) -> Callable[[], None]:
        """Start the clock on a turn that was taken. Returns the function that ends it."""
        ended = False

        def end() -> None:
            nonlocal ended
            if not ended:
                ended = True
                timer.cancel()
                self._free.release()

        timer = asyncio.get_running_loop().call_later(self._patience, end)
        return end
