"""Where each kind of route keeps its backends. All of it takes unchecked manifests."""

from collections.abc import Iterator
from typing import NamedTuple

from trimtab.api.core import INGRESS
from trimtab.api.meta import Json
from trimtab.api.rollouts.rollout import RolloutSpec
from trimtab.api.rollouts.routing import APISIX_ROUTE
from trimtab.formats.loose import entries, number, text


class Shape(NamedTuple):
    """The names of a kind's fields."""

    rules: str
    backends: str
    service: str
    default_weight: int

    def rules_of(self, route: Json) -> list[Json]:
        return entries(route, f"spec.{self.rules}")

    def to(self, service: str, rule: Json) -> list[Json]:
        return [each for each in entries(rule, self.backends) if each.get(self.service) == service]

    def weight_of(self, service: str, rule: Json) -> int:
        return sum(number(each, "weight", self.default_weight) for each in self.to(service, rule))


_GATEWAY = Shape("rules", "backendRefs", "name", 1)
_APISIX = Shape("http", "backends", "serviceName", 100)


def shape_of(route: Json) -> Shape:
    return _APISIX if route["kind"] == APISIX_ROUTE.kind else _GATEWAY


def apisix_rules(spec: RolloutSpec) -> tuple[str, ...]:
    target = spec.routing and spec.routing.apisix and spec.routing.apisix.route
    return (target.rules or (target.name,)) if target else ()


def shared_rules(route: Json, stable: str, canary: str, only: tuple[str, ...] = ()) -> list[Json]:
    """Those that divide traffic between the two Services; of the names in `only`, if it has any."""
    shape = shape_of(route)
    return [
        rule
        for rule in shape.rules_of(route)
        if shape.to(stable, rule) and shape.to(canary, rule)
        if not only or rule.get("name") in only
    ]


def added_rules(route: Json, canary: str, names: tuple[str, ...]) -> list[Json]:
    """The header routes of these names. They come last, and older CRDs drop their names."""
    shape = shape_of(route)
    rules = [
        rule
        for rule in shape.rules_of(route)
        if 0 < len(shape.to(canary, rule)) == len(rule[shape.backends])
        if "name" in rule or all(each.get("headers") for each in entries(rule, "matches") or [{}])
    ]
    return [
        rule
        for position, rule in enumerate(rules)
        if (rule["name"] in names if "name" in rule else position >= len(rules) - len(names))
    ]


def ingress_backends(rule: Json, service: str) -> Iterator[Json]:
    paths = entries(rule, "http.paths")
    return (e["backend"]["service"] for e in paths if text(e, "backend.service.name") == service)


def lack_in(route: Json, spec: RolloutSpec) -> tuple[str, str] | None:
    """Why no weight can be set on it, and the fix."""
    stable, canary = spec.live_service, spec.trial_service
    if route["kind"] == INGRESS.kind:
        if any(any(ingress_backends(rule, stable)) for rule in entries(route, "spec.rules")):
            return None
        return f"has no rule for the Service {stable}", "point a path at it"
    fix = f"list {stable} and {canary} as backends of one rule"
    if route["kind"] == APISIX_ROUTE.kind:
        for name in apisix_rules(spec):
            if not shared_rules(route, stable, canary, (name,)):
                lack = f"has no rule '{name}' with both Services"
                return lack, f"{fix}, and name that in apisix.route.rules"
    return None if shared_rules(route, stable, canary) else ("has no rule with both Services", fix)
