"""200 Keycloak clients, against the same calls made directly. `python -m benchmarks.managed`

Exits with 1 if the median misses its target.
"""

import asyncio
import sys
import tempfile
import time
from pathlib import Path

import aiohttp

from benchmarks.stage import cpu_seconds, medians_of, moment_when, stage
from tests.support.identity import Identity, turn_on
from tests.support.keycloak import ADMIN, Keycloak
from trimtab.api.meta import is_ready
from trimtab.kube.discovery import Discovery

CLIENTS = 200
RUNS = 3
TARGET = 2
AT_ONCE = 16


async def directly(keycloak, realm, names):
    """What a pass does for a new client: look for it, create it, and read it."""
    keycloak.call("POST", "", {"realm": realm, "enabled": True})
    clients, turns = f"{keycloak.url}/admin/realms/{realm}/clients", asyncio.Semaphore(AT_ONCE)
    token = keycloak.token("master", grant_type="password", **ADMIN)["access_token"]
    headers = {"Authorization": f"Bearer {token}"}

    async def make(name):
        async with turns:
            async with http.get(clients, params={"clientId": name}) as found:
                await found.json()
            async with http.post(clients, json={"clientId": name}) as made:
                address = made.headers["Location"]
            async with http.get(address) as read:
                await read.json()

    async with aiohttp.ClientSession(headers=headers, raise_for_status=True) as http:
        started = time.monotonic()
        await asyncio.gather(*map(make, names))
        return time.monotonic() - started


async def run(keycloak):
    names = [f"client-{index}" for index in range(CLIENTS)]
    async with stage() as (space, client):
        turn_on(space.api)
        space.api.has_our_crds = True
        identity = Identity(space, keycloak)
        identity.start()
        manifests = [identity.manifest("Client", name) for name in names]
        kind = await Discovery(client).find(manifests[0]["apiVersion"], "Client")

        def are_ready(objects):
            return len(objects) == CLIENTS and all(map(is_ready, objects.values()))

        direct = await directly(keycloak, f"{space.name}-direct", names)
        ready = await moment_when(client, kind, are_ready)
        started, cpu = time.monotonic(), cpu_seconds(space.controller.process)
        await asyncio.gather(*(client.apply(kind, each, "benchmark") for each in manifests))
        ours, cpu = await ready - started, cpu_seconds(space.controller.process) - cpu
        assert set(names) <= set(identity.names("clients", "clientId"))
        for realm in (space.name, f"{space.name}-direct"):
            keycloak.call("DELETE", realm)
    return {
        "the same calls, made directly (s)": direct,
        "from creating the first resource until all are Ready (s)": ours,
        "CPU of Trimtab for that (s)": cpu,
        "ratio": ours / direct,
    }


def main():
    with tempfile.TemporaryDirectory() as name, Keycloak(Path(name), quick=False) as keycloak:
        # Otherwise whoever came first would pay for Java's warming up.
        asyncio.run(directly(keycloak.ready(), "warm-up", map(str, range(CLIENTS))))
        runs = [asyncio.run(run(keycloak)) for _ in range(RUNS)]
    return int(medians_of(runs)["ratio"] > TARGET)


if __name__ == "__main__":
    sys.exit(main())
