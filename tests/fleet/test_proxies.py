"""HelmChartProxies, from the label on a Cluster to the release in it."""

import base64
import json
import re

import pytest
import yaml

from tests.support.charts import ChartServer
from tests.support.fleet import ADDONS, CHART_PROXY, CLUSTER, RELEASE_PROXY
from tests.support.git_tls import Authority
from tests.support.registry import serve_registry
from tests.support.releases import chart, hook, run_helm
from tests.support.space import REQUESTED_AT, condition
from tests.support.waiting import eventually


def failing(fleet):
    pod = {"containers": [{"name": "app", "image": "app:1"}]}
    metadata = {"labels": {"app": "web"}, "annotations": {"trimtab/simulate": "fail"}}
    template = {"metadata": metadata, "spec": pod}
    spec = {"selector": {"matchLabels": {"app": "web"}}, "template": template}
    return fleet.manifest("apps/v1/Deployment", "web", spec=spec)


def ask(fleet, token):
    fleet.patch(CHART_PROXY, "app", {"metadata": {"annotations": {REQUESTED_AT: token}}})


def test_a_label_installs_with_the_clusters_values_and_its_removal_uninstalls(fleet, tmp_path):
    reference = {"apiGroup": "coordination.k8s.io", "kind": "Lease", "name": "plane"}
    lease = "coordination.k8s.io/v1/Lease"
    fleet.api.apply(fleet.manifest(lease, "plane", spec={"holderIdentity": "v1.34"}))
    for name in "ab":
        fleet.cluster(name, controlPlaneRef=reference)
    fleet.cluster("c", labels={})
    template = (
        "message: {{ .Cluster.metadata.name | upper }}-{{ .ControlPlane.spec.holderIdentity }}"
    )
    fleet.proxy(values=template, releaseName=None)

    fleet.ready()
    matching = fleet.get(CHART_PROXY, "app")["status"]["matchingClusters"]
    assert [each["name"] for each in matching] == ["a", "b"]
    proxy = fleet.release_proxy("a")
    name, marks = proxy["spec"]["releaseName"], proxy["metadata"]["annotations"]
    assert re.fullmatch(r"app-\d{10}", name)
    assert marks[f"helmreleaseproxy.{ADDONS}/is-release-name-generated"] == "true"
    assert marks[f"helmreleaseproxy.{ADDONS}/release-successfully-installed"] == "true"
    assert (proxy["status"]["status"], proxy["status"]["revision"]) == ("deployed", 1)
    assert fleet.value("a", name) == "A-v1.34"
    listed = run_helm(fleet.workloads["a"], fleet.name, "list", "-ojson", home=tmp_path)
    assert [(e["name"], e["chart"]) for e in json.loads(listed)] == [(name, "app-1.0.0")]
    assert fleet.repo.count(".tgz") == 1

    fleet.patch(lease, "plane", {"spec": {"holderIdentity": "v1.35"}})
    fleet.arrives("a", name, "A-v1.35")
    fleet.repo.publish(chart("1.1.0"))
    ask(fleet, "1")
    marks = lambda: fleet.release_proxy("a")["metadata"]["annotations"]  # noqa: E731
    eventually(lambda: marks()["trimtab/chart-version"] == "1.1.0")

    # A template that fails for one cluster leaves the others, and that one's release, as they are.
    fleet.label("c", "yes")
    fleet.failed("Cluster c: ")
    fleet.label("c", None)
    fleet.label("b", None)
    eventually(lambda: fleet.release_proxy("b") is None)
    assert fleet.records("b") == []
    fleet.ready()

    fleet.delete(CHART_PROXY, "app")
    fleet.gone(CHART_PROXY, "app")
    assert (fleet.records("a"), fleet.there("a", name)) == ([], None)


def test_only_a_chart_that_can_be_had_replaces_a_release(fleet):
    fleet.cluster("a")
    fleet.proxy(version="1.0.0")
    fleet.ready()
    fleet.proxy(version="1.0.0", chartName="ap")
    fleet.failed("[chart-not-found]")
    fleet.proxy(version="1.0.0", values="a: [")
    fleet.failed("spec.valuesTemplate")
    fleet.proxy(version="1.0.0", repoURL="example.com/charts")
    fleet.failed("is not the address of a repository")
    # A version that is pinned and deployed needs no repository.
    fleet.repo.outage = 503
    fleet.proxy(version="1.0.0", options={"wait": True})
    eventually(lambda: fleet.release_proxy("a")["status"]["observedGeneration"] == 2)
    fleet.ready()
    assert fleet.records("a") == ["app.v1 deployed"]

    fleet.repo.outage = None
    fleet.proxy(releaseName="other", options={"uninstall": {"keepHistory": True}})
    fleet.arrives("a", "other", "hello")
    assert fleet.there("a", "app") is None

    # A second owner is refused, and inherits the release when the first goes.
    fleet.ready()
    fleet.proxy("heir", releaseName="other", values={"message": "heir"})
    fleet.failed("[two-owners]", "heir")
    fleet.delete(CHART_PROXY, "app")
    fleet.arrives("a", "other", "heir")
    uninstall = {"keepHistory": True, "description": "retired"}
    fleet.proxy("heir", releaseName="other", options={"uninstall": uninstall})
    eventually(lambda: "options" in fleet.release_proxy("a", "heir")["spec"])
    fleet.delete(CHART_PROXY, "heir")
    fleet.gone(CHART_PROXY, "heir")
    assert fleet.records("a") == ["other.v1 superseded", "other.v2 uninstalled"]


def test_install_once_neither_upgrades_nor_uninstalls(fleet):
    fleet.cluster("a")
    fleet.proxy(reconcileStrategy="InstallOnce")
    fleet.ready()
    fleet.label("a", None)
    fleet.cluster("b")
    fleet.proxy(reconcileStrategy="InstallOnce", values={"message": "later"})
    fleet.ready()
    assert fleet.release_proxy("a")
    fleet.delete(CHART_PROXY, "app")
    fleet.gone(CHART_PROXY, "app")
    assert fleet.records("a") == fleet.records("b") == ["app.v1 deployed"]
    assert fleet.value("a", "app") == "hello"


def test_atomic_undoes_a_failure_and_says_what_failed(fleet):
    fleet.cluster("a")
    options = {"atomic": True, "timeout": "1500ms"}
    fleet.proxy(values={"objects": [failing(fleet)]}, options=options)
    told = fleet.failed("the install failed, and was undone")
    assert f"Deployment/{fleet.name}/web" in told["message"]

    fleet.proxy(values={"message": "good"}, options=options)
    fleet.ready()
    fleet.proxy(values={"message": "bad", "objects": [failing(fleet)]}, options=options)
    fleet.failed("the upgrade failed, and was rolled back")
    reason = condition(fleet.release_proxy("a"), "HelmReleaseReady")["reason"]
    assert reason == "HelmInstallOrUpgradeFailed"
    fleet.arrives("a", "app", "good")


def test_the_options_reach_helm(fleet):
    api = fleet.workloads["a"]
    fleet.cluster("a")
    before = hook(fleet.config_map("hooked"), "pre-install,pre-upgrade")
    values = {"message": "one", "objects": [fleet.config_map("there"), before]}
    options = {"disableHooks": True, "install": {"createNamespace": False}}
    fleet.proxy(values=values, options=options)
    fleet.failed("[namespace-not-found]")
    api.apply(fleet.home())
    api.apply(fleet.config_map("there", "by hand"))
    ask(fleet, "1")
    fleet.failed("set options.takeOwnership")

    options |= {"takeOwnership": True, "upgrade": {"maxHistory": 2, "resetThenReuseValues": True}}
    fleet.proxy(values=values, options=options)
    fleet.ready()
    assert (fleet.value("a", "there"), fleet.value("a", "hooked")) == ("1", None)
    for message in ("two", "three"):
        fleet.proxy(values={"message": message}, options=options)
        fleet.arrives("a", "app", message)
    eventually(lambda: fleet.records("a") == ["app.v2 superseded", "app.v3 deployed"])
    assert fleet.there("a", "there")

    fleet.proxy(options={"upgrade": {"resetValues": True}, "dependencyUpdate": True})
    fleet.arrives("a", "app", "hello")
    fleet.leaves("a", "there")
    fleet.told(CHART_PROXY, "app", "Warning", "True", "dependencyUpdate has no effect")


@pytest.mark.parametrize("scheme", ["oci", "https"])
def test_a_chart_behind_a_login_and_a_private_authority(fleet, scheme):
    authority = Authority()
    with (
        serve_registry(auth="token", tls=True) as registry,
        ChartServer(tls=authority.server_context()) as web,
    ):
        if scheme == "oci":
            registry.push_chart("charts", chart())
            url, ca, config = registry.url("charts"), registry.ca, registry.docker_config()
        else:
            repo = web.create("private", username="me", password="secret")
            repo.publish(chart())
            login = {web.url: {"username": "me", "password": "secret"}}
            url, ca, config = repo.url, authority.pem, json.dumps({"auths": login})
        fleet.cluster("a")
        spec = {"repoURL": url, "tlsConfig": {"caSecret": {"name": "ca"}}}
        fleet.proxy(**spec)
        fleet.failed("ca' not found")
        data = {"ca.crt": base64.b64encode(ca).decode()}
        fleet.api.apply(fleet.manifest("Secret", "ca", data=data))
        fleet.failed("spec.credentials")

        config = config if isinstance(config, str) else config.decode()
        fleet.api.apply(fleet.manifest("Secret", "login", stringData={"config.json": config}))
        fleet.proxy(**spec, credentials={"secret": {"name": "login"}, "key": "config.json"})
        fleet.ready()
        assert fleet.value("a", "app") == "hello"


def test_an_install_goes_on_after_a_kill_with_no_new_revision(fleet, controller):
    fleet.cluster("a")
    waiting = failing(fleet)
    waiting["spec"]["template"]["metadata"].pop("annotations")
    waiting["spec"]["template"]["spec"]["serviceAccountName"] = "late"
    fleet.proxy(values={"objects": [waiting]}, options={"wait": True}, releaseName=None)
    fleet.failed("waiting for")
    controller.kill()
    (pending,) = fleet.records("a")
    fleet.workloads["a"].apply(fleet.manifest("ServiceAccount", "late"))
    controller.start()
    fleet.ready()
    assert fleet.records("a") == [pending.replace("pending-install", "deployed")]


def test_a_release_stays_where_its_cluster_is_gone_or_the_user_says_so(fleet):
    for name in "ab":
        fleet.cluster(name)
    fleet.proxy()
    fleet.ready()
    fleet.delete(CLUSTER, "a")
    eventually(lambda: fleet.release_proxy("a") is None)

    config = yaml.safe_load(fleet.workloads["b"].kubeconfig.read_text())
    config["clusters"][0]["cluster"]["server"] = "https://127.0.0.1:0"
    fleet.kubeconfig("b", yaml.safe_dump(config))
    fleet.delete(CHART_PROXY, "app")
    fleet.failed("annotate it with trimtab/uninstall=false")
    leave = {"metadata": {"annotations": {"trimtab/uninstall": "false"}}}
    fleet.patch(RELEASE_PROXY, fleet.release_proxy("b")["metadata"]["name"], leave)
    fleet.gone(CHART_PROXY, "app")
    assert fleet.records("a") == fleet.records("b") == ["app.v1 deployed"]
