"""`get`, `reconcile`, `suspend`, `resume` and `run`, from the command line."""

import json
import os
import subprocess

import pytest

from tests.support.cluster import TRIMTAB, trimtab


@pytest.fixture
def cli(space):
    space.push({"app/cm.yaml": space.config_map("one"), "bad/cm.yaml": "a: [unclosed"})
    space.unit("app")
    space.ready("app")
    env = os.environ | {"KUBECONFIG": str(space.api.kubeconfig)}
    return lambda *args, **options: trimtab(*args, "-n", space.name, env=env, **options)


def test_get_lists_as_a_table_and_as_json(space, cli):
    space.unit("bad")
    space.failed("bad", "BuildFailed")
    short = space.revision[: len("main@sha1:") + 8]

    header, app, bad = cli("get", "kustomizations").stdout.splitlines()
    assert header.split() == ["NAME", "REVISION", "SUSPENDED", "READY", "MESSAGE"]
    assert app.split() == ["app", short, "False", "True", "Applied", "revision:", short]
    assert "bad/cm.yaml" in bad

    names = [line.split()[0] for line in cli("get", "all", "--no-header").stdout.splitlines()]
    assert names == ["gitrepository/repo", "kustomization/app", "kustomization/bad"]
    assert f"{space.name} " in cli("get", "sources", "git", "-A").stdout

    (state,) = json.loads(cli("get", "ks", "--status-selector", "ready=false", "-o", "json").stdout)
    assert (state["name"], state["ready"], state["reason"]) == ("bad", "False", "BuildFailed")
    assert (state["problems"][0]["file"], state["problems"][0]["line"]) == ("bad/cm.yaml", 1)

    missing = cli("get", "ks", "absent", check=False)
    assert (missing.returncode, "not found" in missing.stderr) == (1, True)


def test_get_watch_prints_changes(space, cli):
    command = [*TRIMTAB, "get", "ks", "-w", "-o", "json", "-n", space.name]
    with subprocess.Popen(
        [*command, "--kubeconfig", space.api.kubeconfig], stdout=subprocess.PIPE, text=True
    ) as watcher:
        try:
            assert not json.loads(watcher.stdout.readline())[0]["suspended"]
            space.unit("app", suspend=True)
            assert json.loads(watcher.stdout.readline())[0]["suspended"]
        finally:
            watcher.kill()


def test_reconcile_with_source_returns_once_the_commit_is_applied(space, cli):
    space.commit({"app/cm.yaml": space.config_map("one", "2")})

    done = cli("reconcile", "kustomization", "app", "--with-source")

    assert f"Applied revision: {space.revision}" in done.stdout
    assert space.value("one") == "2"


def test_reconcile_ends_a_failure_with_its_cause(space, cli):
    space.unit("bad")

    done = cli("reconcile", "ks", "bad", check=False)

    assert done.returncode == 1
    assert "at: bad/cm.yaml:1" in done.stderr
    assert "fix: " in done.stderr


def test_reconcile_says_when_no_controller_answers(space, cli):
    space.labels = {"test-shard": "none"}
    space.unit("orphan")

    done = cli("reconcile", "ks", "orphan", "--timeout", "200ms", check=False)

    assert done.returncode == 1
    assert "is `trimtab run` running?" in done.stderr


def test_suspend_and_resume(space, cli):
    cli("suspend", "kustomization", "app")
    space.commit({"app/cm.yaml": space.config_map("one", "2")})
    cli("reconcile", "source", "git", "repo")
    refused = cli("reconcile", "ks", "app", check=False)
    assert (refused.returncode, "resource is suspended" in refused.stderr) == (1, True)
    assert space.value("one") == "1"

    cli("resume", "kustomization", "app")
    assert space.value("one") == "2"

    assert cli("suspend", "ks", "app", "typo", check=False).returncode == 1
    assert "suspend" not in space.get("Kustomization", "app")["spec"]
    cli("suspend", "source", "git", "--all")
    assert space.get("GitRepository", "repo")["spec"]["suspend"]


def test_run_serves_probes_and_refuses_a_taken_port(space):
    assert space.controller.http_get("/healthz") == space.controller.http_get("/readyz") == b"ok\n"

    flags = ["--kubeconfig", space.api.kubeconfig, "--listen", space.controller.address]
    done = trimtab("run", *flags, check=False)

    assert (done.returncode, "--listen" in done.stderr) == (2, True)


def test_get_and_reconcile_say_what_a_health_check_waits_for(space, cli):
    space.unit("app", healthChecks=[{"kind": "Deployment", "name": "absent"}])
    space.noted("app", "Reconciling", "Running health checks")
    awaited = f"waiting for Deployment/{space.name}/absent"

    assert awaited in cli("get", "ks", "app", "--timeout", "10s").stdout
    assert awaited in cli("reconcile", "ks", "app", "--timeout", "500ms", check=False).stderr
