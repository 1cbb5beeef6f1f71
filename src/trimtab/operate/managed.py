"""Asking for a managed resource's pass, and waiting for its end."""

import asyncio
from collections.abc import Sequence
from datetime import UTC, datetime

from trimtab.api.managed.names import REQUEST_HANDLED
from trimtab.api.managed.standing import failure_in
from trimtab.api.meta import REQUESTED_AT, Json, Key, Ref, Resource, condition_of
from trimtab.formats.duration import format_duration
from trimtab.formats.loose import text
from trimtab.kube.changes import changes_in
from trimtab.kube.client import Client
from trimtab.kube.discovery import Discovery
from trimtab.kube.errors import ApiError
from trimtab.problem import Problem


async def find_all(
    client: Client, kinds: Sequence[Resource], namespace: str, selector: str
) -> list[tuple[Resource, Json]]:
    """Of those kinds that the cluster serves, and that the user may list."""
    discovery, found = Discovery(client), []
    for kind in kinds:
        if served := await discovery.find_any(kind.group, kind.kind):
            try:
                listed = await client.list(served, namespace * served.namespaced, selector)
            except ApiError as error:
                if not error.forbidden:
                    raise
            else:
                found += [(served, each) for each in listed]
    return found


async def reconcile_all(
    client: Client, objects: Sequence[tuple[Resource, Json]], timeout: float
) -> dict[Ref, Problem | None]:
    request, clock = datetime.now(UTC).isoformat(), asyncio.get_running_loop().time
    deadline, patch = clock() + timeout, {"metadata": {"annotations": {REQUESTED_AT: request}}}
    await asyncio.gather(*(client.patch(kind, Key.of(e), patch, "flux") for kind, e in objects))
    cause = f"it was not reconciled within {format_duration(timeout)}"
    late = Problem("wait-timeout", cause, "see `trimtab why`; Crossplane itself gives no answer")
    results: dict[Ref, Problem | None] = {Ref.of(each): late for _, each in objects}
    for kind, namespace in dict.fromkeys((kind, Key.of(each).namespace) for kind, each in objects):
        async with changes_in(client, namespace, kind) as next_change:
            while True:
                waiting = False
                for live in await client.list(kind, namespace):
                    if results.get(ref := Ref.of(live)) is not late:
                        continue
                    if text(condition_of(live, REQUEST_HANDLED), "message") >= request:
                        results[ref] = failure_in(live)
                    else:
                        waiting = True
                if not waiting or clock() >= deadline:
                    break
                await next_change(deadline)
    return results
