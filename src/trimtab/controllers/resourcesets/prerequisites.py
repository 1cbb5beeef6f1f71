"""`dependsOn`: objects of any kind that must exist, or be ready, before an apply.

As in Flux Operator, a tenant may wait for an object that its account cannot read. It then learns
whether that exists and is ready, and nothing of its content or its messages.
"""

from collections.abc import Mapping
from dataclasses import replace

from trimtab.api.core import LAST_APPLIED
from trimtab.api.dependencies import cycle_through
from trimtab.api.meta import Json, Key, Ref, Resource, is_suspended
from trimtab.api.resourcesets import RESOURCE_SET, Prerequisite
from trimtab.apply.health import State
from trimtab.apply.readiness import MAX_QUOTED
from trimtab.controllers.resourcesets.health import assess, cause_in
from trimtab.controllers.resourcesets.lookout import Lookout
from trimtab.controllers.shared.outline import outline
from trimtab.formats.cel import Expression, compile_expression
from trimtab.formats.loose import entries
from trimtab.kube.errors import ApiError
from trimtab.problem import Problem, ProblemError, problems_within
from trimtab.runtime.manager import Stored
from trimtab.runtime.outcome import MAX_BACKOFF_SECONDS, Failed, Stalled, stalling_as
from trimtab.runtime.targets import Target
from trimtab.runtime.work import Work

# For what no watch tells: a kind that is not served yet, or that we may not watch.
POLL_SECONDS = 5.0


async def blocked_by(
    work: Work,
    wanted: tuple[Prerequisite, ...],
    target: Target,
    lookout: Lookout,
    sets: Mapping[Key, Json],
) -> Failed | Stalled | None:
    with stalling_as("InvalidCELExpression"):
        expressions = [_compiled(each) for each in wanted]
    unmet: list[Problem] = []
    with lookout.afresh():
        for each, expression in zip(wanted, expressions, strict=True):
            if problem := await _unmet(work.key.namespace, each, expression, target, lookout):
                unmet.append(problem)
    if not unmet:
        lookout.close()
        return None
    if cycle := cycle_through(work.key, lambda key: _awaited_sets(sets.get(key))):
        for key in cycle[1:-1]:
            work.follow(Stored(RESOURCE_SET.ref(key)))
        way = " -> ".join(map(str, cycle))
        fix = "remove one of these dependsOn entries"
        return Stalled(
            "DependencyCycle", Problem("dependency-cycle", f"dependency cycle: {way}", fix)
        )
    worst = min(unmet, key=lambda problem: problem.code == "dependency-pending")
    blind = lookout.is_blind or any(problem.code == "kind-unknown" for problem in unmet)
    return Failed(
        "DependencyNotReady",
        worst.within("Retrying dependency check"),
        POLL_SECONDS if blind else MAX_BACKOFF_SECONDS,
        backoff=False,
        alarming=False,
    )


def _compiled(wanted: Prerequisite) -> Expression | None:
    with problems_within(_name(wanted)):
        return compile_expression(wanted.ready_expr) if wanted.ready and wanted.ready_expr else None


def _name(wanted: Prerequisite) -> str:
    return f"dependency {wanted.api_version}/{wanted.kind}/{Key(wanted.namespace, wanted.name)}"


def _awaited_sets(obj: Json | None) -> list[Key]:
    return [
        Key(each.get("namespace", ""), each["name"])
        for each in entries(obj, "spec.dependsOn")
        if (each["apiVersion"], each["kind"]) == (RESOURCE_SET.api_version, RESOURCE_SET.kind)
        and each.get("ready")
        and not each.get("readyExpr")
    ]


async def _unmet(
    home: str, wanted: Prerequisite, expression: Expression | None, target: Target, lookout: Lookout
) -> Problem | None:
    missing = f"{_name(wanted)} not found"
    resource = await target.cluster.discovery.find(wanted.api_version, wanted.kind)
    if resource is None:
        fix = "install its CustomResourceDefinition, or correct apiVersion and kind"
        return Problem("kind-unknown", f"{missing}: the cluster does not serve that kind", fix)
    if resource.namespaced and not wanted.namespace:
        fix = "give it a namespace in spec.dependsOn"
        return Problem("namespace-missing", f"{missing}: there is no default namespace", fix)
    key = Key(wanted.namespace if resource.namespaced else "", wanted.name)
    live, readable = await _read(target, resource, key)
    lookout.note(resource, resource.ref(key), live)
    if live is None:
        fix = "create it, or correct its entry in spec.dependsOn"
        return Problem("dependency-not-found", missing, fix)
    if not wanted.ready:
        return None
    problem = judge(live, expression, home=home, readable=readable)
    return problem and problem.within(f"{_name(wanted)} not ready")


async def _read(target: Target, resource: Resource, key: Key) -> tuple[Json | None, bool]:
    """Also tells whether the unit's own account may read it."""
    try:
        return await target.client.get(resource, key), True
    except ApiError as error:
        if not (error.forbidden and target.account):
            raise
    return await target.cluster.client.get(resource, key), False


def judge(
    live: Json, expression: Expression | None, *, home: str, readable: bool
) -> Problem | None:
    """Why `live` is not ready. `home` is the namespace of the ResourceSet that asks."""
    health = assess(live)
    cause = cause_in(health)
    if cause and not readable:
        cause = Problem("not-ready", "it has failed", "ask its owner")
    if expression:
        problem = _falsehood(expression, _as_seen(live, home) if readable else outline(live))
        if problem and not readable:
            fix = "an expression sees only the conditions of what the account may not get"
            problem = replace(problem, fix=f"if it needs more, grant that: {fix}")
        return problem and (cause.within(problem.message) if cause else problem)
    if health.state is State.CURRENT:
        return None
    status = f"status {health.state.value}"
    if cause:
        return cause.within(status)
    if is_suspended(live):
        return Problem("dependency-suspended", f"{status}: it is suspended", "resume it")
    if readable:
        told = Problem.parse(health.message)
        status += f": {(told.message if told else health.message)[:MAX_QUOTED]}"
    if health.state is State.FAILED:
        return Problem("not-ready", status, "repair it")
    return Problem("dependency-pending", status)


def _falsehood(expression: Expression, obj: Json) -> Problem | None:
    try:
        if expression.evaluate_bool(obj):
            return None
    except ProblemError as error:
        # That is usual while the object has no status yet.
        return replace(error.problem, code="dependency-pending")
    return Problem("dependency-pending", f"expression '{expression}'")


def _as_seen(live: Json, home: str) -> Json:
    """What Flux Operator shows to an expression."""
    metadata, ref = dict(live["metadata"]), Ref.of(live)
    if annotations := metadata.get("annotations"):
        metadata["annotations"] = {k: v for k, v in annotations.items() if k != LAST_APPLIED}
    hidden = "data" if (ref.group, ref.kind) == ("", "Secret") and ref.namespace != home else None
    return {name: part for name, part in live.items() if name != hidden} | {"metadata": metadata}
