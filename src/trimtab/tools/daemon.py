"""Programs that run until they are stopped, with their output in a log file."""

import asyncio
import contextlib
import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from trimtab.tools.child import Child, Popen, locate, scrubbed, starting

Argv = Sequence[str | Path]


class Daemon(Child):
    """It does not outlive us, however we end."""

    def __init__(
        self, argv: Argv, *, log: Path, cwd: Path, env: Mapping[str, str] | None = None
    ) -> None:
        with starting(Path(argv[0]).name):
            super().__init__(lambda: _start(argv, log, cwd, env))

    async def stop(self, grace_seconds: float = 0) -> None:
        try:
            if grace_seconds:
                self.popen.terminate()
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self.wait(), grace_seconds)
        finally:
            self.kill()
        await self.wait()


def detach(argv: Argv, *, log: Path, env: Mapping[str, str]) -> Popen:
    """Start a program that is meant to outlive us."""
    with starting(Path(argv[0]).name):
        return _start(argv, log, None, env)


def _start(argv: Argv, log: Path, cwd: Path | None, env: Mapping[str, str] | None) -> Popen:
    environment = scrubbed(env)
    with open(log, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as output:
        return subprocess.Popen(
            [locate(argv[0], environment), *argv[1:]],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            cwd=cwd,
            env=environment,
            start_new_session=True,
        )
