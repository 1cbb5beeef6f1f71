"""A child process in a process group of its own, which ends as a whole.

asyncio's subprocesses are not used: they cannot be started from a confined thread, and their
`wait` also waits for any grandchild that holds a pipe.
"""

import asyncio
import contextlib
import os
import shutil
import signal
import subprocess
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from trimtab.problem import Problem, ProblemError
from trimtab.tools import landlock
from trimtab.tools.reaper import reaper

Popen = subprocess.Popen[bytes]


class Child:
    def __init__(self, start: Callable[[], Popen], rules: int | None = None) -> None:
        """`start` must begin a new session. It is called under the Landlock `rules`, if any."""
        reaper.prepare()
        self.popen = start() if rules is None else _start_confined(start, rules)
        reaper.watch(self.popen.pid)
        self._loop = asyncio.get_running_loop()
        self._ended = asyncio.Event()
        self._gone = False
        threading.Thread(target=self._collect, daemon=True).start()

    async def wait(self) -> int:
        await self._ended.wait()
        return self.popen.returncode

    def kill(self) -> None:
        if not self._gone:
            # macOS answers "not permitted" for a group of zombies.
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.popen.pid, signal.SIGKILL)

    def _collect(self) -> None:
        self.popen.wait()
        self.kill()
        self._gone = True
        reaper.forget(self.popen.pid)
        with contextlib.suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(self._ended.set)


def _start_confined(start: Callable[[], Popen], rules: int) -> Popen:
    def confined() -> Popen:
        landlock.restrict_this_thread(rules)
        return start()

    # This holds the loop for a millisecond, as asyncio's own spawn does. In return, no
    # cancellation can fall between the start of a process and our knowing of it.
    with ThreadPoolExecutor(1) as throwaway:
        return throwaway.submit(confined).result()


def scrubbed(env: Mapping[str, str] | None) -> dict[str, str]:
    # Messages are matched, so they must not be translated.
    return {"PATH": os.environ.get("PATH", os.defpath), "LC_ALL": "C", **(env or {})}


def locate(program: str | Path, env: Mapping[str, str]) -> str:
    found = shutil.which(program, path=env["PATH"])
    if found is None:
        name = Path(program).name
        where = "on PATH" if name == str(program) else f"at {program}"
        raise ProblemError(
            Problem("program-missing", f"there is no program {name} {where}", f"install {name}")
        )
    return os.path.abspath(found)


@contextlib.contextmanager
def starting(name: str) -> Iterator[None]:
    """Turn a failure to start into a Problem."""
    try:
        yield
    except OSError as error:
        subject = f": {error.filename}" if error.filename else ""
        raise ProblemError(
            Problem(
                "process-start-failed",
                f"{name} could not be started: {error.strerror}{subject}",
                "check that it is built for this machine, that its folder is not mounted noexec, "
                "and that the machine has memory and file descriptors to spare",
            )
        ) from None
    except ValueError:
        raise ProblemError(
            Problem(
                "process-argument-invalid",
                f"an argument or a variable for {name} holds a character that no process can take",
                "remove NUL characters from the names, addresses and credentials involved",
            )
        ) from None
