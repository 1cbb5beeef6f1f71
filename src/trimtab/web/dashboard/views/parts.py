"""What several views show alike: a link, an object's row, and a cause."""

from collections.abc import Iterable

from trimtab.api.meta import READY, Json, Ref, condition_of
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


def state_of(finding: Finding | None) -> str:
    return finding.state.name.lower() if finding else "unknown"


def row(ref: Ref, study: Study) -> Json:
    obj, finding = study.scene.everything[ref], study.answer.findings.get(ref)
    is_ready = finding is not None and finding.state is State.READY
    return link(ref) | {
        "state": state_of(finding),
        "detail": "" if is_ready or not finding else finding.detail[:_MAX_DETAIL],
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
