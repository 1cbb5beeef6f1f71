"""The views that list objects: the overview, Rollouts and managed resources."""

from trimtab.api.addons.standing import is_addon
from trimtab.api.managed.names import SYNCED, external_name
from trimtab.api.meta import Json, Ref, condition_of
from trimtab.api.rollouts.names import ROLLOUT
from trimtab.diagnosis.managed import is_crossplanes
from trimtab.formats.loose import text
from trimtab.operate.rollouts.picture import summary_of
from trimtab.web.dashboard.views.look import Look
from trimtab.web.dashboard.views.parts import row, verdict


async def overview(look: Look) -> Json:
    study = await look.survey()
    # There is one for each cluster, and the fleet's page shows those.
    shown = (e for e in study.answer.subjects if not (is_addon(e) and e.kind == "HelmReleaseProxy"))
    return verdict(study.answer) | {"rows": [row(ref, study) for ref in shown]}


async def rollouts(look: Look) -> Json:
    study = await look.survey()
    found = sorted(study.scene.all_of(ROLLOUT), key=Ref.of)
    rows = [row(Ref.of(each), study) | {"rollout": summary_of(each)} for each in found]
    return {"rows": rows, "unread": study.answer.unread}


async def managed(look: Look) -> Json:
    study = await look.survey()

    def described(ref: Ref) -> Json:
        obj = study.scene.everything[ref]
        package = text(obj, "spec.package")
        return row(ref, study) | {
            "synced": text(condition_of(obj, SYNCED), "status"),
            "externalName": external_name(obj),
            "config": text(obj, "spec.providerConfigRef.name") or package.rpartition("/")[2],
        }

    refs = filter(is_crossplanes, study.answer.subjects)
    return {"rows": list(map(described, refs)), "unread": study.answer.unread}
