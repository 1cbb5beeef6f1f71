"""Keeps confined processes, and gives each one order at a time.

Such a process can read Python and its libraries. It has no environment, no other file and no
network.
"""

import asyncio
import os
import socket
import subprocess
import sys
import sysconfig
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Generic

import msgspec

from trimtab.problem import Problem, ProblemError
from trimtab.render.confined.messages import LENGTH, Answer, T
from trimtab.tools import landlock
from trimtab.tools.child import Child, Popen, starting
from trimtab.tools.process import Confinement, Limits, can_confine

LIMITS = Limits(seconds=30, memory_bytes=512 << 20)

# An idle worker holds some 30 MB. One is kept for the next edit, and the others only for a burst.
KEPT_SECONDS = 300
SPARE_SECONDS = 2

_PACKAGES = (
    *("trimtab", "msgspec", "yaml"),
    *("gotpl", "goduration", "gotime", "tzdata", "tzlocal", "cryptography"),
)


@dataclass(frozen=True, slots=True)
class Program(Generic[T]):
    # It calls `serving.serve`.
    module: str
    answer: type[Answer[T]]
    # For messages: the kind that holds the templates, and what to do if they take too much.
    kind: str
    advice: str


class Pool(Generic[T]):
    """It keeps its workers for a while, since most of a render's cost is their start."""

    def __init__(self, program: Program[T], limits: Limits) -> None:
        self._program, self._limits = program, limits
        self._idle: dict[_Worker[T], asyncio.TimerHandle] = {}

    async def ask(self, order: bytes) -> T:
        """The order is framed."""
        worker, answer = self._take(), None
        try:
            answer = await worker.ask(order)
        finally:
            if answer is None:
                worker.close()
        seconds = SPARE_SECONDS if self._idle else KEPT_SECONDS
        self._idle[worker] = asyncio.get_running_loop().call_later(seconds, self._retire, worker)
        if answer.problem:
            raise ProblemError(answer.problem)
        assert answer.result is not None
        return answer.result

    def close(self) -> None:
        for worker in list(self._idle):
            self._retire(worker)

    def _take(self) -> "_Worker[T]":
        while self._idle:
            worker, timer = self._idle.popitem()
            timer.cancel()
            if worker.is_running:
                return worker
            worker.close()
        return _Worker(self._program, self._limits)

    def _retire(self, worker: "_Worker[T]") -> None:
        self._idle.pop(worker).cancel()
        worker.close()


class _Worker(Generic[T]):
    def __init__(self, program: Program[T], limits: Limits) -> None:
        self._program, self._limits = program, limits
        with starting("the template engine"):
            self._socket, theirs = socket.socketpair()
            with theirs:
                self._child = _start(program.module, theirs, limits)
        self._socket.setblocking(False)

    @property
    def is_running(self) -> bool:
        return self._child.popen.returncode is None

    async def ask(self, order: bytes) -> Answer[T]:
        try:
            async with asyncio.timeout(self._limits.seconds):
                with suppress(ConnectionError):
                    await asyncio.get_running_loop().sock_sendall(self._socket, order)
                    (length,) = LENGTH.unpack(await self._receive(LENGTH.size))
                    if length > self._limits.output_bytes:
                        raise ProblemError(self._too_costly())
                    encoded = await self._receive(length)
                    return msgspec.json.decode(encoded, type=self._program.answer)
                raise ProblemError(await self._why_it_ended())
        except TimeoutError:
            cause = f"the templates did not finish within {self._limits.seconds:g}s"
            raise ProblemError(Problem("template-timeout", cause, self._program.advice)) from None

    def close(self) -> None:
        self._child.kill()
        self._socket.close()
        assert self._child.popen.stderr
        self._child.popen.stderr.close()

    async def _receive(self, count: int) -> bytearray:
        loop, received = asyncio.get_running_loop(), bytearray()
        while missing := count - len(received):
            if not (chunk := await loop.sock_recv(self._socket, min(missing, 1 << 18))):
                raise ConnectionError
            received += chunk
        return received

    async def _why_it_ended(self) -> Problem:
        status = await self._child.wait()
        assert self._child.popen.stderr
        said = self._child.popen.stderr.read().decode(errors="replace")
        if "MemoryError" in said:
            return self._too_costly()
        last_words = said.strip().rpartition("\n")[2][:200] or f"status {status}"
        return Problem(
            "template-engine-failed",
            f"the template engine ended early: {last_words}",
            f"report it, with the {self._program.kind}",
        )

    def _too_costly(self) -> Problem:
        cause = "the templates need too much memory"
        return Problem("template-too-costly", cause, self._program.advice)


def _start(module: str, channel: socket.socket, limits: Limits) -> Child:
    libraries = _libraries()
    env = {"PYTHONPATH": os.pathsep.join(map(str, libraries)), "TZ": "UTC", "LC_ALL": "C"}
    program = [sys.executable, "-SPB", "-m", module]

    def start() -> Popen:
        return subprocess.Popen(
            [*program, str(limits.memory_bytes)],
            stdin=channel.fileno(),
            stdout=channel.fileno(),
            stderr=subprocess.PIPE,
            cwd="/",
            env=env,
            start_new_session=True,
        )

    python = (
        Path(sys.prefix, "pyvenv.cfg"),
        Path(sys.base_prefix, "lib"),
        Path(sysconfig.get_path("stdlib")),
    )
    grants = Confinement(read=(*python, *libraries)).grants([sys.executable], env)
    with landlock.ruleset(grants, tcp=False) if can_confine() else nullcontext() as rules:
        return Child(start, rules)


@cache
def _libraries() -> list[Path]:
    """The folders that hold the packages. Not all of sys.path, which may have the user's home."""
    origins = (spec.origin for name in _PACKAGES if (spec := find_spec(name)))
    return list(dict.fromkeys(Path(origin).parents[1] for origin in origins if origin))
