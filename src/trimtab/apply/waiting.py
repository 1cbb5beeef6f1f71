"""Short waits inside an apply: for a CRD to be served, or an object to be gone."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from trimtab.api.meta import Json, Ref, Resource
from trimtab.apply.changes import ObjectError
from trimtab.problem import Problem
from trimtab.runtime.cluster import WatchState
from trimtab.runtime.index import Follower
from trimtab.runtime.targets import Target

# After this the pass ends and is tried again, so that a new revision need not queue behind it.
PATIENCE_SECONDS = 2


class NotYet(ObjectError):
    """Nothing is wrong so far, but the apply cannot go on."""


async def wait_for(
    target: Target, resource: Resource, ref: Ref, obstacle: Callable[[Json | None], str | None]
) -> None:
    """Return once `obstacle` finds none in the live object."""
    changed = asyncio.Event()
    follower = Follower(target.cluster.changes, lambda _: changed.set())
    follower.follow(ref)
    follower.follow(WatchState(ref.group, ref.kind))
    target.cluster.hold(resource, follower)
    deadline = asyncio.get_running_loop().time() + PATIENCE_SECONDS
    try:
        while why := obstacle(await target.client.get(resource, ref.key)):
            if asyncio.get_running_loop().time() >= deadline:
                fix = f"see `kubectl describe {ref.kind} {ref.name}`"
                raise NotYet(ref, Problem("apply-waiting", f"waiting for {ref}: {why}", fix))
            with suppress(TimeoutError):
                async with asyncio.timeout_at(deadline):
                    await changed.wait()
            changed.clear()
    finally:
        follower.keep_only()
        target.cluster.release(resource, follower)
