"""Starts and stops a sandbox that outlives the command."""

import asyncio
import sys
import time
from collections.abc import Callable, Sequence

import msgspec

from trimtab.api.meta import Key
from trimtab.problem import Problem, ProblemError, listing
from trimtab.sandbox.components import PROGRAMS, START_SECONDS, telling_line
from trimtab.sandbox.folder import OWNER, Folder
from trimtab.sandbox.workloads import with_former
from trimtab.tools import binaries, process
from trimtab.tools.daemon import detach
from trimtab.tools.identity import ProcessId
from trimtab.tools.locks import locked

_POLL_SECONDS = 0.03
_GRACE_SECONDS = 10
_SUPERVISOR = "supervisor"
_SUPERVISOR_VARIABLES = ("TRIMTAB_*", "PYTHON*", "HOME", "XDG_CACHE_HOME", "LD_LIBRARY_PATH")


async def fetch_programs(folder: Folder) -> None:
    """Before `start`: here the user sees the progress, and nothing is written yet."""
    with folder.reporting_errors():
        if not await _running(folder):
            await binaries.ensure_all(PROGRAMS)


async def start(folder: Folder, asked: Sequence[Key], tell: Callable[[str], None]) -> bool:
    """Returns once the sandbox is usable: True if this call started it."""
    with folder.reporting_errors():
        folder.prepare()
        async with locked(folder.command_lock):
            await _settled(folder)
            workloads = with_former(folder, asked)
            if await _running(folder):
                await _require_running(folder, workloads)
                for each in (folder, *(folder.workload(key.name) for key in workloads)):
                    each.restore_kubeconfig()
                return False
            await _start_supervisor(folder, workloads, tell)
            return True


async def stop(folder: Folder) -> bool:
    """Returns once its processes are gone: True if there were any."""
    with folder.reporting_errors():
        if not folder.state.is_dir():
            return False
        async with locked(folder.command_lock):
            workloads = [folder.workload(each.name) for each in folder.read_workloads()]
            return any([await _end_all(e) for e in (folder, *workloads) if e.state.is_dir()])


async def _running(folder: Folder) -> bool:
    if not folder.state.is_dir():
        return False
    record = folder.read_record()
    return record.ready and all([await each.alive() for each in record.processes.values()])


async def _require_running(folder: Folder, workloads: Sequence[Key]) -> None:
    if absent := [key.name for key in workloads if not await _running(folder.workload(key.name))]:
        raise ProblemError(
            Problem(
                "sandbox-already-running",
                f"the sandbox in {folder.directory} is running without {listing(absent)}",
                f"run `trimtab sandbox stop --dir {folder.directory}`, which keeps its data,"
                " and start again",
            )
        )


async def _settled(folder: Folder) -> None:
    """Wait for a sandbox that is on its way up or down."""
    deadline = time.monotonic() + START_SECONDS
    while time.monotonic() < deadline and not await _running(folder):
        owner = folder.read_record().processes.get(OWNER)
        if owner is None or not await owner.alive():
            return
        await asyncio.sleep(_POLL_SECONDS)


async def _start_supervisor(
    folder: Folder, workloads: Sequence[Key], tell: Callable[[str], None]
) -> None:
    folder.failure.unlink(missing_ok=True)
    program = [sys.executable, "-P", "-m", "trimtab.sandbox.supervisor"]
    supervisor = detach(
        [*program, folder.directory, *map(str, workloads)],
        log=folder.log(_SUPERVISOR),
        env=process.inherited(_SUPERVISOR_VARIABLES),
    )
    identity = await ProcessId.of(supervisor.pid)
    try:
        while not await _running(folder):
            if supervisor.poll() is not None:
                raise ProblemError(_failure(folder))
            started = folder.read_record().processes
            # Until the supervisor has claimed the folder, the record is that of an earlier one.
            if started.get(OWNER) == identity and len(started) > 1:
                tell(f"waiting for {list(started)[-1]}")
            await asyncio.sleep(_POLL_SECONDS)
    except asyncio.CancelledError:
        await identity.end(_GRACE_SECONDS)
        raise


def _failure(folder: Folder) -> Problem:
    try:
        return msgspec.json.decode(folder.failure.read_bytes(), type=Problem)
    except (FileNotFoundError, msgspec.DecodeError):
        log = folder.log(_SUPERVISOR)
        return Problem(
            "sandbox-component-failed",
            f"the sandbox's supervisor ended: {telling_line(log.read_text(errors='replace'))}",
            f"read {log}, and start again",
        )


async def _end_all(folder: Folder) -> bool:
    processes = folder.read_record().processes
    any_alive = any([await each.alive() for each in processes.values()])
    if OWNER in processes:
        await processes[OWNER].end(_GRACE_SECONDS)
    # Read again: an owner that was still starting has added to the record since.
    for each in {*processes.values(), *folder.read_record().processes.values()}:
        await each.end()
    return any_alive
