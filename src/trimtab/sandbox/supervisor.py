"""The background process of `trimtab sandbox start`: a control plane and its simulated pods."""

import asyncio
import contextlib
import signal
import sys
from pathlib import Path

import msgspec

from trimtab.kube.client import Client
from trimtab.problem import ProblemError
from trimtab.sandbox.control_plane import ControlPlane
from trimtab.sandbox.folder import Folder
from trimtab.sandbox.simulator import simulate


async def _supervise(folder: Folder) -> None:
    this = asyncio.current_task()
    assert this is not None
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, this.cancel)
    async with (
        ControlPlane(folder.directory) as plane,
        Client(plane.config) as client,
        asyncio.TaskGroup() as group,
    ):
        group.create_task(simulate(client))
        group.create_task(plane.watch_over())
        # Without its folder, nobody could find this sandbox to stop it.
        while folder.running_lock.exists():  # noqa: ASYNC110
            await asyncio.sleep(1)
        this.cancel()


def main(directory: Path) -> None:
    folder = Folder(directory)
    try:
        asyncio.run(_supervise(folder))
    except* asyncio.CancelledError:
        pass
    except* ProblemError as failures:
        first = failures.exceptions[0]
        assert isinstance(first, ProblemError)
        with contextlib.suppress(OSError):
            folder.failure.write_bytes(msgspec.json.encode(first.problem))
        sys.stderr.write(f"{first}\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
