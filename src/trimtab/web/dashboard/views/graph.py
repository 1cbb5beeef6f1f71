"""The dependency graph: what is in it. `layout` folds it and gives each box its place."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator, Mapping

from trimtab.api.dependencies import reachable
from trimtab.api.meta import Json, Ref
from trimtab.api.releases import HELM_RELEASE
from trimtab.diagnosis.findings import State
from trimtab.diagnosis.relations import inputs_of, is_a, is_passive, named_sources, prerequisites_of
from trimtab.formats.loose import field
from trimtab.web.dashboard.kinds import id_of, ref_of
from trimtab.web.dashboard.viewers import Study
from trimtab.web.dashboard.views.layout import Box, Edge, Node, lay_out
from trimtab.web.dashboard.views.look import Look
from trimtab.web.dashboard.views.parts import detail_of, link, state_of


async def graph(look: Look) -> Json:
    return await asyncio.to_thread(_graph, await look.survey(), look.query)


def _graph(study: Study, query: Mapping[str, str]) -> Json:
    findings, objects = study.answer.findings, study.scene.objects
    hidden = _idle_charts(study) if not query.get("focus") else set()
    edges = {(edge.start, edge.end): edge for edge in _edges(study, hidden)}
    ends = {each for pair in edges for each in pair}
    refs = ends | {ref for ref, obj in objects.items() if not is_passive(obj)} - hidden
    namespaces = sorted({each.namespace for each in refs} - {""})
    if focus := query.get("focus"):
        refs &= _kin_of(ref_of(focus), list(edges))
    elif namespace := query.get("namespace"):
        refs = {each for each in refs if each.namespace == namespace}
        refs |= {start for start, end in edges if end in refs}
    nodes = [Node(ref, state_of(ref, study)) for ref in sorted(refs)]
    kept = [each for each in edges.values() if each.start in refs and each.end in refs]
    boxes, lines = lay_out(nodes, kept, query.get("open", "").split(","))

    def described(box: Box) -> Json:
        placed = {"key": box.key, "column": box.column, "row": box.row, "state": box.state}
        first = box.members[0]
        if len(box.members) > 1:
            names = [each.name for each in box.members[:3]]
            return placed | {"kind": first.kind, "count": len(box.members), "names": names}
        return placed | link(first) | {"detail": detail_of(findings.get(first))}

    return {
        "boxes": list(map(described, boxes)),
        "lines": [each._asdict() for each in lines],
        "count": len(nodes),
        "namespaces": namespaces,
        "focus": focus and link(ref_of(focus)) | {"id": id_of(ref_of(focus))},
        "unread": study.answer.unread,
    }


def _idle_charts(study: Study) -> set[Ref]:
    """A release makes a HelmChart for itself, which tells nothing new while it is Ready."""
    objects, findings = study.scene.objects, study.answer.findings
    releases = (obj for ref, obj in objects.items() if is_a(ref, HELM_RELEASE))
    made = (each for obj in releases if field(obj, "spec.chart") for each in inputs_of(obj))
    return {each for each in made if each in objects and findings[each].state is State.READY}


def _edges(study: Study, hidden: set[Ref]) -> Iterator[Edge]:
    """Each goes the way of delivery. Of two between the same objects, the later counts."""
    scene, findings = study.scene, study.answer.findings
    flows = set()
    for ref, obj in scene.objects.items():
        if ref in hidden:
            continue
        if not hidden.isdisjoint(inputs := inputs_of(obj)):
            inputs = named_sources(obj)
        needed = [*inputs, *prerequisites_of(obj)]
        if (maker := scene.maker_of(ref)) and maker in scene.objects:
            flows.add((maker, ref))
            yield Edge(maker, ref, delivers=True)
        for each in (each for each in needed if each in scene.objects and each not in hidden):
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
