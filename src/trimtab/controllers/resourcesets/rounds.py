"""The start and the end of a run through the steps: its history, its events and the next run."""

import hashlib
from dataclasses import replace

import msgspec

from trimtab.api.resourcesets import ResourceSetSpec
from trimtab.controllers.resourcesets.unit import Built, Run, Unit
from trimtab.problem import Problem
from trimtab.render.resourceset.model import Rendered
from trimtab.runtime.outcome import (
    MAX_BACKOFF_SECONDS,
    Failed,
    Outcome,
    Stalled,
    Succeeded,
    Waiting,
)
from trimtab.runtime.queue import backoff, interval
from trimtab.runtime.work import Work

# An unhealthy step is tried again as if this many tries had failed before, since it may run a Job.
RETRY_HEAD_START = 3

_SUCCEEDED = "ReconciliationSucceeded"


def start(unit: Unit, asked: object, built: Built, rendered: Rendered, every: float) -> Run:
    attempt = (asked, rendered.digest)
    is_news, unit.attempted = unit.attempted != attempt, attempt
    if is_news:
        unit.failures = 0
        unit.apply_wait.reset()
        unit.prune_wait.reset()
        unit.close_health(len(rendered.steps))
    unit.run, unit.due = Run(asked, built, rendered, is_news), None
    unit.run_within(interval(every))
    return unit.run


def failed(problem: Problem) -> Failed:
    return Failed("ReconciliationFailed", problem.within("reconciliation failed"))


def note_failed_build(work: Work, unit: Unit, outcome: Outcome) -> None:
    if isinstance(outcome, Failed | Stalled) and outcome.reason == "BuildFailed":
        # There are no objects to take a digest of.
        digest = hashlib.sha256(msgspec.json.encode(work.obj.get("spec"), order="sorted"))
        unit.history.record(work, outcome.reason, f"sha256:{digest.hexdigest()}", {})


def conclude(work: Work, spec: ResourceSetSpec, unit: Unit, outcome: Outcome | None) -> Outcome:
    """`outcome` is None when all is done."""
    if outcome is None:
        news = _record(work, spec, unit, _SUCCEEDED)
        outcome = Succeeded(_SUCCEEDED, f"Reconciliation finished in {unit.history.took}", None)
        unit.failures = 0
        if news:
            work.event(outcome.reason, outcome.message)
    elif isinstance(outcome, Failed) and outcome.reason == "HealthCheckFailed":
        outcome = replace(failed(outcome.problem), again_after=outcome.again_after, backoff=False)
        if _record(work, spec, unit, outcome.reason):
            unit.failures += 1
            unit.run_within(backoff(unit.failures + RETRY_HEAD_START, MAX_BACKOFF_SECONDS))
    elif isinstance(outcome, Failed) and outcome.alarming:
        _record(work, spec, unit, outcome.reason)
    if run := unit.run:
        run.is_waiting = isinstance(outcome, Waiting)
        work.wake_at(None if run.is_waiting else unit.due)
        work.wake_at(unit.drift.next_look())
    return outcome


def _record(work: Work, spec: ResourceSetSpec, unit: Unit, reason: str) -> bool:
    """Returns whether the result is news."""
    built = unit.built
    if built is None or not isinstance(built.result, Rendered):
        return False
    digest = (unit.run.rendered if unit.run else built.result).digest
    if reason == _SUCCEEDED:
        work.status.set("lastAppliedRevision", digest)
    counts = {"inputs": str(built.inputs), "resources": str(built.count)}
    counts |= {"steps": str(len(spec.steps))} if spec.steps else {}
    return unit.history.record(work, reason, digest, counts)
