"""`trimtab rollout`, and Argo's own plugin and examples."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
import yaml

from tests.support.cluster import TRIMTAB, trimtab
from tests.support.components import peer
from tests.support.rollouts import PAUSE, App, analysis, web_metric, weight
from tests.support.waiting import eventually


def test_an_operator_sees_and_steers_a_canary(space, web, services, tmp_path):
    check = web.check(web_metric(services.url, successCondition="result.ok"))
    web.start(web.canary(weight(25), {"analysis": analysis()}, PAUSE, weight(50), PAUSE), check)
    where = ("--kubeconfig", space.api.kubeconfig)
    watch = [*TRIMTAB, *where, "-n", space.name, "rollout", "get", "rollout", "web", "--watch"]

    with (tmp_path / "seen").open("w") as seen, subprocess.Popen(watch, stdout=seen) as watching:
        try:
            web.command("set-image", "app=app:2")
            eventually(
                lambda: (
                    "Paused: it waits for a promotion at step 3 of 5"
                    in (tmp_path / "seen").read_text()
                )
            )
        finally:
            watching.kill()

    shown = web.command("get").stdout
    assert "  [x] analysis\n  [>] pause\n  [ ] setWeight: 50\n" in shown
    assert re.search(
        r"Revision 2, canary\n  ReplicaSet web-\w+  app:2  1/1 available\n    Pod ", shown
    )
    assert 'Metric ok  Successful  {"ok":true}' in shown
    listed = trimtab("rollout", "list", "-n", space.name, *where).stdout.splitlines()
    assert listed[1].split()[:6] == ["web", "Canary", "Paused", "2/5", "25", "4/4"]

    web.command("pause")
    web.command("abort")
    stopped = web.command("status", check=False)
    assert (stopped.returncode, "error[rollout-aborted]" in stopped.stderr) == (1, True)
    web.comes_to({"app:1": 4})
    assert web.command("promote").stdout.endswith("resumed\n")
    assert "rollout retry web" in web.command("promote", check=False).stderr

    web.command("retry")
    web.paused(2)
    web.command("promote", "--full")
    assert web.command("status", "--timeout=45s").stdout.endswith("Healthy\n")
    picture = json.loads(web.command("get", "-o", "json").stdout)
    assert [(e["revision"], e["roles"]) for e in picture["replicaSets"]] == [
        (2, ["stable"]),
        (1, []),
    ]


def test_a_mistaken_command_says_what_to_do(space, web):
    space.push({"app/web.yaml": web.rollout(web.canary(), replicas=1)})
    space.unit("app", wait=True)
    space.ready("app")
    mistakes = {
        ("undo",): "has no earlier revision",
        ("abort",): "has no update to abort",
        ("set-image", "nope=app:2"): "has no container nope",
    }

    for arguments, told in mistakes.items():
        done = web.command(*arguments, check=False)
        assert (done.returncode, told in done.stderr) == (1, True), done.stderr
    elsewhere = trimtab("rollout", "get", "web", "--kubeconfig", space.api.kubeconfig, check=False)
    assert "Rollout 'web' not found in namespace default" in elsewhere.stderr
    assert "warning[rollout-delivered]" in web.command("set-image", "*=app:2").stderr


def test_argos_plugin_works_against_it(space, web, services):
    program = peer("kubectl-argo-rollouts")
    services.script["/"] = [(200, b"2", {})]
    metric = web_metric(
        services.url + "/", successCondition="result == 1", failureCondition="result == 0"
    )

    def argo(*arguments):
        command = [program, *arguments, "-n", space.name, "--kubeconfig", space.api.kubeconfig]
        done = subprocess.run(command, capture_output=True, text=True, timeout=60)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    web.start(web.canary(weight(25), PAUSE, {"analysis": analysis()}, PAUSE), web.check(metric))
    argo("set", "image", "web", "app=app:2")
    web.paused(1)
    shown = argo("get", "rollout", "web", "--no-color")
    for expected in (
        "Status: +॥ Paused",
        "Step: +1/4",
        "ActualWeight: +25",
        r"app:2 \(canary\)",
        "revision:2",
    ):
        assert re.search(expected, shown), shown

    argo("abort", "web")
    web.degraded("RolloutAborted")
    web.comes_to({"app:1": 4})
    argo("retry", "rollout", "web")
    web.paused(1)
    argo("promote", "web")
    assert web.paused(2)["message"] == "InconclusiveAnalysisRun"
    assert re.search(r"AnalysisRun +\? Inconclusive", argo("get", "rollout", "web", "--no-color"))
    argo("promote", "web")
    web.paused(3)
    argo("promote", "web", "--full")
    assert argo("status", "web").endswith("Healthy\n")

    argo("undo", "web")
    web.paused(1)
    assert web.sizes() == {"app:2": 3, "app:1": 1}
    assert len(space.api.list("ReplicaSet", space.name)) == 2
    assert "web" in argo("list", "rollouts")


@pytest.mark.parametrize(
    "example",
    [
        *("rollout-analysis-step", "rollout-background-analysis", "rollout-baseline-vs-canary"),
        *("rollout-bluegreen", "rollout-canary", "rollout-canary-preview", "rollout-secret"),
        *("rollout-experiment-step", "rollout-rolling-update", "rollout-template-ref"),
        *("apisix/*", "workload-ref/*", "experiment-with-analysis"),
    ],
)
def test_argos_examples_run_unchanged(space, route_crds, services, example):
    if not (clone := os.environ.get("ARGO_ROLLOUTS_CLONE")):
        pytest.skip("needs a clone of Argo Rollouts in ARGO_ROLLOUTS_CLONE")
    folder = Path(clone) / "examples"
    files = [*folder.glob("*analysis-templates.yaml"), *folder.glob(f"{example}.yaml")]
    objects = [each for file in files for each in yaml.safe_load_all(file.read_text()) if each]
    for each in objects:
        each["metadata"]["namespace"] = space.name
        if each["kind"] == "Secret":
            # It holds the address of a server beyond this machine.
            services.script["/"] = [(200, b'{"message": "It worked!"}', {})]
            each["stringData"] = dict.fromkeys(each.pop("data"), f"{services.url}/")
        space.api.apply(each)
    named = {each["kind"]: each["metadata"]["name"] for each in objects}

    def end_experiments():
        """None of these has a duration, so each runs until someone ends it."""
        found = space.api.list("Experiment", space.name)
        for each in found:
            runs = [run["phase"] for run in each.get("status", {}).get("analysisRuns", ())]
            if each.get("status", {}).get("phase") == "Running" and set(runs) <= {"Successful"}:
                space.patch("Experiment", each["metadata"]["name"], {"spec": {"terminate": True}})
        return [each.get("status", {}).get("phase") for each in found]

    if "Experiment" in named:
        eventually(lambda: end_experiments() == ["Successful"])
        return
    app = App(space, named["Rollout"])
    first = app.healthy()["stableRS"]

    app.command("set-image", "*=another:2")

    def is_through():
        end_experiments()
        status = app.status()
        assert status["phase"] != "Degraded", status
        if status.get("pauseConditions"):
            app.promote()
        return status["phase"] == "Healthy" and status["stableRS"] != first

    eventually(is_through)
    app.close()
