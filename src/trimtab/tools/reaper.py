"""Ends our children when we are killed and cannot.

Linux's parent-death signal would need code between fork and exec, and misses grandchildren.
Instead one small process is told of each process group, over a pipe. The kernel closes that pipe
however we end, and the reaper then kills the groups that are left.
"""

import atexit
import contextlib
import subprocess
import sys
import threading

_PROGRAM = """# Trimtab's reaper
import os, signal, sys
signal.signal(signal.SIGTERM, signal.SIG_IGN)
groups = set()
for number in map(int, sys.stdin):
    groups.add(number) if number > 0 else groups.discard(-number)
for group in groups:
    try:
        os.killpg(group, signal.SIGKILL)
    except OSError:
        pass
"""


class Reaper:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._groups: set[int] = set()
        self._process: subprocess.Popen[bytes] | None = None
        atexit.register(self._close)

    def prepare(self) -> None:
        """Start the reaper, or replace one that was killed, ahead of a child's start."""
        with self._lock:
            if self._process is not None and self._process.poll() is None:
                return
            self._close()
            self._process = subprocess.Popen(
                [sys.executable, "-I", "-S", "-c", _PROGRAM],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                bufsize=0,
                cwd="/",
                start_new_session=True,
            )
            for group in self._groups:
                self._tell(group)

    def watch(self, group: int) -> None:
        with self._lock:
            self._groups.add(group)
            self._tell(group)

    def forget(self, group: int) -> None:
        with self._lock:
            self._groups.discard(group)
            self._tell(-group)

    def _tell(self, number: int) -> None:
        if self._process is not None and self._process.stdin is not None:
            with contextlib.suppress(BrokenPipeError):
                self._process.stdin.write(b"%d\n" % number)

    def _close(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.communicate(timeout=2)


reaper = Reaper()
