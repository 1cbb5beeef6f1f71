import re
import shutil
import subprocess
import sys

import pytest

from tests.soak.faults import FAULTS
from tests.support.components import ROOT, unavailable
from tests.support.programs import program


def test_each_fault_once_leaves_the_cluster_equal_to_the_build(renderers):
    if not shutil.which("docker-registry"):
        unavailable("needs Debian's docker-registry")
    for name in ("etcd", "kube-apiserver", "kube-controller-manager"):
        program(name)

    command = [sys.executable, "-m", "tests.soak", "--short", "--seed", "1"]
    with subprocess.Popen(
        command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as soak:
        try:
            output, _ = soak.communicate()
        finally:
            soak.terminate()

    assert soak.returncode == 0, output
    struck = re.findall(r"([a-z-]+) \d+", output.partition("struck:")[2])
    skipped = dict(re.findall(r"^skipped ([a-z-]+): (.*)", output, re.M))
    assert {*struck, *skipped} == set(FAULTS), output
    if skipped:
        pytest.skip(f"all passed but {skipped}")
