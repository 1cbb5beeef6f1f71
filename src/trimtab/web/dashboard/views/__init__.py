"""What each page shows, as JSON."""

from collections.abc import Awaitable, Callable

from trimtab.api.meta import Json
from trimtab.web.dashboard.views import fleet, graph, lists, objects
from trimtab.web.dashboard.views.look import Look

VIEWS: dict[str, Callable[[Look], Awaitable[Json]]] = {
    "overview": lists.overview,
    "graph": graph.graph,
    "object": objects.page,
    "rollouts": lists.rollouts,
    "managed": lists.managed,
    "fleet": fleet.grid,
}
