"""Waiting on conditions."""

import asyncio
import time

POLL_SECONDS = 0.05


def eventually(check, timeout=45):
    """Call `check` until it returns something true without failing an assertion; return that."""
    deadline = time.monotonic() + timeout
    while not (result := _attempt(check, deadline)):
        time.sleep(POLL_SECONDS)
    return result


async def eventually_async(check, timeout=45):
    """The same, for tests whose subject runs on their own event loop."""
    deadline = time.monotonic() + timeout
    while not (result := _attempt(check, deadline)):
        await asyncio.sleep(POLL_SECONDS)
    return result


def _attempt(check, deadline):
    __tracebackhide__ = True
    late = time.monotonic() > deadline
    try:
        result = check()
    except AssertionError:
        if late:
            raise
        return None
    assert result or not late, f"timed out; the last result was {result!r}"
    return result
