"""Putting an installation on a cluster, or changing it, without touching what is another's."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from trimtab.api.core import CRD, SECRET
from trimtab.api.crds import is_our_crd
from trimtab.api.installed import is_ours, is_shared
from trimtab.api.meta import Json, Key, Ref, Resource
from trimtab.apply import fields
from trimtab.apply.changes import MAX_RACES, Action, Change
from trimtab.install.crds import Result, install_crds
from trimtab.install.dashboard import is_dashboards
from trimtab.install.installation import (
    RESOURCES,
    SERVICE_MONITOR,
    find_components,
    find_deployments,
    get_if_served,
)
from trimtab.install.manifests import components, deployments_of, namespace_of
from trimtab.install.notices import losses
from trimtab.install.options import InstallOptions, local_image, released_image
from trimtab.install.rollout import await_ready, image_of
from trimtab.kube.client import Client
from trimtab.kube.discovery import Discovery
from trimtab.kube.errors import ApiError
from trimtab.problem import Problem, ProblemError

__all__ = ["await_ready", "fitted", "foreign", "install", "unpublished_image"]

# What `install --export | kubectl apply` wrote is ours to change. Later edits by hand are not.
_FROM_EXPORT = fields.Takeover((), exact_managers=("kubectl", "kubectl-client-side-apply"))
_ACTIONS = {
    Result.CREATED: Action.CREATED,
    Result.UPGRADED: Action.CONFIGURED,
    Result.UNCHANGED: Action.UNCHANGED,
    Result.FOREIGN: Action.SKIPPED,
    Result.HELMS: Action.SKIPPED,
}


async def fitted(client: Client, options: InstallOptions) -> tuple[InstallOptions, list[Problem]]:
    """The options as this cluster can take them, and warnings to show before any change."""
    live = await find_deployments(client, options.namespace)
    image = options.image or released_image() or (image_of(live[0]) if live else "")
    warnings = [] if image else [unpublished_image()]
    options = replace(options, image=image or local_image())
    monitor = (SERVICE_MONITOR.api_version, SERVICE_MONITOR.kind)
    if options.ha and options.service_monitor and not await Discovery(client).find(*monitor):
        options = replace(options, service_monitor=False)
        warnings.append(_no_service_monitor())
    secret = Key(options.namespace, options.image_pull_secret)
    if secret.name and not await client.get(SECRET, secret):
        warnings.append(_no_pull_secret(secret))
    return options, [*warnings, *losses(live, deployments_of(options))]


async def foreign(client: Client, objects: Iterable[Json]) -> set[Ref]:
    """Those of `objects` that the cluster has already, as someone else's."""
    found = set()
    for obj in objects:
        ref = Ref.of(obj)
        is_crd = ref.kind == CRD.kind
        live = await get_if_served(client, CRD if is_crd else RESOURCES[ref.kind], ref.key)
        if live and not (is_our_crd(live) if is_crd else is_ours(live) or is_dashboards(live)):
            found.add(ref)
    return found


async def install(
    client: Client, options: InstallOptions, tell: Callable[[str], None]
) -> list[Change]:
    """Takes options that are `fitted`. Removes what earlier ones asked for, and these do not."""
    wanted = [namespace_of(options), *components(options)]
    others = await foreign(client, wanted)
    if taken := sorted(ref for ref in others if not is_shared(ref)):
        raise ProblemError(_name_taken(taken[0]))
    tell("applying the CRDs")
    crds = await install_crds(client)
    changes = [Change(CRD.ref(Key("", name)), _ACTIONS[result]) for name, result in crds.items()]
    tell("applying the components")
    for obj in wanted:
        ref = Ref.of(obj)
        changes.append(Change(ref, Action.SKIPPED if ref in others else await _apply(client, obj)))
    kept = {each.ref for each in changes}
    for live in await find_components(client, options.namespace):
        if (ref := Ref.of(live)) not in kept:
            await client.delete(RESOURCES[ref.kind], ref.key, uid=live["metadata"]["uid"])
            changes.append(Change(ref, Action.DELETED))
    return changes


async def _apply(client: Client, obj: Json) -> Action:
    resource, key = RESOURCES[obj["kind"]], Key.of(obj)
    if live := await _adopted(client, resource, key):
        # An apply that changes nothing would still claim the fields that Git has taken over.
        preview = await client.apply(resource, obj, fields.INSTALLER, dry_run=True)
        if not fields.differs(live, preview):
            return Action.UNCHANGED
    await client.apply(resource, obj, fields.INSTALLER)
    return Action.CONFIGURED if live else Action.CREATED


async def _adopted(client: Client, resource: Resource, key: Key) -> Json | None:
    """The live object as it was, before what kubectl applied to it became ours."""
    races = 0
    while live := await client.get(resource, key):
        try:
            if patch := fields.takeover_patch(live, fields.INSTALLER, _FROM_EXPORT):
                await client.patch(resource, key, patch, fields.INSTALLER)
            return live
        except ApiError as error:
            # A Deployment that rolls out is written all the time.
            races += 1
            if not error.conflict or races == MAX_RACES:
                raise
    return None


def unpublished_image() -> Problem:
    return Problem(
        "image-not-published",
        f"this build of Trimtab has no published image, so the pods will ask for {local_image()}",
        "push one with `make image` in a checkout, and name it in --image",
        severity="warning",
    )


def _no_service_monitor() -> Problem:
    return Problem(
        "service-monitor-left-out",
        "the cluster has no ServiceMonitor CRD, so the ServiceMonitor is left out",
        "run this again once Prometheus Operator is installed, or pass --no-service-monitor",
        severity="warning",
    )


def _no_pull_secret(key: Key) -> Problem:
    return Problem(
        "pull-secret-missing",
        f"the Secret {key} does not exist yet",
        f"create it with `kubectl -n {key.namespace} create secret docker-registry {key.name}`",
        severity="warning",
    )


def _name_taken(ref: Ref) -> Problem:
    return Problem(
        "install-name-taken",
        f"{ref} exists, and lacks the labels of a Trimtab installation",
        "delete it, or install into another namespace with -n",
        object=str(ref),
    )
