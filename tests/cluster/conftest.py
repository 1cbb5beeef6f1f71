"""Tests that take `space` or `api` run on our CRDs, and some again on upstream's."""

import os
from contextlib import ExitStack

import pytest
import yaml

from tests.support.charts import ChartServer
from tests.support.cluster import Controller, Sandbox, trimtab
from tests.support.components import upstream_crds
from tests.support.git import GitServer
from tests.support.programs import program
from tests.support.releases import Releases
from tests.support.rollouts import App
from tests.support.routes import install_route_crds
from tests.support.space import SHARD_LABEL, Space, condition
from tests.support.waiting import eventually

UPSTREAMS = (
    "source-controller",
    "source-watcher",
    "kustomize-controller",
    "helm-controller",
    "notification-controller",
    "argo-rollouts",
)
# Between them, these write every status field of every kind.
ON_UPSTREAM_CRDS = {
    *("test_bucket", "test_charts", "test_git_repository", "test_oci_repository"),
    *("test_crds", "test_delivery", "test_generators", "test_releases"),
    *("test_alerts", "test_receivers", "test_rollouts"),
}
# In CI, only these.
ALWAYS_ON_UPSTREAM_CRDS = {"test_crds", "test_delivery"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "upstream-crds" in item.name and item.path.stem not in ALWAYS_ON_UPSTREAM_CRDS:
            item.add_marker(pytest.mark.long)
    if not os.environ.get("ALL_ON_UPSTREAM_CRDS"):
        items[:] = [
            item
            for item in items
            if "upstream-crds" not in item.name or item.path.stem in ON_UPSTREAM_CRDS
        ]


@pytest.fixture(scope="session", autouse=True)
def _has_programs(renderers):
    for name in ("etcd", "kube-apiserver", "kube-controller-manager"):
        program(name)


@pytest.fixture(scope="session", params=["our-crds", "upstream-crds"])
def api(request, tmp_path_factory):
    files = []
    if request.param == "upstream-crds":
        for folder in UPSTREAMS:
            files += sorted((upstream_crds() / folder).glob("*.yaml"))
    with Sandbox(tmp_path_factory.mktemp("sandbox")) as api:
        for file in files:
            api.apply(yaml.load(file.read_text(), yaml.CSafeLoader), manager="flux")
        if files:
            _await_established(api)
        trimtab("install", "--crds-only", "--kubeconfig", api.kubeconfig)
        api.has_our_crds = not files
        yield api


def _await_established(api):
    eventually(
        lambda: all(
            condition(crd, "Established").get("status") == "True"
            for crd in api.list("CustomResourceDefinition")
        )
    )


@pytest.fixture(scope="session")
def git_server():
    with GitServer() as server:
        yield server


@pytest.fixture(scope="session")
def controller(api, tmp_path_factory):
    """Takes every object that no test has claimed for a controller of its own."""
    directory = tmp_path_factory.mktemp("controller")
    with Controller(api, directory, "--watch-label-selector", f"!{SHARD_LABEL}") as running:
        yield running


@pytest.fixture
def space(api, git_server, controller):
    space = Space(api, git_server, controller)
    known = len(controller.bugs())
    yield space
    space.close()
    assert controller.process.poll() is None, controller.log_file.read_text()[-4000:]
    assert not controller.bugs()[known:]


@pytest.fixture
def own_controller(space, tmp_path):
    """`own_controller(*flags)` starts one for this test's objects alone. Call it first."""
    with ExitStack() as stack:

        def start(*flags, env=None):
            space.labels = {SHARD_LABEL: space.name}
            shard = f"--watch-label-selector={SHARD_LABEL}={space.name}"
            running = Controller(space.api, tmp_path, shard, *flags, env=env)
            space.controller = stack.enter_context(running)
            return running

        yield start
    assert not space.labels or not space.controller.bugs()


@pytest.fixture(scope="session")
def chart_server():
    with ChartServer() as server:
        yield server


@pytest.fixture
def releases(space, chart_server, tmp_path):
    return Releases(space, chart_server, tmp_path)


@pytest.fixture
def web(space):
    """A Rollout called web, to be made."""
    app = App(space)
    yield app
    app.close()


@pytest.fixture(scope="session")
def route_crds(api):
    install_route_crds(api)


@pytest.fixture(scope="session")
def remote(tmp_path_factory):
    """A second control plane."""
    with Sandbox(tmp_path_factory.mktemp("remote")) as api:
        yield api
