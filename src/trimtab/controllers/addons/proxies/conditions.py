"""The conditions of both kinds of proxy, with upstream's types and reasons."""

from collections.abc import Iterable, Mapping

from trimtab.api.addons import names
from trimtab.api.addons.clusters import PAUSED_CLUSTER, is_paused
from trimtab.api.addons.reports import report_of
from trimtab.api.faults import Fault
from trimtab.api.meta import READY, Json, Key, condition_of, failure_of, is_deleting, is_ready
from trimtab.problem import Problem, ProblemError
from trimtab.runtime.work import Work


def pending(what: str) -> Problem:
    return Problem(names.ADDON_PENDING, what)


UPDATING = ("HelmReleaseProxySpecsUpdating", pending("its HelmReleaseProxy is being updated"))
REINSTALLING = ("HelmReleaseProxyReinstalling", pending("the earlier release is being removed"))


def note_pause(work: Work, paused: bool) -> bool:
    if paused:
        work.status.mark(names.PAUSED, True, "Paused", "")
    else:
        work.status.clear(names.PAUSED)
    return paused


def note_faults(work: Work, faults: Iterable[Fault]) -> None:
    """Raises the first that is no mere warning."""
    for fault in faults:
        if fault.problem.severity != "warning":
            raise ProblemError(fault.problem)
        work.warnings.append(fault.problem)


def tell(work: Work, type_: str, reason: str, message: str) -> None:
    """That it does not hold, and so neither does Ready."""
    work.status.mark(type_, False, reason, message)
    work.status.mark(READY, False, reason, message)


def fail(work: Work, type_: str, reason: str, problem: Problem) -> None:
    """As `tell`, with an event for a failure that is news."""
    before = (work.status.condition(READY) or {}).get("message")
    if problem.code not in names.PENDING and before != str(problem):
        work.event(reason, str(problem), warning=True)
    tell(work, type_, reason, str(problem))


def sum_up(
    work: Work,
    obstacles: Mapping[str, tuple[str, Problem]],
    proxies: Mapping[str, list[Json]],
    matching: Iterable[Json],
) -> None:
    """For a HelmChartProxy. The maps are by the Clusters' names."""
    expected = (Key.of(e).name for e in matching if not (is_paused(e) or is_deleting(e)))
    unready = {name: UPDATING[1] for name in expected if name not in proxies}
    unready |= {name: why for name, each in proxies.items() if (why := _why_not_ready(each[0]))}
    blocked = {name: problem for name, (_, problem) in obstacles.items()}
    # What keeps an old release from going says more than that it is going.
    causes = unready | {
        name: problem
        for name, problem in blocked.items()
        if problem.code not in names.PENDING or name not in unready
    }
    first = min(obstacles.values(), key=lambda each: each[1].code in names.PENDING, default=None)
    reason = first[0] if first else "IssuesReported"
    for type_, problems, reasons in (
        (names.SPECS_UP_TO_DATE, blocked, ("UpToDate", reason)),
        (names.PROXIES_READY, unready, ("Ready", "IssuesReported")),
        (READY, causes, ("Ready", reason)),
    ):
        work.status.mark(type_, not problems, reasons[bool(problems)], report_of(problems))


def _why_not_ready(proxy: Json) -> Problem | None:
    if is_deleting(proxy):
        return failure_of(proxy) or pending("the release is being removed")
    if is_ready(proxy):
        return None
    if condition_of(proxy, names.PAUSED):
        return PAUSED_CLUSTER
    return failure_of(proxy) or pending("the release is being looked at")
