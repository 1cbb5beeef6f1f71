import asyncio
import gc
import gzip
import hashlib
import io
import os
import shutil
import tarfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.support.git import Handler, LoopbackServer
from trimtab.api.sources import Artifact
from trimtab.fetch.archive import read_archive, write_archive
from trimtab.fetch.cache_folder import expired
from trimtab.fetch.contents import Contents, File, Pack, SizeLimits
from trimtab.fetch.store import OPEN_TREES, ArtifactStore
from trimtab.formats import tar
from trimtab.problem import ProblemError

PATH = "gitrepository/default/app/1.tar.gz"
ADDRESS = "127.0.0.1:1"


def contents_of(files):
    contents = Contents()
    for path, data in files.items():
        contents.add_file(path, File(len(data), path.endswith(".sh"), lambda data=data: data))
    return contents


def tar_of(*members):
    """Each member is (name, content) or (name, content, type)."""
    raw = io.BytesIO()
    with tarfile.open(fileobj=raw, mode="w") as archive:
        for name, data, *kind in members:
            header = tarfile.TarInfo(name)
            header.size, header.type = len(data), kind[0] if kind else tarfile.REGTYPE
            archive.addfile(header, io.BytesIO(data))
    return raw.getvalue()


@pytest.fixture
def store(tmp_path):
    return ArtifactStore(tmp_path / "cache", ADDRESS, SizeLimits(max_bytes=100_000, max_files=50))


@pytest.fixture
def publish():
    """Serves an archive as another controller would."""

    class Archives(Handler):
        def do_GET(self):
            serve.requests += 1
            self.reply(*((200, archives[self.path]) if self.path in archives else (404,)))

    def serve(archive, algorithm="sha256"):
        archives[f"/{PATH}"] = archive
        digest = f"{algorithm}:{hashlib.new(algorithm, archive).hexdigest()}"
        return Artifact(path=PATH, url=f"{server.url}/{PATH}", digest=digest)

    archives, serve.requests = {}, 0
    with LoopbackServer(Archives) as server:
        yield serve


async def code_of(awaitable):
    with pytest.raises(ProblemError) as caught:
        await awaitable
    return caught.value.problem.code


async def test_archive_has_upstreams_modes_and_no_owner_or_time(store):
    artifact = await store.put(PATH, "r", contents_of({"b/run.sh": b"x", "b.yaml": b"y"}))
    with tarfile.open(store.file_for(f"/{PATH}")) as archive:
        members = archive.getmembers()
    assert [(each.name, each.mode) for each in members] == [
        (".", 0o750),
        ("b", 0o750),
        ("b/run.sh", 0o700),
        ("b.yaml", 0o600),
    ]
    assert {(each.uid, each.gid, each.uname, each.mtime) for each in members} == {(0, 0, "", 0)}
    raw = store.file_for(PATH).read_bytes()
    assert artifact.digest == f"sha256:{hashlib.sha256(raw).hexdigest()}"
    assert (artifact.size, artifact.url) == (len(raw), f"http://{ADDRESS}/{PATH}")


names = st.text("ab é\udcff-", min_size=1, max_size=120)


@settings(max_examples=30)
@given(st.dictionaries(st.tuples(names, names).map("/".join), st.binary(), max_size=6))
def test_archives_round_trip_whatever_the_order(tmp_path_factory, files):
    forward, backward = io.BytesIO(), io.BytesIO()
    write_archive(contents_of(files), forward)
    write_archive(contents_of(dict(reversed(files.items()))), backward)
    assert forward.getvalue() == backward.getvalue()
    forward.seek(0)
    tree = read_archive(forward, Pack(tmp_path_factory.getbasetemp()), "it", SizeLimits()).tree
    assert {path: tree.read(path) for path in tree.digests} == files


async def test_a_tree_outlives_the_cache_folder_and_its_place_in_memory(store):
    first = await store.put(PATH, "r", contents_of({"a": b"first"}))
    tree = await store.tree(first)
    for number in range(OPEN_TREES):
        await store.tree(await store.put(PATH, "r", contents_of({"a": b"%d" % number})))
    shutil.rmtree(store.root)
    assert tree.read("a") == b"first"
    assert await code_of(store.tree(first)) == "artifact-unavailable"


@pytest.mark.parametrize("damage", [os.unlink, lambda file: file.write_bytes(b"junk")])
async def test_a_lost_archive_is_reported_and_heals(store, damage):
    missing, stored = [], []
    artifact = await store.put(PATH, "r", contents_of({"a": b"1"}))
    store.on_missing.append(missing.append)
    store.on_stored.append(stored.append)
    damage(store.file_for(PATH))
    assert not await store.holds(artifact)
    assert await code_of(store.tree(artifact)) == "artifact-unavailable"
    await store.put(PATH, "r", contents_of({"a": b"1"}))
    assert (missing, stored) == ([PATH], [artifact.digest])
    assert (await store.tree(artifact)).read("a") == b"1"


async def test_archives_are_found_after_a_restart_at_another_address(store):
    artifact = await store.put(PATH, "r", contents_of({"a": b"1"}))
    assert (await ArtifactStore(store.root, "127.0.0.1:2").tree(artifact)).read("a") == b"1"


@pytest.mark.parametrize("algorithm", ["sha256", "sha384", "sha512"])
async def test_many_readers_share_one_download(store, publish, algorithm):
    raw = tar_of(("./a/b", b"1"), ("link", b"", tarfile.SYMTYPE), ("empty", b"", tarfile.DIRTYPE))
    artifact = publish(gzip.compress(raw), algorithm)
    impatient = asyncio.create_task(store.tree(artifact))
    await asyncio.sleep(0)
    impatient.cancel()
    trees = await asyncio.gather(*(store.tree(artifact) for _ in range(200)))
    assert publish.requests == 1
    assert all(tree is trees[0] for tree in trees)
    assert (trees[0].listdir(""), trees[0].read("a/b")) == (["a", "empty"], b"1")


TWO_FILES = tar_of(("a", b"1"), ("b", b"2"))
BAD_ARCHIVES = {
    "not gzip": (b"<html>", "artifact-invalid"),
    "not tar": (gzip.compress(b"x" * 600), "artifact-invalid"),
    "cut short": (gzip.compress(TWO_FILES)[:-12], "artifact-invalid"),
    "damaged header": (gzip.compress(TWO_FILES[:1024] + b"x" * 2048), "artifact-invalid"),
    "escapes": (gzip.compress(tar_of(("a/../../b", b""))), "artifact-invalid"),
    "absolute": (gzip.compress(tar_of(("/b", b""))), "artifact-invalid"),
    "file and folder": (gzip.compress(tar_of(("a", b""), ("a/b", b""))), "artifact-invalid"),
    "huge header": (gzip.compress(tar_of(("a" * 2_000_000, b""))), "artifact-invalid"),
    "inflates": (gzip.compress(tar_of(("a", bytes(200_000)))), "source-too-large"),
    "endless padding": (gzip.compress(TWO_FILES + bytes(2_000_000)), "source-too-large"),
    "large download": (bytes(200_000), "source-too-large"),
    "many files": (
        gzip.compress(tar_of(*((str(n), b"") for n in range(60)))),
        "source-too-many-files",
    ),
}


@pytest.mark.parametrize("case", BAD_ARCHIVES)
async def test_bad_archives_are_refused(store, publish, case):
    archive, code = BAD_ARCHIVES[case]
    assert await code_of(store.tree(publish(archive))) == code


def test_a_small_archive_cannot_fill_the_memory_with_paths_or_headers(tmp_path):
    deep = gzip.compress(tar_of(*((f"{n}/" + "a/" * 2000 + "f", b"") for n in range(20))))
    with pytest.raises(ProblemError, match=r"paths.*source-too-many-files"):
        read_archive(io.BytesIO(deep), Pack(tmp_path), "it", SizeLimits())

    chained = tar_of(*[("long", bytes(600_000), tarfile.GNUTYPE_LONGNAME)] * 2, ("a", b""))
    with pytest.raises(tarfile.ReadError, match="oversized header"):
        list(tar.entries(io.BytesIO(chained)))

    shared = tarfile.TarInfo.create_pax_global_header({"comment": "copied into every entry"})
    _, (last, _) = tar.entries(io.BytesIO(shared + TWO_FILES))
    assert (last.name, last.pax_headers) == ("b", {})


async def test_bad_announcements_are_refused(store, publish):
    good = publish(gzip.compress(TWO_FILES))
    for change, code in [
        ({"digest": "sha256:" + "0" * 64}, "artifact-digest-mismatch"),
        ({"digest": "md5:00"}, "artifact-digest-unsupported"),
        ({"digest": ""}, "artifact-digest-unsupported"),
        ({"url": good.url + "x"}, "artifact-download-failed"),
        ({"url": "http://127.0.0.1:2/a"}, "artifact-download-failed"),
        ({"url": "file:///a"}, "artifact-download-failed"),
        ({"url": "http://["}, "artifact-download-failed"),
    ]:
        assert await code_of(store.tree(replace(good, **change))) == code


@pytest.mark.parametrize(
    "path", ["/", "/gitrepository/default/app", "/../cache/a/b", "/.scratch/a/b/c", "/a/b/c/\0"]
)
async def test_only_archives_are_served(store, path):
    await store.put(PATH, "r", Contents())
    assert store.file_for(path) is None


async def test_an_unwritable_cache_is_a_problem(tmp_path):
    (tmp_path / "file").touch()
    store = ArtifactStore(tmp_path / "file", ADDRESS)
    assert await code_of(store.put(PATH, "r", Contents())) == "artifact-storage-failed"


@pytest.mark.parametrize(
    ("ages", "deleted"),
    [
        ({"current": 999}, []),
        ({"current": 1, "a": 5}, []),
        ({"current": 1, "a": 61}, ["a"]),
        ({"current": 1, "a": 9, "b": 5, "c": 7}, ["c", "a"]),
    ],
)
def test_retention(ages, deleted):
    assert expired(ages, "current") == deleted


async def test_a_file_is_kept_byte_for_byte_and_under_a_lasting_name(store):
    missed = []
    store.on_missing.append(missed.append)
    artifact = await store.put_file(PATH, "1", io.BytesIO(b"entries: {}"))
    async with store.open(artifact) as file:
        assert file.read() == b"entries: {}"
    link = store.link("index.yaml", artifact).removeprefix(f"http://{ADDRESS}")
    store.file_for(link).write_bytes(b"damaged")
    with pytest.raises(ProblemError, match="artifact-unavailable"):
        async with store.open(artifact):
            pass
    assert missed == [PATH]


async def test_another_controllers_file_is_checked_before_it_is_opened(store, publish):
    artifact = publish(b"entries: {}", "sha512")
    async with store.open(artifact) as file:
        assert file.read() == b"entries: {}"
    publish(b"changed")
    with pytest.raises(ProblemError, match="artifact-digest-mismatch"):
        async with store.open(artifact):
            pass


async def test_a_kept_file_is_not_trusted_to_be_small_or_well_named(store):
    bomb = io.BytesIO(gzip.compress(tar_of(("a", bytes(200_000)))))
    with pytest.raises(ProblemError, match="source-too-large"):
        await store.tree(await store.put_file(PATH, "1", bomb))
    with pytest.raises(ProblemError, match="artifact-name-invalid"):
        await store.put_file("helmchart/default/app/../other/a.tgz", "1", bomb)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_pack_on_a_full_disk_fails_once_and_not_again_when_it_is_dropped(tmp_path, monkeypatch):
    def on_full_disk(buffering=-1, **_):
        return open("/dev/full", "r+b", buffering)

    monkeypatch.setattr("tempfile.TemporaryFile", on_full_disk)
    unraisable = []
    monkeypatch.setattr("sys.unraisablehook", unraisable.append)
    pack = Pack(tmp_path)

    with pytest.raises(OSError, match="No space left"):
        pack.add([b"a few bytes"])
    del pack
    gc.collect()

    assert [each.exc_value for each in unraisable] == []


async def test_a_draft_that_is_damaged_does_not_pass_for_the_archive(store):
    class Spoiling(io.BytesIO):
        def read(self, size):
            if not (data := super().read(size)):
                with next(store.scratch().glob("*/archive")).open("r+b") as draft:
                    draft.write(b"junk")
            return data

    content = bytes(100_000)
    artifact = await store.put_file(PATH, "r", Spoiling(content))
    assert artifact.digest == f"sha256:{hashlib.sha256(content).hexdigest()}"
    assert not await store.holds(artifact)
    assert await code_of(store.tree(artifact)) == "artifact-unavailable"


@pytest.mark.parametrize("size", [100_000, 3_000_000], ids=["in memory", "on disk"])
async def test_what_was_opened_is_beyond_the_reach_of_damage(store, size):
    content = os.urandom(size)
    artifact = await store.put_file(PATH, "r", io.BytesIO(content))
    async with store.open(artifact) as file:
        for each in filter(os.path.isfile, store.root.rglob("*")):
            os.truncate(each, 10)
        assert file.read() == content
    assert not await store.holds(artifact)


async def test_under_lockdown_an_archive_is_held_only_for_its_namespace(tmp_path):
    store = ArtifactStore(tmp_path, ADDRESS, tenants_apart=True)
    artifact = await store.put(PATH, "r", Contents())
    assert [await store.holds_for(artifact, each) for each in ("default", "other")] == [True, False]
