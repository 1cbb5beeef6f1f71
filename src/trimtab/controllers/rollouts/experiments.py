"""The Experiment's controller: a ReplicaSet for each arm, and an AnalysisRun for each analysis."""

from collections.abc import Iterable

import msgspec
from prometheus_client import Metric

from trimtab.api.core import REPLICA_SET, SERVICE
from trimtab.api.fields import decode_spec
from trimtab.api.meta import Json, Key, Ref, Resource, labels_of
from trimtab.api.rollouts import templates
from trimtab.api.rollouts.analysis import AnalysisRunSpec, Argument, TemplateRef
from trimtab.api.rollouts.experiment import Arm, ExperimentAnalysis, ExperimentSpec
from trimtab.api.rollouts.metrics import filled
from trimtab.api.rollouts.names import ANALYSIS_RUN, EXPERIMENT, FINAL_VERDICTS, Verdict
from trimtab.api.rollouts.references import run_spec_for, templates_for
from trimtab.api.rollouts.steps import Analysis
from trimtab.controllers.rollouts import gauges
from trimtab.controllers.rollouts.analysis.outcome import is_blind
from trimtab.controllers.rollouts.base import ArgoController
from trimtab.controllers.rollouts.plan import experiment as plan
from trimtab.controllers.rollouts.plan.scaling import Size
from trimtab.controllers.rollouts.plan.situation import Trial
from trimtab.controllers.rollouts.replica_sets import new_replica_set, resize, to_version
from trimtab.controllers.rollouts.settings import RolloutSettings
from trimtab.controllers.rollouts.telling import tell
from trimtab.controllers.rollouts.trials import Children, template_finder, verdict_in
from trimtab.controllers.rollouts.visit import Visit
from trimtab.formats.duration import parse_duration
from trimtab.formats.loose import entries, text
from trimtab.formats.timestamp import from_epoch, to_epoch
from trimtab.kube.errors import ApiError
from trimtab.problem import Problem, ProblemError
from trimtab.runtime.manager import Manager


class ExperimentController(ArgoController):
    resource = EXPERIMENT

    def __init__(self, manager: Manager, settings: RolloutSettings, children: Children) -> None:
        super().__init__(manager, settings)
        self._children = children

    def gauges(self) -> Iterable[Metric]:
        return gauges.of_experiments(self.owned())

    async def reconcile(self, visit: Visit) -> None:
        before: Json = visit.work.obj.get("status") or {}
        has_ended = before.get("phase") in FINAL_VERDICTS
        try:
            spec = decode_spec(visit.work.obj, ExperimentSpec)
            this = _Pass(visit, spec, before, self._children)
            status = await (this.wind_down() if has_ended else this.advance())
        except ProblemError as error:
            if isinstance(error, ApiError) and (error.transient or error.not_found):
                raise
            told = {"phase": Verdict.ERROR.value, "message": str(error.problem)}
            status = before if has_ended else before | told
        visit.work.status.replace(status)
        await visit.work.save(unless_changed=True)
        if (phase := status["phase"]) != before.get("phase"):
            message = f"Experiment is {phase}" + f": {status.get('message')}" * (
                "message" in status
            )
            is_bad = phase in (Verdict.FAILED, Verdict.ERROR)
            tell(visit, f"Experiment{phase}", message, warning=is_bad)


class _Pass:
    def __init__(
        self, visit: Visit, spec: ExperimentSpec, before: Json, children: Children
    ) -> None:
        self._visit = visit
        self._spec = spec
        self._before = before
        self._children = children
        self._arms = {text(each, "name"): each for each in entries(before, "templateStatuses")}
        self._runs = {text(each, "name"): each for each in entries(before, "analysisRuns")}
        self._available_at = to_epoch(text(before, "availableAt"))

    async def advance(self) -> Json:
        visit, spec = self._visit, self._spec
        await self._check()
        for arm in spec.templates:
            replica_set = await self._own(REPLICA_SET, self._name_of(arm)) or await self._make(arm)
            await resize(visit, replica_set, Size(arm.replicas), {})
            self._note(arm, replica_set)
            if arm.service and (service := await self._serve(arm, replica_set)):
                self._arms[arm.name]["serviceName"] = service
        arms = [self._arms[each.name] for each in spec.templates]
        if self._available_at is None and all(each["status"] == Verdict.RUNNING for each in arms):
            self._available_at = visit.now
        runs = [await self._analyse(each) for each in spec.analyses]
        outlook = plan.outlook_of(spec, arms, runs, self._available_at, visit.now)
        moments = [
            plan.arm_deadline(each, spec) for each in arms if each["status"] == plan.PROGRESSING
        ]
        moments.append(plan.ends_at(spec, self._available_at) or 0)
        visit.wake_at(min((each for each in moments if each > visit.now), default=None))
        told = {"phase": outlook.verdict.value} | (
            {"message": outlook.message} if outlook.message else {}
        )
        return self._status() | told

    async def wind_down(self) -> Json:
        """Its pods stay for a while, so that traffic can leave them."""
        visit = self._visit
        await self._children.stop_all_but(visit, ANALYSIS_RUN, ())
        for run in self._children.of(visit, ANALYSIS_RUN):
            for noted in self._runs.values():
                if noted.get("analysisRun") == Key.of(run).name:
                    self._runs[noted["name"]] = noted | {"phase": verdict_in(run).value}
        for arm in self._spec.templates:
            if (replica_set := await self._own(REPLICA_SET, self._name_of(arm))) is None:
                continue
            version = to_version(replica_set)
            deadline = version.deadline or visit.now + self._spec.scale_down_delay_seconds
            stays = version.replicas and deadline > visit.now
            await resize(
                visit, replica_set, Size(version.replicas, deadline) if stays else Size(0), {}
            )
            visit.wake_at(deadline if stays else None)
            if self._arms.get(arm.name, {}).get("status") not in FINAL_VERDICTS:
                self._arms[arm.name] = self._arms.get(arm.name, {}) | {"status": "Successful"}
            self._note(arm, replica_set)
            name = None if version.replicas else self._arms[arm.name].pop("serviceName", None)
            if name and (service := await self._own(SERVICE, name)):
                await visit.delete(SERVICE, service)
        return self._status()

    def _status(self) -> Json:
        fields = {
            "templateStatuses": list(self._arms.values()),
            "analysisRuns": list(self._runs.values()),
            "availableAt": self._available_at and from_epoch(self._available_at),
        }
        return self._before | {name: value for name, value in fields.items() if value}

    async def _check(self) -> None:
        """Before any pod is started."""
        spec = self._spec
        parse_duration(spec.duration or "0")
        for names in ([e.name for e in spec.templates], [e.name for e in spec.analyses]):
            if len(set(names)) < len(names):
                cause = "two of its templates or analyses have the same name"
                raise ProblemError(Problem("rollout-invalid", cause, "rename one"))
        if self._available_at is None:
            named = map(_template_of, spec.analyses)
            templates_for(named, self._visit.namespace, await template_finder(self._visit))

    def _name_of(self, arm: Arm) -> str:
        return f"{self._visit.work.key.name}-{arm.name}"

    def _marks(self, arm: Arm) -> Json:
        return {
            "experiment.argoproj.io/name": self._visit.work.key.name,
            "experiment.argoproj.io/template-name": arm.name,
        }

    def _note(self, arm: Arm, replica_set: Json) -> None:
        before, version = self._arms.get(arm.name, {}), to_version(replica_set)
        self._arms[arm.name] = plan.arm_status(arm, version, before, self._spec, self._visit.now)

    async def _own(self, resource: Resource, name: str) -> Json | None:
        found = await self._visit.read(resource, self._visit.key(name))
        return found if found and self._visit.owns(found) else None

    async def _create(self, resource: Resource, wanted: Json) -> Json:
        try:
            return await self._visit.create(resource, wanted)
        except ApiError as error:
            if not error.conflict:
                raise
        cause = f"it needs to make {Ref.of(wanted)}, which exists and is not its own"
        raise ProblemError(Problem("rollout-invalid", cause, "choose another name"))

    async def _make(self, arm: Arm) -> Json:
        # With its name in the hash, no Rollout's ReplicaSet or Service selects these pods.
        name = self._name_of(arm)
        hash_ = templates.hash_of([name, templates.fingerprint(arm.template)])
        wanted = new_replica_set(
            self._visit, name, hash_, arm.selector, arm.template, self._marks(arm)
        )
        wanted["spec"]["minReadySeconds"] = arm.min_ready_seconds
        return await self._create(REPLICA_SET, wanted)

    async def _serve(self, arm: Arm, replica_set: Json) -> str:
        """Returns the Service's name. Pods that declare no port get none."""
        name = (arm.service and arm.service.name) or self._name_of(arm)
        containers = entries(replica_set, "spec.template.spec.containers")
        declared = [port for each in containers for port in entries(each, "ports")]
        if declared and not await self._own(SERVICE, name):
            ports = [
                {
                    "name": each.get("name")
                    or f"{each['protocol'].lower()}-{each['containerPort']}",
                    "protocol": each["protocol"],
                    "port": each["containerPort"],
                }
                for each in declared
            ]
            spec = {"selector": labels_of(replica_set), "ports": ports}
            wanted = self._visit.child(SERVICE, name, {}, self._marks(arm)) | {"spec": spec}
            await self._create(SERVICE, wanted)
        return name if declared else ""

    async def _analyse(self, analysis: ExperimentAnalysis) -> Trial | None:
        visit, name = self._visit, text(self._runs.get(analysis.name), "analysisRun")
        run = await self._children.named(visit, ANALYSIS_RUN, name) if name else None
        if run is None and self._available_at is not None and not self._spec.terminate:
            extra = self._spec.analysis_run_metadata
            name, labels = f"{visit.work.key.name}-{analysis.name}", visit.assigning_labels()
            wanted = visit.child(ANALYSIS_RUN, name, extra.labels | labels, extra.annotations)
            wanted["spec"] = msgspec.to_builtins(await self._run_spec(analysis))
            run = await self._children.start(visit, ANALYSIS_RUN, wanted)
        if run is None:
            return None
        trial = Trial(verdict_in(run), text(run, "status.message"), is_blind=is_blind(run))
        noted = {
            "name": analysis.name,
            "analysisRun": Key.of(run).name,
            "phase": trial.verdict.value,
        }
        self._runs[analysis.name] = noted | ({"message": trial.message} if trial.message else {})
        return trial

    async def _run_spec(self, analysis: ExperimentAnalysis) -> AnalysisRunSpec:
        visit, spec, began = self._visit, self._spec, self._available_at or 0
        names = {"experiment.availableAt": from_epoch(began)}
        if end := plan.ends_at(spec, began):
            names["experiment.finishedAt"] = from_epoch(end)
        for arm in spec.templates:
            names[f"templates.{arm.name}.podTemplateHash"] = self._arms[arm.name]["podTemplateHash"]
            names[f"templates.{arm.name}.replicaset.name"] = self._name_of(arm)
        arguments = [
            Argument(name=each.name, value=filled(each.value, names), value_from=each.value_from)
            for each in analysis.args
        ]
        wanted = Analysis(
            templates=(_template_of(analysis),),
            dry_run=spec.dry_run,
            measurement_retention=spec.measurement_retention,
        )
        return run_spec_for(wanted, arguments, visit.namespace, await template_finder(visit))


def _template_of(analysis: ExperimentAnalysis) -> TemplateRef:
    return TemplateRef(template_name=analysis.template_name, cluster_scope=analysis.cluster_scope)
