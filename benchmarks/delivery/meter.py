"""What a piece of work costs the controllers: time, CPU, memory and API requests."""

import asyncio
import re
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import yaml

from benchmarks.stage import cpu_seconds

TIME, CPU, MEMORY, REQUESTS = "time (s)", "CPU (s)", "memory (MiB)", "requests"
SAMPLE_SECONDS, QUIET_SECONDS = 0.1, 0.25

_NAME = "contender"
_PROPORTIONAL = re.compile(r"^Pss: +(\d+)", re.MULTILINE)
_COUNTED = re.compile(rf'dispatched_requests_total{{flow_schema="{_NAME}".*}} (\S+)')


def counted_identity(api, folder):
    """An administrator whose requests the API server counts apart, and never holds back."""
    rbac, account = "rbac.authorization.k8s.io", {"name": _NAME, "namespace": "default"}
    api.apply({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": account})
    role = {"apiGroup": rbac, "kind": "ClusterRole", "name": "cluster-admin"}
    binding = {"roleRef": role, "subjects": [account | {"kind": "ServiceAccount"}]}
    named = {"metadata": {"name": _NAME}}
    api.apply({"apiVersion": f"{rbac}/v1", "kind": "ClusterRoleBinding", **named, **binding})
    everything = dict.fromkeys(("verbs", "apiGroups", "resources", "namespaces"), ("*",))
    rule = {
        "subjects": [{"kind": "ServiceAccount", "serviceAccount": account}],
        "resourceRules": [everything | {"clusterScope": True}],
        "nonResourceRules": [{"verbs": ["*"], "nonResourceURLs": ["*"]}],
    }
    spec = {"matchingPrecedence": 2, "priorityLevelConfiguration": {"name": "exempt"}}
    schema = {"apiVersion": "flowcontrol.apiserver.k8s.io/v1", "kind": "FlowSchema", **named}
    api.apply(schema | {"spec": spec | {"rules": [rule]}})
    path = f"{api.path('ServiceAccount', _NAME, 'default')}/token"
    token = api.request("POST", path, {"spec": {"expirationSeconds": 7200}})["status"]["token"]
    config = yaml.safe_load(api.kubeconfig.read_text())
    config["users"][0]["user"] = {"token": token}
    (folder / "kubeconfig").write_text(yaml.safe_dump(config))
    return SimpleNamespace(kubeconfig=folder / "kubeconfig")


def _read(pid, name):
    with suppress(OSError):
        return Path(f"/proc/{pid}/{name}").read_text()
    return ""


class Meter:
    def __init__(self, processes, client):
        self.processes, self._client = processes, client

    def mebibytes(self):
        """The proportional set size of the controllers and their children, now."""
        own, total = {each.pid: _read(each.pid, "cmdline") for each in self.processes}, 0
        for pid in self._family():
            # Until it has started its program, a child shows its parent's memory as its own.
            if pid in own or _read(pid, "cmdline") not in own.values():
                total += sum(map(int, _PROPORTIONAL.findall(_read(pid, "smaps_rollup"))))
        return total / 1024

    async def cost_of(self, work):
        """`work` starts when it is awaited, and gives the moment of its end."""
        requests, cpu = await self._requests(), self._cpu()
        with self._sampling() as samples:
            started = time.monotonic()
            seconds = await work - started
        requests = await self._requests_once_quiet() - requests
        return {TIME: seconds, CPU: self._cpu() - cpu, MEMORY: max(samples), REQUESTS: requests}

    async def _requests_once_quiet(self):
        """Events are sent after the last Ready too, and belong to this piece of work."""
        before = None
        while before != (count := await self._requests()):
            before = count
            await asyncio.sleep(QUIET_SECONDS)
        return count

    def _family(self):
        pending = [each.pid for each in self.processes]
        while pending:
            yield (pid := pending.pop())
            with suppress(OSError):
                for file in Path(f"/proc/{pid}/task").glob("*/children"):
                    pending += map(int, file.read_text().split())

    def _cpu(self):
        total = 0
        for pid in self._family():
            with suppress(OSError):
                total += cpu_seconds(SimpleNamespace(pid=pid))
        return total

    async def _requests(self):
        metrics = await self._client.send("GET", "/metrics", {}, {})
        return sum(map(float, _COUNTED.findall(metrics.decode())))

    @contextmanager
    def _sampling(self):
        samples, done = [self.mebibytes()], threading.Event()

        def sample():
            while not done.wait(SAMPLE_SECONDS):
                samples.append(self.mebibytes())

        thread = threading.Thread(target=sample)
        thread.start()
        try:
            yield samples
        finally:
            done.set()
            thread.join()
