"""An operator's commands, as the same writes that Argo's own plugin makes.

Each is for the Rollout as it was read. If that has moved on, the write is refused, and the caller
reads it again: a promotion meant for one step must not skip the next.
"""

from collections.abc import Mapping
from copy import deepcopy

from trimtab.api.core import POD_TEMPLATE, REPLICA_SET
from trimtab.api.meta import Json, Key, Ref, Resource, if_unchanged
from trimtab.api.rollouts.names import ROLLOUT, PauseReason, Verdict
from trimtab.api.rollouts.references import Missing, lender_of
from trimtab.api.rollouts.revisions import revision_of
from trimtab.api.rollouts.standing import command, is_updating, place_of, step_of
from trimtab.api.rollouts.templates import without_additions
from trimtab.formats.loose import entries, field, number, text
from trimtab.formats.timestamp import now
from trimtab.kube.client import Client
from trimtab.operate.rollouts.picture import read_household
from trimtab.problem import Problem, ProblemError, listing
from trimtab.runtime.status import merge_patch

FIELD_MANAGER = "kubectl-argo-rollouts"


class Refused(ProblemError):
    def __init__(self, rollout: Json, cause: str, fix: str) -> None:
        ref = Ref.of(rollout)
        super().__init__(Problem("rollout-action-refused", f"{ref} {cause}", fix))


async def _write(client: Client, resource: Resource, obj: Json, patch: Json) -> Json:
    subresource = "status" if "status" in patch else ""
    return await client.patch(
        resource, Key.of(obj), if_unchanged(obj, patch), FIELD_MANAGER, subresource=subresource
    )


async def promote(client: Client, rollout: Json, *, full: bool = False) -> str:
    status, is_paused = promotion(rollout, full=full), field(rollout, "spec.paused")
    if status:
        await _write(client, ROLLOUT, rollout, {"status": status})
    if is_paused:
        # Whatever has happened since: a second try would promote twice.
        await client.patch(ROLLOUT, Key.of(rollout), {"spec": {"paused": False}}, FIELD_MANAGER)
    if not status:
        return "resumed" if is_paused else "has nothing to promote"
    return "fully promoted" if full else "promoted"


def promotion(rollout: Json, *, full: bool) -> Json:
    """The change to the status. Ending a pause by hand skips no step."""
    if not is_updating(rollout):
        return {}
    if full:
        return {"promoteFull": True}
    if field(rollout, "status.abort") and not field(rollout, "spec.paused"):
        fix = f"run `{command('retry', rollout)}`, or promote with --full to skip every check"
        raise Refused(rollout, "is aborted", fix)
    reasons = {each.get("reason") for each in entries(rollout, "status.pauseConditions")}
    skip = {"currentStepIndex": number(rollout, "status.currentStepIndex") + 1}
    run = text(rollout, "status.canary.currentStepAnalysisRunStatus.status")
    if run == Verdict.INCONCLUSIVE or PauseReason.EXPERIMENT in reasons:
        return {"pauseConditions": None, "controllerPause": False} | skip
    if reasons:
        return {"pauseConditions": None}
    if field(rollout, "spec.paused") or field(rollout, "status.controllerPause"):
        return {}
    if not step_of(rollout):
        fix = f"follow it with `{command('status', rollout)}`, or promote with --full"
        raise Refused(rollout, f"is in no pause {place_of(rollout)}", fix)
    return skip


async def pause(client: Client, rollout: Json) -> str:
    await _write(client, ROLLOUT, rollout, {"spec": {"paused": True}})
    return "paused"


async def abort(client: Client, rollout: Json) -> str:
    if not is_updating(rollout):
        raise Refused(
            rollout, "has no update to abort", f"to go back, run `{command('undo', rollout)}`"
        )
    await _write(client, ROLLOUT, rollout, {"status": {"abort": True, "promoteFull": None}})
    return "aborted"


async def retry(client: Client, rollout: Json) -> str:
    if not field(rollout, "status.abort"):
        return "is not aborted, so there is nothing to retry"
    await _write(client, ROLLOUT, rollout, {"status": {"abort": False}})
    return "retried"


async def restart(client: Client, rollout: Json) -> str:
    await _write(client, ROLLOUT, rollout, {"spec": {"restartAt": now()}})
    return "restarts its pods"


async def template_holder(client: Client, rollout: Json) -> tuple[Resource, Json]:
    """The Rollout, or the workload that it borrows from."""
    if (lender := lender_of(rollout)) is None:
        return ROLLOUT, rollout
    if (workload := await client.get(*lender)) is None:
        raise Missing(lender[0].ref(lender[1]))
    return lender[0], workload


def _template_in(holder: Json) -> Json:
    return (
        field(holder, "template" if holder["kind"] == POD_TEMPLATE.kind else "spec.template") or {}
    )


async def _write_template(client: Client, resource: Resource, holder: Json, template: Json) -> None:
    patch = {"template": merge_patch(_template_in(holder), template)}
    await _write(client, resource, holder, patch if resource == POD_TEMPLATE else {"spec": patch})


async def undo(client: Client, rollout: Json, revision: int = 0) -> str:
    """By default, to the revision before the newest."""
    household = await read_household(client, rollout)
    known = {revision_of(each): each for each in household.owned_by(rollout, REPLICA_SET)}
    revision = revision or next(iter(sorted(known, reverse=True)[1:]), 0)
    if not revision or revision not in known:
        cause = f"has no revision {revision}" if revision else "has no earlier revision"
        raise Refused(rollout, cause, f"it has {listing(sorted(known), 12) or 'none'}")
    if revision == max(known):
        return f"is at revision {revision} already"
    resource, holder = await template_holder(client, rollout)
    template = without_additions(known[revision], _template_in(holder))
    await _write_template(client, resource, holder, template)
    return f"goes back to revision {revision}"


async def set_images(client: Client, rollout: Json, images: Mapping[str, str]) -> str:
    """By container, where `*` stands for all."""
    resource, holder = await template_holder(client, rollout)
    template = deepcopy(_template_in(holder))
    containers = entries(template, "spec.containers") + entries(template, "spec.initContainers")
    names = [text(each, "name") for each in containers]
    if unknown := [name for name in images if name not in (*names, "*")]:
        raise Refused(rollout, f"has no container {unknown[0]}", f"name one of {listing(names)}")
    for container in containers:
        if image := images.get(text(container, "name")) or images.get("*"):
            container["image"] = image
    await _write_template(client, resource, holder, template)
    return "has its new image"
