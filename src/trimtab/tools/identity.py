"""Names a process so that a later one with the same id is never taken for it."""

import asyncio
import contextlib
import os
import signal
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from trimtab.tools import process

_POLL_SECONDS = 0.02
_KILL_SECONDS = 10


@dataclass(frozen=True, slots=True)
class ProcessId:
    pid: int
    started: str

    @classmethod
    async def of(cls, pid: int) -> Self:
        return cls(pid, await _started(pid))

    async def alive(self) -> bool:
        return bool(self.started) and self.started == await _started(self.pid)

    async def end(self, grace_seconds: float = 0) -> None:
        for number, seconds in ((signal.SIGTERM, grace_seconds), (signal.SIGKILL, _KILL_SECONDS)):
            if not await self.alive():
                return
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)
            deadline = time.monotonic() + seconds
            while time.monotonic() < deadline:
                if not await self.alive():
                    return
                await asyncio.sleep(_POLL_SECONDS)


async def _started(pid: int) -> str:
    """When the process started; empty if it has ended, even if nobody has collected it yet."""
    if sys.platform == "linux":
        return _started_on_linux(pid)
    listing = await process.run(
        ["ps", "-o", "state=", "-o", "lstart=", "-p", str(pid)], limits=process.Limits()
    )
    state, _, started = listing.stdout.decode().strip().partition(" ")
    return "" if state.startswith("Z") else started.strip()


def _started_on_linux(pid: int) -> str:
    try:
        # The command's name comes first, in parentheses, and may hold anything.
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].decode().split()
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    except OSError:
        return ""
    state, threads, ticks = fields[0], fields[17], fields[19]
    # The first thread turns zombie while the others still hold the process's files and ports.
    return "" if state in "ZX" and int(threads) <= 1 else f"{boot}/{ticks}"
