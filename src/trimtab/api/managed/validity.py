"""What is wrong with a managed resource's spec by itself."""

from collections.abc import Iterator

from trimtab.api.faults import Fault, spelled
from trimtab.api.managed.kinds import ManagedKind
from trimtab.api.managed.params import Block, Member, Param, Secret, walk
from trimtab.api.managed.policies import Action, allowed_by
from trimtab.api.managed.references import SECTIONS
from trimtab.api.meta import Json
from trimtab.formats.loose import entries, field
from trimtab.problem import Problem, ProblemError

INVALID = "managed-invalid"
FOR_PROVIDER = ("spec", "forProvider")


def with_initial(obj: Json) -> Json:
    """The parameters to create with."""
    given, initial = (field(obj, f"spec.{each}") or {} for each in SECTIONS)
    return _over(initial, given)


def _over(lower: Json, upper: Json) -> Json:
    merged = lower | {name: value for name, value in upper.items() if value is not None}
    for name in lower.keys() & upper.keys():
        if isinstance(lower[name], dict) and isinstance(upper[name], dict):
            merged[name] = lower[name] | upper[name]
        elif len(entries(lower, name)) == 1 == len(entries(upper, name)):
            merged[name] = [_over(lower[name][0], upper[name][0])]
    return merged


def faults_in(kind: ManagedKind, obj: Json) -> Iterator[Fault]:
    try:
        writes = not allowed_by(obj).isdisjoint((Action.CREATE, Action.UPDATE))
    except ProblemError as error:
        yield Fault(("spec", "managementPolicies"), error.problem)
        return
    values = with_initial(obj)
    for member, holder, path in walk(kind.mapping.members, values, FOR_PROVIDER):
        if problem := _fault_of(member, holder, writes=writes):
            name = member.ref_name if isinstance(member, Secret) else member.name
            message = f"{spelled((*path, name))}{problem.message}"
            yield Fault((*path, name), Problem(INVALID, message, problem.fix))
    for name, problem in kind.mapping.rules(values) if writes else ():
        path = (*FOR_PROVIDER, name)
        yield Fault(path, problem.within(spelled(path)))


def _fault_of(member: Member, holder: Json, *, writes: bool) -> Problem | None:
    """Its message goes on from the field's name."""
    value = holder.get(member.name)
    if isinstance(member, Block) and len(entries(holder, member.name)) > 1:
        return Problem(INVALID, " has several items", "merge them into one")
    if isinstance(member, Secret) and member.required and writes:
        return None if holder.get(member.ref_name) else Problem(INVALID, " is missing", "add it")
    if not isinstance(member, Param):
        return None
    if value in (None, ""):
        ways = (member.ref_name, member.selector_name) if member.refers_to else ()
        # Even to observe, it has to say where.
        is_needed = member.required and (writes or member.refers_to)
        if is_needed and all(holder.get(each) is None for each in ways):
            return Problem(INVALID, " is missing", ", or ".join(("add it", *ways[:1])))
        return None
    try:
        member.form.outward(value)
    except ProblemError as error:
        return error.problem.within("")
    return None
