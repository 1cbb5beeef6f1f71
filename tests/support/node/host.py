"""A machine within the machine: processes, mounts and a network of its own, and no Kubernetes yet.

None of its namespaces has a name, so they all go with its first process. That ends when a pipe
from us closes, which it does however we end.
"""

import ctypes
import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from tests.support import debian
from tests.support.components import ROOT, unavailable
from tests.support.node import cgroups
from tests.support.waiting import eventually
from trimtab.sandbox.components import telling_line

_CLONE_NEWNET = 0x40000000
_CONTROLLERS = {"cpu", "cpuacct", "cpuset", "memory", "devices", "freezer", "pids"}
_START_SECONDS = 240


def check_machine():
    if sys.platform != "linux" or os.geteuid() != 0:
        unavailable("a node needs root on Linux")
    present = {name for each in cgroups.hierarchies() for name in each.split(",")}
    if missing := _CONTROLLERS - present:
        unavailable(f"a node needs cgroup v1, with the controllers {', '.join(sorted(missing))}")


class Host:
    """A context manager. `logs` gets NAME.log for each program, and the pods' logs."""

    def __init__(self, logs):
        check_machine()
        self.logs = logs
        self.packages = debian.unpacked()
        self.environment = debian.environment(self.packages)

    def __enter__(self):
        self.logs.mkdir(parents=True)
        with (self.logs / "init.log").open("wb") as log:
            self.keeper = subprocess.Popen(
                [sys.executable, "-B", "-m", "tests.support.node.keeper", self.logs],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                cwd=ROOT,
                env=self.environment | {"PYTHONDONTWRITEBYTECODE": "1"},
                text=True,
                start_new_session=True,
            )
        with self.keeper.stdout as output:
            pid = output.readline()
        if not pid:
            self.__exit__()
            reason = self._log("init").strip().rpartition("\n")[2]
            unavailable(f"this machine cannot hold a node: {reason}")
        self.pid = int(pid)
        return self

    def __exit__(self, *_):
        self.keeper.stdin.close()
        self.keeper.wait()
        # In case that the keeper was killed.
        cgroups.remove(cgroups.groups_of(self.keeper.pid))

    def start(self, name, *argv, cwd="/", env=None):
        """Start a program that runs for as long as the host does."""
        order = {"name": name, "argv": [*map(str, argv)], "cwd": str(cwd), "env": env or {}}
        print(json.dumps(order), file=self.keeper.stdin, flush=True)

    def until(self, holds):
        """As `eventually`, but a program that has ended is reported at once."""

        def check():
            self.check_running()
            return holds()

        return eventually(check, _START_SECONDS)

    def check_running(self):
        if self.keeper.poll() is not None:
            raise RuntimeError(f"the node has ended: {self._log('init')}")
        for status in self.logs.glob("*.status"):
            raise RuntimeError(f"{status.stem} has ended: {telling_line(self._log(status.stem))}")

    def execute(self, *argv):
        """The output of a command that sees the host's files and processes, such as `ctr`."""
        command = ["nsenter", f"--target={self.pid}", "--mount", "--net", "--pid", *argv]
        done = subprocess.run(command, env=self.environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    @contextmanager
    def inside(self):
        """This thread is on the host's network, which has no way out.

        The sockets, threads and processes that it makes meanwhile stay there.
        """
        with (
            Path("/proc/thread-self/ns/net").open() as former,
            Path(f"/proc/{self.pid}/ns/net").open() as network,
        ):
            _enter(network)
            try:
                yield
            finally:
                _enter(former)

    def _log(self, name):
        return (self.logs / f"{name}.log").read_text(errors="replace")


def _enter(namespace):
    if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), _CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
