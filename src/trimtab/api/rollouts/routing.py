"""A canary's `trafficRouting`: which routers it uses, and the objects that each is to change."""

from collections.abc import Iterator
from typing import Annotated, NamedTuple

from msgspec import field

from trimtab.api.core import INGRESS
from trimtab.api.meta import Model, Resource, doc
from trimtab.api.rollouts.analysis import Unsupported
from trimtab.api.selectors import LabelSelector

GATEWAY_PLUGIN = "argoproj-labs/gatewayAPI"

_GATEWAY_GROUP = "gateway.networking.k8s.io"
HTTP_ROUTE = Resource(_GATEWAY_GROUP, "v1", "HTTPRoute", "httproutes")
GRPC_ROUTE = Resource(_GATEWAY_GROUP, "v1", "GRPCRoute", "grpcroutes")
TCP_ROUTE = Resource(_GATEWAY_GROUP, "v1alpha2", "TCPRoute", "tcproutes")
TLS_ROUTE = Resource(_GATEWAY_GROUP, "v1alpha2", "TLSRoute", "tlsroutes")
GATEWAY_ROUTES = (HTTP_ROUTE, GRPC_ROUTE, TCP_ROUTE, TLS_ROUTE)
APISIX_ROUTE = Resource("apisix.apache.org", "v2", "ApisixRoute", "apisixroutes")


class Named(Model, kw_only=True, frozen=True):
    name: str


class GatewayRoute(Model, kw_only=True, frozen=True):
    name: str
    use_header_routes: bool = False


class Gateway(Model, kw_only=True, frozen=True):
    namespace: str = ""
    http_route: str = ""
    http_routes: tuple[GatewayRoute, ...] = ()
    http_route_selector: LabelSelector | None = None
    grpc_route: str = ""
    grpc_routes: tuple[GatewayRoute, ...] = ()
    grpc_route_selector: LabelSelector | None = None
    tcp_route: str = ""
    tcp_routes: tuple[GatewayRoute, ...] = ()
    tcp_route_selector: LabelSelector | None = None
    tls_route: str = ""
    tls_routes: tuple[GatewayRoute, ...] = ()
    tls_route_selector: LabelSelector | None = None
    disable_in_progress_label: bool = False
    in_progress_label_key: str = ""
    in_progress_label_value: str = ""
    config_map: Annotated[str, doc("Only older versions of the plugin need one.")] = ""


class Plugins(Model, kw_only=True, frozen=True):
    gateway: Gateway | None = field(default=None, name=GATEWAY_PLUGIN)


class Nginx(Model, kw_only=True, frozen=True):
    stable_ingress: str = ""
    stable_ingresses: tuple[str, ...] = ()
    annotation_prefix: str = ""
    additional_ingress_annotations: dict[str, str] = field(default_factory=dict)
    canary_ingress_annotations: dict[str, str] = field(default_factory=dict)


class ApisixTarget(Model, kw_only=True, frozen=True):
    name: str
    rules: Annotated[tuple[str, ...], doc("By default, the rule named like the route.")] = ()


class Apisix(Model, kw_only=True, frozen=True):
    route: ApisixTarget | None = None


class Target(NamedTuple):
    """An object that a router changes or copies, by its name; or several, by a selector."""

    resource: Resource
    # Under `trafficRouting`.
    path: tuple[str | int, ...]
    name: str = ""
    selector: LabelSelector | None = None
    takes_headers: bool = False
    # Empty for the Rollout's own.
    namespace: str = ""


class TrafficRouting(Model, kw_only=True, frozen=True):
    plugins: Plugins = Plugins()
    nginx: Nginx | None = None
    apisix: Apisix | None = None
    managed_routes: Annotated[tuple[Named, ...], doc("The names of header routes.")] = ()
    max_traffic_weight: Annotated[int | None, doc("The weight of all traffic: 100.")] = None
    alb: Unsupported = None
    ambassador: Unsupported = None
    app_mesh: Unsupported = None
    istio: Unsupported = None
    smi: Unsupported = None
    traefik: Unsupported = None

    def targets(self) -> Iterator[Target]:
        if gateway := self.plugins.gateway:
            for each in _of_gateway(gateway):
                path = ("plugins", GATEWAY_PLUGIN, *each.path)
                yield each._replace(path=path, namespace=gateway.namespace)
        if nginx := self.nginx:
            if nginx.stable_ingress:
                yield Target(INGRESS, ("nginx", "stableIngress"), nginx.stable_ingress)
            for index, name in enumerate(nginx.stable_ingresses):
                yield Target(INGRESS, ("nginx", "stableIngresses", index), name)
        if self.apisix and (route := self.apisix.route):
            yield Target(APISIX_ROUTE, ("apisix", "route", "name"), route.name, takes_headers=True)


def _of_gateway(gateway: Gateway) -> Iterator[Target]:
    for resource in GATEWAY_ROUTES:
        protocol = resource.kind.removesuffix("Route").lower()
        has_headers = resource in (HTTP_ROUTE, GRPC_ROUTE)
        if name := getattr(gateway, f"{protocol}_route"):
            yield Target(resource, (f"{protocol}Route",), name, takes_headers=has_headers)
        for index, route in enumerate(getattr(gateway, f"{protocol}_routes")):
            path, headers = (f"{protocol}Routes", index, "name"), route.use_header_routes
            yield Target(resource, path, route.name, takes_headers=has_headers and headers)
        if selector := getattr(gateway, f"{protocol}_route_selector"):
            yield Target(resource, (f"{protocol}RouteSelector",), selector=selector)
