"""The Provider's controller: install a built-in provider's CRDs, and start its controllers."""

import asyncio
import time
from collections.abc import Iterable
from typing import TYPE_CHECKING

from prometheus_client import Metric

from trimtab.api.managed import packages
from trimtab.api.managed.catalog import providers
from trimtab.api.managed.names import PAUSED
from trimtab.api.managed.packages import INSTALLED, PACKAGE_LABEL, PROVIDER, REVISION
from trimtab.api.meta import HEALTHY, Json, Key, annotations_of, is_deleting, labels_of
from trimtab.controllers.managed.settings import ManagedSettings
from trimtab.formats.loose import number, text
from trimtab.problem import ProblemError
from trimtab.runtime.manager import Manager
from trimtab.runtime.reconciler import Reconciler
from trimtab.runtime.status import Status
from trimtab.runtime.work import Work

if TYPE_CHECKING:
    from trimtab.controllers.managed.family import Family

MAX_BACKOFF_SECONDS = 30
_OURS = {"app.kubernetes.io/managed-by": "trimtab"}


class PackageController(Reconciler):
    """Each shard runs the provider for its own resources, whichever has the Provider."""

    resource = PROVIDER
    component = "packages"
    field_manager = "crossplane"

    def __init__(self, manager: Manager, settings: ManagedSettings) -> None:
        super().__init__(manager)
        self._settings = settings
        # By package.
        self._families: dict[str, Family] = {}
        self._starting = asyncio.Lock()

    @property
    def is_idle(self) -> bool:
        return self.queue.idle and all(each.is_idle for each in self._families.values())

    def resources(self) -> list[Json]:
        """The managed ones of every provider."""
        return [each for family in self._families.values() for each in family.resources()]

    def gauges(self) -> Iterable[Metric]:
        return [each for family in self._families.values() for each in family.gauges()]

    def forget(self, key: Key) -> None:
        pass

    def _asks_for_pass(self, old: Json, new: Json) -> bool:
        return any(
            old["metadata"].get(e) != new["metadata"].get(e) for e in ("generation", "annotations")
        )

    async def _pass(self, key: Key) -> float | None:
        named = {packages.package_of(e) for e in self.store.items.values() if not is_deleting(e)}
        for package, family in self._families.items():
            family.switch(off_since=None if package in named else time.time())
        if (obj := self.store.get(key)) is None or is_deleting(obj):
            self._let_go(key)
            return None
        work, problem = self._work_on(obj), packages.refusal_of(obj)
        try:
            if not problem:
                await self._start(packages.package_of(obj))
        except ProblemError as error:
            problem = error.problem
        if self.owns(obj) and annotations_of(obj).get(PAUSED) != "true":
            if problem:
                work.status.mark(INSTALLED, False, "UnpackingPackage", str(problem))
                work.status.mark(HEALTHY, False, "UnhealthyPackageRevision", str(problem))
            else:
                work.status.set("currentRevision", await self._activate_revision(work))
                work.status.set("currentIdentifier", text(obj, "spec.package"))
                work.status.mark(INSTALLED, True, "ActivePackageRevision", "")
                work.status.mark(HEALTHY, True, "HealthyPackageRevision", "")
            await work.save()
        if problem and problem.code != packages.UNSUPPORTED:
            return self._back_off(key, MAX_BACKOFF_SECONDS)
        del self._failures[key]
        return None

    async def _start(self, package: str) -> None:
        # A cluster without managed resources does not pay for their code.
        from trimtab.controllers.managed.family import start_family

        async with self._starting:
            if package not in self._families:
                provider = next(each for each in providers() if each.package == package)
                self._families[package] = await start_family(self.manager, self._settings, provider)

    async def _activate_revision(self, work: Work) -> str:
        """One that Crossplane has made owns the CRDs, and with them every resource. So it stays."""
        client, image = self.manager.client, text(work.obj, "spec.package")
        revisions = await client.list(REVISION, "", f"{PACKAGE_LABEL}={work.key.name}")
        active = next((each for each in revisions if text(each, "spec.image") == image), None)
        active = active or await self._create_revision(work, revisions)
        for each in revisions:
            state = "Active" if each is active else "Inactive"
            if each is not active and _OURS.items() <= labels_of(each).items():
                await client.delete(REVISION, Key.of(each), uid=each["metadata"]["uid"])
            elif text(each, "spec.desiredState") != state:
                patch = {"spec": {"desiredState": state}}
                await client.patch(REVISION, Key.of(each), patch, self.field_manager)
        status = Status(active)
        for type_ in ("RevisionHealthy", "RuntimeHealthy"):
            status.mark(type_, True, "HealthyPackageRevision", "")
        if patch := status.patch():
            key, manager = Key.of(active), self.field_manager
            await client.patch(REVISION, key, {"status": patch}, manager, subresource="status")
        return Key.of(active).name

    async def _create_revision(self, work: Work, others: list[Json]) -> Json:
        owner = {"apiVersion": PROVIDER.api_version, "kind": PROVIDER.kind, "name": work.key.name}
        owner |= {"uid": work.obj["metadata"]["uid"]}
        revision = {
            "apiVersion": REVISION.api_version,
            "kind": REVISION.kind,
            "metadata": {
                "name": packages.revision_name(work.obj),
                "labels": {PACKAGE_LABEL: work.key.name, **_OURS},
                "ownerReferences": [owner | {"controller": True}],
            },
            "spec": {
                "desiredState": "Active",
                "image": text(work.obj, "spec.package"),
                "revision": max((number(each, "spec.revision") for each in others), default=0) + 1,
            },
        }
        return await self.manager.client.create(REVISION, revision)
