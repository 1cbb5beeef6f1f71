"""What a takeover changes, in order: nothing is stopped before all that could start it again."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from trimtab.api import kustomizations
from trimtab.api.core import (
    CLAIM,
    CLUSTER_ROLE,
    CLUSTER_ROLE_BINDING,
    CRD,
    DEPLOYMENT,
    NAMESPACE,
    NETWORK_POLICY,
    RBAC_GROUP,
    SERVICE,
    SERVICE_ACCOUNT,
)
from trimtab.api.leases import LABELS
from trimtab.api.meta import OPERATOR_RECONCILE, Json, Key, Ref, Resource, annotations_of
from trimtab.api.releases import HELM_RELEASE
from trimtab.api.resourcesets import OWNER_GROUP, RESOURCE_SET
from trimtab.api.upstream import is_upstreams
from trimtab.apply.owner import labelled_owner
from trimtab.formats.loose import field
from trimtab.install.takeover.record import (
    DISABLED,
    KUSTOMIZE_PRUNE,
    KUSTOMIZE_RECONCILE,
    Values,
    missing,
)
from trimtab.install.takeover.survey import Survey
from trimtab.install.takeover.upstream import (
    FLUX_INSTANCE,
    HELM,
    KUSTOMIZE,
    NOTIFICATION,
    OPERATOR,
    SOURCE,
    WATCHER,
    pod_labels_of,
)
from trimtab.kube.client import Client

# What an installation of Flux or of its operator is made of.
PARTS = (
    CRD,
    NAMESPACE,
    DEPLOYMENT,
    SERVICE,
    SERVICE_ACCOUNT,
    CLUSTER_ROLE,
    CLUSTER_ROLE_BINDING,
    Resource(RBAC_GROUP, "v1", "Role", "roles"),
    Resource(RBAC_GROUP, "v1", "RoleBinding", "rolebindings"),
    NETWORK_POLICY,
    Resource("", "v1", "ResourceQuota", "resourcequotas"),
    CLAIM,
)
CHANGED_KINDS = {
    (each.group, each.kind): each for each in (*PARTS, FLUX_INSTANCE, HELM_RELEASE, RESOURCE_SET)
}

# Those that apply go first, and those that others read from or report to go last.
_STOP_ORDER = ((OPERATOR,), (KUSTOMIZE,), (HELM, WATCHER), (SOURCE, NOTIFICATION))


class Edit(NamedTuple):
    obj: Json
    values: Values

    @property
    def is_due(self) -> bool:
        return bool(missing(self.obj, self.values))


@dataclass(frozen=True, slots=True)
class Stage:
    verb: str
    edits: list[Edit]

    @property
    def due(self) -> list[Ref]:
        return [Ref.of(edit.obj) for edit in self.edits if edit.is_due]

    @property
    def stops(self) -> bool:
        return any("replicas" in edit.values for edit in self.edits)


async def find_parts(client: Client, survey: Survey) -> list[Json]:
    """Image automation's are among them, and the accounts that Kustomizations act as."""
    homes = {"", *(each.ref.namespace for each in survey.controllers)}
    found: dict[Ref, Json] = {}
    for resource in PARTS:
        labelled = await client.list(resource, selector="app.kubernetes.io/part-of=flux")
        operators = await client.list(resource, selector=f"app.kubernetes.io/name={OPERATOR}")
        for obj in (*filter(is_upstreams, labelled), *operators):
            if Key.of(obj).namespace in homes:
                found[Ref.of(obj)] = obj
    return list(found.values())


def plan(survey: Survey, parts: list[Json]) -> list[Stage]:
    stops = [
        [_held(each.deployment, {"replicas": 0}) for each in survey.of(*components)]
        for components in _STOP_ORDER
    ]
    redirects = [_held(each, {"selector": LABELS}) for each in hook_services(survey)]
    pauses = pauses_in(survey)
    changed = [edit.obj for edits in (pauses, *stops, redirects) for edit in edits]
    needed = {Ref.of(obj): obj for obj in (*parts, *changed)}.values()
    shields = [Edit(obj, {KUSTOMIZE_PRUNE: DISABLED}) for obj in needed if _is_from_git(obj)]
    stages = [
        Stage("protect from pruning", shields),
        Stage("pause", pauses),
        # Trimtab answers webhooks and events even while it stands down, so none is lost.
        Stage("point at Trimtab", redirects),
        *(Stage("stop", edits) for edits in stops),
    ]
    return [stage for stage in stages if stage.edits]


def pauses_in(survey: Survey) -> list[Edit]:
    """All that would start a controller again, each before whatever it delivers."""
    edits: dict[Ref, Edit] = {}
    pending = [each.deployment for each in survey.controllers]
    if survey.controllers:
        for instance in survey.instances:
            edits[Ref.of(instance)] = _paused(instance)
        pending += filter(_declares_reconcile, survey.instances)
    for obj in pending:
        for unit in deliverers(survey, obj):
            if Ref.of(unit) not in edits:
                edits[Ref.of(unit)] = _paused(unit)
                if unit["kind"] == HELM_RELEASE.kind or _declares_reconcile(unit):
                    pending.append(unit)
    return list(reversed(edits.values()))


def deliverers(survey: Survey, obj: Json) -> Iterator[Json]:
    """Unlike a Kustomization, these cannot be told to pass over one of their objects."""
    for group, resource in ((HELM_RELEASE.group, HELM_RELEASE), (OWNER_GROUP, RESOURCE_SET)):
        key = labelled_owner(group, obj)
        if key and (unit := survey.objects.get(resource.ref(key))):
            yield unit


def _declares_reconcile(obj: Json) -> bool:
    """Whatever delivers it would then set the annotation back. One that it does not know stays."""
    return OPERATOR_RECONCILE in annotations_of(obj)


def _paused(obj: Json) -> Edit:
    is_release = obj["kind"] == HELM_RELEASE.kind
    return _held(obj, {"suspend": True} if is_release else {OPERATOR_RECONCILE: DISABLED})


def _held(obj: Json, values: Json) -> Edit:
    """The Kustomization that delivers it is told to leave it so, whichever controller runs that."""
    return Edit(obj, values | {KUSTOMIZE_RECONCILE: DISABLED} if _is_from_git(obj) else values)


def _is_from_git(obj: Json) -> bool:
    return labelled_owner(kustomizations.GROUP, obj) is not None


def hook_services(survey: Survey) -> list[Json]:
    """Those that lead to notification-controller alone: Flux's two, and any that a user has added
    to expose it. Our pods' ports have the same names and numbers."""
    here = [c for c in (*survey.controllers, *survey.kept) if c.ref.namespace == survey.namespace]

    def reached_by(service: Json) -> set[str]:
        selector = (field(service, "spec.selector") or {}).items()
        return {c.component for c in here if selector <= pod_labels_of(c.deployment).items()}

    return [
        each
        for each in (survey.services if survey.of(NOTIFICATION) else ())
        if field(each, "spec.selector") and reached_by(each) == {NOTIFICATION}
    ]
