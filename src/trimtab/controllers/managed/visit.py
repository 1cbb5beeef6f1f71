"""One pass over a managed resource that is to exist: observe, create or update, and publish."""

import time
from dataclasses import dataclass
from typing import Any

import msgspec

from trimtab.api.managed import names, record, settings
from trimtab.api.managed.identity import moved, place_in, where_it_was
from trimtab.api.managed.kinds import ManagedKind
from trimtab.api.managed.policies import Action, allowed_by
from trimtab.api.managed.record import Record
from trimtab.api.managed.settings import Settings
from trimtab.api.managed.validity import faults_in
from trimtab.api.meta import READY, Json
from trimtab.controllers.managed.external import External, Lacking, Refused
from trimtab.controllers.managed.inputs import Inputs
from trimtab.controllers.managed.marks import Marks
from trimtab.controllers.managed.runtime import Runtime
from trimtab.formats.loose import text
from trimtab.formats.timestamp import now
from trimtab.problem import Problem, ProblemError, listing
from trimtab.runtime.work import Work


@dataclass(frozen=True, slots=True)
class Grown:
    """Topic: something in a scope was created or changed, which another may have lacked."""

    scope: str


@dataclass(frozen=True, slots=True)
class Rebuilt:
    """Topic: a scope's top-level object was created, and has none of its parts."""

    scope: str


@dataclass(slots=True)
class Memory:
    # A write that has not had its effect, and the state that it left. It waits for the next poll.
    futile: bytes = b""
    until: float = 0


class Visit:
    def __init__(
        self, runtime: Runtime, kind: ManagedKind, work: Work, marks: Marks, memory: Memory
    ) -> None:
        self._runtime, self._kind, self._work = runtime, kind, work
        self._marks, self._memory = marks, memory
        self._members = kind.mapping.members
        self._inputs = Inputs(runtime, kind, work)
        self._before: Json = record.last_seen(work.obj)
        self._last = record.record_of(work.obj)
        self._own_changes = 0

    async def run(self) -> None:
        work, inputs = self._work, self._inputs
        for _, problem in faults_in(self._kind, work.obj):
            if problem.severity == "error":
                raise ProblemError(problem)
            work.warnings.append(problem)
        self._allowed = allowed_by(work.obj)
        self._connection = await self._runtime.connect(work, self._kind)
        inputs.follow_references()
        self._marks.spec = inputs.resolved
        external = self._external(inputs.values())
        if not self._kind.mapping.is_top:
            work.follow(Rebuilt(external.scope))
        changes = self._runtime.changes
        try:
            await self._converge(external)
        except ProblemError as error:
            if isinstance(error, Lacking):
                # Only now, or each of many creations would wake all the others.
                work.follow(Grown(external.scope))
                if self._runtime.changes != changes + self._own_changes:
                    work.wake_at(time.monotonic())
            error.problem = error.problem.without(inputs.secrets.values())
            raise

    def _external(self, values: Json) -> External[Any]:
        made = self._runtime.driver.externals[self._kind.mapping]
        return made(self._connection, values, self._before)

    async def _converge(self, external: External[Any]) -> None:
        inputs = self._inputs
        if Action.UPDATE in self._allowed:
            await inputs.read_secrets(to_create=False)
        # Not those that only a creation reads, which the next pass would take out again.
        secrets = dict(inputs.secrets)
        observed = await self._locate(external)
        is_known = self._last or self._before or names.external_name(self._work.obj)
        # A relation is there as soon as its holder is, and our first write is its creation.
        is_new = observed is None or bool(
            self._kind.mapping.relates and not is_known and Action.CREATE in self._allowed
        )
        if observed is None:
            observed = await self._create(external)
        self._marks.finalizer = True
        # Upstream's mark of a creation has no record beside it, and may be years old.
        if self._marks.is_creating and self._last and Action.CREATE in self._allowed:
            await external.finish(observed)
        self._observe(external, observed)
        if self._marks.is_creating:
            self._marks.annotations[names.CREATE_SUCCEEDED] = now()

        held, reached = record.to_hold(
            self._members, inputs.given, inputs.initial, observed, self._last
        )
        # Stands unless the update succeeds.
        first = Record(spared=reached.spared, digests=inputs.triggers)
        self._remember(self._last or first, external.uid_of(observed))
        if is_new:
            given = settings.declared(self._members, inputs.values())
            held = settings.combined(held, given)
        if is_new or Action.UPDATE in self._allowed:
            observed = await self._update(external, observed, held)
            reached = msgspec.structs.replace(reached, digests=inputs.digests)
            self._remember(reached, external.uid_of(observed))
        await self._runtime.secrets.publish(
            self._work, secrets | external.details(observed), self._marks.manager
        )

    async def _locate(self, external: External[Any]) -> Json | None:
        """By its external name, and else by its natural key."""
        known = text(self._before, "id")
        changes = moved(self._members, external.values, self._before, is_ours=bool(self._last))
        named = names.external_name(self._work.obj)
        # Unless the annotation has been pointed at another object.
        if changes and (named in ("", known) or not await external.read(named)):
            former = self._external(where_it_was(self._members, external.values, self._before))
            if await former.read(known):
                raise _immutable(changes)
        for name in dict.fromkeys(filter(None, (named, known))):
            if observed := await external.read(name):
                break
        else:
            try:
                observed = await external.find()
            except Lacking:
                self._observe_absence()
                raise
        if observed and known not in ("", external.name_of(observed)):
            # Another object has taken its place, so what we knew does not hold.
            self._last = None
        return observed

    async def _create(self, external: External[Any]) -> Json:
        work, inputs, marks = self._work, self._inputs, self._marks
        self._observe_absence()
        if Action.CREATE not in self._allowed or external.is_borrowed:
            fix = "create it there; or allow Create in spec.managementPolicies, without `import`"
            raise Lacking(Problem("managed-absent", "external resource does not exist", fix))
        await inputs.read_secrets(to_create=True)
        external = self._external(inputs.values())
        wanted = record.for_creation(self._members, external.values)
        work.status.mark(READY, False, "Creating", "")
        # With these stored, a crash leaves an object that a deletion will look for.
        marks.finalizer = True
        marks.begin_creation()
        self._last = Record(digests=inputs.digests)
        self._remember(self._last, "")
        await marks.store()
        try:
            name = await external.create(settings.written_into({}, wanted.values()))
        except (Refused, Lacking):
            marks.annotations |= {names.CREATE_FAILED: now(), names.RECORD: None}
            raise
        marks.name(name)
        work.trace(
            "CreatedExternalResource", "Successfully requested creation of external resource"
        )
        self._announce(external, is_made=True)
        if (observed := await external.read(name)) is None:
            raise Lacking(Problem("managed-absent", "it was created, and is gone again", ""))
        return observed

    async def _update(self, external: External[Any], observed: Json, held: Settings) -> Json:
        digests, last = self._inputs.digests, self._last
        # Of a secret that we have never written, nothing is known. A trigger then has not fired.
        renewed = [
            name
            for name, digest in digests.items()
            if (last.digests.get(name) != digest if last else name in held)
        ]
        if not (changed := [*settings.unmet(held, observed), *renewed]):
            return observed
        if fixed := [name for name in changed if name in held and held[name].param.immutable]:
            raise _immutable(fixed)

        def state(of: Json) -> bytes:
            wish = {name: each.value for name, each in held.items() if not each.is_masked}
            return msgspec.json.encode((of, wish, digests), order="sorted")

        if self._memory.futile != state(observed) or time.monotonic() >= self._memory.until:
            self._memory.until = time.monotonic() + self._runtime.settings.poll_seconds
            wanted = settings.written_into(observed, held.values())
            try:
                await external.update(observed, wanted, {e.partition(".")[0] for e in changed})
            except ProblemError:
                self._observe(external, await external.read(external.name_of(observed)) or observed)
                raise
            self._work.trace("UpdatedExternalResource", f"Updated {listing(changed, 20)}")
            self._announce(external, is_made=False)
            observed = await external.read(external.name_of(observed)) or observed
            self._observe(external, observed)
        if ignored := settings.unmet(held, observed):
            self._memory.futile = state(observed)
            cause = f"the server has not kept {listing(ignored)} as given"
            fix = "compare with status.atProvider, and see what the server allows there"
            self._work.warnings.append(Problem("managed-not-kept", cause, fix).as_warning())
        return observed

    def _observe(self, external: External[Any], observed: Json) -> None:
        mapping, name = self._kind.mapping, external.name_of(observed)
        seen = settings.observation([*mapping.members, *mapping.outputs], observed, external.values)
        self._work.status.set("atProvider", dict(seen) | {"id": name})
        self._work.status.mark(READY, True, "Available", "")
        self._marks.name(name)

    def _observe_absence(self) -> None:
        self._work.status.set("atProvider", None)
        self._work.status.mark(READY, False, "Unavailable", "")

    def _remember(self, reached: Record, uid: str) -> None:
        whole = msgspec.structs.replace(
            reached,
            server=self._connection.server,
            where=place_in(self._members, self._work.status.get("atProvider") or {}),
            uid=uid,
            targets=tuple(self._inputs.targets),
        )
        self._marks.annotations[names.RECORD] = str(whole)

    def _announce(self, external: External[Any], *, is_made: bool) -> None:
        self._runtime.changes += 1
        self._own_changes += 1
        index = self._runtime.manager.index
        index.notify(Grown(external.scope))
        if is_made and self._kind.mapping.is_top:
            index.notify(Rebuilt(external.scope))


def _immutable(names: list[str]) -> ProblemError:
    cause = f"{listing(names)} cannot be changed, and nothing is deleted to make that possible"
    fix = "put it back; for a new external object, write a new resource"
    return ProblemError(Problem("managed-immutable", cause, fix))
