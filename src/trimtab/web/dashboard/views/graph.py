"""The dependency graph: what is in it. `layout` folds it and gives each box its place."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator, Mapping

from trimtab.api.dependencies import reachable
from trimtab.api.meta import Json, Ref
from trimtab.diagnosis.findings import State
from trimtab.diagnosis.relations import inputs_of, is_passive, prerequisites_of
from trimtab.web.dashboard.kinds import id_of, ref_of
from trimtab.web.dashboard.viewers import Study
from trimtab.web.dashboard.views.layout import Box, Edge, Node, lay_out
from trimtab.web.dashboard.views.look import Look
from trimtab.web.dashboard.views.parts import link, state_of


async def graph(look: Look) -> Json:
    return await asyncio.to_thread(_graph, await look.survey(), look.query)


def _graph(study: Study, query: Mapping[str, str]) -> Json:
    findings, objects = study.answer.findings, study.scene.objects
    edges = {(edge.start, edge.end): edge for edge in _edges(study)}
    ends = {each for pair in edges for each in pair}
    refs = ends | {ref for ref, obj in objects.items() if not is_passive(obj)}
    namespaces = sorted({each.namespace for each in refs} - {""})
    if focus := query.get("focus"):
        refs &= _kin_of(ref_of(focus), list(edges))
    elif namespace := query.get("namespace"):
        refs = {each for each in refs if each.namespace == namespace}
        refs |= {start for start, end in edges if end in refs}
    nodes = [Node(ref, state_of(findings.get(ref))) for ref in sorted(refs)]
    kept = [each for each in edges.values() if each.start in refs and each.end in refs]
    boxes, lines = lay_out(nodes, kept, query.get("open", "").split(","))

    def described(box: Box) -> Json:
        placed = {"key": box.key, "column": box.column, "row": box.row, "state": box.state}
        first = box.members[0]
        if len(box.members) > 1:
            names = [each.name for each in box.members[:3]]
            return placed | {"kind": first.kind, "count": len(box.members), "names": names}
        detail = findings[first].detail if first in findings else "it does not exist"
        return placed | link(first) | {"detail": detail[:200]}

    return {
        "boxes": list(map(described, boxes)),
        "lines": [each._asdict() for each in lines],
        "count": len(nodes),
        "namespaces": namespaces,
        "focus": focus and link(ref_of(focus)) | {"id": id_of(ref_of(focus))},
        "unread": study.answer.unread,
    }


def _edges(study: Study) -> Iterator[Edge]:
    """Each goes the way of delivery. Of two between the same objects, the later counts."""
    scene, findings = study.scene, study.answer.findings
    flows = set()
    for ref, obj in scene.objects.items():
        needed = [*inputs_of(obj), *prerequisites_of(obj)]
        if (maker := scene.maker_of(ref)) and maker in scene.objects:
            flows.add((maker, ref))
            yield Edge(maker, ref, delivers=True)
        for each in (each for each in needed if each in scene.objects):
            flows.add((each, ref))
            yield Edge(each, ref)
    for ref, finding in findings.items():
        for other in finding.waits_for if ref in scene.objects else ():
            blocks = other in findings and findings[other].state is not State.READY
            # A unit waits for what it needs, and also for the health of what it has delivered.
            if (other, ref) in flows:
                yield Edge(other, ref, blocks=blocks)
            else:
                yield Edge(ref, other, delivers=True, blocks=blocks)


def _kin_of(ref: Ref, pairs: list[tuple[Ref, Ref]]) -> set[Ref]:
    """All that leads to it, and all that it leads to."""
    after, before = defaultdict[Ref, list[Ref]](list), defaultdict[Ref, list[Ref]](list)
    for start, end in pairs:
        after[start].append(end)
        before[end].append(start)
    return {ref, *reachable(ref, after.__getitem__), *reachable(ref, before.__getitem__)}
