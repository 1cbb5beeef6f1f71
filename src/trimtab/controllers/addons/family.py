"""The controllers of the add-ons."""

from collections.abc import Collection, Iterator

from trimtab.api.addons.names import CAAPH, CLUSTER_API
from trimtab.controllers.addons.charts import Charts
from trimtab.controllers.addons.fleet import Fleet
from trimtab.controllers.addons.proxies.chart_proxies import ChartProxyController
from trimtab.controllers.addons.proxies.index import ReleaseProxies
from trimtab.controllers.addons.proxies.release_proxies import ReleaseProxyController
from trimtab.controllers.addons.sets.controller import SetController
from trimtab.controllers.addons.sets.offers import Role
from trimtab.fetch.settings import SourceSettings
from trimtab.fetch.store import ArtifactStore
from trimtab.runtime.manager import Manager
from trimtab.runtime.reconciler import Reconciler
from trimtab.runtime.targets import Targets


def controllers(
    manager: Manager,
    targets: Targets,
    artifacts: ArtifactStore,
    sources: SourceSettings,
    components: Collection[str],
    watch_drift: bool,
) -> Iterator[Reconciler]:
    """`components` are those of upstream whose work is ours."""
    fleet = Fleet(manager, targets)
    # It runs beside Cluster API's too, which neither prunes nor repairs.
    yield SetController(manager, fleet, Role(CLUSTER_API in components, watch_drift))
    if CAAPH in components:
        charts, proxies = Charts(sources, artifacts.scratch), ReleaseProxies(manager)
        yield ChartProxyController(manager, fleet, charts, proxies)
        yield ReleaseProxyController(manager, fleet, charts, proxies)
