"""`trimtab sandbox`: the local control plane alone."""

import asyncio
import shlex
from pathlib import Path

import click

from trimtab.cli.progress import waiting
from trimtab.sandbox import detached
from trimtab.sandbox.folder import Folder
from trimtab.sandbox.workloads import parse_workloads

_directory = click.option(
    "--dir",
    "directory",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for the kubeconfig and the cluster's data.",
)
workload_option = click.option(
    "--workload",
    "workloads",
    multiple=True,
    metavar="[NAMESPACE/]NAME",
    help="Add a workload cluster, with its Cluster and kubeconfig Secret. Repeatable.",
)


@click.group()
def sandbox() -> None:
    """Run a local Kubernetes API, without Docker. Its pods are simulated."""


@sandbox.command()
@_directory
@workload_option
def start(directory: Path, workloads: tuple[str, ...]) -> None:
    """Start a sandbox in the background, with the data and the workloads it had before."""
    folder, asked = Folder(directory.expanduser()), parse_workloads(workloads)
    asyncio.run(detached.fetch_programs(folder))
    with waiting("Starting the sandbox") as tell:
        is_new = asyncio.run(detached.start(folder, asked, tell))
    state = "is ready" if is_new else "is already running"
    # Only the export line goes to stdout, for `eval "$(trimtab sandbox start ...)"`.
    click.echo(f"The sandbox in {folder.directory} {state}.", err=True)
    for each in folder.read_workloads():
        kubeconfig = folder.workload(each.name).kubeconfig
        click.echo(f"The kubeconfig of Cluster {each} is {kubeconfig}", err=True)
    click.echo("Pods are simulated: they turn Ready, but no container runs.", err=True)
    click.echo(f"export KUBECONFIG={shlex.quote(str(folder.kubeconfig))}")


@sandbox.command()
@_directory
def stop(directory: Path) -> None:
    """Stop a sandbox, and keep its data."""
    folder = Folder(directory.expanduser())
    with waiting("Stopping the sandbox"):
        was_running = asyncio.run(detached.stop(folder))
    if was_running:
        click.echo(f"The sandbox in {folder.directory} is stopped. Its data is kept.")
    else:
        click.echo(f"No sandbox is running in {folder.directory}.")
