"""A Rollout's own part of its page: what `rollout get` shows, and its metrics as numbers."""

import math
import re

from trimtab.api.meta import Json, Key
from trimtab.api.rollouts.names import ANALYSIS_RUN
from trimtab.formats.loose import entries, text
from trimtab.operate.rollouts.picture import picture_of, read_household
from trimtab.web.dashboard.views.look import Look

# It matches in one way only, or a long list that ends in NaN would take for ever to refuse.
_NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_NUMBERS = re.compile(rf"\[?\s*{_NUMBER}(?:[\s,]+{_NUMBER})*\s*\]?")
_ARGUMENT = re.compile(r"\{\{\s*args\.([\w.-]+)\s*\}\}")
# The result, an element of it or `#` in a predicate, perhaps converted or with a default.
_RESULT = r"(?:(?:\w+\()*(?:result|#)(?:\[0\])?(?:,\s*[\d.]+)?\)*)"
_BOUNDS = (
    re.compile(rf"(?<!len\()(?<![\w(]){_RESULT}\s*(?P<sign>[<>]=?|==)\s*(?P<at>{_NUMBER})"),
    re.compile(rf"(?<![\w.])(?P<at>{_NUMBER})\s*(?P<mirrored>[<>]=?)\s*{_RESULT}"),
)


async def of(look: Look, rollout: Json) -> Json:
    household = await read_household(look.mirror, rollout)
    picture, runs = picture_of(household), household.parts[ANALYSIS_RUN]
    by_name = {Key.of(each).name: each for each in runs}
    of_experiments = (run for each in picture["experiments"] for run in each["analysisRuns"])
    for run in (*picture["analysisRuns"], *of_experiments):
        for metric in run["metrics"]:
            _add_numbers(metric, by_name[run["name"]])
    return picture


def _add_numbers(metric: Json, run: Json) -> None:
    declared = (e for e in entries(run, "spec.metrics") if e.get("name") == metric["name"])
    spec = next(declared, {})
    # One from a Secret has no `value`, and stays as it is written.
    given = {text(e, "name"): e["value"] for e in entries(run, "spec.args") if "value" in e}
    metric["limits"], metric["conditions"] = [], []
    for verdict, name in (("passes", "successCondition"), ("fails", "failureCondition")):
        if written := text(spec, name):
            condition = _ARGUMENT.sub(lambda found: str(given.get(found[1], found[0])), written)
            metric["conditions"].append(f"{verdict} if {condition}")
            metric["limits"] += (
                {"at": at, "label": f"{verdict} {sign} {at:g}"} for sign, at in limits_in(condition)
            )
    for each in metric["measurements"]:
        each["numbers"] = numbers_in(each["value"] or "")


def limits_in(condition: str) -> list[tuple[str, float]]:
    """Each number that the result is compared with."""
    found = []
    for match in (match for each in _BOUNDS for match in each.finditer(condition)):
        parts = match.groupdict()
        sign = parts.get("sign") or parts["mirrored"].translate(str.maketrans("<>", "><"))
        if "len(" not in match[0] and math.isfinite(at := float(parts["at"])):
            found.append((sign, at))
    return found


def numbers_in(value: str) -> list[float]:
    """Of a number, or a list of them. Anything else cannot be plotted."""
    found = map(float, re.findall(_NUMBER, value)) if _NUMBERS.fullmatch(value.strip()) else ()
    return list(filter(math.isfinite, found))
