"""One provider at work: its CRDs, a controller for each kind, and their metrics."""

import asyncio
from collections.abc import Iterator
from dataclasses import replace

from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily

from trimtab.api.core import CRD
from trimtab.api.crds import MANAGER, crd_of, is_our_crd
from trimtab.api.managed.definitions import served_kinds
from trimtab.api.managed.kinds import Provider
from trimtab.api.managed.names import SYNCED
from trimtab.api.meta import READY, Json, Key, Resource, ServedKind, condition_of
from trimtab.controllers.managed import keycloak
from trimtab.controllers.managed.configs import ConfigController
from trimtab.controllers.managed.controller import ManagedController
from trimtab.controllers.managed.runtime import Runtime
from trimtab.controllers.managed.settings import ManagedSettings
from trimtab.formats.loose import entries, text
from trimtab.kube.client import Client
from trimtab.problem import Problem, ProblemError
from trimtab.runtime.manager import Manager
from trimtab.runtime.serving import is_served_within

DRIVERS = {"keycloak": keycloak.DRIVER}
SERVED_WITHIN_SECONDS = 30


class Family:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        provider = runtime.provider
        self._managed = [ManagedController(runtime, each) for each in provider.kinds]
        self._all = [*self._managed, *(ConfigController(runtime, e) for e in provider.configs)]

    @property
    def is_idle(self) -> bool:
        return all(each.queue.idle and each.store.synced.is_set() for each in self._all)

    def resources(self) -> Iterator[Json]:
        return (obj for each in self._managed for obj in each.store.items.values())

    async def run(self) -> None:
        """No pass starts before all are listed: each asks about the other kinds."""
        for each in self._all:
            await each.store.synced.wait()
        await asyncio.gather(*(each.run() for each in self._all))

    def switch(self, *, off_since: float | None) -> None:
        """The CRDs stay while it is off, as their deletion would take every resource."""
        if (off_since is None) != (self._runtime.off_since is None):
            self._runtime.off_since = off_since
            for each in self._all:
                for key in each.store.items:
                    each.queue.add(key)

    def gauges(self) -> Iterator[Metric]:
        for name, type_ in (("exists", ""), ("ready", READY), ("synced", SYNCED)):
            about = "How many there are" + f" with {type_} True" * bool(type_)
            gauge = GaugeMetricFamily(f"crossplane_managed_resource_{name}", about, labels=["gvk"])
            for each in self._managed:
                owned = filter(each.owns, each.store.items.values())
                count = sum(not type_ or _holds(obj, type_) for obj in owned)
                gauge.add_metric([f"{each.resource.api_version}, Kind={each.resource.kind}"], count)
            yield gauge


def _holds(obj: Json, type_: str) -> bool:
    return text(condition_of(obj, type_), "status") == "True"


async def start_family(manager: Manager, settings: ManagedSettings, provider: Provider) -> Family:
    kinds = served_kinds(provider)
    stored = await asyncio.gather(*(_install(manager.client, each) for each in kinds))
    versions = {kind.resource: version for kind, version in zip(kinds, stored, strict=True)}
    for resource, version in versions.items():
        await _await_served(manager, replace(resource, version=version))
    family = Family(Runtime(manager, settings, provider, DRIVERS[provider.name], versions))
    manager.spawn(family.run())
    return family


async def _install(client: Client, kind: ServedKind) -> str:
    """Returns the version that is stored. Another's CRD is left as it is."""
    live = await client.get(CRD, Key("", kind.crd_name))
    if live is None or is_our_crd(live):
        live = await client.apply(CRD, crd_of(kind), MANAGER)
    return next(text(each, "name") for each in entries(live, "spec.versions") if each["storage"])


async def _await_served(manager: Manager, resource: Resource) -> None:
    if not await is_served_within(manager.cluster.discovery, resource, SERVED_WITHIN_SECONDS):
        name = f"{resource.plural}.{resource.group}"
        cause, fix = f"the CRD {name} is not served", f"see `kubectl describe crd {name}`"
        raise ProblemError(Problem("crd-not-served", cause, fix))
