"""What the controllers of one provider share: stores, Secrets, and each config's connection."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from trimtab.api.core import secret_data
from trimtab.api.managed import references
from trimtab.api.managed.kinds import ManagedKind, Provider
from trimtab.api.meta import Json, Ref, Resource, is_deleting
from trimtab.controllers.managed.external import Connection, Credentials, Driver
from trimtab.controllers.managed.secrets import Secrets
from trimtab.controllers.managed.settings import ManagedSettings
from trimtab.formats.loose import entries
from trimtab.problem import ProblemError
from trimtab.runtime.manager import Manager
from trimtab.runtime.store import Store
from trimtab.runtime.work import Work

# For the passes that still use a connection which has been replaced.
GRACE_SECONDS = 120


@dataclass(frozen=True, slots=True)
class Reconfigured:
    """Topic: a config has come, gone or got another spec."""

    ref: Ref


class _Open(NamedTuple):
    credentials: Credentials
    connection: Connection
    retired: asyncio.Event


class Runtime:
    def __init__(
        self,
        manager: Manager,
        settings: ManagedSettings,
        provider: Provider,
        driver: Driver,
        versions: dict[Resource, str],
    ) -> None:
        """`versions` are those that the cluster stores, which need no conversion webhook."""
        self.manager = manager
        self.settings = settings
        self.provider = provider
        self.driver = driver
        self.secrets = Secrets(manager)
        # When its Provider went, in seconds since the epoch.
        self.off_since: float | None = None
        # How many external objects were made or changed so far.
        self.changes = 0
        self._served = {each: replace(each, version=versions[each]) for each in versions}
        self._open: dict[Ref, _Open] = {}
        for kind in provider.kinds:
            manager.store(self._served[kind.resource], _with_writers)

    def served(self, resource: Resource) -> Resource:
        return self._served[resource]

    def store(self, resource: Resource) -> Store[Json]:
        return self.manager.store(self._served[resource])

    def alike(self, kind: ManagedKind) -> Iterator[tuple[ManagedKind, Json]]:
        """The resources of its mapping, in both scopes."""
        for each in (each for each in self.provider.kinds if each.mapping is kind.mapping):
            yield from ((each, obj) for obj in self.store(each.resource).items.values())

    async def connect(self, work: Work, kind: ManagedKind) -> Connection:
        resource, key = references.config_of(kind, work.obj)
        ref = resource.ref(key)
        work.follow(Reconfigured(ref))
        if (config := self.store(resource).get(key)) is None:
            raise ProblemError(references.missing(("spec", "providerConfigRef"), ref))
        use = references.credentials_of(config)
        secret, known = await self.secrets.read(work, use.ref.key), self._open.get(ref)
        if secret is None and known and is_deleting(work.obj):
            # No finalizer holds the Secret, which is often deleted along with its users.
            return known.connection
        if secret is None:
            raise ProblemError(references.missing(use.path, use.ref).within(str(ref)))
        credentials = Credentials(ref, secret_data(secret), use.key)
        if not (known and known.credentials == credentials):
            connection = self.driver.connect(credentials, self.settings)
            self.disconnect(ref)
            known = self._open[ref] = _Open(credentials, connection, asyncio.Event())
            await connection.open()
            self.manager.spawn(_keep(known))
        return known.connection

    def disconnect(self, config: Ref) -> None:
        if known := self._open.pop(config, None):
            known.retired.set()


def _with_writers(obj: Json) -> Json:
    """Who wrote a field tells a manifest's value from one that a reference gave."""
    writers = [e for e in entries(obj, "metadata.managedFields") if not e.get("subresource")]
    return obj | {"metadata": obj["metadata"] | {"managedFields": writers}}


async def _keep(opened: _Open) -> None:
    try:
        await opened.retired.wait()
        await asyncio.sleep(GRACE_SECONDS)
    finally:
        await opened.connection.close()
