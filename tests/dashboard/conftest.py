"""One control plane and one Chromium for all these tests."""

import pytest

from tests.cluster.conftest import _has_programs, chart_server, git_server, releases, space, web
from tests.support.browser import Ui, chromium, tab_in
from tests.support.cluster import Controller, Sandbox, trimtab

__all__ = ["_has_programs", "chart_server", "git_server", "releases", "space", "web"]


@pytest.fixture(scope="package")
def sandbox(tmp_path_factory):
    return Sandbox(tmp_path_factory.mktemp("sandbox"))


@pytest.fixture(scope="package")
def api(sandbox):
    with sandbox as api:
        trimtab("install", "--crds-only", "--kubeconfig", api.kubeconfig)
        yield api


@pytest.fixture(scope="package")
def controller(api, tmp_path_factory):
    with Controller(api, tmp_path_factory.mktemp("controller"), "--prune-guard") as running:
        yield running


@pytest.fixture(scope="package")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture(scope="package")
def ui(api):
    with Ui(api.kubeconfig) as running:
        yield running


@pytest.fixture
def page(browser):
    with tab_in(browser) as tab:
        yield tab
