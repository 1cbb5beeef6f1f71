"""The end of a managed resource: its external object is deleted, or left."""

from contextlib import suppress
from typing import Any

from trimtab.api.managed.identity import Claim, claim_of, where_it_was
from trimtab.api.managed.kinds import ManagedKind
from trimtab.api.managed.names import external_name
from trimtab.api.managed.policies import Action, allowed_by
from trimtab.api.managed.record import last_seen, record_of
from trimtab.api.managed.validity import with_initial
from trimtab.api.meta import READY, Json, Key, Ref
from trimtab.controllers.managed.external import External, Lacking
from trimtab.controllers.managed.inputs import Offered
from trimtab.controllers.managed.marks import Marks
from trimtab.controllers.managed.runtime import Runtime
from trimtab.formats.loose import field, text
from trimtab.problem import Problem, ProblemError
from trimtab.runtime.work import Work

_TO_ORPHAN = "to leave the external object, take Delete out of spec.managementPolicies"


async def take_leave(runtime: Runtime, kind: ManagedKind, work: Work, marks: Marks) -> None:
    """Returns once the finalizer may come off."""
    obj, before = work.obj, last_seen(work.obj)
    known = list(dict.fromkeys(filter(None, (text(before, "id"), external_name(obj)))))
    if Action.DELETE not in allowed_by(obj) or not (known or marks.is_creating):
        return
    work.status.mark(READY, False, "Deleting", "")
    connection = await runtime.connect(work, kind)
    if (last := record_of(obj)) and last.server != connection.server:
        cause = f"its external object is at {last.server}, and its config names {connection.server}"
        raise ProblemError(Problem("managed-held", cause, f"name that again; {_TO_ORPHAN}"))
    # What an edited spec names now is not ours.
    values = where_it_was(kind.mapping.members, with_initial(obj), before)
    external = runtime.driver.externals[kind.mapping](connection, values, before)
    if external.is_borrowed or not (observed := await _locate(external, known[:1], marks)):
        return
    seen = values | before | {"id": external.name_of(observed)}
    heirs = _heirs(
        runtime, kind, work, obj | {"status": {"atProvider": seen}}, external.uid_of(observed)
    )
    if listed := kind.mapping.relates:
        kept = {e for heir in heirs for e in field(heir, f"status.atProvider.{listed}") or ()}
        ours = values.get(listed) or ()
        external.values[listed] = [each for each in ours if each not in kept]
    elif heirs:
        work.trace("LeftExternalResource", f"Not deleted, since {Ref.of(heirs[0])} manages it")
        return
    with suppress(Lacking):
        await external.delete(observed)
    work.trace("DeletedExternalResource", "Successfully requested deletion of external resource")


async def _locate(external: External[Any], known: list[str], marks: Marks) -> Json | None:
    """One that only has the same natural key is another's, unless our creation was cut short."""
    with suppress(Lacking):
        for name in known:
            if observed := await external.read(name):
                return observed
        return await external.find() if marks.is_creating else None
    return None


def _heirs(runtime: Runtime, kind: ManagedKind, work: Work, leaving: Json, uid: str) -> list[Json]:
    heirs = []
    for other_kind, other in runtime.alike(kind):
        claim = claim_of(kind, other, leaving, uid)
        if claim is Claim.POSSIBLE:
            work.follow(Offered(other_kind.resource, Key.of(other)))
            cause = f"{Ref.of(other)} may be about to take its external object over"
            fix = f"mend or delete that one; {_TO_ORPHAN}"
            raise ProblemError(Problem("managed-held", cause, fix))
        heirs += [other] * (claim is Claim.CERTAIN)
    return heirs
