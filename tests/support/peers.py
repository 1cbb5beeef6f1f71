"""Running upstream's controllers beside a kubeconfig, on loopback."""

import os
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


@contextmanager
def running(program, api, *flags):
    command = [program, "--metrics-addr=0", f"--health-addr={free_address()}", *flags]
    with subprocess.Popen(command, env={"KUBECONFIG": str(api.kubeconfig)}) as process:
        try:
            yield
        finally:
            process.kill()


def storage_flags(directory):
    directory.mkdir()
    address = free_address()
    return (
        f"--storage-addr={address}",
        f"--storage-adv-addr={address}",
        f"--storage-path={directory}",
    )


def in_namespace(namespace):
    """Goes before a command. Leader election reads a pod's file, so that gets a /run of its own."""
    folder = "/var/run/secrets/kubernetes.io/serviceaccount"
    script = f"mount -t tmpfs none /var/run && mkdir -p {folder}"
    script += f' && printf {namespace} > {folder}/namespace && exec "$@"'
    return ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh"]


def as_pod(program, deployment, api, directory):
    """Starts the program with the Deployment's arguments, and its addresses moved to loopback."""
    namespace = deployment["metadata"]["namespace"]
    arguments = deployment["spec"]["template"]["spec"]["containers"][0].get("args", [])
    flags = [each for each in arguments if not each.startswith("--events-addr")]
    flags += ["--metrics-addr=0", f"--health-addr={free_address()}"]
    if program.name == "source-controller":
        address = [each for each in flags if each.startswith("--storage-adv-addr=")][-1]
        assert "=127.0.0.1:" in address
        flags += [address.replace("-adv-", "-"), f"--storage-path={directory}"]
    elif program.name == "notification-controller":
        flags += [f"--events-addr={free_address()}", f"--receiverAddr={free_address()}"]
    else:
        flags += ["--requeue-dependency=1s"]
    env = {"KUBECONFIG": str(api.kubeconfig), "RUNTIME_NAMESPACE": namespace}
    env |= {"PATH": os.environ["PATH"], "HOME": str(directory), "GODEBUG": "fips140=off"}
    if program.name == "flux-operator":
        env["GODEBUG"] = "fips140=on"
    with (directory / "log").open("wb") as log:
        command = [*in_namespace(namespace), program, *flags]
        return subprocess.Popen(command, env=env, stdout=log, stderr=log)


class Pods:
    """What a kubelet would do for upstream's Deployments: a process for each one with replicas.

    `start(deployment)` gives something with `terminate`, `kill` and `wait`, or None to pass over
    that Deployment. `history` has ("start" or "stop", name) in order.
    """

    def __init__(self, api, namespace, start):
        self.history = []
        self._api, self._namespace, self._start = api, namespace, start
        self._running, self._ending = {}, []
        self._closed = threading.Event()
        self._pool = ThreadPoolExecutor(1)

    def __enter__(self):
        self._following = self._pool.submit(self._follow)
        return self

    def __exit__(self, *_):
        self._closed.set()
        self._pool.shutdown()
        for process in (*self._running.values(), *self._ending):
            if process:
                process.kill()
                process.wait()
        self._following.result()

    def _follow(self):
        while not self._closed.wait(0.2):
            listed = self._api.list("Deployment", self._namespace)
            wanted = {each["metadata"]["name"]: each for each in listed if each["spec"]["replicas"]}
            for name in self._running.keys() - wanted.keys():
                self.history.append(("stop", name))
                if process := self._running.pop(name):
                    process.terminate()
                    self._ending.append(process)
            for name in wanted.keys() - self._running.keys():
                self.history.append(("start", name))
                self._running[name] = self._start(wanted[name])
