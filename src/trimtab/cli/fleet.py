"""`trimtab fleet`: clusters against add-ons, and the causes of what is not ready."""

import asyncio
import json
import shutil

import click

from trimtab.api.meta import Json, Key
from trimtab.cli.fleet_text import as_text
from trimtab.cli.objects import NOT_READY
from trimtab.cli.options import cluster_options, unused_timeout_option
from trimtab.diagnosis.fleet.cells import Cell
from trimtab.diagnosis.fleet.grid import Fleet, fleet_of
from trimtab.diagnosis.fleet.reading import read_fleet, unread_in
from trimtab.diagnosis.scene import EVERYWHERE, Scene
from trimtab.kube.client import Client
from trimtab.kube.config import load_config
from trimtab.problem import problem_json

# Where the output is no terminal.
_SIZE = (120, 24)


@click.command()
@cluster_options
@click.option("-n", "--namespace", help="By default, that of the kubeconfig's context.")
@click.option("-A", "--all-namespaces", is_flag=True)
@click.option("--all", "in_full", is_flag=True, help="Every cluster and cause, however many.")
@click.option("-o", "--output", type=click.Choice(["text", "json"]), default="text")
@unused_timeout_option
def fleet(
    kubeconfig: str | None,
    context: str | None,
    namespace: str | None,
    all_namespaces: bool,
    in_full: bool,
    output: str,
) -> None:
    """Show Cluster API's clusters against their add-ons, with versions and causes.

    It reads only the management cluster, whether Trimtab or Cluster API reconciles the add-ons.
    """
    config = load_config(kubeconfig, context)
    scope = EVERYWHERE if all_namespaces else namespace or config.namespace or "default"

    async def read() -> Scene:
        async with Client(config) as client:
            return await read_fleet(client, scope)

    scene = asyncio.run(read())
    found, unread = fleet_of(scene, scope), unread_in(scene, scope)
    if output == "json":
        click.echo(json.dumps(as_json(found, unread), indent=2))
    else:
        width = shutil.get_terminal_size(_SIZE).columns
        click.echo(as_text(found, scope, unread, width, in_full=in_full))
    if not found.is_well:
        raise click.exceptions.Exit(NOT_READY)


def as_json(found: Fleet, unread: list[str]) -> Json:
    def of_cell(cell: Cell) -> Json:
        applied, total = cell.applied or (None, None)
        return {
            "state": cell.standing.value,
            "current": cell.is_current,
            "version": cell.version or None,
            "revision": cell.revision or None,
            "release": cell.release.name if cell.release else None,
            "applied": applied,
            "resources": total,
            "codes": [each.code for each in cell.problems],
        }

    def of_cluster(key: Key) -> Json:
        columns = (each for each in found.columns if each.addon.namespace == key.namespace)
        cells = {str(e.addon): of_cell(e.cells[key.name]) for e in columns if key.name in e.cells}
        return {"namespace": key.namespace, "name": key.name, "addons": cells}

    return {
        "ready": found.is_well,
        "addons": [
            {"kind": each.addon.kind, **each.addon.key._asdict(), "ready": each.is_well}
            for each in found.columns
        ],
        "clusters": list(map(of_cluster, found.clusters)),
        "causes": [
            problem_json(each.problem)
            | {"addons": list(map(str, each.addons)), "clusters": list(map(str, each.clusters))}
            for each in found.causes()
        ],
        "unread": unread,
    }
