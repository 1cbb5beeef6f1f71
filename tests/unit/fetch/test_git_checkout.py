import random
import socket

import pytest

from tests.support.git import Executable, GitServer, Submodule, Symlink, git
from trimtab.api.sources import GitRef
from trimtab.fetch.contents import SizeLimits
from trimtab.fetch.git.checkout import open_session


@pytest.fixture(params=["v2", "v0"])
def any_server(request):
    with GitServer(protocol_v2=request.param == "v2") as server:
        yield server


async def test_each_kind_of_reference_gives_upstreams_revision(client, any_server):
    repo = any_server.create("app")
    old, tagged, tip = (repo.commit({"a": name}) for name in ("old", "tagged", "tip"))
    master = repo.commit({"a": "master"}, branch="master")
    pull = repo.commit({"a": "pull"}, branch="gone")
    repo.set_ref("refs/pull/1/head", pull)
    repo.set_ref("refs/heads/gone", None)
    repo.tag("v1.0.0", tagged)
    repo.tag("v1.1.0", tip, message="annotated")
    repo.tag("v1.2.0-rc.1", master)
    repo.tag("v1.9", master)
    cases = [
        ({"branch": ""}, f"master@sha1:{master}", "master"),
        ({"branch": "main"}, f"main@sha1:{tip}", "tip"),
        ({"tag": "v1.0.0", "semver": "*"}, f"v1.0.0@sha1:{tagged}", "tagged"),
        ({"tag": "v1.1.0"}, f"v1.1.0@sha1:{tip}", "tip"),
        ({"semver": "1.x", "branch": "master"}, f"v1.1.0@sha1:{tip}", "tip"),
        ({"semver": ">=1.0.0-0"}, f"v1.2.0-rc.1@sha1:{master}", "master"),
        ({"name": "refs/pull/1/head", "tag": "v1.0.0"}, f"refs/pull/1/head@sha1:{pull}", "pull"),
        ({"name": "refs/tags/v1.1.0"}, f"refs/tags/v1.1.0@sha1:{tip}", "tip"),
        ({"name": "refs/tags/v1.1.0^{}"}, f"refs/tags/v1.1.0^{{}}@sha1:{tip}", "tip"),
        ({"commit": old.upper()}, f"sha1:{old}", "old"),
        ({"commit": old, "branch": "main"}, f"main@sha1:{old}", "old"),
    ]
    # The old protocol differs in how it lists a peeled tag, and in what it gives out by hash.
    for ref, revision, content in cases if any_server.protocol_v2 else cases[-3:]:
        checkout = await client.checkout(repo.url, **ref)
        assert (checkout.revision, checkout.contents.files["a"].read()) == (
            revision,
            content.encode(),
        )
    for ref in ({"commit": master, "branch": "main"}, {"commit": "1" * 40}):
        assert (await client.problem(repo.url, **ref)).code == "git-commit-missing"


async def test_equal_versions_rank_by_commit_time_and_polls_download_nothing(client, server, repo):
    repo.tag("1.0.0+z")
    newer = repo.commit({"a": "2"})
    repo.tag("1.0.0+a")
    assert (await client.checkout(repo.url, semver="1.x")).revision == f"1.0.0+a@sha1:{newer}"
    server.requests.clear()
    async with open_session(await client.remote(repo.url), client.scratch, client.limits) as poll:
        assert (await poll.resolve(GitRef(semver="1.x"))).commit == newer
    assert [request.method for request in server.requests] == ["GET", "POST"]


@pytest.mark.parametrize(
    ("ref", "code", "hint"),
    [
        ({"branch": ""}, "git-branch-missing", "are: dev, main; its default is 'main'"),
        ({"branch": "mian"}, "git-branch-missing", "are: main, dev;"),
        ({"branch": "--upload-pack=x"}, "git-branch-missing", "main"),
        ({"tag": "1.0.0"}, "git-tag-missing", "tags are: v1.0.0"),
        ({"name": "main"}, "git-ref-missing", "refs/heads/main"),
        ({"semver": "2.x"}, "git-semver-unmatched", "tags are: v1.0.0"),
        ({"semver": "latest"}, "semver-range-invalid", "'latest'"),
        ({"commit": "abc1234"}, "git-commit-invalid", "'abc1234'"),
    ],
)
async def test_a_missing_reference_shows_what_exists(client, repo, ref, code, hint):
    repo.commit({"a": "2"}, branch="dev")
    repo.tag("v1.0.0")
    problem = await client.problem(repo.url, **ref)
    assert problem.code == code
    assert hint in problem.message


async def test_unusable_remotes(client, server, repo):
    assert (await client.problem(server.create("empty").url)).code == "git-repository-empty"
    assert (await client.problem(f"{server.url}/none")).code == "git-repository-missing"
    assert (await client.problem("http://127.0.0.1:1/tls")).code == "git-remote-unreachable"
    server.outage = 503
    assert (await client.problem(repo.url)).code == "git-remote-unreachable"
    server.outage = 200
    assert (await client.problem(repo.url)).code == "git-repository-empty"


async def test_a_silent_remote_times_out(client):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        remote = await client.remote(f"http://127.0.0.1:{silent.getsockname()[1]}/app")
        remote.seconds = 0.2
        assert (await client.problem(remote)).code == "git-fetch-timeout"


async def test_files_are_the_blobs_whatever_the_attributes_say(client, repo):
    files = {
        ".gitattributes": "* text eol=crlf ident export-subst\nhidden export-ignore\n",
        "hidden": "$Id$ $Format:%H$\n",
        "dos é": "a\r\nb\n",
        "empty": "",
    }
    repo.commit(files | {"run": Executable("1"), "links/a": Symlink("../a")}, message="Hi\n\nBody")
    checkout = await client.checkout(repo.url)
    contents = checkout.contents
    assert await client.files(repo.url) == files | {"a": "1", "run": "1"}
    assert [path for path, file in contents.files.items() if file.executable] == ["run"]
    assert (contents.directories, checkout.subject) == ({"links"}, "Hi")


async def test_sparse_checkout(client, repo):
    repo.commit({"app/a": "1", "apps/b": "2", "infra/c": "3"})
    assert await client.files(repo.url, sparse=["./app/"]) == {"app/a": "1"}
    assert await client.files(repo.url, sparse=["app"]) == {"app/a": "1", "apps/b": "2"}
    problem = await client.problem(repo.url, sparse=["app", "inf"])
    assert problem.code == "git-sparse-path-missing"
    assert "app, apps, infra" in problem.message


def link(path, url, commit):
    return {
        ".gitmodules": f'[submodule "a.b"]\npath = {path}\nurl = {url}\n',
        path: Submodule(commit),
    }


async def test_submodules_nest_and_stay_at_their_commit(client, any_server):
    top, middle, leaf = (any_server.create(f"org/{name}") for name in ("top", "middle", "leaf"))
    pinned = leaf.commit({"x/file": "pinned", "y": "1"})
    leaf.commit({"x/file": "later"})
    top.commit(link("lib/middle", "../middle", middle.commit(link("leaf", leaf.url, pinned))))
    any_server.basic = ("me", "hunter2")
    secret = {"username": "me", "password": "hunter2"}
    files = await client.files(top.url, secret, submodules=True, sparse=["lib/middle/leaf/x"])
    assert files == {"lib/middle/leaf/x/file": "pinned"}
    assert (await client.checkout(top.url, secret)).contents.directories == {"lib", "lib/middle"}


async def test_submodules_below_the_tenth_level_are_left_out(client, repo):
    commit = repo.commit({"a": "1"})
    for _ in range(11):
        commit = repo.commit(link("s", repo.url, commit))
    files = await client.files(repo.url, submodules=True)
    assert {path for path in files if path.endswith("a")} == {"s/" * n + "a" for n in range(11)}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
async def test_gitmodules_is_read_however_it_was_saved(client, repo, encoding):
    files = link("lib", repo.url, repo.commit({"b": "2"}))
    text = files[".gitmodules"].replace("\n", "\r\n")
    repo.commit(files | {".gitmodules": text.encode(encoding)})
    checkout = await client.checkout(repo.url, submodules=True)
    assert checkout.contents.files["lib/b"].read() == b"2"


async def test_a_broken_gitmodules_fails_rather_than_leave_files_out(client, repo):
    files = link("lib", repo.url, repo.commit({"b": "2"}))
    repo.commit(files | {".gitmodules": f"# a\n<<<<<<< HEAD\n{files['.gitmodules']}"})
    problem = await client.problem(repo.url, submodules=True)
    assert (problem.code, problem.location) == ("git-content-invalid", ".gitmodules:2")
    repo.commit({".gitmodules": None})
    assert await client.files(repo.url, submodules=True) == {"a": "1", "b": "2"}


async def test_a_submodule_on_another_host_gets_no_credentials(client, server, repo):
    server.bearer = "token-1234"
    with GitServer() as other:
        library = other.create("library")
        repo.commit(link("lib", library.url, library.commit({"b": "2"})))
        files = await client.files(repo.url, {"bearerToken": "token-1234"}, submodules=True)
    assert files["lib/b"] == "2"
    assert {request.authorization for request in other.requests} == {None}


@pytest.mark.parametrize(
    ("url", "code"),
    [
        ("{path}", "git-url-invalid"),
        ("file://{path}", "git-url-invalid"),
        ("../none", "git-repository-missing"),
        ("git@127.0.0.1:org/lib", "git-credentials-invalid"),
    ],
)
async def test_a_bad_submodule_is_named(client, repo, url, code):
    repo.commit(link("lib", url.format(path=repo.path), repo.commit({})))
    problem = await client.problem(repo.url, submodules=True)
    assert (problem.code, problem.file) == (code, ".gitmodules")
    assert problem.message.startswith("submodule 'lib'")


@pytest.mark.parametrize(
    ("files", "code", "stage"),
    [
        ({"noise": random.Random(0).randbytes(400_000)}, "source-too-large", "the download"),
        ({"zeros": bytes(400_000)}, "source-too-large", "the content"),
        ({str(n): "" for n in range(30)}, "source-too-many-files", "the content"),
    ],
    ids=["download", "unpacked", "count"],
)
async def test_an_oversized_repository_is_stopped(client, repo, files, code, stage):
    client.limits = SizeLimits(max_bytes=100_000, max_files=20)
    repo.commit(files)
    problem = await client.problem(repo.url)
    assert problem.code == code
    assert problem.message.startswith(stage)


async def test_history_is_not_downloaded(client, repo):
    client.limits = SizeLimits(max_bytes=100_000)
    repo.commit({"noise": random.Random(0).randbytes(400_000)})
    tip = repo.commit({"noise": None})
    for ref in ({"branch": "main"}, {"commit": tip}, {"commit": tip, "branch": "main"}):
        assert await client.files(repo.url, **ref) == {"a": "1"}


async def test_a_path_that_leaves_the_tree_is_refused(client, repo):
    entry = f"040000 tree {git(repo.path, 'rev-parse', 'main^{tree}')}\t..\n"
    tree = git(repo.path, "mktree", stdin=entry.encode())
    repo.set_ref("refs/heads/main", git(repo.path, "commit-tree", "-m", "up", tree))
    assert (await client.problem(repo.url)).code == "git-content-invalid"


async def test_the_users_configuration_is_not_read(client, repo, tmp_path, monkeypatch):
    (tmp_path / ".gitconfig").write_text('[url "http://127.0.0.1:1/"]\ninsteadOf = http://\n')
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / ".gitconfig"))
    assert await client.files(repo.url) == {"a": "1"}
