"""`trimtab run`: the control plane, in a pod or beside a kubeconfig."""

import asyncio
import gc
import hashlib
import os
import signal
import sys
from contextlib import suppress
from importlib import metadata
from pathlib import Path

import click

from trimtab.api.meta import DEFAULT_NAMESPACE
from trimtab.cli.options import address, cluster_options, duration, size
from trimtab.controllers.kustomizations.settings import KustomizationSettings
from trimtab.controllers.managed.settings import ManagedSettings
from trimtab.controllers.notifications.settings import NotificationSettings
from trimtab.controllers.releases.settings import ReleaseSettings
from trimtab.controllers.rollouts.settings import RolloutSettings
from trimtab.engine.replica import Replica
from trimtab.engine.settings import FAMILIES, Address, Settings
from trimtab.fetch.settings import SourceSettings
from trimtab.kube.client import Client
from trimtab.kube.config import ClusterConfig, load_config, pod_namespace
from trimtab.runtime import log
from trimtab.runtime.targets import TargetSettings
from trimtab.tools import binaries, process
from trimtab.tools.paths import cache_dir

_CONTROLLERS = {
    **{family: family for family in FAMILIES},
    **{component: family for family, each in FAMILIES.items() for component in each},
    "source": "sources",
    "kustomize": "kustomizations",
    "helm": "releases",
    "notification": "notifications",
}


def _controllers(_: click.Context, __: click.Parameter, text: str) -> frozenset[str]:
    try:
        return frozenset(_CONTROLLERS[name.strip()] for name in text.split(","))
    except KeyError as unknown:
        raise click.BadParameter(f"{unknown} is none of: {', '.join(FAMILIES)}") from None


def _advertised(_: click.Context, __: click.Parameter, text: str) -> str:
    """`$(POD_IP):9090` has no brackets, though the address may be IPv6."""
    host, _colon, port = text.rpartition(":")
    return f"[{host}]:{port}" if ":" in host and "[" not in host else text


def _url(_: click.Context, __: click.Parameter, text: str) -> str:
    if text and not text.startswith(("http://", "https://")):
        raise click.BadParameter("write a URL, such as http://notification-controller.flux-system/")
    return text


def _flag(name: str, help_: str, *, default: bool | None = False) -> click.Option:
    """Also takes a value, since manifests written for Flux say `--flag=true`."""
    return click.Option(
        name.split(),
        type=bool,
        is_flag=False,
        flag_value=True,
        default=default,
        metavar="",
        help=help_,
    )


@click.command(
    context_settings={"show_default": True},
    params=[
        _flag("--multitenant", "The next three at once, with the account `default`."),
        _flag("--no-cross-namespace-refs", "Refuse a source in another namespace."),
        _flag("--no-remote-bases", "Refuse Kustomize bases from outside the artifact."),
        click.Option(
            ["--default-service-account"],
            default="",
            metavar="NAME",
            help="The account to act as for an object that names none.",
        ),
        _flag("--insecure-kubeconfig-tls", "Let a remote kubeconfig skip the TLS check."),
        _flag("--prune-guard", "Hold the deletion of Namespaces, claims and CRDs until approved."),
        _flag(
            "--leader-elect --enable-leader-election",
            "Do nothing without the Lease; =false takes none. By default it is used if possible.",
            default=None,
        ),
        _flag("--stand-down", "Leave their kinds to Flux's running controllers.", default=True),
    ],
)
@cluster_options
@click.option("--controllers", default=",".join(FAMILIES), callback=_controllers)
@click.option("--cache-dir", "cache", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--listen",
    default="127.0.0.1:9090",
    metavar="HOST:PORT",
    callback=address,
    help="For artifacts, probes and metrics.",
)
@click.option(
    "--metrics-listen", metavar="HOST:PORT", callback=address, help="For probes and metrics alone."
)
@click.option(
    "--receiver-listen", metavar="HOST:PORT", callback=address, help="For Receivers' webhooks."
)
@click.option(
    "--storage-adv-addr",
    default="",
    metavar="HOST:PORT",
    callback=_advertised,
    help="For artifact URLs.",
)
@click.option(
    "--events-addr",
    default="",
    metavar="URL",
    callback=_url,
    help="Flux's notification-controller, to send alerts in our place.",
)
@click.option(
    "--watch-label-selector", default="", metavar="SELECTOR", help="This shard's objects."
)
@click.option(
    "--drift",
    type=click.Choice(["watch", "interval"]),
    default="watch",
    help="Repair drift at once, or only at each interval.",
)
@click.option(
    "--override-manager", multiple=True, metavar="NAME", help="A field manager to take over."
)
@click.option("--sops-age-secret", default="", metavar="NAME", help="Age keys for all namespaces.")
@click.option(
    "--max-repository-size",
    type=size,
    default=f"{SourceSettings().max_bytes >> 20}Mi",
    help="For a download, and again for its files.",
)
@click.option(
    "--rollouts-instance-id",
    default="",
    metavar="ID",
    help="Take only the Rollouts with this controller-instance-id label, and not those without.",
)
@click.option(
    "--managed-poll",
    type=duration,
    default="10m",
    help="How often each managed resource is compared with its external object.",
)
@click.option("--log-level", type=click.Choice(["debug", "info", "error"]), default="info")
def run(
    multitenant: bool,
    no_cross_namespace_refs: bool,
    no_remote_bases: bool,
    default_service_account: str,
    insecure_kubeconfig_tls: bool,
    prune_guard: bool,
    leader_elect: bool | None,
    stand_down: bool,
    kubeconfig: str | None,
    context: str | None,
    controllers: frozenset[str],
    cache: Path | None,
    listen: Address,
    metrics_listen: Address | None,
    receiver_listen: Address | None,
    storage_adv_addr: str,
    events_addr: str,
    watch_label_selector: str,
    drift: str,
    override_manager: tuple[str, ...],
    sops_age_secret: str,
    max_repository_size: int,
    rollouts_instance_id: str,
    managed_poll: float,
    log_level: str,
) -> None:
    """Run the controllers until stopped. Logs are JSON, on stderr."""
    config = load_config(kubeconfig, context)
    cluster_id = hashlib.sha256(config.server.encode()).hexdigest()[:12]
    own_namespace = os.environ.get("RUNTIME_NAMESPACE") or pod_namespace() or DEFAULT_NAMESPACE
    tenants_apart = no_cross_namespace_refs or multitenant
    settings = Settings(
        cache_dir=cache or cache_dir() / "artifacts" / cluster_id,
        controllers=controllers,
        listen=listen,
        metrics_listen=metrics_listen,
        receiver_listen=receiver_listen,
        advertise=storage_adv_addr,
        shard=watch_label_selector,
        prune_guard=prune_guard,
        sources=SourceSettings(
            max_bytes=max_repository_size,
            no_cross_namespace_refs=tenants_apart,
        ),
        kustomizations=KustomizationSettings(
            own_namespace=own_namespace,
            no_cross_namespace_refs=tenants_apart,
            no_remote_bases=no_remote_bases or multitenant,
            watch_drift=drift == "watch",
            override_managers=override_manager,
            sops_age_secret=sops_age_secret,
        ),
        releases=ReleaseSettings(own_namespace, tenants_apart, watch_drift=drift == "watch"),
        notifications=NotificationSettings(
            no_cross_namespace_refs=tenants_apart, events_address=events_addr
        ),
        rollouts=RolloutSettings(rollouts_instance_id, tenants_apart),
        managed=ManagedSettings(managed_poll, tenants_apart),
        targets=TargetSettings(
            default_service_account=default_service_account or ("default" if multitenant else ""),
            insecure_kubeconfig_tls=insecure_kubeconfig_tls,
        ),
    )
    log.configure(sys.stderr, log_level)
    binaries.settings.announce = log.info
    # What the imports have made lives for ever, so the collector need not look at it again.
    gc.freeze()
    asyncio.run(_serve(config, settings, leader_elect=leader_elect, stand_down=stand_down))


async def _serve(
    config: ClusterConfig, settings: Settings, *, leader_elect: bool | None, stand_down: bool
) -> None:
    async def start_and_run(client: Client) -> None:
        version = await client.request("GET", "/version")
        if "kustomizations" in settings.controllers:
            await binaries.ensure("kustomize")
        replica = Replica(client, settings, stands_down=stand_down)
        log.info(
            "starting",
            version=metadata.version("trimtab"),
            server=config.server,
            kubernetes=version.get("gitVersion"),
            confined=process.can_confine(),
        )
        if leader_elect is False:
            await replica.run_unelected()
        else:
            await replica.run(needs_lease=bool(leader_elect))

    async with Client(config) as client:
        engine = asyncio.create_task(start_and_run(client))
        for each in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(each, engine.cancel)
        with suppress(asyncio.CancelledError):
            await engine
        log.info("stopped")
