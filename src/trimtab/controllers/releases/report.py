"""The conditions and events of a HelmRelease, in Flux's words, and the outcome that they add to."""

from dataclasses import replace

from trimtab.api.meta import READY, RECONCILING, STALLED, Json
from trimtab.api.releases import RELEASED, REMEDIATED, TEST_SUCCESS, HelmReleaseSpec, Snapshot
from trimtab.controllers.releases.history import has_failed_test
from trimtab.controllers.releases.unit import Unit
from trimtab.formats.duration import format_duration
from trimtab.helm.job import Purpose
from trimtab.helm.record import ChartName
from trimtab.problem import Problem, masked
from trimtab.runtime.outcome import Failed, Stalled, Succeeded, Unchanged
from trimtab.runtime.queue import interval
from trimtab.runtime.work import Work


def named(snapshot: Snapshot) -> str:
    release = f"{snapshot.namespace}/{snapshot.name}.v{snapshot.version}"
    return f"{release} with chart {snapshot.chart_name}@{snapshot.chart_version}"


class Report:
    def __init__(self, work: Work, spec: HelmReleaseSpec, unit: Unit) -> None:
        self._work = work
        self._status = work.status
        self._spec = spec
        self._unit = unit

    def running(self, purpose: Purpose, timeout: float, waiting: str = "") -> Unchanged:
        message = f"Running '{purpose.action}' action with timeout of {format_duration(timeout)}"
        if waiting:
            message += f": {masked(waiting, self._unit.secrets)}"
        self._status.clear(STALLED)
        self._status.mark(RECONCILING, True, "Progressing", message)
        # A remedy leaves in view the failure that it answers.
        remedies = purpose in (Purpose.ROLLBACK, Purpose.REMEDY)
        if remedies and (cause := self._cause()):
            self._status.mark(READY, False, cause[0], str(cause[1]))
        else:
            self._status.mark(READY, None, "Progressing", message)
        return Unchanged()

    def released(self, action: str, snapshot: Snapshot) -> None:
        self._succeeded(RELEASED, action, _release_succeeded(action, snapshot), snapshot)
        if self._spec.test.enable:
            message = f"Helm release {named(snapshot)} is awaiting tests"
            self._status.mark(TEST_SUCCESS, None, "AwaitingTests", message)

    def release_failed(self, action: str, release: object, chart: ChartName, why: Problem) -> None:
        headline = f"Helm {action} failed for release {release} with chart {chart}"
        self._failed(RELEASED, action, why.within(headline))

    def adopted(self, snapshot: Snapshot) -> None:
        self._status.clear(RELEASED, REMEDIATED, TEST_SUCCESS)
        self._event("ReleaseAdopted", f"Adopted Helm release {named(snapshot)}", snapshot)

    def unlocked(self, snapshot: Snapshot) -> None:
        message = f"Unlocked Helm release {named(snapshot)} in {snapshot.status} state"
        self._status.mark(RELEASED, False, "PendingRelease", message)
        self._event("PendingRelease", message, snapshot)

    def tested(self, snapshot: Snapshot, why: Problem | None) -> None:
        if why:
            problem = why.within(f"Helm test failed for release {named(snapshot)}")
            self._failed(TEST_SUCCESS, "test", problem, snapshot)
        else:
            self._succeeded(TEST_SUCCESS, "test", _test_succeeded(snapshot), snapshot)

    def rolled_back(self, restored: Snapshot, why: Problem | None) -> None:
        headline = f"Helm rollback to previous release {named(restored)}"
        if why:
            self._failed(REMEDIATED, "rollback", why.within(f"{headline} failed"), restored)
        else:
            self._succeeded(REMEDIATED, "rollback", f"{headline} succeeded", restored)

    def remedied(self, snapshot: Snapshot, why: Problem | None) -> None:
        headline = f"Helm uninstall remediation for release {named(snapshot)}"
        if why:
            self._failed(REMEDIATED, "uninstall", why.within(f"{headline} failed"), snapshot)
        else:
            self._succeeded(REMEDIATED, "uninstall", f"{headline} succeeded", snapshot)

    def removed(self, snapshot: Snapshot, why: Problem | None) -> None:
        self._status.clear(REMEDIATED, TEST_SUCCESS)
        if why:
            problem = why.within(f"Helm uninstall failed for release {named(snapshot)}")
            self._failed(RELEASED, "uninstall", problem, snapshot)
        else:
            message = f"Helm uninstall succeeded for release {named(snapshot)}"
            self._status.mark(RELEASED, False, "UninstallSucceeded", message)
            self._event("UninstallSucceeded", message, snapshot)

    def at_rest(self, snapshot: Snapshot) -> Succeeded | Failed:
        """The stored release is the wanted one, whatever has failed on the way there."""
        status, again = self._status, interval(self._spec.interval_seconds)
        before = status.condition(RELEASED) or {}
        first = snapshot.action == "install" or snapshot.version == 1
        action = "install" if first else "upgrade"
        reason, message = f"{action.title()}Succeeded", _release_succeeded(action, snapshot)
        if before.get("status") == "False":
            self._event(reason, message, snapshot)
        status.clear(REMEDIATED)
        status.mark(RELEASED, True, reason, message)
        if not self._spec.test.enable:
            status.clear(TEST_SUCCESS)
            return Succeeded(reason, message, again)
        if not has_failed_test(snapshot) and not self._is_false(TEST_SUCCESS):
            status.mark(TEST_SUCCESS, True, "TestSucceeded", _test_succeeded(snapshot))
        if self._spec.test.ignore_failures:
            return Succeeded(reason, message, again)
        if self._is_false(TEST_SUCCESS):
            return self.failure(self._spec.interval_seconds)
        return Succeeded("TestSucceeded", _test_succeeded(snapshot), again)

    def failure(self, again_after: float, *, backoff: bool = False) -> Failed:
        """Between two attempts."""
        reason, problem = self._attempt()
        # Its event was sent when it happened.
        self._status.mark(READY, False, reason, str(problem))
        return Failed(reason, problem, again_after, backoff=backoff, alarming=False)

    def stalled(self, reason: str, headline: str) -> Stalled:
        key = self._work.key
        again = f"run `trimtab reconcile helmrelease {key.name} -n {key.namespace} --reset`"
        attempt_reason, problem = self._attempt()
        fix = f"{problem.fix}; to try again unchanged, {again}" if problem.fix else again
        problem = replace(problem, fix=fix)
        cause = (self._cause() or ("", problem))[1]
        self._status.mark(READY, False, attempt_reason, str(problem))
        return Stalled(reason, replace(cause, fix=fix).within(headline), (attempt_reason, problem))

    def _attempt(self) -> tuple[str, Problem]:
        """The reason of the last step, always with the cause that led to it."""
        unknown = Problem("release-failed", "the last attempt failed", "see the object's events")
        reason, cause = self._cause() or ("ReconciliationFailed", unknown)
        remedy = self._status.condition(REMEDIATED)
        if remedy is None or remedy["reason"] == "UninstallSucceeded":
            return reason, cause
        told = _problem_in(remedy).message
        return remedy["reason"], replace(cause, message=f"{told}; before that, {cause.message}")

    def _cause(self) -> tuple[str, Problem] | None:
        for type_ in (RELEASED, TEST_SUCCESS):
            if (condition := self._status.condition(type_)) and self._is_false(type_):
                return condition["reason"], _problem_in(condition)
        return None

    def _is_false(self, type_: str) -> bool:
        return (self._status.condition(type_) or {}).get("status") == "False"

    def _succeeded(self, type_: str, action: str, message: str, snapshot: Snapshot) -> None:
        self._status.mark(type_, True, f"{action.title()}Succeeded", message)
        self._event(f"{action.title()}Succeeded", message, snapshot)

    def _failed(
        self, type_: str, action: str, problem: Problem, snapshot: Snapshot | None = None
    ) -> None:
        message = str(problem.without(self._unit.secrets))
        self._status.mark(type_, False, f"{action.title()}Failed", message)
        self._event(f"{action.title()}Failed", message, snapshot, warning=True)

    def _event(
        self, reason: str, message: str, snapshot: Snapshot | None, *, warning: bool = False
    ) -> None:
        metadata = {}
        if snapshot:
            chart = ChartName(snapshot.chart_name, snapshot.chart_version, snapshot.app_version)
            metadata = event_metadata(chart, snapshot.config_digest, snapshot.oci_digest)
        self._work.event(reason, message, warning=warning, metadata=metadata)


def event_metadata(chart: ChartName, config_digest: str, oci_digest: str) -> dict[str, str]:
    metadata = {
        "revision": chart.version,
        "token": config_digest,
        "app-version": chart.app_version,
        "oci-digest": oci_digest,
    }
    return {name: value for name, value in metadata.items() if value}


def _problem_in(condition: Json) -> Problem:
    return Problem.parse(condition["message"]) or Problem("release-failed", condition["message"])


def _release_succeeded(action: str, snapshot: Snapshot) -> str:
    return f"Helm {action} succeeded for release {named(snapshot)}"


def _test_succeeded(snapshot: Snapshot) -> str:
    ran = sum(bool(each.phase) for each in (snapshot.test_hooks or {}).values())
    hooks = f"{ran} test hook{'s' * (ran > 1)} completed successfully" if ran else "no test hooks"
    return f"Helm test succeeded for release {named(snapshot)}: {hooks}"
