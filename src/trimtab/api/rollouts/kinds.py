"""The CRDs. Argo's controller may come to run on them, so they keep every field that it writes."""

from typing import Any

from trimtab.api.meta import AGE_COLUMN, Column, Json, Model, Resource, ServedKind
from trimtab.api.rollouts import names
from trimtab.api.rollouts.analysis import AnalysisRunSpec, AnalysisTemplateSpec
from trimtab.api.rollouts.experiment import ExperimentSpec
from trimtab.api.rollouts.rollout import RolloutSpec

_PHASE = Column("Status", ".status.phase")
_COUNTS = (
    Column("Desired", ".spec.replicas", "integer"),
    Column("Current", ".status.replicas", "integer"),
    Column("Up-to-date", ".status.updatedReplicas", "integer"),
    Column("Available", ".status.availableReplicas", "integer"),
)
_SCALE = {
    "specReplicasPath": ".spec.replicas",
    "statusReplicasPath": ".status.HPAReplicas",
    "labelSelectorPath": ".status.selector",
}


class _Status(Model, kw_only=True, frozen=True):
    phase: str = ""
    message: str = ""


def _kind(
    resource: Resource,
    description: str,
    spec: Any,
    short_name: str,
    columns: tuple[Column, ...] = (),
    subresources: Json | None = None,
) -> ServedKind:
    return ServedKind(
        resource,
        description,
        spec,
        _Status if columns else None,
        deprecated_versions=(),
        short_names=(short_name,),
        categories=(),
        columns=(*columns, AGE_COLUMN),
        subresources=subresources or {},
        is_flux=False,
    )


ROLLOUT_KINDS = (
    _kind(
        names.ROLLOUT,
        "Runs pods, and moves traffic to a new version of them by steps.",
        RolloutSpec,
        "ro",
        _COUNTS,
        {"status": {}, "scale": _SCALE},
    ),
    _kind(names.ANALYSIS_TEMPLATE, "Metrics to judge a version by.", AnalysisTemplateSpec, "at"),
    _kind(
        names.CLUSTER_ANALYSIS_TEMPLATE,
        "Metrics to judge a version by, for every namespace.",
        AnalysisTemplateSpec,
        "cat",
    ),
    _kind(names.ANALYSIS_RUN, "Measures and judges.", AnalysisRunSpec, "ar", (_PHASE,)),
    _kind(names.EXPERIMENT, "Runs versions side by side.", ExperimentSpec, "exp", (_PHASE,)),
)
