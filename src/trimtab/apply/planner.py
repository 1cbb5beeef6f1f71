"""What applying one object would do, found out without writing anything."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from http import HTTPStatus
from weakref import WeakKeyDictionary

from trimtab.api.guard import is_guarded, not_replaced
from trimtab.api.meta import Json, Ref, Resource, if_unchanged
from trimtab.api.rollouts.holds import with_held
from trimtab.apply import fields, refusals
from trimtab.apply.changes import MAX_RACES, Action, ObjectError
from trimtab.apply.client_side import ClientSide, ClientSideWriter
from trimtab.apply.ignore import IgnoreRules
from trimtab.apply.normalize import Schemas, advice_on, conform, is_about_fields, tidy
from trimtab.apply.owner import Owner
from trimtab.kube.client import collection_of
from trimtab.kube.errors import ApiError
from trimtab.problem import Problem
from trimtab.runtime.cluster import Cluster
from trimtab.runtime.targets import Target

# Long enough to serve a burst of units, short enough to follow an upgrade of the cluster.
SCHEMA_SECONDS = 300

_schemas: WeakKeyDictionary[Cluster, dict[str, tuple[float, Schemas]]] = WeakKeyDictionary()


@dataclass(frozen=True, slots=True)
class Options:
    force: bool = False
    ignore: IgnoreRules = field(default_factory=IgnoreRules)
    takeover: fields.Takeover = field(default_factory=fields.Takeover)
    # Kinds, as (group, kind), that are applied after the classes and before the rest.
    early_kinds: frozenset[tuple[str, str]] = frozenset()
    # Forgive what Flux's Kustomizations do. Helm sends a manifest as it is.
    forgiving: bool = True
    client_side: ClientSide | None = None
    # Objects to list but never write.
    skip: Callable[[Json], bool] = lambda _: False
    # Objects that `force` must not delete, since they are not this unit's alone.
    keep: Callable[[Ref], bool] = lambda _: False


@dataclass(slots=True)
class Step:
    ref: Ref
    resource: Resource | None
    desired: Json = field(repr=False)
    action: Action = Action.SKIPPED
    live: Json | None = field(default=None, repr=False)
    # The answer to the dry run that was compared with it.
    result: Json | None = field(default=None, repr=False)
    # Where the live object differs, as JSON pointers.
    differences: tuple[str, ...] = ()
    # An unchanged object is still written when its fields' ownership is to change.
    write: bool = False
    takeover: Json | None = field(default=None, repr=False)
    recreate: bool = False


class Planner:
    def __init__(self, target: Target, owner: Owner, options: Options) -> None:
        # What was dropped or coerced on the way.
        self.warnings: list[Problem] = []
        self._target = target
        self._client = target.client
        self._owner = owner
        self._options = options
        self._client_side = None
        if options.client_side:
            self._client_side = ClientSideWriter(
                target.client, owner.manager, options.client_side, self.warnings.append
            )

    async def prepare(self, obj: Json) -> Step:
        """Give the object its identity in this cluster and its final form. Changes `obj`."""
        discovery = self._target.cluster.discovery
        resource = await discovery.find(obj["apiVersion"], obj["kind"])
        metadata = obj["metadata"]
        if resource and not resource.namespaced:
            metadata.pop("namespace", None)
        ref = Ref.of(obj)
        if self._owner.leaves_alone(obj) or self._options.skip(obj):
            return Step(ref, None, obj)
        if resource is None:
            other = await discovery.find_any(ref.group, ref.kind)
            raise refusals.unknown_kind(
                ref, obj["apiVersion"], other.api_version if other else None
            )
        if resource.namespaced and not ref.namespace:
            raise refusals.no_namespace(ref)
        if self._options.forgiving:
            self.warnings += (each.about(str(ref)) for each in tidy(obj))
        self._label(obj)
        return Step(ref, resource, obj)

    async def plan(self, step: Step, *, expected: bool) -> Step:
        """For a full apply. `expected` says that the object probably exists."""
        if (resource := step.resource) is None:
            return step
        try:
            if not expected:
                # A dry run also tells that the object is new, which saves reading it.
                with suppress(ApiError):
                    preview = await self._dry_run(step, resource)
                    if not preview["metadata"].get("resourceVersion"):
                        step.action, step.write = Action.CREATED, True
                        return step
            step.live = await self._client.get(resource, step.ref.key)
            if not self._is_exempt(step):
                await self._plan_full(step, resource)
        except ApiError as error:
            if error.not_served:
                self._target.cluster.discovery.forget(resource)
            raise refusals.refused(step.ref, step.desired, error, "dry-run") from None
        return step

    async def plan_unchecked(self, step: Step, resource: Resource) -> None:
        """Without a dry run, which could not see the objects that are about to be written."""
        step.live = await self._client.get(resource, step.ref.key)
        step.action, step.write = Action.CONFIGURED if step.live else Action.CREATED, True
        if self._client_side:
            return
        if step.live:
            takeover = self._options.takeover
            step.takeover = fields.takeover_patch(step.live, self._owner.manager, takeover)
        if self._options.forgiving:
            # Only for the unknown fields that it drops. The write will tell of any other fault.
            with suppress(ApiError):
                await self._dry_run(step, resource)

    async def send(self, step: Step, resource: Resource, *, dry_run: bool = False) -> Json:
        """What a Rollout holds goes back as it is at the very moment of the write."""
        races = 0
        while True:
            live = None if step.recreate else step.live
            held = live and with_held(step.desired, live, self._owner.manager)
            if not (live and held):
                return await self._send(step.desired, step, resource, dry_run)
            try:
                return await self._send(if_unchanged(live, held), step, resource, dry_run)
            except ApiError as error:
                if not error.conflict or (races := races + 1) == MAX_RACES:
                    raise
            step.live = await self._client.get(resource, step.ref.key)

    async def plan_repair(self, step: Step, resource: Resource, *, scale_too: bool = False) -> None:
        """For drift: only our own fields, and never a deletion. `step.live` has been read."""
        if self._is_exempt(step):
            return
        if step.live and not scale_too:
            manager = self._owner.manager
            step.desired = fields.without_scaled_replicas(step.desired, step.live, manager)
        await self._compare(step, resource)

    async def _send(self, desired: Json, step: Step, resource: Resource, dry_run: bool) -> Json:
        if self._client_side:
            return await self._client_side.write(resource, desired, step.live, dry_run=dry_run)
        return await self._client.apply(resource, desired, self._owner.manager, dry_run=dry_run)

    def _label(self, obj: Json) -> None:
        labels = obj["metadata"].get("labels") or {}
        # Anything but a map is left for the server to refuse.
        if isinstance(labels, dict) and self._owner.labels:
            obj["metadata"]["labels"] = labels | self._owner.labels

    def _is_exempt(self, step: Step) -> bool:
        create_only = self._owner.told(step.desired, "ssa", "IfNotPresent")
        return step.live is not None and (create_only or self._owner.leaves_alone(step.live))

    def _either_told(self, step: Step, directive: str, value: str) -> bool:
        return any(self._owner.told(each, directive, value) for each in (step.desired, step.live))

    async def _plan_full(self, step: Step, resource: Resource) -> None:
        declared, live = step.desired, step.live
        if live and not self._either_told(step, "ssa", "Merge"):
            step.takeover = fields.takeover_patch(live, self._owner.manager, self._options.takeover)
        try:
            await self._compare(step, resource)
        except ApiError as error:
            step.desired = declared
            if not await self._may_recreate(step, resource, error):
                raise
            step.action, step.write, step.recreate = Action.CREATED, True, True
            return
        if step.takeover:
            step.action, step.write = Action.CONFIGURED, True

    async def _compare(self, step: Step, resource: Resource) -> None:
        live, manager, ignore = step.live, self._owner.manager, self._options.ignore
        if live and ignore.covers(step.desired):
            step.desired = ignore.keep_live(
                step.desired, fields.after(live, step.takeover), manager
            )
            self._label(step.desired)
        preview = step.result = await self._dry_run(step, resource)
        if live is None:
            step.action, step.write = Action.CREATED, True
        elif fields.differs(live, preview):
            step.action, step.write = Action.CONFIGURED, True
            step.differences = tuple(fields.differences(live, preview))
        else:
            # Drift shows only in fields that we own, so own again those that we have lost.
            owned = fields.applied_fields(live, manager)
            step.action = Action.UNCHANGED
            step.write = owned != fields.applied_fields(preview, manager)

    async def _dry_run(self, step: Step, resource: Resource) -> Json:
        try:
            return await self.send(step, resource, dry_run=True)
        except ApiError as error:
            if not is_about_fields(error.message):
                raise
            try:
                schemas = await self._schemas(resource)
            except ApiError:
                raise error from None
            if not (forgiven := conform(step.desired, schemas)):
                if fix := advice_on(step.desired, schemas, error.message):
                    error.problem = Problem("object-refused", error.message, fix)
                raise
        self.warnings += (each.about(str(step.ref)) for each in forgiven)
        return await self.send(step, resource, dry_run=True)

    async def _may_recreate(self, step: Step, resource: Resource, error: ApiError) -> bool:
        """Only when the fault lies in the change and not in the manifest: as a new object, the
        server would take it."""
        forced = self._options.force or self._either_told(step, "force", "enabled")
        invalid = error.status == HTTPStatus.UNPROCESSABLE_ENTITY or "immutable" in error.message
        if not (step.live and forced and invalid) or self._options.keep(step.ref):
            return False
        path = collection_of(resource, step.ref.namespace)
        try:
            await self._client.request("POST", path, query={"dryRun": "All"}, body=step.desired)
        except ApiError as as_new:
            # These checks come after validation, and the object itself is what is in the way.
            over_quota = as_new.forbidden and "exceeded quota" in as_new.message
            if not (as_new.conflict or over_quota or _collides_only_with(step.live, as_new)):
                raise as_new from None
        if self._target.guarded_as and is_guarded(step.ref):
            raise ObjectError(step.ref, not_replaced(step.ref))
        return True

    async def _schemas(self, resource: Resource) -> Schemas:
        cluster = self._target.cluster
        known = _schemas.setdefault(cluster, {})
        fetched_at, schemas = known.get(resource.api_version, (0.0, None))
        if schemas is None or time.monotonic() - fetched_at > SCHEMA_SECONDS:
            document = await cluster.discovery.openapi(resource)
            schemas = await asyncio.to_thread(Schemas.from_openapi, document)
            known[resource.api_version] = (time.monotonic(), schemas)
        return schemas


def _collides_only_with(live: Json, error: ApiError) -> bool:
    """A Service's fixed port or address is taken by the very object that is to go."""
    if live["kind"] != "Service":
        return False
    spec = live.get("spec") or {}
    held = [*spec.get("clusterIPs", ()), *(each.get("nodePort") for each in spec.get("ports", ()))]
    causes = [each.get("message", "") for each in error.details.get("causes") or ()]
    return bool(causes) and all(
        "already allocated" in cause and any(str(value) in cause for value in held if value)
        for cause in causes
    )
