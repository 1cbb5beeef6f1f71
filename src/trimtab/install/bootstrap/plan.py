"""All that a bootstrap will do, worked out without changing the branch or the cluster."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from trimtab.api.core import CRD, DEPLOYMENT, SECRET, secret_data
from trimtab.api.installed import NAME
from trimtab.api.kustomizations import KUSTOMIZATION
from trimtab.api.meta import Json, Key, Ref
from trimtab.api.sources import GIT_REPOSITORY
from trimtab.fetch.git.address import Address
from trimtab.formats.loose import text
from trimtab.install import cluster
from trimtab.install.bootstrap import files, guard, lockdown, neighbours
from trimtab.install.bootstrap.access import Origin
from trimtab.install.bootstrap.branch import Tip, require_plain_files
from trimtab.install.bootstrap.files import Draft
from trimtab.install.bootstrap.guard import Sync
from trimtab.install.bootstrap.options import BootstrapOptions
from trimtab.install.bootstrap.rendering import Build, build
from trimtab.install.dashboard import dashboard_in, is_dashboards
from trimtab.install.installation import find_deployments, get_if_served
from trimtab.install.manifests import manifests
from trimtab.install.notices import losses, refuse_unasked
from trimtab.install.options import released_image
from trimtab.install.rollout import image_of
from trimtab.kube.client import Client
from trimtab.problem import Problem, ProblemError
from trimtab.runtime.upstream import Outlook, find_running


@dataclass(frozen=True, slots=True)
class Live:
    """What the cluster has of an earlier bootstrap, or of Flux."""

    sync: Sync
    deployments: list[Json]
    # The names of upstream's components that are at work.
    flux: list[str]


@dataclass(frozen=True, slots=True)
class Plan:
    # As this cluster can take them.
    options: BootstrapOptions
    files: dict[str, bytes]
    build: Build
    # What to apply as the root Kustomization would.
    delivered: list[Json]
    # Parts of the installation that gotk-components.yaml declares, and that the cluster lacks or
    # has from us. The controller skips Flux's CRDs, so nothing else would make them.
    stand_ins: list[Json]
    secret: Key
    warnings: list[Problem]


async def look_at(client: Client, options: BootstrapOptions) -> Live:
    """Also refuses what no repository could mend."""
    source, root = [
        await get_if_served(client, each, options.key) for each in (GIT_REPOSITORY, KUSTOMIZATION)
    ]
    deployments = await find_deployments(client, options.key.namespace)
    sync = Sync(source, root)
    _refuse(guard.stopped(sync))
    if not options.force:
        _refuse(guard.other_manager(*sync, *deployments))
        if not deployments:
            _refuse(guard.other_namespace(await find_deployments(client)))
    flux = await find_running(client, Outlook(options.key.namespace))
    return Live(sync, deployments, sorted(flux))


def refuse_a_move(live: Live, wanted: Sync, options: BootstrapOptions, alias: Address) -> None:
    _refuse(guard.other_path(live.sync, wanted))
    if not options.force:
        _refuse(guard.other_source(live.sync, wanted, alias))


async def read_secret(client: Client, key: Key) -> dict[str, bytes]:
    return secret_data(await client.get(SECRET, key) or {})


async def make_plan(
    client: Client, options: BootstrapOptions, origin: Origin, live: Live, tip: Tip
) -> Plan:
    draft, folder = Draft(tip.contents), options.folder
    in_git = list(files.committed(draft, folder))
    committed = _deployments(in_git)
    # The running one may come from a patch, and must not find its way into the file.
    image = options.install.image or released_image() or (committed and image_of(committed[0]))
    install, warnings = await cluster.fitted(client, replace(options.install, image=image or ""))
    options, objects = replace(options, install=install), manifests(install)

    files.write_listing(draft, folder)
    by_flux, foreign = files.declared_by_flux(draft, folder), await cluster.foreign(client, objects)
    # While Flux runs it needs its Service and its accounts, and would apply ours over them.
    left_out = by_flux | {ref for ref in foreign if live.flux or ref.kind == CRD.kind}
    files.write_components(draft, folder, objects, left_out)
    secret = Key(options.key.namespace, files.secret_name(draft, options))
    has_secret = origin.needs_secret or await client.get(SECRET, secret)
    files.write_sync(draft, options, str(origin.sync), secret.name if has_secret else "")
    require_plain_files(tip, draft.changes)

    # Before the build, which would only tell of objects that it gets twice.
    _refuse(neighbours.disturbed(draft, options))
    built = await build(draft, options)
    wanted = _deployments(built.objects.values())
    if lockdown.needs_account(built.sync.root, (*live.deployments, *wanted)):
        # It is never taken away: when lockdown ends, the old pod still has to apply that commit.
        files.give_account(draft, options, NAME)
        built = await build(draft, options)
    refuse_a_move(live, built.sync, options, origin.push)
    _refuse(guard.misses_the_commit(built.sync, options, is_new=bool(draft.changes)))

    # A cluster that is made anew has the protections of the one before it to lose.
    before = live.deployments or committed
    if not before:
        _refuse(lockdown.left_with_flux(draft, options, wanted))
    # Only the patched Deployments tell what goes off.
    unpatched = set(losses(live.deployments, _deployments(objects)))
    warnings = [*(each for each in warnings if each not in unpatched), *losses(before, wanted)]
    refuse_unasked(warnings, before, install, dashboard_in(in_git))
    ours = {Ref.of(obj) for obj in (*objects, *filter(None, built.sync))} - left_out
    return Plan(
        options,
        draft.changes,
        built,
        built.essentials(ours, by_flux),
        [obj for obj in objects if Ref.of(obj) in by_flux - foreign],
        secret._replace(name=text(built.sync.source, "spec.secretRef.name") or secret.name),
        warnings,
    )


def _refuse(problem: Problem | None) -> None:
    if problem:
        raise ProblemError(problem)


def _deployments(objects: Iterable[Json]) -> list[Json]:
    """Our controllers', with the main one first."""
    ours = (
        obj
        for obj in objects
        if obj["kind"] == DEPLOYMENT.kind and Key.of(obj).name.partition("-")[0] == NAME
    )
    return sorted((each for each in ours if not is_dashboards(each)), key=Key.of)
