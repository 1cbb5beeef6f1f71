"""`trimtab check`: whether the cluster can take Trimtab, and how the installation is doing."""

import asyncio
import json
import shlex
from collections import Counter
from collections.abc import Iterator

import click

from trimtab.api.meta import Json
from trimtab.cli.options import cluster_options, namespace_option, timeout_option
from trimtab.cli.output import print_problem
from trimtab.formats.terminal import safe
from trimtab.install import findings
from trimtab.install.survey import kubernetes_version, may_install, survey
from trimtab.kube.client import Client
from trimtab.kube.config import load_config
from trimtab.problem import Problem, problem_json

_CRD_OWNERS = {"trimtab": "Trimtab's", "other": "another's", None: "missing"}


@click.command()
@cluster_options
@namespace_option
@timeout_option
@click.option("--pre", is_flag=True, help="Only what an installation needs.")
@click.option("--takeover", is_flag=True, help="List all that this Flux uses and Trimtab lacks.")
@click.option("-o", "--output", type=click.Choice(["text", "json"]), default="text")
def check(
    kubeconfig: str | None,
    context: str | None,
    namespace: str,
    timeout: float,
    pre: bool,
    takeover: bool,
    output: str,
) -> None:
    """Check the cluster and the installation, be it Trimtab or Flux. It changes nothing."""
    if pre and takeover:
        raise click.UsageError("pass --pre or --takeover, not both")

    async def work() -> tuple[Json, list[Problem]]:
        async with Client(load_config(kubeconfig, context)) as client:
            report = {"kubernetes": await kubernetes_version(client)}
            problems = list(findings.version_problems(report["kubernetes"]))
            if pre:
                problems += [] if await may_install(client) else [findings.lacks_rights()]
            elif takeover:
                # Late, since it loads the model of every kind's rules.
                from trimtab.install.takeover.gaps import find_gaps

                problems += await find_gaps(client, namespace)
            else:
                found = await survey(client, namespace, timeout)
                report |= findings.as_json(found)
                problems += findings.problems_of(found)
            return report, problems

    report, problems = asyncio.run(work())
    passed = all(each.severity != "error" for each in problems)
    if output == "json":
        document = {"ok": passed, **report, "problems": list(map(problem_json, problems))}
        click.echo(json.dumps(document, indent=2))
    else:
        for line in _lines(report):
            click.echo(safe(line))
        for problem in problems:
            print_problem(problem)
        click.echo(_verdict(passed, takeover))
    raise SystemExit(0 if passed else 1)


def _verdict(passed: bool, takeover: bool) -> str:
    if takeover:
        return "Trimtab can take over" if passed else "Trimtab cannot take over all of this yet"
    return "All checks passed" if passed else "The check failed"


def _lines(report: Json) -> Iterator[str]:
    yield f"Kubernetes {report['kubernetes']}"
    if "crds" not in report:
        return
    owners = Counter(_CRD_OWNERS[each["owner"]] for each in report["crds"])
    yield "CRDs: " + ", ".join(f"{count} {owner}" for owner, count in owners.items())
    for deployment in filter(None, (*report["deployments"], report["dashboard"])):
        yield from _deployment(deployment)
    if report["flags"] is not None:
        yield f"Flags: {shlex.join(report['flags']) or 'none'}"
    if report["simulated"]:
        yield "Pods are simulated: they turn Ready, but no container runs"
    pods = {pod["name"] for each in report["deployments"] for pod in each["pods"]}
    for leader in report["leaders"]:
        yield from _leader(leader, is_pod=leader["host"] in pods)
    for each in report["upstream"]:
        yield f"Left to upstream: {each['component']}, whose {each['evidence']} is active"
    if report["deployments"]:
        keeper = f", managed by the {report['managedBy']}" if report["managedBy"] else ""
        yield f"Bootstrapped: {'yes' if report['bootstrapped'] else 'no'}{keeper}"


def _deployment(deployment: Json) -> Iterator[str]:
    state = f"{deployment['readyReplicas']} of {deployment['replicas']} ready"
    whose = " (Flux)" if deployment["owner"] == "flux" else ""
    state = state if deployment["replicas"] else "scaled to zero"
    yield f"Deployment {deployment['name']}{whose}: {state}, {deployment['image']}"
    for pod in deployment["pods"]:
        restarts = f"; restarts: {pod['restarts']}" if pod["restarts"] else ""
        yield f"  pod {pod['name']}: {pod['message'] or 'ready'}{restarts}"


def _leader(leader: Json, *, is_pod: bool) -> Iterator[str]:
    who = f"pod {leader['host']}" if is_pod else f"`trimtab run` on {leader['host']}"
    shard = f" of the shard {leader['shard']}" if leader["shard"] else ""
    yield f"Leader{shard}: {who}, by the Lease {leader['lease']}"
    yield f"  does the work of: {', '.join(leader['reconciles']) or 'none'}"
    if leader["standsDown"]:
        yield f"  stands down for: {', '.join(leader['standsDown'])}"
    settings = leader["lockdown"].values()
    yield f"  lockdown: {'on' if all(settings) else 'in part' if any(settings) else 'off'}"
