"""Add-ons on 20 and on 200 Clusters, and beside some that hang. `python -m benchmarks.fleet`

Exits with 1 if a median misses its target.
"""

import asyncio
import base64
import sys
import tempfile
import time
from contextlib import asynccontextmanager
from pathlib import Path

import yaml

from benchmarks.stage import cpu_seconds, medians_of, moment_when, peak_mebibytes
from tests.support.charts import ChartServer
from tests.support.cluster import Controller, trimtab
from tests.support.fleet import CLUSTER, PRUNE, SET, Fleet, Planes
from trimtab.api.addons.names import BINDING, RELEASE_PROXY
from trimtab.api.meta import is_ready
from trimtab.kube.client import Client
from trimtab.kube.config import load_config

FEW, MANY = 20, 200
# A third of them share the server that is frozen, which is more than there are passes at once.
WITH_FROZEN = 60
FROZEN_TARGET = 1.2
RUNS = 3


@asynccontextmanager
async def fleet_of(count):
    with (
        tempfile.TemporaryDirectory() as folder,
        Planes(Path(folder) / "sandbox", "a", "b", "c") as planes,
        ChartServer() as charts,
    ):
        api = planes.management
        trimtab("install", "--crds-only", "--kubeconfig", api.kubeconfig)
        fleet = Fleet(api, planes.workloads, charts)
        for index in range(count):
            add_cluster(fleet, f"{'abc'[index % 3]}{index}")
        with Controller(api, Path(folder)) as controller:
            async with Client(load_config(str(api.kubeconfig))) as client:
                yield fleet, planes, controller.process, client


def add_cluster(fleet, name):
    """With a kubeconfig unlike any other's, so that it has connections and watches of its own."""
    fleet.cluster(name, on=name[0])
    api = fleet.workloads[name[0]]
    config = yaml.safe_load(api.kubeconfig.read_text())
    authority = base64.b64encode(f"{name}\n{api.ca}".encode()).decode()
    config["clusters"][0]["cluster"]["certificate-authority-data"] = authority
    fleet.kubeconfig(name, yaml.safe_dump(config))


async def deliver(fleet, client, count, version, servers="abc"):
    """The seconds until `count` Clusters on those servers have that version of both add-ons."""
    known = {each["hash"] for each in fleet.bound("b1", "base").values()}

    def are_released(proxies):
        return count == sum(
            each["spec"]["clusterRef"]["name"][0] in servers
            and f"v{version}-" in each["spec"]["values"]
            and is_ready(each)
            for each in proxies.values()
        )

    def are_bound(bindings):
        records = (
            record
            for name, each in bindings.items()
            for record in each["spec"]["bindings"][0]["resources"]
            if name[0] in servers
        )
        return count == sum(each["applied"] and each["hash"] not in known for each in records)

    ends = [
        await moment_when(client, RELEASE_PROXY, are_released),
        await moment_when(client, BINDING, are_bound),
    ]
    started = time.monotonic()
    # Not a kind that the chart has, or each Cluster's watch would hear of the others' releases.
    account = fleet.manifest("ServiceAccount", "agent", {"labels": {"version": f"v{version}"}})
    fleet.holder("base", fleet.home(), account)
    fleet.resource_set("base", "base", annotations=PRUNE)
    fleet.proxy(values=f"message: v{version}-{{{{ .Cluster.metadata.name }}}}", releaseName=None)
    return max(await asyncio.gather(*ends)) - started


async def at_scale(count):
    async with fleet_of(count) as (fleet, _, process, client):
        idle, cpu = peak_mebibytes(process), cpu_seconds(process)
        seconds = await deliver(fleet, client, count, 1)
        fleet.told(SET, "base", "ResourcesMaintained", "True")
        return {
            "time (s)": seconds,
            "CPU of Trimtab and helm (s)": cpu_seconds(process) - cpu,
            "peak memory (MiB)": peak_mebibytes(process),
            "of that, above idle (MiB)": peak_mebibytes(process) - idle,
        }


async def beside_frozen():
    async with fleet_of(WITH_FROZEN) as (fleet, planes, _, client):
        others, on_a = WITH_FROZEN * 2 // 3, [f"a{n}" for n in range(0, WITH_FROZEN, 3)]
        await deliver(fleet, client, WITH_FROZEN, 1)
        # The yardstick: the same work, with nothing asked of those clusters.
        for name in on_a:
            fleet.patch(CLUSTER, name, {"spec": {"paused": True}})
        alone = await deliver(fleet, client, others, 2, "bc")
        for name in on_a:
            fleet.patch(CLUSTER, name, {"spec": {"paused": False}})
        await deliver(fleet, client, WITH_FROZEN, 3)
        with planes.frozen("a"):
            beside = await deliver(fleet, client, others, 4, "bc")
            fleet.failed("[api-unreachable]")
        returned = time.monotonic()
        fleet.ready()
        return {
            f"upgrading {others} Clusters alone (s)": alone,
            f"the same beside {len(on_a)} that hang (s)": beside,
            "ratio": beside / alone,
            "until those have caught up (s)": time.monotonic() - returned,
        }


def main():
    scales = {}
    for count in (FEW, MANY):
        print(f"{count} Clusters")
        scales[count] = medians_of([asyncio.run(at_scale(count)) for _ in range(RUNS)])
    growth = {name: scales[MANY][name] / few for name, few in scales[FEW].items()}
    print("growth:", {name: round(ratio, 1) for name, ratio in growth.items()})
    frozen = medians_of([asyncio.run(beside_frozen()) for _ in range(RUNS)])
    return int(max(growth.values()) > MANY / FEW or frozen["ratio"] > FROZEN_TARGET)


if __name__ == "__main__":
    sys.exit(main())
