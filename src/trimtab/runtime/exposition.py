"""The text of `/metrics`: the counters, and gauges that are read off the stores at each scrape."""

from collections.abc import Callable, Iterable, Iterator

from prometheus_client import (
    REGISTRY,
    CollectorRegistry,
    Metric,
    disable_created_metrics,
    generate_latest,
)
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from trimtab.api.meta import READY, condition_of, is_suspended
from trimtab.runtime.controller import Controller
from trimtab.runtime.reconciler import Reconciler

_OBJECT = ("kind", "name", "namespace")


class Exposition(Collector):
    def __init__(self, leading: Callable[[], Iterable[Reconciler] | None], lease: str) -> None:
        """`leading` gives None while this process does not lead."""
        self._leading = leading
        self._lease = lease
        self._registry = CollectorRegistry()
        self._registry.register(self)
        disable_created_metrics()  # type: ignore[no-untyped-call]

    def text(self) -> bytes:
        return generate_latest(REGISTRY) + generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        controllers = self._leading()
        leads = _gauge("leader_election_master_status", "1 while this process leads.", "name")
        if self._lease:
            leads.add_metric([self._lease], controllers is not None)
        depth = _gauge("workqueue_depth", "Objects that wait for a pass.", "controller", "name")
        active = _gauge("controller_runtime_active_workers", "Passes under way.", "controller")
        ready = _gauge(
            "gotk_reconcile_condition", "Whether it is Ready.", *_OBJECT, "type", "status"
        )
        suspended = _gauge("gotk_suspend_status", "1 if it is suspended.", *_OBJECT)
        for controller in controllers or ():
            kind = controller.resource.kind
            depth.add_metric([kind.lower()] * 2, controller.queue.waiting)
            active.add_metric([kind.lower()], controller.queue.running)
            yield from controller.gauges()
            if not isinstance(controller, Controller):
                continue
            for key, obj in controller.store.items.items():
                if controller.owns(obj) and not controller.is_passive(obj):
                    labels = [kind, key.name, key.namespace]
                    suspended.add_metric(labels, is_suspended(obj))
                    if condition := condition_of(obj, READY):
                        for each in ("True", "False", "Unknown"):
                            ready.add_metric([*labels, READY, each], condition["status"] == each)
        yield from (leads, depth, active, ready, suspended)


def _gauge(name: str, help_: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(name, help_, labels=labels)
