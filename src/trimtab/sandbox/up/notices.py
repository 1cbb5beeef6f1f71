"""What `up` says of objects that fail no delivery: Alerts, Receivers, and what none waits for."""

from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import suppress

from trimtab.api.alerts import ALERT, PROVIDER, ProviderSpec
from trimtab.api.fields import decode_spec
from trimtab.api.managed.references import PENDING
from trimtab.api.managed.standing import failure_in
from trimtab.api.meta import HELD_BACK, Json, Key, Ref, failure_of, is_suspended
from trimtab.api.receivers import RECEIVER
from trimtab.controllers.notifications.destination import destination_of, held_back
from trimtab.controllers.notifications.settings import NotificationSettings
from trimtab.diagnosis.causes import Cause, Diagnosis
from trimtab.formats.loose import text
from trimtab.kube.client import Client
from trimtab.problem import Problem, ProblemError


async def notices(client: Client, *, may_leave: bool) -> tuple[list[Cause], list[Cause]]:
    """The Providers that are held back, whether or not there was an event yet; and the warnings."""
    found: dict[Problem, list[Ref]] = defaultdict(list)
    with suppress(ProblemError):
        async for ref, problem in _faults(client, may_leave):
            found[problem].append(ref)
    held = [Cause(held_back(), refs)] if (refs := found.pop(held_back(), None)) else []
    return held, [Cause(problem.as_warning(), refs) for problem, refs in found.items()]


async def _faults(client: Client, may_leave: bool) -> AsyncIterator[tuple[Ref, Problem]]:
    settings = NotificationSettings(loopback_only=not may_leave)
    in_use = {
        Key(Key.of(alert).namespace, text(alert, "spec.providerRef.name"))
        for alert in await client.list(ALERT)
        if not is_suspended(alert)
    }
    for provider in await client.list(PROVIDER):
        if (key := Key.of(provider)) in in_use and not is_suspended(provider):
            try:
                await destination_of(client, key, decode_spec(provider, ProviderSpec), settings)
            except ProblemError as error:
                yield Ref.of(provider), error.problem
    for receiver in await client.list(RECEIVER):
        if failure := failure_of(receiver):
            yield Ref.of(receiver), failure


def managed_causes(resources: list[Json], told: Diagnosis) -> tuple[list[Cause], list[Cause]]:
    """Those that no unit waits for: the ones held back, and warnings of the ones that fail."""
    known = {each.problem.message for each in (*told.causes, *told.held)}
    found: dict[Problem, list[Ref]] = defaultdict(list)
    for obj in resources:
        failure = failure_in(obj)
        if failure and failure.code != PENDING and failure.message not in known:
            found[failure].append(Ref.of(obj))
    held = [Cause(each, refs) for each, refs in found.items() if each.code == HELD_BACK]
    return held, [Cause(e.as_warning(), refs) for e, refs in found.items() if e.code != HELD_BACK]
