"""What deserves a look and does not stop anything."""

from collections.abc import Iterator

from trimtab.api.kustomizations import PRUNE_HELD
from trimtab.api.meta import WARNING, Json, condition_of
from trimtab.problem import Problem
from trimtab.runtime.work import reason_for

# A Ready reason may be spelled like its problem's code. A condition tells the rest while they last.
_TOLD_OTHERWISE = frozenset(
    {
        *("build-failed", "dependency-cycle", "health-check-failed"),
        *("drift-contested", "prune-held", "two-owners"),
    }
)


def standing_warnings(obj: Json) -> Iterator[Problem]:
    """Those in an object's conditions."""
    for type_ in (WARNING, PRUNE_HELD):
        for line in (condition_of(obj, type_) or {}).get("message", "").splitlines():
            if problem := Problem.parse(line):
                yield problem.as_warning()


def forgiven_in(event: Json) -> Problem | None:
    """The sloppy input that an Event tells of, if it is one of those."""
    problem = Problem.parse(event.get("message") or "")
    if problem is None or problem.code in _TOLD_OTHERWISE:
        return None
    return problem.as_warning() if event.get("reason") == reason_for(problem) else None
