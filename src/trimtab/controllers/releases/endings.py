"""What becomes of an action: its result goes into the status, or it is taken up again.

The result is read from the stored record, so it makes no difference which process ran the action.
"""

from msgspec.structs import replace

from trimtab.api.meta import Key
from trimtab.controllers.releases import actions, history
from trimtab.controllers.releases.context import Pass
from trimtab.controllers.releases.recipe import Note, Recipe
from trimtab.controllers.shared.delivery import MAX_WARNING_EVENTS
from trimtab.formats.duration import format_duration
from trimtab.helm.hooks import is_interruption
from trimtab.helm.job import Job, Purpose
from trimtab.helm.record import State
from trimtab.helm.rollout import failure_in, tidy_up
from trimtab.helm.storage import Revision, Storage, heads_in
from trimtab.helm.waits import SUPERSEDED
from trimtab.problem import ProblemError
from trimtab.runtime.outcome import MAX_BACKOFF_SECONDS, Failed, Outcome, failing_as
from trimtab.runtime.queue import backoff
from trimtab.runtime.work import reason_for


async def attend(this: Pass, wanted: Recipe | None, *, resume: bool = True) -> Outcome | None:
    """None once no action is under way, and the status has all that has happened."""
    unit = this.unit
    if unit.job:
        # The values may have changed since it began.
        unit.secrets = unit.job.activity.secrets = unit.secrets | unit.job.activity.secrets
    if unit.job and unit.job.is_done:
        ended, unit.job = unit.job, None
        if outcome := _conclude(this, ended):
            return outcome
    # The status that told of the last action may never have been stored.
    behind = unit.latest is not None and not this.books.knows(unit.latest.snapshot)
    if unit.job is None and (behind or not unit.caught_up):
        with failing_as("StateError"):
            await _catch_up(this, resume=resume)
        unit.caught_up = True
    if (job := unit.job) is None:
        return None
    note = job.revision and Note.parse(job.revision.note)
    if wanted and note and job.purpose in (Purpose.INSTALL, Purpose.UPGRADE):
        job.activity.supersede(note.recipe != wanted)
    return this.report.running(job.purpose, job.timeout, job.activity.waiting_for)


async def _catch_up(this: Pass, *, resume: bool) -> None:
    """After a restart or a suspension, the newest record may be ahead of the status."""
    if not this.books.may_have_records:
        return
    namespace, newest = this.work.status.get("storageNamespace"), this.books.newest
    client = (await this.target()).client
    heads = await heads_in(client, namespace, newest.name if newest else "")
    last = {head.release: head for head in heads}
    for head in last.values():
        note = Note.parse(head.note)
        if note is None or note.uid != this.unit.uid or head.status == State.UNINSTALLED:
            continue
        revision = await Storage(client, namespace, head.release).read(head)
        record, snapshot = revision.record, this.remember(revision).snapshot
        release = await this.release(Key(record.namespace, record.name), namespace)
        if record.pending_action and resume:
            actions.go_on(this, release, revision)
        elif this.books.knows(snapshot):
            pass
        elif head.status not in (State.DEPLOYED, State.FAILED):
            this.books.record(snapshot)
        else:
            try:
                await tidy_up(release, this.spec.max_history)
            except ProblemError as error:
                # Nothing comes back to it later, and two revisions would stay deployed.
                if is_interruption(error.problem):
                    raise
            _conclude_revision(this, revision)
        return


def _conclude(this: Pass, job: Job) -> Outcome | None:
    for warning in list(dict.fromkeys(job.activity.warnings))[:MAX_WARNING_EVENTS]:
        told = warning.within(warning.object) if warning.object else warning
        tell = this.work.event if told.code == "objects-kept" else this.work.advise
        tell(reason_for(told), str(told.without(this.unit.secrets)))
    if job.revision is None:
        return _conclude_uninstall(this, job)
    if job.error:
        this.unit.caught_up = False
        problem = job.error.within(f"the {job.purpose.action} was interrupted, and will go on")
        return Failed("StateError", problem.without(this.unit.secrets), 30)
    if job.purpose is Purpose.TEST:
        _conclude_test(this, job, job.revision)
    else:
        if job.purpose is not Purpose.ROLLBACK:
            this.work.status.set("lastAttemptedReleaseActionDuration", format_duration(job.seconds))
        _conclude_revision(this, job.revision)
    return None


def _conclude_revision(this: Pass, revision: Revision) -> None:
    record, books, note = revision.record, this.books, Note.parse(revision.note)
    assert note
    why = None if record.info.status == State.DEPLOYED else failure_in(record)
    snapshot = this.remember(revision).snapshot
    snapshot = replace(snapshot, action=note.action, oci_digest=note.recipe.oci_digest)
    restored = history.last_good(books.history, books.policy.ignore_test_failures)
    books.record(snapshot)
    if why is None:
        books.observe_post_rendering(note.recipe)
    if note.action == "rollback":
        this.report.rolled_back(restored or snapshot, why)
        _end_attempt(this, failed=why is not None)
    elif why is None:
        this.report.released(note.action, snapshot)
        if books.policy.retry_seconds is not None:
            books.clear_failures()
    else:
        release = Key(record.namespace, record.name)
        this.report.release_failed(note.action, release, record.chart_name, why)
        if why.code != SUPERSEDED:
            _count_failure(this)


def _conclude_test(this: Pass, job: Job, revision: Revision) -> None:
    snapshot = this.remember(revision).snapshot
    known = this.books.newest or snapshot
    runs = history.test_runs_of(revision.record)
    snapshot = replace(snapshot, action=known.action, oci_digest=known.oci_digest, test_hooks=runs)
    this.books.record(snapshot)
    this.report.tested(snapshot, job.result)
    if job.result and this.books.policy.ignore_test_failures:
        this.books.count_failure()
    elif job.result:
        _count_failure(this)


def _conclude_uninstall(this: Pass, job: Job) -> Outcome | None:
    books, status = this.books, this.work.status
    if (snapshot := books.newest) is None:
        return None
    if job.error is None:
        snapshot = replace(snapshot, status=State.UNINSTALLED.value, api_version="")
        books.record(snapshot)
        status.set("inventory", None)
    if job.purpose is Purpose.REMEDY:
        this.report.remedied(snapshot, job.error)
        _end_attempt(this, failed=job.error is not None)
        return None
    this.report.removed(snapshot, job.error)
    if job.error:
        books.count_failure()
        return this.report.failure(MAX_BACKOFF_SECONDS, backoff=True)
    forget_release(this)
    return None


def forget_release(this: Pass) -> None:
    this.books.clear_history()
    this.books.clear_failures()
    this.books.observe_post_rendering(None)
    this.work.status.set("storageNamespace", None)
    this.work.status.set("inventory", None)
    this.unit.latest = None


def _count_failure(this: Pass) -> None:
    this.books.count_failure(uses_retry=True)
    if (seconds := this.books.policy.retry_seconds) is not None:
        # An interval of zero must not spin.
        this.unit.pause(seconds or _backoff(this), this.books.request)


def _end_attempt(this: Pass, *, failed: bool) -> None:
    """After a remedy, the next attempt waits a little longer each time."""
    if failed:
        this.books.count_failure()
    this.unit.pause(_backoff(this), this.books.request)


def _backoff(this: Pass) -> float:
    return backoff(this.books.count("failures") + 1, MAX_BACKOFF_SECONDS)
