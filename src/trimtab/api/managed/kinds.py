"""What a provider declares, and the Kubernetes kinds that come of it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from trimtab.api.managed.params import Member, Param, Target
from trimtab.api.meta import Json, Resource
from trimtab.problem import Problem

VERSION = "v1alpha1"
CONFIG_VERSION = "v1beta1"


class Breach(NamedTuple):
    """Of a kind's own rule, by a top-level parameter."""

    name: str
    problem: Problem


def breach(name: str, what: str, fix: str, *, is_fatal: bool = True) -> Breach:
    problem = Problem("managed-invalid", what, fix)
    return Breach(name, problem if is_fatal else problem.as_warning())


@dataclass(frozen=True, eq=False)
class Mapping:
    """One type of external object."""

    area: str
    kind: str
    plural: str
    description: str
    members: Sequence[Member]
    # The parameters by which an existing object is found.
    natural_key: Sequence[str]
    # What the system alone decides, for `status.atProvider`.
    outputs: Sequence[Param] = ()
    # For a relation: the list that it manages, on an object that is not its own.
    relates: str = ""
    rules: Callable[[Json], Iterable[Breach]] = lambda _: ()
    newer_versions: tuple[str, ...] = ()

    @property
    def is_top(self) -> bool:
        """It is a part of no other."""
        return len(self.natural_key) == 1


@dataclass(frozen=True, eq=False)
class Provider:
    # As in `realm.keycloak.crossplane.io`.
    name: str
    # The last part of its package's repository.
    package: str
    mappings: Sequence[Mapping]

    def domain(self, *, namespaced: bool) -> str:
        return f"{self.name}{'.m' * namespaced}.crossplane.io"

    @cached_property
    def kinds(self) -> list["ManagedKind"]:
        return [ManagedKind(self, e, scope) for scope in (False, True) for e in self.mappings]

    @cached_property
    def configs(self) -> list[Resource]:
        old, new = self.domain(namespaced=False), self.domain(namespaced=True)
        return [
            Resource(group, CONFIG_VERSION, kind, f"{kind.lower()}s", namespaced)
            for group, kind, namespaced in (
                (old, "ProviderConfig", False),
                (new, "ProviderConfig", True),
                (new, "ClusterProviderConfig", False),
            )
        ]

    def resources(self) -> Iterator[Resource]:
        yield from self.configs
        yield from (each.resource for each in self.kinds)


@dataclass(frozen=True)
class ManagedKind:
    provider: Provider
    mapping: Mapping
    namespaced: bool

    @cached_property
    def resource(self) -> Resource:
        group, mapping = self.group_of(self.mapping.area), self.mapping
        return Resource(group, VERSION, mapping.kind, mapping.plural, self.namespaced)

    def group_of(self, area: str) -> str:
        return f"{area}.{self.provider.domain(namespaced=self.namespaced)}"

    def sibling(self, target: Target) -> "ManagedKind | None":
        """None for a kind of upstream's that has no mapping."""
        same_scope = (each for each in self.provider.kinds if each.namespaced == self.namespaced)
        return next((e for e in same_scope if (e.mapping.area, e.mapping.kind) == target), None)
