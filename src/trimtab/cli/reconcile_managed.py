"""`trimtab reconcile` for managed resources, whose names may stand for several kinds."""

from collections.abc import Sequence

import click

from trimtab.api.managed.policies import is_paused
from trimtab.api.meta import Key, Ref, Resource
from trimtab.cli.objects import NOT_READY, fail
from trimtab.cli.output import print_problem
from trimtab.kube.client import Client
from trimtab.operate.managed import find_all, reconcile_all
from trimtab.problem import Problem


async def reconcile_managed(
    client: Client,
    kinds: Sequence[Resource],
    names: Sequence[str],
    namespace: str,
    selector: str,
    timeout: float,
) -> None:
    found = await find_all(client, kinds, namespace, selector)
    found = [(kind, obj) for kind, obj in found if not names or Key.of(obj).name in names]
    if names and not found:
        cause = f"{kinds[0].kind} '{names[0]}' not found, cluster-scoped or in {namespace}"
        fail(Problem("object-not-found", cause, "see `kubectl get managed -A`"))
    if paused := [Ref.of(obj) for _, obj in found if is_paused(obj)]:
        if names:
            fix = "remove crossplane.io/paused, or give it managementPolicies"
            fail(Problem("object-suspended", "resource is paused", fix, str(paused[0])))
        click.echo("\n".join(f"{ref}: paused, so passed over" for ref in paused))
    results = await reconcile_all(client, [e for e in found if not is_paused(e[1])], timeout)
    for ref, problem in results.items():
        if problem:
            print_problem(problem.about(str(ref)))
        else:
            click.echo(f"{ref}: in sync")
    if any(results.values()):
        raise click.exceptions.Exit(NOT_READY)
