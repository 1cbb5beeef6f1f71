"""What is wrong in a survey, and the survey as `check -o json` gives it."""

import re
from collections.abc import Iterator

from trimtab.api.crds import is_our_crd
from trimtab.api.installed import VERSION_LABEL
from trimtab.api.leases import Leader
from trimtab.api.meta import Json, Key, Ref, labels_of
from trimtab.api.served import SERVED_KINDS
from trimtab.apply.health import explain_pod
from trimtab.formats.loose import entries, number
from trimtab.install.options import OLDEST_KUBERNETES
from trimtab.install.rollout import image_of, obstacle_of
from trimtab.install.settings import flags_for, options_in
from trimtab.install.survey import Survey
from trimtab.problem import Problem, listing


def version_problems(kubernetes: str) -> Iterator[Problem]:
    found = re.match(r"v?(\d+)\.(\d+)", kubernetes)
    if found and (int(found[1]), int(found[2])) < OLDEST_KUBERNETES:
        oldest = ".".join(map(str, OLDEST_KUBERNETES))
        cause = f"Kubernetes {kubernetes} is older than {oldest}"
        yield Problem("kubernetes-too-old", cause, "upgrade the cluster")


def lacks_rights() -> Problem:
    return Problem(
        "install-forbidden",
        "this account is no cluster administrator, so it cannot install Trimtab",
        "use one that is bound to cluster-admin, or hand `trimtab install --export` to its owner",
    )


def two_installations(rivals: list[str]) -> Problem:
    return Problem(
        "installed-twice",
        f"the Trimtab in {listing(rivals)} reconciles the same objects as this one",
        "remove one of them with `trimtab uninstall -n NAMESPACE`",
    )


def problems_of(survey: Survey) -> Iterator[Problem]:
    wanted = [each for each in (*survey.ours, *survey.fluxes) if number(each, "spec.replicas", 1)]
    if not (wanted or survey.leaders or survey.upstream) or (survey.elsewhere and not survey.ours):
        yield _nothing_runs(survey)
    if survey.ours or survey.leaders:
        yield from _crd_problems(survey)
    if survey.rivals:
        yield two_installations(survey.rivals)
    for deployment in wanted:
        if obstacle := obstacle_of(deployment, survey.pods):
            yield obstacle.problem
    if survey.dashboard and (obstacle := obstacle_of(survey.dashboard, survey.pods)):
        # Nothing is delivered any less for it.
        yield obstacle.problem.as_warning()
    for deployment in survey.leaderless():
        yield Problem(
            "leader-missing",
            f"no pod of {Ref.of(deployment)} holds its Lease, so it reconciles nothing",
            f"see `kubectl -n {survey.namespace} logs deployment/{Key.of(deployment).name}`",
            str(Ref.of(deployment)),
        )


def _nothing_runs(survey: Survey) -> Problem:
    if survey.ours:
        cause = f"Trimtab is scaled to zero in {survey.namespace}"
        return Problem("controller-not-running", cause, "run `trimtab install` with its flags")
    if survey.elsewhere:
        cause = f"Trimtab is not in {survey.namespace}, but in {listing(survey.elsewhere)}"
        problem = Problem("controller-not-running", cause, f"pass -n {survey.elsewhere[0]}")
        return problem.as_warning() if survey.fluxes else problem
    return Problem(
        "controller-not-running",
        f"neither Trimtab nor Flux runs in {survey.namespace}, and no `trimtab run` holds a Lease",
        "run `trimtab install`, or `trimtab install --crds-only` and `trimtab run`",
    )


def _crd_problems(survey: Survey) -> Iterator[Problem]:
    fix = "run `trimtab install --crds-only`"
    if missing := [name for name, crd in survey.crds.items() if crd is None]:
        problem = Problem("crd-missing", f"the cluster lacks the CRDs {listing(missing)}", fix)
        # A `trimtab run` may well serve only the kinds that a Flux has left behind.
        needed = [kind.crd_name in missing for kind in SERVED_KINDS if kind.is_flux]
        yield problem if (any if survey.ours else all)(needed) else problem.as_warning()
    installed = labels_of(survey.ours[0]).get(VERSION_LABEL) if survey.ours else None
    stale = []
    for kind in SERVED_KINDS:
        if (crd := survey.crds[kind.crd_name]) is None:
            continue
        usable = {kind.resource.version, *(() if kind.is_flux else kind.deprecated_versions)}
        if usable.isdisjoint(_served(crd)):
            cause = f"the CRD {kind.crd_name} does not serve {kind.resource.version}"
            yield Problem("crd-not-served", cause, "upgrade the Flux that installed it")
        # Any other keeps the fields that it does not know, so its age does no harm.
        elif installed and kind.is_flux and is_our_crd(crd):
            stale += [kind.crd_name] * (labels_of(crd).get(VERSION_LABEL) != installed)
    if stale:
        cause = f"the CRDs {listing(stale, 3)} are of another version than Trimtab {installed}"
        yield Problem("crd-version-differs", cause, f"{fix} of that version", severity="warning")


def _served(crd: Json) -> list[str]:
    return [each["name"] for each in entries(crd, "spec.versions") if each.get("served")]


def as_json(survey: Survey) -> Json:
    return {
        "namespace": survey.namespace,
        "bootstrapped": survey.is_bootstrapped,
        "managedBy": str(survey.keeper) if survey.keeper else None,
        "flags": flags_for(options_in(survey.ours, survey.dashboard)) if survey.ours else None,
        "simulated": survey.is_simulated,
        "crds": [_crd(name, crd) for name, crd in survey.crds.items()],
        "deployments": [
            *(_deployment(survey, each, "trimtab") for each in survey.ours),
            *(_deployment(survey, each, "flux") for each in survey.fluxes),
        ],
        "dashboard": survey.dashboard and _deployment(survey, survey.dashboard, "trimtab"),
        "leaders": list(map(_leader, survey.leaders)),
        "upstream": [
            {"component": component, "evidence": evidence}
            for component, evidence in sorted(survey.upstream.items())
        ],
    }


def _crd(name: str, crd: Json | None) -> Json:
    if crd is None:
        return {"name": name, "owner": None, "versions": []}
    owner = "trimtab" if is_our_crd(crd) else "other"
    return {"name": name, "owner": owner, "versions": _served(crd)}


def _deployment(survey: Survey, deployment: Json, owner: str) -> Json:
    return {
        "name": Key.of(deployment).name,
        "owner": owner,
        "image": image_of(deployment),
        "ready": obstacle_of(deployment, survey.pods) is None,
        "replicas": number(deployment, "spec.replicas", 1),
        "readyReplicas": number(deployment, "status.readyReplicas"),
        "pods": [
            {
                "name": Key.of(pod).name,
                "ready": explain_pod(pod) is None,
                "restarts": sum(
                    number(each, "restartCount")
                    for each in entries(pod, "status.containerStatuses")
                ),
                "message": explain_pod(pod),
            }
            for pod in survey.pods_of(deployment)
        ],
    }


def _leader(leader: Leader) -> Json:
    return {
        "lease": str(leader.lease),
        "holder": leader.holder,
        "host": leader.host,
        "shard": leader.shard or None,
        "reconciles": sorted(leader.reconciles),
        "standsDown": sorted(leader.stands_down),
        "lockdown": {
            "noCrossNamespaceRefs": leader.lockdown.no_cross_namespace_refs,
            "noRemoteBases": leader.lockdown.no_remote_bases,
            "defaultServiceAccount": leader.lockdown.default_service_account or None,
        },
    }
