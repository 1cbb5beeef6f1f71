"""The steps of a canary.

Fields are in the order of upstream's, and are left out when upstream's are, since a Rollout's
status holds a hash of their JSON. With another hash, a takeover would start the steps again.
"""

import re
from typing import Annotated

from msgspec import field

from trimtab.api.meta import Json, Model, doc
from trimtab.api.rollouts.analysis import (
    DryRun,
    FieldRef,
    Metadata,
    Retention,
    TemplateRef,
    Unsupported,
)
from trimtab.api.rollouts.experiment import ArmService
from trimtab.api.selectors import LabelSelector
from trimtab.formats.duration import parse_duration


class Pause(Model, kw_only=True, frozen=True):
    duration: Annotated[int | str | None, doc("Left out, it lasts until a promotion.")] = None

    @property
    def seconds(self) -> float | None:
        if isinstance(self.duration, str) and not re.fullmatch(r"[+-]?\d{1,10}", self.duration):
            return parse_duration(self.duration)
        return None if self.duration is None else int(self.duration)


class ValueSource(Model, kw_only=True, frozen=True):
    pod_template_hash_value: Annotated[str | None, doc("Stable or Latest.")] = None
    field_ref: Annotated[FieldRef | None, doc("A field of the Rollout.")] = None


class RolloutArgument(Model, kw_only=True, frozen=True):
    name: str
    value: str = ""
    value_from: ValueSource | None = None


class Analysis(Model, kw_only=True, frozen=True):
    templates: tuple[TemplateRef, ...] = ()
    args: tuple[RolloutArgument, ...] = ()
    dry_run: tuple[DryRun, ...] = ()
    measurement_retention: tuple[Retention, ...] = ()
    analysis_run_metadata: Metadata | None = None


class StepArm(Model, kw_only=True, frozen=True):
    name: str
    spec_ref: Annotated[str, doc("stable or canary.")]
    replicas: int | None = None
    metadata: Metadata = field(default_factory=Metadata)
    selector: LabelSelector | None = None
    weight: int | None = None
    service: ArmService | None = None


class StepAnalysis(Model, kw_only=True, frozen=True):
    name: str
    template_name: str
    cluster_scope: bool | None = None
    args: tuple[RolloutArgument, ...] = ()
    required_for_completion: bool = False


class ExperimentStep(Model, kw_only=True, frozen=True):
    templates: tuple[StepArm, ...]
    duration: str = ""
    analyses: tuple[StepAnalysis, ...] = ()
    dry_run: tuple[DryRun, ...] = ()
    analysis_run_metadata: Metadata = field(default_factory=Metadata)
    scale_down_delay_seconds: int | None = None


class CanaryScale(Model, kw_only=True, frozen=True):
    weight: int | None = None
    replicas: int | None = None
    match_traffic_weight: bool = False


class StringMatch(Model, kw_only=True, frozen=True):
    exact: str = ""
    prefix: str = ""
    regex: str = ""

    @property
    def pattern(self) -> str:
        """For a router that has no match by prefix."""
        return self.regex or "^" + re.sub(r"[][\\.+*?()|{}^$]", r"\\\g<0>", self.prefix) + ".*"


class HeaderMatch(Model, kw_only=True, frozen=True):
    header_name: str
    header_value: StringMatch


class HeaderRoute(Model, kw_only=True, frozen=True):
    name: str = ""
    match: Annotated[tuple[HeaderMatch, ...], doc("Left out, the route is removed.")] = ()


class Step(Model, kw_only=True, frozen=True):
    set_weight: int | None = None
    pause: Pause | None = None
    experiment: ExperimentStep | None = None
    analysis: Analysis | None = None
    set_canary_scale: CanaryScale | None = None
    set_header_route: HeaderRoute | None = None
    set_mirror_route: Annotated[Json | None, doc("Has no effect on these routers.")] = None
    plugin: Unsupported = None

    def __str__(self) -> str:
        if self.set_weight is not None:
            return f"setWeight: {self.set_weight}"
        if self.pause:
            return "pause" if self.pause.duration is None else f"pause: {self.pause.duration}"
        if self.experiment or self.analysis:
            return "experiment" if self.experiment else "analysis"
        if scale := self.set_canary_scale:
            if scale.match_traffic_weight:
                return "setCanaryScale: matchTrafficWeight"
            pods = f"{scale.weight}%" if scale.replicas is None else scale.replicas
            return f"setCanaryScale: {pods}"
        if self.set_header_route:
            return f"setHeaderRoute: {self.set_header_route.name}"
        return "setMirrorRoute" if self.set_mirror_route is not None else "plugin"
