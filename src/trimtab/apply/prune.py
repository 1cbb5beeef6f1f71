"""Deleting objects, or handing them to another unit: only ever those that are still ours.

Which objects may go is the caller's decision. This checks each against the live object.
"""

from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass, field, replace
from functools import partial

from trimtab.api.guard import HELD_BY, is_guarded
from trimtab.api.meta import Json, Key, Ref, Resource, if_unchanged, is_deleting
from trimtab.api.releases import HELM_RELEASE
from trimtab.api.resourcesets import OWNER_GROUP, RESOURCE_SET
from trimtab.apply.changes import MAX_RACES, Action, Change, ObjectError, settle
from trimtab.apply.inventory import Inventory, read_inventory, spellings
from trimtab.apply.order import by_kind
from trimtab.apply.owner import Owner, labelled_owner
from trimtab.kube.errors import ApiError
from trimtab.problem import ProblemError
from trimtab.runtime.targets import Target

# Not the owner's field manager, whose next apply would take the mark off again.
_MARKER = "trimtab"

_TAKERS = {HELM_RELEASE.group: HELM_RELEASE, OWNER_GROUP: RESOURCE_SET}

_Deed = Callable[[Ref, Resource, Json], Awaitable[Change]]


@dataclass(slots=True)
class Pruned:
    """An object with a change needs no more attention. One with an error stays in the inventory.

    `live` is set on a deleted object that has not gone yet.
    """

    changes: list[Change] = field(default_factory=list)
    errors: list[ProblemError] = field(default_factory=list)


class Pruner:
    def __init__(self, target: Target, owner: Owner, protected: Collection[Ref]) -> None:
        self._target = target
        self._client = target.client
        self._owner = owner
        # These are Trimtab's own, so the same names in a remote cluster are nothing special.
        self._protected = () if target.server else protected

    async def delete(
        self, stale: Inventory, *, mark: str = "", propagation: str = "Background"
    ) -> Pruned:
        """`mark` is an annotation to leave on each object, for its finalizer to read."""
        return await self._each(stale, partial(self._delete, mark=mark, propagation=propagation))

    async def hand_over(self, stale: Inventory, heirs: dict[Ref, Key]) -> Pruned:
        """Put the heir's labels on each object, so that the heir may delete it in its turn."""

        async def relabel(ref: Ref, resource: Resource, live: Json) -> Change:
            labels = replace(self._owner, key=heirs[ref]).labels
            await self._amend(resource, live, self._owner.manager, {"labels": labels})
            return Change(ref, Action.UNCHANGED)

        return await self._each({ref: stale[ref] for ref in heirs}, relabel)

    async def _each(self, inventory: Inventory, deed: _Deed) -> Pruned:
        pruned = Pruned()
        for batch in reversed(by_kind(inventory, lambda ref: ref)):
            changes, errors = await settle(self._one(ref, inventory[ref], deed) for ref in batch)
            pruned.changes += changes
            pruned.errors += errors
        return pruned

    async def _one(self, ref: Ref, version: str, deed: _Deed) -> Change:
        discovery, races = self._target.cluster.discovery, 0
        while True:
            resource = None
            try:
                resource = await discovery.find_any(ref.group, ref.kind, version)
                # An entry without a namespace, for a kind that needs one, was never created.
                if resource is None or (resource.namespaced and not ref.namespace):
                    return Change(ref, Action.UNCHANGED)
                for each in spellings(ref):
                    if live := await self._client.get(resource, each.key):
                        break
                else:
                    return Change(ref, Action.UNCHANGED)
                if not self._owner.owns(live):
                    return Change(ref, Action.SKIPPED)
                return await deed(ref, resource, live)
            except ApiError as error:
                if error.not_found:
                    return Change(ref, Action.UNCHANGED)
                races += 1
                if resource and error.not_served:
                    discovery.forget(resource)
                if races == MAX_RACES or not (error.conflict or error.not_served):
                    problem = error.problem.within(f"{ref} delete failed")
                    raise ObjectError(ref, problem) from None

    async def _amend(self, resource: Resource, live: Json, manager: str, metadata: Json) -> Json:
        patch = if_unchanged(live, {"metadata": metadata})
        return await self._client.patch(resource, Key.of(live), patch, manager)

    async def _is_taken(self, ref: Ref, live: Json) -> bool:
        """Whether a HelmRelease or a ResourceSet applies it too, with its labels beside ours."""
        if self._target.server:
            return False
        for group, kind in _TAKERS.items():
            key = labelled_owner(group, live)
            if group == self._owner.group or key is None or not key.namespace:
                continue
            try:
                unit = await self._target.cluster.client.get(kind, key)
            except ApiError as error:
                if error.not_served or error.forbidden:
                    continue
                raise
            listed = read_inventory(((unit or {}).get("status") or {}).get("inventory"))
            if unit and not is_deleting(unit) and ref in listed:
                return True
        return False

    async def _delete(
        self, ref: Ref, resource: Resource, live: Json, *, mark: str, propagation: str
    ) -> Change:
        if ref in self._protected or self._owner.never_deletes(live):
            return Change(ref, Action.SKIPPED)
        if is_deleting(live):
            return Change(ref, Action.UNCHANGED, resource, live)
        if self._owner.labels and await self._is_taken(ref, live):
            # Without our labels, that unit may delete it in its turn.
            await self._amend(
                resource, live, _MARKER, {"labels": dict.fromkeys(self._owner.labels)}
            )
            return Change(ref, Action.SKIPPED)
        if (unit := self._target.guarded_as) and is_guarded(ref):
            await self._amend(resource, live, _MARKER, {"annotations": {HELD_BY: str(unit)}})
            return Change(ref, Action.HELD)
        if mark:
            live = await self._amend(resource, live, _MARKER, {"annotations": {mark: "true"}})
        # With the version too, the labels that we have just checked cannot have changed.
        metadata = live["metadata"]
        answer = await self._client.delete(
            resource,
            Key.of(live),
            uid=metadata["uid"],
            resource_version=metadata["resourceVersion"],
            propagation=propagation,
        )
        lingers = answer is not None and answer.get("kind") != "Status" and is_deleting(answer)
        return Change(ref, Action.DELETED, resource, answer if lingers else None)
