"""The background process of `trimtab sandbox start`: control planes and their simulated pods."""

import asyncio
import contextlib
import signal
import sys
from pathlib import Path

import msgspec

from trimtab.api.meta import Key
from trimtab.kube.client import Client
from trimtab.problem import ProblemError
from trimtab.sandbox.folder import Folder
from trimtab.sandbox.planes import ControlPlanes
from trimtab.sandbox.simulator import simulate
from trimtab.sandbox.workloads import parse_workloads


async def _supervise(folder: Folder, workloads: list[Key]) -> None:
    this = asyncio.current_task()
    assert this is not None
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, this.cancel)
    async with (
        ControlPlanes(folder.directory, workloads) as planes,
        Client(planes.management.config) as client,
        asyncio.TaskGroup() as group,
    ):
        group.create_task(simulate(client))
        group.create_task(planes.management.watch_over())
        for each in workloads:
            group.create_task(_tend(planes, each))
        # Without its folder, nobody could find this sandbox to stop it.
        while folder.running_lock.exists():  # noqa: ASYNC110
            await asyncio.sleep(1)
        this.cancel()


async def _tend(planes: ControlPlanes, workload: Key) -> None:
    """A fleet outlives a cluster, which is one of the things to try here."""
    try:
        await planes.tend(workload)
    except* ProblemError as failures:
        sys.stderr.write(f"{failures.exceptions[0]}\n")
        await planes.workloads[workload].__aexit__()


def main(directory: Path, workloads: list[Key]) -> None:
    folder = Folder(directory)
    try:
        asyncio.run(_supervise(folder, workloads))
    except* asyncio.CancelledError:
        pass
    except* ProblemError as failures:
        first = failures.exceptions[0]
        assert isinstance(first, ProblemError)
        with contextlib.suppress(OSError):
            folder.failure.write_bytes(msgspec.json.encode(first.problem))
        sys.stderr.write(f"{first}\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]), parse_workloads(sys.argv[2:]))
