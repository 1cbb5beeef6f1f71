"""A Rollout's picture, for a terminal."""

from collections.abc import Iterator, Sequence

import click

from trimtab.api.meta import Json
from trimtab.formats.terminal import safe

_COLOURS = {
    **dict.fromkeys(("Healthy", "Successful"), "green"),
    **dict.fromkeys(("Paused", "Inconclusive"), "yellow"),
    **dict.fromkeys(("Degraded", "Failed", "Error"), "red"),
}
_VALUES_SHOWN = 5
_VALUE_WIDTH = 24


def _phase(phase: str) -> str:
    return click.style(safe(phase), fg=_COLOURS.get(phase, "cyan"))


def _progress(summary: Json) -> str:
    return f"{summary['step']}/{len(summary['steps'])}" if summary["steps"] else "-"


def headline(summary: Json) -> str:
    return _phase(summary["phase"]) + (
        f": {safe(summary['message'])}" if summary["message"] else ""
    )


def table(summaries: Sequence[Json], *, with_namespace: bool) -> list[list[str]]:
    rows = [["NAMESPACE", "NAME", "STRATEGY", "STATUS", "STEP", "WEIGHT", "AVAILABLE", "MESSAGE"]]
    for each in summaries:
        weight = "-" if each["actualWeight"] is None else str(each["actualWeight"])
        pods = "{available}/{desired}".format(**each["replicas"])
        named = [each[name] for name in ("namespace", "name", "strategy", "phase")]
        rows.append([*named, _progress(each), weight, pods, each["message"]])
    return [row[not with_namespace :] for row in rows]


def lines(picture: Json) -> Iterator[str]:
    facts = {
        "Name": safe(f"{picture['namespace']}/{picture['name']}"),
        "Status": headline(picture),
        "Fix": safe(picture["fix"] or ""),
        "Strategy": picture["strategy"],
        "Replicas": ", ".join(f"{count} {name}" for name, count in picture["replicas"].items()),
    }
    if picture["setWeight"] is not None:
        facts["Weight"] = (
            f"{picture['actualWeight']}, for a step that asks for {picture['setWeight']}"
        )
        if picture["actualWeight"] == picture["setWeight"]:
            facts["Weight"] = str(picture["setWeight"])
    yield from (
        f"{click.style(f'{name}:'.ljust(10), bold=True)}{v}" for name, v in facts.items() if v
    )
    if picture["steps"]:
        yield f"{click.style('Steps:'.ljust(10), bold=True)}{_progress(picture)} done"
    for index, step in enumerate(picture["steps"]):
        is_now = index == picture["step"] and picture["phase"] != "Degraded"
        mark = ">" if is_now else "x" if index < picture["step"] else " "
        yield click.style(f"  [{mark}] {safe(step)}", bold=is_now)
    for replica_set in picture["replicaSets"]:
        revision = replica_set["revision"]
        yield ""
        yield click.style(f"Revision {revision}", bold=True) + "".join(
            f", {role}" for role in replica_set["roles"]
        )
        yield from _indented(_replica_set(replica_set))
        for experiment in (e for e in picture["experiments"] if e["revision"] == revision):
            yield from _indented(_experiment(experiment))
        for run in (each for each in picture["analysisRuns"] if each["revision"] == revision):
            yield from _indented(_run(run))


def _indented(block: Iterator[str]) -> Iterator[str]:
    return (f"  {line}" for line in block)


def _replica_set(shown: Json) -> Iterator[str]:
    count = (
        f"{shown['available']}/{shown['replicas']} available"
        if shown["replicas"]
        else "scaled down"
    )
    until = f", until {shown['scaleDownAt']}" if shown["scaleDownAt"] else ""
    yield safe(f"ReplicaSet {shown['name']}  {', '.join(shown['images'])}  {count}{until}")
    for pod in shown["pods"]:
        state = click.style(
            safe(pod["message"] or "ready"), fg="green" if pod["ready"] else "yellow"
        )
        yield f"  Pod {safe(pod['name'])}  {state}"


def _judged(kind: str, shown: Json) -> str:
    return f"{kind} {safe(shown['name'])}  {headline(shown)}"


def _experiment(shown: Json) -> Iterator[str]:
    yield _judged("Experiment", shown)
    for replica_set in shown["replicaSets"]:
        yield from _indented(_replica_set(replica_set))
    for run in shown["analysisRuns"]:
        yield from _indented(_run(run))


def _run(shown: Json) -> Iterator[str]:
    yield _judged("AnalysisRun", shown)
    for metric in shown["metrics"]:
        last = metric["measurements"][-_VALUES_SHOWN:]
        values = " ".join(
            click.style(
                safe((e["value"] or e["phase"])[:_VALUE_WIDTH]), fg=_COLOURS.get(e["phase"])
            )
            for e in last
        )
        yield f"  Metric {safe(metric['name'])}  {_phase(metric['phase'])}  {values}".rstrip()
