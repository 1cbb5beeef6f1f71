"""How an add-on stands, by its own status, be that ours or upstream's."""

from dataclasses import replace
from typing import NamedTuple

from trimtab.api.addons import names
from trimtab.api.addons.reports import problems_in
from trimtab.api.meta import READY, Json, Ref
from trimtab.formats.loose import entries, field, text
from trimtab.problem import Problem

ADDONS = (names.CLUSTER_RESOURCE_SET, names.CHART_PROXY, names.RELEASE_PROXY)

# The code for a failure that upstream's controller reports, where we have no better one.
UPSTREAMS = "addon-failed"
UNREACHABLE = "cluster-unreachable"

# The most telling first.
_CONDITIONS = {
    names.CLUSTER_RESOURCE_SET.kind: (names.RESOURCES_APPLIED, names.RESOURCES_MAINTAINED),
    names.CHART_PROXY.kind: (names.SPECS_UP_TO_DATE, names.PROXIES_READY),
    names.RELEASE_PROXY.kind: (names.CLUSTER_AVAILABLE, names.RELEASE_READY),
}
_AT_WORK = Problem(names.ADDON_PENDING, "")
_UNREACHABLE = Problem(UNREACHABLE, "", "see that the cluster runs, and its kubeconfig Secret")
# By upstream's reasons. A message here replaces upstream's.
_MEANINGS = {
    "PreparingToHelmInstall": replace(_AT_WORK, message="about to be installed"),
    "HelmReleasePending": _AT_WORK,
    "HelmReleaseDeleted": replace(_AT_WORK, message="the release is uninstalled"),
    "HelmReleaseProxySpecsUpdating": _AT_WORK,
    "HelmReleaseProxyReinstalling": _AT_WORK,
    "NotAvailable": Problem(names.CLUSTER_PENDING, "the control plane is not initialised yet"),
    "GetKubeconfigFailed": _UNREACHABLE,
    "GetClusterFailed": Problem(UPSTREAMS, "", "see that spec.clusterRef names a Cluster"),
    "GetCredentialsFailed": Problem(UPSTREAMS, "", "correct spec.credentials, or its Secret"),
    "GetCACertificateFailed": Problem(UPSTREAMS, "", "correct spec.tlsConfig, or its Secret"),
    "ValueParsingFailed": Problem(UPSTREAMS, "", "correct spec.valuesTemplate"),
    "ClusterSelectionFailed": Problem(UPSTREAMS, "", "correct spec.clusterSelector"),
    "HelmInstallOrUpgradeFailed": Problem(
        "release-failed", "", "correct the chart's name, version or values"
    ),
    "WrongSecretType": Problem(
        "addon-secret-type", "", f"create it anew with `type: {names.SET_SECRET_TYPE}`"
    ),
}
_OTHER = Problem(UPSTREAMS, "", "read the log of Cluster API's controller for this kind")


class Told(NamedTuple):
    """The failures and waits in a status. Codes in `names.PENDING` are waits."""

    # About the add-on as a whole, or about clusters that the message does not name.
    whole: Problem | None
    by_cluster: dict[str, Problem]


def is_addon(ref: Ref) -> bool:
    return ref.group == names.GROUP and ref.kind in _CONDITIONS


def conditions_of(obj: Json) -> list[Json]:
    """Cluster API's v1beta1 keeps those of the present style aside, and they go first."""
    return [*entries(obj, "status.v1beta2.conditions"), *entries(obj, "status.conditions")]


def current(obj: Json, type_: str) -> Json:
    """The condition, or nothing if it is about an earlier spec."""
    found = next((each for each in conditions_of(obj) if each.get("type") == type_), {})
    generation = field(obj, "metadata.generation")
    return found if found.get("observedGeneration", generation) == generation else {}


def is_seen(obj: Json) -> bool:
    """Whether a controller has seen the spec that it has now."""
    seen = [each.get("observedGeneration") for each in conditions_of(obj)]
    return field(obj, "metadata.generation") in (*seen, field(obj, "status.observedGeneration"))


def is_settled(proxy: Json) -> bool:
    """For either kind of proxy. A ClusterResourceSet has no Ready condition."""
    return is_seen(proxy) and current(proxy, READY).get("status") == "True"


def told_by(obj: Json, *types: str) -> Told:
    """In those conditions, or else in all of its kind."""
    wholes, by_cluster = [], dict[str, Problem]()
    for type_ in types or _CONDITIONS[obj["kind"]]:
        if (told := current(obj, type_)).get("status") != "False":
            continue
        if not (found := problems_in(text(told, "message"))):
            wholes.append(Problem.parse(text(told, "message")) or _upstreams(told))
        for name, problem in found.items():
            by_cluster[name] = min(by_cluster.get(name, problem), problem, key=is_wait)
    return Told(min(wholes, key=is_wait, default=None), by_cluster)


def obstacle_in(obj: Json) -> Problem | None:
    """The one thing to say of it: a failure if there is any, else a wait."""
    whole, by_cluster = told_by(obj)
    found = [whole] if whole else []
    found += (problem.within(f"Cluster {name}") for name, problem in by_cluster.items())
    return min(found, key=is_wait, default=None)


def is_wait(problem: Problem) -> bool:
    return problem.code in names.PENDING


def _upstreams(condition: Json) -> Problem:
    reason = text(condition, "reason")
    meaning, said = _MEANINGS.get(reason, _OTHER), " ".join(text(condition, "message").split())
    return replace(meaning, message=meaning.message or said or reason)
