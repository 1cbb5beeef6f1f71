"""The AnalysisRun's controller: take the measurements that are due, and judge."""

import asyncio
import time
from collections.abc import Iterable

from prometheus_client import Metric as Series

from trimtab.api.fields import decode_spec
from trimtab.api.meta import HELD_BACK, Json
from trimtab.api.rollouts.analysis import AnalysisRunSpec, Metric
from trimtab.api.rollouts.metrics import check_run, is_named, resolved
from trimtab.api.rollouts.names import ANALYSIS_RUN, FINAL_VERDICTS, Verdict
from trimtab.controllers.rollouts import gauges
from trimtab.controllers.rollouts.analysis import jobs, judging
from trimtab.controllers.rollouts.analysis.asking import Asker
from trimtab.controllers.rollouts.analysis.judging import Judgement
from trimtab.controllers.rollouts.base import ArgoController
from trimtab.controllers.rollouts.telling import tell
from trimtab.controllers.rollouts.trials import TEMPLATES, verdict_in
from trimtab.controllers.rollouts.visit import Visit
from trimtab.formats.loose import entries, number, text
from trimtab.formats.timestamp import from_epoch, to_epoch
from trimtab.kube.errors import ApiError
from trimtab.problem import Problem, ProblemError, masked, printable

MEASUREMENTS_KEPT = 10
# The status must stay well within what the API server stores of one object.
MAX_TEXT = 2000

_BAD = (Verdict.INCONCLUSIVE, Verdict.ERROR, Verdict.FAILED)


class AnalysisRunController(ArgoController):
    resource = ANALYSIS_RUN

    def gauges(self) -> Iterable[Series]:
        stores = map(self.manager.store, TEMPLATES.values())
        templates = (each for store in stores for each in store.items.values())
        return gauges.of_analyses(self.owned(), templates)

    async def run(self) -> None:
        for resource in TEMPLATES.values():
            self.manager.store(resource)
        await super().run()

    def _asks_for_pass(self, old: Json, new: Json) -> bool:
        is_reset = "status" in old and "status" not in new
        identities = (old["metadata"]["uid"], new["metadata"]["uid"])
        return is_reset or old.get("spec") != new.get("spec") or identities[0] != identities[1]

    async def reconcile(self, visit: Visit) -> None:
        status: Json = visit.work.obj.get("status") or {}
        if verdict_in(visit.work.obj) not in FINAL_VERDICTS:
            status = {"startedAt": from_epoch(visit.now)} | status
            try:
                spec = decode_spec(visit.work.obj, AnalysisRunSpec)
                check_run(spec)
                run = _Run(visit, spec, await _secrets_for(visit, spec), Asker(self.settings))
                status = await run.advance(status)
            except ProblemError as error:
                if isinstance(error, ApiError) and error.transient:
                    raise
                told = f"Analysis spec invalid: {error.problem.message}; {error.problem.fix}"
                status |= {"phase": Verdict.ERROR.value, "message": told.removesuffix("; ")}
            has_ended = status["phase"] in FINAL_VERDICTS
            status |= {"completedAt": from_epoch(time.time())} if has_ended else {}
            visit.work.status.replace(status)
            await visit.work.save()
            if not has_ended:
                return
            message = f"Analysis Completed. Result: {status['phase']}"
            is_bad = status["phase"] in (Verdict.ERROR, Verdict.FAILED)
            tell(visit, f"AnalysisRun{status['phase']}", message, warning=is_bad)
        # A run that has ended follows nothing.
        super().forget(visit.work.key)
        await self._expire(visit, status)

    async def _expire(self, visit: Visit, status: Json) -> None:
        obj = visit.work.obj
        particular = {Verdict.SUCCESSFUL: "Success", Verdict.FAILED: "Failure"}.get(status["phase"])
        seconds = number(obj, "spec.ttlStrategy.secondsAfterCompletion", -1)
        seconds = number(obj, f"spec.ttlStrategy.secondsAfter{particular}", seconds)
        if seconds >= 0 and (ended := to_epoch(text(status, "completedAt"))):
            if ended + seconds > time.time():
                visit.wake_at(ended + seconds)
            else:
                await visit.client.delete(ANALYSIS_RUN, visit.work.key, uid=visit.uid)


async def _secrets_for(visit: Visit, spec: AnalysisRunSpec) -> dict[str, str]:
    found = {}
    for each in spec.args:
        if each.value_from and (source := each.value_from.secret_key_ref):
            data = await visit.work.secret(source.name)
            if source.key not in data:
                cause = f"the Secret {source.name} has no key {source.key}"
                raise ProblemError(
                    Problem("analysis-invalid", cause, "add it, or correct the name")
                )
            found[each.name] = data[source.key].decode(errors="replace")
        elif each.value is None:
            cause = f"args.{each.name} was not resolved"
            raise ProblemError(Problem("analysis-invalid", cause, "give it a value"))
    return found


class _Run:
    def __init__(
        self, visit: Visit, spec: AnalysisRunSpec, secrets: dict[str, str], asker: Asker
    ) -> None:
        self._visit = visit
        self._spec = spec
        self._asker = asker
        self._secrets = [each for value in secrets.values() for each in (value, value.strip())]
        try:
            self._metrics = resolved(spec, secrets)
        except ProblemError as error:
            raise ProblemError(error.problem.without(self._secrets)) from None
        self._results: dict[str, Json] = {}

    async def advance(self, status: Json) -> Json:
        try:
            return await self._advance(status)
        except ProblemError as error:
            error.problem = error.problem.without(self._secrets)
            raise

    async def _advance(self, status: Json) -> Json:
        stored = {text(each, "name"): each for each in entries(status, "metricResults")}
        self._results = {e.name: stored.get(e.name) or self._blank(e) for e in self._metrics}
        started = to_epoch(text(status, "startedAt")) or self._visit.now

        def due_at(metric: Metric) -> float:
            return judging.due_at(metric, self._results[metric.name], started)

        if not self._is_stopping():
            due = (each for each in self._unjudged() if due_at(each) <= self._visit.now)
            await asyncio.gather(*map(self._measure, due))
        if is_stopping := self._is_stopping():
            await asyncio.gather(*map(self._interrupt, self._metrics))
        judged = [await self._conclude(each, is_stopping=is_stopping) for each in self._metrics]
        run = judging.judge_run(judged, is_terminated=self._spec.terminate)
        for metric in self._unjudged() if run.verdict is Verdict.RUNNING else ():
            if not judging.in_flight(self._results[metric.name]):
                self._visit.wake_at(due_at(metric))

        def summary(*, dry: bool) -> Json:
            return judging.summary([e.verdict for r, e in judged if bool(r.get("dryRun")) == dry])

        return (
            {name: value for name, value in status.items() if name != "message"}
            | {"phase": run.verdict.value, "metricResults": [result for result, _ in judged]}
            | {"runSummary": summary(dry=False), "dryRunSummary": summary(dry=True)}
            | ({"message": run.why} if run.why else {})
        )

    def _blank(self, metric: Metric) -> Json:
        result: Json = {"name": metric.name}
        if any(is_named(metric.name, each.metric_name) for each in self._spec.dry_run):
            result["dryRun"] = True
        if prometheus := metric.provider.prometheus:
            result["metadata"] = {"ResolvedPrometheusQuery": self._safe(prometheus.query)}
        return result

    def _verdict_of(self, metric: Metric) -> Verdict:
        return judging.judge_metric(metric, self._results[metric.name], is_stopping=False).verdict

    def _unjudged(self) -> list[Metric]:
        return [each for each in self._metrics if self._verdict_of(each) not in FINAL_VERDICTS]

    def _is_stopping(self) -> bool:
        """One bad metric ends the others."""
        counting = (each for each in self._metrics if not self._results[each.name].get("dryRun"))
        return self._spec.terminate or any(self._verdict_of(each) in _BAD for each in counting)

    async def _measure(self, metric: Metric) -> None:
        result, provider = self._results[metric.name], metric.provider
        measurement = dict(judging.in_flight(result) or {"startedAt": from_epoch(time.time())})
        try:
            if provider.job:
                if "metadata" not in measurement:
                    started = await jobs.start(self._visit, metric.name, provider.job, result)
                    measurement["metadata"] = started
                judgement = await jobs.look_at(self._visit, measurement)
            else:
                judgement = await self._ask(metric, measurement)
        except ProblemError as error:
            if isinstance(error, ApiError) and error.transient:
                raise
            problem = error.problem
            verdict = Verdict.INCONCLUSIVE if problem.code == HELD_BACK else Verdict.ERROR
            # The HTTP client's own advice is about sources.
            is_advised = problem.fix and not problem.code.startswith("http-")
            judgement = Judgement(verdict, problem.message + f"; {problem.fix}" * bool(is_advised))
        self._record(metric, measurement, judgement)

    async def _ask(self, metric: Metric, measurement: Json) -> Judgement:
        if prometheus := metric.provider.prometheus:
            reading = await self._asker.prometheus(prometheus)
        else:
            assert metric.provider.web
            has_conditions = bool(metric.success_condition or metric.failure_condition)
            reading = await self._asker.web(metric.provider.web, has_conditions=has_conditions)
        measurement["value"] = self._safe(reading.shown)
        return Judgement(judging.judge_value(metric, reading.value, is_usable=reading.is_usable))

    async def _interrupt(self, metric: Metric) -> None:
        if measurement := judging.in_flight(self._results[metric.name]):
            await jobs.remove(self._visit, measurement)
            self._record(metric, measurement, Judgement(Verdict.SUCCESSFUL, "Metric Terminated"))

    def _record(self, metric: Metric, measurement: Json, judgement: Judgement) -> None:
        measurement = measurement | {"phase": judgement.verdict.value}
        if judgement.why:
            measurement["message"] = self._safe(judgement.why)
        if judgement.verdict in FINAL_VERDICTS:
            measurement["finishedAt"] = from_epoch(time.time())
        self._results[metric.name] = judging.recorded(self._results[metric.name], measurement)

    async def _conclude(self, metric: Metric, *, is_stopping: bool) -> tuple[Json, Judgement]:
        result = dict(self._results[metric.name])
        judgement = judging.judge_metric(metric, result, is_stopping=is_stopping)
        result["phase"] = judgement.verdict.value
        if measurements := entries(result, "measurements"):
            retained = self._spec.measurement_retention
            limits = (each.limit for each in retained if is_named(metric.name, each.metric_name))
            limit = next((each for each in limits if each > 0), MEASUREMENTS_KEPT)
            result["measurements"] = measurements[-limit:]
            for each in measurements[:-limit] if metric.provider.job else ():
                await jobs.remove(self._visit, each)
            if judgement.verdict in FINAL_VERDICTS and "message" in measurements[-1]:
                result["message"] = measurements[-1]["message"]
        return result, judgement

    def _safe(self, written: str) -> str:
        return printable(masked(written, self._secrets)[:MAX_TEXT])
