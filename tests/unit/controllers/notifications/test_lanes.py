"""Order, retries and bounds of the queues."""

import asyncio

import pytest

from trimtab.controllers.notifications import lanes
from trimtab.controllers.notifications.lanes import Errand, Lanes, PassingError
from trimtab.problem import Problem, ProblemError

DOWN = Problem("http-server-failed", "down")


class Log:
    def __init__(self):
        self.tries, self.complaints, self.pauses = [], [], []

    def errand(self, name, *errors, **options):
        errors = list(errors)

        async def attempt():
            self.tries.append(name)
            if errors:
                raise errors.pop(0)

        return Errand(attempt, lambda p: self.complaints.append((name, p.message)), **options)


@pytest.fixture
def log(monkeypatch):
    """Pauses are noted, and not sat out."""
    log, sleep = Log(), asyncio.sleep

    async def noted(seconds):
        log.pauses += [seconds] if seconds else []
        await sleep(0)

    monkeypatch.setattr(asyncio, "sleep", noted)
    monkeypatch.setattr(lanes, "jittered", lambda seconds: seconds)
    return log


async def send(*errands):
    queues = Lanes()
    for errand in errands:
        queues.add("p", errand)
    await queues.close(60)


async def test_a_retry_keeps_its_place_and_waits_as_long_as_it_is_asked_to(log):
    errors = (PassingError(DOWN), PassingError(DOWN, 30), PassingError(DOWN))

    await send(log.errand("a", *errors), log.errand("b"))

    assert (log.tries, log.pauses) == ([*"aaaab"], [1, 30, 4])
    assert log.complaints == [("a", "will try again: down")] * 2


async def test_what_is_refused_stale_or_never_taken_is_given_up(log):
    await send(
        log.errand("refused", ProblemError(DOWN)),
        log.errand("stale", PassingError(DOWN, 7), since=-1e9),
        log.errand("dead", *[PassingError(DOWN)] * 20),
        log.errand("buggy", KeyError()),
        log.errand("good"),
    )

    assert log.tries == ["refused", "stale", *["dead"] * 8, "buggy", "good"]
    assert log.pauses == [7, *lanes.PAUSES]
    assert [name for name, said in log.complaints if said == "down"] == ["refused", "stale", "dead"]


async def test_a_full_queue_drops_its_oldest(log):
    await send(*map(log.errand, range(lanes.MAX_WAITING + 2)))

    assert log.tries == list(range(2, lanes.MAX_WAITING + 2))
    assert [name for name, _ in log.complaints] == [0, 1]


async def test_the_heaviest_lane_pays_when_all_together_hold_too_much(log):
    queues, third = Lanes(), lanes.MAX_WAITING_BYTES // 3
    for lane, name in ("qa", "pb", "pc", "pd"):
        queues.add(lane, log.errand(name, size=third))
    await queues.close(60)

    assert (sorted(log.tries), [name for name, _ in log.complaints]) == ([*"acd"], ["b"])


async def test_a_hanging_lane_holds_up_neither_another_nor_the_end():
    queues, never, sent = Lanes(), asyncio.Event(), asyncio.Queue()
    queues.add("dead", Errand(never.wait, print))
    queues.add("dead", Errand(lambda: sent.put("behind"), print))
    queues.add("alive", Errand(lambda: sent.put("beside"), print))

    assert await sent.get() == "beside"
    await queues.close(0)
    assert sent.empty()
