"""Traffic routers. To add one, model it in `api/rollouts/routing.py`, and list it here."""

from trimtab.api.core import INGRESS
from trimtab.api.meta import Resource
from trimtab.api.rollouts.routing import APISIX_ROUTE, GATEWAY_ROUTES
from trimtab.controllers.rollouts.routers.apisix import ApisixRouter
from trimtab.controllers.rollouts.routers.base import Router
from trimtab.controllers.rollouts.routers.gateway import GatewayRouter
from trimtab.controllers.rollouts.routers.nginx import NginxRouter

ROUTERS: dict[Resource, type[Router]] = {
    **dict.fromkeys(GATEWAY_ROUTES, GatewayRouter),
    INGRESS: NginxRouter,
    APISIX_ROUTE: ApisixRouter,
}
