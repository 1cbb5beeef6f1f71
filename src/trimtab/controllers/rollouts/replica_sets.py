"""A Rollout's ReplicaSets: finding them, making the new one, and scaling."""

import msgspec

from trimtab.api.core import REPLICA_SET
from trimtab.api.meta import Json, Key, annotations_of, controller_of, is_deleting, labels_of
from trimtab.api.rollouts import names, templates
from trimtab.api.rollouts.names import HASH_LABEL, REVISION, REVISION_HISTORY, ROLLOUT
from trimtab.api.rollouts.references import lender_of
from trimtab.api.rollouts.revisions import earlier_revisions, revision_of
from trimtab.api.rollouts.rollout import RolloutSpec
from trimtab.api.selectors import LabelSelector
from trimtab.controllers.rollouts.invalid import Invalid
from trimtab.controllers.rollouts.plan.scaling import Size
from trimtab.controllers.rollouts.plan.situation import Situation, Version
from trimtab.controllers.rollouts.telling import tell
from trimtab.controllers.rollouts.visit import Visit
from trimtab.formats.loose import entries, field, number, text
from trimtab.formats.timestamp import from_epoch, to_epoch
from trimtab.kube.errors import ApiError
from trimtab.problem import Problem
from trimtab.runtime.status import merge_patch

MAX_REVISIONS_NOTED = 50
# The template that a ReplicaSet was found to run. An abort then needs no admission webhook.
FINGERPRINT = "trimtab/template"

# Annotations that say something of the Rollout alone.
_NOT_INHERITED = ("kubectl.kubernetes.io/", "rollout.argoproj.io/", "notified.notifications.")


class NameTaken(Exception):
    """By a ReplicaSet that is another's, or of another template."""


def to_version(replica_set: Json) -> Version:
    annotations, replicas = annotations_of(replica_set), number(replica_set, "spec.replicas", 1)
    first, *_ = (*earlier_revisions(replica_set), revision_of(replica_set))
    return Version(
        Key.of(replica_set).name,
        labels_of(replica_set).get(HASH_LABEL, ""),
        replicas,
        pods=number(replica_set, "status.replicas"),
        ready=number(replica_set, "status.readyReplicas"),
        available=min(number(replica_set, "status.availableReplicas"), replicas),
        revision=revision_of(replica_set),
        born=(text(replica_set, "metadata.creationTimestamp"), first),
        deadline=to_epoch(annotations.get(names.SCALE_DOWN_DEADLINE, "")),
    )


def new_replica_set(
    visit: Visit, name: str, hash_: str, selector: LabelSelector, template: Json, annotations: Json
) -> Json:
    """With no pods yet."""
    template = templates.labelled(template, {HASH_LABEL: hash_})
    labels = (selector.match_labels or {}) | {HASH_LABEL: hash_}
    narrowed = msgspec.to_builtins(msgspec.structs.replace(selector, match_labels=labels))
    spec = {"replicas": 0, "selector": narrowed, "template": template}
    return visit.child(REPLICA_SET, name, template["metadata"]["labels"], annotations) | {
        "spec": spec
    }


async def resize(visit: Visit, replica_set: Json, size: Size, annotations: Json) -> Json:
    deadline = size.deadline and from_epoch(size.deadline)
    wanted, present = (
        {names.SCALE_DOWN_DEADLINE: deadline, **annotations},
        annotations_of(replica_set),
    )
    before = number(replica_set, "spec.replicas", 1)
    if before == size.replicas and all(present.get(k) == v for k, v in wanted.items()):
        return replica_set
    patch = {"metadata": {"annotations": wanted}, "spec": {"replicas": size.replicas}}
    written = await visit.set(REPLICA_SET, replica_set, patch)
    if before != size.replicas:
        way, name = "up" if size.replicas > before else "down", Key.of(replica_set).name
        name += f" (revision {revision})" if (revision := revision_of(replica_set)) else ""
        message = f"Scaled {way} ReplicaSet {name} from {before} to {size.replicas}"
        tell(visit, "ScalingReplicaSet", message)
    return written


class ReplicaSets:
    def __init__(self, visit: Visit, spec: RolloutSpec) -> None:
        self.by_name: dict[str, Json] = {}
        self._visit = visit
        self._spec = spec
        self._fingerprint = templates.fingerprint(spec.template)

    @property
    def failure(self) -> Json:
        told = (e for each in self.by_name.values() for e in entries(each, "status.conditions"))
        return next((each for each in told if each.get("type") == "ReplicaFailure"), {})

    async def gather(self) -> str:
        """Returns the name of the one that runs the template, which it makes if need be."""
        visit = self._visit
        found = await visit.select(REPLICA_SET, visit.namespace, str(self._spec.selector))
        lender = lender_of(visit.work.obj)
        for each in found:
            if not (
                controller_of(each) or is_deleting(each) or lender == (REPLICA_SET, Key.of(each))
            ):
                each = await self._adopt(each)
            if visit.owns(each) and not is_deleting(each):
                self.by_name[Key.of(each).name] = each
        new = await self._find_or_create()
        self.by_name[Key.of(new).name] = new = await self._make_newest(new)
        return Key.of(new).name

    async def scale(self, sizes: dict[str, Size]) -> None:
        desired = {names.DESIRED_REPLICAS: str(self._spec.replicas)}
        for name, size in sizes.items():
            before = self.by_name[name]
            has_pods = size.replicas or number(before, "spec.replicas", 1)
            self.by_name[name] = await resize(
                self._visit, before, size, desired if has_pods else {}
            )

    async def trim_history(self, now: Situation) -> None:
        pinned = {each.hash for each in (now.live, now.trial) if each}
        for each in now.others[self._spec.revision_history_limit :]:
            if not (each.replicas or each.pods or each.hash in pinned):
                await self._visit.delete(REPLICA_SET, self.by_name[each.name])

    async def _adopt(self, orphan: Json) -> Json:
        visit = self._visit
        # If the Rollout was just deleted to orphan it, adopting it would have its pods collected.
        live = await visit.client.get(ROLLOUT, visit.work.key)
        if not live or live["metadata"]["uid"] != visit.uid or is_deleting(live):
            return orphan
        owners = [*entries(orphan, "metadata.ownerReferences"), visit.owner_reference()]
        return await visit.change(REPLICA_SET, orphan, {"metadata": {"ownerReferences": owners}})

    async def _find_or_create(self) -> Json:
        """By its template: `undo` writes one back with defaults, and hashes differ by version."""
        status = self._visit.work.obj.get("status")
        in_use = (text(status, "currentPodHash"), text(status, "stableRS"))
        hashed = [each for each in self.by_name.values() if HASH_LABEL in labels_of(each)]
        hashed.sort(
            key=lambda e: (labels_of(e)[HASH_LABEL] in in_use, revision_of(e)), reverse=True
        )
        for each in hashed:
            if annotations_of(each).get(FINGERPRINT) == self._fingerprint:
                return each
        draft = self._draft("draft", "")
        draft["metadata"]["generateName"] = f"{draft['metadata'].pop('name')[:200]}-"
        stored = (await self._submit(draft, dry_run=True))["spec"]["template"]
        if found := next((each for each in hashed if templates.is_same(stored, each)), None):
            return found
        del stored["metadata"]["labels"][HASH_LABEL]
        in_go = templates.as_in_go(self._spec.template, stored)
        return await self._create(templates.hash_of(in_go, number(status, "collisionCount")))

    def _draft(self, hash_: str, stable: str) -> Json:
        visit, spec = self._visit, self._spec
        assert spec.selector
        own = annotations_of(visit.work.obj).items()
        annotations = {key: value for key, value in own if not key.startswith(_NOT_INHERITED)}
        annotations[REVISION] = str(max(map(revision_of, self.by_name.values()), default=0) + 1)
        annotations[FINGERPRINT] = self._fingerprint
        template = templates.with_anti_affinity(spec.template, spec, stable, visit.namespace)
        name = f"{visit.work.key.name}-{hash_}"
        draft = new_replica_set(visit, name, hash_, spec.selector, template, annotations)
        draft["spec"]["minReadySeconds"] = spec.min_ready_seconds
        return draft

    async def _create(self, hash_: str) -> Json:
        new = await self._submit(self._draft(hash_, text(self._visit.work.obj, "status.stableRS")))
        self._visit.follow(REPLICA_SET, new)
        message = f"Created ReplicaSet {Key.of(new).name} (revision {revision_of(new)})"
        tell(self._visit, "NewReplicaSetCreated", message)
        return new

    async def _submit(self, draft: Json, *, dry_run: bool = False) -> Json:
        try:
            return await self._visit.create(REPLICA_SET, draft, dry_run=dry_run)
        except ApiError as error:
            if error.conflict and not dry_run:
                raise NameTaken from None
            if error.status in (400, 422):
                why = error.message.rpartition(" is invalid: ")[2]
                cause = f"the API server refuses the pod template: {why}"
                raise Invalid(Problem("rollout-invalid", cause, "correct the template")) from None
            raise

    async def _make_newest(self, new: Json) -> Json:
        """One that is gone back to gets the next revision, and what the spec asks for now."""
        visit, spec, patch = self._visit, self._spec, dict[str, Json]()
        noted: Json = {FINGERPRINT: self._fingerprint}
        rest = (each for each in self.by_name.values() if Key.of(each) != Key.of(new))
        if (revision := revision_of(new)) <= (highest := max(map(revision_of, rest), default=0)):
            past = [str(each) for each in (*earlier_revisions(new), revision) if each]
            history = ",".join(past[:1] + past[1:][-MAX_REVISIONS_NOTED:]) or None
            noted |= {REVISION: str(highest + 1), REVISION_HISTORY: history}
        if not noted.items() <= annotations_of(new).items():
            patch["metadata"] = {"annotations": noted}
        if number(new, "spec.minReadySeconds") != spec.min_ready_seconds:
            patch["spec"] = {"minReadySeconds": spec.min_ready_seconds}
        stable, template = text(visit.work.obj, "status.stableRS"), new["spec"]["template"]
        if stable != labels_of(new)[HASH_LABEL]:
            apart = templates.with_anti_affinity(template, spec, stable, visit.namespace)
            if (field(apart, "spec.affinity") or {}) != (field(template, "spec.affinity") or {}):
                patch["spec"] = patch.get("spec", {}) | {"template": merge_patch(template, apart)}
        return await visit.set(REPLICA_SET, new, patch) if patch else new
