"""Running a chart's hooks, one at a time, in a way that can go on after a restart.

`Revision.progress` counts two steps for each hook of an action: begun, and done. It is stored
before a hook is created, so after a kill a finished hook is not run again, and a running one is
waited for instead of being deleted.
"""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from trimtab.api.meta import Json
from trimtab.apply import refusals
from trimtab.apply.client_side import ClientSide
from trimtab.helm.activity import ActionOptions, Activity
from trimtab.helm.record import Execution, Hook, Record, now
from trimtab.helm.release import Release, inventory_of
from trimtab.helm.storage import Revision
from trimtab.helm.waits import await_gone, await_hook
from trimtab.problem import Problem, ProblemError

BEFORE_CREATION = "before-hook-creation"
ON_SUCCESS = "hook-succeeded"
ON_FAILURE = "hook-failed"

# As the API server generates names.
_SUFFIX, _MAX_LABEL = 5, 63


def hooks_for(event: str, hooks: list[Hook]) -> list[Hook]:
    """In the order in which they run."""
    chosen = (hook for hook in hooks if event in hook.events)
    return sorted(chosen, key=lambda hook: (hook.weight, hook.name))


async def hook_objects(release: Release, record: Record, event: str, hook: Hook) -> list[Json]:
    """`generateName` is resolved here, and alike each time, so that a restart finds the object."""
    objects = await release.objects(hook.manifest)
    run = f"{record.version} {record.info.last_deployed} {event} {hook.manifest}"
    for metadata in (obj["metadata"] for obj in objects):
        prefix = metadata.get("generateName")
        if not metadata.get("name") and prefix and isinstance(prefix, str):
            suffix = hashlib.sha256(run.encode()).hexdigest()[:_SUFFIX]
            metadata["name"] = prefix[: _MAX_LABEL - _SUFFIX] + suffix
        place = (metadata.get("name"), metadata.get("namespace", ""))
        if not (place[0] and all(isinstance(each, str) for each in place)):
            raise ProblemError(
                Problem(
                    "chart-output-invalid",
                    "a hook has no name, or its name or namespace is not a string",
                    "set metadata.name, and pipe it through quote",
                    file=hook.path,
                )
            )
    return objects


def is_interruption(problem: Problem) -> bool:
    """It says nothing about the release, so the action goes on later instead of failing."""
    return problem.code in ("api-unreachable", "api-busy", "release-contested")


class Hooks:
    """Those of one action."""

    def __init__(
        self, release: Release, revision: Revision, options: ActionOptions, activity: Activity
    ) -> None:
        self._release = release
        self._revision = revision
        self._options = options
        self._activity = activity
        self._step = 0

    @property
    def is_replaying(self) -> bool:
        """An earlier process got further than this point."""
        return self._revision.progress > self._step

    async def run(self, event: str, chosen: Callable[[Hook], bool] = lambda _: True) -> None:
        revision = self._revision
        hooks = list(filter(chosen, hooks_for(event, revision.record.hooks)))
        if not (hooks and self._options.hooks):
            return
        for index, hook in enumerate(hooks):
            self._step += 2
            if revision.progress >= self._step:
                continue
            try:
                await self._run(event, hook)
            except ProblemError as error:
                if is_interruption(error.problem):
                    raise
                hook.last_run.phase, hook.last_run.completed_at = "Failed", now()
                # The hook's own failure is the one to tell.
                with suppress(ProblemError):
                    await self._delete(event, [hook], ON_FAILURE)
                    await self._delete(event, hooks[:index], ON_SUCCESS)
                problem = error.problem.within(f"{event} hook {hook.kind}/{hook.name} failed")
                raise ProblemError(replace(problem, file=problem.file or hook.path)) from None
        if not self.is_replaying:
            revision.progress = self._step
            await self._release.storage.save(revision)
            await self._delete(event, hooks[::-1], ON_SUCCESS)

    async def _run(self, event: str, hook: Hook) -> None:
        release, revision = self._release, self._revision
        if revision.progress < self._step - 1:
            await self._delete(event, [hook], BEFORE_CREATION)
            hook.last_run = Execution("Running", now())
            revision.progress = self._step - 1
            await release.storage.save(revision)
        client_side = None if revision.record.server_side else ClientSide()
        applier = release.applier(client_side, forgiving=self._options.drop_unknown_fields)
        await applier.apply_in_order(await hook_objects(release, revision.record, event, hook))
        self._activity.warnings += applier.warnings
        await await_hook(release.target, applier.changes, self._options, self._activity)
        hook.last_run.phase, hook.last_run.completed_at = "Succeeded", now()

    async def _delete(self, event: str, hooks: list[Hook], policy: str) -> None:
        release, record = self._release, self._revision.record
        for hook in hooks:
            if policy in (hook.delete_policies or [BEFORE_CREATION]):
                objects = inventory_of(await hook_objects(release, record, event, hook))
                pruned = await release.pruner(hooks=True).delete(objects)
                if pruned.errors:
                    raise refusals.first_of(pruned.errors)
                timeout = self._options.timeout
                await await_gone(release.target, pruned.changes, timeout, self._activity)
