"""The rules for any kind, and a unit's own CEL expressions in their place."""

from collections.abc import Sequence
from typing import NamedTuple

from trimtab.api.delivery import HealthExpressions
from trimtab.api.meta import READY, RECONCILING, STALLED, Json, group_of
from trimtab.api.rollouts.holds import is_rollout
from trimtab.apply.health.addons import addon_complaint, assess_addon
from trimtab.apply.health.kinds import BUILT_IN, assess_job
from trimtab.apply.health.managed import assess_managed
from trimtab.apply.health.rollouts import PAUSE_MARK, assess_rollout
from trimtab.apply.health.state import Condition, Health, State, condition, conditions, group_kind
from trimtab.formats.cel import Expression, compile_expression
from trimtab.formats.loose import entries, field, text
from trimtab.problem import Problem, ProblemError


class _Test(NamedTuple):
    name: str
    expression: Expression
    state: State


class HealthRules:
    def __init__(self, expressions: Sequence[HealthExpressions] = ()) -> None:
        # An empty kind stands for the whole group.
        self._tests: dict[tuple[str, str], list[_Test]] = {}
        for position, entry in enumerate(expressions):
            where = f"healthCheckExprs[{position}]"
            key = (group_of(entry.api_version), entry.kind)
            if key in self._tests:
                raise ProblemError(
                    Problem(
                        "health-expression-duplicate",
                        f"{where} repeats an earlier entry for {entry.kind or 'every kind'} in "
                        f"{key[0] or 'the core group'}",
                        "keep one entry for each group and kind; the version makes no difference",
                    )
                )
            self._tests[key] = _compile(entry, where)

    def assess(self, obj: Json) -> Health:
        group, kind = group_kind(obj)
        if tests := self._tests.get((group, kind)) or self._tests.get((group, "")):
            return _unobserved(obj) or _by_expressions(obj, tests)
        # As in Flux, a Job that has completed stays Current while its TTL removes it.
        if (group, kind) == ("batch", "Job"):
            return assess_job(obj)
        if is_rollout(obj) and not text(obj, "metadata.deletionTimestamp"):
            return assess_rollout(obj)
        by_kind = BUILT_IN.get((group, kind), _by_ready_condition)
        return assess_managed(obj) or assess_addon(obj) or _by_common_rules(obj) or by_kind(obj)


def _compile(entry: HealthExpressions, where: str) -> list[_Test]:
    tests = []
    for name, source, state in (
        ("inProgress", entry.in_progress, State.IN_PROGRESS),
        ("failed", entry.failed, State.FAILED),
        ("current", entry.current, State.CURRENT),
    ):
        if source or state is State.CURRENT:
            try:
                tests.append(_Test(name, compile_expression(source), state))
            except ProblemError as error:
                raise ProblemError(error.problem.within(f"{where}.{name}")) from None
    return tests


def _by_expressions(obj: Json, tests: list[_Test]) -> Health:
    for name, expression, state in tests:
        try:
            if expression.evaluate_bool(obj):
                verdict = f"the {name} expression '{expression}' is true"
                return Health(state, verdict if state is State.CURRENT else _why(obj, verdict))
        except ProblemError as error:
            return Health(State.UNKNOWN, str(error.problem.within(name)))
    verdict = f"the current expression '{tests[-1].expression}' is false"
    return Health(State.IN_PROGRESS, _why(obj, verdict))


def _why(obj: Json, verdict: str) -> str:
    """Add what the object's own controller has to say."""
    cause = _complaint(obj)
    return f"{verdict}: {cause}" if cause else verdict


def _complaint(obj: Json) -> Condition | Problem | None:
    return addon_complaint(obj) or condition(obj, STALLED, "True") or condition(obj, READY, "False")


def _by_common_rules(obj: Json) -> Health | None:
    if text(obj, "metadata.deletionTimestamp"):
        finalizers = field(obj, "metadata.finalizers")
        held = isinstance(finalizers, list) and ", ".join(map(str, finalizers))
        return Health(
            State.TERMINATING, f"being deleted, held by {held}" if held else "being deleted"
        )
    status = obj.get("status")
    if isinstance(status, dict) and type(status.get("observedGeneration", 0)) is not int:
        return _unreadable("status.observedGeneration is not an integer")
    if waiting := _behind_a_pause(obj) or _unobserved(obj):
        return waiting
    if not _has_usual_conditions(obj):
        return _unreadable("status.conditions is not a list of conditions")
    for each in conditions(obj):
        if (each.type, each.status) == (RECONCILING, "True"):
            # During a retry, Reconciling only says so; the cause is in Ready.
            return Health(State.IN_PROGRESS, str(_complaint(obj) or each))
        if (each.type, each.status) == (STALLED, "True"):
            return Health(State.FAILED, str(each))
    return None


def _behind_a_pause(obj: Json) -> Health | None:
    """A unit that waits for a paused Rollout is as good as paused for those that wait for it."""
    for each in entries(obj, "status.conditions"):
        is_current = each.get("observedGeneration") == field(obj, "metadata.generation")
        if is_current and each.get("type") == RECONCILING and PAUSE_MARK in text(each, "message"):
            return Health(State.PAUSED, each["message"])
    return None


def _unobserved(obj: Json) -> Health | None:
    generation = field(obj, "metadata.generation")
    observed = field(obj, "status.observedGeneration")
    if type(generation) is not int or type(observed) is not int or observed == generation:
        return None
    # Flux's kinds leave observedGeneration behind for as long as they fail.
    if cause := _complaint(obj):
        return Health(State.IN_PROGRESS, f"generation {generation} has not succeeded: {cause}")
    return Health(State.IN_PROGRESS, f"its controller has not yet handled generation {generation}")


def _has_usual_conditions(obj: Json) -> bool:
    listed = field(obj, "status.conditions")
    if listed is None:
        return isinstance(obj.get("status"), dict | None)
    return isinstance(listed, list) and all(
        isinstance(each, dict | None)
        and all(isinstance(field(each, key), str | None) for key in Condition._fields)
        for each in listed
    )


def _unreadable(reason: str) -> Health:
    return Health(State.UNKNOWN, f"{reason}, so this kind needs an entry in healthCheckExprs")


def _by_ready_condition(obj: Json) -> Health:
    ready = condition(obj, READY, "True", "False", "Unknown")
    if ready is None:
        return Health(State.CURRENT, "it reports nothing to wait for")
    return Health(State.CURRENT if ready.status == "True" else State.IN_PROGRESS, str(ready))
