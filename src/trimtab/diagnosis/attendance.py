"""Whether anything reconciles an object: a leader of Trimtab's, or one of upstream's controllers.

A controller that runs outside the cluster without a Lease leaves no sign but its work. So with no
sign of one that runs, or has run for an object, that is abandoned only if it is not handled.
"""

from collections.abc import Iterator
from typing import NamedTuple

from trimtab.api.addons import names as addons
from trimtab.api.addons.standing import is_seen
from trimtab.api.alerts import ALERT
from trimtab.api.core import DEPLOYMENT
from trimtab.api.generators import EXTERNAL_ARTIFACT
from trimtab.api.leases import LEASE, Leader, holder_of, seconds_left
from trimtab.api.meta import Json, Key, Ref, finalizers_of, is_deleting
from trimtab.api.upstream import (
    ALL_COMPONENTS,
    addon_component_holding,
    addon_component_of,
    component_for,
    component_holding,
    component_of,
    flags_of,
    label_of,
    shard_takes,
)
from trimtab.diagnosis.relations import is_a, is_passive
from trimtab.diagnosis.scene import EVERYWHERE, Scene, changed_at
from trimtab.formats.loose import number
from trimtab.formats.timestamp import age
from trimtab.problem import Problem, listing

# How long an object may lie in the queue of a controller that runs.
QUEUE_SECONDS = 120
# How far this machine's clock may be ahead of that of a pod which is ready and holds a Lease.
SKEW_SECONDS = 300

UNATTENDED = ("controller-not-running", "shard-not-running", "object-not-handled")


class Attendant(NamedTuple):
    components: frozenset[str]
    shard: str
    is_running: bool
    # Its Deployment, or else its Lease.
    sign: Ref
    # Those of Flux's components that a leader of Trimtab's leaves their work to.
    stands_down: frozenset[str] = frozenset()
    # Flux or Cluster API. Empty for Trimtab.
    maker: str = ""


class Absence(NamedTuple):
    problem: Problem
    # The controller's own Deployment, where that is to have pods and has none that is ready.
    deployment: Ref | None = None


def is_controller(deployment: Json) -> bool:
    return bool(_component_of(deployment)) or label_of(deployment, "name") == "trimtab"


def attendants_in(scene: Scene) -> list[Attendant] | None:
    """None for a user who cannot see them all."""
    if not all((each.group, each.kind, EVERYWHERE) in scene.listed for each in (DEPLOYMENT, LEASE)):
        return None
    deployments = list(filter(is_controller, scene.all_of(DEPLOYMENT)))
    leases = scene.all_of(LEASE)
    electing = {Key.of(each).namespace for each in leases if label_of(each, "name") == "trimtab"}
    deployed = [_of_deployment(each, electing) for each in deployments]
    return [*deployed, *_of_leases(leases, deployments)]


def absence_of(obj: Json, attendants: list[Attendant] | None, scene: Scene) -> Absence | None:
    ref = Ref.of(obj)
    if is_a(ref, EXTERNAL_ARTIFACT) or (is_passive(obj) and not is_a(ref, ALERT)):
        return None
    if is_deleting(obj) and not any(
        "fluxcd." in each or each in addons.FINALIZERS for each in finalizers_of(obj)
    ):
        return None
    if (component := component_for(ref.group, ref.kind)) is None:
        return _left_lying(obj)
    # That Cluster API runs says nothing of whether Flux would show a sign, nor the reverse.
    makers = ("", _maker_of(component))
    attendants = attendants and [each for each in attendants if each.maker in makers]
    able = [each for each in attendants or () if component in each.components]
    willing = [each for each in able if shard_takes(each.shard, obj)]
    if attendants is None or any(each.is_running for each in willing):
        return _left_lying(obj)
    has_sign = willing or any(each.is_running for each in attendants)
    if not has_sign and (is_handled(obj) or is_deleting(obj)):
        return None
    # A Lease stays when its process has gone for good.
    expected = [each for each in willing if is_a(each.sign, DEPLOYMENT)]
    if not expected and (shards := sorted({each.shard for each in able if each.is_running})):
        return Absence(
            Problem(
                "shard-not-running",
                f"no shard takes objects with these labels: those that run watch "
                f"{listing(f'{each!r}' for each in shards)}",
                "label the objects for a shard that runs, or start one that selects them",
            )
        )
    wanted = (each.sign for each in expected)
    broken = (each for each in wanted if number(scene.everything[each], "spec.replicas", 1))
    return Absence(_nobody(component, attendants, willing), next(broken, None))


def _nobody(component: str, attendants: list[Attendant], willing: list[Attendant]) -> Problem:
    running, maker = [each for each in attendants if each.is_running], _maker_of(component)
    idle = next((each.sign for each in willing if is_a(each.sign, DEPLOYMENT)), None)
    if idle and any(component in each.stands_down for each in running):
        what = f"Trimtab stands down for {maker}'s {idle}, which has no ready pod"
        move = "move to Trimtab with `trimtab takeover`" if maker == "Flux" else "scale it to zero"
        fix = f"get that running, or {move}"
    elif idle:
        what, fix = f"{idle} has no pod at work", "scale it up, or see why its pods do not lead"
    elif running:
        what = f"neither {maker}'s {component} runs, nor a Trimtab that does its work"
        fix = "start it, or see the --controllers flag of `trimtab run`"
    else:
        what = f"neither Trimtab nor {maker} shows a sign of running"
        fix = "start the controllers, or run `trimtab install`"
    return Problem("controller-not-running", f"nothing reconciles these objects: {what}", fix)


def is_handled(obj: Json) -> bool:
    """Whether a controller has seen the spec that it has now."""
    return is_passive(obj) or is_seen(obj)


def overdue(obj: Json, fix: str, *, is_named: bool = True) -> Problem | None:
    """For an object whose spec no controller has seen. Without its name, many share the cause."""
    if age(changed_at(obj)) < QUEUE_SECONDS:
        return None
    name = str(Ref.of(obj)) * is_named
    cause = f"changed over {QUEUE_SECONDS} s ago, and no controller has seen that"
    return Problem("object-not-handled", f"{name or 'these objects'} {cause}", fix, name)


def _left_lying(obj: Json) -> Absence | None:
    if is_handled(obj) or is_deleting(obj):
        return None
    fix = "see that a controller runs, watches their namespace and labels, and has a worker free"
    problem = overdue(obj, fix, is_named=False)
    return Absence(problem) if problem else None


def _of_deployment(deployment: Json, electing: set[str]) -> Attendant:
    """A pod of ours is ready whether or not it leads, so where there is a Lease, that tells."""
    ref, shard = Ref.of(deployment), flags_of(deployment).get("watch-label-selector", "")
    if component := _component_of(deployment):
        return _upstreams(component, shard, _has_pods(deployment), ref)
    is_alone = ref.namespace not in electing or flags_of(deployment).get("leader-elect") == "false"
    return Attendant(ALL_COMPONENTS, shard, is_alone and _has_pods(deployment), ref)


def _of_leases(leases: list[Json], deployments: list[Json]) -> Iterator[Attendant]:
    deployed = set(map(_component_of, deployments))
    ours = (each for each in deployments if not _component_of(each) and _has_pods(each))
    homes = {Key.of(each).namespace for each in ours}
    for lease in leases:
        ref, left = Ref.of(lease), seconds_left(lease)
        if label_of(lease, "name") == "trimtab":
            leader = Leader.of(lease)
            grace = SKEW_SECONDS if holder_of(lease) and ref.namespace in homes else 0
            # It may know of a controller that we cannot see. One that we can speaks for itself.
            components = leader.reconciles | (leader.stands_down - deployed)
            yield Attendant(components, leader.shard, left > -grace, ref, leader.stands_down)
        elif (component := _holder_of(ref.name)) and left > 0 and component not in deployed:
            yield _upstreams(component, "", True, ref)


def _upstreams(component: str, shard: str, is_running: bool, sign: Ref) -> Attendant:
    return Attendant(frozenset({component}), shard, is_running, sign, maker=_maker_of(component))


def _maker_of(component: str) -> str:
    return "Cluster API" if component in (addons.CLUSTER_API, addons.CAAPH) else "Flux"


def _component_of(deployment: Json) -> str | None:
    return component_of(deployment) or addon_component_of(deployment)


def _holder_of(lease: str) -> str | None:
    return component_holding(lease) or addon_component_holding(lease)


def _has_pods(deployment: Json) -> bool:
    return number(deployment, "status.readyReplicas") > 0
