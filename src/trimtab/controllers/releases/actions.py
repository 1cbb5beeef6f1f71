"""Starting each Helm action. `endings` has what becomes of it."""

from dataclasses import replace
from functools import partial
from typing import Literal

from trimtab.api.core import NAMESPACE
from trimtab.api.meta import Json
from trimtab.api.releases import REMEDIATED, TEST_SUCCESS, Snapshot
from trimtab.apply.changes import ObjectError
from trimtab.apply.inventory import Inventory, read_inventory, write_inventory
from trimtab.controllers.releases.context import Pass
from trimtab.controllers.releases.inputs import Wanted
from trimtab.controllers.releases.options import options_of, removal_of
from trimtab.controllers.releases.recipe import Note, Recipe
from trimtab.formats.chart import Chart
from trimtab.helm.draft import Draft, draft_release, draft_rollback
from trimtab.helm.job import Deed, Job, Purpose
from trimtab.helm.record import ChartName
from trimtab.helm.release import Release, inventory_of
from trimtab.helm.rollout import carry_out
from trimtab.helm.storage import Head, Revision
from trimtab.helm.testing import run_tests
from trimtab.helm.uninstall import uninstall
from trimtab.helm.wish import SERVER_SIDE, wish_of
from trimtab.problem import ProblemError
from trimtab.runtime import metrics
from trimtab.runtime.outcome import MAX_BACKOFF_SECONDS, Outcome


async def release_chart(
    this: Pass,
    release: Release,
    heads: list[Head],
    action: Literal["install", "upgrade"],
    chart: Chart,
    wanted: Wanted,
    offline: bool,
) -> Outcome:
    work, unit = this.work, this.unit
    this.books.spend_force()
    work.status.set("lastAttemptedReleaseAction", action)
    work.status.clear(REMEDIATED, TEST_SUCCESS)
    unit.stop_watching()
    metrics.RENDERS.labels(work.ref.kind).inc()
    try:
        wish = wish_of(work.key, this.spec, action, chart, wanted.values, offline)
        draft = await draft_release(release, heads, wish)
        if action == "install":
            this.books.clear_history()
        return await _begin(this, release, draft, Note(unit.uid, action, wanted.recipe))
    except ProblemError as error:
        if isinstance(error, ObjectError) and error.problem.code == "namespace-not-found":
            unit.await_arrival(release.target.cluster, NAMESPACE, error.ref)
        this.books.count_failure()
        this.report.release_failed(action, release.key, wanted.recipe.chart, error.problem)
        return this.report.failure(MAX_BACKOFF_SECONDS, backoff=True)


async def roll_back(this: Pass, release: Release, heads: list[Head], to: Snapshot) -> Outcome:
    head = next(each for each in heads if each.version == to.version)
    noted = Note.parse(head.note)
    chart = ChartName(to.chart_name, to.chart_version, to.app_version)
    recipe = noted.recipe if noted else Recipe(chart, to.config_digest, to.oci_digest)
    method = SERVER_SIDE[this.spec.rollback.server_side_apply]
    this.unit.stop_watching()
    try:
        draft = await draft_rollback(release, heads, head, method)
        draft = replace(draft, crds=_listed_crds(this))
        return await _begin(this, release, draft, Note(this.unit.uid, "rollback", recipe))
    except ProblemError as error:
        this.books.count_failure()
        this.report.rolled_back(to, error.problem)
        return this.report.failure(MAX_BACKOFF_SECONDS, backoff=True)


def go_on(
    this: Pass, release: Release, revision: Revision, objects: list[Json] | None = None
) -> Outcome:
    """With a revision that is stored as pending."""
    purpose = Purpose(revision.record.pending_action)
    options = options_of(this.spec, purpose)
    deed = partial(carry_out, release, revision, options, objects=objects)
    return _start(this, Job(purpose, options.timeout, this.unit.wake, revision), deed)


async def test(this: Pass, release: Release, head: Head) -> Outcome:
    revision = await release.storage.read(head)
    options = options_of(this.spec, Purpose.TEST)
    deed = partial(run_tests, release, revision, this.spec.test.filters, options)
    return _start(this, Job(Purpose.TEST, options.timeout, this.unit.wake, revision), deed)


def remove(this: Pass, release: Release, purpose: Purpose) -> Outcome:
    this.unit.stop_watching()
    options = options_of(this.spec, purpose)
    deed = partial(uninstall, release, removal_of(this.spec), options)
    return _start(this, Job(purpose, options.timeout, this.unit.wake), deed)


async def _begin(this: Pass, release: Release, draft: Draft, note: Note) -> Outcome:
    """The status comes first: after a kill, it says where to look for the record."""
    work, purpose = this.work, Purpose(note.action)
    work.status.set("inventory", write_inventory(draft.crds | inventory_of(draft.objects)))
    this.report.running(purpose, options_of(this.spec, purpose).timeout)
    await work.save()
    draft.revision.note = str(note)
    # The write may succeed and its answer be lost.
    this.unit.caught_up = False
    await release.storage.save(draft.revision)
    this.unit.caught_up = True
    metrics.APPLIES.labels(work.ref.kind).inc()
    outcome = go_on(this, release, draft.revision, draft.objects)
    if this.unit.job:
        this.unit.job.activity.warnings += draft.warnings
    return outcome


def _start(this: Pass, job: Job, deed: Deed) -> Outcome:
    this.unit.job = job
    job.activity.secrets = this.unit.secrets
    job.start(this.manager, this.work.ref, deed)
    return this.report.running(job.purpose, job.timeout)


def _listed_crds(this: Pass) -> Inventory:
    listed = read_inventory(this.work.status.get("inventory"))
    return {ref: v for ref, v in listed.items() if ref.kind == "CustomResourceDefinition"}
