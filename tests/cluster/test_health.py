"""`wait`, `healthChecks` and `healthCheckExprs`, against simulated pods."""

import pytest

from tests.support.space import condition


def running_checks(space, name):
    return space.noted(name, "Reconciling", "Running health checks")


def test_a_new_revision_cancels_the_wait_on_a_broken_one(space):
    space.push({"app/web.yaml": space.deployment("web", failing=True)})
    space.unit("app", wait=True, timeout="1h")
    assert f"waiting for Deployment/{space.name}/web" in running_checks(space, "app")
    assert condition(space.get("Kustomization", "app"))["status"] == "Unknown"

    space.push({"app/web.yaml": space.deployment("web")})

    space.ready("app")


def test_a_timeout_names_the_pod_and_recovery_needs_no_retry(space):
    space.push({"app/cm.yaml": space.config_map("one")})
    space.api.apply(space.deployment("elsewhere", failing=True))
    checks = [{"kind": "Deployment", "name": "elsewhere", "namespace": space.name}]
    space.unit("app", healthChecks=checks, timeout="30s")

    message = space.failed("app", "HealthCheckFailed", "health check failed after 30s")

    assert f"Deployment/{space.name}/elsewhere status: 'InProgress'" in message
    assert "pod elsewhere-" in message
    assert "exited with code 1" in message
    assert condition(space.get("Kustomization", "app"), "Healthy")["status"] == "False"
    assert "lastAppliedRevision" not in space.get("Kustomization", "app")["status"]

    space.api.apply(space.deployment("elsewhere"))

    space.ready("app")


def test_a_check_waits_for_an_object_that_does_not_exist_yet(space):
    space.push({"app/cm.yaml": space.config_map("one")})
    space.unit("app", healthChecks=[{"apiVersion": "v1", "kind": "Secret", "name": "later"}])
    running_checks(space, "app")

    space.secret("later", {})

    space.ready("app")


def test_a_failed_job_or_a_crashing_stateful_set_fails_at_once(space):
    template = space.deployment("task", failing=True)["spec"]["template"]
    stateful = space.deployment("db", failing=True) | {"kind": "StatefulSet"}
    template["spec"]["restartPolicy"] = "Never"
    job = space.manifest("Job", "task", spec={"backoffLimit": 0, "template": template})
    space.push({"job/job.yaml": job, "db/db.yaml": stateful})

    for name, subject in (
        ("job", f"Job/{space.name}/task"),
        ("db", f"StatefulSet/{space.name}/db"),
    ):
        space.unit(name, wait=True, timeout="1h")
        message = space.failed(name, "HealthCheckFailed", "failed early due to stalled resources")
        assert f"{subject} status: 'Failed'" in message


def test_a_job_that_deletes_itself_passes_and_is_not_run_again(space):
    template = space.deployment("task")["spec"]["template"]
    template["spec"]["restartPolicy"] = "Never"
    spec = {"ttlSecondsAfterFinished": 0, "template": template}
    space.push({"app/job.yaml": space.manifest("Job", "task", spec=spec)})
    space.unit("app", wait=True)

    space.ready("app")
    space.gone("Job", "task")

    space.push({"README.md": "a commit that applies nothing"})
    space.ready("app")
    assert [e["count"] for e in space.events("app") if "created" in e["message"]] == [1]


def test_expressions_judge_a_kind(space):
    expressions = {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "current": "data.?state.orValue('') == 'done'",
        "failed": "has(data.state) && data.state == 'bad'",
    }
    space.push({"app/cm.yaml": space.config_map("one")})
    space.unit("app", wait=True, healthCheckExprs=[expressions])
    running_checks(space, "app")

    space.patch("ConfigMap", "one", {"data": {"state": "bad"}})
    space.failed("app", "HealthCheckFailed", "status: 'Failed'")

    space.patch("ConfigMap", "one", {"data": {"state": "done"}})
    space.ready("app")

    space.unit("app", wait=True, healthCheckExprs=[expressions | {"current": "data.state =="}])
    space.failed("app", "InvalidCELExpression")


def test_a_parent_does_not_wait_on_itself_and_carries_up_a_childs_cause(space):
    child = space.unit_manifest("child", dependsOn=[{"name": "child"}])
    space.push({"root/all.yaml": [space.unit_manifest("root", wait=True), child], "child/a.md": ""})
    space.unit("root", wait=True)

    message = space.failed("root", "HealthCheckFailed", "[dependency-cycle]")
    assert f"Kustomization/{space.name}/child status: 'Failed'" in message

    space.push(
        {"root/all.yaml": [space.unit_manifest("root", wait=True), space.unit_manifest("child")]}
    )
    space.ready("root")


@pytest.mark.parametrize("drift", ["watch", "interval"])
def test_deleted_objects_do_not_leave_it_waiting_for_ever(space, drift):
    template = space.deployment("task")["spec"]["template"]
    template["spec"]["restartPolicy"] = "Never"
    job = space.manifest("Job", "task", spec={"template": template})
    space.push({"app/all.yaml": [job, space.config_map("one")]})
    space.unit("app", wait=True, annotations={"trimtab/drift": drift})
    space.ready("app")
    space.delete("Job", "task")
    space.delete("ConfigMap", "one")

    space.push({"README.md": "a commit that changes none of its inputs"})

    space.ready("app")
    assert space.value("one") == "1"


def test_a_child_that_depends_on_its_waiting_parent_is_a_named_cycle(space):
    child = space.unit_manifest("child", after=["root"])
    space.push({"root/child.yaml": child, "child/cm.yaml": space.config_map("one")})
    space.unit("root", wait=True)

    way = " -> ".join(f"{space.name}/{name}" for name in ("child", "root", "child"))
    space.failed("child", "DependencyCycle", way)
    space.failed("root", "HealthCheckFailed", way)

    space.unit("root")
    space.ready("child")


def test_a_parent_that_waits_has_a_revision_only_once_its_children_have(space):
    space.push(
        {"root/child.yaml": space.unit_manifest("child"), "child/cm.yaml": space.config_map("one")}
    )
    space.unit("root", wait=True)
    space.ready("root")
    good = space.revision

    space.push({"child/cm.yaml": "a: [unclosed"})

    space.failed("child", "BuildFailed")
    running_checks(space, "root")
    assert space.get("Kustomization", "root")["status"]["lastAppliedRevision"] == good

    space.push({"child/cm.yaml": space.config_map("one", "2")})
    space.ready("root")
    assert space.value("one") == "2"


def test_a_deleted_pod_that_was_running_does_not_pass(space):
    pod = space.deployment("web")["spec"]["template"]["spec"]
    space.push({"app/pod.yaml": space.manifest("Pod", "web", spec=pod)})
    space.unit("app", wait=True)
    space.ready("app")
    space.delete("Pod", "web")
    space.gone("Pod", "web")

    space.push({"README.md": "a commit that changes none of its inputs"})

    space.ready("app")
    assert space.get("Pod", "web")
