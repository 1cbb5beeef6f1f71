"""What is being delivered, as the rows of a tree: each object under the one that made it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from trimtab.api.generators import ARTIFACT_GENERATOR
from trimtab.api.input_providers import INPUT_PROVIDER
from trimtab.api.kustomizations import is_unit
from trimtab.api.meta import DEFAULT_NAMESPACE, Json, Ref
from trimtab.api.releases import HELM_RELEASE
from trimtab.diagnosis.causes import Diagnosis
from trimtab.diagnosis.findings import Finding, State
from trimtab.diagnosis.relations import (
    Objects,
    is_a,
    is_applier,
    prerequisites_of,
    revision_of,
    short_revision,
)
from trimtab.formats.loose import entries, text
from trimtab.sandbox.up.addons import parent_of

# These say no more than "Working" does.
_ROUTINE = re.compile(
    r"^(Applying revision .*|processing object.*|Running (step .*)?health checks .*?: )"
)
_TIMEOUT = re.compile(r"(?<=') action with timeout of [\w.]+")


class Row(NamedTuple):
    ref: Ref
    parent: Ref | None
    state: State
    detail: str


def rows_of(objects: Objects, diagnosis: Diagnosis) -> list[Row]:
    """Parents first. Siblings come in the order in which they are delivered."""
    children: dict[Ref | None, list[Ref]] = defaultdict(list)
    depths = _depths(objects)
    for ref in sorted(objects, key=lambda ref: (is_applier(ref), depths[ref], ref)):
        children[parent_of(ref, objects)].append(ref)
    rows: dict[Ref, Row] = {}
    # Two that apply each other are under no root.
    for top in (*children[None], *objects):
        pending: list[tuple[Ref, Ref | None]] = [(top, None)]
        while pending:
            ref, parent = pending.pop()
            if ref not in rows:
                finding = diagnosis.findings[ref]
                rows[ref] = Row(ref, parent, finding.state, _detail(ref, objects[ref], finding))
                pending += [(child, ref) for child in reversed(children[ref])]
    return list(rows.values())


def most_telling(rows: Sequence[Row], room: int) -> list[Row]:
    """At most `room` rows, with their parents: failures first, and what is Ready last."""
    by_ref, order = {row.ref: row for row in rows}, list(State)
    kept: set[Ref] = set()
    lineages = {row.ref: {each.ref for each in _lineage(row, by_ref)} for row in rows}
    for row in sorted(rows, key=lambda row: (order.index(row.state), len(lineages[row.ref]))):
        if len(wider := kept | lineages[row.ref]) <= room:
            kept = wider
    return [row for row in rows if row.ref in kept]


def with_guides(rows: Sequence[Row]) -> Iterator[tuple[str, Row]]:
    """Each row with the lines that lead to it."""
    last = {row.parent: row.ref for row in rows}
    below: dict[Ref, str] = {}
    for row in rows:
        if row.parent is None:
            below[row.ref] = ""
            yield "", row
            continue
        branch, trunk = ("└─ ", "   ") if last[row.parent] == row.ref else ("├─ ", "│  ")
        below[row.ref] = below[row.parent] + trunk
        yield below[row.parent] + branch, row


def tally(rows: Sequence[Row]) -> str:
    counts = Counter(row.state for row in rows)
    return ", ".join(f"{counts[each]} {each.value.lower()}" for each in State if counts[each])


def name_of(ref: Ref) -> str:
    name = ref.name if ref.namespace == DEFAULT_NAMESPACE else str(ref.key)
    return name if is_unit(ref) else f"{ref.kind} {name}"


def count(number: int, noun: str) -> str:
    plural = f"{noun[:-1]}ies" if noun.endswith("y") else f"{noun}s"
    return f"{number} {noun if number == 1 else plural}"


def _depths(objects: Objects) -> dict[Ref, int]:
    """How many dependencies deep each is. The members of a cycle come last."""
    needs = {
        ref: {each for each in prerequisites_of(obj) if each in objects}
        for ref, obj in objects.items()
    }
    depths: dict[Ref, int] = {}
    while free := [ref for ref, needed in needs.items() if needed <= depths.keys()]:
        depths |= dict.fromkeys(free, len(depths))
        needs = {ref: needed for ref, needed in needs.items() if ref not in depths}
    return depths | dict.fromkeys(needs, len(depths))


def _lineage(row: Row, by_ref: Mapping[Ref, Row]) -> Iterator[Row]:
    yield row
    while row.parent is not None:
        row = by_ref[row.parent]
        yield row


def _result(ref: Ref, obj: Json) -> str:
    if is_a(ref, ARTIFACT_GENERATOR):
        return count(len(entries(obj, "status.inventory")), "artifact")
    if is_a(ref, INPUT_PROVIDER):
        return count(len(entries(obj, "status.exportedInputs")), "input")
    if not is_applier(ref):
        return short_revision(revision_of(obj))
    applied = count(len(entries(obj, "status.inventory.entries")), "object")
    if is_a(ref, HELM_RELEASE) and (history := entries(obj, "status.history")):
        return f"{text(history[0], 'chartName')}@{text(history[0], 'chartVersion')}, {applied}"
    return applied


def _detail(ref: Ref, obj: Json, finding: Finding) -> str:
    if finding.state is State.READY:
        return finding.detail or _result(ref, obj)
    if finding.state is State.WORKING:
        return _TIMEOUT.sub("", _ROUTINE.sub("", finding.detail)).partition("\n")[0]
    return finding.detail.partition("\n")[0]
