import asyncio
import hashlib
import io
import os
import pty
import shutil
import subprocess
import sys
import tarfile
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.waiting import eventually_async
from trimtab.problem import ProblemError
from trimtab.tools import binaries, pins, process
from trimtab.tools.paths import cache_dir

PROGRAM = b"#!/bin/sh\necho hello\n"


class Mirror(ThreadingHTTPServer):
    """A conda channel with one package. An answer stops halfway while `flow` is clear."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        buffer = io.BytesIO()
        with tarfile.open(fileobj=buffer, mode="w:bz2") as archive:
            for name in ("bin/one", "bin/two", "bin/unwanted"):
                entry = tarfile.TarInfo(name)
                entry.size = len(PROGRAM)
                archive.addfile(entry, io.BytesIO(PROGRAM))
        self.body = buffer.getvalue()
        digest = hashlib.sha256(self.body).hexdigest()
        self.package = pins.Package(
            *("demo", "1.0", "0", digest, len(self.body), ("one", "two")),
            suffix=".tar.bz2",
            platform=binaries.current_platform(),
        )
        self.address = f"127.0.0.1:{self.server_port}"
        self.requests, self.statuses, self.flow = [], [], threading.Event()
        self.flow.set()

    def handle_error(self, *_):
        """Clients are killed on purpose."""

    def first_run(self, **options):
        script = (
            "import asyncio; from trimtab.tools import binaries, pins; from trimtab.tools.pins"
            f" import Package; pins.PACKAGES = [{self.package!r}];"
            "print(asyncio.run(binaries.ensure('one')))"
        )
        return subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, **options)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        mirror = self.server
        mirror.requests.append(self.path)
        self.send_response(mirror.statuses.pop(0) if mirror.statuses else 200)
        self.send_header("Content-Length", str(len(mirror.body)))
        self.end_headers()
        self.wfile.write(mirror.body[:10])
        mirror.flow.wait()
        self.wfile.write(mirror.body[10:])

    def log_message(self, *_):
        """Tests read stderr."""


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    for name in process.inherited([*process.PROXY_AND_CA, "TRIMTAB_*"]):
        monkeypatch.delenv(name)
    with Mirror() as server:
        monkeypatch.setattr(pins, "PACKAGES", [server.package])
        monkeypatch.setattr(binaries, "settings", binaries.Settings())
        monkeypatch.setenv("TRIMTAB_CACHE_DIR", str(tmp_path / "cache"))
        monkeypatch.setenv("TRIMTAB_CONDA_MIRROR", f"http://{server.address}/channel/")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.flow.set()
        server.shutdown()


def cached_files():
    return sorted(p.name for p in cache_dir().rglob("*") if p.is_file() and p.name != ".lock")


async def problem_of(*names):
    with pytest.raises(ProblemError) as caught:
        await binaries.ensure_all(names)
    return caught.value.problem


async def test_first_use_downloads_once(mirror, capsys):
    paths = await asyncio.gather(*map(binaries.ensure, ["one", "two", "one"]))
    binaries.settings.offline = True

    assert await binaries.ensure("two") == paths[1]
    assert subprocess.check_output(paths[0]) == b"hello\n"
    assert mirror.requests == [f"/channel/{mirror.package.platform}/demo-1.0-0.tar.bz2"]
    assert cached_files() == ["one", "two"]
    assert capsys.readouterr() == ("", "Downloading demo 1.0 (0 MB)\n")


async def test_the_announcement_can_be_redirected(mirror, capsys):
    lines = []
    binaries.settings.announce = lines.append
    await binaries.ensure("one")
    assert (len(lines), capsys.readouterr().err) == (1, "")


def test_a_terminal_gets_a_bar(mirror):
    ours, theirs = pty.openpty()
    with mirror.first_run(stderr=theirs, env={**os.environ, "TERM": "xterm"}) as run:
        assert run.wait() == 0
    shown = os.read(ours, 1 << 16)
    os.close(ours)
    os.close(theirs)
    assert b"Downloading demo 1.0" in shown
    assert f"/{mirror.package.size} bytes".encode() in shown


def test_two_first_runs_share_one_download(mirror):
    with mirror.first_run() as first, mirror.first_run() as second:
        assert first.stdout.read() == second.stdout.read() != b""
    assert len(mirror.requests) == 1


async def test_a_killed_download_leaves_nothing_in_the_way(mirror):
    mirror.flow.clear()
    with mirror.first_run() as run:
        try:
            await eventually_async(cached_files)
        finally:
            run.kill()
    assert "one" not in cached_files()
    mirror.flow.set()

    assert (await binaries.ensure("one")).read_bytes() == PROGRAM
    assert cached_files() == ["one", "two"]


async def test_cancelling_one_caller_does_not_fail_another(mirror):
    mirror.flow.clear()
    first = asyncio.create_task(binaries.ensure("one"))
    await eventually_async(cached_files)
    second = asyncio.create_task(binaries.ensure("one"))
    first.cancel()
    mirror.flow.set()
    assert (await second).read_bytes() == PROGRAM


async def test_the_cache_may_be_deleted_during_and_after_a_download(mirror):
    mirror.flow.clear()
    task = asyncio.create_task(binaries.ensure("one"))
    await eventually_async(cached_files)
    shutil.rmtree(cache_dir())
    mirror.flow.set()
    assert (await task).exists()
    shutil.rmtree(cache_dir())
    assert (await binaries.ensure("one")).exists()


@pytest.mark.parametrize("tamper", [lambda body: body[:-1], lambda body: body + b"more"])
async def test_other_bytes_are_refused(mirror, tamper):
    mirror.body = tamper(mirror.body)
    assert (await problem_of("one")).code == "download-checksum-mismatch"
    assert cached_files() == []


async def test_a_passing_failure_is_retried(mirror):
    mirror.statuses = [503]
    assert (await binaries.ensure("one")).exists()


async def test_a_refusal_is_named_without_the_mirrors_password(mirror, monkeypatch):
    monkeypatch.setenv("TRIMTAB_CONDA_MIRROR", f"http://me:hunter2@{mirror.address}")
    mirror.statuses = [404]
    problem = await problem_of("one")
    assert (problem.code, len(mirror.requests)) == ("download-failed", 1)
    assert "404" in problem.message
    assert "hunter2" not in str(problem)


@pytest.mark.parametrize("address", ["not an address", "file:///channel", "http://[::"])
async def test_a_bad_mirror_address(mirror, monkeypatch, address):
    monkeypatch.setenv("TRIMTAB_CONDA_MIRROR", address)
    assert (await problem_of("one")).code == "download-failed"


async def test_the_proxy_variable_is_honoured(mirror, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://{mirror.address}")
    await binaries.ensure("one")
    assert mirror.requests[0].startswith("http://"), "only a proxy is sent the whole address"


async def test_a_bad_ca_bundle(mirror, monkeypatch, tmp_path):
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "gone.pem"))
    assert (await problem_of("one")).code == "ca-bundle-invalid"


async def test_a_cache_that_cannot_be_written(mirror):
    cache_dir().write_text("a file")
    assert (await problem_of("one")).code == "cache-unwritable"


async def test_offline_names_all_that_is_missing(mirror):
    binaries.settings.offline = True
    problem = await problem_of("one", "two")
    assert (problem.code, mirror.requests) == ("program-not-cached", [])
    assert "one 1.0, two 1.0" in problem.message


async def test_the_users_own_programs_come_first(mirror, monkeypatch, tmp_path):
    monkeypatch.setenv("TRIMTAB_BIN_DIR", str(tmp_path / "typo"))
    assert (await problem_of("one")).code == "bin-dir-invalid"

    monkeypatch.setenv("TRIMTAB_BIN_DIR", str(tmp_path))
    (tmp_path / "one").write_bytes(PROGRAM)
    assert "chmod" in (await problem_of("one")).fix

    (tmp_path / "one").chmod(0o755)
    found = await binaries.ensure_all(["one", "two"])
    assert found["one"] == tmp_path / "one"
    assert found["two"].is_relative_to(cache_dir())


async def test_without_a_pinned_build_path_serves_or_nothing_is_downloaded(mirror):
    elsewhere = replace(mirror.package, platform="other", programs=("sh", "absent-a", "absent-b"))
    pins.PACKAGES.append(elsewhere)

    assert str(await binaries.ensure("sh")) == shutil.which("sh")
    problem = await problem_of("one", "sh", "absent-a", "absent-b")
    assert (problem.code, mirror.requests) == ("program-unavailable", [])
    assert problem.message.endswith("needs absent-a 1.0, absent-b 1.0")
