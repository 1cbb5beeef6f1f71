"""What waits for a person and stops nothing: held deletions, and the warnings of Ready objects."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from trimtab.api.guard import GUARDED, awaiting_approval, held_by, spelled
from trimtab.api.meta import Key, Ref
from trimtab.api.receivers import RECEIVER
from trimtab.diagnosis import commands
from trimtab.diagnosis.addons import warnings_in
from trimtab.diagnosis.fleet.grid import Fleet
from trimtab.diagnosis.question import Question
from trimtab.diagnosis.relations import is_a
from trimtab.diagnosis.scene import EVERYWHERE, Scene
from trimtab.diagnosis.warnings import standing_warnings
from trimtab.problem import Problem

_GUARDED = "prune-guarded"
# It admits nothing that a shell would act on, since a command is made from it.
_HELD = re.compile(r"(\w+)/(?:([a-z0-9-]+)/)?([a-z0-9][a-z0-9.-]*) is no longer declared")
_KINDS = {each.kind: each for each in GUARDED}


class Notice(NamedTuple):
    problem: Problem
    # The object that it is about, by name, since a hold outlasts its unit.
    about: str
    command: str
    # What the prune guard holds, if this is about that.
    held: Ref | None = None


def notices_for(question: Question, subjects: Collection[Ref], scene: Scene) -> Iterator[Notice]:
    names = set(map(str, subjects))
    for ref, unit in sorted(_holds(scene).items()):
        homes = (EVERYWHERE, ref.namespace, *unit.split("/")[1:2])
        is_in_view = not (question.resource or question.name) and question.namespace in homes
        if is_in_view or names & {unit, str(ref)}:
            yield Notice(awaiting_approval(ref), unit, f"trimtab approve {spelled(ref)}", ref)
    for ref in subjects:
        for problem in standing_warnings(scene.objects[ref]) if ref in scene.objects else ():
            # The others are about sloppy input, and would bury the causes of a large cluster.
            leaves_undone = problem.code == "prune-held" or is_a(ref, RECEIVER)
            if problem.code != _GUARDED and (question.name or leaves_undone):
                yield Notice(problem, str(ref), commands.events(ref))


def addon_notices(fleet: Fleet, reached: Collection[Ref]) -> Iterator[Notice]:
    """An add-on that selects nothing is Ready, and is seldom meant to be."""
    told = set()
    for column in (each for each in fleet.columns if each.addon in reached):
        for problem in warnings_in(column):
            # Several add-ons may tell of one paused Cluster.
            if not problem.object or problem not in told:
                yield Notice(problem, str(column.addon), commands.fleet(column.addon))
            told.add(problem)


def _holds(scene: Scene) -> dict[Ref, str]:
    """Each with the unit that has dropped it. Who may not list them all has the units' word."""
    if scene.held is not None:
        return dict(scene.held)
    holds = {ref: by for ref, obj in scene.everything.items() if (by := held_by(obj))}
    for unit, obj in scene.objects.items():
        for problem in standing_warnings(obj):
            found = _HELD.match(problem.message) if problem.code == _GUARDED else None
            if found and found[1] in _KINDS:
                holds[_KINDS[found[1]].ref(Key(found[2] or "", found[3]))] = str(unit)
    return {ref: unit for ref, unit in holds.items() if is_a(ref, *GUARDED)}
