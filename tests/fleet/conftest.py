"""One management cluster and three workload clusters for all these tests."""

import pytest

from tests.cluster.conftest import _has_programs, chart_server
from tests.support.cluster import Controller, trimtab
from tests.support.fleet import Fleet, Planes

__all__ = ["_has_programs", "chart_server"]


@pytest.fixture(scope="package")
def planes(tmp_path_factory):
    with Planes(tmp_path_factory.mktemp("fleet"), "a", "b", "c") as planes:
        # The last also serves as a second management cluster.
        for api in (planes.management, planes.workloads["c"]):
            trimtab("install", "--crds-only", "--kubeconfig", api.kubeconfig)
        yield planes


@pytest.fixture(scope="package")
def controller(planes, tmp_path_factory):
    with Controller(planes.management, tmp_path_factory.mktemp("controller")) as running:
        yield running


@pytest.fixture
def fleet(planes, controller, chart_server):
    known = len(controller.bugs())
    yield Fleet(planes.management, planes.workloads, chart_server)
    assert controller.process.poll() is None, controller.log_file.read_text()[-4000:]
    assert not controller.bugs()[known:]
