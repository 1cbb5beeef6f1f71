"""Counts, hashes, verdicts, and single turns of a Rollout's course."""

import msgspec
import pytest

from tests.support.rollout_model import World
from tests.support.rollouts import PAUSE, analysis, weight
from trimtab.api.rollouts import templates
from trimtab.api.rollouts.analysis import Metric
from trimtab.api.rollouts.backends import added_rules
from trimtab.api.rollouts.counts import leeway, split
from trimtab.api.rollouts.names import HASH_LABEL, Verdict
from trimtab.api.rollouts.rollout import RolloutSpec
from trimtab.controllers.rollouts.analysis import judging
from trimtab.controllers.rollouts.leftovers import still_holds

ROUTED = {"trafficRouting": {"nginx": {}}, "stableService": "a", "canaryService": "b"}


@pytest.mark.parametrize(
    ("replicas", "share", "surge", "expected"),
    [
        (10, 15, 0, (2, 8)),
        (3, 10, 0, (1, 2)),
        (3, 10, 1, (1, 3)),
        (3, 50, 1, (2, 2)),
        (1, 50, 1, (1, 1)),
        (1, 40, 0, (0, 1)),
        (1, 50, 0, (1, 0)),
        (10, 99, 0, (9, 1)),
        (5, 0, 1, (0, 5)),
        (5, 100, 1, (5, 0)),
        (0, 50, 1, (0, 0)),
    ],
)
def test_the_split_without_a_router(replicas, share, surge, expected):
    assert split(replicas, share, surge) == expected


@pytest.mark.parametrize(
    ("replicas", "bounds", "expected"),
    [
        (10, {}, (3, 2)),
        (1, {}, (1, 0)),
        (3, {"maxSurge": 0}, (0, 1)),
        (4, {"maxSurge": "2", "maxUnavailable": "100%"}, (2, 4)),
    ],
)
def test_surge_rounds_up_and_unavailability_down(replicas, bounds, expected):
    spec = msgspec.convert({"replicas": replicas, "strategy": {"canary": bounds}}, RolloutSpec)

    assert leeway(spec) == expected


def test_the_hash_of_the_steps_is_the_one_that_argo_1_9_1_comes_to():
    note = {"templates": [{"clusterScope": False, "templateName": "a"}]}
    arm = {"metadata": {"labels": {"z": "1", "a": "2"}}, "name": "a", "specRef": "canary"}
    steps = [
        *(weight(20), PAUSE, {"pause": {"duration": "5m"}}, {"pause": {"duration": 10}}),
        {"analysis": {"args": [{"name": "n", "value": "a<b & é"}], **note}},
        {"experiment": {"duration": "1s", "templates": [arm]}},
        {"setCanaryScale": {"matchTrafficWeight": True}},
        {
            "setHeaderRoute": {
                "match": [{"headerName": "X", "headerValue": {"exact": "y"}}],
                "name": "h",
            }
        },
    ]

    def hashed(canary):
        spec = {"strategy": {"canary": canary}}
        return templates.step_hash(msgspec.convert(spec, RolloutSpec), {"spec": spec})

    assert [hashed(each) for each in ({"steps": steps}, {"steps": []}, {})] == [
        "889d9cdd",
        "5f8cb5778f",
        "5ffbfbbd64",
    ]


@pytest.mark.parametrize(
    ("fields", "measured", "expected"),
    [
        ({}, "", "Pending"),
        ({}, "S", "Successful"),
        ({}, "F", "Failed"),
        ({}, "I", "Inconclusive"),
        ({}, "EEEE", "Running"),
        ({}, "EEEEE", "Error"),
        ({"interval": "1s"}, "EEEESEEEE", "Running"),
        ({"interval": "1s", "count": 3, "failureLimit": 1}, "SFE", "Running"),
        ({"interval": "1s", "count": 3, "failureLimit": "1"}, "SFS", "Successful"),
        ({"interval": "1s", "count": 3, "failureLimit": 1}, "FSF", "Failed"),
        (
            {"interval": "1s", "consecutiveSuccessLimit": 2, "failureLimit": -1},
            "SFFSS",
            "Successful",
        ),
        (
            {"interval": "1s", "count": 3, "consecutiveSuccessLimit": 2, "failureLimit": -1},
            "SFS",
            "Failed",
        ),
        (
            {"interval": "1s", "count": 3, "consecutiveSuccessLimit": 2, "failureLimit": 1},
            "SFS",
            "Inconclusive",
        ),
        ({"interval": "1s"}, "SS.", "Successful"),
        ({"interval": "1s"}, "SE.", "Inconclusive"),
    ],
)
def test_a_metrics_verdict(fields, measured, expected):
    """Each letter is a measurement, and a full stop terminates the run."""
    metric, result = msgspec.convert({"name": "m", "provider": {}, **fields}, Metric), {}
    for letter in measured.rstrip("."):
        phase = next(each for each in Verdict if each.startswith(letter))
        result = judging.recorded(result, {"phase": phase.value})

    assert judging.judge_metric(metric, result, is_stopping="." in measured).verdict == expected


def started(strategy, replicas=10, **spec):
    world = World(strategy, replicas, **spec)
    world.settle()
    world.edit("v1")
    world.settle()
    return world


def test_a_new_version_in_mid_canary_takes_the_weight_back_and_keeps_the_old_until_it_is_up():
    world = started({"canary": {"steps": [weight(30), PAUSE], **ROUTED}})

    world.edit("v2")
    world.settle(broken=["v2"])
    assert (world.weights, world.sizes()) == ([0, 0], {"v0": 10, "v1": 3, "v2": 3})
    world.settle()

    assert (world.weights, world.sizes()) == ([30, 30], {"v0": 10, "v2": 3})
    assert world.status["stableRS"] == "v0"


def test_dynamic_stable_scale_gives_pods_up_and_an_abort_walks_back_through_the_weights():
    steps = [weight(20), weight(50), weight(80), PAUSE]
    world = started({"canary": {"steps": steps, "dynamicStableScale": True, **ROUTED}})
    world.settle()
    assert world.sizes() == {"v0": 2, "v1": 8}

    world.tell(abort=True)
    seen = {}
    for _ in range(20):
        world.settle(1)
        seen[world.weights[0]] = None

    assert (list(seen), world.sizes()) == ([80, 50, 20, 0], {"v0": 10})


@pytest.mark.parametrize(("delay", "later"), [(None, {}), (0, {"v1": 3}), (600, {"v1": 3})])
def test_an_aborted_canarys_pods_stay_for_their_delay(delay, later):
    world = started(
        {"canary": {"steps": [weight(30), PAUSE], "abortScaleDownDelaySeconds": delay, **ROUTED}}
    )

    world.tell(abort=True)
    world.settle()
    assert (world.weights, world.sizes()) == ([0, 0], {"v0": 10, "v1": 3})
    world.wait(31)
    world.settle()

    assert world.sizes() == {"v0": 10, **later}


def test_a_threshold_lets_a_step_end_with_a_part_of_its_pods():
    threshold = {"type": "Percent", "value": 60}
    world = World(
        {"canary": {"steps": [weight(50), PAUSE], "replicaProgressThreshold": threshold}}, 10
    )
    world.settle()
    world.edit("v1")
    world.settle(broken=["v1"])

    indexes = []
    for ready in (2, 3):
        for _ in range(4):
            new = world.sets["v1"]
            new.pods = [position < ready for position in range(new.replicas)]
            new.count()
            world.reconcile()
            world.sets["v0"].sync()
            world.sets["v0"].count()
        indexes.append(world.status["currentStepIndex"])

    assert indexes == [0, 1]


def test_a_paused_canary_ignores_even_its_count_and_a_paused_blue_green_does_not():
    canary = started({"canary": {"steps": [weight(50), PAUSE]}}, 4)
    blue_green = started({"blueGreen": {"activeService": "a", "autoPromotionEnabled": False}}, 4)

    for world in (canary, blue_green):
        world.edit(paused=True, replicas=6)
        world.settle()

    assert (canary.sizes(), blue_green.sizes()) == ({"v0": 2, "v1": 2}, {"v0": 6, "v1": 6})
    assert canary.status["message"] == "manually paused"


def test_blue_green_promotes_by_its_timer_and_a_failed_check_after_it_switches_back():
    chosen = {"activeService": "a", "autoPromotionSeconds": 20, "postPromotionAnalysis": analysis()}
    world = started({"blueGreen": chosen}, 2)
    assert (world.status["message"], world.pins[0].hash) == ("BlueGreenPause", "v0")

    world.wait(21)
    world.settle()
    assert (world.status["message"], world.pins[0].hash) == (
        "waiting for analysis to complete",
        "v1",
    )
    world.judge(Verdict.FAILED)
    world.settle()

    assert (world.status["phase"], world.pins[0].hash) == ("Degraded", "v0")


def test_the_deadline_stands_still_during_an_analysis_and_starts_anew_after_it():
    world = started({"canary": {"steps": [{"analysis": analysis()}]}}, 2)

    world.wait(601)
    world.settle()
    assert world.status["phase"] == "Progressing"
    world.judge(Verdict.SUCCESSFUL)
    world.settle(broken=["v1"])
    assert world.status["phase"] == "Progressing"
    world.wait(601)
    world.settle(broken=["v1"])

    assert world.status["message"].startswith("ProgressDeadlineExceeded")


def test_an_active_service_that_has_lost_its_hash_goes_back_to_stable_and_promotes_nothing():
    world = started({"blueGreen": {"activeService": "a", "autoPromotionEnabled": False}}, 2)

    world.pins[0] = world.pins[0]._replace(hash="")
    world.settle()

    assert (world.pins[0].hash, world.status["phase"]) == ("v0", "Paused")


def test_an_abort_that_stable_cannot_carry_says_so():
    world = started({"canary": {"steps": [weight(20), PAUSE], **ROUTED}}, replicas=4)
    world.fail_pod("v0")
    world.sets["v0"].sync()
    world.tell(abort=True)
    for _ in range(3):
        world.reconcile()

    assert world.status["message"].endswith("enough stable pods: 3 of 4 are available")
    world.settle()
    assert world.status["message"] == "RolloutAborted: Rollout aborted update to revision 2"


def test_blue_green_switches_back_with_a_stable_pod_down():
    world = started({"blueGreen": {"activeService": "a", "postPromotionAnalysis": analysis()}})
    assert world.pins[0].hash == "v1"
    world.fail_pod("v0")
    world.sets["v0"].sync()
    world.judge(Verdict.FAILED)
    for _ in range(3):
        world.reconcile()

    assert world.pins[0].hash == "v0"


def test_a_users_own_rules_are_not_taken_for_ours():
    term = {"labelSelector": {"matchExpressions": [{"key": HASH_LABEL, "operator": "Exists"}]}}
    rules = {"requiredDuringSchedulingIgnoredDuringExecution": [term]}
    template = {"spec": {"affinity": {"podAntiAffinity": rules}}}
    preview = {"matches": [{"path": {"value": "/preview"}}], "backendRefs": [{"name": "b"}]}

    assert templates.with_anti_affinity(template, None, "", "") == template
    assert added_rules({"kind": "HTTPRoute", "spec": {"rules": [preview]}}, "b", ("trial",)) == []


def test_services_stay_pinned_under_a_spec_that_only_argo_can_run():
    pods = {"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [{}]}}
    strategy = {"canary": {"pingPong": {"pingService": "ping", "pongService": "pong"}}}
    rollout = {
        "metadata": {"name": "web", "generation": 1},
        "spec": {"selector": {"matchLabels": {"a": "b"}}, "template": pods, "strategy": strategy},
        "status": {"observedGeneration": "1"},
    }

    assert still_holds(
        rollout, {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "ping"}}
    )
