"""What a change takes off the workload clusters of Cluster API. No effects here."""

from collections.abc import Iterator
from contextlib import suppress

import msgspec

from trimtab.api.addons.clusters import selected
from trimtab.api.addons.names import CHART_PROXY, CLUSTER, CLUSTER_RESOURCE_SET
from trimtab.api.addons.sets import prunes
from trimtab.api.meta import Json
from trimtab.api.selectors import LabelSelector
from trimtab.formats.loose import field, text
from trimtab.preview.addons.fleet import as_stored
from trimtab.preview.diff.model import Id, Maker, Member, Side
from trimtab.preview.diff.report import Consequence, Effect
from trimtab.problem import ProblemError, listing

# A release cannot outlive a change of these. Each with its default.
_IDENTITY = {"chartName": "", "repoURL": "", "namespace": "default", "releaseName": ""}


def of_deleted_addon(id_: Id, maker: Maker, member: Member) -> Iterator[Consequence]:
    if loss := _loss(id_, member.obj):
        message = f"{loss} every cluster that it selects"
        yield Consequence(Effect.UNINSTALLED, "addon-removed", id_, maker.id, message)


def of_addon_update(id_: Id, maker: Maker, before: Member, now: Member) -> Iterator[Consequence]:
    if not id_.is_a(CHART_PROXY) or not (loss := _loss(id_, before.obj)):
        return
    changed = [
        name
        for name, default in _IDENTITY.items()
        if len({text(each.obj, f"spec.{name}") or default for each in (before, now)}) > 1
    ]
    if changed:
        message = f"{loss} every cluster and installed afresh, for its new {listing(changed)}"
        yield Consequence(Effect.UNINSTALLED, "addon-reinstalled", id_, maker.id, message)


def of_unselected(old: Side, new: Side) -> Iterator[Consequence]:
    """Of the Clusters that both sides declare."""
    clusters = [each for each in new.makers_of if each.is_a(CLUSTER) and old.find(each)]
    for id_, makers in new.makers_of.items() if clusters else ():
        now = makers[0].members[id_.ref].obj
        if (loss := _loss(id_, now)) and old.find(id_):
            with suppress(ProblemError, msgspec.ValidationError):
                if left := _selected(id_, clusters, old) - _selected(id_, clusters, new):
                    message = f"{loss} Cluster {listing(sorted(left))}, which it no longer selects"
                    reason, unit = "addon-unselected", makers[0].id
                    yield Consequence(Effect.UNINSTALLED, reason, id_, unit, message)


def _loss(id_: Id, addon: Json) -> str:
    """Empty for what leaves everything behind, and for any other kind."""
    if id_.is_a(CHART_PROXY) and text(addon, "spec.reconcileStrategy") != "InstallOnce":
        return f"chart {text(addon, 'spec.chartName')} is uninstalled from"
    is_pruning = id_.is_a(CLUSTER_RESOURCE_SET) and prunes(addon)
    return "its objects are deleted from" if is_pruning else ""


def _selected(addon: Id, clusters: list[Id], side: Side) -> set[str]:
    member = side.find(addon)
    selector = msgspec.convert(field(member and member.obj, "spec.clusterSelector"), LabelSelector)
    beside = ((each, side.find(each)) for each in clusters if each.cluster == addon.cluster)
    stored = [as_stored(found.obj, each.ref) for each, found in beside if found]
    return {each["metadata"]["name"] for each in selected(selector, addon.ref.namespace, stored)}
