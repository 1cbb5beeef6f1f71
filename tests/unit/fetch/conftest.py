import pytest

from tests.support.git import GitServer
from trimtab.api.sources import GitRef
from trimtab.fetch.contents import SizeLimits
from trimtab.fetch.git.address import Address
from trimtab.fetch.git.checkout import open_session
from trimtab.fetch.git.remote import Remote
from trimtab.fetch.proxy import Proxy
from trimtab.fetch.selection import Sparse
from trimtab.problem import ProblemError


class Client:
    """Drives `fetch` as the controller does."""

    def __init__(self, scratch):
        self.scratch = scratch
        self.limits = SizeLimits()

    @staticmethod
    def data(secret):
        return {k: v.encode() if isinstance(v, str) else v for k, v in (secret or {}).items()}

    async def remote(self, url, secret=None, proxy=None):
        proxy = Proxy.from_secret(self.data(proxy)) if proxy else None
        return await Remote.with_secret(Address.parse(url), self.data(secret), proxy)

    async def checkout(self, url, secret=None, *, proxy=None, sparse=(), submodules=False, **ref):
        remote = url if isinstance(url, Remote) else await self.remote(url, secret, proxy)
        async with open_session(remote, self.scratch, self.limits) as session:
            target = await session.resolve(GitRef(**(ref or {"branch": "main"})))
            return await session.checkout(target, Sparse(sparse), submodules=submodules)

    async def files(self, *args, **options):
        contents = (await self.checkout(*args, **options)).contents
        return {path: file.read().decode() for path, file in contents.files.items()}

    async def problem(self, *args, **options):
        with pytest.raises(ProblemError) as caught:
            await self.checkout(*args, **options)
        return caught.value.problem


@pytest.fixture
def client(tmp_path_factory):
    client = Client(tmp_path_factory.mktemp("scratch"))
    yield client
    assert list(client.scratch.iterdir()) == []


@pytest.fixture
def server():
    with GitServer() as server:
        yield server


@pytest.fixture
def repo(server):
    repo = server.create("app.git")
    repo.commit({"a": "1"})
    return repo
