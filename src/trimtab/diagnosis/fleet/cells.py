"""How one add-on stands on one cluster, and what is the same for every kind of add-on."""

from dataclasses import dataclass, field, replace
from enum import Enum

from trimtab.api.addons import names
from trimtab.api.addons.clusters import is_paused
from trimtab.api.addons.standing import UNREACHABLE, is_wait
from trimtab.api.meta import HELD_BACK, Json, Ref
from trimtab.diagnosis.findings import SUSPENDED
from trimtab.problem import Problem

_OF_A_CLUSTER = (names.CLUSTER_PENDING, UNREACHABLE, "api-unreachable", HELD_BACK)


class Standing(Enum):
    """The worst first."""

    FAILED = "failed"
    WAITING = "waiting"
    REMOVING = "removing"
    PAUSED = "paused"
    # The cluster is no longer selected, and what was put there stays.
    KEPT = "kept"
    READY = "ready"

    @property
    def rank(self) -> int:
        return list(Standing).index(self)


@dataclass(frozen=True, slots=True)
class Cell:
    standing: Standing
    problems: tuple[Problem, ...] = ()
    # Whether the cluster has what the add-on asks for now. None where that is not known.
    is_current: bool | None = None
    # Of a chart: its HelmReleaseProxy, and the release.
    release: Ref | None = None
    version: str = ""
    revision: int = 0
    # Of a set: how many of its resources are applied, and how many it has.
    applied: tuple[int, int] | None = None

    @property
    def is_well(self) -> bool:
        """A pause is no fault until it keeps something from the cluster."""
        if self.standing is Standing.PAUSED:
            return self.is_current is not False
        return self.standing in (Standing.READY, Standing.KEPT)

    def beset_by(self, *problems: Problem) -> "Cell":
        """With failures or waits, in front of those that it has."""
        if not problems:
            return self
        standing = Standing.FAILED
        if all(map(is_wait, problems)):
            keeps = self.standing in (Standing.FAILED, Standing.REMOVING)
            standing = self.standing if keeps else Standing.WAITING
        graded = (each.as_warning() if is_wait(each) else each for each in problems)
        return replace(self, standing=standing, problems=(*graded, *self.problems))

    def unless_paused(self, *objects: Json | None) -> "Cell":
        """What a status says is out of date while one of these is paused."""
        for obj in objects:
            if obj and is_paused(obj):
                is_current = self.is_current if self.is_well else False
                held = replace(self, standing=Standing.PAUSED, is_current=is_current)
                return replace(held, problems=(pause_of(obj),))
        return self


@dataclass(slots=True)
class Column:
    addon: Ref
    # By the cluster's name. One that the add-on has nothing to do with has none.
    cells: dict[str, Cell] = field(default_factory=dict)
    # About the add-on as a whole. A warning among them leaves it Ready, but for a wait.
    problems: list[Problem] = field(default_factory=list)

    @property
    def obstacles(self) -> list[Problem]:
        return [each for each in self.problems if each.severity == "error" or is_wait(each)]

    @property
    def is_well(self) -> bool:
        return not self.obstacles and all(each.is_well for each in self.cells.values())

    def note(self, *problems: Problem | None) -> None:
        graded = (each.as_warning() if is_wait(each) else each for each in problems if each)
        self.problems += (each for each in graded if each not in self.problems)


def pause_of(obj: Json) -> Problem:
    ref, fix = Ref.of(obj), f"remove the annotation {names.PAUSED_ANNOTATION}"
    if ref.kind == names.CLUSTER.kind:
        fix = f"unset spec.paused and {fix}, once no move or upgrade needs it"
    return Problem(SUSPENDED, f"{ref} is paused", fix, str(ref), severity="warning")


def at_work(doing: str) -> Problem:
    return Problem(names.ADDON_PENDING, doing)


def is_of_cluster(problem: Problem) -> bool:
    """Whether it would stop any add-on on that cluster."""
    if problem.code == SUSPENDED:
        return problem.object.startswith(f"{names.CLUSTER.kind}/")
    if problem.code == "config-not-found":
        return problem.message.endswith("-kubeconfig' not found")
    return problem.code in _OF_A_CLUSTER or problem.code.startswith("kubeconfig-")
