"""What several views show alike: a link, an object's row, and a cause."""

from collections.abc import Iterable

from trimtab.api.meta import READY, STALLED, Json, Ref, condition_of
from trimtab.diagnosis.answer import Answer, Explanation
from trimtab.diagnosis.findings import Finding, State
from trimtab.diagnosis.notices import Notice
from trimtab.diagnosis.relations import short_revision, shown_revision
from trimtab.formats.loose import text
from trimtab.problem import problem_json
from trimtab.web.dashboard.kinds import id_of, paged_kind
from trimtab.web.dashboard.viewers import Study

MAX_LINKS = 30
_MAX_DETAIL = 300


def link(ref: Ref) -> Json:
    """With an `id` if it has a page."""
    named = {"kind": ref.kind, "namespace": ref.namespace, "name": ref.name}
    return named | ({"id": id_of(ref)} if paged_kind(ref) else {})


def links(refs: Iterable[Ref]) -> Json:
    refs = list(refs)
    return {"items": list(map(link, refs[:MAX_LINKS])), "count": len(refs)}


def state_of(ref: Ref, study: Study) -> str:
    finding, obj = study.answer.findings.get(ref), study.scene.objects.get(ref)
    if finding is None:
        return "unknown"
    # Its cause lies elsewhere, but it has given up waiting.
    has_stalled = finding.state is State.WAITING and obj and condition_of(obj, STALLED)
    return "failed" if has_stalled else finding.state.name.lower()


def detail_of(finding: Finding | None) -> str:
    if finding is None or finding.state is State.READY:
        return ""
    return "waits " * (finding.state is State.WAITING) + finding.detail[:_MAX_DETAIL]


def row(ref: Ref, study: Study) -> Json:
    obj, finding = study.scene.everything[ref], study.answer.findings.get(ref)
    return link(ref) | {
        "state": state_of(ref, study),
        "detail": detail_of(finding),
        "revision": short_revision(shown_revision(obj)),
        "since": text(condition_of(obj, READY), "lastTransitionTime"),
    }


def verdict(answer: Answer) -> Json:
    return {
        "causes": list(map(_cause, answer.causes)),
        "notices": list(map(_notice, answer.notices)),
        "unread": answer.unread,
    }


def _cause(cause: Explanation) -> Json:
    return problem_json(cause.problem) | {
        "failing": links(cause.failing),
        "blocked": links(cause.blocked),
        "unaware": links(cause.unaware),
        "path": list(map(link, cause.path)),
        "origin": cause.origin,
        "commands": cause.commands[:3],
    }


def _notice(notice: Notice) -> Json:
    told = problem_json(notice.problem) | {"about": notice.about, "commands": [notice.command]}
    return told | ({"held": link(notice.held) | {"id": id_of(notice.held)}} if notice.held else {})
