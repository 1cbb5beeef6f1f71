"""What an AnalysisRun's status means for whoever started it."""

from trimtab.api.meta import Json, Key
from trimtab.api.rollouts.names import FINAL_VERDICTS, Verdict
from trimtab.formats.loose import entries, text
from trimtab.problem import Problem

_MAX_SHOWN = 200


def is_blind(run: Json) -> bool:
    """It has yet to start, or its last attempt to measure a metric gave nothing."""
    phase = text(run, "status.phase")
    lasts = (entries(each, "measurements")[-1:] for each in _counting(run))
    has_error = any(each.get("phase") == Verdict.ERROR for last in lasts for each in last)
    return phase not in FINAL_VERDICTS and (has_error or not phase)


def cause_in(run: Json) -> Problem:
    """Its message, with the value that decided it and the condition that the value was held to."""
    key, phase, message = Key.of(run), text(run, "status.phase"), text(run, "status.message")
    look = f"see `kubectl describe analysisrun {key.name} -n {key.namespace}`"
    if phase == Verdict.ERROR:
        return Problem(
            "analysis-error", message, f"mend the metric or its server, and retry; {look}"
        )
    for result in (each for each in _counting(run) if each.get("phase") == phase):
        last = [each for each in entries(result, "measurements") if each.get("phase") == phase][-1:]
        metric = next((e for e in entries(run, "spec.metrics") if e["name"] == result["name"]), {})
        if last and (value := text(last[0], "value")):
            held = [name for name in ("successCondition", "failureCondition") if metric.get(name)]
            against = " and ".join(f"{name} {' '.join(metric[name].split())}" for name in held)
            message += f": its value was {value[:_MAX_SHOWN]}" + f", against {against}" * bool(held)
        break
    return Problem("analysis-failed", message, f"deliver a mended version, or retry; {look}")


def _counting(run: Json) -> list[Json]:
    return [each for each in entries(run, "status.metricResults") if not each.get("dryRun")]
