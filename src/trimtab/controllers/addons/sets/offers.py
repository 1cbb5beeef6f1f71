"""What a set's pass hands to the passes of its Clusters, and what those hand back."""

from dataclasses import dataclass, field
from typing import NamedTuple

from trimtab.api.addons.sets import ClusterResourceSetSpec
from trimtab.api.meta import Json, Key, labels_of
from trimtab.controllers.addons.sets.contents import Content
from trimtab.formats.labels import LabelSelector
from trimtab.problem import Problem


class Role(NamedTuple):
    # False beside Cluster API's controller, which then applies and keeps the bindings.
    applies: bool
    watches_drift: bool


@dataclass(frozen=True, slots=True)
class Offer:
    """Two are equal unless the clusters have something new to do."""

    obj: Json = field(repr=False, compare=False)
    uid: str
    spec: ClusterResourceSetSpec
    # None selects no Cluster.
    selector: LabelSelector | None
    contents: tuple[Content, ...]
    prunes: bool
    is_deleted: bool
    request: str | None

    @property
    def key(self) -> Key:
        return Key.of(self.obj)

    @property
    def blocker(self) -> Problem | None:
        """As upstream, one Secret of the wrong type stops the whole set."""
        problems = (each.problem for each in self.contents if each.problem)
        return next((each for each in problems if each.code == "addon-secret-type"), None)

    def selects(self, cluster: Json) -> bool:
        return self.selector is not None and self.selector.matches(labels_of(cluster))


@dataclass(slots=True)
class Result:
    """Of one offer on one cluster."""

    offer: Offer
    applying: Problem | None = None
    maintaining: Problem | None = None
    warnings: list[Problem] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Delivered:
    """Topic: a cluster has a new result for that set."""

    key: Key
