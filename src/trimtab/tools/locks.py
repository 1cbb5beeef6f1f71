"""File locks between processes. The kernel releases one however its holder ends."""

import asyncio
import contextlib
import fcntl
import os
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

_POLL_SECONDS = 0.05


@contextlib.contextmanager
def try_lock(path: Path) -> Iterator[bool]:
    """Yields whether the lock was free. It excludes other holders in this process too."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            taken = True
        except BlockingIOError:
            taken = False
        yield taken
    finally:
        os.close(descriptor)


@contextlib.asynccontextmanager
async def locked(path: Path) -> AsyncIterator[None]:
    """It polls, so that the wait can be cancelled."""
    while True:
        with try_lock(path) as taken:
            if taken:
                yield
                return
        await asyncio.sleep(_POLL_SECONDS)
