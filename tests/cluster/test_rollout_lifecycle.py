"""Restarts, deadlines, history, borrowed templates, and who gets to run a Rollout."""

import os
import random

from tests.support.rollouts import HASH, PAUSE, analysis, web_metric, weight
from tests.support.space import condition
from tests.support.waiting import eventually

INSTANCE = "argo-rollouts.argoproj.io/controller-instance-id"


def test_a_restart_replaces_every_pod_as_a_disruption_budget_allows(space, web):
    budget = space.manifest("policy/v1/PodDisruptionBudget", "web")
    budget["spec"] = {"minAvailable": 2, "selector": {"matchLabels": {"app": "web"}}}
    web.start(web.canary(maxUnavailable=3), budget, replicas=3)
    before = {each["metadata"]["uid"] for each in web.pods()}
    born = max(each["metadata"]["creationTimestamp"] for each in web.pods())

    def restart_later_than_they_were_born():
        web.command("restart")
        return (at := space.get("Rollout", "web")["spec"]["restartAt"]) > born and at

    at = eventually(restart_later_than_they_were_born)

    assert web.healthy()["restartedAt"] == at
    after = {each["metadata"]["uid"] for each in web.pods()}
    assert (len(after), after & before, len(web.replica_sets())) == (3, set(), 1)


def test_a_missed_deadline_degrades_or_aborts_and_why_names_the_pods_trouble(web):
    web.start(web.canary(weight(50), PAUSE), progressDeadlineSeconds=600)

    web.update("app:2", failing=True)
    web.edit(progressDeadlineSeconds=1)

    assert "has timed out progressing" in web.degraded("ProgressDeadlineExceeded")
    assert eventually(lambda: web.why("rollout/web")["causes"][0]["code"] == "image-pull-failed")
    web.edit(progressDeadlineAbort=True)
    web.degraded("RolloutAborted")
    web.comes_to({"app:1": 4})


def test_history_is_trimmed_and_a_rollback_within_the_window_skips_the_steps(web):
    web.start(
        web.canary(PAUSE), replicas=1, revisionHistoryLimit=2, rollbackWindow={"revisions": 1}
    )
    for image in ("app:2", "app:3", "app:4"):
        web.update(image)
        web.paused(0)
        web.promote()
        web.healthy()
    eventually(lambda: set(web.replica_sets()) == {"app:2", "app:3", "app:4"})

    web.update("app:3")
    web.healthy()
    web.comes_to({"app:3": 1})
    web.update("app:4")
    web.paused(0)


def test_a_replica_set_that_was_left_behind_is_adopted_by_its_template(space, web):
    template = web.template()
    template["metadata"]["labels"] |= {HASH: "theirs"}
    spec = {"replicas": 4, "selector": {"matchLabels": template["metadata"]["labels"]}}
    theirs = space.manifest("ReplicaSet", "web-theirs", labels=template["metadata"]["labels"])
    web.apply(theirs | {"spec": spec | {"template": template}})
    eventually(lambda: len(web.pods()) == 4)
    pods = {each["metadata"]["uid"] for each in web.pods()}

    status = web.start(web.canary(PAUSE))

    assert (status["stableRS"], list(web.replica_sets())) == ("theirs", ["app:1"])
    assert {each["metadata"]["uid"] for each in web.pods()} == pods


def test_a_name_that_is_taken_is_left_alone(space, web):
    name = f"web-{web.start(web.canary(), replicas=1)['stableRS']}"
    web.update("app:2")
    web.healthy()
    stranger = {"apiVersion": "v1", "kind": "Service", "name": "web", "controller": True}
    owners = [stranger | {"uid": space.uid("Service", "web")}]
    space.patch("ReplicaSet", name, {"metadata": {"ownerReferences": owners}})

    web.update("app:1")

    assert web.healthy()["collisionCount"] == 1
    assert space.get("ReplicaSet", name)["spec"]["replicas"] == 0


def test_a_borrowed_template_is_followed_and_its_deployment_stays_scaled_down(space, web):
    def commit(image, scale_down="progressively"):
        rollout = web.rollout(web.canary(weight(50), PAUSE), replicas=2)
        del rollout["spec"]["template"], rollout["spec"]["selector"]
        lender = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
        rollout["spec"]["workloadRef"] = lender | {"scaleDown": scale_down}
        space.push({"app/web.yaml": [space.deployment("web", replicas=2, image=image), rollout]})

    commit("app:1")
    space.unit("app", wait=True)
    space.ready("app")
    space.wait("Deployment", "web", lambda obj: obj["spec"]["replicas"] == 0)
    first = space.revision

    commit("app:2")
    web.paused(1)

    assert web.sizes() == {"app:1": 1, "app:2": 1}
    assert space.get("Deployment", "web")["spec"]["replicas"] == 0
    assert space.get("Kustomization", "app")["status"]["lastAppliedRevision"] == first
    web.promote()
    space.ready("app")

    commit("app:2", "never")
    space.wait("Deployment", "web", lambda obj: obj["spec"]["replicas"] == 2)


def test_a_write_that_stays_refused_hides_no_missed_deadline(space, web):
    web.start(
        web.canary(weight(50), {"analysis": analysis()}),
        web.check(web_metric("http://127.0.0.1:1")),
        progressDeadlineSeconds=2,
    )
    hard = {"count/analysisruns.argoproj.io": "0"}
    web.apply(space.manifest("ResourceQuota", "none", spec={"hard": hard}))
    space.api.patch(
        "ResourceQuota",
        "none",
        space.name,
        {"status": {"hard": hard, "used": hard}},
        subresource="status",
    )

    web.update("app:2")

    web.degraded("ProgressDeadlineExceeded")
    live = space.get("Rollout", "web")
    assert "exceeded quota" in condition(live, "ReplicaFailure")["message"]
    assert live["status"]["currentStepIndex"] == 1


def test_pods_that_a_quota_refuses_are_reported(space, web):
    web.apply(space.manifest("ResourceQuota", "none", spec={"hard": {"pods": "0"}}))
    space.wait("ResourceQuota", "none", lambda obj: obj.get("status", {}).get("used"))
    web.apply(web.rollout(web.canary()))

    space.wait(
        "Rollout", "web", lambda obj: "exceeded quota" in str(condition(obj, "ReplicaFailure"))
    )
    assert web.why("rollout/web")["causes"][0]["code"] == "quota-exceeded"


def test_an_instance_id_divides_rollouts_and_argos_lease_makes_us_stand_down(
    space, web, own_controller
):
    controller = own_controller(f"--rollouts-instance-id={space.name}")
    web.apply(other := web.rollout(web.canary()))
    web.name = "ours"
    space.labels = space.labels | {INSTANCE: space.name}
    web.apply(web.rollout(web.canary(), replicas=1))
    web.healthy()
    assert "status" not in space.get("Rollout", other["metadata"]["name"])

    held = {"holderIdentity": "argo", "leaseDurationSeconds": 10**9}
    lease = space.manifest(
        "coordination.k8s.io/v1/Lease", f"argo-rollouts-controller-lock-{space.name}"
    )
    web.apply(lease | {"spec": held | {"renewTime": "2025-01-01T00:00:00.000000Z"}})
    eventually(lambda: "leaving its kinds to argo-rollouts" in controller.log_file.read_text())
    web.update("app:2")
    space.push({"app/a.yaml": space.config_map("a")})
    assert list(web.replica_sets()) == ["app:1"]

    space.delete("coordination.k8s.io/v1/Lease", lease["metadata"]["name"])
    web.healthy()
    web.comes_to({"app:2": 1})


def test_a_controller_that_is_killed_at_random_never_gives_weight_without_pods(
    space, web, route_crds, own_controller
):
    controller, dice = own_controller(), random.Random(int(os.environ.get("KILL_SEED", 1)))
    steps = [weight(25), weight(50), PAUSE, weight(75)]
    web.start(web.by_gateway(*steps, dynamicStableScale=True), web.route())

    def has_pods_for_its_weight():
        """The route is read on both sides of the rest, since nothing can be read at one moment."""
        before = (space.get("HTTPRoute", "web"), web.selected())
        sets = web.replica_sets()
        if before == (space.get("HTTPRoute", "web"), web.selected()):
            for backend, image in zip(
                before[0]["spec"]["rules"][0]["backendRefs"], before[1], strict=True
            ):
                assert 25 * sets[image]["spec"]["replicas"] >= backend["weight"], (before, sets)

    acts = [lambda: web.tell(abort=True), lambda: web.tell(abort=False), web.promote]
    for round_ in range(int(os.environ.get("KILL_ROUNDS", 3))):
        web.update(f"app:{round_ % 3 + 2}")
        for _ in range(dice.randint(10, 120)):
            has_pods_for_its_weight()
            if dice.random() < 0.03:
                dice.choice(acts)()
        controller.kill()
        has_pods_for_its_weight()
        controller.start()

    web.update("app:last")
    web.paused(2)
    web.promote()
    web.healthy()
    web.comes_to({"app:last": 4})
