"""The AnalysisRuns and Experiments that an object starts, reads, stops and at last deletes."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from itertools import count

from trimtab.api.meta import Json, Key, Ref, Resource, controller_of, is_deleting, labels_of
from trimtab.api.rollouts.names import (
    ANALYSIS_RUN,
    ANALYSIS_TEMPLATE,
    CLUSTER_ANALYSIS_TEMPLATE,
    EXPERIMENT,
    FINAL_VERDICTS,
    HASH_LABEL,
    Verdict,
)
from trimtab.api.rollouts.references import Find
from trimtab.api.rollouts.rollout import RunHistory
from trimtab.controllers.rollouts.visit import Visit
from trimtab.formats.loose import field, text
from trimtab.kube.errors import ApiError
from trimtab.runtime.manager import Manager, Stored

TEMPLATES = {each.kind: each for each in (ANALYSIS_TEMPLATE, CLUSTER_ANALYSIS_TEMPLATE)}


@dataclass(frozen=True, slots=True)
class ChildOf:
    """Topic: an AnalysisRun or an Experiment changed that has this owner."""

    uid: str


def verdict_in(obj: Json) -> Verdict:
    phase = text(obj, "status.phase")
    return next((each for each in Verdict if each == phase), Verdict.PENDING)


async def template_finder(visit: Visit) -> Find:
    """Finds analysis templates in the shared stores, and wakes on those that were asked for."""
    stores = {kind: visit.manager.store(each) for kind, each in TEMPLATES.items()}
    for store in stores.values():
        await store.tried.wait()
        is_absent = store.error and store.error.problem.code == "api-not-found"
        if store.error and not store.synced.is_set() and not is_absent:
            raise store.error

    def find(ref: Ref) -> Json | None:
        visit.work.follow(Stored(ref))
        return stores[ref.kind].get(ref.key)

    return find


class Children:
    """Both kinds, by their owners."""

    def __init__(self, manager: Manager) -> None:
        self._manager = manager
        self._keys: defaultdict[tuple[Resource, str], set[Key]] = defaultdict(set)
        for resource in (ANALYSIS_RUN, EXPERIMENT):
            self._index(resource)

    def of(self, visit: Visit, resource: Resource) -> list[Json]:
        visit.work.follow(ChildOf(visit.uid))
        store = self._manager.store(resource)
        return list(filter(None, map(store.get, self._keys.get((resource, visit.uid), ()))))

    async def named(self, visit: Visit, resource: Resource, name: str) -> Json | None:
        """The watch may have yet to bring one that was just made."""
        visit.work.follow(ChildOf(visit.uid))
        key = visit.key(name)
        found = self._manager.store(resource).get(key) or await visit.client.get(resource, key)
        return found if found and visit.owns(found) else None

    async def start(self, visit: Visit, resource: Resource, wanted: Json) -> Json:
        """Under the next free name. One from a pass that could not store its name is used."""
        base, joint = wanted["metadata"]["name"], "." if resource == ANALYSIS_RUN else "-"
        for attempt in count():
            name = wanted["metadata"]["name"] = f"{base}{joint}{attempt}" if attempt else base
            try:
                return await visit.create(resource, wanted)
            except ApiError as error:
                if not error.conflict:
                    raise
            found = await visit.client.get(resource, visit.key(name))
            if found and visit.owns(found) and not _is_over(found):
                return found
        raise AssertionError

    async def stop_all_but(self, visit: Visit, resource: Resource, names: Collection[str]) -> None:
        for each in self.of(visit, resource):
            if Key.of(each).name not in names and not _is_over(each):
                stopped = await visit.set(resource, each, {"spec": {"terminate": True}})
                self._manager.store(resource).absorb(stopped)

    async def trim(
        self,
        visit: Visit,
        resource: Resource,
        names: Collection[str],
        history: RunHistory,
        hashes: Collection[str],
    ) -> None:
        """Of those that have ended, the newest stay for as long as their ReplicaSets do."""
        room = {True: history.successful_run_history_limit}
        room[False] = history.unsuccessful_run_history_limit
        for each in sorted(self.of(visit, resource), key=_age, reverse=True):
            if Key.of(each).name not in names and verdict_in(each) in FINAL_VERDICTS:
                has_passed = verdict_in(each) is Verdict.SUCCESSFUL
                room[has_passed] -= 1
                if room[has_passed] < 0 or labels_of(each).get(HASH_LABEL) not in hashes:
                    await visit.delete(resource, each)

    def _index(self, resource: Resource) -> None:
        def note(key: Key, old: Json | None, new: Json | None) -> None:
            for obj, change in ((old, set.discard), (new, set.add)):
                if obj and (uid := controller_of(obj).get("uid")):
                    change(self._keys[resource, uid], key)
                    if not self._keys[resource, uid]:
                        del self._keys[resource, uid]
                    self._manager.index.notify(ChildOf(uid))

        self._manager.store(resource).on_change.append(note)


def _is_over(obj: Json) -> bool:
    return (
        is_deleting(obj) or bool(field(obj, "spec.terminate")) or verdict_in(obj) in FINAL_VERDICTS
    )


def _age(obj: Json) -> tuple[str, str]:
    return text(obj, "metadata.creationTimestamp"), Key.of(obj).name
