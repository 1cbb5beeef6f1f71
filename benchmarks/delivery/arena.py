"""A fresh sandbox with one contender in it, and the steps that the scenarios share."""

import asyncio
import tempfile
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.delivery.contenders import running
from benchmarks.delivery.meter import Meter, counted_identity
from benchmarks.stage import moment_when
from tests.support.cluster import Sandbox
from tests.support.git import GitServer
from tests.support.space import Space
from trimtab.api.kustomizations import KUSTOMIZATION
from trimtab.api.meta import is_ready
from trimtab.kube.client import Client
from trimtab.kube.config import load_config

# Under the sandbox's own limit, the API server of 2,000 apps does little but collect garbage.
ROOM_FOR_KUBERNETES = {"GOMEMLIMIT": "4GiB"}


@dataclass
class Arena:
    space: Space
    client: Client
    meter: Meter
    git_server: GitServer

    def app(self, name, value="1"):
        """A ConfigMap, a Service and a Deployment with no replicas."""
        space, service = self.space, {"selector": {"app": name}, "ports": [{"port": 80}]}
        return [
            space.config_map(name, value),
            space.manifest("Service", name, spec=service),
            space.deployment(name, replicas=0),
        ]

    def files(self, names, value="1"):
        objects = ((name, obj) for name in names for obj in self.app(name, value))
        return {f"{name}/{obj['kind'].lower()}.yaml": obj for name, obj in objects}

    def publish(self, files):
        """Returns once the source has them."""
        self.space.commit(files)
        self.space.source()
        self.space.wait("GitRepository", "repo", is_ready)

    async def all_ready(self, names):
        """A task for the moment at which those Kustomizations have the last commit."""
        revision = self.space.revision

        def is_done(obj):
            return is_ready(obj) and obj["status"].get("lastAppliedRevision") == revision

        return await self.all_are(KUSTOMIZATION, names, is_done)

    async def all_are(self, resource, names, is_done):
        left = list(names)

        def holds(objects):
            # Each is looked at until it is done, so that the watch costs next to nothing.
            while left and (obj := objects.get(left[-1])) and is_done(obj):
                left.pop()
            return not left and all(is_done(objects[name]) for name in names)

        return await moment_when(self.client, resource, holds)

    async def create(self, resource, objects, end):
        await asyncio.gather(*(self.client.apply(resource, each, "benchmark") for each in objects))
        return await end

    async def deliver(self, names, **spec):
        """The cost of new Kustomizations, from creating the first until all are Ready."""
        units = [self.space.unit_manifest(name, wait=True, **spec) for name in names]
        end = await self.all_ready(names)
        return await self.meter.cost_of(self.create(KUSTOMIZATION, units, end))

    async def follow_commit(self, files, names):
        """The cost from asking the source to reconcile until all have the commit."""
        self.space.commit(files)
        end = await self.all_ready(names)

        async def ask():
            if self.space.get("GitRepository", "repo"):
                self.space.request("repo", "GitRepository")
            else:
                self.space.source()
            return await end

        return await self.meter.cost_of(ask())


@asynccontextmanager
async def arena(contender, *flags):
    with (
        tempfile.TemporaryDirectory() as name,
        Sandbox(Path(name, "sandbox"), env=ROOM_FOR_KUBERNETES) as api,
        GitServer() as git_server,
        running(contender, api, counted_identity(api, Path(name)), Path(name), *flags) as started,
    ):
        controller, processes = started
        space = Space(api, git_server, controller)
        async with Client(load_config(str(api.kubeconfig))) as client:
            yield Arena(space, client, Meter(processes, client), git_server)
