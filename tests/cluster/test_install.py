"""`install`, `check` and `uninstall`. Each test has a whole cluster to itself."""

import json
import os
import socket
import subprocess

import pytest
import yaml

from tests.support.cluster import Api, Controller, Sandbox
from tests.support.components import peer
from tests.support.installing import (
    BUDGET,
    CRD,
    HOME,
    IMAGE,
    checked,
    codes,
    command,
    fresh_lease,
    names,
    objects_in,
    pod_spec,
    unsigned_crd,
)
from tests.support.space import Space
from tests.support.waiting import eventually
from trimtab.api.kustomizations import KUSTOMIZATION_KIND
from trimtab.api.leases import LABELS
from trimtab.api.upstream import COMPONENTS

MONITOR_CRD = """
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: servicemonitors.monitoring.coreos.com}
spec:
  group: monitoring.coreos.com
  scope: Namespaced
  names: {kind: ServiceMonitor, plural: servicemonitors}
  versions:
    - name: v1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
"""


@pytest.fixture
def cluster(tmp_path):
    with Sandbox(tmp_path / "sandbox") as api:
        yield api


def changes(done):
    ends = (" created", " configured", " deleted")
    lines = done.stdout.splitlines()
    return {line for line in lines if line.endswith(ends) or line.startswith("Change:")}


def may(api, verb, resource, **more):
    attributes = {"verb": verb, "group": "source.toolkit.fluxcd.io", "resource": resource, **more}
    spec = {"user": "tenant", "resourceAttributes": attributes | {"namespace": HOME}}
    path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
    return api.request("POST", path, {"spec": spec})["status"]["allowed"]


def without_rights(api, kubeconfig):
    metadata = {"name": "nobody", "namespace": HOME}
    api.apply({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata})
    issued = api.request("POST", api.path("ServiceAccount", "nobody", HOME) + "/token", {})
    config = yaml.safe_load(api.kubeconfig.read_text())
    config["users"][0]["user"] = {"token": issued["status"]["token"]}
    kubeconfig.write_text(json.dumps(config))
    return Api(kubeconfig)


def test_the_flags_describe_the_whole_installation(cluster, tmp_path):
    restricted = {"pod-security.kubernetes.io/enforce": "restricted"}
    metadata = {"name": HOME, "labels": restricted}
    cluster.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
    earlier = unsigned_crd(KUSTOMIZATION_KIND, {"app.kubernetes.io/managed-by": "trimtab"})
    cluster.apply(earlier, manager="trimtab")
    nobody = without_rights(cluster, tmp_path / "nobody")
    assert codes(checked(nobody, "--pre")) == ["install-forbidden"]
    assert "install-forbidden" in command(nobody, "install", status=2).stderr
    assert codes(checked(cluster, "--pre")) == []
    flags = ["--image-pull-secret=login", "--multitenant", "--ha", "--shards=a"]
    flags += ["--dashboard", "--dashboard-actions", "--dashboard-allowed-host=a.test"]

    first = command(cluster, "install", "--image", IMAGE, *flags)

    assert f"{CRD}/{KUSTOMIZATION_KIND.crd_name} configured" in changes(first)
    assert "service-monitor-left-out" in first.stderr
    assert "pull-secret-missing" in first.stderr
    assert names(cluster, BUDGET) == {"trimtab", "trimtab-a"}
    report = checked(cluster)
    assert (report["ok"], report["bootstrapped"], report["flags"]) == (True, False, flags)
    assert [each["readyReplicas"] for each in report["deployments"]] == [2, 2]
    assert report["dashboard"]["ready"]
    assert f"kubectl -n {HOME} port-forward service/trimtab-dashboard 3100" in first.stdout
    assert f"pass -n {HOME}" in checked(cluster, namespace="flux-system")["problems"][0]["fix"]

    cluster.apply(yaml.safe_load(MONITOR_CRD))
    monitor = f"ServiceMonitor/{HOME}/trimtab"
    assert changes(command(cluster, "install", *flags)) == {f"{monitor} created"}

    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "edit"}
    binding = {"roleRef": role, "subjects": [{"kind": "User", "name": "tenant"}]}
    path = cluster.path("RoleBinding", None, HOME)
    cluster.request("POST", path, {"metadata": {"name": "tenant"}, **binding})
    eventually(lambda: all(may(cluster, verb, "gitrepositories") for verb in ("get", "create")))
    assert not may(cluster, "patch", "gitrepositories", subresource="status")

    # Two ways to lose the lockdown by forgetting a flag.
    forgotten = command(cluster, "install", status=2)
    assert (forgotten.stdout, " ".join(flags) in forgotten.stderr) == ("", True)
    assert "installed-twice" in command(cluster, "install", namespace="other", status=2).stderr
    assert cluster.get("Namespace", "other") is None

    plain = command(cluster, "install", "--no-multitenant")

    assert "lockdown-turned-off" in plain.stderr
    assert {f"{monitor} deleted", *(f"Change: {f} is dropped" for f in flags)} <= changes(plain)
    assert (names(cluster, "Deployment"), names(cluster, BUDGET)) == ({"trimtab"}, set())
    assert sum(each.endswith("/trimtab-dashboard deleted") for each in changes(plain)) == 4
    spec = pod_spec(cluster)
    assert spec.keys().isdisjoint({"imagePullSecrets", "affinity"})
    assert spec["containers"][0]["image"] == IMAGE
    assert "--multitenant" not in spec["containers"][0]["args"]

    (running,) = eventually(lambda: len(pods := names(cluster, "Pod")) == 1 and pods)
    unpullable = {"metadata": {"annotations": {"trimtab/simulate": "bad-image"}}}
    cluster.patch("Deployment", "trimtab", HOME, {"spec": {"template": unpullable}})
    eventually(lambda: codes(checked(cluster)) == ["controller-not-ready"])
    eventually(lambda: "ImagePullBackOff" in str(cluster.list("Pod", HOME)))

    failed = command(cluster, "install", "--timeout=1ms", status=1)

    assert f"cannot pull image '{IMAGE}'" in failed.stderr
    assert running in names(cluster, "Pod")


def test_from_kubectl_to_install_to_git_and_uninstall_leaves_the_workloads(
    cluster, git_server, tmp_path
):
    def export(*flags):
        return objects_in(command(cluster, "install", "--export", "--image", IMAGE, *flags).stdout)

    for obj in export("--image-pull-secret=first"):
        cluster.apply(obj, manager="kubectl")
    command(cluster, "install", "--image-pull-secret=second")
    assert pod_spec(cluster)["imagePullSecrets"] == [{"name": "second"}]

    space = Space(cluster, git_server)
    argument = "--override-manager=${UNSET}"
    upgrade = export(f"--run-arg={argument}", "--dashboard")
    crd = next(each for each in upgrade if each["kind"] == CRD)
    crd["spec"]["versions"][0]["additionalPrinterColumns"].pop()
    web = space.deployment("web")
    web["metadata"]["namespace"] = HOME

    with Controller(cluster, tmp_path):
        space.push({"self/all.yaml": upgrade, "app/all.yaml": web})
        space.unit("self", postBuild={"substitute": {"cluster": "one"}})
        space.unit("app")
        space.ready("self")
        space.ready("app")

        assert argument in pod_spec(cluster)["containers"][0]["args"]
        assert "imagePullSecrets" not in pod_spec(cluster)
        report = eventually(lambda: (it := checked(cluster))["ok"] and it)
        assert report["bootstrapped"]
        assert {each["owner"] for each in report["crds"]} == {"trimtab"}
        refused = command(cluster, "install", status=2)
        assert f"Kustomization {space.name}/self manages" in refused.stderr

    uninstall_in_two_goes(cluster, space)


def uninstall_in_two_goes(cluster, space):
    def finalizers():
        return space.get("Kustomization", "self")["metadata"]["finalizers"]

    def workload():
        return cluster.get("Deployment", "web", HOME)["metadata"]["uid"], names(cluster, "Secret")

    held = ["finalizers.fluxcd.io", "example.com/mine"]
    space.patch("Kustomization", "self", {"metadata": {"finalizers": held}})
    labels = cluster.get("Service", "trimtab", HOME)["metadata"]["labels"]
    for kind, name in (("ServiceAccount", "mine"), ("Secret", "sh.helm.release.v1.web.v1")):
        metadata = {"name": name, "namespace": HOME, "labels": labels}
        cluster.apply({"apiVersion": "v1", "kind": kind, "metadata": metadata})
    # As a pod leaves it that is killed.
    said = {"trimtab/reconciles": ",".join(COMPONENTS)}
    holder = "trimtab-79f966c8cf-s5kpm_1"
    cluster.apply(fresh_lease("trimtab", holder, labels=LABELS, annotations=said))
    before = workload()

    declined = command(cluster, "uninstall", answer="n\n", status=1)
    planned = command(cluster, "uninstall", "--dry-run", "--yes")
    assert f"Deployment/{HOME}/trimtab would be deleted" in planned.stdout
    assert planned.stdout in declined.stdout
    assert names(cluster, "Deployment") == {"trimtab", "trimtab-dashboard", "web"}

    cut_short = command(cluster, "uninstall", "--yes", "--timeout=1ns", status=1)

    assert "controller-still-running" in cut_short.stderr
    assert (finalizers(), "trimtab" in names(cluster, "ServiceAccount")) == (held, True)

    removed = command(cluster, "uninstall", "--silent", "--delete-crds")

    assert not cluster.list("Pod", HOME, labelSelector="app=trimtab")
    assert (names(cluster, "Deployment"), names(cluster, "Service")) == ({"web"}, set())
    assert names(cluster, "ServiceAccount") - {"default"} == {"mine"}
    assert not names(cluster, "coordination.k8s.io/v1/Lease")
    assert not [name for name in names(cluster, "ClusterRoleBinding") if "trimtab" in name]
    in_use = {"gitrepositories", "kustomizations"}
    assert {name.partition(".")[0] for name in names(cluster, CRD)} == in_use
    assert "crd-in-use" in removed.stderr
    assert finalizers() == ["example.com/mine"]

    # As a root is left that has pruned itself, and Trimtab with it.
    space.patch("Kustomization", "app", {"metadata": {"finalizers": held[:1]}})
    space.delete("Kustomization", "app")
    assert "deletions-waiting" in command(cluster, "install", status=2).stderr
    command(cluster, "uninstall", "--yes")
    space.gone("Kustomization", "app")
    assert workload() == before
    assert "Nothing to remove" in command(cluster, "uninstall").stdout


def test_the_real_flux_check_passes(tmp_path):
    flux = peer("flux")
    with Sandbox(tmp_path / "sandbox") as api, socket.socket() as dead_end:
        command(api, "install", "--image", IMAGE, "--shards=a")
        # It asks GitHub for its latest version.
        dead_end.bind(("127.0.0.1", 0))
        proxy = f"http://127.0.0.1:{dead_end.getsockname()[1]}"
        env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "HTTPS_PROXY": proxy}

        done = subprocess.run(
            [flux, "check", "-n", HOME, "--kubeconfig", api.kubeconfig],
            capture_output=True,
            text=True,
            env=env,
            check=False,
        )

    assert done.returncode == 0, done.stderr
    assert "trimtab-a: deployment ready" in done.stderr
