"""`trimtab reconcile` for add-ons. Their status cannot answer a request, so nothing is awaited."""

import asyncio
from collections.abc import Sequence

import click

from trimtab.api.addons.clusters import is_paused
from trimtab.api.meta import Key, Ref, Resource
from trimtab.cli.objects import fail, list_objects, say_nothing_found
from trimtab.diagnosis.fleet.cells import pause_of
from trimtab.kube.client import Client
from trimtab.kube.discovery import Discovery
from trimtab.operate.requests import request_pass
from trimtab.problem import Problem


async def reconcile_addons(
    client: Client, kind: Resource, names: Sequence[str], namespace: str, selector: str
) -> None:
    served = await Discovery(client).find_any(kind.group, kind.kind, kind.version) or kind
    listed = await list_objects(client, served, namespace, selector)
    found = [each for each in listed if not names or Key.of(each).name in names]
    if names and not found:
        cause = f"{kind.kind} '{names[0]}' not found in namespace {namespace}"
        fail(Problem("object-not-found", cause, "see what there is with `trimtab fleet -A`"))
    if not found:
        say_nothing_found(namespace)
        return
    for obj in filter(is_paused, found):
        if names:
            fail(pause_of(obj))
        click.echo(f"{Ref.of(obj)}: paused, so passed over")
    keys = [Key.of(each) for each in found if not is_paused(each)]
    await asyncio.gather(*(request_pass(client, served, key) for key in keys))
    for key in keys:
        click.echo(f"{kind.ref(key)}: asked for a pass")
    scope = f"-n {namespace}" if namespace else "-A"
    click.echo(f"`trimtab fleet {scope}` shows the result.", err=True)
