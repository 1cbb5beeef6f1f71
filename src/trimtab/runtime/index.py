"""Who wakes when something changes.

A topic is any hashable value; an object's own topic is its `Ref`. A pass follows a topic before
it reads the state behind it, so no change can fall between the two.
"""

from collections.abc import Callable, Hashable, Iterable

Topic = Hashable


class DependencyIndex:
    def __init__(self) -> None:
        self._followers: dict[Topic, dict[Follower, None]] = {}

    def notify(self, topic: Topic) -> None:
        for follower in list(self._followers.get(topic, ())):
            follower.wake(topic)

    def add(self, topic: Topic, follower: "Follower") -> None:
        self._followers.setdefault(topic, {})[follower] = None

    def remove(self, topic: Topic, follower: "Follower") -> None:
        followers = self._followers[topic]
        del followers[follower]
        if not followers:
            del self._followers[topic]


class Follower:
    """One party's topics."""

    def __init__(self, index: DependencyIndex, wake: Callable[[Topic], None]) -> None:
        self.wake = wake
        self._index = index
        self._topics: set[Topic] = set()

    def follow(self, topic: Topic) -> None:
        self._topics.add(topic)
        self._index.add(topic, self)

    def keep_only(self, topics: Iterable[Topic] = ()) -> None:
        for topic in self._topics.difference(topics):
            self._topics.remove(topic)
            self._index.remove(topic, self)
