import shutil

import pytest

from tests.support.git import git
from trimtab.fetch.contents import SizeLimits
from trimtab.fetch.git.worktree import branch_of, freeze, list_working_tree
from trimtab.fetch.selection import Sparse
from trimtab.problem import ProblemError


@pytest.fixture
def snapshot(client):
    async def take(folder, sparse=(), submodules=False):
        listed = await list_working_tree(
            folder, client.scratch, Sparse(sparse), submodules=submodules
        )
        contents, digest = freeze(listed, client.scratch, client.limits)
        return {path: file.read().decode() for path, file in contents.files.items()}, digest

    return take


def write(folder, files):
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)


def commit(folder, files):
    write(folder, files)
    git(folder, "init", "--quiet", "--initial-branch=feature/x")
    git(folder, "add", "--force", *files)
    git(folder, "commit", "--quiet", "-m", "Add files")


def state_of(folder):
    return {path: path.lstat().st_mtime_ns for path in folder.rglob("*")}


async def test_it_is_what_add_all_would_commit_and_writes_nothing(snapshot, tmp_path):
    commit(tmp_path, {".gitignore": "*.log", "kept.log": "1", "edited": "1", "deleted": "1"})
    write(tmp_path, {"edited": "2", "new/file": "3", "new/noise.log": "4"})
    (tmp_path / "deleted").unlink()
    (tmp_path / "link").symlink_to("edited")
    before = state_of(tmp_path)
    files, _ = await snapshot(tmp_path)
    assert files == {".gitignore": "*.log", "kept.log": "1", "edited": "2", "new/file": "3"}
    assert await branch_of(tmp_path) == "feature/x"
    assert state_of(tmp_path) == before
    assert (await snapshot(tmp_path / "new"))[0] == {"file": "3"}
    assert (await snapshot(tmp_path, sparse=["new"]))[0] == {"new/file": "3"}


async def test_the_digest_changes_exactly_with_the_content(snapshot, tmp_path):
    async def digest():
        return (await snapshot(tmp_path))[1]

    write(tmp_path, {"a": "1"})
    first = await digest()
    commit(tmp_path, {"a": "1"})
    assert (await digest(), len(first)) == (first, 40)
    (tmp_path / "a").write_text("2")
    edited = await digest()
    (tmp_path / "a").chmod(0o755)
    executable = await digest()
    (tmp_path / "a").rename(tmp_path / "b")
    assert len({first, edited, executable, await digest()}) == 4


@pytest.mark.parametrize(
    ("kind", "branch"), [("plain", "local"), ("unborn", "trunk"), ("ignored", None)]
)
async def test_a_folder_without_commits(snapshot, tmp_path, kind, branch):
    folder, files = tmp_path / "app", {".gitignore": "*.key", "a": "1"}
    write(folder, files | {"age.key": "secret"})
    if kind == "unborn":
        git(folder, "init", "--quiet", "--initial-branch=trunk")
    if kind == "ignored":
        commit(tmp_path, {".gitignore": "app/"})
    assert (await snapshot(folder))[0] == files
    assert await branch_of(folder) == (branch or "feature/x")


async def test_a_nested_repository_counts_as_a_submodule(snapshot, tmp_path):
    commit(tmp_path, {"a": "1"})
    commit(tmp_path / "lib", {"b": "2"})
    assert (await snapshot(tmp_path))[0] == {"a": "1"}
    assert (await snapshot(tmp_path, submodules=True))[0] == {"a": "1", "lib/b": "2"}


async def test_a_directory_that_became_a_symlink_is_not_followed(snapshot, tmp_path):
    commit(tmp_path / "repo", {"a": "1", "dir/file": "1"})
    write(tmp_path, {"outside/file": "private"})
    shutil.rmtree(tmp_path / "repo/dir")
    (tmp_path / "repo/dir").symlink_to(tmp_path / "outside")
    assert (await snapshot(tmp_path / "repo"))[0] == {"a": "1"}


async def test_the_repositorys_monitor_is_not_run(snapshot, tmp_path):
    commit(tmp_path, {"a": "1"})
    git(tmp_path, "config", "core.fsmonitor", f"touch {tmp_path}/ran #")
    await snapshot(tmp_path)
    assert not (tmp_path / "ran").exists()


async def test_bad_folders(snapshot, client, tmp_path):
    with pytest.raises(ProblemError, match="working-tree-unreadable"):
        await snapshot(tmp_path / "none")
    write(tmp_path, {"large": "x" * 100})
    client.limits = SizeLimits(max_bytes=50)
    with pytest.raises(ProblemError, match="source-too-large"):
        await snapshot(tmp_path)
