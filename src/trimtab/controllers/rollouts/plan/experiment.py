"""How an Experiment stands, by its arms, its analyses and the time."""

from collections.abc import Sequence
from typing import NamedTuple

from trimtab.api.meta import Json
from trimtab.api.rollouts.experiment import Arm, ExperimentSpec
from trimtab.api.rollouts.names import FINAL_VERDICTS, Verdict
from trimtab.controllers.rollouts.plan.situation import Trial, Version
from trimtab.formats.duration import parse_duration
from trimtab.formats.loose import text
from trimtab.formats.timestamp import from_epoch, to_epoch

PROGRESSING = "Progressing"


class Outlook(NamedTuple):
    verdict: Verdict
    message: str = ""


def arm_status(arm: Arm, version: Version, before: Json, spec: ExperimentSpec, now: float) -> Json:
    counts = {
        "replicas": version.pods,
        "updatedReplicas": version.pods,
        "readyReplicas": version.ready,
        "availableReplicas": version.available,
    }
    has_moved = not counts.items() <= before.items()
    since = from_epoch(now) if has_moved else text(before, "lastTransitionTime")
    status = before | counts | {"name": arm.name, "lastTransitionTime": since}
    status["podTemplateHash"] = version.hash
    if before.get("status") in FINAL_VERDICTS:
        return status
    if version.available >= arm.replicas:
        return status | {"status": Verdict.RUNNING.value}
    if now < arm_deadline(status, spec):
        return status | {"status": PROGRESSING}
    seconds = spec.progress_deadline_seconds
    message = f"Template '{arm.name}' exceeded its progressDeadlineSeconds ({seconds})"
    return status | {"status": Verdict.FAILED.value, "message": message}


def arm_deadline(status: Json, spec: ExperimentSpec) -> float:
    return (to_epoch(text(status, "lastTransitionTime")) or 0) + spec.progress_deadline_seconds


def ends_at(spec: ExperimentSpec, available_at: float | None) -> float | None:
    has_end = spec.duration and available_at is not None
    return (available_at or 0) + parse_duration(spec.duration) if has_end else None


def outlook_of(
    spec: ExperimentSpec,
    arms: Sequence[Json],
    runs: Sequence[Trial | None],
    available_at: float | None,
    now: float,
) -> Outlook:
    """`runs` has one entry for each analysis: None until it is started."""
    judged = [Outlook(each.verdict, each.message) for each in runs if each]
    judged += (
        Outlook(Verdict(each["status"]), text(each, "message"))
        for each in arms
        if each["status"] in FINAL_VERDICTS
    )
    if bad := [each for each in judged if each.verdict in FINAL_VERDICTS[1:]]:
        return max(bad, key=lambda each: FINAL_VERDICTS.index(each.verdict))
    if spec.terminate:
        return Outlook(Verdict.SUCCESSFUL)
    if available_at is None:
        return Outlook(Verdict.PENDING)
    if any(each is None or each.is_blind for each in runs):
        return Outlook(Verdict.RUNNING)
    pairs = zip(spec.analyses, runs, strict=True)
    if required := [run for each, run in pairs if each.required_for_completion]:
        if all(each and each.verdict is Verdict.SUCCESSFUL for each in required):
            return Outlook(Verdict.SUCCESSFUL, "Required AnalysisRuns completed")
        return Outlook(Verdict.RUNNING)
    end = ends_at(spec, available_at)
    return Outlook(Verdict.SUCCESSFUL if end is not None and now >= end else Verdict.RUNNING)
