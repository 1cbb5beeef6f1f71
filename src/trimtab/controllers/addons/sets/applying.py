"""Putting a resource's objects on a cluster, with the effect that upstream's strategies have."""

from dataclasses import replace
from itertools import groupby

from trimtab.api.addons.names import GROUP
from trimtab.api.meta import Json, Key
from trimtab.apply import refusals
from trimtab.apply.applier import Applier
from trimtab.apply.client_side import ClientSide
from trimtab.apply.owner import OwnerByName
from trimtab.apply.planner import Options
from trimtab.controllers.addons.base import FIELD_MANAGER
from trimtab.helm.activity import Activity
from trimtab.helm.waits import await_definitions
from trimtab.problem import Problem, ProblemError
from trimtab.runtime.targets import Target

# The applier's fixes name the fields of a Kustomization.
_FIXES = {
    "namespace-missing": "set metadata.namespace",
    "namespace-not-found": "put that Namespace in the set too",
    "field-immutable": "undo that change, or delete the object for the next try to create it",
}


def in_our_terms(problem: Problem) -> Problem:
    if problem.code == "kind-unknown" and "dependsOn" in problem.fix:
        message = problem.message.replace(" dry-run failed", "")
        fix = "deliver its CRD too: this is tried again until the kind is there"
        return replace(problem, message=message, fix=fix)
    return problem.advised(_FIXES)


async def put(target: Target, objects: list[Json], *, overwrite: bool) -> list[Problem]:
    """Returns the warnings. One object's failure is raised only after the others were tried."""
    how = ClientSide(replace=overwrite, create_only=not overwrite)
    owner = OwnerByName(GROUP, FIELD_MANAGER, Key("", ""))
    applier = Applier(target, owner, Options(forgiving=False, client_side=how))
    errors: list[ProblemError] = []
    for _, batch in groupby(objects, lambda obj: obj["kind"]):
        done = len(applier.changes)
        try:
            await applier.apply_in_order(list(batch))
            await await_definitions(target, applier.changes[done:], Activity(lambda: None))
        except ProblemError as error:
            errors.append(error)
            if is_silent(error.problem):
                break
    if errors:
        raise ProblemError(in_our_terms(refusals.first_of(errors).problem))
    return applier.warnings


def is_silent(problem: Problem) -> bool:
    """Each further request would wait as long."""
    return problem.code == "api-unreachable"
