"""`trimtab ui`: serve the dashboard."""

import asyncio
import signal
import socket
import sys

import click

from trimtab.cli.options import address, cluster_options
from trimtab.formats.address import is_loopback
from trimtab.kube.client import Client
from trimtab.kube.config import ClusterConfig, load_config
from trimtab.runtime import log
from trimtab.web.dashboard.app import PORT, Dashboard
from trimtab.web.dashboard.viewers import Owner, Visitors
from trimtab.web.server import listen


@click.command()
@cluster_options
@click.option(
    "-n", "--namespace", default="", help="Where to look, if you may not list everywhere."
)
@click.option(
    "--listen",
    "where",
    default=f"127.0.0.1:{PORT}",
    show_default=True,
    metavar="HOST:PORT",
    callback=address,
    help="Loopback, unless viewers sign in.",
)
@click.option(
    "--read-only/--allow-actions",
    default=None,
    help="Refuse every action. That is the default with --sign-in.",
)
@click.option("--sign-in", is_flag=True, help="Each viewer brings a Kubernetes token.")
@click.option(
    "--allow-host", multiple=True, metavar="NAME", help="A name under which a proxy serves it."
)
def ui(
    kubeconfig: str | None,
    context: str | None,
    namespace: str,
    where: tuple[str, int],
    read_only: bool | None,
    sign_in: bool,
    allow_host: tuple[str, ...],
) -> None:
    """Serve the dashboard until stopped, and print its address.

    It shows and does what your kubeconfig may, for whoever has that address.
    """
    if not (sign_in or is_loopback(where[0])):
        raise click.UsageError("with your own credentials it stays on loopback: pass --sign-in")
    config = load_config(kubeconfig, context)
    log.configure(sys.stderr, "info" if sign_in else "error")
    viewers = Visitors(config) if sign_in else Owner(config, namespace)
    dashboard = Dashboard(viewers, sign_in if read_only is None else read_only, allow_host)
    with listen(*where, "--listen") as listener:
        asyncio.run(_serve(dashboard, listener, None if sign_in else config))


async def _serve(dashboard: Dashboard, listener: socket.socket, own: ClusterConfig | None) -> None:
    if own:
        # A wrong kubeconfig is better told here than in the browser.
        async with Client(own) as client:
            await client.request("GET", "/api")
    stop = asyncio.Event()
    for each in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(each, stop.set)
    async with dashboard.serving(listener) as url:
        click.echo(url)
        await stop.wait()
