"""Carrying out a pending revision: the same steps for an install, an upgrade and a rollback.

All that they need is in the stored record, and each can be repeated. So the process may be killed
at any line, and the next one calls `carry_out` again: no new render, and no new revision.
"""

from contextlib import suppress
from dataclasses import replace

from trimtab.api.guard import awaiting_approval
from trimtab.api.meta import Json, Ref
from trimtab.apply import refusals
from trimtab.apply.changes import Action, Change, ObjectError
from trimtab.apply.client_side import ClientSide
from trimtab.helm.activity import ActionOptions, Activity
from trimtab.helm.hooks import Hooks, hooks_for, is_interruption
from trimtab.helm.ownership import stamped
from trimtab.helm.record import Record, State
from trimtab.helm.release import Release, inventory_of
from trimtab.helm.storage import Head, Revision, in_effect, surplus
from trimtab.helm.waits import SUPERSEDED, await_health
from trimtab.problem import Problem, ProblemError, listing
from trimtab.render.helm.manifest import objects_of

_FIXES = {
    "field-immutable": "undo that change, or delete the object for the next attempt to create it",
    "object-refused": "correct the values that it is made from, or the chart",
    "namespace-not-found": "create that namespace before this release",
}
_FAILED = {"install": "Release", "upgrade": "Upgrade", "rollback": "Rollback"}


async def carry_out(
    release: Release,
    revision: Revision,
    options: ActionOptions,
    activity: Activity,
    objects: list[Json] | None = None,
) -> None:
    """Leaves the stored `revision` deployed or failed. If this raises, it is still pending.

    `objects` are those of its manifest, if the caller has them at hand.
    """
    storage, record = release.storage, revision.record
    action = record.pending_action
    heads = await storage.heads()
    earlier = [head for head in heads if head.version < record.version]
    changes: list[Change] = []
    try:
        hooks = Hooks(release, revision, options, activity)
        await hooks.run(f"pre-{action}")
        if not hooks.is_replaying:
            objects = await release.objects(record.manifest) if objects is None else objects
            await _apply(release, record, objects, earlier, options, activity, changes)
            if options.wait:
                yields = not _has_last_chance_hooks(record, options)
                await await_health(release.target, changes, options, activity, yields=yields)
        await hooks.run(f"post-{action}")
    except ProblemError as error:
        if is_interruption(error.problem):
            raise
        if options.cleanup_on_fail and error.problem.code != SUPERSEDED:
            await _clean_up(release, changes)
        cause = error.problem.without(activity.secrets)
        record.settle(State.FAILED, f'{_FAILED[action]} "{record.name}" failed: {cause}')
    else:
        done = record.info.description if action == "rollback" else f"{action.title()} complete"
        record.settle(State.DEPLOYED, done)
    revision.progress = 0
    await storage.save(revision)
    await tidy_up(release, options.max_history)


async def tidy_up(release: Release, max_history: int) -> None:
    """Only one revision is deployed, and only so many are kept."""
    storage = release.storage
    heads = await storage.heads()
    extra = surplus(heads, max_history)
    await storage.delete(extra)
    current = max((each.version for each in heads if each.status == State.DEPLOYED), default=0)
    for head in heads:
        unsettled = head.status in (State.DEPLOYED, State.UNINSTALLING)
        if unsettled and head.version < current and head not in extra:
            await storage.supersede(head)


async def unlock(release: Release, revision: Revision) -> None:
    """For an action that another program began and left pending."""
    state = revision.record.info.status
    revision.record.settle(State.FAILED, f"Release unlocked from stale '{state}' state")
    await release.storage.save(revision)


def failure_in(record: Record) -> Problem:
    """Why a failed revision failed, whoever made it."""
    text = record.info.description.partition('" failed: ')[2] or record.info.description
    return Problem.parse(text) or Problem("release-failed", text)


async def objects_in_effect(release: Release, heads: list[Head]) -> dict[Ref, list[Json]]:
    """All that may be in the cluster, with what each revision declared of it, oldest first.

    Helm looks at one revision only, and so forgets what a failed upgrade has created.
    """
    declared: dict[Ref, list[Json]] = {}
    for head in in_effect(heads):
        manifest = (await release.storage.read(head)).record.manifest
        for obj in await release.objects(manifest):
            declared.setdefault(Ref.of(obj), []).append(obj)
    return declared


def _has_last_chance_hooks(record: Record, options: ActionOptions) -> bool:
    """Hooks still to come, which an upgrade in place of this install would never run."""
    installs = options.hooks and record.pending_action == "install"
    after = hooks_for("post-install", record.hooks)
    return installs and any("post-upgrade" not in hook.events for hook in after)


async def _apply(
    release: Release,
    record: Record,
    objects: list[Json],
    earlier: list[Head],
    options: ActionOptions,
    activity: Activity,
    changes: list[Change],
) -> None:
    """Adds to `changes` also when it fails half way."""
    before = await objects_in_effect(release, earlier)
    client_side = None if record.server_side else ClientSide(before, options.replace)
    applier = release.applier(client_side, forgiving=options.drop_unknown_fields)
    try:
        await applier.apply_in_order([stamped(obj, release.key) for obj in objects])
    except ObjectError as error:
        raise ProblemError(_in_terms_of_the_chart(error, record.manifest)) from None
    finally:
        changes += applier.changes
        activity.warnings += applier.warnings
    wanted = inventory_of(objects)
    stale = inventory_of(versions[-1] for ref, versions in before.items() if ref not in wanted)
    pruned = await release.pruner().delete(stale)
    if pruned.errors:
        raise refusals.first_of(pruned.errors)
    activity.warnings += left_behind(pruned.changes)


def _in_terms_of_the_chart(error: ObjectError, manifest: str) -> Problem:
    problem = error.problem.advised(_FIXES)
    if "expected string" in problem.message:
        problem = replace(problem, fix="put that value in quotes, in the values or in the chart")
    for document in f"\n{manifest}".split("\n---\n# Source: ")[1:]:
        template, _, text = document.partition("\n")
        names = ((obj["kind"], obj["metadata"].get("name")) for obj in objects_of(text))
        if (error.ref.kind, error.ref.name) in names:
            return problem.at(template)
    return problem


def left_behind(changes: list[Change]) -> list[Problem]:
    held = [awaiting_approval(change.ref) for change in changes if change.action is Action.HELD]
    if not (spared := [change.ref for change in changes if change.action is Action.SKIPPED]):
        return held
    return [
        *held,
        Problem(
            "objects-kept",
            f"not deleted, being marked to keep or another's by now: {listing(spared, 20)}",
            "delete them by hand if they are not needed",
            severity="warning",
        ),
    ]


async def _clean_up(release: Release, changes: list[Change]) -> None:
    created = (change.live for change in changes if change.action is Action.CREATED)
    # What stays is still in the failed revision's manifest, where the next action finds it.
    with suppress(ProblemError):
        await release.pruner().delete(inventory_of(filter(None, created)))
