"""What a viewer may do: the same writes as the commands make, with the viewer's own rights."""

from typing import Literal

from msgspec import Struct

from trimtab.api.addons.standing import is_addon
from trimtab.api.guard import GUARDED
from trimtab.api.managed.catalog import managed_kind
from trimtab.api.meta import STALLED, Json, Ref, Resource, condition_of, is_deleting
from trimtab.api.releases import HELM_RELEASE, RESET_AT
from trimtab.api.rollouts.names import ROLLOUT
from trimtab.api.rollouts.standing import is_updating
from trimtab.apply import approval
from trimtab.apply.approval import Held
from trimtab.apply.changes import MAX_RACES
from trimtab.diagnosis.relations import RESOURCES, is_a, is_passive, is_paused
from trimtab.formats.loose import field
from trimtab.kube.client import Client
from trimtab.kube.discovery import Discovery
from trimtab.kube.errors import ApiError
from trimtab.operate.objections import find_objections
from trimtab.operate.requests import request_pass, resume_object, suspend_object
from trimtab.operate.rollouts import actions as rollouts
from trimtab.problem import Problem, ProblemError
from trimtab.web.dashboard.kinds import ref_of, require_kind

Name = Literal[
    "reconcile", "suspend", "resume", "approve", "keep", "promote", "promote-full", "abort", "retry"
]


class Order(Struct, frozen=True, forbid_unknown_fields=True):
    action: Name
    object: str
    # What `seen_of` gave for the Rollout that the viewer was looking at.
    seen: str = ""


def seen_of(rollout: Json) -> str:
    """A promotion meant for one step must not skip the next."""
    paths = ("metadata.uid", "status.currentPodHash", "status.currentStepIndex")
    return "/".join(str(field(rollout, path)) for path in paths)


def actions_for(obj: Json) -> list[Name]:
    """Those that make sense now."""
    ref = Ref.of(obj)
    if is_a(ref, ROLLOUT):
        if field(obj, "status.abort"):
            return ["retry"]
        if is_updating(obj):
            return ["promote", "promote-full", "abort"]
        return ["promote"] if field(obj, "spec.paused") else []
    if is_addon(ref) or managed_kind(ref):
        return ["reconcile"]
    if ref[:2] not in RESOURCES or ref.kind == "ExternalArtifact":
        return []
    if is_paused(obj):
        return ["resume"]
    if is_a(ref, HELM_RELEASE) and condition_of(obj, STALLED):
        return ["retry", "reconcile", "suspend"]
    return ["suspend"] if is_passive(obj) or is_deleting(obj) else ["reconcile", "suspend"]


async def carry_out(client: Client, order: Order) -> str:
    """Returns what was done, in words."""
    ref = ref_of(order.object)
    if order.action in ("approve", "keep"):
        return await _settle_hold(client, ref, keep=order.action == "keep")
    resource = require_kind(ref)
    resource = await Discovery(client).find_any(*ref[:2], resource.version) or resource
    races = 0
    while True:
        if (obj := await client.get(resource, ref.key)) is None:
            raise ProblemError(Problem("object-not-found", f"{ref} is gone"))
        is_moved = is_a(ref, ROLLOUT) and order.seen != seen_of(obj)
        if is_moved or order.action not in actions_for(obj):
            cause = f"{ref} has moved on, so nothing was done"
            raise ProblemError(Problem("dashboard-action-outdated", cause, "look at it again"))
        try:
            return f"{ref} {await _act(client, resource, obj, order.action)}"
        except ApiError as error:
            if not error.conflict or (races := races + 1) == MAX_RACES:
                raise


async def _act(client: Client, resource: Resource, obj: Json, action: Name) -> str:
    key = Ref.of(obj).key
    match action:
        case "promote" | "promote-full":
            return await rollouts.promote(client, obj, full=action == "promote-full")
        case "abort":
            return await rollouts.abort(client, obj)
        case "retry" if resource.kind == HELM_RELEASE.kind:
            await request_pass(client, resource, key, RESET_AT)
            return "has all its retries again"
        case "retry":
            return await rollouts.retry(client, obj)
        case "suspend":
            await suspend_object(client, resource, key)
            return "is suspended"
        case "resume":
            await resume_object(client, resource, key)
            return "is resumed"
    await request_pass(client, resource, key)
    return "is being reconciled"


async def _settle_hold(client: Client, ref: Ref, *, keep: bool) -> str:
    resource = next((each for each in GUARDED if is_a(ref, each)), None)
    obj = await client.get(resource, ref.key) if resource else None
    if not (resource and obj and (held := Held.of(resource, obj))):
        raise ProblemError(approval.not_held(ref))
    if keep:
        await approval.release(client, resource, ref.key)
        return f"{ref} is kept"
    if objections := await find_objections(client, [held]):
        first = objections[0]
        fix = first.fix.replace("pass --force", "run `trimtab approve --force`")
        raise ProblemError(Problem(first.code, first.message, fix))
    await approval.approve(client, held)
    return f"{ref} is deleted"
