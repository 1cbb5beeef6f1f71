"""The Gateway API: weights on a route's backendRefs, and a rule for each header route."""

import re
from copy import deepcopy

import msgspec

from trimtab.api.core import SERVICE
from trimtab.api.meta import Json, labels_of
from trimtab.api.rollouts.backends import added_rules, shared_rules
from trimtab.api.rollouts.holds import Hold, hold_by
from trimtab.api.rollouts.steps import HeaderMatch, HeaderRoute
from trimtab.controllers.rollouts.plan.steering import Steering
from trimtab.controllers.rollouts.routers.base import (
    Router,
    canary_weight,
    canary_weights,
    mark,
    set_weights,
)
from trimtab.formats.loose import entries, text

_IN_PROGRESS = ("rollouts.argoproj.io/gatewayapi-canary", "in-progress")


class GatewayRouter(Router):
    async def weights(self) -> list[int]:
        return canary_weights(self.route, self._earlier(), self.full_weight)

    async def steer(self, steering: Steering) -> None:
        gateway, earlier = self.routing.plugins.gateway, self._earlier()
        assert gateway
        route = deepcopy(self.route)
        shared = shared_rules(route, earlier.stable, earlier.canary)
        before = [canary_weight(route, each, earlier, self.full_weight) for each in shared]
        weights = list(map(steering.shift.applied_to, before))
        place = strip(route, earlier)

        arms = {service: weight for service, _, weight in steering.arms}
        ports = {service: await self._ports_of(service) for service in arms}
        for rule, weight in zip(shared, weights, strict=True):
            (stable, *_) = (e for e in rule["backendRefs"] if e["name"] == earlier.stable)
            rule["backendRefs"] += (_arm_backend(stable, name, ports[name]) for name in arms)
            rest = max(self.full_weight - weight - sum(arms.values()), 0)
            set_weights(route, rule, {earlier.stable: rest, earlier.canary: weight, **arms})
        added = [
            _header_rule(header, rule, position, earlier.canary)
            for header in (steering.headers if self.target.takes_headers else ())
            for position, rule in enumerate(shared)
        ]
        route["spec"]["rules"][place:place] = added

        label = gateway.in_progress_label_key or _IN_PROGRESS[0]
        label = label if any(weights) and not gateway.disable_in_progress_label else ""
        if label:
            value = gateway.in_progress_label_value or _IN_PROGRESS[1]
            route["metadata"]["labels"] = labels_of(route) | {label: value}
        rules = tuple(each["name"] for each in added)
        mark(route, msgspec.structs.replace(earlier, rules=rules, backends=(*arms,), label=label))
        await self.rewrite(self.route, route)

    async def _ports_of(self, name: str) -> list[int]:
        service = await self.visit.read(SERVICE, self.visit.key(name))
        return [each["port"] for each in entries(service, "spec.ports")]

    def _earlier(self) -> Hold:
        """What we, or Argo's plugin before us, may have added to the route."""
        stable, canary = self.spec.live_service, self.spec.trial_service
        if (hold := hold_by(self.visit.work.key, self.route)) is None:
            managed = "|".join(re.escape(each.name) for each in self.routing.managed_routes)
            named = (text(each, "name") for each in entries(self.route, "spec.rules"))
            rules = tuple(e for e in named if e and re.fullmatch(rf"({managed})(-\d+)?", e))
            hold = Hold(rollout="", rules=rules, label=_IN_PROGRESS[0])
        rollout = str(self.visit.work.key)
        return msgspec.structs.replace(hold, rollout=rollout, stable=stable, canary=canary)


def strip(route: Json, hold: Hold) -> int:
    """Take off all that the Rollout has added. Returns where its rules were, or else the end."""
    added, before = added_rules(route, hold.canary, hold.rules), entries(route, "spec.rules")
    rules = route["spec"]["rules"] = [each for each in before if each not in added]
    for rule in rules:
        if "backendRefs" in rule:
            rule["backendRefs"] = [e for e in rule["backendRefs"] if e["name"] not in hold.backends]
    route["metadata"].get("labels", {}).pop(hold.label, None)
    return before.index(added[0]) if added else len(rules)


def _arm_backend(stable: Json, service: str, ports: list[int]) -> Json:
    """An Experiment's Service has its containers' ports, which need not be the stable one's."""
    port = stable.get("port") if stable.get("port") in ports or not ports else ports[0]
    return stable | {"name": service, "port": port}


def _header_rule(header: HeaderRoute, model: Json, position: int, canary: str) -> Json:
    """It matches what `model` does, but only with the headers, so it is the more specific."""
    wanted = list(map(_header_match, header.match))
    named = {each["name"].lower() for each in wanted}

    def narrowed(match: Json) -> Json:
        kept = [each for each in entries(match, "headers") if each["name"].lower() not in named]
        return match | {"headers": kept + wanted}

    (backend, *_) = (each for each in model["backendRefs"] if each["name"] == canary)
    return model | {
        "name": f"{header.name}-{position}" if position else header.name,
        "matches": list(map(narrowed, entries(model, "matches") or [{}])),
        "backendRefs": [backend | {"weight": 1}],
    }


def _header_match(match: HeaderMatch) -> Json:
    value = match.header_value
    type_ = "Exact" if value.exact else "RegularExpression"
    written = value.exact or value.pattern
    return {"name": match.header_name, "type": type_, "value": written}
