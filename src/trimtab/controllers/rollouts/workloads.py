"""Scaling down the Deployment that a Rollout takes the place of."""

from trimtab.api.core import DEPLOYMENT
from trimtab.api.meta import Json, Ref
from trimtab.api.rollouts.holds import Hold, annotation_with
from trimtab.controllers.rollouts.plan.situation import Situation
from trimtab.controllers.rollouts.plan.steering import is_steered_home
from trimtab.controllers.rollouts.telling import tell
from trimtab.controllers.rollouts.visit import Visit
from trimtab.formats.loose import number


def replicas_left_to(now: Situation, present: int) -> int:
    """Only during the first revision, and never more than it has."""
    lender, wanted = now.spec.workload_ref, now.spec.replicas
    if not (lender and wanted) or now.new.revision != 1 or now.spec.paused:
        return present
    if not now.spec.scales_lender_down:
        return present
    if now.new.available >= wanted and is_steered_home(now):
        return 0
    # A Service that has no hash yet divides its requests among the pods of both.
    is_gradual = lender.scale_down == "progressively" and now.new.available
    return min(present, max(wanted - now.new.available, 1)) if is_gradual else present


async def scale_down(visit: Visit, now: Situation, workload: Json) -> None:
    present = number(workload, "spec.replicas", 1)
    if workload["kind"] == DEPLOYMENT.kind and (left := replicas_left_to(now, present)) != present:
        held = annotation_with(Hold(rollout=str(visit.work.key), replicas=True), workload)
        patch = {"metadata": {"annotations": held}, "spec": {"replicas": left}}
        await visit.set(DEPLOYMENT, workload, patch)
        tell(visit, "ScalingDeployment", f"Scaled down {Ref.of(workload)} from {present} to {left}")
