"""`trimtab install`: put Trimtab on a cluster, or change how it runs there."""

import asyncio

import click

from trimtab.api.core import CRD, POD
from trimtab.api.crds import crd_of
from trimtab.api.installed import SELECTOR
from trimtab.api.meta import Key
from trimtab.api.served import SERVED_KINDS
from trimtab.apply.changes import Action
from trimtab.cli.installing import install_options
from trimtab.cli.options import cluster_options, timeout_option
from trimtab.cli.output import print_problem
from trimtab.cli.progress import waiting
from trimtab.formats import yaml
from trimtab.formats.terminal import safe
from trimtab.install import cluster
from trimtab.install.crds import Result, install_crds
from trimtab.install.dashboard import dashboard_in, directions, find_dashboard
from trimtab.install.installation import find_deployments, find_keeper
from trimtab.install.manifests import components, deployments_of, manifests
from trimtab.install.notices import refuse_unasked
from trimtab.install.options import InstallOptions, released_image
from trimtab.install.preflight import refuse_a_conflict, refuse_unfit_cluster
from trimtab.install.rollout import are_simulated
from trimtab.install.settings import differences, options_in
from trimtab.kube.client import Client
from trimtab.kube.config import load_config
from trimtab.kube.errors import ApiError
from trimtab.problem import Problem, ProblemError
from trimtab.runtime.upstream import Outlook, find_running

_EXPORT_HEADER = """\
# Applying this replaces the CRDs of a Flux; `trimtab install` does not.
# Deleting it can take every workload along; `trimtab uninstall` leaves them running.
"""


@click.command()
@cluster_options
@install_options
@timeout_option
@click.option("--crds-only", is_flag=True, help="Only the CRDs, for `trimtab run`.")
@click.option("--export", is_flag=True, help="Print the manifests, and change nothing.")
@click.option(
    "--force",
    is_flag=True,
    help="Even if another manages it, it is a second one, or deletions wait.",
)
def install(
    kubeconfig: str | None,
    context: str | None,
    options: InstallOptions,
    timeout: float,
    crds_only: bool,
    export: bool,
    force: bool,
) -> None:
    """Install or upgrade Trimtab, and wait until it is Ready. What is Flux's is left alone.

    The flags describe the whole installation: what a later run leaves out goes back to its default.
    Lockdown and the prune guard go off only with --no-multitenant and --no-prune-guard.
    """
    if crds_only and options != InstallOptions(options.namespace):
        raise click.UsageError("--crds-only installs no controller, so it takes no flag for one")
    if export:
        _export(options, crds_only)
        return

    async def work() -> int:
        async with Client(load_config(kubeconfig, context)) as client:
            if crds_only:
                await _install_crds(client)
                return 0
            await refuse_unfit_cluster(client)
            if not force:
                await refuse_a_conflict(client, options)
            return await _install(client, options, timeout)

    raise SystemExit(asyncio.run(work()))


def _export(options: InstallOptions, crds_only: bool) -> None:
    if crds_only:
        click.echo(yaml.dump_all(map(crd_of, SERVED_KINDS)), nl=False)
        return
    if not (options.image or released_image()):
        print_problem(cluster.unpublished_image())
    if options.ha and options.service_monitor:
        note = "The ServiceMonitor needs Prometheus Operator; --no-service-monitor leaves it out."
        click.echo(note, err=True)
    if options.dashboard:
        click.echo("\n".join(directions(options.namespace)), err=True)
    click.echo(_EXPORT_HEADER + yaml.dump_all(manifests(options)), nl=False)


async def _install_crds(client: Client) -> None:
    keepers = set()
    for name, result in (await install_crds(client)).items():
        click.echo(f"CustomResourceDefinition/{name} {result}")
        live = await client.get(CRD, Key("", name)) if result is Result.UPGRADED else None
        if live and (keeper := await find_keeper(client, live)) and not keeper.is_helm:
            keepers.add(str(keeper))
    for each in sorted(keepers):
        cause, fix = f"the {each} delivers the CRDs too, and may undo this", "upgrade Trimtab there"
        print_problem(Problem("install-managed-elsewhere", cause, fix, severity="warning"))


async def _install(client: Client, options: InstallOptions, timeout: float) -> int:
    options, warnings = await cluster.fitted(client, options)
    live = await find_deployments(client, options.namespace)
    dashboard = await find_dashboard(client, options.namespace)
    refuse_unasked(warnings, live, options, dashboard)
    for warning in warnings:
        print_problem(warning)
    if live:
        wanted = options_in(deployments_of(options), dashboard_in(components(options)))
        for difference in differences(options_in(live, dashboard), wanted):
            click.echo(safe(f"Change: {difference}"))
    with waiting(f"Installing Trimtab in {options.namespace}") as tell:
        for change in await cluster.install(client, options, tell):
            is_foreign = change.action is Action.SKIPPED
            click.echo(f"{change.ref} {Result.FOREIGN if is_foreign else change.action}")
        try:
            await cluster.await_ready(client, options, timeout, tell)
        except ApiError:
            raise
        except ProblemError as error:
            print_problem(error.problem)
            return 1
    click.echo(f"Trimtab is Ready in {options.namespace}, with the image {options.image}")
    if options.dashboard:
        click.echo("\n".join(directions(options.namespace)))
    if are_simulated(await client.list(POD, options.namespace, SELECTOR)):
        click.echo("Pods are simulated here, so nothing reconciles until you start `trimtab run`")
    if running := await find_running(client, Outlook(options.namespace)):
        names = ", ".join(sorted(running))
        click.echo(f"It leaves their work to {names}. `trimtab check --takeover` is the next step")
    return 0
