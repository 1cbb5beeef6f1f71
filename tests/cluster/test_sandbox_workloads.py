"""`--workload`, for `sandbox start` and for `up`. Each start costs seconds, so tests are dense."""

import asyncio
import base64
import os
import shutil
import signal
import socket

import pytest

from tests.support.charts import ChartServer, chart_files, package
from tests.support.cluster import Api, trimtab
from tests.support.components import ROOT
from tests.support.programs import program
from tests.support.space import condition, to_yaml
from tests.support.up import Up, config_map, manifest, unit, write_files
from tests.support.waiting import eventually
from trimtab.sandbox.folder import Folder

CLUSTER = "cluster.x-k8s.io/v1beta2/Cluster"
CHART_PROXY = "addons.cluster.x-k8s.io/v1alpha1/HelmChartProxy"
RESOURCE_SET = "addons.cluster.x-k8s.io/v1beta2/ClusterResourceSet"


@pytest.fixture
def folder(tmp_path):
    yield Folder(tmp_path / "sandbox")
    trimtab("sandbox", "stop", "--dir", tmp_path / "sandbox")


def start(folder, *workloads, **options):
    flags = (f"--workload={each}" for each in workloads)
    return trimtab("sandbox", "start", "--dir", folder.directory, *flags, **options)


def refusal(folder, *workloads, **options):
    done = start(folder, *workloads, check=False, **options)
    assert done.returncode == 2, done.stderr
    return done.stderr


def processes_of(*folders):
    return [each for folder in folders for each in folder.read_record().processes.values()]


def any_alive(processes):
    return any(asyncio.run(each.alive()) for each in processes)


@pytest.mark.long
def test_workloads_come_back_with_their_sandbox_until_their_folders_are_deleted(folder, tmp_path):
    a, b = folder.workload("a"), folder.workload("b")
    started = start(folder, "a", "team/b")
    assert started.stdout == f"export KUBECONFIG={folder.kubeconfig}\n"
    assert f"Cluster team/b is {folder.directory}/workloads/b/kubeconfig" in started.stderr
    api = Api(folder.kubeconfig)
    assert api.get(CLUSTER, "b", "team")["status"]["initialization"]["controlPlaneInitialized"]
    api.patch(CLUSTER, "a", "default", {"metadata": {"labels": {"tier": "gold"}}})

    assert "is running without c" in refusal(folder, "a", "c")
    assert "has a workload 'b' already, in 'team'" in refusal(folder, "b")
    processes = processes_of(folder, a, b)
    os.kill(b.read_record().processes["etcd"].pid, signal.SIGKILL)
    eventually(lambda: not processes_of(b))
    assert "is running without b" in refusal(folder)
    trimtab("sandbox", "stop", "--dir", folder.directory)
    assert not any_alive(processes)

    shutil.rmtree(b.directory)
    with socket.create_server(("127.0.0.1", a.former_port())):
        start(folder)
    api = Api(folder.kubeconfig)
    [cluster] = api.list(CLUSTER)
    assert cluster["metadata"]["labels"] == {"tier": "gold"}
    assert cluster["spec"]["controlPlaneEndpoint"]["port"] == a.former_port()
    [secret] = api.list("Secret", labelSelector="cluster.x-k8s.io/cluster-name")
    assert secret["type"] == "cluster.x-k8s.io/secret"
    (tmp_path / "copy").write_bytes(base64.b64decode(secret["data"]["value"]))
    workload = Api(tmp_path / "copy")
    workload.apply(
        manifest("Pod", "p", "default", spec={"containers": [{"name": "c", "image": "i"}]})
    )
    eventually(lambda: condition(workload.get("Pod", "p", "default")).get("status") == "True")
    assert api.get("Pod", "p", "default") is None


def test_a_workload_that_fails_to_start_is_named_and_ends_the_rest(folder, tmp_path):
    script = f'case "$PWD" in */b/*) echo "Error: no"; exit 1;; esac; exec {program("etcd")} "$@"'
    (tmp_path / "etcd").write_text(f"#!/bin/sh\n{script}")
    (tmp_path / "etcd").chmod(0o755)

    told = refusal(folder, "a", "b", env=os.environ | {"TRIMTAB_BIN_DIR": str(tmp_path)})

    assert "workload b: the sandbox's etcd exited with 1: Error: no" in told
    assert processes_of(folder, folder.workload("a")) == folder.read_workloads() == []


def cluster(name, **labels):
    obj = manifest(CLUSTER, name, "default", spec={})
    obj["metadata"]["labels"] = labels
    return obj


def addon(kind, name, labels, **spec):
    return manifest(kind, name, "default", spec={"clusterSelector": {"matchLabels": labels}} | spec)


def test_up_delivers_the_example_fleet_and_follows_labels_and_edits(tmp_path, renderers):
    repo = shutil.copytree(ROOT / "examples" / "fleet", tmp_path / "repo")
    flags = ("--offline", "--workload=a", "--workload=b")
    with ChartServer() as server, Up(tmp_path, repo, *flags) as up:
        seen = up.says("Ready: 2 Kustomizations, 2 ClusterResourceSets and")
        assert "warning" not in up.output, up.output
        api = up.api()
        a, b = (Api(api.kubeconfig.parent / "workloads" / each / "kubeconfig") for each in "ab")
        agent = ("apps/v1/DaemonSet", "log-agent", "kube-system")
        assert [bool(each.get(*agent)) for each in (a, b)] == [True, False]
        assert all(each.get("ResourceQuota", "pods", "apps") for each in (a, b))

        charts = server.create("charts")
        template = to_yaml(
            [config_map("pods", "{{ .Values.pods }}"), manifest("Namespace", "new", "")]
        )
        charts.publish(package(chart_files(files={"templates/a.yaml": template})))
        values = "pods: {{ first .Cluster.spec.clusterNetwork.pods.cidrBlocks }}"
        chart = {"repoURL": charts.url, "chartName": "app", "valuesTemplate": values}
        proxy = addon(CHART_PROXY, "app", {"app": "yes"}, **chart)
        # It fails until the chart has brought its namespace, which is no error.
        data = {"a": to_yaml(config_map("late", namespace="new"))}
        late = [
            manifest("ConfigMap", "late", "default", data=data),
            addon(
                RESOURCE_SET,
                "late",
                {"app": "yes"},
                resources=[{"kind": "ConfigMap", "name": "late"}],
            ),
        ]
        write_files(repo, {"management/app.yaml": proxy, "management/late.yaml": late})
        seen = up.says("warning[cluster-selector-unmatched]", seen)
        api.patch(CLUSTER, "b", "default", {"metadata": {"labels": {"app": "yes"}}})
        seen = max(up.says(f"default/{name}: on b\n", seen) for name in ("app", "late"))
        assert "error[" not in up.output, up.output
        assert b.get("ConfigMap", "pods", "default")["data"] == {"value": "10.2.0.0/16"}

        proxy["spec"]["version"] = "2.0.0"
        write_files(repo, {"management/app.yaml": proxy})
        up.says("Failed: 1 cause.", seen)
        assert "at: management/app.yaml:" in up.output[seen:]

        up.process.send_signal(signal.SIGINT)
        assert up.ends() == 128 + signal.SIGINT


def test_up_tells_of_clusters_that_it_has_not_started_or_may_not_reach(tmp_path):
    far = {
        "current-context": "far",
        "contexts": [{"name": "far", "context": {"cluster": "far", "user": "far"}}],
        "clusters": [{"name": "far", "cluster": {"server": "https://cluster.invalid"}}],
        "users": [{"name": "far", "user": {"token": "t"}}],
    }
    chart = {"repoURL": "https://charts.invalid", "chartName": "app"}
    resources = [{"kind": "ConfigMap", "name": "base"}]
    files = {
        "cluster/units.yaml": unit("fleet", wait=True),
        "fleet/clusters.yaml": [cluster("far", on="1"), cluster("near", on="1"), cluster("idle")],
        "fleet/far.yaml": manifest(
            "Secret", "far-kubeconfig", "default", stringData={"value": to_yaml(far)}
        ),
        "fleet/addons.yaml": [
            manifest("ConfigMap", "base", "default", data={"a": to_yaml(config_map("a"))}),
            addon(RESOURCE_SET, "base", {"on": "1"}, resources=resources),
            addon(CHART_PROXY, "app", {"on": "1"}, **chart),
        ],
    }
    with Up(tmp_path, write_files(tmp_path / "repo", files), "--once", "--offline") as up:
        assert up.ends() == 1, up.output
    for text in (
        "Held back: Cluster default/far: delivery to the cluster at https://cluster.invalid is",
        "warning[cluster-without-workload]: Cluster default/idle has no control plane",
        "error[cluster-without-workload]: Cluster default/near has no control plane",
        "blocks: ClusterResourceSet default/base, HelmChartProxy default/app, ",
        "fix: pass --workload near to start one",
        "Failed: 1 cause.",
    ):
        assert text in up.output, up.output
