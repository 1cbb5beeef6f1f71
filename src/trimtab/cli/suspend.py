"""`trimtab suspend`: stop reconciling, and leave everything as it is."""

import asyncio

import click

from trimtab.api.meta import Key
from trimtab.cli.objects import FIELD_MANAGER, chosen
from trimtab.cli.options import cluster_options, namespace_option, unused_timeout_option
from trimtab.kube.client import Client
from trimtab.kube.config import load_config


@click.command()
@click.argument("words", nargs=-1, metavar="KIND [NAME]...")
@cluster_options
@namespace_option
@unused_timeout_option
@click.option("--all", "everything", is_flag=True, help="All of that kind in the namespace.")
def suspend(
    words: tuple[str, ...],
    kubeconfig: str | None,
    context: str | None,
    namespace: str,
    everything: bool,
) -> None:
    """Stop reconciling objects.

    KIND is `kustomization` or `source git`.
    """

    async def work() -> None:
        async with Client(load_config(kubeconfig, context)) as client:
            resource, objects = await chosen(client, words, namespace, everything)
            for key in map(Key.of, objects):
                await client.patch(resource, key, {"spec": {"suspend": True}}, FIELD_MANAGER)
                click.echo(f"{resource.ref(key)}: suspended")

    asyncio.run(work())
