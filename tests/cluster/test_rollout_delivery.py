"""A Rollout that a Kustomization or a release delivers, and waits for."""

import pytest

from tests.support.rollouts import PAUSE, analysis, web_metric, weight
from tests.support.space import condition
from tests.support.waiting import eventually

pytestmark = pytest.mark.usefixtures("route_crds")

HEADER = {"name": "trial", "match": [{"headerName": "X-Trial", "headerValue": {"exact": "yes"}}]}
# Longer than any wait for pods, and shorter than the pause that the tests sit out.
TIMEOUT, OUTLASTING = "6s", {"pause": {"duration": "8s"}}


def test_a_kustomization_sits_out_a_pause_and_undoes_nothing(space, web):
    strategy = web.by_gateway(
        weight(25), {"setHeaderRoute": HEADER}, OUTLASTING, PAUSE, managed=["trial"]
    )

    def commit(image, *rules):
        rollout = web.rollout(strategy, image, paused=False)
        route = web.route(rules=[*rules, web.rule()])
        child = space.unit_manifest("app", wait=True, timeout=TIMEOUT)
        space.push({"app/web.yaml": [*web.services(), route, rollout], "root/app.yaml": child})

    commit("app:1")
    space.unit("root", wait=True, timeout=TIMEOUT)
    space.ready("root")

    commit("app:2")
    web.paused(3)

    for unit in ("app", "root"):
        assert "it waits for a promotion at step 4 of 4" in space.noted(
            unit, "Reconciling", "promotion"
        )
        assert condition(space.get("Kustomization", unit))["status"] == "Unknown"
    (cause,) = web.why("kustomization/root")["causes"]
    assert (cause["code"], cause["severity"]) == ("rollout-paused", "warning")
    assert f"trimtab rollout promote web -n {space.name}" in cause["fix"]

    space.patch("Rollout", "web", {"spec": {"paused": True}}, manager="kubectl-patch")
    switches = len([e for e in space.events("web", "Rollout") if e["reason"] == "SwitchService"])
    space.patch("Service", "web", {"spec": {"ports": [{"port": 80, "targetPort": 1}]}})
    space.wait("Service", "web", lambda obj: obj["spec"]["ports"][0]["targetPort"] == 8080)
    since = space.get("HTTPRoute", "web")["metadata"]["generation"]
    commit("app:2", web.rule("/new"))
    route = space.wait("HTTPRoute", "web", lambda obj: len(obj["spec"]["rules"]) == 4)
    space.noted("app", "Reconciling", "it was paused by hand")

    shares = [[each["weight"] for each in rule["backendRefs"]] for rule in route["spec"]["rules"]]
    assert shares == [[75, 25], [75, 25], [1], [1]]
    # One write by the apply, and one by the Rollout for the new rule's header route.
    assert route["metadata"]["generation"] == since + 2
    assert web.selected() == ("app:1", "app:2")
    assert (
        len([e for e in space.events("web", "Rollout") if e["reason"] == "SwitchService"])
        == switches
    )
    assert space.get("Rollout", "web")["spec"]["paused"] is True

    web.command("promote")
    assert not condition(space.ready("app"), "Warning")
    space.ready("root")
    assert web.status()["phase"] == "Healthy"


def test_an_apply_leaves_a_pause_and_a_restart_that_git_does_not_speak_of(space, web):
    space.push({"app/web.yaml": web.rollout(web.canary())})
    space.unit("app")
    space.ready("app")
    told = {"paused": True, "restartAt": "2020-01-01T00:00:00Z", "minReadySeconds": 5}
    space.patch("Rollout", "web", {"spec": told}, manager="kubectl-argo-rollouts")

    for _ in range(2):
        space.reconcile("app")

    spec = space.get("Rollout", "web")["spec"]
    assert [spec.get(each) for each in told] == [True, "2020-01-01T00:00:00Z", None]


def test_an_abort_fails_the_kustomization_with_the_metric_and_its_value(space, web, services):
    services.script["/rate"] = [(200, b"0.5", {})]
    check = web.check(
        web_metric(f"{services.url}/rate", "success-rate", successCondition="result > 0.9")
    )

    def commit(image):
        space.push(
            {"app/web.yaml": [check, web.rollout(web.canary({"analysis": analysis()}), image)]}
        )

    commit("app:1")
    space.unit("app", wait=True)
    space.ready("app")

    commit("app:2")
    message = space.failed("app", "HealthCheckFailed", "[analysis-failed]")

    assert 'Metric "success-rate" assessed Failed' in message
    assert "its value was 0.5, against successCondition result > 0.9" in message
    (cause,) = web.why()["causes"]
    assert cause["failing"] == [f"Rollout/{space.name}/web"]
    assert cause["blocked"] == [f"Kustomization/{space.name}/app"]
    assert cause["commands"] == [
        f"trimtab rollout get web -n {space.name} --kubeconfig {space.api.kubeconfig}"
    ]

    commit("app:1")
    space.ready("app")


@pytest.mark.parametrize("server_side", [True, False])
def test_a_release_sits_out_a_pause_keeps_the_weights_and_rolls_an_abort_back(
    web, releases, server_side
):
    strategy = web.by_gateway(weight(25), OUTLASTING if server_side else weight(25), PAUSE)

    def apply(image, message="hello"):
        releases.apply(
            objects=[*web.services(), web.route(), web.rollout(strategy, image)],
            values={"message": message},
            timeout=TIMEOUT if server_side else "1m",
            install={"serverSideApply": server_side},
            upgrade={"remediation": {"remediateLastFailure": True}},
            driftDetection={"mode": "enabled"},
        )

    apply("app:1")
    releases.ready()
    apply("app:2")
    web.paused(2)
    releases.waiting_for("it waits for a promotion")
    since = web.space.get("HTTPRoute", "web")["metadata"]["generation"]

    apply("app:2", "again")
    eventually(lambda: web.space.value("app") == "again")
    releases.waiting_for("it waits for a promotion")

    assert (web.weights(), web.selected()) == ([75, 25], ("app:1", "app:2"))
    assert web.space.get("HTTPRoute", "web")["metadata"]["generation"] == since
    web.tell(abort=True)
    told = condition(releases.stalled(), "Released")["message"]
    assert "Rollout aborted update to revision 2" in told
    web.healthy()
    assert (web.weights(), web.selected()) == ([100, 0], ("app:1", "app:1"))
