"""The rules that Flux's kinds share: finalizer, suspension, conditions and events.

A subclass says what a pass does. This has the one exit that writes status.
"""

from abc import abstractmethod
from typing import ClassVar, Generic, TypeVar

from trimtab.api.fields import decode_spec, idle_fields
from trimtab.api.meta import (
    FINALIZER,
    READY,
    REQUESTED_AT,
    Json,
    Key,
    annotations_of,
    failure_of,
    finalizers_of,
    is_deleting,
    is_suspended,
)
from trimtab.problem import Problem, ProblemError
from trimtab.runtime import log, metrics
from trimtab.runtime.guard import HeldFor
from trimtab.runtime.manager import Manager
from trimtab.runtime.outcome import (
    Ended,
    Failed,
    Outcome,
    Stalled,
    Succeeded,
    stalling_as,
)
from trimtab.runtime.reconciler import Reconciler
from trimtab.runtime.work import Work

Spec = TypeVar("Spec")

INTERNAL_ERROR = Problem(
    "internal-error",
    "Trimtab met a bug of its own",
    "report it, with the stack trace from the controller's log",
)
REQUESTS = (REQUESTED_AT, "trimtab/")


def triggers(obj: Json, annotations: tuple[str, ...] = REQUESTS) -> tuple[object, ...]:
    """The parts of an object whose change asks for a pass. Its status is not among them."""
    metadata = obj["metadata"]
    requests = {k: v for k, v in annotations_of(obj).items() if k.startswith(annotations)}
    return (metadata["uid"], metadata.get("generation"), is_deleting(obj), requests)


class Controller(Reconciler, Generic[Spec]):
    spec_model: type[Spec]
    finalizer: ClassVar[str] = FINALIZER
    # A change to an annotation that starts with one of these asks for a pass.
    requests: ClassVar[tuple[str, ...]] = REQUESTS

    def __init__(self, manager: Manager) -> None:
        super().__init__(manager)
        # What the failures in a row were failures of.
        self._tried: dict[Key, object] = {}

    @abstractmethod
    async def reconcile(self, work: Work, spec: Spec) -> Outcome:
        """One pass over an object that has its finalizer, and is not suspended or deleted."""

    async def finalize(self, work: Work) -> Outcome | None:
        """One pass over a deleted object. None lets it go."""
        return None

    def is_passive(self, obj: Json) -> bool:
        """The object is only data for others: it gets no finalizer and no status."""
        return False

    def while_suspended(self, work: Work) -> None:
        """Correct the status of an object that has no passes."""
        return

    def _asks_for_pass(self, old: Json, new: Json) -> bool:
        # `kubectl replace` drops the finalizer.
        is_replaced = self._has_finalizer(old) and not self._has_finalizer(new)
        return is_replaced or triggers(old, self.requests) != triggers(new, self.requests)

    def _count(self, obj: Json, seconds: float, *, again: bool) -> None:
        failed = not is_suspended(obj) and failure_of(obj) is not None
        metrics.count_pass(self.resource.ref(Key.of(obj)), seconds, failed=failed, again=again)

    async def _pass(self, key: Key) -> float | None:
        obj = self.store.get(key)
        if obj is None or not self.owns(obj) or (is_deleting(obj) and not self._has_finalizer(obj)):
            self._let_go(key)
            return None
        work = self._work_on(obj)
        if self.is_passive(obj):
            work.status.reset()
            await work.set_finalizer(self.finalizer, False)
            await work.save()
            self._let_go(key)
            return None
        if not is_deleting(obj):
            await work.set_finalizer(self.finalizer, True)
            if is_suspended(obj):
                log.info("Reconciliation is suspended for this object")
                self.while_suspended(work)
                await work.save()
                self._let_go(key)
                return None
        outcome = await self._attempt(work)
        if outcome is None:
            await work.set_finalizer(self.finalizer, False)
            self._let_go(key)
            return None
        tried = (triggers(obj, self.requests), work.event_metadata.get("revision"))
        if self._tried.get(key) != tried:
            self._tried[key] = tried
            del self._failures[key]
        await self._conclude(work, outcome)
        pauses = (self._pause(key, outcome), work.look_again_in)
        return min((each for each in pauses if each is not None), default=None)

    async def _attempt(self, work: Work) -> Outcome | None:
        with log.containing_bugs():
            try:
                if is_deleting(work.obj):
                    return await self.finalize(work)
                with stalling_as("InvalidSpec"):
                    spec = decode_spec(work.obj, self.spec_model)
                work.warnings += idle_fields(work.obj, self.spec_model)
                return await self.reconcile(work, spec)
            except Ended as ended:
                return ended.outcome
            except ProblemError as error:
                return Failed("ReconciliationFailed", error.problem)
        return Failed("ReconciliationFailed", INTERNAL_ERROR)

    async def _conclude(self, work: Work, outcome: Outcome) -> None:
        before = work.status.condition(READY) or {}
        work.status.conclude(outcome)
        if guard := self.manager.guard:
            work.follow(HeldFor(str(work.ref)))
            work.warnings += await guard.warnings(work.ref)
        work.report_warnings()
        if isinstance(outcome, Failed | Stalled):
            alarming = isinstance(outcome, Stalled) or outcome.alarming
            message = str(outcome.problem)
            if message != before.get("message") or (alarming and self._failures[work.key]):
                # Every new object waits for its first artifact, which is no news for a chat.
                if not alarming and outcome.problem.code == "source-pending":
                    work.trace(outcome.reason, message)
                else:
                    work.event(outcome.reason, message, warning=alarming)
        ready = (work.status.condition(READY) or {}).get("status") == "True"
        keep = work.topics if ready else work.topics | work.topics_until_ready
        self._followers[work.key].keep_only(keep)
        await work.save()

    def _pause(self, key: Key, outcome: Outcome) -> float | None:
        if isinstance(outcome, Failed) and outcome.backoff:
            return self._back_off(key, outcome.again_after)
        if isinstance(outcome, Succeeded | Stalled):
            del self._failures[key]
        if isinstance(outcome, Failed):
            return outcome.again_after or None
        return None if isinstance(outcome, Stalled) else outcome.again_after

    def _has_finalizer(self, obj: Json) -> bool:
        return self.finalizer in finalizers_of(obj)

    def _let_go(self, key: Key) -> None:
        self._tried.pop(key, None)
        super()._let_go(key)
