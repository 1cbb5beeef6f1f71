"""Puts a package's programs into the cache, each one whole or not at all.

The work is done in a staging folder, under a lock, and ends with a rename. An interrupted run
leaves only that folder, which the next run clears.
"""

import asyncio
import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from trimtab.problem import Problem, ProblemError
from trimtab.tools import process
from trimtab.tools.download import download
from trimtab.tools.locks import locked
from trimtab.tools.pins import Package
from trimtab.tools.progress import reporting

_ATTEMPTS = 3
_STAGING = ".staging-"

# In a process of its own, because it takes seconds and a thread could not be interrupted.
_EXTRACT = "import sys; from rattler.package_streaming import extract; extract(*sys.argv[1:])"


async def install(package: Package, folder: Path, announce: Callable[[str], None] | None) -> None:
    for attempt in range(1, _ATTEMPTS + 1):
        try:
            await _install(package, folder, announce)
            return
        except OSError as error:
            cache_was_deleted = isinstance(error, FileNotFoundError)
            if not cache_was_deleted or attempt == _ATTEMPTS:
                raise _unwritable(package, folder, error.strerror or str(error)) from None


async def _install(package: Package, folder: Path, announce: Callable[[str], None] | None) -> None:
    os.makedirs(folder, exist_ok=True)
    async with locked(folder / ".lock"):
        if _complete(package, folder):
            return
        staging = await asyncio.to_thread(_fresh_staging, folder)
        try:
            archive, unpacked = staging / package.filename, staging / "unpacked"
            with reporting(package, announce) as show:
                await download(package, archive, show)
                await _extract(package, archive, unpacked)
            await asyncio.to_thread(_publish, package, unpacked, folder)
        finally:
            shutil.rmtree(staging, ignore_errors=True)


def _complete(package: Package, folder: Path) -> bool:
    return all((folder / name).is_file() for name in package.programs)


def _fresh_staging(folder: Path) -> Path:
    for abandoned in folder.glob(f"{_STAGING}*"):
        shutil.rmtree(abandoned, ignore_errors=True)
    return Path(tempfile.mkdtemp(prefix=_STAGING, dir=folder))


async def _extract(package: Package, archive: Path, destination: Path) -> None:
    done = await process.run(
        [sys.executable, "-P", "-c", _EXTRACT, archive, destination],
        limits=process.Limits(seconds=600),
        env=process.inherited(["PYTHON*", "HOME", "LD_LIBRARY_PATH"]),
    )
    if done.returncode != 0:
        os.stat(archive)  # Tells a deleted cache from a full one.
        cause = done.stderr.strip().rpartition("\n")[2] or f"exit status {done.returncode}"
        raise _unwritable(package, archive.parent.parent, cause)


def _publish(package: Package, unpacked: Path, folder: Path) -> None:
    for name in package.programs:
        program = unpacked / "bin" / name
        program.chmod(0o755)
        with program.open("rb") as file:
            os.fsync(file.fileno())
        program.replace(folder / name)


def _unwritable(package: Package, folder: Path, cause: str) -> ProblemError:
    return ProblemError(
        Problem(
            "cache-unwritable",
            f"{package.name} could not be stored in {folder}: {cause}",
            "free some space there, or set TRIMTAB_CACHE_DIR to a folder that you can write to",
        )
    )
