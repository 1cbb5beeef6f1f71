"""Uninstalling a release that is no longer wanted: its object is deleted, or names another."""

from dataclasses import replace

from trimtab.api.releases import release_of
from trimtab.controllers.releases import actions, endings
from trimtab.controllers.releases.adoption import other_holder
from trimtab.controllers.releases.context import Pass
from trimtab.helm.job import Purpose
from trimtab.problem import Problem
from trimtab.runtime.outcome import Ended, Failed, Outcome, failing_as


def has_moved(this: Pass, chart_name: str) -> bool:
    """Whether the spec now names another release than the one that is installed."""
    spec, newest = this.spec, this.books.newest
    stored_in = this.work.status.get("storageNamespace")
    if newest is None or not stored_in:
        return False
    reinstalls = spec.upgrade.chart_name_change_strategy == "Reinstall"
    return (
        stored_in != (spec.storage_namespace or this.work.key.namespace)
        or (newest.namespace, newest.name) != release_of(this.work.key, spec)
        or (newest.chart_name != chart_name and reinstalls)
    )


async def remove_known(this: Pass) -> Outcome | None:
    """None if there is nothing to uninstall."""
    if (release := await this.known_release()) is None:
        return None
    if heir := await other_holder(this, release):
        message = f"Helm release {release.key} is left to HelmRelease '{heir}', which has it too"
        this.work.event("ReleaseHandedOver", message)
        endings.forget_release(this)
        return None
    return actions.remove(this, release, Purpose.REMOVAL)


async def remove_deleted(this: Pass) -> Outcome | None:
    """None once the object may go."""
    job = this.unit.job
    if job and job.purpose.action != "uninstall":
        job.activity.abandon()
    elif job is None and this.books.may_have_records and await _is_cut_off(this):
        return None
    outcome = await endings.attend(this, None, resume=False) or await remove_known(this)
    if isinstance(outcome, Failed):
        leave = "suspend this HelmRelease to let it go and leave the release"
        return replace(outcome, problem=outcome.problem.or_else(leave))
    return outcome


async def _is_cut_off(this: Pass) -> bool:
    """Without the credentials or the account, nothing could ever be deleted."""
    try:
        target = await this.target()
    except Ended as ended:
        outcome = ended.outcome
        if not (isinstance(outcome, Failed) and outcome.problem.code == "config-not-found"):
            raise
        why = outcome.problem.message
    else:
        with failing_as("UninstallFailed"):
            if target.server or not await target.has_lost_account():
                return False
        why = f"ServiceAccount '{target.account}' is gone"
    problem = Problem(
        "uninstall-skipped", f"{why}, so the release stays installed", "run `helm uninstall` on it"
    )
    this.work.event("UninstallFailed", str(problem), warning=True)
    return True
