"""Measures Trimtab and, given PEER_BIN, Flux. Exits with 1 if a median misses its target."""

import argparse
import asyncio
import json
import statistics
import sys
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path

from benchmarks.delivery.arena import arena
from benchmarks.delivery.contenders import DEFAULT, OURS, TUNED, available
from benchmarks.delivery.scenarios import SCENARIOS, TARGETS


def measure(scenario, contender):
    async def run():
        async with arena(contender) as ready:
            return await SCENARIOS[scenario](ready)

    return {"scenario": scenario, "contender": contender, "rows": asyncio.run(run())}


def results_of(scenarios, contenders, runs):
    """Interleaved, so that a slow spell of the machine falls on all alike."""
    due = list(product(scenarios, contenders)) * runs
    # Flux spends a chain asleep, so those runs can share the machine.
    if asleep := [each for each in due if each[0] == "chain" and each[1] != OURS]:
        with ProcessPoolExecutor(len(asleep)) as pool:
            yield from pool.map(measure, *zip(*asleep, strict=True))
    yield from (measure(*each) for each in due if each not in asleep)


def report(results):
    """As a Markdown table. Returns whether every target holds."""
    values = defaultdict(list)
    for result in results:
        for row, costs in result["rows"].items():
            for cost, value in costs.items():
                values[row, cost, result["contender"]].append(value)
    medians = {key: statistics.median(each) for key, each in values.items()}
    print(f"| Scenario | Cost | {OURS} | {TUNED} | {DEFAULT} | Tuned ÷ ours | Target |")
    print("|---" * 7 + "|")
    holds = True
    for row, targets in TARGETS.items():
        for cost in dict.fromkeys(cost for name, cost, _ in medians if name == row):
            found = [medians.get((row, cost, each)) for each in (OURS, TUNED, DEFAULT)]
            ratio, target = found[0] and found[1] and found[1] / found[0], targets.get(cost)
            missed = bool(ratio and target and ratio < target)
            holds &= not missed
            verdict = f"{target or ''}{', **missed**' * missed}"
            print("|", " | ".join((row, cost, *map(_brief, (*found, ratio)), verdict)), "|")
    return holds


def _brief(value):
    if value is None:
        return ""
    return f"{value:,.0f}" if value >= 100 else f"{value:.{2 if value < 1 else 3}g}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help=", ".join(SCENARIOS))
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", action="append", choices=available(), help="one contender")
    parser.add_argument("--results", type=Path, help="a file for the figures of each run")
    given = parser.parse_args()
    if unknown := set(given.scenarios) - SCENARIOS.keys():
        parser.error(f"no such scenario: {', '.join(unknown)}")
    results = []
    scenarios, contenders = given.scenarios or SCENARIOS, given.only or available()
    for result in results_of(scenarios, contenders, given.runs):
        print(result["scenario"], "-", result["contender"], file=sys.stderr)
        results.append(result)
        if given.results:
            given.results.write_text("".join(f"{json.dumps(each)}\n" for each in results))
    return int(not report(results))


if __name__ == "__main__":
    sys.exit(main())
