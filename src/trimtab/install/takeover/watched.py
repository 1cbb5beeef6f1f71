"""The cluster as a move goes on: kept current by watches, changed by patches, and waited for."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import aclosing, asynccontextmanager, suppress

from trimtab.api.core import DEPLOYMENT
from trimtab.api.leases import LEASE, Leader, seconds_left
from trimtab.api.meta import Json, Key, Ref, Resource, version_of
from trimtab.api.upstream import component_holding, component_named, label_of
from trimtab.apply.changes import MAX_RACES
from trimtab.install.takeover.record import MANAGER
from trimtab.kube.client import Client
from trimtab.kube.errors import ApiError
from trimtab.kube.watch import Changed, Interrupted, Listed, watch, whole
from trimtab.problem import Problem, ProblemError, listing

# No watch announces that a Lease has run out.
_LONGEST_PAUSE_SECONDS = 1.0
# Each look goes through all objects, so a burst of changes gets one.
_SHORTEST_PAUSE_SECONDS = 0.1


class Unfinished(ProblemError):
    """The cluster has not got there. Running the command again goes on from where it is."""


class Watched:
    def __init__(self, client: Client, tell: Callable[[str], None], timeout: float) -> None:
        self.client = client
        self._tell = tell
        self._timeout = timeout
        self._deadline = time.monotonic() + timeout
        self._items: dict[tuple[str, str], dict[Key, Json]] = {}
        self._errors: dict[Resource, ProblemError] = {}
        self._changed = asyncio.Event()

    @asynccontextmanager
    async def following(self, resources: Iterable[Resource]) -> AsyncIterator[None]:
        """With Deployments and Leases. Entered once all are listed."""
        wanted = (DEPLOYMENT, LEASE, *resources)
        tasks = [asyncio.create_task(self._follow(each)) for each in wanted]
        try:
            while len(self._items) < len(wanted):
                for error in self._errors.values():
                    raise error
                await self._pause()
            yield
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    def get(self, ref: Ref) -> Json | None:
        return self._items.get((ref.group, ref.kind), {}).get(ref.key) or None

    def all(self, resource: Resource) -> list[Json]:
        return list(filter(None, self._items.get((resource.group, resource.kind), {}).values()))

    @property
    def fresh_leases(self) -> list[Json]:
        return [lease for lease in self.all(LEASE) if seconds_left(lease) > 0]

    @property
    def leaders(self) -> list[Leader]:
        return [Leader.of(each) for each in self.fresh_leases if _is_ours(each)]

    async def amend(
        self,
        resource: Resource,
        obj: Json,
        patch_for: Callable[[Json], Json | None],
        *,
        subresource: str = "",
    ) -> Json | None:
        """Returns the object if that has changed it. After a race, it is read again."""
        key, races = Key.of(obj), 0
        live: Json | None = obj
        while live and (patch := patch_for(live)):
            try:
                written = await self.client.patch(
                    resource, key, patch, MANAGER, subresource=subresource
                )
            except ApiError as error:
                races += 1
                if races > MAX_RACES or not error.raced:
                    raise ProblemError(error.problem.about(str(resource.ref(key)))) from None
                live = await self.client.get(resource, key)
            else:
                self._put(resource, key, whole(written))
                return written
        return None

    async def until(self, pending: Callable[[], list[str]], fix: str) -> None:
        """`pending` gives a line for each thing that is still waited for."""
        while lines := pending():
            lines = [each.problem.message for each in self._errors.values()][:1] + lines
            if time.monotonic() > self._deadline:
                cause = f"still waiting after {self._timeout:g}s: {listing(lines)}"
                raise Unfinished(Problem("wait-timeout", cause, fix))
            self._tell("\n".join(lines))
            await self._pause()

    async def _pause(self) -> None:
        await asyncio.sleep(_SHORTEST_PAUSE_SECONDS)
        with suppress(TimeoutError):
            async with asyncio.timeout(_LONGEST_PAUSE_SECONDS):
                await self._changed.wait()
        self._changed.clear()

    async def _follow(self, resource: Resource) -> None:
        async with aclosing(watch(self.client, resource, _if_of_interest)) as events:
            async for event in events:
                match event:
                    case Listed(items):
                        self._items[resource.group, resource.kind] = items
                        self._errors.pop(resource, None)
                    case Changed(key, item):
                        self._put(resource, key, item)
                    case Interrupted(error):
                        self._errors[resource] = error
                self._changed.set()

    def _put(self, resource: Resource, key: Key, obj: Json | None) -> None:
        items = self._items.get((resource.group, resource.kind), {})
        if not obj:
            items.pop(key, None)
        # The watch may be behind the answer to our own patch.
        elif not items.get(key) or version_of(obj) >= version_of(items[key]):
            items[key] = obj


def _is_ours(lease: Json) -> bool:
    return label_of(lease, "name") == "trimtab"


def _if_of_interest(obj: Json) -> Json:
    name = Key.of(obj).name
    if obj["kind"] == DEPLOYMENT.kind and not component_named(name):
        return {}
    if obj["kind"] == LEASE.kind and not (component_holding(name) or _is_ours(obj)):
        return {}
    return whole(obj)
