"""What is done to pods themselves: ephemeral metadata, and restarts."""

from dataclasses import replace
from http import HTTPStatus

from trimtab.api.core import POD, REPLICA_SET
from trimtab.api.meta import READY, Json, Key, condition_of, controller_of, is_deleting
from trimtab.api.rollouts import templates
from trimtab.api.rollouts.analysis import Metadata
from trimtab.api.rollouts.counts import leeway
from trimtab.api.rollouts.names import EPHEMERAL_METADATA
from trimtab.api.rollouts.rollout import RolloutSpec
from trimtab.controllers.rollouts.plan.situation import Situation, Version
from trimtab.controllers.rollouts.visit import Visit
from trimtab.formats.loose import text
from trimtab.formats.timestamp import to_epoch
from trimtab.kube.client import path_of
from trimtab.kube.errors import ApiError

# Neither a disruption budget nor the end of a terminating pod shows in a ReplicaSet.
RESTART_POLL_SECONDS = 2


class Pods:
    """Listed only for a Rollout that has need of them."""

    def __init__(self, visit: Visit, spec: RolloutSpec, replica_sets: dict[str, Json]) -> None:
        self._visit = visit
        self._spec = spec
        self._replica_sets = replica_sets
        self._listed: list[Json] | None = None
        self._restart_at = to_epoch(spec.restart_at or "") or 0
        restarted_at = to_epoch(text(visit.work.obj, "status.restartedAt")) or 0
        self.is_restarting = restarted_at != self._restart_at and 0 < self._restart_at <= visit.now
        if self._restart_at > visit.now:
            visit.wake_at(self._restart_at)

    async def recount(self, version: Version) -> Version:
        """A ReplicaSet's status is behind our own evictions."""
        if not self.is_restarting:
            return version
        available = sum(map(self._is_available, await self._of(version.name)))
        return replace(version, available=min(version.available, available))

    async def dress(self, now: Situation) -> None:
        """Pods before their template, whose annotation says what is left to take off them."""
        for_stable, for_new = self._spec.role_metadata
        selecting = (self._spec.selector and self._spec.selector.match_labels) or {}
        for version in now.versions:
            replica_set = self._replica_sets[version.name]
            role = for_stable if version is now.stable else for_new if version is now.new else None
            role = role or Metadata()
            # Without one of these labels, the ReplicaSet would disown the pod and make another.
            labels = {key: value for key, value in role.labels.items() if key not in selecting}
            wanted = Metadata(labels=labels, annotations=role.annotations)
            worn = templates.worn_by(replica_set)
            outworn = [each for each in (worn, for_stable, for_new) if each and each != Metadata()]
            if not outworn:
                continue
            base = self._spec.template
            for pod in await self._of(version.name):
                if patch := templates.dressing(pod["metadata"], wanted, outworn, base):
                    await self._visit.set(POD, pod, {"metadata": patch})
            present = replica_set["spec"]["template"]["metadata"]
            if (patch := templates.dressing(present, wanted, [worn], base)) or worn != wanted:
                noted = {"annotations": {EPHEMERAL_METADATA: templates.as_annotation(wanted)}}
                change = {"metadata": noted, "spec": {"template": {"metadata": patch}}}
                await self._visit.set(REPLICA_SET, replica_set, change)

    async def restart(self, now: Situation, *, may_evict: bool) -> bool:
        """Returns whether no pod from before `restartAt` is left."""
        first = dict.fromkeys((now.stable or now.new, now.new, *now.others))
        pods = [pod for version in first for pod in await self._of(version.name)]
        old = [each for each in pods if self._created(each) < self._restart_at]
        needed = max(self._spec.replicas, sum(each.replicas for each in now.versions))
        spare = sum(map(self._is_available, pods)) - needed + max(leeway(self._spec)[1], 1)
        for pod in old if may_evict else ():
            serves = self._is_available(pod)
            if not is_deleting(pod) and (spare > 0 or not serves):
                if not await self._evict(pod):
                    break
                spare -= serves
        if old:
            self._visit.wake_at(self._visit.now + RESTART_POLL_SECONDS)
        return not old

    async def _evict(self, pod: Json) -> bool:
        """False when a disruption budget forbids it for now."""
        key, options = Key.of(pod), {"preconditions": {"uid": pod["metadata"]["uid"]}}
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": key._asdict()}
        try:
            await self._visit.client.request(
                "POST", path_of(POD, key, "eviction"), body=eviction | {"deleteOptions": options}
            )
        except ApiError as error:
            if error.status == HTTPStatus.TOO_MANY_REQUESTS:
                return False
            if not error.not_found:
                raise
        return True

    async def _of(self, replica_set: str) -> list[Json]:
        visit = self._visit
        if self._listed is None:
            self._listed = await visit.client.list(POD, visit.namespace, str(self._spec.selector))
        uid = self._replica_sets[replica_set]["metadata"]["uid"]
        return [
            pod
            for pod in self._listed
            if controller_of(pod).get("uid") == uid
            and text(pod, "status.phase") not in ("Succeeded", "Failed")
        ]

    @staticmethod
    def _created(pod: Json) -> float:
        return to_epoch(text(pod, "metadata.creationTimestamp")) or 0

    def _is_available(self, pod: Json) -> bool:
        ready = condition_of(pod, READY)
        since = to_epoch(text(ready, "lastTransitionTime")) or 0
        has_settled = since + self._spec.min_ready_seconds <= self._visit.now
        return text(ready, "status") == "True" and has_settled and not is_deleting(pod)
