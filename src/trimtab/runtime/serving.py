"""The wait for a new CRD to appear in discovery, which has nothing to watch."""

import asyncio
import time

from trimtab.api.meta import Resource
from trimtab.kube.discovery import Discovery

_PAUSE_SECONDS = 0.05


async def is_served_within(discovery: Discovery, resource: Resource, seconds: float) -> bool:
    """It looks at least once."""
    deadline = time.monotonic() + seconds
    while not await discovery.find(resource.api_version, resource.kind):
        if time.monotonic() >= deadline:
            return False
        await asyncio.sleep(_PAUSE_SECONDS)
    return True
