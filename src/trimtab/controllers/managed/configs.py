"""The controller of a provider's configs: each counts its users, and stays while it has any."""

import asyncio
from contextlib import suppress
from functools import partial

from trimtab.api.managed.kinds import ManagedKind
from trimtab.api.managed.names import IN_USE
from trimtab.api.managed.references import config_of
from trimtab.api.meta import Json, Key, Resource, finalizers_of, is_deleting
from trimtab.controllers.managed.runtime import Reconfigured, Runtime
from trimtab.problem import ProblemError
from trimtab.runtime.reconciler import Reconciler

# Users come by the hundred, and one write counts them all.
COUNT_AFTER_SECONDS = 1


class ConfigController(Reconciler):
    component = "providerconfig"
    field_manager = "provider"

    def __init__(self, runtime: Runtime, resource: Resource) -> None:
        self.resource = runtime.served(resource)
        self._runtime, self._unversioned = runtime, resource
        self._users: dict[Key, int] = {}
        self._due: set[Key] = set()
        super().__init__(runtime.manager)
        self.store.on_change.append(self._announce)
        for kind in runtime.provider.kinds:
            runtime.store(kind.resource).on_change.append(partial(self._count_user, kind))

    def forget(self, key: Key) -> None:
        pass

    def _asks_for_pass(self, old: Json, new: Json) -> bool:
        return is_deleting(new) or IN_USE not in finalizers_of(new)

    async def _pass(self, key: Key) -> float | None:
        self._due.discard(key)
        obj, users = self.store.get(key), self._users.get(key, 0)
        is_off = self._runtime.off_since is not None
        if obj is None or not self.owns(obj) or (is_off and not is_deleting(obj)):
            self._let_go(key)
            return None
        work = self._work_on(obj)
        if not is_deleting(obj) or not users:
            await work.set_finalizer(IN_USE, wanted=not is_deleting(obj))
        if users or not is_deleting(obj):
            work.status.set("users", users or None)
            if is_deleting(obj):
                message = f"Blocking deletion while {users} managed resources use it"
                work.status.mark("Terminating", True, "InUse", message)
            await work.save()
        del self._failures[key]
        return None

    def _announce(self, key: Key, old: Json | None, new: Json | None) -> None:
        if new is None:
            self._runtime.disconnect(self.resource.ref(key))
        if not (old and new and old.get("spec") == new.get("spec")):
            self.manager.index.notify(Reconfigured(self.resource.ref(key)))

    def _count_user(self, kind: ManagedKind, _: Key, old: Json | None, new: Json | None) -> None:
        was, now = (self._used_by(kind, each) for each in (old, new))
        for key, change in ((was, -1), (now, 1)) if was != now else ():
            if key is not None:
                if users := self._users.pop(key, 0) + change:
                    self._users[key] = users
                if key not in self._due:
                    self._due.add(key)
                    asyncio.get_running_loop().call_later(COUNT_AFTER_SECONDS, self.queue.add, key)

    def _used_by(self, kind: ManagedKind, obj: Json | None) -> Key | None:
        with suppress(ProblemError):
            if obj and (used := config_of(kind, obj))[0] == self._unversioned:
                return used[1]
        return None
