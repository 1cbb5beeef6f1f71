"""The Clusters, and the way into each. Nothing is watched until there is an add-on."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property

from trimtab.api.addons.clusters import is_paused, kubeconfig_secret, uninitialised
from trimtab.api.addons.names import CLUSTER, KUBECONFIG_KEY
from trimtab.api.core import SECRET, secret_data
from trimtab.api.meta import Json, Key, is_deleting, labels_of
from trimtab.fetch.charts.flights import Flights
from trimtab.kube.errors import ApiError
from trimtab.kube.probe import outage_of
from trimtab.problem import Problem, ProblemError
from trimtab.runtime.manager import Manager
from trimtab.runtime.reconciler import Reconciler
from trimtab.runtime.store import Store
from trimtab.runtime.targets import Target, Targets
from trimtab.runtime.work import Work

# A cluster that is away is asked often, so that it catches up soon after it returns.
MAX_PAUSE_WHEN_AWAY = 10
MAX_PAUSE_SECONDS = 120
# In a restore, a binding or a HelmReleaseProxy may arrive this long before its Cluster.
ORPHAN_SECONDS = 600

_WATCH = "the watch of Clusters"


@dataclass(frozen=True, slots=True)
class ClustersIn:
    """Topic: a Cluster in that namespace has changed in any way."""

    namespace: str


@dataclass(frozen=True, slots=True)
class StandingOf:
    """Topic: that Cluster has changed in what `standing` tells."""

    cluster: Key


def standing(cluster: Json | None) -> object:
    """All that decides whether an add-on may go there. A real Cluster's status never rests."""
    if cluster is None:
        return None
    flags = (is_paused(cluster), is_deleting(cluster), uninitialised(cluster))
    return (cluster["metadata"]["uid"], labels_of(cluster), flags)


def longest_pause(problem: Problem) -> float:
    """Between two tries."""
    is_passing = problem.code in ("api-unreachable", "kind-unknown", "namespace-not-found")
    return MAX_PAUSE_WHEN_AWAY if is_passing else MAX_PAUSE_SECONDS


class Fleet:
    def __init__(self, manager: Manager, targets: Targets) -> None:
        self._manager = manager
        self._targets = targets
        self._probes = Flights[Problem | None]()

    @cached_property
    def store(self) -> Store[Json]:
        store = self._manager.store(CLUSTER, any_version=True)
        store.on_change.append(self._announce)
        store.on_state.append(lambda: self._manager.index.notify(_WATCH))
        return store

    async def clusters(self, work: Work) -> list[Json]:
        """Those in the add-on's namespace."""
        work.follow(ClustersIn(work.key.namespace))
        await self._require_list(work)
        return [obj for key, obj in self.store.items.items() if key.namespace == work.key.namespace]

    async def find(self, work: Work, cluster: Key) -> Json | None:
        work.follow(StandingOf(cluster))
        await self._require_list(work)
        return self.store.get(cluster)

    async def is_gone(self, cluster: Key) -> bool:
        """Asks the server, since the watch may be behind."""
        return await self._manager.client.get(self.store.resource, cluster) is None

    async def is_current(self, cluster: Json) -> bool:
        """Whether it stands so on the server. A watch that is behind must delete nothing."""
        live = await self._manager.client.get(self.store.resource, Key.of(cluster))
        return standing(live) == standing(cluster)

    async def connect(self, asker: Reconciler, work: Work, cluster: Json) -> Target:
        """Once it has answered. The connection is kept for `work.ref`, until `release`."""
        if problem := uninitialised(cluster):
            raise ProblemError(problem)
        secret = kubeconfig_secret(Key.of(cluster))
        kubeconfig = await self._kubeconfig(work, secret)
        target = self._targets.reach(work.ref, kubeconfig, f"Secret '{secret}'")
        probe = self._probes.join(target.cluster, lambda: outage_of(target.client))
        if outage := await asker.aside(work.key, probe):
            raise ProblemError(outage)
        return replace(target, guarded_as=work.ref if self._manager.guard else None)

    def release(self, holder: Hashable) -> None:
        self._targets.release(holder)

    async def _kubeconfig(self, work: Work, key: Key) -> bytes:
        # It rotates, so it is followed even while all is well.
        work.follow(SECRET.ref(key))
        if (secret := await work.find_config(SECRET, key)) is None:
            cause = f"Secret '{key}' not found"
            fix = "Cluster API writes it along with the control plane; after a restore, restore it"
            raise ProblemError(Problem("config-not-found", cause, fix))
        if (kubeconfig := secret_data(secret).get(KUBECONFIG_KEY)) is None:
            cause, fix = f"Secret '{key}' has no key '{KUBECONFIG_KEY}'", "put the kubeconfig there"
            raise ProblemError(Problem("kubeconfig-invalid", cause, fix))
        return kubeconfig

    async def _require_list(self, work: Work) -> None:
        await self.store.tried.wait()
        if (error := self.store.error) is None:
            return
        work.follow(_WATCH)
        if isinstance(error, ApiError) and error.not_served:
            cause = "this cluster does not serve Cluster, so there is none to select"
            fix = "install Cluster API, or try it in a sandbox with --workload NAME"
            raise ProblemError(Problem("cluster-api-missing", cause, fix))
        if not self.store.synced.is_set():
            raise ProblemError(error.problem.within("cannot list the Clusters"))

    def _announce(self, key: Key, old: Json | None, new: Json | None) -> None:
        self._manager.index.notify(ClustersIn(key.namespace))
        if standing(old) != standing(new):
            self._manager.index.notify(StandingOf(key))
