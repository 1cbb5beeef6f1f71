"""For a command that looks at a few objects, and looks again whenever one of them has changed."""

import asyncio
import math
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, asynccontextmanager, suppress

from trimtab.api.meta import Key, Resource
from trimtab.kube.client import Client
from trimtab.kube.watch import watch


@asynccontextmanager
async def changes_in(
    client: Client, namespace: str, *resources: Resource
) -> AsyncIterator[Callable[[float], Awaitable[None]]]:
    """Gives a wait that ends at the next change, or at a time on the loop's clock."""
    changed = asyncio.Event()

    async def follow(resource: Resource) -> None:
        events = watch(client, resource, bool, metadata_only=True, only=Key(namespace, ""))
        async with aclosing(events):
            async for _ in events:
                changed.set()

    async def next_change(deadline: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout_at(deadline if math.isfinite(deadline) else None):
                await changed.wait()
        changed.clear()

    # Not a task group, which would wrap the caller's Problem in an exception group.
    watches = [asyncio.create_task(follow(each)) for each in resources]
    try:
        yield next_change
    finally:
        for each in watches:
            each.cancel()
        await asyncio.wait(watches)
