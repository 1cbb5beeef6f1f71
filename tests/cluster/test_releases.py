"""A HelmRelease's life on a real API server: install, upgrade, hooks, tests and uninstall."""

import base64
import json

from tests.support.releases import chart, hook
from tests.support.space import condition

KEEP = {"helm.sh/resource-policy": "keep"}


def test_install_upgrade_and_uninstall_as_helm_and_flux_see_them(space, releases):
    objects = [
        space.deployment("web"),
        space.config_map("old"),
        space.config_map("kept", annotations=KEEP),
    ]
    release = releases.deliver(objects=objects)

    installed = f"Helm install succeeded for release {space.name}/app.v1 with chart app@1.0.0"
    assert (condition(release)["reason"], condition(release)["message"]) == (
        "InstallSucceeded",
        installed,
    )
    assert release["status"]["helmChart"] == f"{space.name}/{space.name}-app"
    assert len(release["status"]["inventory"]["entries"]) == 5
    web = space.get("Deployment", "web")
    assert web["status"]["readyReplicas"] == 1
    assert web["metadata"]["labels"] == {
        "app.kubernetes.io/managed-by": "Helm",
        "helm.toolkit.fluxcd.io/name": "app",
        "helm.toolkit.fluxcd.io/namespace": space.name,
    }
    assert web["metadata"]["annotations"]["meta.helm.sh/release-name"] == "app"
    assert (
        releases.event(installed)["metadata"]["annotations"]["helm.toolkit.fluxcd.io/revision"]
        == "1.0.0"
    )

    password = releases.password()
    releases.reconcile()
    assert (releases.states(), releases.password()) == ([(1, "deployed")], password)

    releases.publish(chart("1.1.0"))
    release = releases.deliver(
        version="1.x", values={"message": "new"}, objects=[objects[0], objects[2]]
    )

    assert condition(release)["reason"] == "UpgradeSucceeded"
    assert (space.value("app"), space.value("old")) == ("new", None)
    history = [
        (each["version"], each["status"], each["chartVersion"])
        for each in release["status"]["history"]
    ]
    assert history == [(2, "deployed", "1.1.0"), (1, "superseded", "1.0.0")]
    (listed,) = json.loads(releases.helm("list", "-o", "json"))
    assert (listed["chart"], listed["revision"], listed["status"]) == ("app-1.1.0", "2", "deployed")
    told = [
        each["description"] for each in json.loads(releases.helm("history", "app", "-o", "json"))
    ]
    assert told == ["Install complete", "Upgrade complete"]
    assert json.loads(releases.helm("get", "values", "app", "-o", "json"))["message"] == "new"
    assert "kind: Deployment" in releases.helm("get", "all", "app")

    releases.remove()

    assert (space.value("app"), space.get("Deployment", "web"), space.value("kept")) == (
        None,
        None,
        "1",
    )
    assert releases.records() == []
    space.gone("HelmChart", f"{space.name}-app")


def test_helm_rolls_a_suspended_release_back_and_resuming_undoes_that(space, releases):
    releases.deliver(values={"message": "one"}, maxHistory=3)
    releases.deliver(values={"message": "two"}, maxHistory=3)
    releases.patch({"spec": {"suspend": True}})

    releases.helm("rollback", "app", "1", "--force-conflicts")
    assert space.value("app") == "one"

    releases.patch({"spec": {"suspend": False}})
    releases.ready()
    assert space.value("app") == "two"
    assert releases.states() == [(2, "superseded"), (3, "superseded"), (4, "deployed")]

    releases.patch({"spec": {"suspend": True}})
    releases.remove()
    assert space.value("app") == "two"


def test_target_and_storage_namespaces_and_a_change_of_name(space, releases):
    target = f"{space.name}-target"
    releases.apply(targetNamespace=target)
    message = releases.failed("InstallFailed", f'namespaces "{target}" not found')
    assert "install.createNamespace" in message

    # No retry was used, and nothing but the namespace changes.
    space.api.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": target}})
    releases.ready()
    assert space.api.get("ConfigMap", f"{target}-app", target)
    assert [each["namespace"] for each in releases.records(f"{target}-app")] == [target]

    other = f"{space.name}-other"
    release = releases.deliver(
        targetNamespace=other,
        storageNamespace=other,
        releaseName="web",
        install={"createNamespace": True},
    )

    assert space.api.get("ConfigMap", f"{target}-app", target) is None
    assert releases.records(f"{target}-app") == []
    assert space.api.get("Secret", "sh.helm.release.v1.web.v1", other)
    assert (release["status"]["storageNamespace"], len(release["status"]["history"])) == (other, 1)


def test_values_come_from_objects_and_pass_post_renderers(space, releases):
    patch = {
        "patch": '[{"op": "add", "path": "/data/patched", "value": "yes"}]',
        "target": {"kind": "ConfigMap"},
    }
    spec = {
        "valuesFrom": [
            {"kind": "ConfigMap", "name": "absent", "optional": True},
            {"kind": "Secret", "name": "values", "valuesKey": "word", "targetPath": "message"},
        ],
        "commonMetadata": {"labels": {"team": "a"}},
    }
    releases.apply(**spec)
    releases.failed(
        "ValuesError", f"could not resolve Secret chart values reference '{space.name}/values'"
    )

    space.secret("values", {"word": "first"}, labels={"reconcile.fluxcd.io/watch": "Enabled"})
    releases.ready()
    assert space.get("ConfigMap", "app")["metadata"]["labels"]["team"] == "a"

    space.secret("values", {"word": "second"}, labels={"reconcile.fluxcd.io/watch": "Enabled"})
    space.wait("ConfigMap", "app", lambda obj: obj["data"]["value"] == "second")

    releases.deliver(**spec, postRenderers=[{"kustomize": {"patches": [patch]}}])
    assert space.get("ConfigMap", "app")["data"]["patched"] == "yes"

    releases.deliver(upgrade={"preserveValues": True}, values={"extra": 1})
    releases.reconcile()
    assert releases.records()[-1]["config"] == {"message": "second", "extra": 1}
    assert releases.states()[-1] == (4, "deployed")

    wide = base64.b64encode("message: café".encode("utf-16")).decode()
    space.api.apply(space.manifest("ConfigMap", "wide") | {"binaryData": {"values.yaml": wide}})
    releases.deliver(valuesFrom=[{"kind": "ConfigMap", "name": "wide"}])
    assert space.get("ConfigMap", "app")["data"]["value"] == "café"


def test_hooks_run_in_order_and_are_deleted_by_their_policies(space, releases):
    objects = [
        hook(space.config_map("b-first"), "pre-install,pre-upgrade", weight=-1),
        hook(releases.job("a-second", gated=True), "pre-install", delete="hook-succeeded"),
        hook(space.config_map("after"), "post-install"),
        hook(space.config_map("farewell"), "pre-delete"),
        hook(space.config_map("epitaph"), "post-delete"),
    ]
    generated = hook(releases.pod("any"), "pre-install")
    generated["metadata"]["generateName"] = generated["metadata"].pop("name") + "-"
    releases.apply(objects=[*objects, generated], postRenderStrategy="nohooks")

    releases.waiting_for("Job/")
    assert any(pod["metadata"]["name"][:-5] == "any-" for pod in space.api.list("Pod", space.name))
    assert [space.value(name) for name in ("b-first", "app", "after")] == ["1", None, None]
    assert releases.states() == [(1, "pending-install")]
    releases.open_gates()
    releases.ready()
    assert (space.get("Job", "a-second"), space.value("after")) == (None, "1")
    assert (
        "meta.helm.sh/release-name"
        not in space.get("ConfigMap", "after")["metadata"]["annotations"]
    )

    first = space.uid("ConfigMap", "b-first")
    migration = hook(
        releases.job("migrate", failing=True), "pre-upgrade", weight=1, delete="hook-failed"
    )
    releases.apply(values={"message": "new"}, objects=[*objects, migration])

    message = releases.failed("UpgradeFailed", "pre-upgrade hook Job/migrate failed")
    assert "exited with code 1" in message
    assert space.uid("ConfigMap", "b-first") != first
    assert (space.get("Job", "migrate"), space.value("app")) == (None, "hello")

    releases.remove()
    assert [space.value(name) for name in ("farewell", "app", "epitaph")] == ["1", None, "1"]


def test_tests_decide_readiness_and_a_failed_one_is_rolled_back(space, releases):
    good, bad = hook(releases.pod("good"), "test"), hook(releases.pod("bad", failing=True), "test")
    spec = {"upgrade": {"remediation": {"remediateLastFailure": True}}}
    skip_bad = {"enable": True, "filters": [{"name": "bad", "exclude": True}]}
    release = releases.deliver(objects=[good, bad], test=skip_bad, **spec)

    assert condition(release)["reason"] == "TestSucceeded"
    assert condition(release)["message"].endswith("1 test hook completed successfully")
    assert release["status"]["history"][0]["testHooks"]["good"]["phase"] == "Succeeded"

    releases.apply(objects=[good, bad], values={"message": "new"}, test={"enable": True}, **spec)

    release = releases.stalled()
    assert condition(release)["reason"] == "RollbackSucceeded"
    assert "test hook Pod/bad failed" in condition(release)["message"]
    assert space.value("app") == "hello"

    lenient = {"enable": True, "ignoreFailures": True}
    release = releases.deliver(objects=[good, bad], values={"message": "new"}, test=lenient, **spec)
    assert (condition(release, "TestSuccess")["reason"], space.value("app")) == (
        "TestFailed",
        "new",
    )


def test_crds_follow_their_policy_and_are_never_deleted(space, releases):
    def with_crd(version, *api_versions):
        crd = space.widget_crd(*api_versions)
        del crd["metadata"]["namespace"]
        return chart(version, {"crds/widget.yaml": json.dumps(crd)})

    def served():
        return [
            each["name"] for each in space.get("CustomResourceDefinition", name)["spec"]["versions"]
        ]

    name = f"widgets.{space.name}.example.com"
    objects = [space.manifest(f"{space.name}.example.com/v1/Widget", "one")]
    releases.repo.publish(with_crd("2.0.0", "v1"))
    releases.repo.publish(with_crd("3.0.0", "v1", "v2"))
    releases.apply(version="2.0.0", objects=objects, install={"crds": "Skip"})
    releases.failed("InstallFailed", 'no matches for kind "Widget"')
    assert releases.records() == []

    releases.deliver(version="2.0.0", objects=objects)
    releases.deliver(version="3.0.0", objects=objects, upgrade={"crds": "Skip"})
    assert served() == ["v1"]

    releases.deliver(
        version="3.0.0", values={"message": "x"}, objects=objects, upgrade={"crds": "CreateReplace"}
    )
    assert served() == ["v1", "v2"]

    releases.remove()
    assert served() == ["v1", "v2"]
    assert space.get(f"{space.name}.example.com/v1/Widget", "one") is None


def test_a_dependent_waits_and_is_told_the_cause(space, releases):
    releases.apply("web", dependsOn=[{"name": "app"}])
    releases.apply(version="2.0.0")

    message = releases.failed("DependencyNotReady", "1.0.0", "web")
    assert message.startswith(f"dependency '{space.name}/app' is not ready: HelmChart")

    releases.publish(chart("2.0.0"))
    releases.ready("web")


def test_nothing_is_deleted_that_is_anothers_by_now(space, releases):
    moving = [space.config_map("to-release"), space.config_map("to-unit")]
    releases.deliver(objects=moving)
    releases.apply("strict", objects=moving[:1], install={"disableTakeOwnership": True})
    releases.failed("InstallFailed", f"belongs to the Helm release '{space.name}/app'", "strict")

    releases.deliver("heir", objects=moving[:1])
    space.push({"unit/all.yaml": moving[1]})
    space.unit("unit")
    space.ready("unit")
    releases.deliver(objects=[])

    assert (space.value("to-release"), space.value("to-unit")) == ("1", "1")
    releases.event("not deleted")

    # A rename of the object, with the same release behind it.
    releases.deliver("renamed", releaseName="app", objects=[])
    releases.remove()
    assert (space.value("app"), releases.states()) == (
        "hello",
        [(1, "superseded"), (2, "deployed")],
    )


def test_a_strict_release_replaces_a_crd_that_trimtab_has_installed(space, releases):
    group = f"{space.name}.example.com"
    version = {"name": "v1", "served": True, "storage": True}
    crd = {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"things.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": "Thing", "plural": "things"},
            "versions": [version | {"schema": {"openAPIV3Schema": {"type": "object"}}}],
        },
    }
    labels = {"app.kubernetes.io/managed-by": "trimtab"}
    space.api.apply(crd | {"metadata": crd["metadata"] | {"labels": labels}})

    releases.deliver(objects=[crd], install={"disableTakeOwnership": True})

    live = space.api.get("CustomResourceDefinition", f"things.{group}")
    assert live["metadata"]["labels"]["app.kubernetes.io/managed-by"] == "Helm"
    releases.remove()


def test_drift_is_reported_or_repaired_without_a_revision(space, releases):
    exempt = space.config_map(
        "exempt", labels={"helm.toolkit.fluxcd.io/driftDetection": "disabled"}
    )
    objects = [space.deployment("web"), exempt]
    ignore = [{"paths": ["/spec/replicas"], "target": {"kind": "Deployment"}}]
    releases.deliver(objects=objects, driftDetection={"mode": "warn"})

    space.patch("Secret", "app-password", {"stringData": {"password": "tampered"}})
    release = releases.wait(lambda obj: condition(obj, "Drifted").get("status") == "True")
    assert condition(release, "Drifted")["message"].endswith(
        "app-password changed (/data/password)"
    )
    assert condition(release)["status"] == "True"
    tampered = releases.password()

    space.patch("Deployment", "web", {"spec": {"replicas": 0}})
    space.patch("ConfigMap", "exempt", {"data": {"value": "mine"}})
    release = releases.deliver(
        objects=objects, driftDetection={"mode": "enabled", "ignore": ignore}
    )
    assert releases.password() != tampered
    assert condition(release, "Drifted")["reason"] == "NoDriftDetected"

    space.delete("ConfigMap", "app")
    releases.event(f"ConfigMap/{space.name}/app created")
    assert (space.value("exempt"), space.get("Deployment", "web")["spec"]["replicas"]) == (
        "mine",
        0,
    )
    assert releases.states() == [(1, "deployed")]
