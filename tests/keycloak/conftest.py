"""One Keycloak for all these tests, and a control plane that has its CRDs."""

import pytest

from tests.cluster.conftest import _has_programs, git_server, own_controller, space
from tests.support.cluster import Controller, Sandbox, trimtab
from tests.support.identity import Identity, turn_on
from tests.support.keycloak import Keycloak
from tests.support.slapd import running_slapd
from tests.support.space import SHARD_LABEL

__all__ = ["_has_programs", "git_server", "own_controller", "space"]


def pytest_collection_modifyitems(items):
    """Whichever comes first waits for Keycloak's download and its first start."""
    for item in items:
        if item.nodeid.startswith("tests/keycloak/"):
            item.add_marker(pytest.mark.timeout(800))


@pytest.fixture(scope="package")
def starting_keycloak(tmp_path_factory):
    with Keycloak(tmp_path_factory.mktemp("keycloak")) as server:
        yield server


@pytest.fixture(scope="package")
def api(starting_keycloak, tmp_path_factory):
    with Sandbox(tmp_path_factory.mktemp("sandbox")) as api:
        trimtab("install", "--crds-only", "--kubeconfig", api.kubeconfig)
        api.has_our_crds = True
        yield api


@pytest.fixture(scope="package")
def controller(api, tmp_path_factory):
    directory = tmp_path_factory.mktemp("controller")
    with Controller(api, directory, "--watch-label-selector", f"!{SHARD_LABEL}") as running:
        turn_on(api)
        yield running


@pytest.fixture(scope="package")
def keycloak(starting_keycloak, controller):
    return starting_keycloak.ready()


@pytest.fixture(scope="package")
def ldap(tmp_path_factory):
    with running_slapd(tmp_path_factory.mktemp("slapd")) as url:
        yield url


@pytest.fixture
def identity(space, keycloak):
    """With the namespaced kinds."""
    made = Identity(space, keycloak)
    yield made
    made.close()


@pytest.fixture
def cluster_identity(space, keycloak):
    made = Identity(space, keycloak, namespaced=False)
    yield made
    made.close()
