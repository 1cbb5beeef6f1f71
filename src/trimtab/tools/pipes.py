"""Feeds a child its input and collects its output, up to a limit, on the event loop."""

import asyncio
import os
import subprocess
from collections.abc import Callable

_CHUNK_BYTES = 1 << 16


class Pipes:
    def __init__(
        self,
        popen: subprocess.Popen[bytes],
        stdin: bytes,
        limit: int,
        on_overflow: Callable[[], None],
    ) -> None:
        assert popen.stdin is not None
        assert popen.stdout is not None
        assert popen.stderr is not None
        self.stdout, self.stderr = bytearray(), bytearray()
        self._limit, self._on_overflow = limit, on_overflow
        self._loop = asyncio.get_running_loop()
        self._input, self._unsent = popen.stdin, memoryview(stdin)
        self._outputs = {popen.stdout: self.stdout, popen.stderr: self.stderr}
        for pipe, collected in self._outputs.items():
            os.set_blocking(pipe.fileno(), False)
            self._loop.add_reader(pipe, self._read, pipe.fileno(), collected)
        os.set_blocking(self._input.fileno(), False)
        self._loop.add_writer(self._input, self._write)

    @property
    def overflowed(self) -> bool:
        return len(self.stdout) + len(self.stderr) > self._limit

    def close(self) -> None:
        """Take what is left, without waiting for a daemon that has kept the other end."""
        self._close_input()
        for pipe, collected in self._outputs.items():
            while self._read(pipe.fileno(), collected):
                pass
            self._loop.remove_reader(pipe)
            pipe.close()

    def _read(self, descriptor: int, collected: bytearray) -> bool:
        try:
            chunk = os.read(descriptor, _CHUNK_BYTES)
        except BlockingIOError:
            return False
        collected += chunk
        if self.overflowed:
            self._on_overflow()
        elif chunk:
            return True
        self._loop.remove_reader(descriptor)
        return False

    def _write(self) -> None:
        try:
            self._unsent = self._unsent[os.write(self._input.fileno(), self._unsent) :]
        except BlockingIOError:
            return
        except BrokenPipeError:
            self._unsent = memoryview(b"")
        if not self._unsent:
            self._close_input()

    def _close_input(self) -> None:
        if not self._input.closed:
            self._loop.remove_writer(self._input)
            self._input.close()
