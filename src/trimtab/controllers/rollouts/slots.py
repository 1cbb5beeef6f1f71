"""What goes into each of a Rollout's slots: an AnalysisRun, or a step's Experiment."""

from collections.abc import Mapping
from dataclasses import replace

import msgspec

from trimtab.api.meta import Json, Key, Resource, labels_of
from trimtab.api.rollouts import templates
from trimtab.api.rollouts.analysis import Argument, Metadata
from trimtab.api.rollouts.experiment import Arm, ArmService, ExperimentAnalysis, ExperimentSpec
from trimtab.api.rollouts.names import ANALYSIS_RUN, EXPERIMENT, HASH_LABEL, REVISION, Verdict
from trimtab.api.rollouts.references import arguments_for, run_spec_for
from trimtab.api.rollouts.rollout import RolloutSpec
from trimtab.api.rollouts.steps import ExperimentStep, RolloutArgument, StepArm
from trimtab.controllers.rollouts.analysis.outcome import cause_in, is_blind
from trimtab.controllers.rollouts.plan.course import analysis_in
from trimtab.controllers.rollouts.plan.situation import EXPERIMENT_SLOT, Course, Situation, Trial
from trimtab.controllers.rollouts.telling import tell
from trimtab.controllers.rollouts.trials import Children, template_finder, verdict_in
from trimtab.controllers.rollouts.visit import Visit
from trimtab.formats.loose import entries, number, text
from trimtab.problem import Problem

_STEP_LABEL = "step-index"
_SUFFIXES = {"Background": "", "PrePromotion": "-pre", "PostPromotion": "-post"}
_OCCASIONS = {
    "Step": "Step-based analysis",
    "Background": "Background analysis",
    "PrePromotion": "Blue/green pre-promotion analysis",
    "PostPromotion": "Blue/green post-promotion analysis",
    EXPERIMENT_SLOT: "Experiment analysis",
}


def _kind_in(slot: str) -> Resource:
    return EXPERIMENT if slot == EXPERIMENT_SLOT else ANALYSIS_RUN


class Slots:
    def __init__(self, visit: Visit, spec: RolloutSpec, children: Children) -> None:
        self._visit = visit
        self._spec = spec
        self._children = children

    async def read(self, course: Course) -> dict[str, Trial]:
        found = {}
        for slot, name in course.trials.items():
            if obj := await self._children.named(self._visit, _kind_in(slot), name):
                found[slot] = await self._trial_of(slot, obj, course.index)
        return found

    async def fill(
        self, now: Situation, slots: list[str], replica_sets: Mapping[str, Json]
    ) -> Situation:
        """Returns the situation with them."""
        for slot in slots:
            if slot == EXPERIMENT_SLOT and now.step and now.step.experiment:
                wanted = self._experiment(now, now.step.experiment, replica_sets)
            else:
                wanted = await self._run(now, slot)
            started = await self._children.start(self._visit, _kind_in(slot), wanted)
            kind, name = _kind_in(slot).kind, Key.of(started).name
            tell(self._visit, f"{kind}Created", f"Created {kind} '{name}'")
            course = replace(now.course, trials={**now.course.trials, slot: name})
            trial = await self._trial_of(slot, started, course.index)
            now = replace(now, course=course, trials={**now.trials, slot: trial})
        return now

    async def tidy(self, now: Situation) -> None:
        """Only what the stored status no longer names is stopped: that would count as a pass."""
        visit, names = self._visit, set(now.course.trials.values())
        hashes = {each.hash for each in now.versions}
        for resource in (ANALYSIS_RUN, EXPERIMENT):
            await self._children.stop_all_but(visit, resource, names)
            await self._children.trim(visit, resource, names, self._spec.analysis, hashes)

    async def _trial_of(self, slot: str, obj: Json, index: int) -> Trial:
        verdict, message = verdict_in(obj), text(obj, "status.message")
        step = labels_of(obj).get(_STEP_LABEL, "")
        cause = cause_in(obj) if slot != EXPERIMENT_SLOT else await self._experiments_cause(obj)
        return Trial(
            verdict,
            cause.message if verdict is Verdict.INCONCLUSIVE else message,
            str(cause.within(f"{_OCCASIONS[slot]} phase error/failed")),
            int(step) if step.isdecimal() else None,
            is_blind(obj),
            self._arms_of(obj, index) if verdict is Verdict.RUNNING else (),
        )

    async def _experiments_cause(self, experiment: Json) -> Problem:
        for each in entries(experiment, "status.analysisRuns"):
            if each.get("phase") == verdict_in(experiment) and text(each, "analysisRun"):
                key = self._visit.key(each["analysisRun"])
                if run := self._visit.manager.store(ANALYSIS_RUN).get(key):
                    return cause_in(run)
        key = Key.of(experiment)
        fix = f"see `kubectl describe experiment {key.name} -n {key.namespace}`"
        return Problem("analysis-failed", text(experiment, "status.message"), fix)

    def _arms_of(self, experiment: Json, index: int) -> tuple[tuple[str, str, int], ...]:
        steps = self._spec.steps
        step = steps[index].experiment if 0 <= index < len(steps) else None
        weights = {each.name: each.weight for each in (step.templates if step else ())}
        return tuple(
            (each["serviceName"], text(each, "podTemplateHash"), weight)
            for each in entries(experiment, "status.templateStatuses")
            if (weight := weights.get(each["name"]))
            if text(each, "serviceName") and number(each, "availableReplicas")
        )

    def _child(self, now: Situation, slot: str, extra: Metadata) -> Json:
        visit, index = self._visit, now.course.index
        labels = {HASH_LABEL: now.new.hash} | (
            {} if slot in _SUFFIXES else {_STEP_LABEL: str(index)}
        )
        name = f"{visit.work.key.name}-{now.new.hash}-{now.new.revision}"
        return visit.child(
            _kind_in(slot),
            name + _SUFFIXES.get(slot, f"-{index}"),
            extra.labels | labels | visit.assigning_labels(),
            extra.annotations | {REVISION: str(now.new.revision)},
        )

    def _arguments(self, now: Situation, given: tuple[RolloutArgument, ...]) -> list[Argument]:
        rollout = self._visit.work.obj
        rollout = rollout | {"spec": rollout["spec"] | {"template": self._spec.template}}
        return arguments_for(given, rollout, now.course.stable, now.new.hash)

    async def _run(self, now: Situation, slot: str) -> Json:
        visit, analysis = self._visit, analysis_in(now, slot)
        assert analysis
        assert self._spec.selector
        extra = analysis.analysis_run_metadata or Metadata()
        labels = extra.labels | (self._spec.selector.match_labels or {}) | {"rollout-type": slot}
        arguments, find = self._arguments(now, analysis.args), await template_finder(visit)
        spec = msgspec.to_builtins(run_spec_for(analysis, arguments, visit.namespace, find))
        metadata = Metadata(labels=labels, annotations=extra.annotations)
        return self._child(now, slot, metadata) | {"spec": spec}

    def _experiment(
        self, now: Situation, step: ExperimentStep, replica_sets: Mapping[str, Json]
    ) -> Json:
        assert now.stable
        models = {"stable": replica_sets[now.stable.name], "canary": replica_sets[now.new.name]}
        analyses = (
            ExperimentAnalysis(
                name=each.name,
                template_name=each.template_name,
                cluster_scope=each.cluster_scope,
                args=tuple(self._arguments(now, each.args)),
                required_for_completion=each.required_for_completion,
            )
            for each in step.analyses
        )
        spec = ExperimentSpec(
            templates=tuple(self._arm(each, models[each.spec_ref]) for each in step.templates),
            duration=step.duration,
            progress_deadline_seconds=self._spec.progress_deadline_seconds,
            analyses=tuple(analyses),
            analysis_run_metadata=step.analysis_run_metadata,
            dry_run=step.dry_run,
        )
        if step.scale_down_delay_seconds is not None:
            spec = msgspec.structs.replace(
                spec, scale_down_delay_seconds=step.scale_down_delay_seconds
            )
        return self._child(now, EXPERIMENT_SLOT, Metadata()) | {"spec": msgspec.to_builtins(spec)}

    def _arm(self, arm: StepArm, model: Json) -> Arm:
        selector = arm.selector or self._spec.selector
        assert selector
        labels = (selector.match_labels or {}) | arm.metadata.labels
        template = model["spec"]["template"]
        return Arm(
            name=arm.name,
            selector=msgspec.structs.replace(selector, match_labels=labels),
            template=templates.labelled(template, arm.metadata.labels, arm.metadata.annotations),
            replicas=1 if arm.replicas is None else arm.replicas,
            min_ready_seconds=number(model, "spec.minReadySeconds"),
            service=arm.service or (None if arm.weight is None else ArmService()),
        )
