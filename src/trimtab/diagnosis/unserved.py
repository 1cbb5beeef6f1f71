"""Flux's kinds that Trimtab does not reconcile. No change to a repository makes those work."""

import re

from trimtab.api.meta import Ref, group_of
from trimtab.api.served import SERVED_KINDS
from trimtab.api.sources import GROUP as SOURCE_GROUP
from trimtab.problem import Problem

NOT_SERVED = "kind-not-served"

# Without these, a part of the repository is not delivered. The others only serve or observe them.
DELIVERING_KINDS = frozenset({"HelmRelease", "ResourceSet"})

_SERVED = {(each.resource.group, each.resource.kind) for each in SERVED_KINDS}
_OBJECT = re.compile(r'no matches for kind "(?P<kind>\w+)" in version "(?P<version>[^"]+)"')
_SOURCE = re.compile(r"^source '.*' not found: the cluster does not serve (?P<kind>\w+)$")


def is_unserved(ref: Ref) -> bool:
    of_flux = ref.group.endswith(".fluxcd.io") or ref.group == "fluxcd.controlplane.io"
    return of_flux and ref[:2] not in _SERVED


def not_served(ref: Ref) -> Problem:
    served = " and ".join(kind for _, kind in sorted(_SERVED))
    return Problem(
        "kind-not-served",
        f"nothing here reconciles {ref.kind} objects: Trimtab serves only {served}",
        "leave these to Flux; to try the rest, choose a --path that does not need them",
        object=str(ref) if ref.name else "",
    )


def unknown_kind(problem: Problem) -> Ref | None:
    """The kind that the cluster did not know, with no name."""
    if problem.code != "kind-unknown":
        return None
    if found := _OBJECT.search(problem.message):
        return Ref(group_of(found["version"]), found["kind"], "", "")
    found = _SOURCE.search(problem.message)
    return Ref(SOURCE_GROUP, found["kind"], "", "") if found else None


def plainly(problem: Problem) -> Problem:
    """Installing its CRD would not help with such a kind, whatever the controller advises."""
    kind = unknown_kind(problem)
    if kind is None or not is_unserved(kind):
        return problem
    return not_served(kind).at(problem.file, problem.line)
