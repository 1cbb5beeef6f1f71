"""APISIX: weights on an ApisixRoute's backends, and a copy of the route for each header route."""

from copy import deepcopy

from trimtab.api.meta import Json
from trimtab.api.rollouts.backends import apisix_rules, shared_rules
from trimtab.api.rollouts.holds import Hold
from trimtab.api.rollouts.steps import HeaderMatch, HeaderRoute
from trimtab.controllers.rollouts.plan.steering import Steering
from trimtab.controllers.rollouts.routers.base import (
    Router,
    canary_weight,
    canary_weights,
    mark,
    set_weights,
)
from trimtab.formats.loose import entries, number


class ApisixRouter(Router):
    @property
    def _hold(self) -> Hold:
        return Hold(
            rollout=str(self.visit.work.key),
            stable=self.spec.live_service,
            canary=self.spec.trial_service,
            only=apisix_rules(self.spec),
        )

    async def weights(self) -> list[int]:
        return canary_weights(self.route, self._hold, self.full_weight)

    async def steer(self, steering: Steering) -> None:
        hold, route = self._hold, deepcopy(self.route)
        shared = shared_rules(route, hold.stable, hold.canary, hold.only)
        for rule in shared:
            weight = steering.shift.applied_to(canary_weight(route, rule, hold, self.full_weight))
            set_weights(route, rule, {hold.stable: self.full_weight - weight, hold.canary: weight})
        mark(route, hold)
        await self.rewrite(self.route, route)

        headers = {each.name: each for each in steering.headers}
        for name in (each.name for each in self.routing.managed_routes):
            if name in headers:
                rules = [_header_rule(headers[name], each, hold.canary) for each in shared]
                await self.keep_own(
                    name, await self.read_own(name), {}, route["spec"] | {"http": rules}
                )
            elif left := await self.visit.read(self.target.resource, self.visit.key(name)):
                await self.visit.delete(self.target.resource, left)


def _header_rule(header: HeaderRoute, model: Json, canary: str) -> Json:
    backends = [each for each in model["backends"] if each["serviceName"] == canary]
    tests = entries(model, "match.exprs") + list(map(_header_test, header.match))
    return model | {
        "priority": number(model, "priority") + 1,
        "match": (model.get("match") or {}) | {"exprs": tests},
        "backends": [each | {"weight": 100} for each in backends],
    }


def _header_test(match: HeaderMatch) -> Json:
    value = match.header_value
    return {
        "subject": {"scope": "Header", "name": match.header_name},
        "op": "Equal" if value.exact else "RegexMatch",
        "value": value.exact or value.pattern,
    }
