"""The answer to "why?": the causes that bear on what was asked about, each with what to run."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from trimtab.api.addons.names import CLUSTER
from trimtab.api.dependencies import reachable
from trimtab.api.meta import Ref
from trimtab.diagnosis.attendance import UNATTENDED
from trimtab.diagnosis.causes import Cause, grouped
from trimtab.diagnosis.findings import SUSPENDED, Finding, State
from trimtab.diagnosis.fleet.grid import fleet_of
from trimtab.diagnosis.inquiry import Inquiry, inquire, workloads_of
from trimtab.diagnosis.next_steps import commands_for, out_of_retries, wait_command
from trimtab.diagnosis.notices import Notice, addon_notices, notices_for
from trimtab.diagnosis.origins import origin_of
from trimtab.diagnosis.question import Question
from trimtab.diagnosis.relations import inputs_of, is_applier
from trimtab.diagnosis.scene import Scene
from trimtab.diagnosis.workloads import is_examined
from trimtab.problem import Problem, listing

_DETAILS_SHOWN = 3
# Stands before all subjects, so that one search finds the way from any of them.
_START = Ref("", "", "", "")


@dataclass(frozen=True, slots=True)
class Explanation:
    problem: Problem
    # In the order to run them in.
    commands: Sequence[str]
    # The objects at which it starts, and those that wait for one of them.
    failing: Sequence[Ref]
    blocked: Sequence[Ref] = ()
    # Those that have delivered a failing workload, and are Ready since they do not wait for it.
    unaware: Sequence[Ref] = ()
    # The releases among them that will not try again by themselves.
    out_of_retries: Sequence[Ref] = ()
    # From the one object that was asked about to a failing one, with both ends.
    path: Sequence[Ref] = ()
    # The files or the chart that the first failing object comes from, in words.
    origin: str = ""


@dataclass(frozen=True, slots=True)
class Answer:
    subjects: Sequence[Ref]
    suspended: Sequence[Ref]
    # Why something is not Ready. The one that holds up most comes first.
    causes: Sequence[Explanation]
    notices: Sequence[Notice]
    # What the user may not read, in words.
    unread: Sequence[str]
    # Of all that was looked at, whether or not it bears on the question.
    findings: Mapping[Ref, Finding] = field(default_factory=dict, repr=False)


def answer(question: Question, scene: Scene) -> Answer:
    subjects, fleet = question.subjects_in(scene), fleet_of(scene)
    asked = list(subjects)
    if question.resource == CLUSTER:
        # To ask about a Cluster is to ask about what its add-ons do there.
        fleet = fleet.narrowed_to([each.key for each in subjects])
        asked += (each.addon for each in fleet.columns if each.addon in scene.everything)
    workloads = tuple(each for each in asked if is_examined(each) or question.resource == CLUSTER)
    inquiry = inquire(scene, fleet, workloads)
    findings = inquiry.findings
    makers = {each: ref for ref in scene.objects for each in workloads_of(ref, scene)}
    # A workload that runs well may still lack its last change, because its maker is stuck.
    starts = [*asked, *(makers[each] for each in subjects if each in makers and question.name)]
    blocking = _reach(asked, lambda ref: findings[ref].waits_for)
    bearing = _reach(
        starts, lambda ref: _bearing_on(ref, inquiry, downwards=len(workloads) < len(asked))
    )
    # Asked about by name, an object that stands still is not well, even if someone wanted that.
    feeding = _reach(starts if question.name else (), lambda ref: _inputs(ref, scene))

    def is_relevant(cause: Cause) -> bool:
        if cause.problem.code == SUSPENDED:
            ref = cause.failing[0]
            return ref in feeding or any(each in bearing for each in cause.blocked)
        return any(each in bearing for each in cause.failing)

    def rank(cause: Cause) -> tuple[bool, bool, int]:
        """Without a controller, every status may be out of date, and no fix would arrive."""
        reached = (*cause.failing, *cause.blocked)
        held_up = sum(e in blocking and findings[e].state is not State.READY for e in reached)
        problem = cause.problem
        return problem.code not in UNATTENDED, problem.severity != "error", -held_up

    def explain(cause: Cause) -> Explanation:
        failing = sorted(cause.failing, key=lambda ref: (ref not in blocking, ref not in bearing))
        cause, first = Cause(cause.problem, failing, cause.blocked), failing[0]
        behind = dict.fromkeys(makers[e] for e in (*failing, *cause.blocked) if e in makers)
        is_of_files = cause.problem.code not in (*UNATTENDED, SUSPENDED)
        return Explanation(
            cause.problem,
            commands_for(cause, inquiry),
            failing,
            cause.blocked,
            unaware=[each for each in behind if findings[each].state is State.READY],
            out_of_retries=out_of_retries(cause, scene.objects),
            path=_path(first, blocking if first in blocking else bearing) if question.name else (),
            origin=origin_of(first, scene) if is_of_files else "",
        )

    diagnosis = grouped(findings)
    causes = sorted(filter(is_relevant, (*diagnosis.causes, *diagnosis.held)), key=rank)
    explanations = list(map(explain, causes))
    explained = {ref for cause in causes for ref in (*cause.failing, *cause.blocked)}
    if working := [
        ref for ref in blocking if findings[ref].state is State.WORKING and ref not in explained
    ]:
        explanations.append(_still_working(working, list(blocking), inquiry))
    suspended = [each for each in subjects if findings[each].state is State.SUSPENDED]
    notices = [*notices_for(question, subjects, scene), *addon_notices(fleet, bearing)]
    notices = [each for each in notices if all(each.problem != c.problem for c in causes)]
    return Answer(subjects, suspended, explanations, notices, scene.unread(), findings)


def _reach(subjects: Sequence[Ref], edges: Callable[[Ref], Iterable[Ref]]) -> dict[Ref, Ref]:
    return reachable(_START, lambda ref: subjects if ref == _START else edges(ref))


def _path(end: Ref, came_from: dict[Ref, Ref]) -> list[Ref]:
    way = [end]
    while (before := came_from[way[-1]]) != _START:
        way.append(before)
    return way[::-1]


def _inputs(ref: Ref, scene: Scene) -> list[Ref]:
    objects = scene.objects
    return [each for each in inputs_of(objects[ref]) if each in objects] if ref in objects else []


def _bearing_on(ref: Ref, inquiry: Inquiry, *, downwards: bool) -> list[Ref]:
    """A failing source keeps new commits from a Ready object, whose own children may fail too."""
    scene = inquiry.scene
    found = [*inquiry.findings[ref].waits_for, *_inputs(ref, scene)]
    if downwards and is_applier(ref):
        found += workloads_of(ref, scene)
        found += (each for each in scene.delivered_by(ref) if each in scene.objects)
    return found


def _still_working(working: list[Ref], reached: list[Ref], inquiry: Inquiry) -> Explanation:
    findings = inquiry.findings
    waiters: dict[Ref, list[Ref]] = {}
    for ref in reached:
        for other in findings[ref].waits_for:
            waiters.setdefault(other, []).append(ref)
    behind = _reach(working, lambda ref: waiters.get(ref, ()))
    doing = (f"{ref} ({findings[ref].detail or 'being reconciled'})" for ref in working)
    problem = Problem(
        "still-working",
        f"not Ready yet, with no failure to be seen: {listing(doing, _DETAILS_SHOWN)}",
        "wait, and ask again",
        severity="warning",
    )
    blocked = sorted(behind.keys() - set(working))
    return Explanation(problem, [wait_command(working[0], inquiry)], working, blocked)
