"""2,000 Kustomizations, on one controller and on two shards. `python -m benchmarks.scale`

Exits with 1 if a target is missed.
"""

import argparse
import asyncio
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.delivery.arena import Arena, arena
from benchmarks.delivery.contenders import OURS
from benchmarks.delivery.meter import CPU, MEMORY, TIME
from benchmarks.stage import medians_of
from tests.support.cluster import Controller
from tests.support.space import SHARD_LABEL, Space
from trimtab.api.kustomizations import KUSTOMIZATION
from trimtab.api.meta import is_ready

FEW, MANY = 200, 2000
BETWEEN_COMMITS_SECONDS = 5
GROWTH, LATENCY = f"time for {MANY} ÷ time for {FEW}", "a commit on another source, slowest (s)"
BY_BOTH = "objects that both shards reconciled"
TARGETS = {GROWTH: 11, f"{MANY}: {MEMORY}": 400, LATENCY: 2, BY_BOTH: 0}


async def on_one(count):
    """While they are delivered, commits keep arriving on another source."""
    names, delays = [f"app{index}" for index in range(count)], []
    async with arena(OURS) as busy:
        other = Arena(Space(busy.space.api, busy.git_server), busy.client, None, None)
        other.publish(other.files(["other"]))
        other.space.unit("other", wait=True)
        other.space.ready("other")
        busy.publish(busy.files(names))
        delivery = asyncio.create_task(busy.deliver(names))
        while not (await asyncio.wait([delivery], timeout=BETWEEN_COMMITS_SECONDS))[0]:
            delays.append(await asyncio.to_thread(_land, other, f"v{len(delays)}"))
        return delivery.result(), delays


def _land(other, value):
    other.space.commit(other.files(["other"], value))
    started = time.monotonic()
    other.space.request("repo", "GitRepository")
    other.space.ready("other")
    return time.monotonic() - started


async def on_two_shards():
    """Each has a source, as Flux's guide to sharding has it. Their logs tell who did what."""
    async with arena(OURS, f"--watch-label-selector={SHARD_LABEL}=a") as both:
        space, units = both.space, []
        with (
            tempfile.TemporaryDirectory() as folder,
            Controller(
                space.api, Path(folder), f"--watch-label-selector={SHARD_LABEL}=b"
            ) as second,
        ):
            names = [f"app{index}" for index in range(MANY)]
            space.commit(both.files(names))
            for shard, share in (("a", names[::2]), ("b", names[1::2])):
                space.labels = {SHARD_LABEL: shard}
                space.source(shard)
                source = {"kind": "GitRepository", "name": shard}
                units += [space.unit_manifest(e, wait=True, sourceRef=source) for e in share]
            end, started = await both.all_are(KUSTOMIZATION, names, is_ready), time.monotonic()
            seconds = await both.create(KUSTOMIZATION, units, end) - started
            first, second = (
                {line["name"] for line in each.logs() if line.get("name", "").startswith("app")}
                for each in (space.controller, second)
            )
    assert first | second == set(names)
    return {"two shards: time (s)": seconds, BY_BOTH: len(first & second)}


async def run():
    (few, _), (many, delays) = await on_one(FEW), await on_one(MANY)
    figures = {f"{FEW}: {TIME}": few[TIME]}
    figures |= {f"{MANY}: {cost}": many[cost] for cost in (TIME, CPU, MEMORY)}
    figures |= {GROWTH: many[TIME] / few[TIME], LATENCY: max(delays), "such commits": len(delays)}
    return figures | await on_two_shards()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    medians = medians_of([asyncio.run(run()) for _ in range(parser.parse_args().runs)])
    return int(any(medians[name] > target for name, target in TARGETS.items()))


if __name__ == "__main__":
    sys.exit(main())
