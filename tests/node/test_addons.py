"""The node as a new workload cluster, whose GitOps a management cluster's add-ons set going.

It needs a node without Trimtab, and leaves one. Its name puts it before the tests that install it.
"""

import pytest

from tests.support.charts import package
from tests.support.cluster import Controller, Sandbox, trimtab
from tests.support.image import prepare_image, push_image
from tests.support.node.space import NodeSpace, patiently
from tests.support.space import condition, to_yaml
from tests.support.up import manifest, source, unit
from trimtab.api.addons.kinds import CLUSTER_KIND
from trimtab.api.crds import crd_of
from trimtab.install.chart import chart_files

CHART_PROXY = "addons.cluster.x-k8s.io/v1alpha1/HelmChartProxy"
RESOURCE_SET = "addons.cluster.x-k8s.io/v1beta2/ClusterResourceSet"
CLUSTER = "cluster.x-k8s.io/v1beta2/Cluster"


@pytest.fixture
def management(node, renderers, tmp_path):
    """On the node's network, as is the test."""
    prepare_image()
    with node.inside(), Sandbox(tmp_path / "management") as api:
        trimtab("install", "--crds-only", "--kubeconfig", api.kubeconfig)
        api.apply(crd_of(CLUSTER_KIND))
        with Controller(api, tmp_path, "--controllers=addons", env=node.environment) as controller:
            yield api
        assert controller.bugs() == []


@pytest.fixture
def home(node):
    """Where Trimtab is to be installed."""
    assert not node.api.list("CustomResourceDefinition"), "this must be the node's first test"
    home = NodeSpace(node)
    yield home
    node.trimtab("uninstall", "--silent", "--delete-crds", "--namespace", home.name)
    node.api.delete("Namespace", home.name)


def test_add_ons_install_trimtab_and_a_commit_lands(node, chart_server, home, management):
    image = f"{node.registry.host}/trimtab:add-on"
    push_image(image, variant="add-on")
    charts = chart_server.create("add-ons")
    charts.publish(package(chart_files(image)))
    home.commit({"apps/web.yaml": home.workload("web")})

    selector = {"clusterSelector": {"matchLabels": {"gitops": "enabled"}}}
    chart = {"repoURL": charts.url, "chartName": "trimtab", "namespace": home.name}
    sync = [
        source("repo", home.repo.url, home.name, ref={"branch": "main"}),
        unit("apps", source="repo", namespace=home.name),
    ]
    resources = {"resources": [{"kind": "ConfigMap", "name": "sync"}]}
    kubeconfig = {"stringData": {"value": node.kubeconfig.read_text()}}
    for each in (
        manifest(CHART_PROXY, "trimtab", "default", spec=selector | chart),
        manifest("ConfigMap", "sync", "default", data={"sync.yaml": to_yaml(sync)}),
        manifest(RESOURCE_SET, "sync", "default", spec=selector | resources),
        manifest("Secret", "new-kubeconfig", "default", **kubeconfig),
        manifest(CLUSTER, "new", "default", spec={}),
    ):
        management.apply(each)
    management.patch(CLUSTER, "new", "default", {"metadata": {"labels": {"gitops": "enabled"}}})

    def delivered(kind, name, type_):
        told = condition(management.get(kind, name, "default"), type_)
        assert told.get("status") == "True", told
        return True

    patiently(lambda: delivered(CHART_PROXY, "trimtab", "Ready"))
    patiently(lambda: delivered(RESOURCE_SET, "sync", "ResourcesApplied"))
    home.ready("apps")
    assert home.served("web") == "app:1"

    home.push({"apps/later.yaml": home.config_map("later")})
    home.ready("apps")
    assert home.value("later") == "1"

    for kind, name in (("Kustomization", "apps"), ("GitRepository", "repo")):
        home.delete(kind, name)
        home.gone(kind, name)
    assert len(home.pods("app.kubernetes.io/name=trimtab")) == 1
    management.delete(CHART_PROXY, "trimtab", "default")
    home.gone("Deployment", "trimtab")
