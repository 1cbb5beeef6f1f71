"""Whether an installation's pods run, and if not, why."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from trimtab.api.core import DEPLOYMENT, POD
from trimtab.api.installed import NAME, SELECTOR
from trimtab.api.meta import Json, Key, Ref, is_deleting, labels_of
from trimtab.apply.health import HealthRules, State, explain_pod, pod_selector
from trimtab.formats.labels import parse_selector
from trimtab.formats.loose import entries, text
from trimtab.install import dashboard
from trimtab.install.options import InstallOptions
from trimtab.kube.changes import changes_in
from trimtab.kube.client import Client
from trimtab.problem import Problem, ProblemError

# A pull or a start may fail once or twice, and then succeed.
PATIENCE_SECONDS = 60


@dataclass(frozen=True, slots=True)
class Obstacle:
    problem: Problem
    # More waiting is unlikely to help.
    is_failure: bool = False


def manager_of(deployment: Json) -> Json:
    containers = entries(deployment, "spec.template.spec.containers")
    managers = [each for each in containers if each.get("name") == "manager"]
    return next(iter(managers or containers), {})


def image_of(deployment: Json) -> str:
    return text(manager_of(deployment), "image")


def pods_of(deployment: Json, pods: Iterable[Json]) -> list[Json]:
    """The oldest first."""
    selector = parse_selector(pod_selector(deployment) or "")
    own = (pod for pod in pods if selector.matches(labels_of(pod)) and not is_deleting(pod))
    return sorted(own, key=lambda pod: text(pod, "metadata.creationTimestamp"))


def are_simulated(pods: Iterable[Json]) -> bool:
    statuses = (each for pod in pods for each in entries(pod, "status.containerStatuses"))
    return any(each.get("imageID") == "simulated" for each in statuses)


def obstacle_of(deployment: Json, pods: Iterable[Json]) -> Obstacle | None:
    """None once the Deployment has rolled out."""
    health = HealthRules().assess(deployment)
    if health.state is State.CURRENT:
        return None
    key, subject = Key.of(deployment), str(Ref.of(deployment))
    kubectl = f"kubectl -n {key.namespace}"
    cause, fix = health.message, f"see `{kubectl} describe deployment {key.name}`"
    failed = health.state is State.FAILED
    unready = [(pod, why) for pod in pods_of(deployment, pods) if (why := explain_pod(pod))]
    if unready:
        pod, why = unready[-1]
        name = Key.of(pod).name
        cause, fix = f"pod {name}: {why}", f"see `{kubectl} describe pod {name}`"
        if "cannot pull image" in why:
            failed = True
            fix = (
                "name an image that the nodes can pull in --image (`make image` pushes one), and"
                " its registry's login in --image-pull-secret"
            )
        elif any(sign in why for sign in ("keeps crashing", "exited with code")):
            failed, fix = True, f"see `{kubectl} logs --previous {name}`"
    code = "dashboard-not-ready" if dashboard.is_dashboards(deployment) else "controller-not-ready"
    return Obstacle(Problem(code, f"{subject} is not ready: {cause}", fix, subject), failed)


async def await_ready(
    client: Client, options: InstallOptions, timeout: float, tell: Callable[[str], None]
) -> None:
    """Raises the cause when the time is up, or sooner once a failure has lasted."""
    now = asyncio.get_running_loop().time
    deadline, failing_since = now() + timeout, None
    async with changes_in(client, options.namespace, DEPLOYMENT, POD) as next_change:
        while obstacles := await _obstacles(client, options):
            tell("\n".join(each.problem.message for each in obstacles))
            worst = max(obstacles, key=lambda each: each.is_failure)
            failing_since = (failing_since or now()) if worst.is_failure else None
            limit = min(deadline, (failing_since or deadline) + PATIENCE_SECONDS)
            if now() >= limit:
                raise ProblemError(worst.problem if worst.is_failure else _late(worst.problem))
            await next_change(limit)


async def _obstacles(client: Client, options: InstallOptions) -> Sequence[Obstacle]:
    pods = await client.list(POD, options.namespace, SELECTOR)
    names = [NAME, *(f"{NAME}-{shard}" for shard in options.shards)]
    if options.dashboard:
        pods += await client.list(POD, options.namespace, dashboard.SELECTOR)
        names.append(dashboard.NAME)
    found = []
    for name in names:
        key = Key(options.namespace, name)
        if (deployment := await client.get(DEPLOYMENT, key)) is None:
            cause, fix = f"{DEPLOYMENT.ref(key)} does not exist", "run `trimtab install`"
            found.append(Obstacle(Problem("controller-not-ready", cause, fix)))
        elif obstacle := obstacle_of(deployment, pods):
            found.append(obstacle)
    return found


def _late(problem: Problem) -> Problem:
    return replace(problem, fix=f"{problem.fix}, or raise --timeout")
