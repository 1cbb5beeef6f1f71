"""Objects as a unit last saw them, held against the cluster's metadata watches.

This answers "has it changed since?" without a request. The answer is a reason to look, as the
unit's own identity, and nothing more.
"""

from collections.abc import Callable

from trimtab.api.meta import Json, Ref, Resource
from trimtab.runtime.cluster import Cluster, WatchState
from trimtab.runtime.index import Follower, Topic
from trimtab.runtime.stamp import Stamp
from trimtab.runtime.store import Store


class Sightings:
    def __init__(self, cluster: Cluster, changed: Callable[[Ref], None]) -> None:
        """`changed` is called whenever the watch has news of a noted object, or of its kind."""
        self._cluster = cluster
        self._changed = changed
        self._follower = Follower(cluster.changes, self._wake)
        self._stores: dict[Resource, Store[Stamp]] = {}
        self._seen: dict[Ref, tuple[Store[Stamp], Stamp | None]] = {}

    def note(self, resource: Resource, ref: Ref, live: Json | None) -> None:
        if resource not in self._stores:
            self._stores[resource] = self._cluster.hold(resource, self)
            self._follower.follow(WatchState(ref.group, ref.kind))
        self._follower.follow(ref)
        self._seen[ref] = (self._stores[resource], Stamp.of(live) if live else None)

    def close(self) -> None:
        self._follower.keep_only()
        self._seen.clear()
        while self._stores:
            self._cluster.release(self._stores.popitem()[0], self)

    def is_watched(self, ref: Ref) -> bool:
        if ref not in self._seen:
            return False
        store = self._seen[ref][0]
        return store.synced.is_set() and store.error is None

    def has_changed(self, ref: Ref) -> bool:
        """In any way, its status included."""
        return self._differs(ref, lambda seen, now: now.version != seen.version)

    def has_drifted(self, ref: Ref) -> bool:
        """It is gone or back, or a field that was applied has changed."""
        return self._differs(ref, lambda seen, now: now.applied != seen.applied)

    def _differs(self, ref: Ref, differs: Callable[[Stamp, Stamp], bool]) -> bool:
        if not self.is_watched(ref):
            return False
        store, seen = self._seen[ref]
        now = store.get(ref.key)
        if seen is None:
            return now is not None
        # The watch may be behind what we saw, and then it has nothing to tell yet.
        if now is None:
            return store.version >= seen.version
        return now.version >= seen.version and differs(seen, now)

    def _wake(self, topic: Topic) -> None:
        if isinstance(topic, WatchState):
            for ref in [each for each in self._seen if each[:2] == (topic.group, topic.kind)]:
                self._changed(ref)
        elif isinstance(topic, Ref):
            self._changed(topic)
