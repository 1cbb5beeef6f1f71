"""An object's page."""

import asyncio

from trimtab.api.addons.names import RELEASE_PROXY
from trimtab.api.core import EVENT
from trimtab.api.meta import Json, Ref
from trimtab.api.releases import HELM_RELEASE
from trimtab.api.rollouts.names import ROLLOUT
from trimtab.diagnosis.question import Question
from trimtab.diagnosis.relations import (
    RESOURCES,
    inputs_of,
    is_a,
    is_applier,
    labelled_makers,
    prerequisites_of,
    short_revision,
    shown_revision,
)
from trimtab.diagnosis.scene import last_seen
from trimtab.formats.address import shown
from trimtab.formats.loose import entries, field, number, text
from trimtab.operate.events import count_of
from trimtab.problem import ProblemError
from trimtab.web.dashboard.actions import actions_for, seen_of
from trimtab.web.dashboard.kinds import ref_of, require_kind
from trimtab.web.dashboard.viewers import Study
from trimtab.web.dashboard.views import inventory, rollouts, values
from trimtab.web.dashboard.views.look import Look
from trimtab.web.dashboard.views.parts import links, row, verdict

MAX_EVENTS = 50

# Each is shown if the spec has it. None of them holds a secret.
_FACTS = {
    "Path": "spec.path",
    "Branch": "spec.ref.branch",
    "Tag": "spec.ref.tag",
    "Range": "spec.ref.semver",
    "Bucket": "spec.bucketName",
    "Chart": "spec.chart.spec.chart spec.chart spec.chartName",
    "Wanted version": "spec.chart.spec.version spec.version",
    "Release": "spec.releaseName",
    "Target namespace": "spec.targetNamespace spec.namespace",
    "Account": "spec.serviceAccountName",
    "Interval": "spec.interval",
    "Package": "spec.package",
}


async def page(look: Look) -> Json:
    ref = ref_of(look.query.get("id", ""))
    question = Question(
        require_kind(ref), ref.name, ref.namespace, ref.namespace or look.viewer.home
    )
    study, events = await asyncio.gather(
        look.viewer.study(look.mirror, question), _events(look, ref)
    )
    if ref not in study.answer.subjects:
        raise ProblemError(question.unanswerable(study.scene))
    obj = study.scene.everything[ref]
    told = row(ref, study) | verdict(study.answer)
    told |= {
        "facts": _facts(obj),
        "relations": _relations(ref, study),
        "conditions": [
            {name: text(each, name) for name in ("type", "status", "reason", "message")}
            | {"since": text(each, "lastTransitionTime")}
            for each in entries(obj, "status.conditions")
        ],
        "history": list(map(_past, entries(obj, "status.history"))),
        "events": events,
        "actions": actions_for(obj),
        "isInGraph": ref[:2] in RESOURCES,
    }
    if is_applier(ref):
        told["inventory"] = await inventory.of(look, obj, study)
    if is_a(ref, HELM_RELEASE, RELEASE_PROXY):
        told["values"] = await values.of(look, obj, study.scene)
    if is_a(ref, ROLLOUT):
        told |= {"rollout": await rollouts.of(look, obj), "seen": seen_of(obj)}
    return told


def _facts(obj: Json) -> list[tuple[str, str]]:
    facts = {
        "Revision": shown_revision(obj),
        "Address": shown(text(obj, "spec.url") or text(obj, "spec.repoURL")),
    }
    for label, paths in _FACTS.items():
        facts[label] = next(filter(None, (text(obj, each) for each in paths.split())), "")
    if isinstance(prunes := field(obj, "spec.prune"), bool):
        facts["Prunes"] = "yes" if prunes else "no"
    return [each for each in facts.items() if each[1]]


def _relations(ref: Ref, study: Study) -> list[Json]:
    objects, obj = study.scene.objects, study.scene.everything[ref]
    is_served = ref in objects
    needs = {other: (*inputs_of(each), *prerequisites_of(each)) for other, each in objects.items()}
    related = {
        "Made from": inputs_of(obj) if is_served else [],
        "Depends on": prerequisites_of(obj) if is_served else [],
        "Delivered by": [each for each in labelled_makers(obj)[:1] if each != ref],
        "Needed by": [other for other, needed in needs.items() if ref in needed],
    }
    return [{"label": label} | links(refs) for label, refs in related.items() if refs]


def _past(entry: Json) -> Json:
    """Of a release's history, or a Kustomization's or a ResourceSet's."""
    if chart := text(entry, "chartName"):
        what = f"v{number(entry, 'version')}: {chart} {text(entry, 'chartVersion')}"
        return {"what": what, "result": text(entry, "status"), "at": text(entry, "lastDeployed")}
    return {
        "what": short_revision(text(entry, "metadata.revision") or text(entry, "digest")),
        "result": text(entry, "lastReconciledStatus"),
        "at": text(entry, "lastReconciled"),
        "took": text(entry, "lastReconciledDuration"),
        "times": number(entry, "totalReconciliations"),
    }


async def _events(look: Look, ref: Ref) -> list[Json] | None:
    name = ref.name.replace("\\", r"\\").replace(",", r"\,").replace("=", r"\=")
    fields = f"involvedObject.kind={ref.kind},involvedObject.name={name}"
    if (found := await look.listed(EVENT, ref.namespace or "default", fields)) is None:
        return None
    ordered = sorted(found, key=lambda e: (last_seen(e), text(e, "metadata.name")), reverse=True)
    return [
        {name: text(each, name) for name in ("type", "reason", "message")}
        | {"at": last_seen(each), "times": count_of(each)}
        for each in ordered[:MAX_EVENTS]
    ]
