"""Steering a Service, by the hash in its selector."""

import time

from trimtab.api.core import SERVICE
from trimtab.api.meta import Json, Key, annotations_of
from trimtab.api.rollouts.names import HASH_LABEL, MANAGED_BY
from trimtab.controllers.rollouts.plan.situation import Pin
from trimtab.controllers.rollouts.telling import tell
from trimtab.controllers.rollouts.visit import Visit
from trimtab.formats.loose import text

# For its endpoints to follow, before weight is put on it or an analysis asks it.
SETTLE_SECONDS = 1.0


class Steered:
    def __init__(self, visit: Visit, service: Json, switched: dict[str, float]) -> None:
        """`switched` outlives the pass: when each Service last was."""
        self._visit = visit
        self._service = service
        self._name = Key.of(service).name
        self._switched = switched
        settles = switched.get(self._name, 0) + SETTLE_SECONDS
        self.pin = Pin(text(service, f"spec.selector.{HASH_LABEL}"), settles > visit.now)
        if self.pin.is_fresh:
            visit.wake_at(settles)

    async def select(self, hash_: str) -> None:
        """With no hash, it keeps the one that it has."""
        rollout, before = self._visit.work.key.name, self.pin.hash
        is_marked = annotations_of(self._service).get(MANAGED_BY) == rollout
        if not hash_ and (is_marked or not before):
            return
        selector = {"selector": {HASH_LABEL: hash_ or before}}
        patch = {"metadata": {"annotations": {MANAGED_BY: rollout}}, "spec": selector}
        await self._visit.set(SERVICE, self._service, patch)
        if hash_:
            self._switched[self._name] = time.time()
            message = f"Switched selector for service '{self._name}' from '{before}' to '{hash_}'"
            tell(self._visit, "SwitchService", message)
