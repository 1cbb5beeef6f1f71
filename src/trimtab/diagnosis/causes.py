"""The root causes in a cluster: each once, with where it shows and what it holds up."""

import re
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from types import MappingProxyType

from trimtab.api.dependencies import cycle_through
from trimtab.api.kustomizations import is_unit
from trimtab.api.meta import Key, Ref
from trimtab.diagnosis.findings import (
    NO_FAILURES,
    Finding,
    Obstacle,
    State,
    examine,
)
from trimtab.diagnosis.relations import Objects, is_applier, prerequisites_of
from trimtab.diagnosis.unserved import NOT_SERVED, unknown_kind
from trimtab.problem import Problem

_NAMESPACE = re.compile(r'namespaces "[^"]*" not found')
# What is left, from the chart's name on, is the same for each release of it.
_RELEASE = re.compile(r"^Helm \w+ failed for release \S+ with chart ")
# One flag mends all of these, whichever address or chart each names.
_OFFLINE = ("remote-offline", "program-not-cached")
# The object that such a problem names is the one to create or change, whoever tells of it.
_OF_ONE_OBJECT = ("config-not-found", "source-not-found", "dependency-not-found", "quota-exceeded")


@dataclass(slots=True)
class Cause:
    problem: Problem
    # The objects at which it starts, and those that wait for one of them.
    failing: list[Ref] = field(default_factory=list)
    blocked: list[Ref] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Diagnosis:
    findings: Mapping[Ref, Finding]
    # The one that holds up most comes first.
    causes: Sequence[Cause]
    # What was not done on purpose.
    held: Sequence[Cause]

    def in_state(self, *states: State) -> list[Ref]:
        return [ref for ref, finding in self.findings.items() if finding.state in states]


def diagnose(
    objects: Objects, obstacles: Mapping[Ref, Sequence[Obstacle]] = MappingProxyType({})
) -> Diagnosis:
    """`objects` are those of the served kinds. `obstacles` are what each of them still waits
    for, from a caller that has looked at more of the cluster."""
    findings = {ref: examine(ref, objects, obstacles.get(ref, ())) for ref in sorted(objects)}
    return grouped(findings | deadlocks(findings, objects))


def grouped(findings: Mapping[Ref, Finding]) -> Diagnosis:
    waiters: dict[Ref, list[Ref]] = defaultdict(list)
    found: dict[Hashable, Cause] = {}
    for ref, finding in findings.items():
        for other in finding.waits_for:
            waiters[other].append(ref)
        for problem in finding.problems:
            cause = found.setdefault(identity_of(problem), Cause(problem))
            if ref not in cause.failing:
                cause.failing.append(ref)
    for cause in found.values():
        cause.blocked = _behind(cause.failing, waiters)
    ranked = sorted(found.values(), key=lambda each: -len(each.failing) - len(each.blocked))
    return Diagnosis(
        findings,
        causes=[each for each in ranked if each.problem.code not in NO_FAILURES],
        held=[each for each in ranked if each.problem.code in NO_FAILURES],
    )


def identity_of(problem: Problem) -> Hashable:
    """Equal for two problems that one change would mend."""
    if kind := unknown_kind(problem):
        return kind
    if problem.code == "namespace-not-found" and (found := _NAMESPACE.search(problem.message)):
        return found[0]
    if problem.code in ("dependency-cycle", "wait-deadlock"):
        # Each member tells the cycle starting from itself.
        return frozenset(problem.message.split())
    if problem.code == NOT_SERVED:
        return problem.message
    if problem.code in _OFFLINE:
        return problem.code
    if problem.code in _OF_ONE_OBJECT and problem.object:
        return problem.object
    return (problem.code, _RELEASE.sub("", problem.message), problem.location, problem.object)


def _behind(roots: list[Ref], waiters: Mapping[Ref, list[Ref]]) -> list[Ref]:
    seen, pending = set(roots), list(roots)
    while pending:
        for ref in waiters.get(pending.pop(), ()):
            if ref not in seen:
                seen.add(ref)
                pending.append(ref)
    return sorted(seen.difference(roots))


def deadlocks(findings: Mapping[Ref, Finding], objects: Objects) -> dict[Ref, Finding]:
    """Cycles that no controller sees whole: a parent that waits for a child that depends on it,
    and under Flux any cycle of `dependsOn`."""
    found, refs = {}, {_node(ref): ref for ref in findings}
    edges = {_node(ref): list(map(_node, each.waits_for)) for ref, each in findings.items()}
    for ref, finding in findings.items():
        if finding.state is not State.WAITING or not is_applier(ref):
            continue
        if cycle := cycle_through(_node(ref), edges.__getitem__):
            way, steps = " -> ".join(map(str, cycle)), pairwise(refs[each] for each in cycle)
            if all(there in prerequisites_of(objects[here]) for here, there in steps):
                fix = "remove one of these dependsOn entries"
                problem = Problem("dependency-cycle", f"dependency cycle: {way}", fix)
            else:
                problem = Problem(
                    "wait-deadlock",
                    f"these wait for each other: {way}",
                    "remove a dependsOn entry, or the wait or health check that closes the circle",
                )
            found[ref] = finding._replace(
                state=State.FAILED, detail=problem.message, problems=(problem,)
            )
    return found


def _node(ref: Ref) -> Key:
    """As a cycle is told: a Kustomization goes without its kind."""
    return ref.key if is_unit(ref) else Key(f"{ref.kind}/{ref.namespace}", ref.name)
