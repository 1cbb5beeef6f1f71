"""Rounds of commits and faults, and the checks after each."""

import random
import time
from collections import Counter
from contextlib import ExitStack

from tests.soak import checks
from tests.soak.author import Author
from tests.soak.faults import FAULTS

STRIKE_SECONDS = 5
SETTLE_SECONDS = 90
# Each fault once. Those that share a round do not hide each other.
SHORT = (
    ("kill", "corrupt-cache"),
    ("restart-api", "delete-cache"),
    ("compact", "cut-git"),
    ("stall-git",),
    ("throttle", "cut-registry"),
    ("stall-registry",),
    ("fill-cache",),
)


class Broken(Exception):
    """A round's differences."""


def plan(rounds, seed):
    """Kills come only in the first third, so that one process lives long enough to show a leak."""
    chance = random.Random(f"{seed} plan")
    for number in range(rounds):
        # A restart takes several times as long as any other round.
        weights = dict.fromkeys(FAULTS, 2) | {"kill": 8 * (number < rounds / 3), "restart-api": 1}
        count = 2 if chance.random() < 0.25 else 1
        yield chance.choices(list(weights), list(weights.values()), k=count)


class Campaign:
    def __init__(self, world, seed, *, patient):
        """One fault may hide another. A `patient` campaign knows that all will strike."""
        self._patience = SETTLE_SECONDS if patient else STRIKE_SECONDS
        self.struck = Counter()
        # The usage of the present process, after each of its rounds.
        self.life = []
        self._world, self._seed = world, seed
        self._author = Author(world, random.Random(f"{seed} commits"))
        self._found = {}

    def begin(self):
        self._author.bootstrap()
        self._check()

    def play(self, number, names):
        chance = random.Random(f"{self._seed} round {number}")
        self._author.begin_round()
        self._author.commit()
        # Not a wait: it picks the moment of the delivery at which the faults begin.
        time.sleep(chance.uniform(0, 0.6))
        has_last_word = chance.random() < 0.5
        with ExitStack() as stack:
            strikes = {
                name: stack.enter_context(fault(self._world, random.Random(chance.random())))
                for name, fault in FAULTS.items()
                if name in names
            }
            self._author.commit(pulling=any("registry" in name for name in names))
            deadline = time.monotonic() + self._patience
            while not all(each() for each in strikes.values()) and time.monotonic() < deadline:
                time.sleep(0.05)
            self.struck.update(name for name, has_struck in strikes.items() if has_struck())
        # Without a later commit, only its own retries can bring the controller back.
        if has_last_word:
            self._author.commit()
        if "kill" in names:
            self.life.clear()
        self._check()

    def _check(self):
        controller = self._world.controller
        wanted, before = checks.built(self._author.checkout), self._found
        deadline = time.monotonic() + SETTLE_SECONDS
        while (differences := self._differences(wanted)) and time.monotonic() < deadline:
            if controller.process.poll() is not None:
                break
            time.sleep(0.15)
        differences += checks.recreated(before, self._found)
        differences += controller.bugs()
        if (status := controller.process.poll()) is None:
            self.life.append(checks.Usage.of(controller.process.pid))
            differences += checks.growth(self.life)
        else:
            differences.append(f"the controller exited with {status}")
        if differences:
            raise Broken("\n".join(f"  {each}" for each in differences))

    def _differences(self, wanted):
        space = self._world.space
        self._found = checks.live(space)
        return [
            *checks.against_build(wanted, self._found),
            *checks.unsettled(self._found, space.revision),
            *checks.unfinished_releases(space, self._found),
        ]
