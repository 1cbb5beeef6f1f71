"""`trimtab sandbox start` and `stop`, as a user runs them."""

import asyncio
import json
import os
import shutil
import signal
import socket
import subprocess
import sys

import pytest

from tests.support.waiting import eventually
from trimtab.sandbox.folder import OWNER, Folder
from trimtab.tools import binaries
from trimtab.tools.identity import ProcessId


def sandbox(verb, folder, **env):
    argv = [sys.executable, "-m", "trimtab", "sandbox", verb, "--dir", folder.directory]
    return subprocess.run(argv, capture_output=True, text=True, env={**os.environ, **env})


def kubectl(folder, *arguments):
    program = asyncio.run(binaries.ensure("kubectl"))
    options = ["--kubeconfig", folder.kubeconfig, "--cache-dir", folder.state / "kubectl"]
    return subprocess.check_output([program, *options, *arguments], text=True)


def alive(processes):
    return {name for name, each in processes.items() if asyncio.run(each.alive())}


@pytest.fixture
def folder(tmp_path):
    # Deeper than a socket's path may be, and in need of quoting.
    folder = Folder(tmp_path / ("deep" * 30) / "my sandbox")
    folder.directory.mkdir(parents=True)
    yield folder
    sandbox("stop", folder)


def test_the_life_of_a_sandbox(folder, tmp_path):
    (folder.directory / "etcd").write_text("the user's")
    argv = [sys.executable, "-m", "trimtab", "sandbox", "start", "--dir", folder.directory]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    both = [subprocess.Popen(argv, **pipes) for _ in range(2)]
    outputs, notes = zip(*(each.communicate() for each in both), strict=True)
    assert set(outputs) == {f"export KUBECONFIG='{folder.kubeconfig}'\n"}, notes
    assert sorted("already running" in note for note in notes) == [False, True]
    assert all("Pods are simulated" in note for note in notes)
    assert folder.kubeconfig.stat().st_mode & 0o077 == folder.state.stat().st_mode & 0o077 == 0

    kubectl(folder, "config", "set-context", "--current", "--namespace=kube-public")
    kubectl(folder, "run", "kept", "--image=anything")
    kubectl(folder, "wait", "--for=condition=Ready", "pod/kept")

    processes = folder.read_record().processes
    copy = Folder(tmp_path / "copy")
    shutil.copytree(folder.directory, copy.directory, ignore=shutil.ignore_patterns("etcd*"))
    assert "No sandbox is running" in sandbox("stop", copy).stdout
    assert len(alive(processes)) == 4

    assert "is stopped" in sandbox("stop", folder).stdout
    assert alive(processes) == set()

    with socket.create_server(("127.0.0.1", folder.former_port())):
        assert sandbox("start", folder).returncode == 0
    pod = json.loads(kubectl(folder, "get", "pod/kept", "-o", "json"))
    assert pod["metadata"]["namespace"] == "kube-public"

    folder.kubeconfig.unlink()
    assert "already running" in sandbox("start", folder).stderr
    assert kubectl(folder, "get", "--raw", "/readyz") == "ok"

    processes = folder.read_record().processes
    os.kill(processes[OWNER].pid, signal.SIGKILL)
    eventually(lambda: not alive(processes))
    assert sandbox("stop", folder).returncode == 0
    assert (folder.directory / "etcd").read_text() == "the user's"


def test_stop_ends_what_a_lost_supervisor_left(folder):
    folder.prepare()
    with subprocess.Popen(["sleep", "600"]) as left, subprocess.Popen(["sleep", "600"]) as other:
        try:
            record = folder.read_record()
            record.processes[OWNER] = ProcessId(other.pid, "an earlier process with this id")
            record.processes["etcd"] = asyncio.run(ProcessId.of(left.pid))
            folder.write_record(record)

            assert sandbox("stop", folder).returncode == 0
            assert left.poll() is not None
            assert other.poll() is None
        finally:
            left.kill()
            other.kill()


def test_deleting_the_folder_ends_the_sandbox(folder):
    assert sandbox("start", folder).returncode == 0
    processes = folder.read_record().processes
    shutil.rmtree(folder.directory, ignore_errors=True)
    assert eventually(lambda: not alive(processes))


def test_stopping_nothing_is_fine_and_writes_nothing(folder):
    assert sandbox("stop", folder).returncode == 0
    assert list(folder.directory.iterdir()) == []


def test_the_users_kubeconfig_is_never_overwritten(folder):
    folder.kubeconfig.write_text("production")
    refused = sandbox("start", folder)
    assert (refused.returncode, "sandbox-kubeconfig-foreign" in refused.stderr) == (2, True)
    assert list(folder.directory.iterdir()) == [folder.kubeconfig]
    assert folder.kubeconfig.read_text() == "production"


def test_a_failed_start_names_the_component_and_its_log_line(folder, tmp_path):
    broken = tmp_path / "kube-apiserver"
    broken.write_text("#!/bin/sh\necho 'Error: unknown flag: --x' >&2; echo Usage; exit 1")
    broken.chmod(0o755)

    failed = sandbox("start", folder, TRIMTAB_BIN_DIR=str(tmp_path))

    assert failed.returncode == 2
    assert "kube-apiserver exited with 1: Error: unknown flag: --x" in failed.stderr
    assert "No sandbox is running" in sandbox("stop", folder).stdout


def test_a_control_plane_ends_with_its_owner_and_keeps_its_data(folder):
    owner = (
        "import asyncio, sys; from trimtab.sandbox.control_plane import ControlPlane\n"
        "async def main():\n"
        "    async with ControlPlane(sys.argv[1]) as plane:\n"
        "        print('ready', flush=True); await plane.watch_over()\n"
        "asyncio.run(main())"
    )
    argv, written = [sys.executable, "-c", owner, folder.directory], []
    for number in (signal.SIGKILL, signal.SIGINT):
        with subprocess.Popen(argv, stdout=subprocess.PIPE) as running:
            try:
                assert running.stdout.readline() == b"ready\n"
                processes = folder.read_record().processes
                written.append(f"secret/before-{number:d}")
                kubectl(folder, "create", "secret", "generic", f"before-{number:d}")
                assert set(kubectl(folder, "get", "secrets", "-o", "name").split()) == set(written)
            finally:
                running.send_signal(number)
        eventually(lambda processes=processes: not alive(processes))
