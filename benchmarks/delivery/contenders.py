"""The controllers under measurement, as plain processes beside a kubeconfig."""

import os
import re
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import yaml

from tests.support.cluster import Controller, trimtab
from tests.support.components import UPSTREAM_CRDS
from tests.support.peers import free_address, storage_flags
from tests.support.waiting import eventually

OURS, TUNED, DEFAULT = "Trimtab", "Flux, tuned", "Flux, default"

# As Flux's guide to scaling advises. So is building in memory.
_TUNING = {
    "source-controller": ("--concurrent=10", "--helm-cache-max-size=10"),
    "kustomize-controller": ("--concurrent=20", "--requeue-dependency=5s"),
    "helm-controller": ("--concurrent=10", "--requeue-dependency=5s"),
}


def available():
    folder = Path(os.environ.get("PEER_BIN", "-"))
    has_flux = all((folder / name).exists() for name in _TUNING) and UPSTREAM_CRDS.is_dir()
    for name in _TUNING if has_flux else ():
        # Go records the flags of a build in the binary.
        if re.search(rb"\nbuild\t-gcflags=[^\n]*-N", (folder / name).read_bytes()):
            raise SystemExit(f"{folder / name} is built without optimisation, which is unfair")
    return (OURS, TUNED, DEFAULT) if has_flux else (OURS,)


@contextmanager
def running(contender, api, identity, folder, *flags):
    """Gives our `Controller`, if it is ours, and the processes. They run as `identity`."""
    if contender == OURS:
        trimtab("install", "--crds-only", "--kubeconfig", api.kubeconfig)
        with Controller(identity, folder, *flags) as controller:
            yield controller, [controller.process]
        return
    for name in _TUNING:
        for file in sorted((UPSTREAM_CRDS / name).glob("*.yaml")):
            api.apply(yaml.load(file.read_text(), yaml.CSafeLoader))
    with ExitStack() as stack:
        scratch = tempfile.TemporaryDirectory(dir="/dev/shm" if contender == TUNED else folder)
        env = {"KUBECONFIG": str(identity.kubeconfig), "HOME": str(folder)}
        env["TMPDIR"] = stack.enter_context(scratch)
        flags = {name: [*tuning] * (contender == TUNED) for name, tuning in _TUNING.items()}
        flags["source-controller"] += storage_flags(folder / "artifacts")
        yield None, [stack.enter_context(_flux(*each, env, folder)) for each in flags.items()]


@contextmanager
def _flux(name, flags, env, folder):
    program, health, log = Path(os.environ["PEER_BIN"], name), free_address(), folder / name
    command = [program, "--metrics-addr=0", f"--health-addr={health}", *flags]
    with log.open("wb") as file, subprocess.Popen(command, env=env, stderr=file) as process:
        try:
            eventually(lambda: "Starting workers" in log.read_text())
            yield process
        finally:
            process.kill()
