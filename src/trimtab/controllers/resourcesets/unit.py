"""What the controller remembers of one ResourceSet between passes.

All of it only saves work. A unit that is forgotten renders afresh, and starts at its first step.
"""

import math
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from trimtab.api.meta import Key, Ref
from trimtab.apply.changes import Change
from trimtab.apply.drift import DriftWatch
from trimtab.apply.inventory import Inventory
from trimtab.apply.set_owner import SetOwner
from trimtab.controllers.resourcesets.lookout import Lookout
from trimtab.controllers.shared.health import HealthWait
from trimtab.controllers.shared.history import History, Stopwatch
from trimtab.problem import Problem
from trimtab.render.resourceset.model import Rendered
from trimtab.runtime.cluster import Cluster


class Edition(NamedTuple):
    """There is another for every change to what a ResourceSet may render."""

    generation: int = 0
    # To the providers in its namespace, if it uses any.
    changes: int = 0


@dataclass(frozen=True, slots=True)
class Built:
    """The output of the templates, or why there is none, and all that it was made from."""

    basis: object = field(repr=False)
    result: Rendered | Problem
    inputs: int = 0
    # As an inventory lists them; each also without its namespace, which may be a stray one.
    refs: frozenset[Ref] = frozenset()
    count: int = 0


@dataclass(slots=True)
class Run:
    """Once through the steps."""

    # The generation and the annotations: a change to any asks for another run.
    asked: object
    built: Built
    # With all that is copied filled in.
    rendered: Rendered
    # It is not a repeat of the run before it.
    is_news: bool
    applied_steps: int = 0
    # No interval starts another run while this one waits.
    is_waiting: bool = False
    inventory: Inventory = field(default_factory=dict)
    # Kept only until the last step is applied.
    changes: list[Change] = field(default_factory=list)


class Unit:
    def __init__(self, key: Key, uid: str, cluster: Cluster, wake: Callable[[], None]) -> None:
        self.uid = uid
        self.owner = SetOwner.of(key)
        # The last edition whose render was tried, to whatever end.
        self.tried = Edition()
        # A provider was still listing then, so that render is about to be replaced.
        self.awaits_inputs = False
        self.built: Built | None = None
        self.run: Run | None = None
        self.attempted: object = None
        self.history = History()
        self.drift = DriftWatch(self.owner, wake)
        # One for each step, so that a retry from the first does not give a later one more time.
        self.health: defaultdict[int, HealthWait] = defaultdict(lambda: HealthWait(wake))
        self.prerequisites = Lookout(cluster, wake)
        self.sources = Lookout(cluster, wake)
        self.departures = Lookout(cluster, wake)
        # When the next run starts, on the monotonic clock, and how many in a row have failed.
        self.due: float | None = None
        self.failures = 0
        self.apply_wait = Stopwatch()
        self.prune_wait = Stopwatch()

    @property
    def is_due(self) -> bool:
        waiting = self.run is not None and self.run.is_waiting
        return self.sources.has_news or (not waiting and time.monotonic() >= (self.due or math.inf))

    def run_within(self, seconds: float | None) -> None:
        """Nothing, for None."""
        if seconds:
            self.due = min(time.monotonic() + seconds, self.due or math.inf)

    def close_health(self, first_step: int = 0) -> None:
        for position in [each for each in self.health if each >= first_step]:
            self.health.pop(position).close()

    def stop_watching(self) -> None:
        self.run = None
        self.drift.close()
        self.close_health()
        self.prerequisites.close()
        self.sources.close()

    def close(self) -> None:
        self.stop_watching()
        self.departures.close()
