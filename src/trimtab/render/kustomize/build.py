"""Runs kustomize on a plan: in a private copy, confined, and about one build to a core."""

import asyncio
import errno
import os
import weakref
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from trimtab.formats import yaml
from trimtab.formats.tree import Tree
from trimtab.problem import Problem, ProblemError
from trimtab.render.kustomize import built_in, shortcut, verbatim
from trimtab.render.kustomize.pinned import Knowledge
from trimtab.render.kustomize.plan import Plan
from trimtab.render.kustomize.schema import with_schema
from trimtab.render.kustomize.scratch import Scratch
from trimtab.tools import binaries, process

# Below these, copying the files costs less than handing the work to a thread.
_FEW_FILES = 32
_FEW_BYTES = 256 << 10

# A build is one thread's work, and most are over before a collection would pay.
_GO = {"GOMAXPROCS": "1", "GOGC": "1600", "GOMEMLIMIT": "384MiB"}
_GIT = {
    "GIT_ALLOW_PROTOCOL": "https:http:ssh",
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_SSH_COMMAND": f"ssh -F {os.devnull} -o BatchMode=yes -o IdentityFile=none",
    "GIT_CONFIG_COUNT": "1",
    "GIT_CONFIG_KEY_0": "core.hooksPath",
    "GIT_CONFIG_VALUE_0": os.devnull,
}


@dataclass(frozen=True, slots=True)
class _Turns:
    local: asyncio.Semaphore
    # Apart, so that a server which does not answer holds up no local build.
    remote: asyncio.Semaphore


_turns: weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, _Turns] = weakref.WeakKeyDictionary()
_name_references = Knowledge(built_in.name_references)


async def build(
    plan: Plan, tree: Tree, decrypted: Mapping[str, bytes], seconds: float
) -> process.Completed:
    """Paths in what kustomize says are made relative to the artifact."""
    program = await binaries.ensure("kustomize")
    async with _turn(remote=bool(plan.remotes)):
        ours = {path: yaml.dump_all([each]).encode() for path, each in with_schema(plan).items()}
        files = {**plan.contents, **decrypted, **ours}
        if (printed := await _without_kustomize(program, plan, files)) is not None:
            return process.Completed(0, printed, "")
        secret = bool(decrypted)
        if quick := await shortcut.find(program, plan, files):
            completed = await _attempt(program, plan, tree, files | quick.files, seconds, secret)
            if quick.stands(completed):
                return completed
        return await _attempt(program, plan, tree, files, seconds, secret)


async def _without_kustomize(program: Path, plan: Plan, files: Mapping[str, bytes]) -> bytes | None:
    if verbatim.may_serve(plan, files) and (references := await _name_references.of(program)):
        return await asyncio.to_thread(verbatim.output, plan, files, references)
    return None


async def _attempt(
    program: Path, plan: Plan, tree: Tree, files: Mapping[str, bytes], seconds: float, secret: bool
) -> process.Completed:
    size = sum(map(len, plan.contents.values()))
    small = plan.complete and len(plan.contents) <= _FEW_FILES and size <= _FEW_BYTES
    try:
        scratch = Scratch(in_memory=small or secret)
        try:
            await _finish(lambda: scratch.write(_copied(plan, tree, files)), inline=small)
            completed = await _run(program, plan, scratch, seconds)
        finally:
            await _finish(scratch.remove, inline=small)
    except OSError as error:
        raise ProblemError(_unwritable(error)) from None
    stderr = completed.stderr.replace(f"{scratch.artifact}/", "").replace(
        str(scratch.artifact), "."
    )
    return replace(completed, stderr=stderr.replace(f"{scratch.path}/", ""))


def _unwritable(error: OSError) -> Problem:
    return Problem(
        "scratch-unwritable",
        f"cannot copy the files for the build: {error.strerror}",
        "shorten the source's longest paths"
        if error.errno == errno.ENAMETOOLONG
        else "make room in /dev/shm and in the folder that TMPDIR names",
    )


def _turn(*, remote: bool) -> asyncio.Semaphore:
    loop = asyncio.get_running_loop()
    if loop not in _turns:
        count = process.cores()
        _turns[loop] = _Turns(asyncio.Semaphore(count), asyncio.Semaphore(max(count, 4)))
    return _turns[loop].remote if remote else _turns[loop].local


async def _finish(work: Callable[[], None], *, inline: bool) -> None:
    """A thread cannot be cancelled, and must not write into a folder that is being removed."""
    if inline:
        return work()
    running = asyncio.get_running_loop().run_in_executor(None, work)
    try:
        return await asyncio.shield(running)
    finally:
        await asyncio.wait([running])


def _copied(plan: Plan, tree: Tree, planned: Mapping[str, bytes]) -> Iterator[tuple[str, bytes]]:
    yield from planned.items()
    if not plan.complete:
        yield from ((path, tree.read(path)) for path in tree.digests if path not in planned)


async def _run(program: Path, plan: Plan, scratch: Scratch, seconds: float) -> process.Completed:
    if plan.remotes:
        clones = scratch.path / "remote"
        clones.mkdir()
        folders = {"TMPDIR": str(clones), "HOME": str(clones)}
        env = process.inherited(process.PROXY_AND_CA) | _GIT | folders
        confinement = process.Confinement(read=[scratch.path], write=[clones], network=True)
    else:
        # With no Git to be found, nothing is cloned even where nothing can be confined.
        env = {"PATH": os.devnull}
        confinement = process.Confinement(read=[scratch.path])
    return await process.run(
        [
            program,
            "build",
            "--load-restrictor=LoadRestrictionsNone",
            scratch.artifact / plan.directory,
        ],
        limits=process.Limits(seconds=seconds),
        cwd=scratch.path,
        env=env | _GO,
        confinement=confinement,
    )
