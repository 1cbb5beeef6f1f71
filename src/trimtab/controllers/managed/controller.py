"""The controller of any managed kind: when a pass is due, and the status that it leaves."""

from collections import defaultdict

from trimtab.api.managed import names
from trimtab.api.managed.kinds import ManagedKind
from trimtab.api.managed.policies import is_paused
from trimtab.api.managed.references import offered_by
from trimtab.api.managed.standing import failure_in
from trimtab.api.meta import (
    REQUESTED_AT,
    WARNING,
    Json,
    Key,
    annotations_of,
    condition_of,
    finalizers_of,
    is_deleting,
    labels_of,
    version_of,
)
from trimtab.controllers.managed.farewell import take_leave
from trimtab.controllers.managed.inputs import Offered
from trimtab.controllers.managed.marks import Marks
from trimtab.controllers.managed.runtime import Runtime
from trimtab.controllers.managed.visit import Memory, Visit
from trimtab.formats.loose import text
from trimtab.formats.timestamp import to_epoch
from trimtab.kube.errors import ApiError
from trimtab.problem import Problem, ProblemError
from trimtab.runtime import log
from trimtab.runtime.controller import INTERNAL_ERROR
from trimtab.runtime.queue import interval
from trimtab.runtime.reconciler import Reconciler
from trimtab.runtime.work import Work

MAX_BACKOFF_SECONDS = 60
# A resource that is deleted together with its Provider is still seen to.
TOGETHER_SECONDS = 30


class ManagedController(Reconciler):
    component = "managed"
    field_manager = Marks.manager

    def __init__(self, runtime: Runtime, kind: ManagedKind) -> None:
        self.resource = runtime.served(kind.resource)
        self._runtime, self._kind = runtime, kind
        self._memory: defaultdict[Key, Memory] = defaultdict(Memory)
        self._writing: set[Key] = set()
        super().__init__(runtime.manager)
        self.store.on_change.append(self._announce)

    def owns(self, obj: Json) -> bool:
        if (off := self._runtime.off_since) is not None:
            deleted = to_epoch(text(obj, "metadata.deletionTimestamp"))
            if deleted is None or deleted > off + TOGETHER_SECONDS:
                return False
        return super().owns(obj)

    def forget(self, key: Key) -> None:
        self._memory.pop(key, None)

    def _asks_for_pass(self, old: Json, new: Json) -> bool:
        return Key.of(new) not in self._writing and _wish(old) != _wish(new)

    def _announce(self, key: Key, old: Json | None, new: Json | None) -> None:
        if _offer(old) != _offer(new):
            for each in (key, key._replace(name="")):
                self.manager.index.notify(Offered(self._kind.resource, each))

    async def _pass(self, key: Key) -> float | None:
        obj = self.store.get(key)
        is_released = obj and names.FINALIZER not in finalizers_of(obj)
        if obj is None or not self.owns(obj) or (is_deleting(obj) and is_released):
            self._let_go(key)
            return None
        work = self._work_on(obj)
        marks = Marks(work, lambda patch, manager: self._write(work, patch, manager))
        problem = None if is_paused(obj) else await self._attempt(work, marks)
        await marks.store()
        if marks.finalizer is not False:
            await self._report(work, problem)
        self._followers[key].keep_only(work.topics)
        if problem:
            # It may have waited for other things before, which says nothing of this one.
            if text(condition_of(obj, names.SYNCED), "message") != str(problem):
                del self._failures[key]
            pause = self._back_off(key, MAX_BACKOFF_SECONDS)
            return pause if work.look_again_in is None else work.look_again_in
        del self._failures[key]
        return None if is_paused(obj) else interval(self._runtime.settings.poll_seconds)

    async def _attempt(self, work: Work, marks: Marks) -> Problem | None:
        raced = None
        with log.containing_bugs():
            try:
                if is_deleting(work.obj):
                    await take_leave(self._runtime, self._kind, work, marks)
                    marks.finalizer = False
                else:
                    memory = self._memory[work.key]
                    await Visit(self._runtime, self._kind, work, marks, memory).run()
                return None
            except ProblemError as error:
                if not (isinstance(error, ApiError) and (error.conflict or error.transient)):
                    return error.problem
                raced = error
        if raced:
            raise raced
        return INTERNAL_ERROR

    async def _write(self, work: Work, patch: Json, manager: str) -> None:
        """Our own change asks for no pass. Any other before it makes this one fail."""
        self._writing.add(work.key)
        try:
            await work.change(patch, manager)
        finally:
            self._writing.discard(work.key)
            latest = self.store.get(work.key)
            if latest and version_of(latest) > version_of(work.obj):
                self.queue.add(work.key)

    async def _report(self, work: Work, problem: Problem | None) -> None:
        status = work.status
        # Upstream's, which would otherwise go on telling of its last attempt.
        status.clear("AsyncOperation", "LastAsyncOperation")
        if is_paused(work.obj):
            status.mark(names.SYNCED, False, "ReconcilePaused", "")
        elif problem:
            if text(status.condition(names.SYNCED), "message") != str(problem):
                work.event("ReconcileError", str(problem), warning=True)
            status.mark(names.SYNCED, False, "ReconcileError", str(problem))
        else:
            status.mark(names.SYNCED, True, "ReconcileSuccess", "")
        if work.warnings:
            status.mark(WARNING, True, "Warning", "\n".join(dict.fromkeys(map(str, work.warnings))))
        else:
            status.clear(WARNING)
        if request := annotations_of(work.obj).get(REQUESTED_AT):
            status.mark(names.REQUEST_HANDLED, True, "Reconciled", request)
        status.set("observedGeneration", work.obj["metadata"]["generation"])
        await work.save()


def _wish(obj: Json) -> object:
    metadata = obj["metadata"]
    return metadata["uid"], metadata["generation"], annotations_of(obj), is_deleting(obj)


def _offer(obj: Json | None) -> object:
    """All that bears on those that refer to it."""
    if obj is None:
        return None
    return offered_by(obj) or failure_in(obj), labels_of(obj), is_deleting(obj)
