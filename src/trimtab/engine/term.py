"""The controllers, for as long as this process leads and their share of the work stays the same.

Any of them may be killed at any line. So a change of either is one simple thing: this term is
cancelled, and the next starts from what the API server and the disk hold.
"""

from collections.abc import Iterator
from dataclasses import replace

from trimtab.api.managed.names import CROSSPLANE
from trimtab.api.rollouts.names import ARGO_ROLLOUTS
from trimtab.controllers.addons import family as addons
from trimtab.controllers.generators.controller import ArtifactGeneratorController
from trimtab.controllers.inputs.controller import InputProviderController
from trimtab.controllers.kustomizations.controller import KustomizationController
from trimtab.controllers.managed.packages import PackageController
from trimtab.controllers.notifications import family as notifications
from trimtab.controllers.releases.controller import HelmReleaseController
from trimtab.controllers.resourcesets.controller import ResourceSetController
from trimtab.controllers.rollouts import family as rollouts
from trimtab.controllers.sources.bucket import BucketController
from trimtab.controllers.sources.git_repository import GitRepositoryController
from trimtab.controllers.sources.helm_chart import HelmChartController
from trimtab.controllers.sources.helm_repository import HelmRepositoryController
from trimtab.controllers.sources.oci_repository import OCIRepositoryController
from trimtab.engine.settings import Settings
from trimtab.fetch.store import ArtifactStore
from trimtab.kube.client import Client
from trimtab.problem import Problem
from trimtab.runtime import log, metrics
from trimtab.runtime.manager import Manager
from trimtab.runtime.reconciler import Reconciler
from trimtab.runtime.targets import Targets

_SOURCES = (
    GitRepositoryController,
    OCIRepositoryController,
    BucketController,
    HelmRepositoryController,
    HelmChartController,
)


class Term:
    def __init__(
        self, client: Client, settings: Settings, address: str, components: frozenset[str]
    ) -> None:
        """Does the work of upstream's `components`, and publishes artifacts at `address`."""
        self.manager = Manager(client, settings.shard, prune_guard=settings.prune_guard)
        self.artifacts = ArtifactStore(
            settings.cache_dir,
            address,
            settings.sources.limits,
            tenants_apart=settings.sources.no_cross_namespace_refs,
        )
        self._address = address
        self._targets = Targets(self.manager, settings.targets)
        self.controllers = {each.resource: each for each in self._assemble(settings, components)}

    @property
    def ready(self) -> bool:
        """A cluster need not serve every kind, nor let us see it."""
        stores = [each.store for each in self.controllers.values()]
        waiting = [store for store in stores if not store.synced.is_set()]
        return not waiting or (
            len(waiting) < len(stores)
            and all(
                store.error and store.error.problem.code in ("api-not-found", "api-forbidden")
                for store in waiting
            )
        )

    async def run(self) -> None:
        """Until cancelled."""
        try:
            for controller in self.controllers.values():
                self.manager.spawn(self._start(controller))
            await self.manager.run()
        finally:
            metrics.forget_all()
            await self._targets.close()

    def _assemble(self, settings: Settings, components: frozenset[str]) -> Iterator[Reconciler]:
        manager, artifacts, targets = self.manager, self.artifacts, self._targets
        units = settings.kustomizations
        if "source-controller" in components:
            yield from (kind(manager, artifacts, settings.sources) for kind in _SOURCES)
        if "source-watcher" in components:
            yield ArtifactGeneratorController(manager, artifacts, settings.sources)
        if "helm-controller" in components:
            yield HelmReleaseController(manager, artifacts, targets, settings.releases)
        if "flux-operator" in components:
            yield ResourceSetController(
                manager,
                targets,
                units.own_namespace,
                watch_drift=units.watch_drift,
                override_managers=units.override_managers,
            )
            yield InputProviderController(manager, settings.sources)
        if "notification-controller" in components:
            yield from notifications.controllers(manager, settings.notifications)
        if ARGO_ROLLOUTS in components:
            yield from rollouts.controllers(manager, settings.rollouts)
        if CROSSPLANE in components:
            yield PackageController(manager, settings.managed)
        if "addons" in settings.controllers:
            yield from addons.controllers(
                manager, targets, artifacts, settings.sources, components, units.watch_drift
            )
        if "kustomize-controller" in components:
            # Also those that we stand down for, or we would undo a takeover half way through.
            ours = replace(units, replaced_components=settings.components)
            yield KustomizationController(manager, artifacts, targets, ours)

    async def _start(self, controller: Reconciler) -> None:
        store, kind = controller.store, controller.resource.kind
        await store.tried.wait()
        if store.error and store.error.problem.code == "api-not-found":
            fix = "run `trimtab install --crds-only`"
            problem = Problem("kind-unknown", f"the cluster does not serve {kind}", fix)
            log.error("waiting for a CRD", error=problem)
        await store.synced.wait()
        log.info(f"reconciling {controller.resource.plural}", address=self._address)
        await controller.run()
