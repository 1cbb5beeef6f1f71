"""The Secrets that managed resources read and write. Each is fetched again only once it changes."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass

from trimtab.api.core import SECRET
from trimtab.api.managed.names import CONNECTION_TYPE
from trimtab.api.meta import Json, Key, Ref, controller_of, controller_reference, version_of
from trimtab.formats.loose import text
from trimtab.problem import Problem, ProblemError
from trimtab.runtime.manager import Manager
from trimtab.runtime.stamp import Stamp
from trimtab.runtime.work import Work


@dataclass(frozen=True, slots=True)
class _Changed:
    """Topic: not by our own write."""

    key: Key


class Secrets:
    def __init__(self, manager: Manager) -> None:
        self._manager = manager
        self._known: dict[Key, Json] = {}
        self._writing: set[Key] = set()
        self._stamps = manager.cluster.hold(SECRET, manager)
        self._stamps.on_change.append(self._changed)

    async def read(self, work: Work, key: Key) -> Json | None:
        work.follow(_Changed(key))
        await self._stamps.tried.wait()
        if key in self._known and not self._stamps.error:
            return self._known[key]
        if found := await self._manager.client.get(SECRET, key):
            self._keep(found)
        return found

    async def publish(self, work: Work, details: Mapping[str, str], manager: str) -> None:
        if not (name := text(work.obj, "spec.writeConnectionSecretToRef.name")):
            return
        home = work.key.namespace or text(work.obj, "spec.writeConnectionSecretToRef.namespace")
        key, uid = Key(home, name), text(work.obj, "metadata.uid")
        data = {name: base64.b64encode(each.encode()).decode() for name, each in details.items()}
        work.follow(_Changed(key))
        is_absent = not (self._stamps.error or self._stamps.get(key) or key in self._known)
        live = None if is_absent else await self.read(work, key)
        if live and controller_of(live).get("uid") == uid and (live.get("data") or {}) == data:
            return
        if live and not _may_take(live, work.ref):
            cause = f"the connection Secret {key} exists, and is not this resource's"
            fix = "delete it, or name another in spec.writeConnectionSecretToRef"
            raise ProblemError(Problem("managed-secret-taken", cause, fix))
        await self._write(key, live, controller_reference(work.obj), data, manager)

    async def _write(
        self, key: Key, live: Json | None, owner: Json, data: Json, manager: str
    ) -> None:
        client = self._manager.client
        self._writing.add(key)
        try:
            if live:
                owners = live["metadata"].get("ownerReferences") or ()
                metadata = {
                    "ownerReferences": [*(e for e in owners if not e.get("controller")), owner],
                    "resourceVersion": live["metadata"]["resourceVersion"],
                }
                patch = {"metadata": metadata, "data": dict.fromkeys(live.get("data") or ()) | data}
                written = await client.patch(SECRET, key, patch, manager)
            else:
                metadata = {**key._asdict(), "ownerReferences": [owner]}
                secret = {"metadata": metadata, "type": CONNECTION_TYPE, "data": data}
                written = await client.create(SECRET, secret)
        finally:
            self._writing.discard(key)
        if not self._keep(written):
            self._manager.index.notify(_Changed(key))

    def _keep(self, secret: Json) -> bool:
        """Unless the watch has seen a later state, and so will tell of none."""
        key, version = Key.of(secret), version_of(secret)
        stamp = self._stamps.get(key)
        if is_latest := (stamp.version if stamp else self._stamps.version) <= version:
            self._known[key] = secret
        return is_latest

    def _changed(self, key: Key, _: Stamp | None, stamp: Stamp | None) -> None:
        known = self._known.get(key)
        if not (stamp and known and stamp.version <= version_of(known)):
            self._known.pop(key, None)
            if key not in self._writing:
                self._manager.index.notify(_Changed(key))


def _may_take(secret: Json, writer: Ref) -> bool:
    """After a restore, its owner has our name and another UID."""
    if owner := controller_of(secret):
        group = text(owner, "apiVersion").partition("/")[0]
        return (group, owner["kind"], owner["name"]) == (writer.group, writer.kind, writer.name)
    return secret.get("type") == CONNECTION_TYPE
