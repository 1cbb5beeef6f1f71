"""Removing a release. Its records go last, so an uninstall that is cut short can be repeated."""

from dataclasses import dataclass

from trimtab.apply import refusals
from trimtab.apply.changes import Action, Change
from trimtab.helm.activity import ActionOptions, Activity
from trimtab.helm.hooks import Hooks, is_interruption
from trimtab.helm.ownership import is_kept
from trimtab.helm.record import State, now
from trimtab.helm.release import Release, inventory_of
from trimtab.helm.rollout import left_behind, objects_in_effect
from trimtab.helm.storage import Head, Revision
from trimtab.helm.waits import await_gone
from trimtab.problem import ProblemError


@dataclass(frozen=True, slots=True)
class Removal:
    keep_history: bool = False
    propagation: str = "background"
    # For the record that is kept.
    description: str = ""


async def uninstall(
    release: Release, removal: Removal, options: ActionOptions, activity: Activity
) -> None:
    """As in Helm, the release is gone once its objects are deleted: a timeout or a failed
    post-delete hook is raised after that, and not tried again."""
    storage = release.storage
    if not (heads := await storage.heads()):
        return
    revision = await storage.read(heads[-1])
    late_failure = None
    if revision.record.info.status != State.UNINSTALLED:
        hooks = Hooks(release, revision, options, activity)
        await _begin(release, revision, hooks)
        deleted = await _delete_objects(release, await storage.heads(), removal, activity)
        try:
            if options.wait:
                await await_gone(release.target, deleted, options.timeout, activity)
        except ProblemError as error:
            late_failure = error
        try:
            await hooks.run("post-delete")
        except ProblemError as error:
            late_failure = error
        if late_failure and is_interruption(late_failure.problem):
            raise late_failure
    if removal.keep_history:
        await _mark_uninstalled(release, heads, revision, removal.description)
    else:
        await storage.delete(heads)
    if late_failure:
        raise late_failure


async def _begin(release: Release, revision: Revision, hooks: Hooks) -> None:
    record = revision.record
    if record.info.status != State.UNINSTALLING:
        record.settle(State.UNINSTALLING, "Deletion in progress")
        record.info.deleted, revision.progress = now(), 0
        await release.storage.save(revision)
    try:
        await hooks.run("pre-delete")
    except ProblemError as error:
        if not is_interruption(error.problem):
            # The next try runs the hooks afresh.
            revision.progress = 0
            await release.storage.save(revision)
        raise


async def _delete_objects(
    release: Release, heads: list[Head], removal: Removal, activity: Activity
) -> list[Change]:
    declared = await objects_in_effect(release, heads)
    objects = [versions[-1] for versions in declared.values()]
    kept = [Change(ref, Action.SKIPPED) for ref in inventory_of(filter(is_kept, objects))]
    doomed = inventory_of(obj for obj in objects if not is_kept(obj))
    pruned = await release.pruner().delete(doomed, propagation=removal.propagation.title())
    if pruned.errors:
        raise refusals.first_of(pruned.errors)
    activity.warnings += left_behind([*kept, *pruned.changes])
    return pruned.changes


async def _mark_uninstalled(
    release: Release, heads: list[Head], revision: Revision, description: str
) -> None:
    storage = release.storage
    for head in heads[:-1]:
        if head.status == State.DEPLOYED:
            await storage.supersede(head)
    revision.record.settle(State.UNINSTALLED, description or "Uninstallation complete")
    revision.progress = 0
    await storage.save(revision)
