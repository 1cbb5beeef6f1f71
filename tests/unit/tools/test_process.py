import asyncio
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.components import unavailable
from tests.support.waiting import eventually, eventually_async
from trimtab.problem import ProblemError
from trimtab.tools import binaries, landlock
from trimtab.tools.identity import ProcessId
from trimtab.tools.process import Confinement, Limits, can_confine, inherited, run

LIMITS = Limits()
SYSTEM = [Path("/bin"), Path("/usr/bin")]
LEAVES_A_GRANDCHILD = "sleep 600 & echo $! > pid.draft; mv pid.draft pid"

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="these caps need Linux")


@pytest.fixture
def confined():
    if not can_confine():
        unavailable("needs Landlock")


async def sh(script, limits=LIMITS, **options):
    return await run(["sh", "-c", script], limits=limits, **options)


async def problem_of(awaitable):
    with pytest.raises(ProblemError) as caught:
        await awaitable
    return caught.value.problem


async def grandchild_ends(folder):
    grandchild = await ProcessId.of(int((folder / "pid").read_text()))
    async with asyncio.timeout(60):
        while await grandchild.alive():
            await asyncio.sleep(0.02)
    return True


async def test_a_failure_is_returned_with_both_outputs():
    done = await sh(r"echo out; printf 'err\377' >&2; exit 3")
    assert (done.returncode, done.stdout, done.stderr) == (3, b"out\n", "err\ufffd")


@pytest.mark.parametrize("limits", [LIMITS, Limits(file_bytes=1000)])
async def test_input_larger_than_a_pipe_passes_unchanged(limits):
    data = os.urandom(3 << 20)
    assert (await run(["cat"], limits=limits, stdin=data)).stdout == data


@pytest.mark.parametrize("limits", [LIMITS, Limits(file_bytes=1000)])
async def test_no_shell_reads_the_arguments(limits):
    done = await run(["printf", "%s|", "$HOME; *", "", "a b"], limits=limits)
    assert done.stdout == b"$HOME; *||a b|"


async def test_input_may_go_unread():
    assert (await run(["true"], limits=LIMITS, stdin=bytes(1 << 20))).returncode == 0


async def test_the_environment_is_scrubbed(monkeypatch):
    monkeypatch.setenv("CLOUD_KEY", "secret")
    done = await run(["env"], limits=LIMITS, env={"GIVEN": "1"})
    names = {line.partition("=")[0] for line in done.stdout.decode().splitlines()}
    assert names == {"PATH", "LC_ALL", "GIVEN"}


def test_inherited_takes_names_and_prefixes(monkeypatch):
    for name in ("ZZ_A", "ZZ_B", "YY", "YY_MORE"):
        monkeypatch.setenv(name, "1")
    assert set(inherited(["ZZ_*", "YY", "NOT_SET"])) == {"ZZ_A", "ZZ_B", "YY"}


async def test_failures_to_start(tmp_path):
    foreign = tmp_path / "foreign"
    foreign.write_bytes(b"\x00not a program")
    foreign.chmod(0o755)
    attempts = [
        (run(["no-such-program"], limits=LIMITS), "program-missing"),
        (run([tmp_path / "gone"], limits=LIMITS), "program-missing"),
        (run([foreign], limits=LIMITS), "process-start-failed"),
        (run(["true"], limits=LIMITS, cwd=tmp_path / "gone"), "process-start-failed"),
        (run(["true", "a\0b"], limits=LIMITS), "process-argument-invalid"),
    ]
    for attempt, code in attempts:
        assert (await problem_of(attempt)).code == code


async def test_a_timeout_ends_the_whole_group(tmp_path):
    problem = await problem_of(sh(f"{LEAVES_A_GRANDCHILD}; wait", Limits(seconds=1), cwd=tmp_path))
    assert problem.code == "process-timeout"
    assert await grandchild_ends(tmp_path)


async def test_cancellation_ends_the_whole_group(tmp_path):
    task = asyncio.create_task(sh(f"{LEAVES_A_GRANDCHILD}; wait", cwd=tmp_path))
    await eventually_async((tmp_path / "pid").exists)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert await grandchild_ends(tmp_path)


async def test_a_grandchild_that_holds_the_pipes_is_not_waited_for(tmp_path):
    assert (await sh(f"{LEAVES_A_GRANDCHILD}; echo done", cwd=tmp_path)).stdout == b"done\n"
    assert await grandchild_ends(tmp_path)


async def test_children_do_not_outlive_a_killed_parent(tmp_path):
    parent = (
        "import asyncio, sys; from trimtab.tools.process import run, Limits;"
        "asyncio.run(run(['sh', '-c', sys.argv[1]], limits=Limits(seconds=600), stdin=b'\\n'))"
    )
    argv = [sys.executable, "-c", parent, f"read _; {LEAVES_A_GRANDCHILD}; wait"]
    with subprocess.Popen(argv, cwd=tmp_path) as running:
        try:
            eventually((tmp_path / "pid").exists)
        finally:
            running.kill()
    assert await grandchild_ends(tmp_path)


@pytest.mark.parametrize("script", ["yes", "yes >&2"])
async def test_output_is_capped(script):
    problem = await problem_of(sh(script, Limits(output_bytes=1 << 20)))
    assert (problem.code, problem.message) == ("process-output-limit", "sh printed more than 1 MiB")


@linux_only
@pytest.mark.parametrize("writer", ["exec head", "head"])
async def test_file_size_is_capped_from_the_first_write(tmp_path, writer):
    script = f"{writer} -c 5000 /dev/zero > big || exit 1"
    problem = await problem_of(sh(script, Limits(file_bytes=1000), cwd=tmp_path))
    assert problem.code == "process-file-limit"
    assert (tmp_path / "big").stat().st_size == 1000


async def test_a_git_servers_trouble_is_not_our_limit():
    assert (await sh("echo 'remote: fatal: Out of memory' >&2; exit 1")).returncode == 1


@linux_only
async def test_kustomize_works_under_a_memory_cap_and_is_stopped_by_it(tmp_path):
    (tmp_path / "kustomization.yaml").write_text("resources: [map.yaml]")
    head = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"
    argv = [await binaries.ensure("kustomize"), "build", tmp_path]
    options = {"limits": Limits(memory_bytes=400 << 20), "confinement": Confinement([tmp_path])}

    (tmp_path / "map.yaml").write_text(head)
    assert b"kind: ConfigMap" in (await run(argv, **options)).stdout

    (tmp_path / "map.yaml").write_text(head + "data: [" + "1," * 5_000_000 + "]")
    assert (await problem_of(run(argv, **options))).code == "process-memory-limit"


def test_it_runs_on_the_loops_of_other_threads():
    async def many():
        done = await asyncio.gather(*(sh(f"echo {n}") for n in range(20)))
        return [int(each.stdout) for each in done]

    async def on_two_threads():
        return await asyncio.gather(*(asyncio.to_thread(asyncio.run, many()) for _ in range(2)))

    assert asyncio.run(on_two_threads()) == [list(range(20))] * 2


async def test_no_descriptor_leaks():
    await sh("true")
    before = len(os.listdir("/dev/fd"))
    await sh("true", confinement=Confinement())
    await problem_of(sh("yes", Limits(output_bytes=10)))
    assert len(os.listdir("/dev/fd")) <= before


@pytest.mark.parametrize("network", [False, True])
@pytest.mark.parametrize(
    ("script", "allowed"),
    [
        ("cat input/file && ls input", True),
        ("mkdir scratch/a && echo > scratch/a/b && ln scratch/a/b scratch/c", True),
        ("echo > /dev/null", True),
        ("cat private", False),
        ("cat input/link", False),
        ("echo > input/file", False),
        ("rm input/file", False),
        ("echo > new", False),
        ("cat /proc/$PPID/environ", False),
    ],
)
async def test_confinement(confined, tmp_path, script, allowed, network):
    for name in ("input", "scratch"):
        (tmp_path / name).mkdir()
    (tmp_path / "input/file").write_text("open")
    (tmp_path / "private").write_text("closed")
    (tmp_path / "input/link").symlink_to(tmp_path / "private")
    confinement = Confinement([tmp_path / "input", *SYSTEM], [tmp_path / "scratch"], network)

    done = await sh(script, cwd=tmp_path, confinement=confinement)

    assert (done.returncode == 0) == allowed, done.stderr
    assert allowed or "Permission denied" in done.stderr
    assert (tmp_path / "private").read_text() == "closed", "we ourselves stay unconfined"


@pytest.mark.parametrize("network", [False, True])
async def test_tcp_needs_network(confined, network):
    if landlock.abi() < 4:
        pytest.skip("this kernel's Landlock does not cover TCP")
    with socket.create_server(("127.0.0.1", 0)) as server:
        script = f": > /dev/tcp/127.0.0.1/{server.getsockname()[1]}"
        confinement = Confinement(network=network)
        done = await run(["bash", "-c", script], limits=LIMITS, confinement=confinement)
    assert (done.returncode == 0) == network


async def test_network_brings_the_ca_file_that_the_environment_names(confined, tmp_path):
    (tmp_path / "ca.pem").write_text("certificate")
    env = {"SSL_CERT_FILE": str(tmp_path / "ca.pem")}
    done = await sh('cat "$SSL_CERT_FILE"', env=env, confinement=Confinement(network=True))
    assert done.stdout == b"certificate"


async def test_without_landlock_it_runs_unconfined(tmp_path, monkeypatch):
    monkeypatch.setattr(landlock, "abi", lambda: 0)
    assert not can_confine()
    assert (await sh("echo > new", cwd=tmp_path, confinement=Confinement())).returncode == 0


async def test_a_process_with_a_reused_id_is_left_alone():
    with subprocess.Popen(["sleep", "600"]) as sleeper:
        try:
            await ProcessId(sleeper.pid, "an earlier start").end()
            assert sleeper.poll() is None
            await (await ProcessId.of(sleeper.pid)).end(grace_seconds=60)
            assert sleeper.poll() is not None
        finally:
            sleeper.kill()
