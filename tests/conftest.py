import signal
import uuid

import pytest
from hypothesis import HealthCheck, settings

from tests.support.programs import program
from tests.support.scheduling import SharedScheduling, rank_of
from tests.support.services import Services

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

# A run in the background or under nohup ignores these, and so would the processes that tests start.
signal.signal(signal.SIGINT, signal.default_int_handler)
if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
    signal.signal(signal.SIGHUP, lambda *_: None)


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(items):
    """Those on a node or a Keycloak go first: they are the longest runs that cannot be divided."""
    yield
    items.sort(key=lambda item: rank_of(item.nodeid))


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config, log):
    return SharedScheduling(config, log) if config.getvalue("dist") == "load" else None


@pytest.fixture(scope="session")
def renderers():
    """A command that is offline does not download them."""
    for name in ("kustomize", "helm"):
        program(name)


@pytest.fixture
def services():
    with Services() as server:
        yield server


@pytest.fixture(autouse=True)
def preview_cache(tmp_path_factory, monkeypatch):
    """Previews remember pulls by address, and another test's server may have had the same port."""
    folder = tmp_path_factory.getbasetemp() / f"cache-{uuid.uuid4().hex}"
    monkeypatch.setattr("trimtab.preview.remote.cache_dir", lambda: folder)
    return folder
