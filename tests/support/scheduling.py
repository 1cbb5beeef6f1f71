"""xdist's usual way of dealing out tests, but those that share a slow part go to one worker."""

from itertools import takewhile

from xdist.scheduler import LoadScheduling

# In the order in which they start, before all others.
SHARING = ("tests/node/", "tests/keycloak/", "tests/fleet/", "tests/dashboard/")


def rank_of(test_id):
    return next((n for n, each in enumerate(SHARING) if test_id.startswith(each)), len(SHARING))


class SharedScheduling(LoadScheduling):
    def _send_tests(self, node, num):
        """Here `node` is xdist's word for a worker."""
        ranks = (rank_of(self.collection[index]) for index in self.pending)
        if (first := next(ranks, len(SHARING))) < len(SHARING):
            num = 1 + len(list(takewhile(lambda rank: rank == first, ranks)))
        super()._send_tests(node, num)
