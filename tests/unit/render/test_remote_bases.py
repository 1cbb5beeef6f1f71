import pytest

from tests.support.git import GitServer, Handler, LoopbackServer
from tests.support.rendering import config_map, failure, objects, rendered

K = "kustomization.yaml"


@pytest.fixture
def server():
    with GitServer() as running:
        yield running


def base(server, kustomization="resources: [a.yaml]"):
    repo = server.create("org/base.git")
    repo.commit({f"app/{K}": kustomization, "app/a.yaml": config_map("a")})
    return repo, {K: f"resources:\n- {repo.url}//app?ref=main"}


async def test_a_remote_base_is_fetched_every_time(server):
    repo, files = base(server)
    first = await rendered(files)
    repo.commit({"app/a.yaml": config_map("a", "a: changed")})
    second = await rendered(files, previous=first)
    assert [each.objects()[0]["data"]["a"] for each in (first, second)] == ["b", "changed"]


async def test_a_remote_file():
    class Manifest(Handler):
        def do_GET(self):
            self.reply(200, config_map("a").encode())

    with LoopbackServer(Manifest) as web:
        assert set(await objects({K: f"resources: ['{web.url}/a.yaml']"})) == {"a"}


async def test_when_they_are_not_allowed_nothing_is_asked(server):
    _, files = base(server)
    patch = {K: f"patches:\n- path: {server.url}/patch.yaml"}
    for each in (files, patch):
        problem = await failure(each, allow_remote_bases=False)
        assert (problem.code, problem.location) == ("remote-base-refused", f"{K}:2")
    assert server.requests == []


async def test_a_failed_fetch_names_the_line_but_not_the_password(server):
    _, files = base(server)
    files[K] = files[K].replace("://", "://me:hunter2@").replace("=main", "=absent")
    problem = await failure(files)
    assert (problem.code, problem.location) == ("remote-base-failed", f"{K}:2")
    assert "couldn't find remote ref absent" in problem.message
    assert "hunter2" not in str(problem)


async def test_a_remote_base_cannot_clone_a_local_repository(server):
    local = server.create("local")
    local.commit({K: "resources: []"})
    _, files = base(server, f"resources: ['file://{local.path}']")
    assert "transport 'file' not allowed" in (await failure(files)).message
