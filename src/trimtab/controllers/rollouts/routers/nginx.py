"""ingress-nginx: a second Ingress, whose annotations say what part of the traffic it gets."""

from copy import deepcopy

from trimtab.api.meta import Json, Key, annotations_of
from trimtab.api.rollouts.backends import ingress_backends
from trimtab.controllers.rollouts.plan.steering import Steering
from trimtab.controllers.rollouts.routers.base import Router
from trimtab.formats.loose import entries

_CLASS = "kubernetes.io/ingress.class"
_MAX_NAME = 253


def canary_name(rollout: str, ingress: str) -> str:
    return f"{rollout}-{ingress}"[: _MAX_NAME - len("-canary")] + "-canary"


class NginxRouter(Router):
    _canary: Json | None = None

    @property
    def _name(self) -> str:
        return canary_name(self.visit.work.key.name, Key.of(self.route).name)

    @property
    def _prefix(self) -> str:
        assert self.routing.nginx
        return self.routing.nginx.annotation_prefix or "nginx.ingress.kubernetes.io"

    async def weights(self) -> list[int]:
        self._canary = await self.read_own(self._name)
        return [self._weight()]

    async def steer(self, steering: Steering) -> None:
        nginx, prefix, stable = self.routing.nginx, self._prefix, self.spec.live_service
        assert nginx
        spec = {k: v for k, v in self.route["spec"].items() if k in ("ingressClassName", "tls")}
        rules = deepcopy(entries(self.route, "spec.rules"))
        spec["rules"] = [each for each in rules if any(ingress_backends(each, stable))]
        for backend in [each for rule in rules for each in ingress_backends(rule, stable)]:
            backend["name"] = self.spec.trial_service

        annotations = {k: v for k, v in annotations_of(self.route).items() if k == _CLASS}
        for key, value in nginx.additional_ingress_annotations.items():
            annotations[key if key.startswith(prefix) else f"{prefix}/{key}"] = value
        annotations |= nginx.canary_ingress_annotations
        annotations[f"{prefix}/canary"] = "true"
        annotations[f"{prefix}/canary-weight"] = str(steering.shift.applied_to(self._weight()))
        if self.routing.max_traffic_weight:
            annotations[f"{prefix}/canary-weight-total"] = str(self.full_weight)
        # Others note things on an Ingress too, and would put them back.
        others = annotations_of(self._canary).items() if self._canary else ()
        kept = {key: value for key, value in others if not key.startswith(f"{prefix}/")}
        await self.keep_own(self._name, self._canary, kept | annotations, spec)

    def _weight(self) -> int:
        said = annotations_of(self._canary) if self._canary else {}
        try:
            total = int(said.get(f"{self._prefix}/canary-weight-total", 100))
            share = int(said.get(f"{self._prefix}/canary-weight", 0)) / total
        except (ValueError, ArithmeticError):
            return 0
        return round(self.full_weight * min(max(share, 0), 1))
