"""Whether Trimtab would take the very objects that upstream takes: no fewer, and no more."""

from collections.abc import Iterator

from trimtab.api.meta import Json, Ref
from trimtab.api.upstream import shard_takes
from trimtab.install.takeover.survey import Survey
from trimtab.install.takeover.upstream import component_for
from trimtab.problem import Problem, listing


def check(survey: Survey) -> Iterator[Problem]:
    for component in sorted(survey.components):
        objects = [obj for obj in survey.moving if component_for(obj) == component]
        yield from _compare(survey, component, objects)
    for each in survey.controllers:
        if not each.watches_all_namespaces:
            yield Problem(
                "flux-one-namespace",
                "it runs with --watch-all-namespaces=false, and Trimtab acts in all namespaces",
                "keep other objects out with --watch-label-selector, or with RBAC on their kinds",
                str(each.ref),
            ).as_warning()
    shards = sorted({each.shard for each in survey.controllers} - {""})
    if len(shards) > 1 and not any(leader.shard for leader in survey.leaders):
        yield Problem(
            "flux-shards-merged",
            f"Flux runs in shards ({listing(shards)}), and one Trimtab would take them all",
            "to keep them apart, install with --shards",
        ).as_warning()


def _compare(survey: Survey, component: str, objects: list[Json]) -> Iterator[Problem]:
    leaders = [c for c in survey.leaders if component in c.reconciles | c.stands_down]
    if survey.leaders and not leaders:
        yield Problem(
            "takeover-objects-left",
            f"no Trimtab that runs does the work of {component}",
            f"run Trimtab without --controllers, or pass `--keep {component}` to takeover",
        )
        return
    shards, controllers = [each.shard for each in leaders] or [""], survey.of(component)
    theirs = {Ref.of(obj) for obj in objects if any(each.takes(obj) for each in controllers)}
    ours = {Ref.of(obj) for obj in objects if any(shard_takes(shard, obj) for shard in shards)}
    if left := sorted(theirs - ours):
        yield Problem(
            "takeover-objects-left",
            f"{component} reconciles {listing(left)}, and no shard of Trimtab's selects them",
            "name their shard in `trimtab install --shards`",
        )
    if woken := sorted(ours - theirs):
        yield Problem(
            "takeover-objects-woken",
            f"Trimtab would act on {listing(woken)}, which are outside the namespace or the"
            f" shards of {component}",
            "delete them, or leave them out with Trimtab's --watch-label-selector",
        )
