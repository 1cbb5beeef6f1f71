"""`trimtab reconcile`: ask for a pass now, and report its result."""

import asyncio
from datetime import UTC, datetime

import click

from trimtab.api.kustomizations import KUSTOMIZATION, source_of
from trimtab.api.meta import REQUESTED_AT, Json, Key, Resource, annotations_of, is_suspended
from trimtab.api.sources import ARTIFACT_SOURCES
from trimtab.cli.objects import FIELD_MANAGER, await_result, fail, parse_kind, require, spelling
from trimtab.cli.options import cluster_options, namespace_option, timeout_option
from trimtab.kube.client import Client
from trimtab.kube.config import load_config
from trimtab.problem import Problem


@click.command()
@click.argument("words", nargs=-1, metavar="KIND NAME")
@cluster_options
@namespace_option
@timeout_option
@click.option("--with-source", is_flag=True, help="Fetch a Kustomization's source first.")
def reconcile(
    words: tuple[str, ...],
    kubeconfig: str | None,
    context: str | None,
    namespace: str,
    timeout: float,
    with_source: bool,
) -> None:
    """Reconcile an object now, and wait for the result.

    KIND is `kustomization` or `source git`.
    """
    resource, names = parse_kind(words)
    if len(names) != 1:
        raise click.UsageError("give one name")

    async def work() -> None:
        async with Client(load_config(kubeconfig, context)) as client:
            obj = await _active(client, resource, Key(namespace, names[0]))
            if with_source and resource == KUSTOMIZATION:
                source = source_of(obj)
                await _active(client, ARTIFACT_SOURCES[source.kind], source.key)
                await _request(client, ARTIFACT_SOURCES[source.kind], source.key, timeout)
            await _request(client, resource, Key.of(obj), timeout)

    asyncio.run(work())


async def _active(client: Client, resource: Resource, key: Key) -> Json:
    (obj,) = await require(client, resource, key.namespace, [key.name])
    if is_suspended(obj):
        fix = f"run `trimtab resume {spelling(resource)} {key.name} -n {key.namespace}`"
        fail(Problem("object-suspended", "resource is suspended", fix, str(resource.ref(key))))
    return obj


async def _request(client: Client, resource: Resource, key: Key, timeout: float) -> None:
    token = datetime.now(UTC).isoformat()
    patch = {"metadata": {"annotations": {REQUESTED_AT: token}}}
    await client.patch(resource, key, patch, FIELD_MANAGER)

    def answered(obj: Json) -> bool:
        # Someone else's later request may have replaced ours, and its answer serves as well.
        handled = (obj.get("status") or {}).get("lastHandledReconcileAt")
        return handled in (token, annotations_of(obj).get(REQUESTED_AT, token))

    if problem := await await_result(client, resource, key, timeout, answered):
        fail(problem)
