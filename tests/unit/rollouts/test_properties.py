"""Random histories of a Rollout. `World` checks the rules of traffic and bounds at every write."""

import os
import random

import pytest

from tests.support.rollout_model import World
from trimtab.api.rollouts.names import Verdict

HISTORIES = int(os.environ.get("ROLLOUT_HISTORIES", 100))
CHECK = {"templates": [{"templateName": "check"}]}
SERVICES = {"stableService": "stable", "canaryService": "canary"}


def steps(dice, routed):
    choices = [
        *[lambda: {"setWeight": dice.choice([0, 1, 10, 20, 33, 50, 80, 99, 100])}] * 4,
        lambda: {"pause": {}},
        lambda: {"pause": {"duration": 5}},
        lambda: {"analysis": CHECK},
    ]
    if routed and dice.random() < 0.3:
        choices.append(lambda: {"setCanaryScale": {"replicas": dice.randint(0, 4)}})
        choices.append(lambda: {"setCanaryScale": {"matchTrafficWeight": True}})
    return [dice.choice(choices)() for _ in range(dice.randint(0, 6))]


def some(dice, **fields):
    return {name: value for name, value in fields.items() if dice.random() < 0.4}


def by_replicas(dice):
    surge, unavailable = dice.choice([(0, 1), (1, 0), ("25%", "25%"), ("100%", 0), (2, "50%")])
    bounds = {"maxSurge": surge, "maxUnavailable": unavailable}
    return {
        "canary": {"steps": steps(dice, False), **bounds, **some(dice, analysis=CHECK, **SERVICES)}
    }


def by_router(dice):
    routing = {"trafficRouting": {"nginx": {"stableIngress": "web"}}, **SERVICES}
    more = some(dice, dynamicStableScale=True, minPodsPerReplicaSet=2, abortScaleDownDelaySeconds=5)
    return {"canary": {"steps": steps(dice, True), **routing, **more, **some(dice, analysis=CHECK)}}


def blue_green(dice):
    more = some(
        dice,
        previewService="preview",
        previewReplicaCount=1,
        autoPromotionEnabled=False,
        autoPromotionSeconds=5,
        prePromotionAnalysis=CHECK,
        postPromotionAnalysis=CHECK,
        scaleDownDelayRevisionLimit=1,
    )
    return {"blueGreen": {"activeService": "active", **more}}


def live_through(world, dice):
    def any_set():
        return dice.choice(list(world.sets))

    events = {
        lambda: world.reconcile(): 30,
        lambda: world.reconcile(killed_after=dice.randint(0, 3)): 8,
        lambda: world.sets[any_set()].sync(): 25,
        lambda: world.start_pod(any_set()): 25,
        lambda: world.settle(dice.randint(1, 4)): 8,
        lambda: world.fail_pod(any_set()): 6,
        lambda: world.wait(dice.choice([1, 10, 40])): 8,
        lambda: world.edit(image=f"v{dice.randint(0, 3)}"): 4,
        lambda: world.edit(replicas=dice.randint(0, 10)): 2,
        lambda: world.edit(paused=dice.random() < 0.3): 1,
        lambda: world.promote(): 4,
        lambda: world.tell(promoteFull=True): 0.5,
        lambda: world.tell(abort=True): 1.5,
        lambda: world.tell(abort=None): 2,
        lambda: world.judge(dice.choice([Verdict.SUCCESSFUL] * 3 + list(Verdict)[3:])): 4,
    }
    for event in dice.choices(list(events), list(events.values()), k=200):
        event()


@pytest.mark.parametrize("strategy", [by_replicas, by_router, blue_green])
def test_no_history_breaks_a_rule_and_each_can_still_end_well(strategy):
    for seed in range(HISTORIES):
        dice = random.Random(seed)
        limits = some(dice, rollbackWindow={"revisions": 1}, progressDeadlineSeconds=60)
        world = World(strategy(dice), dice.randint(1, 10), **limits, progressDeadlineAbort=True)
        try:
            world.settle(dice.choice([1, 8, 8, 8]))
            live_through(world, dice)
            end_well(world)
        except AssertionError as failure:
            failure.add_note(
                f"seed {seed}: {world.fields}, {world.sets}, {world.pins}, {world.weights}"
            )
            raise


def end_well(world):
    world.edit(paused=False)
    for _ in range(40):
        world.tell(abort=None, pauseConditions=None)
        world.judge(Verdict.SUCCESSFUL)
        world.settle(3)
        if world.status["phase"] == "Healthy":
            break
    world.wait(31)
    world.settle(2)
    world.wait(31)
    world.settle(2)

    assert (world.status["phase"], world.status["stableRS"]) == ("Healthy", world.image)
    assert world.sizes() == ({world.image: world.spec.replicas} if world.spec.replicas else {})
    assert not any(world.weights)
    assert {each.hash for each in world.pins if each} <= {world.image}
