"""`--workload`, for `sandbox start` and for `up`. Each start costs seconds, so tests are dense."""

import asyncio
import base64
import os
import shutil
import signal
import socket

import pytest

from tests.support.cluster import Api, trimtab
from tests.support.programs import program
from tests.support.space import condition
from tests.support.up import manifest
from tests.support.waiting import eventually
from trimtab.sandbox.folder import Folder

CLUSTER = "cluster.x-k8s.io/v1beta2/Cluster"


@pytest.fixture
def folder(tmp_path):
    yield Folder(tmp_path / "sandbox")
    trimtab("sandbox", "stop", "--dir", tmp_path / "sandbox")


def start(folder, *workloads, **options):
    flags = (f"--workload={each}" for each in workloads)
    return trimtab("sandbox", "start", "--dir", folder.directory, *flags, **options)


def refusal(folder, *workloads, **options):
    done = start(folder, *workloads, check=False, **options)
    assert done.returncode == 2, done.stderr
    return done.stderr


def processes_of(*folders):
    return [each for folder in folders for each in folder.read_record().processes.values()]


def any_alive(processes):
    return any(asyncio.run(each.alive()) for each in processes)


def test_workloads_come_back_with_their_sandbox_until_their_folders_are_deleted(folder, tmp_path):
    a, b = folder.workload("a"), folder.workload("b")
    started = start(folder, "a", "team/b")
    assert started.stdout == f"export KUBECONFIG={folder.kubeconfig}\n"
    assert f"Cluster team/b is {folder.directory}/workloads/b/kubeconfig" in started.stderr
    api = Api(folder.kubeconfig)
    assert api.get(CLUSTER, "b", "team")["status"]["initialization"]["controlPlaneInitialized"]
    api.patch(CLUSTER, "a", "default", {"metadata": {"labels": {"tier": "gold"}}})

    assert "is running without c" in refusal(folder, "a", "c")
    assert "has a workload 'b' already, in 'team'" in refusal(folder, "b")
    processes = processes_of(folder, a, b)
    os.kill(b.read_record().processes["etcd"].pid, signal.SIGKILL)
    eventually(lambda: not processes_of(b))
    assert "is running without b" in refusal(folder)
    trimtab("sandbox", "stop", "--dir", folder.directory)
    assert not any_alive(processes)

    shutil.rmtree(b.directory)
    with socket.create_server(("127.0.0.1", a.former_port())):
        start(folder)
    api = Api(folder.kubeconfig)
    [cluster] = api.list(CLUSTER)
    assert cluster["metadata"]["labels"] == {"tier": "gold"}
    assert cluster["spec"]["controlPlaneEndpoint"]["port"] == a.former_port()
    [secret] = api.list("Secret", labelSelector="cluster.x-k8s.io/cluster-name")
    assert secret["type"] == "cluster.x-k8s.io/secret"
    (tmp_path / "copy").write_bytes(base64.b64decode(secret["data"]["value"]))
    workload = Api(tmp_path / "copy")
    workload.apply(
        manifest("Pod", "p", "default", spec={"containers": [{"name": "c", "image": "i"}]})
    )
    eventually(lambda: condition(workload.get("Pod", "p", "default")).get("status") == "True")
    assert api.get("Pod", "p", "default") is None


def test_a_workload_that_fails_to_start_is_named_and_ends_the_rest(folder, tmp_path):
    script = f'case "$PWD" in */b/*) echo "Error: no"; exit 1;; esac; exec {program("etcd")} "$@"'
    (tmp_path / "etcd").write_text(f"#!/bin/sh\n{script}")
    (tmp_path / "etcd").chmod(0o755)

    told = refusal(folder, "a", "b", env=os.environ | {"TRIMTAB_BIN_DIR": str(tmp_path)})

    assert "workload b: the sandbox's etcd exited with 1: Error: no" in told
    assert processes_of(folder, folder.workload("a")) == folder.read_workloads() == []
