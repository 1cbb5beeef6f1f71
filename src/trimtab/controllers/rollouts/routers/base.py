"""What a router must do, and what several do alike."""

from abc import ABC, abstractmethod

from trimtab.api.meta import Json, Ref, annotations_of
from trimtab.api.rollouts.backends import shape_of, shared_rules
from trimtab.api.rollouts.holds import Hold, annotation_with
from trimtab.api.rollouts.references import MISMATCH
from trimtab.api.rollouts.rollout import RolloutSpec
from trimtab.api.rollouts.routing import Target
from trimtab.controllers.rollouts.invalid import Invalid
from trimtab.controllers.rollouts.plan.steering import Steering
from trimtab.controllers.rollouts.visit import Visit
from trimtab.problem import Problem
from trimtab.runtime.status import merge_patch


class Router(ABC):
    """For one route, during one pass."""

    def __init__(self, visit: Visit, spec: RolloutSpec, target: Target, route: Json) -> None:
        assert spec.strategy.canary
        assert spec.routing
        self.visit = visit
        self.spec = spec
        self.routing = spec.routing
        self.full_weight = spec.strategy.canary.full_weight
        self.target = target
        self.route = route

    @abstractmethod
    async def weights(self) -> list[int]:
        """The canary's, out of the full weight, in each rule. It is asked first."""

    @abstractmethod
    async def steer(self, steering: Steering) -> None:
        """Writes only what differs."""

    async def read_own(self, name: str) -> Json | None:
        """An object of the route's kind that the Rollout makes."""
        found = await self.visit.read(self.target.resource, self.visit.key(name))
        if found and not self.visit.owns(found):
            cause = f"the Rollout needs to make {Ref.of(found)}, which exists and is not its own"
            raise Invalid(Problem(MISMATCH, cause, "delete or rename that one"))
        return found

    async def keep_own(self, name: str, live: Json | None, annotations: Json, spec: Json) -> None:
        visit, resource = self.visit, self.target.resource
        annotations = annotations | annotation_with(Hold(rollout=str(visit.work.key)))
        if live is None:
            wanted = visit.child(resource, name, {}, annotations) | {"spec": spec}
            visit.follow(resource, await visit.create(resource, wanted))
        else:
            metadata = live["metadata"] | {"annotations": annotations}
            await self.rewrite(live, live | {"metadata": metadata, "spec": spec})

    async def rewrite(self, live: Json, wanted: Json) -> None:
        if patch := merge_patch(live, wanted):
            await self.visit.change(self.target.resource, live, patch)


def canary_weight(route: Json, rule: Json, hold: Hold, full_weight: int) -> int:
    """Git may have it as 1 and 1, or as 9 and 1."""
    shape = shape_of(route)
    total = sum(shape.weight_of(each, rule) for each in (hold.stable, hold.canary, *hold.backends))
    return round(full_weight * shape.weight_of(hold.canary, rule) / total) if total > 0 else 0


def canary_weights(route: Json, hold: Hold, full_weight: int) -> list[int]:
    rules = shared_rules(route, hold.stable, hold.canary, hold.only)
    return [canary_weight(route, each, hold, full_weight) for each in rules]


def set_weights(route: Json, rule: Json, weights: dict[str, int]) -> None:
    for service, weight in weights.items():
        for backend in shape_of(route).to(service, rule):
            backend["weight"] = weight


def mark(route: Json, hold: Hold) -> None:
    route["metadata"]["annotations"] = annotations_of(route) | annotation_with(hold, route)
