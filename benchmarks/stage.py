"""A fresh sandbox, Git server and `trimtab run` for one measurement."""

import asyncio
import os
import statistics
import tempfile
import time
from contextlib import aclosing, asynccontextmanager
from pathlib import Path

from tests.support.cluster import Controller, Sandbox, trimtab
from tests.support.git import GitServer
from tests.support.space import Space
from trimtab.kube.client import Client
from trimtab.kube.config import load_config
from trimtab.kube.watch import Changed, Listed, watch, whole

GIVE_UP_SECONDS = 900


@asynccontextmanager
async def stage():
    """Gives a `Space` and a client."""
    with (
        tempfile.TemporaryDirectory() as folder,
        Sandbox(Path(folder) / "sandbox") as api,
        GitServer() as git_server,
    ):
        trimtab("install", "--crds-only", "--kubeconfig", api.kubeconfig)
        with Controller(api, Path(folder)) as controller:
            async with Client(load_config(str(api.kubeconfig))) as client:
                yield Space(api, git_server, controller), client


async def moment_when(client, resource, holds):
    """Starts a watch. Returns a task for the moment at which `holds(objects by name)`."""
    listed = asyncio.Event()

    async def follow():
        objects = {}
        async with (
            asyncio.timeout(GIVE_UP_SECONDS),
            aclosing(watch(client, resource, whole)) as events,
        ):
            async for event in events:
                if isinstance(event, Listed):
                    objects = {key.name: obj for key, obj in event.items.items()}
                    listed.set()
                elif isinstance(event, Changed):
                    objects[event.key.name] = event.item
                if holds(objects):
                    return time.monotonic()
        return None

    task = asyncio.create_task(follow())
    await listed.wait()
    return task


def cpu_seconds(process):
    """With the children that it has waited for."""
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def peak_mebibytes(process):
    lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) / 1024


def medians_of(runs):
    """Prints them too, each with its runs."""
    medians = {name: statistics.median(each[name] for each in runs) for name in runs[0]}
    for name, median in medians.items():
        print(f"{name}: {median:.2f}  ({', '.join(f'{each[name]:.2f}' for each in runs)})")
    return medians
