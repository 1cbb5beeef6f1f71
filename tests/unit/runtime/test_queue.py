import asyncio

from hypothesis import given
from hypothesis import strategies as st

from trimtab.kube.turns import Turns
from trimtab.runtime.index import DependencyIndex, Follower
from trimtab.runtime.queue import WorkQueue, backoff, interval


async def test_a_key_is_queued_once():
    queue = WorkQueue()
    for key in "abab":
        queue.add(key)

    assert [await queue.get(), await queue.get()] == ["a", "b"]
    queue.done("a")
    queue.done("b")
    assert queue.idle


async def test_a_key_added_while_it_runs_goes_round_again_but_never_beside_itself():
    queue = WorkQueue()
    queue.add("a")
    await queue.get()
    queue.add("a")
    queue.add("b")

    assert await queue.get() == "b"
    queue.done("a", again_after=3600)
    assert await queue.get() == "a"


async def test_a_pass_replaces_the_timer_of_the_one_before():
    queue = WorkQueue()
    for key in ("a", "witness"):
        queue.add(key)
        await queue.get()
    queue.done("a", again_after=0)
    queue.add("a")
    await queue.get()
    queue.done("a")

    queue.done("witness", again_after=0.001)

    assert await asyncio.wait_for(queue.get(), 10) == "witness"
    queue.done("witness")
    assert queue.idle


@given(st.integers(1, 10**6), st.floats(0.001, 10**5))
def test_back_off_grows_up_to_its_ceiling(failures, ceiling):
    assert 0 < backoff(failures, ceiling) <= backoff(failures + 1, ceiling) <= ceiling


def test_intervals_are_spread_and_zero_means_never():
    pauses = {interval(100) for _ in range(50)}

    assert len(pauses) > 1
    assert all(90 <= pause <= 100 for pause in pauses)
    assert interval(0) is None


def test_a_follower_is_woken_only_for_what_it_still_follows():
    index, woken = DependencyIndex(), []
    follower = Follower(index, woken.append)
    for topic in ("kept", "dropped", "kept"):
        follower.follow(topic)
    follower.keep_only({"kept"})

    for topic in ("kept", "dropped", "other"):
        index.notify(topic)

    assert woken == ["kept"]


async def test_slow_work_gives_up_its_turn_once():
    turns = Turns(1, patience=0)
    await turns.take()
    end_slow = turns.begin()

    await asyncio.wait_for(turns.take(), 10)
    end_slow()

    third = asyncio.create_task(turns.take())
    await asyncio.sleep(0)
    assert not third.done()
    turns.begin()()
    await third


async def test_lanes_are_served_in_turn_and_each_in_its_order():
    queue = WorkQueue(lambda key: key[0])
    for key in ("a1", "a2", "a3", "b1", "c1", "b2"):
        queue.add(key)
    assert [await queue.get() for _ in range(6)] == ["a1", "b1", "c1", "a2", "b2", "a3"]
