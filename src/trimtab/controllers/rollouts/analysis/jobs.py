"""The metric whose verdict is a Job's outcome."""

from trimtab.api.core import JOB, POD
from trimtab.api.meta import Json
from trimtab.api.rollouts import templates
from trimtab.api.rollouts.analysis import JobMetric
from trimtab.api.rollouts.names import Verdict
from trimtab.apply.health import State, explain_pod, pod_selector
from trimtab.apply.health.kinds import assess_job
from trimtab.apply.health.pods import PULL_FAILURES
from trimtab.controllers.rollouts.analysis.judging import Judgement
from trimtab.controllers.rollouts.visit import Visit
from trimtab.formats.loose import field, number, text
from trimtab.kube.errors import ApiError

# A pod that cannot pull its image changes nothing in its Job.
POD_POLL_SECONDS = 10
NAME_KEY = "job-name"

_UID_LABEL = "analysisrun.argoproj.io/uid"
_MAX_NAME = 63


async def start(visit: Visit, metric: str, job: JobMetric, result: Json) -> Json:
    """Returns the measurement's metadata. The name makes it safe to repeat."""
    serial = f".{number(result, 'count') + number(result, 'error') + 1}"
    name = f"{visit.uid}.{metric.lower()}".replace("_", "-").replace(" ", "-")
    if len(name + serial) > _MAX_NAME:
        # Two metrics may differ only in what is cut off.
        name = f"{name[: _MAX_NAME - len(serial) - 6]}-{templates.hash_of(metric)[:5]}".replace(
            ".-", "-"
        )
    name += serial
    labels = (job.metadata.get("labels") or {}) | {_UID_LABEL: visit.uid}
    annotations = (job.metadata.get("annotations") or {}) | {
        "analysisrun.argoproj.io/name": visit.work.key.name,
        "analysisrun.argoproj.io/namespace": visit.namespace,
        "analysisrun.argoproj.io/metric-name": metric,
    }
    template = templates.labelled(job.spec.get("template") or {}, {_UID_LABEL: visit.uid})
    wanted = visit.child(JOB, name, labels, annotations) | {
        "spec": job.spec | {"template": template}
    }
    try:
        await visit.create(JOB, wanted)
    except ApiError as error:
        if not error.conflict:
            raise
    return {NAME_KEY: name, "job-namespace": visit.namespace}


async def look_at(visit: Visit, measurement: Json) -> Judgement:
    if (job := await _job_of(visit, measurement)) is None:
        return Judgement(Verdict.ERROR, "its Job was deleted before its end was seen")
    health = assess_job(job)
    if health.state is State.FAILED:
        return Judgement(Verdict.FAILED, health.message)
    if health.state is State.CURRENT and not field(job, "spec.suspend"):
        return Judgement(Verdict.SUCCESSFUL)
    for pod in await visit.client.list(POD, visit.namespace, pod_selector(job) or ""):
        if (why := explain_pod(pod)) and any(f"({each})" in why for each in PULL_FAILURES):
            return Judgement(Verdict.INCONCLUSIVE, why)
    visit.wake_at(visit.now + POD_POLL_SECONDS)
    return Judgement(Verdict.RUNNING)


async def remove(visit: Visit, measurement: Json) -> None:
    if job := await _job_of(visit, measurement):
        await visit.delete(JOB, job)


async def _job_of(visit: Visit, measurement: Json) -> Json | None:
    name = text(measurement, f"metadata.{NAME_KEY}")
    job = await visit.read(JOB, visit.key(name)) if name else None
    return job if job and visit.owns(job) else None
