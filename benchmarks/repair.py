"""How soon a deleted object is back. `python -m benchmarks.repair`

Exits with 1 if the median misses its target.
"""

import asyncio
import statistics
import sys
import time

from benchmarks.stage import medians_of, moment_when, stage
from trimtab.api.core import CONFIG_MAP

DELETIONS, RUNS = 20, 3
SLOWEST, TARGET = "slowest (ms)", 1000


async def run():
    names, delays = [f"object{index}" for index in range(DELETIONS)], []
    async with stage() as (space, client):
        space.push({"app/all.yaml": [space.config_map(name) for name in names]})
        space.unit("app")
        space.ready("app")
        for name in names:
            uid = space.uid("ConfigMap", name)

            def is_back(objects, name=name, uid=uid):
                return objects[name] and objects[name]["metadata"]["uid"] != uid

            back, started = await moment_when(client, CONFIG_MAP, is_back), time.monotonic()
            space.delete("ConfigMap", name)
            delays.append(1000 * (await back - started))
    return {"median (ms)": statistics.median(delays), SLOWEST: max(delays)}


if __name__ == "__main__":
    sys.exit(int(medians_of([asyncio.run(run()) for _ in range(RUNS)])[SLOWEST] > TARGET))
