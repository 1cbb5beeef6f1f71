"""What would go wrong on the way back to Flux, found before any change."""

from collections.abc import Iterator

from trimtab.api import kustomizations
from trimtab.api.core import DEPLOYMENT
from trimtab.api.installed import is_shared
from trimtab.api.kustomizations import KUSTOMIZATION, PRUNE_HELD
from trimtab.api.meta import Json, Ref, condition_of, failure_of, is_deleting
from trimtab.apply.inventory import read_inventory
from trimtab.apply.owner import labelled_owner
from trimtab.formats.loose import field, text
from trimtab.install.takeover.gaps.timing import releases_in_action, stranded_sources
from trimtab.install.takeover.record import record_of
from trimtab.install.takeover.survey import Survey
from trimtab.install.takeover.undo import returning
from trimtab.install.takeover.upstream import HELM, KUSTOMIZE, OPERATOR, SOURCE, component_for
from trimtab.problem import Problem, listing


def find_hazards(survey: Survey, changed: list[Json]) -> list[Problem]:
    # What Flux has been given already, it has done.
    stopped = [each for each in returning(survey) if not each.replicas]
    objects = [obj for obj in survey.objects.values() if any(c.takes(obj) for c in stopped)]
    return [
        *_flux_gone(survey, changed),
        *filter(None, map(_held_prune, objects)),
        *releases_in_action(objects),
        *stranded_sources(survey, objects),
        *_undeclared(survey, changed),
    ]


def _flux_gone(survey: Survey, changed: list[Json]) -> Iterator[Problem]:
    # An operator that has its instance makes the others again.
    has_operator = survey.of(OPERATOR) and survey.instances
    needed = {component_for(obj) for obj in survey.objects.values()} & {SOURCE, KUSTOMIZE, HELM}
    if changed and not has_operator and (gone := sorted(needed - survey.components)):
        yield Problem(
            "undo-flux-missing",
            f"there is no Deployment of {listing(gone)}, so Trimtab would have to go on with that",
            "apply Flux's manifests again, with your patches: `kubectl apply --server-side -k`",
        )
    for instance in survey.instances:
        if is_deleting(instance) and record_of(instance):
            yield Problem(
                "undo-instance-deleted",
                "it is being deleted, and stays paused, or Flux Operator would uninstall Flux,"
                " CRDs and all",
                "once it is gone, create it again",
                str(Ref.of(instance)),
            ).as_warning()


def _held_prune(obj: Json) -> Problem | None:
    failure, held = failure_of(obj), text(condition_of(obj, PRUNE_HELD), "message")
    if failure and failure.code == "render-empty":
        hold = failure
    elif held:
        hold = Problem.parse(held) or Problem("prune-held", held)
    else:
        return None
    return Problem(
        "undo-would-prune",
        f"Flux would at once delete what Trimtab holds back: {hold.message}",
        f"{hold.fix or 'wait until it is settled'}; or, to keep an object, annotate it with"
        f" {Ref.of(obj).group}/prune=disabled and pass --force",
        str(Ref.of(obj)),
    )


def _undeclared(survey: Survey, changed: list[Json]) -> Iterator[Problem]:
    gone = [c.ref.name for c in returning(survey) if _is_declared(c.deployment, survey) is False]
    if not gone:
        return
    cause = f"Git no longer declares {listing(gone)}"
    if shared := [Ref.of(o) for o in changed if _is_in_both(o) and _is_declared(o, survey)]:
        # Flux would apply Trimtab's version of these, and prune them with Trimtab's file.
        yield Problem(
            "undo-flux-undeclared",
            f"{cause}, and has {listing(shared)} from another file",
            "first put gotk-components.yaml back, list it in kustomization.yaml, and run"
            " `trimtab bootstrap` again",
        )
    else:
        yield Problem(
            "undo-flux-undeclared",
            f"{cause}: they will run, and nothing will upgrade them",
            "afterwards, put gotk-components.yaml back in Git, and list it in kustomization.yaml",
        ).as_warning()


def _is_in_both(obj: Json) -> bool:
    """Of Flux's manifests and Trimtab's."""
    return is_shared(Ref.of(obj)) and obj["kind"] != DEPLOYMENT.kind


def _is_declared(obj: Json, survey: Survey) -> bool | None:
    """By the Kustomization that has delivered it. None if there is none."""
    key = labelled_owner(kustomizations.GROUP, obj)
    unit = survey.objects.get(KUSTOMIZATION.ref(key)) if key else None
    return Ref.of(obj) in read_inventory(field(unit, "status.inventory")) if unit else None
