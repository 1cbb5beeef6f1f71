"""Rollout: a Deployment that changes version by canary or by blue-green."""

from collections.abc import Iterator
from typing import Annotated

from msgspec import field

from trimtab.api.faults import Path
from trimtab.api.meta import Json, Model, Timestamp, doc
from trimtab.api.rollouts.analysis import Metadata, Unsupported
from trimtab.api.rollouts.routing import TrafficRouting
from trimtab.api.rollouts.steps import Analysis, Step
from trimtab.api.selectors import LabelSelector

CANARY_PATH = ("spec", "strategy", "canary")
BLUE_GREEN_PATH = ("spec", "strategy", "blueGreen")


class Preference(Model, kw_only=True, frozen=True):
    weight: int


class AntiAffinity(Model, kw_only=True, frozen=True):
    """Keeps the new pods off the stable ones' nodes."""

    preferred_during_scheduling_ignored_during_execution: Preference | None = None
    required_during_scheduling_ignored_during_execution: Json | None = None


class BackgroundAnalysis(Analysis, kw_only=True, frozen=True):
    starting_step: int = 0


class Threshold(Model, kw_only=True, frozen=True):
    type: Annotated[str, doc("Percent or Pods.")]
    value: int


class _Strategy(Model, kw_only=True, frozen=True):
    max_unavailable: Annotated[int | str, doc("A count, or a percentage of replicas.")] = "25%"
    scale_down_delay_seconds: Annotated[
        int | None, doc("How long the old pods stay after their traffic has left: 30.")
    ] = None
    scale_down_delay_revision_limit: Annotated[
        int | None, doc("How many old versions may be in that delay at once.")
    ] = None
    abort_scale_down_delay_seconds: Annotated[
        int | None, doc("How long the new pods stay after an abort: 30. 0 is for ever.")
    ] = None
    anti_affinity: AntiAffinity | None = None


class Canary(_Strategy, kw_only=True, frozen=True):
    steps: tuple[Step, ...] = ()
    stable_service: str = ""
    canary_service: str = ""
    traffic_routing: Annotated[
        TrafficRouting | None, doc("Left out, a weight is a share of the pods.")
    ] = None
    analysis: Annotated[BackgroundAnalysis | None, doc("Runs beside the steps.")] = None
    max_surge: Annotated[int | str, doc("A count, or a percentage of replicas.")] = "25%"
    dynamic_stable_scale: Annotated[bool, doc("Shrink stable as its traffic leaves.")] = False
    min_pods_per_replica_set: int = 0
    replica_progress_threshold: Annotated[
        Threshold | None, doc("How many of the canary's pods are enough to go on.")
    ] = None
    canary_metadata: Metadata | None = None
    stable_metadata: Metadata | None = None
    ping_pong: Unsupported = None

    @property
    def full_weight(self) -> int:
        given = self.traffic_routing and self.traffic_routing.max_traffic_weight
        return given or 100


class BlueGreen(_Strategy, kw_only=True, frozen=True):
    active_service: str
    preview_service: str = ""
    preview_replica_count: int | None = None
    auto_promotion_enabled: bool = True
    auto_promotion_seconds: int = 0
    pre_promotion_analysis: Analysis | None = None
    post_promotion_analysis: Analysis | None = None
    active_metadata: Metadata | None = None
    preview_metadata: Metadata | None = None


class Strategy(Model, kw_only=True, frozen=True):
    canary: Canary | None = None
    blue_green: BlueGreen | None = None


class WorkloadRef(Model, kw_only=True, frozen=True):
    api_version: str = ""
    kind: str = ""
    name: str = ""
    scale_down: Annotated[str, doc("never, onsuccess or progressively.")] = ""


class RollbackWindow(Model, kw_only=True, frozen=True):
    revisions: int = 0


class RunHistory(Model, kw_only=True, frozen=True):
    successful_run_history_limit: int = 5
    unsuccessful_run_history_limit: int = 5


class RolloutSpec(Model, kw_only=True, frozen=True):
    """The pods to run, and how a new version of them gets its traffic."""

    replicas: Annotated[int, doc("How many pods.")] = 1
    selector: Annotated[LabelSelector | None, doc("Finds its pods and ReplicaSets.")] = None
    template: Annotated[Json, doc("The pod template.")] = field(default_factory=dict)
    workload_ref: Annotated[
        WorkloadRef | None, doc("A Deployment, ReplicaSet or PodTemplate to take it from.")
    ] = None
    strategy: Annotated[Strategy, doc("canary or blueGreen.")] = Strategy()
    paused: Annotated[bool, doc("Stand still.")] = False
    restart_at: Annotated[Timestamp | None, doc("Replace the pods that are older.")] = None
    min_ready_seconds: Annotated[int, doc("How long a pod must be ready to count.")] = 0
    progress_deadline_seconds: Annotated[int, doc("How long it may make no progress.")] = 600
    progress_deadline_abort: Annotated[bool, doc("Abort when that has passed.")] = False
    revision_history_limit: Annotated[int, doc("How many old ReplicaSets to keep.")] = 10
    rollback_window: Annotated[
        RollbackWindow, doc("How far back a rollback skips steps and analysis.")
    ] = RollbackWindow()
    analysis: Annotated[RunHistory, doc("How many old runs to keep.")] = RunHistory()

    @property
    def steps(self) -> tuple[Step, ...]:
        return self.strategy.canary.steps if self.strategy.canary else ()

    @property
    def routing(self) -> TrafficRouting | None:
        return self.strategy.canary.traffic_routing if self.strategy.canary else None

    @property
    def live_service(self) -> str:
        """The one for the stable version. Empty if there is none."""
        canary, blue_green = self.strategy.canary, self.strategy.blue_green
        return canary.stable_service if canary else blue_green.active_service if blue_green else ""

    @property
    def trial_service(self) -> str:
        """The one for the new version."""
        canary, blue_green = self.strategy.canary, self.strategy.blue_green
        return canary.canary_service if canary else blue_green.preview_service if blue_green else ""

    def services(self) -> Iterator[tuple[Path, str]]:
        if self.strategy.canary:
            paths = ((*CANARY_PATH, "stableService"), (*CANARY_PATH, "canaryService"))
        else:
            paths = ((*BLUE_GREEN_PATH, "activeService"), (*BLUE_GREEN_PATH, "previewService"))
        names = (self.live_service, self.trial_service)
        return ((path, name) for path, name in zip(paths, names, strict=True) if name)

    @property
    def scales_lender_down(self) -> bool:
        lender = self.workload_ref
        return lender is not None and lender.scale_down in ("onsuccess", "progressively")

    @property
    def role_metadata(self) -> tuple[Metadata | None, Metadata | None]:
        """What the stable pods wear, and what the new ones do until they are stable."""
        if canary := self.strategy.canary:
            return canary.stable_metadata, canary.canary_metadata
        chosen = self.strategy.blue_green
        return (chosen.active_metadata, chosen.preview_metadata) if chosen else (None, None)
