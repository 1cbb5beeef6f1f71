"""One set's offer, taken to one cluster."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

from trimtab.api.addons import bindings
from trimtab.api.addons.clusters import PAUSED_CLUSTER
from trimtab.api.addons.names import ADDON_PENDING
from trimtab.api.addons.sets import ResourceRef
from trimtab.api.meta import Json, Key
from trimtab.apply.changes import Change
from trimtab.controllers.addons.sets.applying import is_silent, put
from trimtab.controllers.addons.sets.binder import Binder
from trimtab.controllers.addons.sets.contents import Content
from trimtab.controllers.addons.sets.offers import Offer, Result, Role
from trimtab.controllers.addons.sets.upkeep import Claims, Upkeep
from trimtab.formats.timestamp import now
from trimtab.problem import Problem, ProblemError
from trimtab.runtime import log
from trimtab.runtime.targets import Target

_UPSTREAM_FIRST = Problem(
    ADDON_PENDING,
    "Cluster API has not applied the set yet",
    "if that lasts, see the condition ResourcesApplied",
)


@dataclass(frozen=True, slots=True)
class Delivery:
    cluster: Key
    offer: Offer
    role: Role
    binder: Binder
    # Only what has something to do there calls this.
    connect: Callable[[], Awaitable[Target]]
    # For a set that prunes.
    upkeep: Upkeep | None
    claims: Claims

    async def provide(self) -> Result:
        result, offer, upkeep = Result(self.offer), self.offer, self.upkeep
        try:
            if offer.blocker:
                raise ProblemError(offer.blocker)
            if upkeep:
                await upkeep.enlist(await self.connect(), offer)
            if self.role.applies:
                await self._apply(result)
        except ProblemError as error:
            result.applying = error.problem
            result.maintaining = error.problem if upkeep else None
            if is_silent(error.problem) or not upkeep or upkeep.enlisted != offer:
                return result
        if upkeep:
            result.maintaining = await self._maintain(upkeep)
            result.warnings += upkeep.warnings
        return result

    def wait(self) -> Result:
        """The cluster is paused."""
        is_due = self._due(self.binder.store.get(self.cluster))
        return Result(self.offer, PAUSED_CLUSTER if is_due else None)

    async def withdraw(self) -> Result:
        """The cluster is selected no more, or the set is deleted."""
        result, upkeep = Result(self.offer), self.upkeep
        # Upstream keeps the record of a cluster that merely stops matching.
        forgets = self.offer.is_deleted or upkeep is not None
        try:
            if self.role.applies and forgets:
                unbind = partial(bindings.without_set, name=self.offer.key.name)
                await self.binder.change(self.cluster, unbind)
            if upkeep:
                upkeep.close()
                self._tell(await upkeep.prune(await self.connect(), None, self.claims))
                result.warnings += upkeep.notes
        except ProblemError as error:
            result.maintaining = error.problem
        return result

    def _due(self, binding: Json | None) -> list[Content]:
        offer, records = self.offer, bindings.records_of(binding, self.offer.key.name)
        follows = offer.spec.strategy == "Reconcile" or (offer.prunes and self.role.applies)
        return [
            each
            for each in offer.contents
            if not each.is_missing
            and bindings.is_due(records.get(each.ref), each.digest, follows_changes=follows)
        ]

    async def _apply(self, result: Result) -> None:
        offer, binding = self.offer, self.binder.store.get(self.cluster)
        if self._due(binding):
            binding = await self.binder.read(self.cluster)
        tried: dict[ResourceRef, tuple[str, bool]] = {}
        failures: list[Problem] = []
        for content in self._due(binding):
            failure = content.problem or await self._put(content, result)
            tried[content.ref] = (content.digest, failure is None)
            failures += filter(None, [failure])
            if failure and is_silent(failure):
                break
        if binding or tried:
            await self.binder.change(self.cluster, partial(_recorded, offer, tried))
        if failures:
            raise ProblemError(failures[0])

    async def _put(self, content: Content, result: Result) -> Problem | None:
        offer, upkeep, target = self.offer, self.upkeep, await self.connect()
        objects = [o for o in content.objects() if not upkeep or upkeep.is_ours_to_write(o, offer)]
        overwrite = offer.spec.strategy == "Reconcile" or offer.prunes
        try:
            result.warnings += await put(target, objects, overwrite=overwrite)
        except ProblemError as error:
            problem = error.problem
            return problem if is_silent(problem) else problem.within(str(content.ref))
        log.info(f"applied {content.ref}", set=offer.key.name)
        return None

    async def _maintain(self, upkeep: Upkeep) -> Problem | None:
        due = self._due(self.binder.store.get(self.cluster)) if not self.role.applies else []
        records = bindings.records_of(self.binder.store.get(self.cluster), self.offer.key.name)
        # One that it has tried and failed at need not keep the others from being repaired.
        if any(records.get(e.ref, {}).get("hash") != e.digest for e in due if not e.problem):
            return _UPSTREAM_FIRST
        try:
            target = await self.connect()
            self._tell(await upkeep.repair(target, self.offer, watch=self.role.watches_drift))
            self._tell(await upkeep.prune(target, self.offer, self.claims))
        except ProblemError as error:
            return error.problem
        return None

    def _tell(self, changes: list[Change]) -> None:
        for change in changes:
            log.info(str(change), set=self.offer.key.name)


def _recorded(offer: Offer, tried: dict[ResourceRef, tuple[str, bool]], binding: Json) -> Json:
    records = bindings.records_of(binding, offer.key.name)
    if offer.prunes:
        # Its objects go, so it is to be applied again if it comes back.
        records = {ref: each for ref, each in records.items() if ref in offer.spec.resources}
    for ref, (digest, applied) in tried.items():
        before = records.get(ref)
        # The same failure again is not worth a write.
        if (
            applied
            or before is None
            or (before.get("hash", ""), before["applied"]) != (digest, False)
        ):
            records[ref] = bindings.record_of(ref, digest, applied=applied, at=now())
    return bindings.with_records(binding, offer.obj, records)
