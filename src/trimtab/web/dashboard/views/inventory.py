"""What a unit has delivered, each object with its health."""

import asyncio
from collections import defaultdict

from trimtab.api.meta import Json, Key, Ref
from trimtab.apply.health import HealthRules
from trimtab.apply.health import State as Verdict
from trimtab.diagnosis.reader import FEW_NAMESPACES
from trimtab.diagnosis.scene import EVERYWHERE, inventory_of, is_remote
from trimtab.diagnosis.waits import rules_of
from trimtab.kube.client import JSON, METADATA_LIST
from trimtab.kube.discovery import Discovery
from trimtab.kube.errors import ApiError
from trimtab.web.dashboard.viewers import Study
from trimtab.web.dashboard.views.look import Look
from trimtab.web.dashboard.views.parts import link, row

# These are healthy once they exist, and are secret or large.
_BY_METADATA = ("Secret", "ConfigMap", "CustomResourceDefinition")
_STATES = {
    Verdict.CURRENT: "ready",
    Verdict.FAILED: "failed",
    Verdict.PAUSED: "held",
    Verdict.UNKNOWN: "unknown",
}
_WORST_FIRST = ("failed", "missing", "working", "waiting", "held", "suspended", "unknown", "ready")


async def of(look: Look, unit: Json, study: Study) -> list[Json]:
    refs = inventory_of(unit)
    if is_remote(unit):
        told = {"id": None, "state": "unknown", "detail": "in another cluster"}
        return [link(ref) | told for ref in refs]
    known = {e for e in refs if e in study.answer.findings and e in study.scene.everything}
    by_kind = defaultdict[tuple[str, str], list[Ref]](list)
    for ref in refs:
        if ref not in known:
            by_kind[ref[:2]].append(ref)
    rules = rules_of(unit)
    batches = await asyncio.gather(*(_of_kind(look, each, rules) for each in by_kind.values()))
    rows = [*(row(ref, study) for ref in known), *(each for batch in batches for each in batch)]
    return sorted(
        rows, key=lambda e: (_WORST_FIRST.index(e["state"]), e["kind"], e["namespace"], e["name"])
    )


async def _of_kind(look: Look, refs: list[Ref], rules: HealthRules) -> list[Json]:
    try:
        resource = await Discovery(look.mirror).find_any(*refs[0][:2])
    except ApiError as error:
        return [link(ref) | {"state": "unknown", "detail": error.message} for ref in refs]
    if resource is None:
        return [link(ref) | {"state": "missing", "detail": "its kind is gone"} for ref in refs]
    accept = METADATA_LIST if resource.kind in _BY_METADATA else JSON
    homes = {ref.namespace * resource.namespaced for ref in refs}
    shelves: dict[str, list[Json] | None] = {}
    if len(homes) > FEW_NAMESPACES:
        shelves = dict.fromkeys(homes, await look.listed(resource, EVERYWHERE, accept=accept))
    for home in homes:
        if shelves.get(home) is None:
            shelves[home] = await look.listed(resource, home, accept=accept)
    live = {Key.of(each): each for shelf in shelves.values() for each in shelf or ()}

    def judged(ref: Ref) -> Json:
        home = ref.namespace * resource.namespaced
        if shelves[home] is None:
            return {"state": "unknown", "detail": "you may not read it"}
        if (obj := live.get(Key(home, ref.name))) is None:
            return {"state": "missing", "detail": "it does not exist"}
        if accept != JSON:
            return {"state": "ready", "detail": ""}
        health = rules.assess(obj)
        detail = "" if health.state is Verdict.CURRENT else health.message
        return {"state": _STATES.get(health.state, "working"), "detail": detail}

    return [link(ref) | judged(ref) for ref in refs]
