"""`trimtab install`: put Trimtab's CRDs on a cluster."""

import asyncio

import click

from trimtab.api.served import SERVED_KINDS
from trimtab.cli.options import cluster_options
from trimtab.formats import yaml
from trimtab.install.crds import crd_of, install_crds
from trimtab.kube.client import Client
from trimtab.kube.config import load_config


@click.command()
@cluster_options
@click.option("--crds-only", is_flag=True, help="Only the CRDs, for `trimtab run`.")
@click.option("--export", is_flag=True, help="Print the manifests, and change nothing.")
def install(kubeconfig: str | None, context: str | None, crds_only: bool, export: bool) -> None:
    """Create the CRDs that are missing, and upgrade Trimtab's own. Others' are left alone."""
    if not crds_only:
        raise click.UsageError(
            "this version installs only CRDs: pass --crds-only, then start `trimtab run`"
        )
    if export:
        click.echo(yaml.dump_all([crd_of(kind) for kind in SERVED_KINDS]), nl=False)
        return

    async def work() -> None:
        async with Client(load_config(kubeconfig, context)) as client:
            for name, result in (await install_crds(client)).items():
                click.echo(f"CustomResourceDefinition/{name} {result}")

    asyncio.run(work())
