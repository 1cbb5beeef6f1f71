"""`trimtab resume`: reconcile suspended objects again, and report the result."""

import asyncio

import click

from trimtab.api.meta import Key
from trimtab.cli.objects import FIELD_MANAGER, NOT_READY, await_result, chosen
from trimtab.cli.options import cluster_options, namespace_option, timeout_option
from trimtab.cli.output import print_problem
from trimtab.kube.client import Client
from trimtab.kube.config import load_config


@click.command()
@click.argument("words", nargs=-1, metavar="KIND [NAME]...")
@cluster_options
@namespace_option
@timeout_option
@click.option("--all", "everything", is_flag=True, help="All of that kind in the namespace.")
@click.option("--wait/--no-wait", default=None, help="Default: wait, unless there are several.")
def resume(
    words: tuple[str, ...],
    kubeconfig: str | None,
    context: str | None,
    namespace: str,
    timeout: float,
    everything: bool,
    wait: bool | None,
) -> None:
    """Reconcile suspended objects again.

    KIND is `kustomization` or `source git`.
    """

    async def work() -> None:
        async with Client(load_config(kubeconfig, context)) as client:
            resource, objects = await chosen(client, words, namespace, everything)
            keys = list(map(Key.of, objects))
            for key in keys:
                await client.patch(resource, key, {"spec": {"suspend": None}}, FIELD_MANAGER)
                click.echo(f"{resource.ref(key)}: resumed")
            if wait or (wait is None and len(keys) == 1 and not everything):
                waits = (await_result(client, resource, k, timeout, lambda _: True) for k in keys)
                if problems := list(filter(None, await asyncio.gather(*waits))):
                    for problem in problems:
                        print_problem(problem)
                    raise click.exceptions.Exit(NOT_READY)

    asyncio.run(work())
