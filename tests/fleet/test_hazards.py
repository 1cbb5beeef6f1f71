"""Where an add-on could delete, install or reveal what it must not."""

import json

import pytest
import yaml

from tests.support.cluster import Api, Controller
from tests.support.fleet import CHART_PROXY, CLUSTER, PRUNE, RELEASE_PROXY, SET, Fleet
from tests.support.releases import hook
from tests.support.waiting import eventually
from trimtab.formats.timestamp import age


@pytest.fixture
def _no_controller(fleet, controller):
    controller.kill()
    yield
    controller.start()


def test_what_a_set_has_overwritten_does_not_become_its_own(fleet):
    fleet.cluster("a")
    fleet.workloads["a"].apply(fleet.home())
    theirs = fleet.workloads["a"].apply(fleet.config_map("theirs", "mine"))
    # The server's times are to the second.
    eventually(lambda: age(theirs["metadata"]["creationTimestamp"]) > 1)
    fleet.holder("base", fleet.config_map("theirs"), fleet.config_map("ours"))
    fleet.resource_set("base", "base", strategy="Reconcile")
    fleet.told(SET, "base", "ResourcesApplied", "True")
    fleet.resource_set("base", "base", strategy="Reconcile", annotations=PRUNE)
    fleet.told(SET, "base", "ResourcesMaintained", "True")
    fleet.delete(SET, "base")
    fleet.gone(SET, "base")
    assert (fleet.value("a", "theirs"), fleet.value("a", "ours")) == ("1", None)


@pytest.mark.parametrize(("kind", "name"), [("Secret", "a-kubeconfig"), ("Namespace", "default")])
def test_a_template_reads_no_secret_and_nothing_outside_its_namespace(fleet, kind, name):
    fleet.cluster("a", controlPlaneRef={"kind": kind, "name": name})
    fleet.proxy(values="message: {{ .ControlPlane.metadata.uid }}")
    fleet.failed("[cluster-reference-refused]")
    assert fleet.release_proxy("a") is None


def test_a_proxy_whose_name_fits_no_label_can_be_deleted(fleet):
    name = "long" * 16
    fleet.proxy(name, releaseName=None)
    fleet.ready(name)
    fleet.delete(CHART_PROXY, name)
    fleet.gone(CHART_PROXY, name)


def test_an_heir_ends_the_uninstall_that_is_under_way(fleet):
    pod = {"containers": [{"name": "app", "image": "app:1"}], "restartPolicy": "Never"}
    template = {"spec": pod | {"serviceAccountName": "absent"}}
    job = fleet.manifest("batch/v1/Job", "slow", spec={"template": template})
    fleet.cluster("a")
    fleet.proxy(values={"objects": [hook(job, "pre-delete")]})
    fleet.ready()
    fleet.delete(CHART_PROXY, "app")
    fleet.failed("Job/")
    fleet.proxy("heir", {"message": "heir"}, releaseName="app", options={"disableHooks": True})
    fleet.gone(CHART_PROXY, "app")
    fleet.ready("heir")
    assert (fleet.records("a"), fleet.value("a", "app")) == (["app.v1 deployed"], "heir")


def test_a_restored_proxy_waits_for_its_cluster(fleet):
    """It alone knows the name of a release of upstream's whose values have changed since."""
    fleet.cluster("a")
    fleet.proxy(releaseName=None)
    fleet.ready()
    backup = fleet.release_proxy("a")
    fleet.delete(CLUSTER, "a")
    eventually(lambda: fleet.release_proxy("a") is None)

    metadata = {key: backup["metadata"][key] for key in ("labels", "annotations")}
    fleet.api.apply(fleet.manifest(RELEASE_PROXY, "restored", metadata, spec=backup["spec"]))
    fleet.failed("[cluster-not-found]")
    fleet.cluster("a")
    fleet.ready()
    assert fleet.release_proxy("a")["metadata"]["name"] == "restored"


def test_json_that_is_no_yaml_is_delivered(fleet):
    fleet.cluster("a")
    # This escapes the character as a surrogate pair.
    fleet.holder("base", x="\t" + json.dumps([fleet.home(), fleet.config_map("one", "\U0001f680")]))
    fleet.resource_set("base", "base")
    fleet.arrives("a", "one", "\U0001f680")


@pytest.mark.usefixtures("_no_controller")
def test_under_lockdown_a_strangers_proxy_keeps_no_release(fleet, chart_server, tmp_path):
    stranger = Fleet(fleet.api, fleet.workloads, chart_server)
    fleet.cluster("a")
    fleet.proxy()
    with Controller(fleet.api, tmp_path, "--multitenant"):
        fleet.ready()
        spec = fleet.release_proxy("a")["spec"]
        stranger.api.apply(stranger.manifest(RELEASE_PROXY, "claim", spec=spec))
        stranger.told(RELEASE_PROXY, "claim", "Ready", "False", "[cross-namespace-blocked]")
        fleet.delete(CHART_PROXY, "app")
        fleet.gone(CHART_PROXY, "app")
        assert fleet.records("a") == []
        stranger.delete(RELEASE_PROXY, "claim")
        stranger.gone(RELEASE_PROXY, "claim")


@pytest.mark.usefixtures("_no_controller")
def test_a_watch_of_clusters_that_is_behind_deletes_nothing(fleet, tmp_path):
    rbac, group = "rbac.authorization.k8s.io", "cluster.x-k8s.io"
    others = {"", *(each["name"] for each in fleet.api.request("GET", "/apis")["groups"])} - {group}

    def allow(*verbs):
        rules = [
            {"apiGroups": sorted(others), "resources": ["*"], "verbs": ["*"]},
            {"apiGroups": [group], "resources": ["*"], "verbs": verbs},
        ]
        fleet.api.apply(fleet.manifest(f"{rbac}/v1/ClusterRole", fleet.name, rules=rules))

    allow("get", "list")
    role, user = ({"kind": kind, "name": fleet.name} for kind in ("ClusterRole", "User"))
    binding = fleet.manifest(f"{rbac}/v1/ClusterRoleBinding", fleet.name)
    fleet.api.apply(binding | {"roleRef": role, "subjects": [user]})
    config = yaml.safe_load(fleet.api.kubeconfig.read_text())
    config["users"][0]["user"]["as"] = fleet.name
    (tmp_path / "kubeconfig").write_text(yaml.safe_dump(config))

    fleet.cluster("a")
    fleet.holder("base", fleet.home(), fleet.config_map("one"))
    fleet.resource_set("base", "base", annotations=PRUNE)
    fleet.proxy()
    with Controller(Api(tmp_path / "kubeconfig"), tmp_path):
        fleet.ready()
        fleet.told(SET, "base", "ResourcesMaintained", "True")
        before = fleet.release_proxy("a")["metadata"]
        allow("get")
        fleet.label("a", "renamed")
        selector = {"matchLabels": {"addons": "renamed"}}
        fleet.resource_set("base", "base", annotations=PRUNE, clusterSelector=selector)
        fleet.proxy(clusterSelector=selector)
        fleet.ready()
        assert fleet.release_proxy("a")["metadata"] == before
        fleet.told(SET, "base", "ResourcesMaintained", "False", "has just changed")
        assert fleet.value("a", "one") == "1"
