"""The loop of a process that `pool` starts: orders on its input, and the answers on its output.

Its imports take far longer than a render. So it stays, and forks for each order: no order sees
what another has left, and the memory that one needed goes back to the system.
"""

import gc
import os
import resource
import sys
from collections.abc import Callable
from dataclasses import replace

import msgspec

from trimtab.problem import Problem, ProblemError, printable
from trimtab.render.confined.messages import LENGTH, Answer, T, framed


def serve(order_type: type[T], carry_out: Callable[[T], object]) -> None:
    """What was set up before this call is there in every fork."""
    orders = msgspec.json.Decoder(order_type)
    _lower(resource.RLIMIT_CORE, 0)
    if sys.platform == "linux":
        _lower(resource.RLIMIT_DATA, int(sys.argv[1]))
    gc.freeze()
    # Unbuffered, so that only the fork reads the order itself.
    while length := os.read(sys.stdin.fileno(), LENGTH.size):
        if os.fork() == 0:
            _answer(orders.decode(sys.stdin.buffer.read(*LENGTH.unpack(length))), carry_out)
            os._exit(0)
        if status := os.waitstatus_to_exitcode(os.wait()[1]):
            sys.exit(abs(status))


def sendable(problem: Problem) -> Problem:
    """Its message may quote bytes that JSON cannot hold."""
    return replace(problem, message=printable(problem.message))


def _lower(kind: int, cap: int) -> None:
    present = resource.getrlimit(kind)[0]
    lowest = cap if present == resource.RLIM_INFINITY else min(cap, present)
    resource.setrlimit(kind, (lowest, lowest))


def _answer(order: T, carry_out: Callable[[T], object]) -> None:
    try:
        answer = Answer(result=carry_out(order))
    except ProblemError as error:
        answer = Answer(problem=sendable(error.problem))
    sys.stdout.buffer.write(framed(answer))
    sys.stdout.buffer.flush()
