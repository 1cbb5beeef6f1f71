"""Whether anything reconciles an object: a leader of Trimtab's, or one of Flux's controllers.

A controller that runs outside the cluster without a Lease leaves no sign but its work. So with no
sign of one that runs, or has run for an object, that is abandoned only if it is not handled.
"""

from collections.abc import Iterator
from typing import NamedTuple

from trimtab.api.alerts import ALERT
from trimtab.api.core import DEPLOYMENT
from trimtab.api.generators import EXTERNAL_ARTIFACT
from trimtab.api.leases import LEASE, Leader, holder_of, seconds_left
from trimtab.api.meta import Json, Key, Ref, is_deleting, labels_of
from trimtab.api.upstream import (
    COMPONENT_OF_GROUP,
    COMPONENTS,
    component_holding,
    component_of,
    flags_of,
    label_of,
)
from trimtab.diagnosis.relations import is_a, is_passive
from trimtab.diagnosis.scene import EVERYWHERE, Scene, changed_at
from trimtab.formats.labels import parse_selector
from trimtab.formats.loose import entries, field, number
from trimtab.formats.timestamp import age
from trimtab.problem import Problem, ProblemError, listing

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


class Absence(NamedTuple):
    problem: Problem
    # The controller's own Deployment, where that is to have pods and has none that is ready.
    deployment: Ref | None = None


def is_controller(deployment: Json) -> bool:
    return bool(component_of(deployment)) or label_of(deployment, "name") == "trimtab"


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
        "fluxcd." in each for each in obj["metadata"].get("finalizers", ())
    ):
        return None
    if (component := COMPONENT_OF_GROUP.get(ref.group)) is None:
        return _left_lying(obj)
    able = [each for each in attendants or () if component in each.components]
    willing = [each for each in able if _takes(each.shard, obj)]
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
    running = [each for each in attendants if each.is_running]
    idle = next((each.sign for each in willing if is_a(each.sign, DEPLOYMENT)), None)
    if idle and any(component in each.stands_down for each in running):
        what = f"Trimtab stands down for Flux's {idle}, which has no ready pod"
        fix = "get that running, or move to Trimtab with `trimtab takeover`"
    elif idle:
        what, fix = f"{idle} has no pod at work", "scale it up, or see why its pods do not lead"
    elif running:
        what = f"neither Flux's {component} runs, nor a Trimtab that does its work"
        fix = "start it, or see the --controllers flag of `trimtab run`"
    else:
        what = "neither Trimtab nor Flux shows a sign of running"
        fix = "start the controllers, or run `trimtab install`"
    return Problem("controller-not-running", f"nothing reconciles these objects: {what}", fix)


def is_handled(obj: Json) -> bool:
    """Whether a controller has seen the spec that it has now."""
    seen = [each.get("observedGeneration") for each in entries(obj, "status.conditions")]
    seen.append(field(obj, "status.observedGeneration"))
    return is_passive(obj) or obj["metadata"].get("generation") in seen


def _left_lying(obj: Json) -> Absence | None:
    if is_handled(obj) or is_deleting(obj):
        return None
    if age(changed_at(obj)) < QUEUE_SECONDS:
        return None
    return Absence(
        Problem(
            "object-not-handled",
            f"these objects changed over {QUEUE_SECONDS} s ago, and no controller has seen that",
            "see that a controller runs, watches their namespace and labels, and has a worker free",
        )
    )


def _of_deployment(deployment: Json, electing: set[str]) -> Attendant:
    """A pod of ours is ready whether or not it leads, so where there is a Lease, that tells."""
    ref, shard = Ref.of(deployment), flags_of(deployment).get("watch-label-selector", "")
    if component := component_of(deployment):
        return Attendant(frozenset({component}), shard, _has_pods(deployment), ref)
    is_alone = ref.namespace not in electing or flags_of(deployment).get("leader-elect") == "false"
    return Attendant(frozenset(COMPONENTS), shard, is_alone and _has_pods(deployment), ref)


def _of_leases(leases: list[Json], deployments: list[Json]) -> Iterator[Attendant]:
    deployed = set(map(component_of, deployments))
    ours = (each for each in deployments if not component_of(each) and _has_pods(each))
    homes = {Key.of(each).namespace for each in ours}
    for lease in leases:
        ref, left = Ref.of(lease), seconds_left(lease)
        if label_of(lease, "name") == "trimtab":
            leader = Leader.of(lease)
            grace = SKEW_SECONDS if holder_of(lease) and ref.namespace in homes else 0
            # It may know of a controller that we cannot see. One that we can speaks for itself.
            components = leader.reconciles | (leader.stands_down - deployed)
            yield Attendant(components, leader.shard, left > -grace, ref, leader.stands_down)
        elif (component := component_holding(ref.name)) and left > 0 and component not in deployed:
            yield Attendant(frozenset({component}), "", True, ref)


def _has_pods(deployment: Json) -> bool:
    return number(deployment, "status.readyReplicas") > 0


def _takes(shard: str, obj: Json) -> bool:
    try:
        return parse_selector(shard).matches(labels_of(obj))
    except ProblemError:
        return False
