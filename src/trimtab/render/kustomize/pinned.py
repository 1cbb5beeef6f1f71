"""What the shortcuts need to know of the kustomize binary, read once by each process.

They know the pinned version alone. Another may do more with the same input.
"""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import Generic, TypeVar

from trimtab.tools import pins, process

T = TypeVar("T")

_Identity = tuple[Path, int, int] | None


class Knowledge(Generic[T]):
    def __init__(self, read: Callable[[Path], T | None]) -> None:
        self._read = read
        self._known: dict[_Identity, T | None] = {}

    async def of(self, program: Path) -> T | None:
        if (key := _identity(program)) not in self._known:
            pinned = await _is_pinned(program)
            self._known[key] = await asyncio.to_thread(self._read, program) if pinned else None
        return self._known[key]


def _identity(program: Path) -> _Identity:
    try:
        status = program.stat()
    except OSError:
        return None
    return program, status.st_size, status.st_mtime_ns


async def _is_pinned(program: Path) -> bool:
    version = next(each.version for each in pins.PACKAGES if each.name == "kustomize")
    said = await process.run([program, "version"], limits=process.Limits())
    return said.stdout.strip() == f"v{version}".encode()
