"""The grid, `why` and health, on add-ons as our controllers and upstream's leave them."""

import hashlib

import click
import pytest

from trimtab.api.addons import names
from trimtab.api.addons.reports import report_of
from trimtab.api.addons.standing import ADDONS
from trimtab.api.core import CONFIG_MAP, DEPLOYMENT, SECRET
from trimtab.api.leases import LEASE
from trimtab.api.meta import Ref
from trimtab.apply.health import HealthRules
from trimtab.cli.fleet_text import as_text
from trimtab.cli.questions import question_of
from trimtab.diagnosis.answer import answer
from trimtab.diagnosis.fleet.grid import fleet_of
from trimtab.diagnosis.scene import Scene
from trimtab.problem import Problem

KINDS = (*ADDONS, names.CLUSTER, names.BINDING, CONFIG_MAP, SECRET)
LONG_AGO = "2020-01-01T00:00:00Z"
MANIFEST = "{apiVersion: v1, kind: Namespace, metadata: {name: a}}"
DIGEST = f"sha256:{hashlib.sha256(MANIFEST.encode()).hexdigest()}"
PAUSED = {"annotations": {names.PAUSED_ANNOTATION: ""}}
DELETED = {"deletionTimestamp": LONG_AGO, "finalizers": [names.RELEASE_PROXY_FINALIZER]}
DOWN = Problem("api-unreachable", "no answer", "start it")
BROKEN = Problem("chart-values-rejected", "a value is missing", "give it")
SELECTOR = {"matchLabels": {"env": "prod"}}


def make(kind, name, *conditions, meta=None, status=None, **body):
    metadata = {"name": name, "namespace": "ns", "generation": 1, "creationTimestamp": LONG_AGO}
    status = {"conditions": list(conditions)} | (status or {})
    identity = {"apiVersion": kind.api_version, "kind": kind.kind}
    return identity | {"metadata": metadata | (meta or {}), "status": status} | body


def said(type_, message=None, reason="Some"):
    status = "True" if message is None else "False"
    told = {"type": type_, "status": status, "reason": reason, "message": str(message or "")}
    return told | {"observedGeneration": 1}


def cluster(name="a", *conditions, labels=None, meta=None, **more):
    meta = {"labels": labels or {"env": "prod"}} | (meta or {})
    return make(names.CLUSTER, name, *conditions, meta=meta, **more)


def resource_set(*conditions, kind="ConfigMap", strategy="Reconcile", **more):
    spec = {"clusterSelector": SELECTOR, "resources": [{"kind": kind, "name": "m"}]}
    spec["strategy"] = strategy
    return make(names.CLUSTER_RESOURCE_SET, "x", *conditions, spec=spec, **more)


def binding(digest=DIGEST, *, applied=True):
    record = {"kind": "ConfigMap", "name": "m", "applied": applied, "hash": digest}
    bindings = [{"clusterResourceSetName": "x", "resources": [record]}]
    return make(names.BINDING, "a", spec={"bindings": bindings})


def chart(*conditions, name="x", meta=None, **spec):
    spec = {"clusterSelector": SELECTOR, "repoURL": "https://r", "chartName": "c"} | spec
    conditions = conditions or [said("Ready")]
    return make(names.CHART_PROXY, name, *conditions, meta=meta, spec={"version": "1.0"} | spec)


def release(failure=None, reason="Some", *, on="a", of="x", meta=None, revision=2):
    conditions = said(names.RELEASE_READY, failure, reason), said("Ready", failure)
    meta = {"labels": {names.PROXY_LABEL: of}} | (meta or {})
    spec = {"clusterRef": {"name": on}, "version": "1.0"}
    status = {"revision": revision}
    return make(names.RELEASE_PROXY, f"{of}-{on}", *conditions, meta=meta, spec=spec, status=status)


def scene_of(*objects, kinds=KINDS):
    listed = frozenset((each.group, each.kind, "") for each in kinds)
    return Scene({Ref.of(each): each for each in objects}, listed)


def why(scene, *words):
    return answer(question_of(words, "", all_namespaces=False), scene)


A = cluster()
NEW = cluster(status={"initialization": {"controlPlaneInitialized": False}})
HOLDER = make(CONFIG_MAP, "m", data={"k": MANIFEST})
APPLIED = said(names.RESOURCES_APPLIED)
VAGUE = said(names.RESOURCES_APPLIED, "Please check controller logs for errors", "InternalError")
REPORTED = said(names.RESOURCES_APPLIED, report_of({"a": DOWN}))
NO_VALUES = said(names.SPECS_UP_TO_DATE, report_of({"a": BROKEN}))

# The objects; the cell; the codes, with a "?" on one that leaves all well.
CASES = {
    "applied": ([A, resource_set(APPLIED), HOLDER, binding()], "ready 1/1", ""),
    "changed": (
        [A, resource_set(APPLIED), HOLDER, binding("x")],
        "waiting 1/1 old",
        "addon-pending",
    ),
    "changed after the once": (
        [A, resource_set(APPLIED, strategy="ApplyOnce"), HOLDER, binding("x")],
        "ready 1/1 old",
        "addon-outdated?",
    ),
    "missing": ([A, resource_set(APPLIED)], "FAILED 0/1", "config-not-found"),
    "gone since": ([A, resource_set(APPLIED), binding()], "ready 1/1", "config-not-found?"),
    "wrong type": (
        [A, resource_set(VAGUE, kind="Secret"), make(SECRET, "m", type="Opaque")],
        "FAILED 0/1",
        "addon-secret-type",
    ),
    "no YAML": (
        [A, resource_set(VAGUE), HOLDER | {"data": {"k": "a: ["}}, binding("", applied=False)],
        "FAILED 0/1",
        "yaml-invalid",
    ),
    "refused": (
        [A, resource_set(VAGUE), HOLDER, binding(applied=False)],
        "FAILED 0/1",
        "addon-failed",
    ),
    "no probe": (
        [cluster("a", said("RemoteConnectionProbe", "no")), resource_set(VAGUE), HOLDER],
        "FAILED 0/1",
        "cluster-unreachable",
    ),
    "v1beta1": (
        [NEW, resource_set(status={"v1beta2": {"conditions": [VAGUE]}}), HOLDER],
        "waiting 0/1",
        "cluster-pending",
    ),
    "down": ([A, resource_set(REPORTED), HOLDER], "FAILED 0/1", "api-unreachable"),
    "unlabelled": (
        [cluster(labels={"env": "dev"}), resource_set(APPLIED), HOLDER, binding()],
        "kept 1/1",
        "cluster-selector-unmatched?",
    ),
    "installed": ([A, chart(), release()], "ready 1.0 r2", ""),
    "behind": ([A, chart(version="2.0"), release()], "waiting 1.0 r2", "addon-pending"),
    "failed": ([A, chart(), release(BROKEN)], "FAILED r2", BROKEN.code),
    "failed upstream": (
        [A, chart(), release("no such chart", "HelmInstallOrUpgradeFailed")],
        "FAILED r2",
        "release-failed",
    ),
    "no values": ([A, chart(NO_VALUES), release()], "FAILED 1.0 r2", BROKEN.code),
    "uninitialised": ([NEW, chart(), release("", "NotAvailable")], "waiting r2", "cluster-pending"),
    "paused": ([cluster(meta=PAUSED), chart(), release()], "paused 1.0 r2", "object-suspended?"),
    "paused before": ([cluster(meta=PAUSED), chart()], "paused", "object-suspended"),
    "stuck": ([A, chart(meta=DELETED), release(meta=DELETED)], "FAILED 1.0 r2", "deletion-stuck"),
    "unseen": ([A, chart(meta={"generation": 2}), release()], "ready 1.0 r2", "object-not-handled"),
}


@pytest.mark.parametrize(("objects", "cell", "code"), CASES.values(), ids=CASES)
def test_fleet_and_why_agree_on_the_cause(objects, cell, code):
    scene, is_well = scene_of(*objects), code[-1:] in ("", "?")
    codes = [code.removesuffix("?")] * bool(code)
    fleet = fleet_of(scene)
    assert click.unstyle(as_text(fleet, "ns", [], 80)).splitlines()[1].split(None, 1) == ["a", cell]
    assert ([each.problem.code for each in fleet.causes()], fleet.is_well) == (codes, is_well)
    found = why(scene)
    told = [each.problem.code for each in (found.notices if is_well else found.causes)]
    assert told == [each.replace("addon-pending", "still-working") for each in codes]
    assert not (is_well and found.causes)


@pytest.mark.parametrize(
    ("clusters", "told"),
    [
        ([], "which has none"),
        ([cluster(labels={"env": "dev"})], "a has env=dev where the selector asks for env=prod"),
        (
            [cluster("0", labels={"x": "y"}), cluster(labels={"Env": "prod"})],
            "a has Env=prod where",
        ),
        ([cluster(meta={"namespace": "other"})], "It would match other/a"),
    ],
)
def test_a_selector_that_matches_nothing_is_told_what_there_is(clusters, told):
    (notice,) = why(scene_of(chart(), *clusters), "hcp/x").notices
    assert told in str(notice.problem)


def test_an_outage_is_one_cause_and_no_other_clusters_concern():
    unit = {
        "apiVersion": "kustomize.toolkit.fluxcd.io/v1",
        "kind": "Kustomization",
        "metadata": {"name": "u", "namespace": "ns", "generation": 1},
        "spec": {"wait": True, "sourceRef": {"kind": "GitRepository", "name": "r"}},
        "status": {
            "conditions": [said("Ready", "late", "HealthCheckFailed"), said("Healthy", "late")],
            "inventory": {
                "entries": [{"id": f"ns_y_{names.GROUP}_HelmChartProxy", "v": "v1alpha1"}]
            },
        },
    }
    charts = chart(said("Ready", report_of({"a": DOWN})), name="y"), release(DOWN, of="y")
    other = (
        cluster("b"),
        release(on="b", of="y"),
        binding() | {"metadata": cluster("b")["metadata"]},
    )
    scene = scene_of(A, unit, resource_set(REPORTED), HOLDER, *charts, *other)
    for words in ([], ["ks/u"], ["cluster/a"], ["crs", "x"], ["hrp"]):
        (cause,) = why(scene, *words).causes
        assert (cause.problem, list(map(str, cause.failing))) == (DOWN, ["Cluster/ns/a"])
    path = [each.kind for each in why(scene, "ks/u").causes[0].path]
    assert path == ["Kustomization", "HelmChartProxy", "HelmReleaseProxy", "Cluster"]
    assert not why(scene, "cluster/b").causes
    assert question_of(["cluster"], "", all_namespaces=False).name == "cluster"


def test_a_controller_without_pods_is_named():
    labels = {"labels": {"cluster.x-k8s.io/provider": "addon-helm"}}
    idle = make(DEPLOYMENT, "caaph-controller-manager", meta=labels)
    scene = scene_of(A, chart(), release(), idle, kinds=(*KINDS, DEPLOYMENT, LEASE))
    (cause,) = why(scene, "hcp/x").causes
    assert "caaph-controller-manager has no pod at work" in cause.problem.message


def test_a_large_fleet_fits_a_screen():
    clusters = [f"production-{index:03}" for index in range(200)]
    objects = list(map(cluster, clusters))
    for addon in (f"some-addon-{index}" for index in range(10)):
        objects.append(chart(name=addon))
        for index, name in enumerate(clusters):
            failure = DOWN.within(name) if index >= 170 else None
            objects.append(release(failure, on=name, of=addon, revision=1 + index % 3))
    lines = click.unstyle(as_text(fleet_of(scene_of(*objects)), "ns", [], 120)).splitlines()
    rows = [each for each in lines if each.startswith(("CLUSTER", "production"))]
    assert len(lines) < 45
    assert max(map(len, rows)) <= 120
    assert rows[1].split("   ")[0] == "production-170 and 29 more"
    assert "ready 1.0 r1-3" in rows[2]
    assert lines[-1] == "200 clusters, 10 add-ons: 300 failed, 1700 ready."


@pytest.mark.parametrize(
    ("obj", "state", "told"),
    [
        (chart(), "Current", ""),
        (chart() | {"status": {}}, "InProgress", "not yet handled"),
        (chart(meta=PAUSED) | {"status": {}}, "Current", ""),
        (chart(NO_VALUES, said("Ready", "no")), "InProgress", f"Cluster a: {BROKEN}"),
        (release(Problem("spec-invalid", "no URL")), "Failed", "no URL"),
        # As under Flux, since they have no Ready condition.
        (resource_set(), "Current", ""),
        (resource_set(REPORTED), "Current", ""),
    ],
)
def test_health(obj, state, told):
    health = HealthRules().assess(obj)
    assert (health.state.value, told in health.message) == (state, True)
