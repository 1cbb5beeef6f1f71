"""Hand edits and deletions. Intervals are an hour, so every repair here came from a watch."""

from tests.support.space import condition
from tests.support.waiting import eventually


def deliver(space, *manifests, **spec):
    space.push({"app/all.yaml": [space.config_map("probe"), *manifests]})
    space.unit("app", **spec)
    space.ready("app")


def repair_has_run(space):
    """Drift something else, twice, so that a pass has begun and ended since the call."""
    for _ in range(2):
        space.delete("ConfigMap", "probe")
        eventually(lambda: space.value("probe"))


def image(space):
    return space.get("Deployment", "web")["spec"]["template"]["spec"]["containers"][0]["image"]


def test_edits_and_deletions_are_repaired(space):
    deliver(space, space.config_map("one"), space.deployment("web"))

    space.patch("ConfigMap", "one", {"data": {"value": "edited"}}, manager="kubectl-edit")
    eventually(lambda: space.value("one") == "1")

    space.patch("ConfigMap", "one", {"data": None}, manager="kubectl-edit")
    eventually(lambda: space.value("one") == "1")

    space.delete("ConfigMap", "one")
    eventually(lambda: space.value("one") == "1")

    space.api.apply(space.deployment("web", image="other:9"), manager="someone")
    eventually(lambda: image(space) == "app:1")
    assert space.event("app", "web configured")["reason"] == "DriftCorrected"


def test_repair_leaves_other_managers_fields_and_the_scale_to_the_full_apply(space):
    deliver(space, space.deployment("web", replicas=2))
    restarted = {"annotations": {"kubectl.kubernetes.io/restartedAt": "now"}}
    patch = {"spec": {"paused": True, "template": {"metadata": restarted}}}
    space.patch("Deployment", "web", patch, manager="kubectl-rollout")
    space.patch(
        "Deployment", "web", {"spec": {"replicas": 5}}, manager="kubectl", subresource="scale"
    )
    containers = {"containers": [{"name": "app", "image": "other:9"}]}
    space.patch("Deployment", "web", {"spec": {"template": {"spec": containers}}})

    eventually(lambda: image(space) == "app:1")

    spec = space.get("Deployment", "web")["spec"]
    assert (spec["replicas"], spec["paused"]) == (5, True)
    assert spec["template"]["metadata"]["annotations"] == restarted["annotations"]

    space.reconcile("app")
    assert space.get("Deployment", "web")["spec"]["replicas"] == 2


def test_scaling_to_zero_is_left_alone_too(space):
    deliver(space, space.deployment("web", replicas=2))

    space.patch(
        "Deployment", "web", {"spec": {"replicas": 0}}, manager="kubectl", subresource="scale"
    )

    repair_has_run(space)
    assert space.get("Deployment", "web")["spec"]["replicas"] == 0


def test_a_job_or_pod_is_not_recreated(space):
    pod = {"restartPolicy": "Never", "containers": [{"name": "task", "image": "task:1"}]}
    job = space.manifest("Job", "task", spec={"template": {"spec": pod}})
    deliver(space, job, space.manifest("Pod", "once", spec=pod))

    for kind, name in (("Job", "task"), ("Pod", "once")):
        space.delete(kind, name)
        space.gone(kind, name)

    repair_has_run(space)
    assert (space.get("Job", "task"), space.get("Pod", "once")) == (None, None)


def test_a_deleted_namespace_comes_back_with_its_contents(space):
    inner = space.config_map("inside")
    inner["metadata"]["namespace"] = name = f"{space.name}-inner"
    deliver(space, space.manifest("Namespace", name), inner)
    uid = space.uid("Namespace", name)

    space.delete("Namespace", name)

    space.wait("Namespace", name, lambda namespace: namespace["metadata"]["uid"] != uid)
    eventually(lambda: space.api.get("ConfigMap", "inside", name))
    space.ready("app")


def test_a_writer_that_fights_back_is_named_and_gets_longer_turns(space):
    deliver(space, space.config_map("one"))

    def fight():
        if space.value("one") == "1":
            space.patch(
                "ConfigMap", "one", {"data": {"value": "mine"}}, manager="stubborn-operator"
            )
        return condition(space.get("Kustomization", "app"), "Warning")

    message = eventually(fight)["message"]

    assert f"'stubborn-operator' keeps undoing the repair of ConfigMap/{space.name}/one" in message
    assert space.event("app", "[drift-contested]")["type"] == "Warning"
    space.ready("app")
    # Giving way is not giving up.
    space.patch("ConfigMap", "one", {"data": {"value": "mine"}}, manager="stubborn-operator")
    eventually(lambda: space.value("one") == "1")


def test_the_interval_mode_leaves_drift_until_the_next_apply(space, own_controller):
    own_controller("--drift", "interval")
    space.push({"slow/cm.yaml": space.config_map("one"), "app/cm.yaml": space.config_map("probe")})
    space.unit("slow")
    space.unit("app", annotations={"trimtab/drift": "watch"})
    space.ready("slow")
    space.ready("app")

    space.delete("ConfigMap", "one")

    repair_has_run(space)
    assert space.value("one") is None
    space.reconcile("slow")
    assert space.value("one") == "1"


def test_the_rules_of_an_aggregated_role_are_left_to_kubernetes(space):
    labels = {"aggregate-to": space.name}
    rule = {"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}
    aggregation = {"clusterRoleSelectors": [{"matchLabels": labels}]}
    deliver(
        space,
        space.manifest("ClusterRole", space.name, aggregationRule=aggregation, rules=[]),
        space.manifest("ClusterRole", f"{space.name}-part", labels=labels, rules=[rule]),
    )
    filled = space.wait("ClusterRole", space.name, lambda role: role["rules"] == [rule])

    repair_has_run(space)
    space.reconcile("app")

    assert space.get("ClusterRole", space.name) == filled


def test_a_repair_that_fails_is_a_warning_until_the_next_apply(space):
    deliver(space, space.config_map("one"), force=True)

    space.patch("ConfigMap", "one", {"data": {"value": "mine"}, "immutable": True})

    assert "[field-immutable]" in space.noted("app", "Warning", "one repair failed")
    space.ready("app")
    repair_has_run(space)

    space.push({"README.md": "a commit that changes none of its inputs"})
    assert not condition(space.ready("app"), "Warning")
    assert space.value("one") == "1"


def test_repair_goes_on_when_the_watched_version_of_a_kind_is_withdrawn(space):
    def widget(version):
        return space.manifest(f"{space.name}.example.com/{version}/Widget", "w")

    space.api.apply(space.widget_crd("v1", "v2"))
    deliver(space, widget("v1"))
    space.push({"app/all.yaml": widget("v2")})
    space.ready("app")
    narrowed = space.widget_crd("v1", "v2")
    narrowed["spec"]["versions"][0]["served"] = False
    space.api.apply(narrowed)
    eventually(lambda: not space.get(f"{space.name}.example.com/v1/Widget", "w"))

    space.delete(f"{space.name}.example.com/v2/Widget", "w")

    eventually(lambda: space.get(f"{space.name}.example.com/v2/Widget", "w"))
