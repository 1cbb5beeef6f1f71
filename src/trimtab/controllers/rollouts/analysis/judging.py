"""From values to measurements, from those to a metric's verdict, and from those to the run's."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from trimtab.api.meta import Json
from trimtab.api.rollouts.analysis import Metric
from trimtab.api.rollouts.metrics import Limits
from trimtab.api.rollouts.names import FINAL_VERDICTS, Verdict
from trimtab.formats.duration import parse_duration
from trimtab.formats.expr import compile_expression
from trimtab.formats.loose import entries, number, text
from trimtab.formats.timestamp import to_epoch
from trimtab.problem import Problem, ProblemError

ERROR_RETRY_SECONDS = 10
# Timestamps have seconds, so anything shorter would be no pause at all.
SHORTEST_INTERVAL = 1.0


class Judgement(NamedTuple):
    verdict: Verdict
    why: str = ""


def judge_value(metric: Metric, value: Any, *, is_usable: bool = True) -> Verdict:
    """Raises if it cannot be judged. What is no usable value passes only a success condition."""
    fails = bool(metric.failure_condition) and _holds(metric.failure_condition, value)
    if metric.success_condition:
        succeeds = _holds(metric.success_condition, value)
        if fails or not (succeeds or metric.failure_condition):
            return Verdict.FAILED
        return Verdict.SUCCESSFUL if succeeds else Verdict.INCONCLUSIVE
    if fails:
        return Verdict.FAILED
    if not is_usable:
        fix = "make the query give a value, or add a successCondition that accepts this one"
        raise ProblemError(Problem("metric-no-value", "the answer holds no usable value", fix))
    return Verdict.SUCCESSFUL


def _holds(condition: str, value: Any) -> bool:
    return compile_expression(condition).holds(value)


def are_numbers(samples: Sequence[float]) -> bool:
    return bool(samples) and not any(map(math.isnan, samples))


def in_flight(result: Json) -> Json | None:
    last = entries(result, "measurements")[-1:]
    return last[0] if last and last[0].get("phase") not in FINAL_VERDICTS else None


def recorded(result: Json, measurement: Json) -> Json:
    """It takes the place of one that was in flight."""
    earlier = entries(result, "measurements")[: -1 if in_flight(result) else None]
    result = result | {"measurements": [*earlier, measurement]}
    if (phase := measurement["phase"]) not in FINAL_VERDICTS:
        return result

    def next_if(counter: str, holds: bool) -> int:
        return number(result, counter) + 1 if holds else 0

    counters = {
        phase.lower(): number(result, phase.lower()) + 1,
        "count": number(result, "count") + (phase != Verdict.ERROR),
        "consecutiveError": next_if("consecutiveError", phase == Verdict.ERROR),
        "consecutiveSuccess": next_if("consecutiveSuccess", phase == Verdict.SUCCESSFUL),
    }
    return {name: value for name, value in (result | counters).items() if value}


def judge_metric(metric: Metric, result: Json, *, is_stopping: bool) -> Judgement:
    limits = Limits.of(metric)
    if in_flight(result):
        return Judgement(Verdict.RUNNING)
    for verdict, counter, told, name, limit in (
        (Verdict.ERROR, "consecutiveError", "consecutiveErrors", "consecutiveError", limits.errors),
        (Verdict.INCONCLUSIVE, "inconclusive", "inconclusive", "inconclusive", limits.inconclusive),
        (Verdict.FAILED, "failed", "failed", "failure", limits.failures),
    ):
        if 0 <= limit < number(result, counter):
            return Judgement(verdict, f"{told} ({result[counter]}) > {name}Limit ({limit})")
    in_a_row = number(result, "consecutiveSuccess")
    if 0 < limits.successes <= in_a_row:
        return Judgement(Verdict.SUCCESSFUL)
    if 0 < limits.measurements <= number(result, "count"):
        if not limits.successes:
            return Judgement(Verdict.SUCCESSFUL)
        why = f"consecutiveSuccess ({in_a_row}) < consecutiveSuccessLimit ({limits.successes})"
        return Judgement(Verdict.FAILED if limits.failures < 0 else Verdict.INCONCLUSIVE, why)
    if is_stopping and number(result, "consecutiveError"):
        return Judgement(Verdict.INCONCLUSIVE, "being stopped while it could not be measured")
    if is_stopping:
        return Judgement(Verdict.SUCCESSFUL)
    return Judgement(Verdict.RUNNING if result.get("measurements") else Verdict.PENDING)


def due_at(metric: Metric, result: Json, started: float) -> float:
    """For a metric that has no verdict yet. One in flight is always worth a look."""
    if not (last := entries(result, "measurements")[-1:]):
        return started + parse_duration(metric.initial_delay or "0")
    if in_flight(result):
        return started
    pause: float = ERROR_RETRY_SECONDS
    if last[0].get("phase") != Verdict.ERROR:
        pause = max(parse_duration(metric.interval or "0"), SHORTEST_INTERVAL)
    return (to_epoch(text(last[0], "finishedAt")) or started) + pause


def judge_run(judged: Sequence[tuple[Json, Judgement]], *, is_terminated: bool) -> Judgement:
    """By each metric's result and judgement."""
    if any(each.verdict not in FINAL_VERDICTS for _, each in judged):
        return Judgement(Verdict.RUNNING)
    counting = [(result, each) for result, each in judged if not result.get("dryRun")]
    result, worst = max(
        counting,
        key=lambda pair: FINAL_VERDICTS.index(pair[1].verdict),
        default=({}, Judgement(Verdict.SUCCESSFUL)),
    )
    if worst.verdict is Verdict.SUCCESSFUL:
        return Judgement(worst.verdict, "Run Terminated" * is_terminated)
    message = f'Metric "{result["name"]}" assessed {worst.verdict} due to {worst.why}'
    detail = text(result, "message")
    return Judgement(worst.verdict, message + f': "Error Message: {detail}"' * bool(detail))


def summary(verdicts: Sequence[Verdict]) -> Json:
    ended = Counter(each.lower() for each in verdicts if each in FINAL_VERDICTS)
    return {"count": len(verdicts), **ended} if verdicts else {}
