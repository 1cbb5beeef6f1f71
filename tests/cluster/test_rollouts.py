"""The main paths of a Rollout. Between them they write every part of a status."""

from tests.support.rollouts import HASH, PAUSE, analysis, web_metric, weight
from tests.support.space import condition
from tests.support.waiting import eventually


def test_a_canary_by_replica_counts_follows_its_steps(space, web):
    web.start(web.canary(weight(25), PAUSE, weight(50), {"pause": {"duration": "1s"}}))
    # The hash that Argo Rollouts 1.9.1 gives this template.
    assert web.sizes() == {"app:1": 4}
    # Upstream's CRD gives the port a default protocol, which is part of the hash.
    assert web.status()["stableRS"] == ("6f6447f575" if space.api.has_our_crds else "6854d46bcd")

    web.update("app:2")
    paused = web.paused(1)

    assert web.sizes() == {"app:1": 3, "app:2": 1}
    assert (paused["message"], paused["updatedReplicas"]) == ("CanaryPauseStep", 1)
    scale = space.api.request("GET", space.api.path("Rollout", "web", space.name) + "/scale")
    assert scale["status"] == {"replicas": 4, "selector": "app=web"}

    space.patch("Rollout", "web", {"spec": {"replicas": 8}}, subresource="scale")
    web.comes_to({"app:1": 6, "app:2": 2})
    web.promote()
    status, new = web.healthy(), web.replica_sets()["app:2"]["metadata"]

    assert web.sizes() == {"app:2": 8}
    assert status["stableRS"] == status["currentPodHash"] == new["labels"][HASH]
    assert new["name"] == f"web-{status['stableRS']}"
    assert new["annotations"]["rollout.argoproj.io/revision"] == "2"
    told = {each["type"]: each["status"] for each in status["conditions"]}
    assert told == dict.fromkeys(("Progressing", "Available", "Healthy", "Completed"), "True") | {
        "Paused": "False"
    }
    space.event("web", "Rollout step 3/4 completed (setWeight: 50)", "Rollout")


def test_a_failed_analysis_aborts_and_a_retry_measures_again(space, web, route_crds, services):
    services.script["/ok"] = [(200, b'{"rate": 0.4}', {})]
    metric = web_metric(
        f"{services.url}/ok?v={{{{ args.version }}}}", successCondition="(result.rate ?? 1) > 0.9"
    )
    step = analysis()
    step["args"] = [{"name": "version", "valueFrom": {"podTemplateHashValue": "Latest"}}]
    strategy = web.by_gateway(weight(20), {"analysis": step}, PAUSE, abortScaleDownDelaySeconds=1)
    web.start(strategy, web.route(), web.check(metric, args=[{"name": "version"}]))

    web.update("app:2")
    message = web.degraded("RolloutAborted: Rollout aborted update to revision 2")

    assert 'Metric "ok" assessed Failed due to failed (1) > failureLimit (0)' in message
    assert 'its value was {"rate":0.4}, against successCondition (result.rate ?? 1)' in message
    web.comes_to({"app:1": 4})
    assert (web.weights(), web.selected()) == ([100, 0], ("app:1", "app:1"))
    new = web.status()["currentPodHash"]
    assert [each.path for each in services.received] == [f"/ok?v={new}"]

    web.tell(abort=False)
    status = web.paused(2)

    assert {name: run["status"]["phase"] for name, run in web.runs().items()} == {
        f"web-{new}-2-1": "Failed",
        f"web-{new}-2-1.1": "Successful",
    }
    labels = web.runs()[f"web-{new}-2-1"]["metadata"]["labels"]
    assert labels == {"app": "web", HASH: new, "rollout-type": "Step", "step-index": "1"}
    assert (web.weights(), web.selected()) == ([80, 20], ("app:1", "app:2"))
    assert status["canary"]["weights"]["canary"] == {
        "serviceName": "web-canary",
        "podTemplateHash": new,
        "weight": 20,
    }
    assert "abortedAt" not in status


def test_blue_green_previews_switches_and_goes_straight_back(space, web, services):
    strategy = web.blue_green(
        autoPromotionEnabled=False,
        previewReplicaCount=1,
        prePromotionAnalysis=analysis(when="before"),
        postPromotionAnalysis=analysis(when="after"),
        activeMetadata={"labels": {"role": "active"}},
        previewMetadata={"labels": {"role": "preview"}, "annotations": {"trial": "yes"}},
    )
    check = web.check(web_metric(services.url + "/{{args.when}}"), args=[{"name": "when"}])
    web.start(strategy, check, replicas=2)
    first = {each["metadata"]["uid"] for each in web.pods()}

    def roles():
        return sorted(
            (
                pod["spec"]["containers"][0]["image"],
                pod["metadata"]["labels"].get("role", ""),
                "trial" in pod["metadata"].get("annotations", {}),
            )
            for pod in web.pods()
        )

    web.update("app:2")
    paused = web.paused()

    assert (web.sizes(), web.selected()) == ({"app:1": 2, "app:2": 1}, ("app:1", "app:2"))
    assert paused["blueGreen"]["prePromotionAnalysisRunStatus"]["status"] == "Successful"
    assert (paused["HPAReplicas"], paused["replicas"]) == (2, 3)
    assert roles() == [("app:1", "active", False)] * 2 + [("app:2", "preview", True)]

    web.promote()
    web.healthy()

    assert (web.sizes(), web.selected()) == ({"app:1": 2, "app:2": 2}, ("app:2", "app:2"))
    eventually(lambda: roles() == [("app:1", "", False)] * 2 + [("app:2", "active", False)] * 2)
    eventually(
        lambda: "scale-down-deadline" in web.replica_sets()["app:1"]["metadata"]["annotations"]
    )

    web.command("undo")
    web.healthy()

    assert web.selected() == ("app:1", "app:1")
    assert first < {each["metadata"]["uid"] for each in web.pods()}
    assert [each.path for each in services.received] == ["/before", "/after"]
    annotations = web.replica_sets()["app:1"]["metadata"]["annotations"]
    assert annotations["rollout.argoproj.io/revision"] == "3"
    assert "scale-down-deadline" not in annotations


def test_an_experiment_step_gets_traffic_and_is_analysed(space, web, route_crds, services):
    seen = []

    def answer():
        seen.append([(e["name"], e["weight"]) for e in web.rules()[0]["backendRefs"]])
        return 200, b"true" if len(seen[-1]) == 3 else b"false", {}

    services.script["/ok"] = [answer] * 60
    metric = web_metric(
        services.url + "/ok?{{args.pods}}",
        successCondition="result",
        interval="1s",
        failureLimit=-1,
        consecutiveSuccessLimit=1,
    )
    analyses = {"name": "compare", "templateName": "check", "requiredForCompletion": True}
    analyses["args"] = [{"name": "pods", "value": "{{templates.trial.podTemplateHash}}"}]
    arms = [
        {"name": "base", "specRef": "stable"},
        {"name": "trial", "specRef": "canary", "weight": 5},
    ]
    step = {"templates": arms, "analyses": [analyses], "scaleDownDelaySeconds": 1}
    strategy = web.by_gateway({"experiment": step}, PAUSE)
    web.start(strategy, web.route(), web.check(metric, args=[{"name": "pods"}]), replicas=1)

    web.update("app:2")
    name = f"web-{web.paused(1)['currentPodHash']}-2-0"

    status = space.get("Experiment", name)["status"]
    assert (status["phase"], status["message"]) == ("Successful", "Required AnalysisRuns completed")
    assert seen[-1] == [("web", 95), ("web-canary", 0), (f"{name}-trial", 5)]
    arm = space.get("ReplicaSet", f"{name}-trial")
    assert arm["spec"]["template"]["spec"]["containers"][0]["image"] == "app:2"
    assert services.received[-1].path == f"/ok?{arm['metadata']['labels'][HASH]}"
    eventually(lambda: web.weights() == [100, 0])
    space.gone("Service", f"{name}-trial")
    assert space.get("ReplicaSet", f"{name}-base")["spec"]["replicas"] == 0


def test_an_invalid_spec_is_reported_and_changes_no_traffic(space, web, route_crds):
    good = web.by_gateway(weight(25), PAUSE)
    web.start(good, web.route())
    web.update("app:2")
    web.paused(1)
    mistakes = {
        "steps[0].setWeight is 120": {"steps": [weight(120)]},
        "steps[0].pause.duration: '5 min' is not a duration": {
            "steps": [{"pause": {"duration": "5 min"}}]
        },
        f"canaryService: Service/{space.name}/typo not found": {"canaryService": "typo"},
        f"AnalysisTemplate/{space.name}/check not found": {"analysis": analysis()},
        "trafficRouting.istio is not supported": {"trafficRouting": {"istio": {}}},
    }

    for told, change in mistakes.items():
        web.apply(web.rollout({"canary": good["canary"] | change}, "app:3"))
        assert web.degraded(told).startswith("InvalidSpec: spec.strategy.canary.")
    broken = web.rollout(good, "app:3")
    broken["spec"]["template"]["spec"]["containers"][0]["name"] = "No Name"
    web.apply(broken)
    web.degraded("refuses the pod template: spec.template.spec.containers[0].name: Invalid value")

    assert (web.weights(), web.selected()) == ([75, 25], ("app:1", "app:2"))
    assert web.sizes() == {"app:1": 4, "app:2": 1}
    web.apply(web.rollout(good, "app:2"))
    web.paused(1)
    assert not condition(space.get("Rollout", "web"), "InvalidSpec")
    assert len(web.replica_sets()) == 2
