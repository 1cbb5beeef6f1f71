"""Cluster API's core and its add-on provider for Helm, as real programs.

Their webhook servers listen on every interface and have no flag against it. So they only ever run
in a `Network`, which has none but loopback.
"""

import ctypes
import os
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
import yaml

from tests.support.components import peer, upstream_crds
from tests.support.git_tls import Authority
from tests.support.peers import free_address, in_namespace
from tests.support.waiting import eventually

CORE, CAAPH = "cluster-api", "caaph"
LEASE = "coordination.k8s.io/v1/Lease"
_SHORT_NAMES = {CORE: "capi", CAAPH: "caaph"}

_CLONE_NEWNET = 0x40000000
_OWN_NETWORK = Path("/proc/thread-self/ns/net")


def crds_in(*folders):
    files = (file for folder in folders for file in sorted(folder.glob("*.yaml")))
    return [yaml.load(file.read_text(), yaml.CSafeLoader) for file in files]


def all_crds():
    """The core does not start without those of its other kinds."""
    if not (clone := os.environ.get("CLUSTER_API_CLONE")):
        pytest.skip("needs a clone of Cluster API in the folder that CLUSTER_API_CLONE names")
    helms = upstream_crds() / "cluster-api-addon-provider-helm"
    return crds_in(Path(clone) / "core/config/crd/bases", helms)


class Network:
    """A network namespace with no name and no way out."""

    def __enter__(self):
        if os.geteuid() != 0:
            pytest.skip("needs root, for a network namespace")
        self._outer = _OWN_NETWORK.open()
        with self.outside():
            _call("unshare", _CLONE_NEWNET)
            self._namespace = _OWN_NETWORK.open()
            subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
        return self

    def __exit__(self, *_):
        self._namespace.close()
        self._outer.close()

    def inside(self):
        """For this thread. The sockets, threads and processes that it makes stay there."""
        return _visiting(self._namespace)

    def outside(self):
        return _visiting(self._outer)

    def require_inside(self):
        assert os.path.samestat(_OWN_NETWORK.stat(), os.fstat(self._namespace.fileno()))
        assert [name for _, name in socket.if_nameindex()] == ["lo"]


@contextmanager
def _visiting(namespace):
    with _OWN_NETWORK.open() as former:
        _call("setns", namespace.fileno(), _CLONE_NEWNET)
        try:
            yield
        finally:
            _call("setns", former.fileno(), _CLONE_NEWNET)


def _call(function, *arguments):
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


@contextmanager
def running(component, network, api, namespace, directory):
    """It has the objects of one namespace, and its Lease there, which goes when it stops."""
    network.require_inside()
    # As in its image. The name becomes its field manager.
    program = directory / "manager"
    program.symlink_to(peer(f"{component}-controller"))
    for name, pem in zip(("tls.crt", "tls.key"), Authority().issue(), strict=True):
        (directory / name).write_bytes(pem)
    flags = [
        f"--namespace={namespace}",
        f"--health-addr={free_address()}",
        f"--diagnostics-address={free_address()}",
        f"--webhook-port={free_address().rpartition(':')[2]}",
        f"--webhook-cert-dir={directory}",
        "--leader-elect",
        "--leader-elect-lease-duration=120s",
        "--leader-elect-renew-deadline=100s",
    ]
    env = {"KUBECONFIG": str(api.kubeconfig), "PATH": os.environ["PATH"], "HOME": str(directory)}
    lease = (LEASE, f"controller-leader-election-{_SHORT_NAMES[component]}", namespace)
    log_file = directory / "log"
    with log_file.open("wb") as log:
        command = [*in_namespace(namespace), program, *flags]
        process = subprocess.Popen(command, env=env, stdout=log, stderr=log)
    try:
        eventually(lambda: process.poll() is not None or api.get(*lease))
        assert process.poll() is None
        yield process
    finally:
        process.kill()
        process.wait()
        print(log_file.read_text()[-6000:])  # noqa: T201
        if api.get(*lease):
            api.delete(*lease)
