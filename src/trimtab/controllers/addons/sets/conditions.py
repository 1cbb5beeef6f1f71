"""A ClusterResourceSet's conditions, with upstream's types and reasons in both its versions."""

from collections.abc import Mapping

from trimtab.api.addons import names
from trimtab.api.addons.clusters import is_paused
from trimtab.api.addons.reports import report_of
from trimtab.api.meta import Json, Key
from trimtab.controllers.addons.sets.clusters import Offered
from trimtab.controllers.addons.sets.offers import Role
from trimtab.problem import Problem
from trimtab.runtime.work import Work

_WARNINGS_SHOWN = 5
# What v1beta1 allows a message.
_OLD_LENGTH = 10_240

# By a Problem's code: the reason in v1beta2, and that in v1beta1.
_NOT_APPLIED = ("NotApplied", "ApplyFailed")
_UNREACHED = ("InternalError", "RemoteClusterClientFailed")
_UNSELECTED = ("InternalError", "ClusterMatchFailed")
_REASONS = {
    "addon-secret-type": ("WrongSecretType", "WrongSecretType"),
    **dict.fromkeys(("cluster-api-missing", "cluster-selector-empty"), _UNSELECTED),
    **dict.fromkeys(("api-unreachable", "api-unauthorized", "kubeconfig-invalid"), _UNREACHED),
    **dict.fromkeys((names.CLUSTER_PENDING, "config-not-found"), _UNREACHED),
}


def note_pause(work: Work) -> None:
    paused = is_paused(work.obj)
    work.status.mark(names.PAUSED, paused, "Paused" if paused else "NotPaused", "")


def fail(work: Work, role: Role, problem: Problem) -> None:
    """For the set as a whole."""
    if role.applies:
        _mark_applied(work, problem, str(problem))
    else:
        work.status.mark(names.RESOURCES_MAINTAINED, False, "NotMaintained", str(problem))


def sum_up(work: Work, role: Role, offered: Offered, matching: list[Json]) -> None:
    """While some cluster has yet to answer and none has failed, a condition stays as it is."""
    offer, results = offered.offer, offered.results
    selected = {Key.of(each).name for each in matching}
    applying = {n: e.applying for n, e in results.items() if e.applying and n in selected}
    maintaining = {name: each.maintaining for name, each in results.items() if each.maintaining}
    is_complete = selected <= results.keys()
    work.warnings += (e.problem.as_warning() for e in offer.contents if e.is_missing and e.problem)
    work.warnings += dict.fromkeys(p for _, each in sorted(results.items()) for p in each.warnings)
    if role.applies and not selected:
        work.status.clear(names.RESOURCES_APPLIED)
        work.status.set("deprecated", None)
    elif role.applies and (applying or is_complete):
        _mark_applied(work, _worst(applying), report_of(applying))
    if not offer.prunes:
        work.status.clear(names.RESOURCES_MAINTAINED)
    elif maintaining or is_complete:
        reason = "NotMaintained" if maintaining else "Maintained"
        # Beside upstream, this is the only place that is ours.
        aside = "" if role.applies else "\n".join(map(str, work.warnings[:_WARNINGS_SHOWN]))
        message = report_of(maintaining) or aside
        _tell_news(work, names.RESOURCES_MAINTAINED, reason, _worst(maintaining), message)


def _worst(problems: Mapping[str, Problem]) -> Problem | None:
    ordered = (problem for _, problem in sorted(problems.items()))
    return min(ordered, key=lambda each: each.code in names.PENDING, default=None)


def _mark_applied(work: Work, problem: Problem | None, message: str) -> None:
    reason, old_reason = _REASONS.get(problem.code, _NOT_APPLIED) if problem else ("Applied", "")
    _tell_news(work, names.RESOURCES_APPLIED, reason, problem, message)
    told = work.status.condition(names.RESOURCES_APPLIED) or {}
    old = {name: told[name] for name in ("type", "status", "lastTransitionTime")}
    if problem:
        old |= {"reason": old_reason, "severity": "Warning", "message": message[:_OLD_LENGTH]}
    work.status.set("deprecated", {"v1beta1": {"conditions": [old]}})


def _tell_news(work: Work, type_: str, reason: str, problem: Problem | None, message: str) -> None:
    before = (work.status.condition(type_) or {}).get("message", "")
    if problem and problem.code not in names.PENDING and f"[{problem.code}]" not in before:
        work.event(reason, message, warning=True)
    work.status.mark(type_, problem is None, reason, message)
