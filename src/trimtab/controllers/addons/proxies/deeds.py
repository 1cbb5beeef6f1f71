"""What a HelmReleaseProxy's job does in the workload cluster."""

from trimtab.api.addons.proxies import Options
from trimtab.api.meta import Json
from trimtab.controllers.addons.proxies.policy import options_of
from trimtab.helm.activity import Activity
from trimtab.helm.draft import draft_rollback
from trimtab.helm.record import State
from trimtab.helm.release import Release
from trimtab.helm.rollout import carry_out, failure_in
from trimtab.helm.storage import Revision
from trimtab.helm.uninstall import Removal, uninstall
from trimtab.helm.waits import SUPERSEDED
from trimtab.problem import Problem

# The engine's fixes name the fields of a HelmRelease.
_FIXES = {
    "object-not-ours": "remove it from one of the two, or set options.takeOwnership",
    "namespace-not-found": "create that namespace; options.install.createNamespace makes only"
    " spec.namespace",
    "kind-unknown": "deliver its CRD too: this is tried again until the kind is there",
    "chart-values-rejected": "set what the chart asks for, in spec.valuesTemplate",
    "release-contested": "pause the Cluster before you work on the release with helm",
}


def in_our_terms(problem: Problem) -> Problem:
    is_about_version = problem.code == "kind-unknown" and "serves it as" in problem.fix
    return problem if is_about_version else problem.advised(_FIXES)


async def roll_out(
    release: Release,
    revision: Revision,
    options: Options,
    objects: list[Json] | None,
    activity: Activity,
) -> Problem | None:
    """Returns why the pending `revision` failed, once `atomic` has undone it."""
    action = revision.record.pending_action
    await carry_out(release, revision, options_of(options, action), activity, objects)
    if revision.record.info.status == State.DEPLOYED:
        return None
    failure = failure_in(revision.record)
    if not options.atomic or action == "rollback" or failure.code == SUPERSEDED:
        return failure.within(f"the {action} failed")
    if action == "install":
        await uninstall(release, Removal(), options_of(options, "uninstall"), activity)
        return failure.within("the install failed, and was undone")
    heads = await release.storage.heads()
    good = [each for each in heads if each.status in (State.DEPLOYED, State.SUPERSEDED)]
    if not good:
        return failure.within("the upgrade failed, with nothing to roll back to")
    draft = await draft_rollback(release, heads, good[-1], None)
    draft.revision.note = revision.note
    await release.storage.save(draft.revision)
    if second := await roll_out(release, draft.revision, options, draft.objects, activity):
        return failure.within(f"{second.message}; before that, the upgrade failed")
    return failure.within("the upgrade failed, and was rolled back")


async def remove(release: Release, options: Options, activity: Activity) -> None:
    removal = Removal(options.uninstall.keep_history, description=options.uninstall.description)
    await uninstall(release, removal, options_of(options, "uninstall"), activity)
