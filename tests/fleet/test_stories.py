"""A fleet as its operators meet it: a published example, a cluster that hangs, and a restore."""

import os
import re
from contextlib import suppress
from pathlib import Path

import pytest
import yaml

from tests.support.charts import package
from tests.support.cluster import Controller, Refused, trimtab
from tests.support.components import upstream_crds
from tests.support.fleet import BINDING, CHART_PROXY, CLUSTER, PRUNE, RELEASE_PROXY, SET, Fleet
from tests.support.waiting import eventually


def published_manifests():
    """Those of a write-up that lies beside upstream's CRDs."""
    file = upstream_crds().parent / "guides" / "cluster-api-addons.txt"
    if not file.exists():
        pytest.skip(f"needs guides/{file.name} beside the folder that UPSTREAM_CRDS names")
    blocks = re.findall(r"^apiVersion:.*?(?=\n\n)", file.read_text(), re.DOTALL | re.MULTILINE)
    return [yaml.safe_load(each) for each in blocks]


def real_chart(name):
    folder = Path(os.environ.get("REAL_CHARTS", "-")) / name
    if not folder.is_dir():
        pytest.skip(f"needs the chart {name} in the folder that REAL_CHARTS names")
    files = (each for each in folder.rglob("*") if each.is_file())
    return package({str(each.relative_to(folder)): each.read_bytes() for each in files})


def test_the_published_example_works_as_written(planes, controller, chart_server):
    resource_set, config_map, proxy = published_manifests()
    fleet = Fleet(planes.management, planes.workloads, chart_server, "default")
    fleet.repo.publish(real_chart("metrics-server"))
    proxy["spec"]["repoURL"] = f"{fleet.repo.url}/"
    for each in (resource_set, config_map, proxy):
        fleet.api.apply(each)

    def label(cluster, value):
        labels = dict.fromkeys(("clusterresourceset", "helm-addon"), value)
        fleet.patch(CLUSTER, cluster, {"metadata": {"labels": labels}})

    def deployments(cluster):
        selector = "app.kubernetes.io/name=metrics-server"
        return fleet.workloads[cluster].list("Deployment", "default", labelSelector=selector)

    for cluster in "abc":
        label(cluster, "enabled")
    for cluster, api in fleet.workloads.items():
        eventually(lambda: deployments(cluster))  # noqa: B023
        eventually(lambda: api.get("Namespace", "my-new-namespace"))  # noqa: B023
    fleet.ready("metrics-server")
    assert all(deployments(cluster)[0]["status"]["readyReplicas"] for cluster in "abc")
    shown = trimtab("fleet", "--kubeconfig", fleet.api.kubeconfig, "-n", "default").stdout
    assert "metrics-server" in shown

    label("a", None)
    eventually(lambda: not deployments("a"))
    assert deployments("b")
    fleet.delete(CHART_PROXY, "metrics-server")
    fleet.gone(CHART_PROXY, "metrics-server")
    for cluster, api in fleet.workloads.items():
        assert (deployments(cluster), fleet.records(cluster)) == ([], [])
        assert api.get("Namespace", "my-new-namespace")["status"]["phase"] == "Active"
    assert not controller.bugs()


def test_clusters_that_hang_hold_up_no_other_and_catch_up(fleet, planes):
    def change(value):
        fleet.holder("base", fleet.home(), fleet.config_map("one", value))
        fleet.proxy(values={"message": value})

    for name in "abc":
        fleet.cluster(name)
    change("1")
    fleet.resource_set("base", "base", annotations=PRUNE)
    fleet.ready()
    fleet.told(SET, "base", "ResourcesMaintained", "True")

    with planes.frozen("a"):
        change("2")
        for cluster in "bc":
            fleet.arrives(cluster, "one", "2")
            fleet.arrives(cluster, "app", "2")
        for told in (fleet.failed("[api-unreachable]"), _unapplied(fleet)):
            assert told["message"].startswith("Cluster a: cannot reach")
    fleet.arrives("a", "one", "2")
    fleet.arrives("a", "app", "2")
    fleet.ready()


def _unapplied(fleet):
    return fleet.told(SET, "base", "ResourcesApplied", "False")


def backup_of(fleet, *kinds):
    """As `kubectl get -o yaml` gives them: with owner references to UIDs of the old cluster."""
    for kind in kinds:
        version, _, name = kind.rpartition("/")
        for obj in fleet.api.list(kind, fleet.name):
            kept = ("name", "namespace", "labels", "annotations", "finalizers", "ownerReferences")
            metadata = {key: value for key, value in obj["metadata"].items() if key in kept}
            yield obj | {"apiVersion": version or "v1", "kind": name, "metadata": metadata}


def test_no_restore_installs_a_release_twice(fleet, planes, chart_server, tmp_path):
    """Three add-ons, whose HelmReleaseProxies come back as they were, without owners, or not."""
    addons = ("whole", "ownerless", "lost")
    for name in "ab":
        fleet.cluster(name)
    for name in addons:
        fleet.proxy(name, values={"message": "same"}, releaseName=None)
    fleet.holder("base", fleet.home(), fleet.config_map("removed"))
    fleet.resource_set("base", "base")
    for name in addons:
        fleet.ready(name)
    fleet.told(SET, "base", "ResourcesApplied", "True")
    fleet.workloads["a"].delete("ConfigMap", "removed", fleet.name)

    def state():
        secrets = (fleet.workloads[name].list("Secret", fleet.name) for name in "ab")
        return [[each["metadata"]["uid"] for each in found] for found in secrets]

    def release_names(home):
        return [home.release_proxy(c, name)["spec"]["releaseName"] for c in "ab" for name in addons]

    before, names = state(), release_names(fleet)
    kinds = (RELEASE_PROXY, CHART_PROXY, BINDING, "ConfigMap", SET, "Secret", CLUSTER)
    backup = [each for each in backup_of(fleet, *kinds) if "kube-root" not in str(each["metadata"])]
    for name in "ab":
        fleet.patch(CLUSTER, name, {"spec": {"paused": True}})

    api = planes.workloads["c"]
    crd = fleet.api.get("CustomResourceDefinition", "clusters.cluster.x-k8s.io")
    api.apply(crd | {"metadata": {"name": crd["metadata"]["name"]}})
    new = Fleet(api, planes.workloads, chart_server, fleet.name)
    with Controller(api, tmp_path) as controller:
        for obj in backup:
            addon = obj["metadata"].get("ownerReferences", [{}])[0].get("name")
            if addon != "whole":
                obj["metadata"].pop("ownerReferences", None)
            if addon != "lost":
                api.apply(obj)
            if addon == "whole":
                # What the garbage collector does, whenever it has come to know the kind.
                with suppress(Refused):
                    new.delete(RELEASE_PROXY, obj["metadata"]["name"])
        for name in addons:
            eventually(lambda: all(new.release_proxy(each, name) for each in "ab"))  # noqa: B023
            new.ready(name)
        new.told(SET, "base", "ResourcesApplied", "True")
        assert (state(), release_names(new)) == (before, names)
        assert fleet.there("a", "removed") is None
    assert not controller.bugs()
