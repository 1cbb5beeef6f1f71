"""The add-ons on upstream's CRDs, and beside, before and after upstream's own controllers."""

import json
import re
from contextlib import ExitStack, contextmanager
from functools import partial
from types import SimpleNamespace

import pytest

from tests.support.charts import ChartServer
from tests.support.cluster import Api, Controller, Sandbox, trimtab
from tests.support.cluster_api import (
    CAAPH,
    CORE,
    LEASE,
    Network,
    all_crds,
    crds_in,
    running,
)
from tests.support.components import peer, upstream_crds
from tests.support.fleet import (
    ADDONS,
    BINDING,
    CHART_PROXY,
    CLUSTER,
    PRUNE,
    RELEASE_PROXY,
    SET,
    Fleet,
    Planes,
)
from tests.support.space import condition
from tests.support.waiting import eventually
from tests.support.witness import Witness
from trimtab.api.leases import lease_name

APPLIED, MAINTAINED = "ResourcesApplied", "ResourcesMaintained"
CRD = "CustomResourceDefinition"
# What upstream's webhook would add to a HelmChartProxy.
OPTIONS = {"timeout": "10m0s", "install": {"createNamespace": True}}


def writes_to(witness, *parts):
    return [each for each in witness.writes if all(part in each.path for part in parts)]


def assert_all_were_kept(witness):
    for write in writes_to(witness, "cluster.x-k8s.io/"):
        # A race is lost now and then.
        assert write.status < 300 or write.status in (404, 409), write
        assert not [each for each in write.warnings if "unknown field" in each], write


def assert_at_rest(fleet, measure):
    """Nothing changes in the time that it takes another set to be delivered, twice over."""

    def is_unchanged():
        before = measure()
        for _ in range(2):
            name = f"tick-{len(fleet.api.list('ConfigMap', fleet.name))}"
            fleet.holder(name, fleet.config_map(f"{name}-there"))
            fleet.resource_set(name, name, annotations=PRUNE, strategy="ApplyOnce")
            eventually(partial(holds, fleet, name, MAINTAINED))
        assert measure() == before
        return True

    eventually(is_unchanged, timeout=20)


def holds(fleet, name, type_):
    status = fleet.get(SET, name).get("status", {})
    # That is where v1beta1 keeps conditions of the present style.
    return condition({"status": status.get("v1beta2", status)}, type_).get("status") == "True"


# On upstream's CRDs.


class OneVersion(Api):
    """For the helpers, which speak v1beta2."""

    version = "v1beta2"

    def request(self, method, path, body=None, *others, **query):
        respell = partial(re.sub, r"(?<=cluster\.x-k8s\.io/)v1beta2", self.version)
        body = json.loads(respell(json.dumps(body)))
        return super().request(method, respell(path), body, *others, **query)


@pytest.fixture(scope="module")
def five_crds():
    return partial(crds_in, *upstream_crds().glob("cluster-api*"))


@pytest.fixture(scope="module")
def plain(five_crds, tmp_path_factory):
    with Sandbox(tmp_path_factory.mktemp("plain")) as api:
        yield api


@pytest.fixture(params=["v1beta2", pytest.param("v1beta1", marks=pytest.mark.long)])
def on_theirs(request, plain, five_crds):
    """As Cluster API installs them now, and as it did before it had v1beta2."""
    api, crds = OneVersion(plain.kubeconfig), five_crds()
    api.version = request.param
    assert len(crds) == 5
    for crd in crds:
        if api.version == "v1beta1":
            (older,) = (each for each in crd["spec"]["versions"] if each["name"] != "v1beta2")
            crd["spec"]["versions"] = [older | {"storage": True}]
        plain.apply(crd, manager="clusterctl")
    yield api
    for kind in (SET, CHART_PROXY, RELEASE_PROXY):
        for left in (each["metadata"] for each in api.list(kind)):
            api.patch(kind, left["name"], left["namespace"], {"metadata": {"finalizers": None}})
    for crd in crds:
        plain.delete(CRD, crd["metadata"]["name"])
    eventually(lambda: not any(plain.get(CRD, crd["metadata"]["name"]) for crd in crds))


def test_upstreams_schemas_keep_all_that_is_written(on_theirs, chart_server, tmp_path):
    api = on_theirs
    theirs = {e["metadata"]["name"]: e["spec"] for e in api.list(CRD)}
    trimtab("install", "--crds-only", "--kubeconfig", api.kubeconfig)
    assert {name: api.get(CRD, name)["spec"] for name in theirs} == theirs

    # It is its own workload cluster.
    fleet = Fleet(api, {"a": api}, chart_server)
    fleet.cluster("a")
    fleet.holder("base", fleet.config_map("one"))
    fleet.holder("broken", **{"all.yaml": "a: ["})
    fleet.resource_set("base", "base", "absent", annotations=PRUNE)
    fleet.resource_set("broken", "broken", strategy="Reconcile")
    fleet.proxy(releaseName=None, version="2.0.0")
    with (
        Witness(api, tmp_path) as witness,
        Controller(witness.api, tmp_path, "--controllers=addons") as controller,
    ):
        eventually(lambda: writes_to(witness, "/clusterresourcesets/base/status"))
        assert_all_were_kept(witness)
        eventually(lambda: holds(fleet, "base", APPLIED) and holds(fleet, "base", MAINTAINED))
        eventually(lambda: condition(fleet.get(SET, "broken"), APPLIED).get("status") == "False")
        fleet.failed("2.0.0")
        fleet.proxy(releaseName=None)
        fleet.ready()

        def writes():
            ours = writes_to(witness, f"/{ADDONS}/")
            return [each for each in ours if "tick-" not in each.path + each.body]

        assert_at_rest(fleet, writes)
        for kind in (SET, CHART_PROXY):
            for each in api.list(kind, fleet.name):
                fleet.delete(kind, each["metadata"]["name"])
        kinds = (SET, BINDING, CHART_PROXY, RELEASE_PROXY)
        eventually(lambda: not any(api.list(kind, fleet.name) for kind in kinds))
    assert (fleet.there("a", "one"), fleet.records("a")) == (None, [])
    assert_all_were_kept(witness)
    assert not controller.bugs()


# With upstream's controllers.


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Control planes, a chart server and `trimtab run`, all on a network of their own."""
    for component in (CORE, CAAPH):
        peer(f"{component}-controller")
    crds, directory = all_crds(), tmp_path_factory.mktemp("site")

    with Network() as network, network.inside(), ExitStack() as stack:
        planes = stack.enter_context(Planes(directory / "planes", "a", "b"))
        api = planes.management
        # The sandbox has brought ours.
        api.delete(CRD, "clusters.cluster.x-k8s.io")
        eventually(lambda: api.get(CRD, "clusters.cluster.x-k8s.io") is None)
        for crd in crds:
            api.apply(crd, manager="clusterctl")
        api.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "flux-system"}})
        charts = stack.enter_context(ChartServer())
        witness = stack.enter_context(Witness(api, directory))
        ours = stack.enter_context(Controller(witness.api, directory, "--controllers=addons"))
        with network.outside():
            yield SimpleNamespace(
                network=network, planes=planes, charts=charts, witness=witness, controller=ours
            )


@pytest.fixture
def fleet(site):
    site.witness.writes.clear()
    with site.network.inside():
        fleet = Fleet(site.planes.management, site.planes.workloads, site.charts)
        for name, api in fleet.workloads.items():
            api.apply(fleet.home())
            fleet.cluster(name)
            status = {"initialization": {"controlPlaneInitialized": True}}
            fleet.patch(CLUSTER, name, {"status": status}, subresource="status")
        await_share(fleet)
        yield fleet
    assert_all_were_kept(site.witness)
    assert not site.controller.bugs()


@pytest.fixture
def upstream(site, fleet, tmp_path_factory):
    """`with upstream(component):` it runs, and we have seen that."""

    @contextmanager
    def run(component):
        directory = tmp_path_factory.mktemp(component)
        with running(component, site.network, fleet.api, fleet.name, directory) as process:
            await_share(fleet, component)
            yield process
        await_share(fleet)

    return run


def await_share(fleet, *left):
    def check():
        lease = fleet.api.get(LEASE, lease_name("", frozenset({"addons"})), "flux-system")
        assert lease
        said = lease["metadata"]["annotations"]
        assert said["trimtab/stands-down"] == ",".join(sorted(left))
        return said["trimtab/stands-down"] or said["trimtab/reconciles"]

    eventually(check)


def await_record(fleet, cluster, name, resource):
    eventually(lambda: fleet.bound(cluster, name).get(resource, {}).get("applied"))


def version_of(obj):
    return obj["metadata"]["resourceVersion"]


def writers_of(obj):
    return {each["manager"] for each in obj["metadata"]["managedFields"]}


def test_their_deployments_are_left_the_work_until_they_are_scaled_down(site, fleet):
    # With it, no Deployment is taken to run.
    fleet.api.delete("Node", "simulated")
    names = {"cluster-api": "capi-controller-manager", "helm": "caaph-controller-manager"}
    for provider, name in names.items():
        metadata = {"labels": {"cluster.x-k8s.io/provider": provider}}
        pod = {"metadata": metadata, "spec": {"containers": [{"name": "manager", "image": "a"}]}}
        spec = {"selector": {"matchLabels": metadata["labels"]}, "template": pod}
        fleet.api.apply(fleet.manifest("apps/v1/Deployment", name, metadata, spec=spec))
    try:
        await_share(fleet, CORE, CAAPH)
        fleet.proxy(options=OPTIONS)
        for name, annotations in (("plain", None), ("pruned", PRUNE)):
            fleet.holder(name, fleet.config_map(name))
            fleet.resource_set(name, name, annotations=annotations, strategy="ApplyOnce")
        fleet.told(SET, "pruned", MAINTAINED, "False", "Cluster API has not applied the set yet")

        pruned = fleet.get(SET, "pruned")
        assert [each["type"] for each in pruned["status"].pop("conditions")] == [MAINTAINED]
        assert (pruned["status"], pruned["metadata"]["finalizers"]) == ({}, ["trimtab/prune"])
        written = writes_to(site.witness, f"/{ADDONS}/", fleet.name)
        assert written == writes_to(site.witness, fleet.name, "/clusterresourcesets/pruned")
        assert fleet.there("a", "plain") is fleet.there("a", "pruned") is None
    finally:
        for name in names.values():
            fleet.patch("Deployment", name, {"spec": {"replicas": 0}})
    fleet.arrives("a", "plain")
    fleet.ready()


@pytest.mark.parametrize("strategy", ["ApplyOnce", "Reconcile"])
def test_beside_the_core_only_an_annotated_set_is_repaired_and_pruned(
    site, fleet, upstream, strategy
):
    with upstream(CORE):
        stays, goes = fleet.config_map("stays"), fleet.config_map("goes")
        fleet.holder("base", stays, goes)
        fleet.holder("plain", fleet.config_map("plain"))
        fleet.resource_set("base", "base", annotations=PRUNE, strategy=strategy)
        fleet.resource_set("plain", "plain", strategy=strategy)
        for name, type_ in (("plain", APPLIED), ("base", APPLIED), ("base", MAINTAINED)):
            fleet.told(SET, name, type_, "True")
        assert set(fleet.get(SET, "base")["metadata"]["finalizers"]) == {ADDONS, "trimtab/prune"}
        assert "manager" in writers_of(fleet.there("a", "stays"))

        # Until it has written that down, upstream may apply it again.
        for cluster in "ab":
            await_record(fleet, cluster, "plain", "plain")
        for name in ("plain", "stays"):
            fleet.workloads["a"].patch(
                "ConfigMap", name, fleet.name, {"data": {"value": "by hand"}}
            )
        fleet.workloads["b"].delete("ConfigMap", "stays", fleet.name)
        for cluster in "ab":
            fleet.arrives(cluster, "stays")

        fleet.holder("base", fleet.config_map("stays", "2"), fleet.config_map("new"))
        for cluster in "ab":
            fleet.leaves(cluster, "goes")
            fleet.arrives(cluster, "stays", "2")
            fleet.arrives(cluster, "new")

        def versions():
            there = [fleet.there(cluster, name) for cluster in "ab" for name in ("stays", "new")]
            written = writes_to(site.witness, fleet.name, "/clusterresourcesets/base")
            return [*map(version_of, [*there, fleet.get(SET, "base")]), len(written)]

        assert_at_rest(fleet, versions)
        assert holds(fleet, "base", APPLIED)
        assert holds(fleet, "base", MAINTAINED)

        fleet.label("b", None)
        fleet.leaves("b", "stays")
        # Upstream has kept its record, and so does not apply the set again.
        fleet.label("b", "yes")
        fleet.arrives("b", "stays", "2")

        for name in ("base", "plain"):
            fleet.delete(SET, name)
            fleet.gone(SET, name)
        for cluster in "ab":
            assert fleet.there(cluster, "stays") is fleet.there(cluster, "new") is None
            assert not fleet.bound(cluster, "base")
        assert (fleet.value("a", "plain"), fleet.value("b", "plain")) == ("by hand", "1")
        assert writers_of(fleet.there("b", "plain")) == {"manager"}
        assert not writes_to(site.witness, fleet.name, "/plain")
        assert not writes_to(site.witness, fleet.name, "/clusterresourcesetbindings")
        for write in writes_to(site.witness, fleet.name, "/clusterresourcesets/", "/status"):
            assert json.loads(write.body)["status"].keys() == {"conditions"}


def test_each_honours_the_bindings_of_the_other(fleet, upstream):
    def deliver(prefix):
        """And then undo it by hand, so that applying it again would show."""
        for strategy in ("ApplyOnce", "Reconcile"):
            name = f"{prefix}-{strategy.lower()}"
            data = {"z": json.dumps(fleet.config_map(name)), "a": json.dumps(fleet.home())}
            data["m"] = json.dumps([fleet.config_map(f"{name}-too", "ünï")], ensure_ascii=False)
            secret = {"type": f"{ADDONS}/resource-set", "stringData": data}
            fleet.api.apply(fleet.manifest("Secret", name, **secret))
            fleet.holder(name, **data)
            fleet.resource_set(name, name, f"Secret/{name}", strategy=strategy)
            fleet.told(SET, name, APPLIED, "True")
            await_record(fleet, "a", name, name)
            fleet.workloads["a"].delete("ConfigMap", name, fleet.name)
        return records(prefix)

    def records(prefix):
        bound = fleet.get(BINDING, "a")["spec"]["bindings"]
        return [each for each in bound if each["clusterResourceSetName"].startswith(prefix)]

    def assert_honoured(prefix, before):
        names = [f"{prefix}-{each}" for each in ("applyonce", "reconcile")]
        for name in names:
            # By this resource, the successor shows that it has been through the set.
            fleet.holder(f"late-{name}", fleet.config_map(f"late-{name}"))
            resources = fleet.get(SET, name)["spec"]["resources"]
            resources.append({"kind": "ConfigMap", "name": f"late-{name}"})
            fleet.patch(SET, name, {"spec": {"resources": resources}})
            fleet.arrives("a", f"late-{name}")
            await_record(fleet, "a", name, f"late-{name}")
            assert fleet.there("a", name) is None
        assert len(before) == len(names)
        for old, new in zip(before, records(prefix), strict=True):
            assert [each for each in old["resources"] if each not in new["resources"]] == []
        fleet.holder(names[1], fleet.config_map(names[1], "2"))
        fleet.arrives("a", names[1], "2")

    ours = deliver("ours")
    with upstream(CORE):
        assert_honoured("ours", ours)
        assert writers_of(fleet.there("a", "late-ours-applyonce")) == {"manager"}
        theirs = deliver("theirs")
    assert_honoured("theirs", theirs)
    assert writers_of(fleet.there("a", "late-theirs-applyonce")) == {"trimtab-addons"}


def proxy_with_generated_name(fleet, message):
    values = f"message: {message}-{{{{ .Cluster.metadata.name }}}}"
    fleet.proxy(values=values, releaseName=None, options=OPTIONS)


def installed_names(fleet):
    def check():
        specs = {each: (fleet.release_proxy(each) or {}).get("spec", {}) for each in "ab"}
        names = {cluster: spec.get("releaseName") for cluster, spec in specs.items()}
        for cluster, name in names.items():
            assert fleet.records(cluster) == [f"{name}.v1 deployed"]
            assert condition(fleet.release_proxy(cluster)).get("status") == "True"
        return names

    return eventually(check)


def assert_upgrades_once_and_uninstalls(fleet, names):
    proxy_with_generated_name(fleet, "second")
    for cluster, name in names.items():
        expected = [f"{name}.v1 superseded", f"{name}.v2 deployed"]
        fleet.arrives(cluster, name, f"second-{cluster}")
        eventually(lambda cluster=cluster, expected=expected: fleet.records(cluster) == expected)
    fleet.delete(CHART_PROXY, "app")
    fleet.gone(CHART_PROXY, "app")
    for cluster, name in names.items():
        assert (fleet.records(cluster), fleet.there(cluster, name)) == ([], None)


def test_a_release_of_caaphs_is_adopted_even_without_its_proxy(site, fleet, upstream):
    with upstream(CAAPH) as process:
        proxy_with_generated_name(fleet, "first")
        names = installed_names(fleet)
        assert not writes_to(site.witness, f"/{ADDONS}/", fleet.name)
        # Its Lease is still there, so neither makes the proxy again.
        process.kill()
        process.wait()
        lost = fleet.release_proxy("b")["metadata"]["name"]
        fleet.patch(RELEASE_PROXY, lost, {"metadata": {"finalizers": None}})
        fleet.delete(RELEASE_PROXY, lost)

    def is_seen_by_us(cluster):
        proxy = fleet.release_proxy(cluster)
        return proxy and "trimtab/chart-version" in proxy["metadata"].get("annotations", {})

    eventually(lambda: all(map(is_seen_by_us, "ab")))
    fleet.ready()
    assert installed_names(fleet) == names
    assert_upgrades_once_and_uninstalls(fleet, names)


def test_caaph_takes_back_a_release_of_ours(fleet, upstream):
    proxy_with_generated_name(fleet, "first")
    names = installed_names(fleet)
    uids = [fleet.release_proxy(cluster)["metadata"]["uid"] for cluster in "ab"]
    with upstream(CAAPH):
        # It writes this again once it has looked at the release.
        for cluster in "ab":
            name = fleet.release_proxy(cluster)["metadata"]["name"]
            fleet.patch(RELEASE_PROXY, name, {"status": {"revision": None}}, subresource="status")
            fleet.patch(RELEASE_PROXY, name, {"metadata": {"annotations": {"look": "again"}}})
        eventually(
            lambda: all(fleet.release_proxy(each)["status"].get("revision") for each in "ab")
        )
        assert installed_names(fleet) == names
        assert [fleet.release_proxy(cluster)["metadata"]["uid"] for cluster in "ab"] == uids
        assert_upgrades_once_and_uninstalls(fleet, names)
