"""Experiment: some ReplicaSets that run side by side for a while, under analysis."""

from typing import Annotated

from trimtab.api.meta import Json, Model, doc
from trimtab.api.rollouts.analysis import Argument, DryRun, Metadata, Retention
from trimtab.api.selectors import LabelSelector


class ArmService(Model, kw_only=True, frozen=True):
    name: Annotated[str, doc("By default, the ReplicaSet's.")] = ""


class Arm(Model, kw_only=True, frozen=True):
    name: str
    selector: LabelSelector
    template: Json
    replicas: int = 1
    min_ready_seconds: int = 0
    service: ArmService | None = None


class ExperimentAnalysis(Model, kw_only=True, frozen=True):
    name: str
    template_name: str
    cluster_scope: bool | None = None
    args: tuple[Argument, ...] = ()
    required_for_completion: bool = False


class ExperimentSpec(Model, kw_only=True, frozen=True):
    """What to run, and for how long."""

    templates: Annotated[tuple[Arm, ...], doc("One ReplicaSet each.")]
    duration: Annotated[str, doc("From when all pods are available. Left out, no end.")] = ""
    progress_deadline_seconds: Annotated[int, doc("How long pods may make no progress.")] = 600
    scale_down_delay_seconds: Annotated[int, doc("How long pods stay after the end.")] = 30
    terminate: Annotated[bool, doc("End it now.")] = False
    analyses: Annotated[tuple[ExperimentAnalysis, ...], doc("One AnalysisRun each.")] = ()
    analysis_run_metadata: Annotated[Metadata, doc("For those runs.")] = Metadata()
    dry_run: Annotated[tuple[DryRun, ...], doc("The metrics whose verdicts do not count.")] = ()
    measurement_retention: Annotated[
        tuple[Retention, ...], doc("How many measurements to keep, in place of ten.")
    ] = ()
