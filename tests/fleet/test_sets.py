"""ClusterResourceSets: as upstream without `trimtab/prune`, and what that adds."""

import hashlib
import json

from tests.support.fleet import ADDONS, BINDING, CLUSTER, PRUNE, SET
from tests.support.space import condition, to_yaml
from tests.support.waiting import eventually

APPLIED, MAINTAINED = "ResourcesApplied", "ResourcesMaintained"


def edit(fleet, cluster, name, value):
    fleet.workloads[cluster].patch("ConfigMap", name, fleet.name, {"data": {"value": value}})


def test_apply_once_creates_and_never_changes_or_deletes(fleet):
    fleet.cluster("a")
    fleet.cluster("b", labels={})
    fleet.workloads["a"].apply(fleet.home())
    fleet.workloads["a"].apply(fleet.config_map("theirs", "mine"))
    data = {
        "z.json": json.dumps([fleet.config_map("listed")]),
        # The Namespace goes first wherever it stands.
        "a.yaml": to_yaml([fleet.config_map("one"), fleet.config_map("theirs"), fleet.home()]),
    }
    fleet.holder("base", **data)
    made = fleet.resource_set("base", "base", "absent")

    assert fleet.told(SET, "base", APPLIED, "True")["reason"] == "Applied"
    assert [fleet.value("a", each) for each in ("one", "listed", "theirs")] == ["1", "1", "mine"]
    assert "absent' not found" in condition(fleet.get(SET, "base"), "Warning")["message"]
    digest = hashlib.sha256((data["a.yaml"] + data["z.json"]).encode()).hexdigest()
    record = fleet.bound("a", "base")["base"]
    assert (record["hash"], record["applied"]) == (f"sha256:{digest}", True)
    for owned in (fleet.get(BINDING, "a"), fleet.get("ConfigMap", "base")):
        assert [e["uid"] for e in owned["metadata"]["ownerReferences"]] == [made["metadata"]["uid"]]
    assert fleet.get(BINDING, "b") is None

    fleet.workloads["a"].delete("ConfigMap", "one", fleet.name)
    fleet.holder("base", fleet.home(), fleet.config_map("one", "2"))
    fleet.holder("absent", fleet.config_map("late"))
    fleet.label("b", "yes")
    fleet.arrives("b", "one", "2")
    fleet.arrives("a", "late")
    assert fleet.there("a", "one") is None

    fleet.label("a", None)
    fleet.delete(SET, "base")
    fleet.gone(SET, "base")
    assert fleet.get(BINDING, "a") is fleet.get(BINDING, "b") is None
    assert (fleet.value("a", "listed"), fleet.value("b", "one")) == ("1", "2")


def test_reconcile_follows_a_secret_and_honours_a_binding_that_exists(fleet):
    def secret(*objects):
        body = {"type": f"{ADDONS}/resource-set", "stringData": {"x": to_yaml(list(objects))}}
        fleet.api.apply(fleet.manifest("Secret", "base", **body))

    first = [fleet.home(), fleet.config_map("one", labels={"old": "yes"})]
    secret(*first)
    digest = f"sha256:{hashlib.sha256(to_yaml(first).encode()).hexdigest()}"
    record = {"kind": "Secret", "name": "base", "applied": True, "hash": digest}
    sets = [{"clusterResourceSetName": name, "resources": [record]} for name in ("other", "base")]
    fleet.cluster("a")
    fleet.cluster("b")
    fleet.api.apply(fleet.manifest(BINDING, "a", spec={"clusterName": "a", "bindings": sets}))
    # In the older version, as many repositories still have it.
    old = fleet.manifest(f"{ADDONS}/v1beta1/ClusterResourceSet", "base")
    resources = [{"kind": "Secret", "name": "base"}]
    selector = {"matchExpressions": [{"key": "addons", "operator": "Exists"}]}
    spec = {"clusterSelector": selector, "resources": resources, "strategy": "Reconcile"}
    fleet.api.apply(old | {"spec": spec})

    fleet.told(SET, "base", APPLIED, "True")
    assert (fleet.value("a", "one"), fleet.value("b", "one")) == (None, "1")

    secret(fleet.home(), fleet.config_map("one", "2"))
    for cluster in "ab":
        fleet.arrives(cluster, "one", "2")
    assert "labels" not in fleet.there("b", "one")["metadata"]
    eventually(lambda: fleet.bound("a", "base")["base"]["hash"] != digest)
    assert fleet.bound("a", "other") == {"base": record}

    fleet.delete(CLUSTER, "b")
    fleet.gone(BINDING, "b")


def test_each_fault_is_named_and_stops_no_more_than_it_must(fleet):
    fleet.cluster("a")
    fleet.api.apply(fleet.manifest("Secret", "plain", stringData={"x": "kind: hunter2"}))
    fleet.holder("home", fleet.home())
    fleet.resource_set("base", "home", "Secret/plain")
    told = fleet.told(SET, "base", APPLIED, "False", "has the type Opaque")
    assert told["reason"] == "WrongSecretType"
    assert fleet.workloads["a"].get("Namespace", fleet.name) is None

    fleet.holder("broken", **{"app.yaml": "a: 1\nb: [\n"})
    refused = fleet.manifest("Service", "bad", spec={"ports": [{"port": 0}]})
    fleet.holder("half", refused, fleet.manifest("Endpoints", "after"))
    fleet.resource_set("base", "home", "broken", "half")
    told = fleet.told(SET, "base", APPLIED, "False", "(at app.yaml:")
    assert told["message"].startswith(f"Cluster a: ConfigMap '{fleet.name}/broken'")
    assert fleet.there("a", "after", "Endpoints")
    bound = fleet.bound("a", "base")
    assert {name: (each["applied"], "hash" in each) for name, each in bound.items()} == {
        "home": (True, True),
        "broken": (False, False),
        "half": (False, True),
    }

    group = f"{fleet.name}.example.com"
    schema = {"openAPIV3Schema": {"type": "object"}}
    versions = [{"name": "v1", "served": True, "storage": True, "schema": schema}]
    names = {"kind": "Widget", "plural": "widgets"}
    spec = {"group": group, "scope": "Namespaced", "names": names, "versions": versions}
    kind = "apiextensions.k8s.io/v1/CustomResourceDefinition"
    crd = fleet.manifest(kind, f"widgets.{group}", spec=spec)
    fleet.holder("broken", fleet.manifest(f"{group}/v1/Widget", "w"), crd)
    fleet.told(SET, "base", APPLIED, "False", f"Service/{fleet.name}/bad")
    fleet.holder("half", fleet.config_map("mended", unknown="field"))
    fleet.told(SET, "base", APPLIED, "True")
    assert fleet.there("a", "w", f"{group}/v1/Widget")

    fleet.resource_set("none", "home", clusterSelector={})
    fleet.told(SET, "none", APPLIED, "False", "[cluster-selector-empty]")


def test_it_waits_for_the_control_plane_for_a_pause_and_for_a_new_kubeconfig(fleet):
    def initialised(so):
        status = {"initialization": {"controlPlaneInitialized": so}}
        fleet.patch(CLUSTER, "a", {"status": status}, subresource="status")

    fleet.cluster("a", paused=True)
    initialised(False)
    fleet.holder("base", fleet.home(), fleet.config_map("one"))
    fleet.resource_set("base", "base", annotations=PRUNE)
    fleet.proxy()
    fleet.told(SET, "base", APPLIED, "False", "it is paused")
    fleet.ready()
    assert fleet.release_proxy("a") is None

    fleet.patch(CLUSTER, "a", {"spec": {"paused": False}})
    fleet.told(SET, "base", APPLIED, "False", "not initialised")
    fleet.failed("not initialised")
    assert fleet.workloads["a"].get("Namespace", fleet.name) is None

    api = fleet.workloads["a"]
    fleet.kubeconfig("a", api.kubeconfig.read_text().replace(api.token, "run-out"))
    initialised(True)
    fleet.told(SET, "base", APPLIED, "False", "[api-unauthorized]")
    fleet.failed("[api-unauthorized]")
    fleet.cluster("a")
    fleet.told(SET, "base", MAINTAINED, "True")
    fleet.ready()

    # While all is well too: here the name comes to stand for another cluster.
    fleet.cluster("a", on="b")
    fleet.arrives("b", "one")
    fleet.arrives("b", "app", "hello")

    fleet.patch(SET, "base", {"metadata": {"annotations": {"cluster.x-k8s.io/paused": ""}}})
    fleet.told(SET, "base", "Paused", "True")
    edit(fleet, "b", "one", "by hand")
    fleet.holder("second", fleet.config_map("two"))
    fleet.resource_set("second", "second")
    fleet.arrives("b", "two")
    assert fleet.value("b", "one") == "by hand"


def test_an_annotated_set_repairs_and_prunes_only_what_it_made(fleet):
    for name in "ab":
        fleet.cluster(name)
    fleet.workloads["a"].apply(fleet.home())
    fleet.workloads["a"].apply(fleet.config_map("theirs", "mine"))
    kept = fleet.config_map("kept", annotations={"trimtab/prune": "disabled"})
    stays = [fleet.home(), fleet.config_map("stays")]
    others = [fleet.config_map(name) for name in ("goes", "moves", "theirs", "taken")]
    fleet.holder("base", *stays, *others, kept)
    fleet.holder("other", fleet.home())
    fleet.resource_set("other", "other", strategy="Reconcile")
    # What it has made before it got the annotation counts too.
    fleet.resource_set("base", "base")
    fleet.told(SET, "base", APPLIED, "True")
    fleet.resource_set("base", "base", annotations=PRUNE)
    fleet.told(SET, "base", MAINTAINED, "True")

    edit(fleet, "a", "stays", "by hand")
    fleet.workloads["b"].delete("ConfigMap", "stays", fleet.name)
    for cluster in "ab":
        fleet.arrives(cluster, "stays")
    labels = {f"kustomize.toolkit.fluxcd.io/{each}": "x" for each in ("name", "namespace")}
    taken = fleet.config_map("taken", "from Git", labels=labels)
    fleet.workloads["a"].apply(taken, manager="kustomize-controller")

    fleet.holder("base", **{"all.yaml": "a: ["})
    fleet.told(SET, "base", MAINTAINED, "False", "not deleting")
    fleet.holder("base", **{"all.yaml": "# nothing"})
    fleet.told(SET, "base", MAINTAINED, "False", "has come out empty")
    assert fleet.value("a", "goes") == "1"

    uid = fleet.there("a", "moves")["metadata"]["uid"]
    fleet.holder("base", *stays)
    fleet.holder("other", fleet.config_map("moves"))
    for cluster in "ab":
        fleet.leaves(cluster, "goes")
    fleet.told(SET, "base", MAINTAINED, "True")
    fleet.leaves("b", "theirs")
    assert fleet.there("a", "moves")["metadata"]["uid"] == uid
    values = [fleet.value("a", name) for name in ("theirs", "taken", "kept")]
    assert values == ["mine", "from Git", "1"]

    fleet.label("b", None)
    fleet.leaves("b", "stays")
    eventually(lambda: not fleet.bound("b", "base"))
    # The set has made this Namespace, and the other one has an object in it.
    assert fleet.workloads["b"].get("Namespace", fleet.name)["status"]["phase"] == "Active"
    fleet.label("b", "yes")
    fleet.arrives("b", "stays")

    fleet.delete(SET, "base")
    fleet.gone(SET, "base")
    assert [fleet.value(cluster, "stays") for cluster in "ab"] == [None, None]
    assert not fleet.api.list("ConfigMap", fleet.name, labelSelector="trimtab/inventory-of")


def test_a_namespace_stays_for_an_object_in_it_that_is_to_be_kept(fleet):
    fleet.cluster("a")
    kept = fleet.config_map("kept", annotations={"trimtab/prune": "disabled"})
    fleet.holder("base", fleet.home(), kept, fleet.config_map("goes"))
    fleet.resource_set("base", "base", annotations=PRUNE)
    fleet.told(SET, "base", MAINTAINED, "True")
    fleet.delete(SET, "base")
    fleet.gone(SET, "base")
    assert (fleet.value("a", "kept"), fleet.value("a", "goes")) == ("1", None)
    assert fleet.workloads["a"].get("Namespace", fleet.name)["status"]["phase"] == "Active"


def test_what_left_while_no_controller_ran_is_pruned_unless_the_annotation_went(fleet, controller):
    fleet.cluster("a")
    for name in ("pruned", "spared"):
        fleet.holder(name, fleet.home(), fleet.config_map(name))
        fleet.resource_set(name, name, annotations=PRUNE)
        fleet.told(SET, name, MAINTAINED, "True")
    controller.kill()
    for name in ("pruned", "spared"):
        fleet.holder(name, fleet.home())
    fleet.resource_set("spared", "spared")
    controller.start()

    fleet.leaves("a", "pruned")
    eventually(lambda: fleet.get(SET, "spared")["metadata"]["finalizers"] == [ADDONS])
    assert fleet.value("a", "spared") == "1"
    assert not condition(fleet.get(SET, "spared"), MAINTAINED)
