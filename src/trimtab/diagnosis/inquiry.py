"""A finding for each object in a scene that bears on a delivery, down to workloads and claims.

A controller's status is where this starts. Where the status only says that something else is not
ready, the blame moves on to that.
"""

from dataclasses import dataclass, field

from trimtab.api.addons.standing import is_addon
from trimtab.api.alerts import ALERT, PROVIDER
from trimtab.api.meta import PENDING_CODES, Ref, failure_of, is_deleting
from trimtab.api.releases import HELM_RELEASE
from trimtab.apply.health import State as Verdict
from trimtab.diagnosis import commands, waits
from trimtab.diagnosis.addons import examine_fleet
from trimtab.diagnosis.alerts import examine_alert, examine_provider
from trimtab.diagnosis.attendance import Attendant, absence_of, attendants_in, is_handled
from trimtab.diagnosis.causes import deadlocks
from trimtab.diagnosis.deletions import lingering, stuck_deletion
from trimtab.diagnosis.findings import (
    SUSPENDED,
    Examined,
    Finding,
    State,
    examine,
    failed,
    is_done,
    needed_by,
    waiting,
)
from trimtab.diagnosis.fleet.grid import Fleet
from trimtab.diagnosis.managed import is_crossplanes
from trimtab.diagnosis.messages import recognised
from trimtab.diagnosis.relations import has_succeeded, is_a, is_paused, prerequisites_of
from trimtab.diagnosis.releases import unmended
from trimtab.diagnosis.scene import Scene, hook_events
from trimtab.diagnosis.workloads import (
    WORKLOADS,
    examine_health,
    examine_traces,
    examine_workload,
    is_examined,
)
from trimtab.problem import Problem

_ECHOES = frozenset({*PENDING_CODES, "dependency-suspended", "source-suspended"})
_ABSENCES = ("source-not-found", "dependency-not-found")
# For the kinds that can be Ready, or have no status, and still fail at their work.
_CLOSER_LOOKS = {ALERT.kind: examine_alert, PROVIDER.kind: examine_provider}


@dataclass(slots=True)
class Inquiry:
    scene: Scene
    # The findings of add-ons and Clusters, which are made all at once.
    of_fleet: dict[Ref, Examined]
    findings: dict[Ref, Finding] = field(default_factory=dict)
    # For an object that is not well, the command that shows more of it, if its kind has one.
    commands: dict[Ref, str] = field(default_factory=dict)

    def note(self, ref: Ref, examined: Examined) -> Finding:
        self.findings[ref], self.commands[ref] = examined
        for other in examined.finding.waits_for:
            self.workload(other)
        return examined.finding

    def workload(self, ref: Ref) -> Finding:
        if known := self.findings.get(ref):
            return known
        return self.note(ref, self.of_fleet.get(ref) or examine_workload(ref, self.scene))


def inquire(scene: Scene, fleet: Fleet, workloads: tuple[Ref, ...] = ()) -> Inquiry:
    """`workloads` are examined even if nothing has delivered them."""
    inquiry, attendants = Inquiry(scene, examine_fleet(fleet, scene)), attendants_in(scene)
    for ref in scene.objects:
        finding = _by_status(ref, scene)
        if finding.state is State.READY and (look := _CLOSER_LOOKS.get(ref.kind)):
            finding, inquiry.commands[ref] = look(ref, scene)
        elif is_deleting(scene.objects[ref]):
            finding = _with_leftovers(ref, finding, inquiry)
        else:
            finding = _with_health(ref, finding, inquiry)
        inquiry.findings[ref] = _with_attendance(ref, finding, inquiry, attendants)
    delivered = [each for applier in scene.objects for each in workloads_of(applier, scene)]
    for ref in (*workloads, *delivered):
        inquiry.workload(ref)
    inquiry.findings |= deadlocks(inquiry.findings, scene.objects)
    return inquiry


def workloads_of(applier: Ref, scene: Scene) -> list[Ref]:
    """But for hooks, which stay behind when a later attempt has succeeded."""
    delivered = (each for each in scene.delivered_by(applier) if is_examined(each))
    return [each for each in delivered if not hook_events(scene.everything[each])]


def _by_status(ref: Ref, scene: Scene) -> Finding:
    objects, obj = scene.objects, scene.objects[ref]
    finding = examine(ref, objects)
    if finding.state is State.SUSPENDED:
        problem = Problem(SUSPENDED, f"{ref} is suspended", "resume it", object=str(ref))
        return finding._replace(problems=(problem,))
    if finding.state is State.READY:
        return finding
    if finding.state is State.WORKING and not is_deleting(obj) and (last := unmended(obj)):
        finding = failed(last)
    needed = [] if is_deleting(obj) else needed_by(ref, objects)
    asleep = (each for each in needed if each in objects and is_paused(objects[each]))
    blockers = (*finding.waits_for, *(each for each in asleep if not is_done(each, objects)))
    problems = [recognised(each, obj) for each in finding.problems]
    if any(_has_come(each, scene) for each in problems):
        ahead = (each for each in prerequisites_of(obj) if each in objects)
        problems, blockers = [], (*blockers, *(e for e in ahead if not is_done(e, objects)))
    if own := [each for each in problems if each.code not in _ECHOES]:
        return failed(*own)._replace(waits_for=blockers)
    if blockers:
        return waiting(tuple(dict.fromkeys(blockers)))
    if hidden := [each for each in needed if not scene.covers(each)]:
        # Trimtab's message tells what the other is doing, and Flux's does not.
        known = [each for each in problems if each.code not in PENDING_CODES]
        return failed(*(known or map(_unreadable, hidden)))
    # The other has come right, and Flux has yet to look again.
    return Finding(State.WORKING, finding.detail)


def _has_come(problem: Problem, scene: Scene) -> bool:
    """Flux goes on saying that something is missing until its next pass, which may be far off."""
    return problem.code in _ABSENCES and problem.object in map(str, scene.objects)


def _unreadable(ref: Ref) -> Problem:
    return Problem(
        "object-unreadable",
        f"the cause lies with {ref}, which you may not read",
        f"ask someone who may to run `{commands.trimtab('why', ref)}`",
        object=str(ref),
    )


def _with_health(ref: Ref, finding: Finding, inquiry: Inquiry) -> Finding:
    """A time-out is no cause when what was waited for has one."""
    scene = inquiry.scene
    culprits, slow = [], []
    for each in waits.awaited_by(ref, scene):
        if each in scene.objects:
            # One that is Ready at an older revision passes a health check.
            culprits += [each] * (not has_succeeded(scene.objects[each]))
        elif (state := _state_of(each, ref, inquiry)) is State.WORKING:
            slow.append(each)
        elif state is not State.READY:
            culprits.append(each)
    if culprits or (slow and not finding.problems):
        return waiting((*finding.waits_for, *culprits, *slow))
    return finding


def _state_of(ref: Ref, waiter: Ref, inquiry: Inquiry) -> State:
    """Ready also stands for what we know nothing against."""
    scene = inquiry.scene
    applier = scene.objects[waiter]
    obj = scene.everything.get(ref) or scene.everything.get(ref._replace(namespace=""))
    if obj and (health := waits.rules_of(applier).assess(obj)).state is not Verdict.CURRENT:
        of_fleet = inquiry.of_fleet.get(ref)
        if is_examined(ref) or (of_fleet and of_fleet.finding.problems):
            return inquiry.workload(Ref.of(obj)).state
        return inquiry.note(ref, examine_health(obj, health)).state
    if is_a(waiter, HELM_RELEASE):
        if obj and hook_events(obj) and is_a(ref, *WORKLOADS):
            return inquiry.workload(ref).state
        return _by_traces(ref, waiter, inquiry)
    failure = failure_of(applier)
    is_missed = failure is not None and f"{ref} status: 'NotFound'" in failure.message
    if obj or not scene.covers(ref) or not (is_missed or ref in waits.health_checks_of(applier)):
        return State.READY
    problem = Problem(
        "health-object-missing",
        f"a health check waits for {ref}, which does not exist",
        "correct spec.healthChecks, or see why nothing creates it",
        object=str(ref),
    )
    listing = commands.kubectl("get", ref._replace(name=""))
    return inquiry.note(ref, Examined(failed(problem), listing)).state


def _by_traces(ref: Ref, waiter: Ref, inquiry: Inquiry) -> State:
    """It is gone, or healthy again, since the release has undone its failed attempt."""
    release = inquiry.scene.objects[waiter]
    failure, named = failure_of(release), waits.named_by(release)
    # Trimtab's own message keeps the exit code, which no event has.
    if not failure or "keeps crashing" in failure.message or not is_a(ref, *WORKLOADS):
        return State.READY
    if named and ref not in named:
        return State.READY
    traces = examine_traces(ref, inquiry.scene, waits.failed_since(release))
    return inquiry.note(ref, traces).state if traces else State.READY


def _with_leftovers(ref: Ref, finding: Finding, inquiry: Inquiry) -> Finding:
    """A deletion that waits for others is not the one that is stuck."""
    scene, others = inquiry.scene, []
    for each in lingering(ref, inquiry.scene):
        if each in scene.objects or (is_crossplanes(each) and inquiry.workload(each).problems):
            others.append(each)
        elif is_addon(each):
            inquiry.workload(each)
            others.append(each)
        elif stuck := stuck_deletion(scene.everything[each]):
            inquiry.note(each, Examined(failed(stuck), commands.describe(each)))
            others.append(each)
    if finding.problems:
        return finding._replace(waits_for=tuple(others))
    if others:
        return waiting(tuple(others))
    return failed(stuck) if (stuck := stuck_deletion(scene.objects[ref])) else finding


def _with_attendance(
    ref: Ref, finding: Finding, inquiry: Inquiry, attendants: list[Attendant] | None
) -> Finding:
    """No status says that its controller has stopped."""
    obj = inquiry.scene.objects[ref]
    if finding.state is State.SUSPENDED:
        return finding
    if absence := absence_of(obj, attendants, inquiry.scene):
        if absence.deployment and inquiry.workload(absence.deployment).problems:
            return finding._replace(waits_for=(*finding.waits_for, absence.deployment))
        # Its own finalizer stays for this very reason.
        own = (each for each in finding.problems if each.code != "deletion-stuck")
        return finding._replace(problems=(*own, absence.problem))
    if finding.state is State.WORKING and not is_handled(obj) and not is_deleting(obj):
        return finding._replace(detail="no controller has taken it up yet")
    return finding
