"""The HelmReleaseProxies of each HelmChartProxy, and of each Cluster."""

from dataclasses import dataclass

from trimtab.api.addons.names import RELEASE_PROXY
from trimtab.api.addons.proxies import chart_proxy_of, cluster_of
from trimtab.api.meta import Json, Key
from trimtab.runtime.manager import Manager


@dataclass(frozen=True, slots=True)
class OfChartProxy:
    """Topic: one of its HelmReleaseProxies has changed."""

    key: Key | None


@dataclass(frozen=True, slots=True)
class OnCluster:
    key: Key


class ReleaseProxies:
    def __init__(self, manager: Manager) -> None:
        self._index = manager.index
        self._members: dict[OfChartProxy | OnCluster, set[Key]] = {}
        self.store = manager.store(RELEASE_PROXY, any_version=True)
        self.store.on_change.append(self._changed)

    def among(self, group: OfChartProxy | OnCluster) -> list[Json]:
        return [self.store.items[key] for key in sorted(self._members.get(group, ()))]

    def _changed(self, key: Key, old: Json | None, new: Json | None) -> None:
        for group in _groups(old):
            self._members[group].discard(key)
            if not self._members[group]:
                del self._members[group]
        for group in _groups(new):
            self._members.setdefault(group, set()).add(key)
        for proxy in filter(None, (old, new)):
            self._index.notify(OfChartProxy(chart_proxy_of(proxy)))


def _groups(proxy: Json | None) -> tuple[OfChartProxy | OnCluster, ...]:
    return (OfChartProxy(chart_proxy_of(proxy)), OnCluster(cluster_of(proxy))) if proxy else ()
