"""Folding a graph until it can be read, and placing it in columns from left to right."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from trimtab.api.dependencies import reachable
from trimtab.api.meta import Ref

# A graph of up to this many is shown whole, and a larger one is folded to about as many boxes.
READABLE = 30
# Opening a box shows this many of its members, and leaves a box for the rest.
OPENED_AT_ONCE = 25
# Up to this many that are not well, and are alike, are still shown one by one.
TROUBLED_APART = 6


class Node(NamedTuple):
    ref: Ref
    state: str


class Edge(NamedTuple):
    start: Ref
    end: Ref
    # The start has made the end, and is not just needed by it.
    delivers: bool = False
    blocks: bool = False


class Line(NamedTuple):
    start: str
    end: str
    delivers: bool
    blocks: bool


@dataclass(slots=True)
class Box:
    key: str
    members: list[Ref]
    state: str
    column: int
    row: float = 0


def lay_out(
    nodes: Sequence[Node], edges: Iterable[Edge], opened: Collection[str] = ()
) -> tuple[list[Box], list[Line]]:
    """`opened` are keys of boxes."""
    forward, closing = _without_cycles(edges)
    parents = defaultdict[Ref, list[Ref]](list)
    for edge in forward:
        parents[edge.end].append(edge.start)
    columns = _columns([each.ref for each in nodes], parents)
    groups = _fold(nodes, parents, columns)
    boxes = [box for group in groups for box in _boxes(group, columns, opened)]
    keys = {ref: box.key for box in boxes for ref in box.members}
    lines = _reduced(_lines(forward, keys)) + _lines((e for e in closing if e.blocks), keys)
    _place(boxes, lines)
    return boxes, lines


def _without_cycles(edges: Iterable[Edge]) -> tuple[list[Edge], list[Edge]]:
    """A bootstrapped Kustomization delivers its own source. Such an edge is the one to go."""
    forward, closing, after = [], [], defaultdict[Ref, list[Ref]](list)
    for edge in sorted(edges, key=lambda each: (each.delivers, each)):
        if edge.start == edge.end or edge.start in reachable(edge.end, after.__getitem__):
            closing.append(edge)
        else:
            forward.append(edge)
            after[edge.start].append(edge.end)
    return forward, closing


def _columns(refs: list[Ref], parents: Mapping[Ref, list[Ref]]) -> dict[Ref, int]:
    """Each comes after all its parents, in the result's order too."""
    columns: dict[Ref, int] = {}
    pending = refs[::-1]
    while pending:
        ref = pending[-1]
        if unplaced := [each for each in parents.get(ref, ()) if each not in columns]:
            pending += unplaced
        else:
            columns[pending.pop()] = max((columns[e] + 1 for e in parents.get(ref, ())), default=0)
    return columns


def _fold(
    nodes: Sequence[Node], parents: Mapping[Ref, list[Ref]], columns: Mapping[Ref, int]
) -> list[list[Node]]:
    """Those of a kind and a state that hang on the same boxes go into one."""
    if len(nodes) <= READABLE:
        return [[each] for each in nodes]
    troubled = [each.ref for each in nodes if each.state != "ready"]
    # What leads to a failure stays in sight, while there is room.
    near = {above for each in troubled for above in reachable(each, lambda r: parents.get(r, ()))}
    near = near if len(near) <= READABLE // 2 else set()
    by_column = defaultdict[int, list[Node]](list)
    for node in nodes:
        by_column[columns[node.ref]].append(node)
    groups: list[list[Node]] = []
    group_of: dict[Ref, int] = {}
    for _, members in sorted(by_column.items()):
        above = {e.ref: frozenset(group_of[p] for p in parents.get(e.ref, ())) for e in members}
        found = _grouped(members, near, above)
        if len(found) > READABLE // 2:
            found = _grouped(members, near, {})
        for group in found:
            group_of |= dict.fromkeys((each.ref for each in group), len(groups))
            groups.append(group)
    return groups


def _grouped(
    nodes: Iterable[Node], apart: Collection[Ref], above: Mapping[Ref, Hashable]
) -> list[list[Node]]:
    alike = defaultdict[Hashable, list[Node]](list)
    for node in nodes:
        is_apart = node.ref in apart and node.state == "ready"
        alike[node.ref if is_apart else (node.ref[:2], node.state, above.get(node.ref))].append(
            node
        )
    return [
        part
        for group in alike.values()
        for stays in [group[0].state != "ready" and len(group) <= TROUBLED_APART]
        for part in ([[each] for each in group] if stays else [group])
    ]


def _boxes(group: list[Node], columns: Mapping[Ref, int], opened: Collection[str]) -> list[Box]:
    refs, state = [each.ref for each in group], group[0].state
    column, boxes = columns[refs[0]], list[Box]()
    while len(refs) > 1 and _key(refs[0], "and more") in opened:
        boxes += (Box(_key(ref), [ref], state, column) for ref in refs[:OPENED_AT_ONCE])
        refs = refs[OPENED_AT_ONCE:]
    if refs:
        boxes.append(Box(_key(refs[0], "and more" * (len(refs) > 1)), refs, state, column))
    return boxes


def _key(ref: Ref, suffix: str = "") -> str:
    return hashlib.sha256(f"{ref.group}/{ref}{suffix}".encode()).hexdigest()[:10]


def _lines(edges: Iterable[Edge], keys: Mapping[Ref, str]) -> list[Line]:
    found: dict[tuple[str, str], Line] = {}
    for edge in edges:
        ends = (keys[edge.start], keys[edge.end])
        blocks = edge.blocks or (ends in found and found[ends].blocks)
        if ends[0] != ends[1]:
            found[ends] = Line(*ends, edge.delivers, blocks)
    return list(found.values())


def _reduced(lines: list[Line]) -> list[Line]:
    """Without those that a longer way already tells of, unless they block."""
    after = defaultdict[str, list[str]](list)
    for line in lines:
        after[line.start].append(line.end)
    beyond = {key: reachable(key, after.__getitem__).keys() for key in {e.end for e in lines}}
    implied = {
        start: {far for near in ends for far in beyond[near] if far != near}
        for start, ends in list(after.items())
    }
    return [each for each in lines if each.blocks or each.end not in implied[each.start]]


def _place(boxes: list[Box], lines: list[Line]) -> None:
    """Each near the middle of its parents, so that few lines cross. Trouble goes to the top."""
    parents, rows = defaultdict[str, list[str]](list), dict[str, float]()
    for line in lines:
        parents[line.end].append(line.start)
    on_path = {key for line in lines if line.blocks for key in (line.start, line.end)}

    def wish(box: Box) -> float:
        placed = [rows[each] for each in parents[box.key] if each in rows]
        return fmean(placed) if placed else 0

    def rank(box: Box) -> tuple[float, bool, bool, Ref]:
        return (wish(box), box.key not in on_path, box.state == "ready", box.members[0])

    for column in sorted({each.column for each in boxes}):
        free = 0.0
        for box in sorted((each for each in boxes if each.column == column), key=rank):
            box.row = rows[box.key] = max(free, round(wish(box)))
            free = box.row + 1
    boxes.sort(key=lambda each: (each.column, each.row))
