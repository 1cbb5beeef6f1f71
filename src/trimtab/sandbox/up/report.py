"""What `up` says once a delivery has settled: its warnings, its root causes, and the result."""

import asyncio
import shlex
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from rich.text import Text

from trimtab.api.addons.names import CHART_PROXY, CLUSTER_RESOURCE_SET
from trimtab.api.addons.standing import is_addon
from trimtab.api.core import EVENT
from trimtab.api.kustomizations import GROUP
from trimtab.api.meta import Json, Ref, annotations_of
from trimtab.api.sources import GIT_REPOSITORY
from trimtab.diagnosis.causes import Cause, Diagnosis
from trimtab.diagnosis.findings import AWAITS_DECISION, State
from trimtab.diagnosis.relations import (
    APPLIERS,
    Objects,
    is_a,
    is_applier,
    revision_of,
    short_revision,
)
from trimtab.diagnosis.warnings import forgiven_in, standing_warnings
from trimtab.engine import Engine
from trimtab.formats.duration import format_duration
from trimtab.formats.loose import entries, text
from trimtab.preview.layout import WORKING_TREE_URL
from trimtab.problem import Problem, ProblemError, listing
from trimtab.runtime.manager import FLUSH_SECONDS
from trimtab.sandbox.planes import ControlPlanes
from trimtab.sandbox.up import advice, places
from trimtab.sandbox.up.chart_edits import ChartEdits
from trimtab.sandbox.up.display import Display
from trimtab.sandbox.up.notices import managed_causes, notices
from trimtab.sandbox.up.obstacles import unreconciled
from trimtab.sandbox.up.options import Options
from trimtab.sandbox.up.tree import count, name_of, rows_of
from trimtab.sandbox.up.workspace import Workspace

MAX_NAMED = 8
MAX_WARNINGS = 20
MAX_PENDING = 20


class Reporter:
    """`keep_logs` saves the logs beyond this run, and returns where."""

    def __init__(
        self,
        options: Options,
        workspace: Workspace,
        engine: Engine,
        display: Display,
        keep_logs: Callable[[], Path],
    ) -> None:
        self._options = options
        self._workspace = workspace
        self._manager = engine.manager
        self._packages = engine.packages
        self._display = display
        self._keep_logs = keep_logs
        self._chart_edits = ChartEdits(workspace)
        self._told: set[Hashable] = set()

    async def settled(
        self, objects: Objects, diagnosis: Diagnosis, warnings: list[Cause], took: float
    ) -> bool:
        """Returns whether all is Ready."""
        causes = await self._tell(objects, diagnosis, warnings, last=self._options.once)
        ready = diagnosis.in_state(State.READY)
        share = _share(ready, objects)
        if causes:
            line = Text.assemble(("Failed", "bold red"), f": {count(len(causes), 'cause')}. ")
            self._display.say(line + f"{share} delivered.", error=True)
            return False
        if any(each.problem.code == AWAITS_DECISION for each in diagnosis.held):
            self._display.say(Text.assemble(("Paused", "bold yellow"), f": {share} delivered."))
            return False
        appliers = (objects[ref] for ref in ready if is_applier(ref))
        applied = sum(len(entries(each, "status.inventory.entries")) for each in appliers)
        revision = short_revision(revision_of(objects.get(Ref.of(self._workspace.layout.source))))
        self._display.say(
            Text.assemble(("Ready", "bold green"), f": {share} and {count(applied, 'object')}")
            + f" at {revision}, in {took:.1f}s."
        )
        return True

    async def timed_out(
        self, objects: Objects, diagnosis: Diagnosis, warnings: list[Cause], timeout: float
    ) -> None:
        await self._tell(objects, diagnosis, warnings, last=True)
        pending = [
            f"{name_of(row.ref)}: {row.state.value.lower()} {row.detail}".strip()
            if row.state is State.WAITING or not row.detail
            else f"{name_of(row.ref)}: {row.detail}"
            for row in rows_of(objects, diagnosis)
            if row.state in (State.WORKING, State.WAITING)
        ]
        if more := len(pending[MAX_PENDING:]):
            pending[MAX_PENDING:] = [f"and {more} more"]
        problem = Problem(
            "up-timeout",
            f"not Ready after {format_duration(timeout)}",
            "raise --timeout; without it and --once, the sandbox stays up for kubectl",
        )
        self._display.say(*lines_of(problem, [("pending", each) for each in pending]), error=True)

    async def _tell(
        self, objects: Objects, diagnosis: Diagnosis, warnings: list[Cause], *, last: bool
    ) -> list[Cause]:
        events = await self._warning_events()
        causes, mild = list(diagnosis.causes), _unreconciled_causes(objects)
        may_leave = self._options.allow_external and not self._options.offline
        unsent, faults = await notices(self._manager.client, may_leave=may_leave)
        mild += faults + warnings
        held, failing = managed_causes(self._packages.resources(), diagnosis)
        unsent, mild = [*unsent, *held], mild + failing
        for problem, ref in await self._chart_edits.ignored(objects):
            place = await asyncio.to_thread(places.located, problem, ref, objects, self._workspace)
            mild.append(Cause(place, [ref]))
        explained = await asyncio.to_thread(lambda: [self._explained(c, objects) for c in causes])
        if last:
            self._display.close()
        self._tell_sources(objects)
        self._tell_warnings(objects, events, mild, causes)
        for cause in (*diagnosis.held, *unsent):
            self._display.say(*_held(cause))
        if suspended := diagnosis.in_state(State.SUSPENDED):
            self._display.say(f"Suspended, and so left alone: {_named(suspended)}.")
        for cause, problem in zip(causes, explained, strict=True):
            self._display.say(*lines_of(problem, _reach(cause)), "", error=True)
        return causes

    def _explained(self, cause: Cause, objects: Objects) -> Problem:
        problem = advice.advised(cause, objects, has_key=self._options.age_key is not None)
        if problem.code == "internal-error":
            problem = replace(problem, fix=f"report it, with the logs in {self._keep_logs()}")
        whole = None if self._options.example else self._workspace.whole_repository()
        if whole and problem.code in ("path-not-found", "path-outside-artifact"):
            problem = replace(problem, fix=whole)
        return places.located(problem, cause.failing[0], objects, self._workspace)

    def _tell_sources(self, objects: Objects) -> None:
        """A guess must be in plain view, since it may hide a mistake."""
        usual = Ref.of(self._workspace.layout.source)
        for ref, obj in objects.items():
            folder = None if ref == usual else self._workspace.folder_for(obj)
            if folder and self._is_new(ref):
                guessed = text(obj, "spec.url") == WORKING_TREE_URL
                why = ", which nothing declares" if guessed else ""
                self._display.say(f"{folder} stands in for {ref.kind} {ref.key}{why}.")

    def _tell_warnings(
        self, objects: Objects, events: list[Json], mild: list[Cause], causes: list[Cause]
    ) -> None:
        found = [(problem, ref) for ref in objects for problem in standing_warnings(objects[ref])]
        standing, placeholders = {problem for problem, _ in found}, []
        # Those of add-ons are among the mild ones, or the causes.
        found = [(problem, ref) for problem, ref in found if not is_addon(ref)]
        for event in events:
            problem = forgiven_in(event)
            if problem is None or problem in standing:
                continue
            if problem.code == "placeholders-used":
                placeholders.append(problem.message.partition(" could not be")[0])
            elif self._is_new((problem, annotations_of(event).get(f"{GROUP}/revision"))):
                found.append((problem, _subject_of(event)))
        warnings: dict[Problem, Cause] = {}
        for problem, ref in found:
            warnings.setdefault(problem, Cause(problem)).failing.append(ref)
        errors = {each.problem.message for each in causes}
        shown = [*(e for e in mild if e.problem.message not in errors), *warnings.values()]
        sources = (ref.key for ref in objects if is_a(ref, GIT_REPOSITORY))
        shown += map(Cause, self._workspace.warnings(sources))

        for each in shown[:MAX_WARNINGS]:
            self._display.say(*lines_of(each.problem, _reach(each)), "", error=True)
        if more := len(shown[MAX_WARNINGS:]):
            self._display.say(f"There are {more} more warnings.", "", error=True)
        if fresh := sorted(filter(self._is_new, set(placeholders))):
            heading = "These could not be decrypted without --age-key, and have placeholder values:"
            self._display.say(Text(heading, "yellow"), *(f"  {each}" for each in fresh), "")

    async def _warning_events(self) -> list[Json]:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._manager.events.flush(), FLUSH_SECONDS)
        with suppress(ProblemError):
            pages = self._manager.client.pages(EVENT, "", {"fieldSelector": "type=Warning"})
            return [event async for page in pages for event in page["items"]]
        return []

    def _is_new(self, news: Hashable) -> bool:
        known = news in self._told
        self._told.add(news)
        return not known


def introduction(workspace: Workspace) -> str:
    entry = workspace.layout.entry or "."
    return f"Delivering {entry} from {workspace.repository.root}"


def sandbox_lines(planes: ControlPlanes, dashboard: str | None) -> list[Text]:
    workloads = planes.workloads.items()
    return [
        Text("Pods are simulated: they turn Ready, but no container runs. While this lasts:"),
        Text(f"export KUBECONFIG={shlex.quote(str(planes.management.kubeconfig))}", "bold"),
        *(Text(f"The kubeconfig of Cluster {key} is {each.kubeconfig}") for key, each in workloads),
        *([Text(f"The dashboard is at {dashboard}")] if dashboard else []),
        Text(),
    ]


def lines_of(problem: Problem, details: Iterable[tuple[str, str]]) -> list[Text]:
    colour = "red" if problem.severity == "error" else "yellow"
    label = (f"{problem.severity}[{problem.code}]", f"bold {colour}")
    parts = [("at", problem.location), *details, ("fix", problem.fix)]
    return [
        Text.assemble(label, f": {problem.message}"),
        *(Text.assemble("  ", (f"{name}:", "bold"), f" {value}") for name, value in parts if value),
    ]


def _reach(cause: Cause) -> list[tuple[str, str]]:
    return [("in", _named(cause.failing)), ("blocks", _named(cause.blocked))]


def _held(cause: Cause) -> list[Text]:
    waiting = [Text(f"  waiting for it: {_named(cause.blocked)}")] if cause.blocked else []
    label = ("Held back", "bold magenta")
    return [
        Text.assemble(label, f": {_named(cause.failing)}: {cause.problem.message}"),
        *waiting,
        Text(f"  to deliver it: {cause.problem.fix}"),
        Text(),
    ]


def _unreconciled_causes(objects: Objects) -> list[Cause]:
    by_kind: dict[str, list[tuple[Ref, Problem]]] = defaultdict(list)
    for unit, problem in unreconciled(objects):
        by_kind[problem.message].append((unit, problem))
    return [Cause(found[0][1], sorted({unit for unit, _ in found})) for found in by_kind.values()]


def _share(ready: list[Ref], objects: Objects) -> str:
    """As in "3 of 4 Kustomizations, 2 HelmReleases"."""
    parts = []
    for kind in (*APPLIERS, CLUSTER_RESOURCE_SET, CHART_PROXY):
        done, total = (sum(is_a(ref, kind) for ref in refs) for refs in (ready, objects))
        if total:
            parts.append(f"{done} of " * (done < total) + count(total, kind.kind))
    return ", ".join(parts)


def _subject_of(event: Json) -> Ref:
    subject = event["involvedObject"]
    group = subject.get("apiVersion", "").rpartition("/")[0]
    return Ref(group, *(subject.get(name, "") for name in ("kind", "namespace", "name")))


def _named(refs: Sequence[Ref]) -> str:
    return listing(map(name_of, dict.fromkeys(refs)), MAX_NAMED)
