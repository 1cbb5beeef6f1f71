"""The scratch repository is damaged, deleted or full while a fetch is under way."""

import os
import shutil

import pytest

from trimtab.fetch.git.remote import Remote


def cut(pattern):
    def damage(repository):
        (path,) = repository.glob(pattern)
        path.chmod(0o600)
        os.truncate(path, path.stat().st_size // 2)

    return damage


def swap_two_blobs(repository):
    """Git finds nothing wrong with an index in which two objects have changed places."""
    (path,) = repository.glob("objects/pack/*.idx")
    index = bytearray(path.read_bytes())
    count = int.from_bytes(index[1028:1032])
    # The hashes of the blobs "1" and "2". Hashes, checksums and offsets are three tables.
    starts = (index.index(bytes.fromhex(each)) for each in ("56a6051ca2", "d8263ee986"))
    a, b = (1032 + count * 24 + (start - 1032) // 20 * 4 for start in starts)
    index[a : a + 4], index[b : b + 4] = index[b : b + 4], index[a : a + 4]
    path.chmod(0o600)
    path.write_bytes(index)


def after(step, damage, monkeypatch):
    real = getattr(Remote, step)

    async def damaging(self, repository, *args, **options):
        answer = await real(self, repository, *args, **options)
        damage(repository)
        return answer

    monkeypatch.setattr(Remote, step, damaging)


@pytest.mark.parametrize(
    ("step", "damage"),
    [
        ("list_refs", shutil.rmtree),
        ("list_refs", lambda repository: os.truncate(repository / "HEAD", 3)),
        ("fetch", shutil.rmtree),
        ("fetch", cut("refs/fetched")),
        ("fetch", cut("objects/pack/*.pack")),
        ("fetch", swap_two_blobs),
    ],
)
async def test_damage_is_not_delivered_nor_blamed_on_the_remote(
    client, repo, monkeypatch, step, damage
):
    repo.commit({"b": "2"})
    after(step, damage, monkeypatch)
    assert (await client.problem(repo.url)).code == "artifact-storage-failed"


async def test_damage_does_not_decide_between_equal_versions(client, repo, monkeypatch, tmp_path):
    # The times of commits that other tests have made are remembered.
    for name in ("1.0.0+z", "1.0.0+a"):
        repo.tag(name, repo.commit({"a": f"{tmp_path} {name}"}))
    damages = iter([cut("objects/pack/*.idx")])
    after("fetch", lambda repository: next(damages, str)(repository), monkeypatch)
    assert (await client.problem(repo.url, semver="1.x")).code == "artifact-storage-failed"


@pytest.mark.parametrize(
    ("stderr", "is_ours"),
    [
        ("fatal: write error: No space left on device\nfatal: early EOF", True),
        ("fatal: sha1 file 'tmp_idx' write error. Out of diskspace", True),
        ("remote: fatal: write error: No space left on device\nfatal: early EOF", False),
    ],
)
async def test_whose_disk_is_full(client, stderr, is_ours):
    problem = (await client.remote("http://127.0.0.1/app")).explain(stderr)
    assert problem.code == ("artifact-storage-failed" if is_ours else "git-remote-unreachable")
