"""Reads commits and files out of a scratch repository.

Blobs are read as they are stored. A checkout or `git archive` would obey the repository's
.gitattributes, and drop files or rewrite line ends and keywords where Flux does not.
"""

import asyncio
import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from trimtab.fetch.contents import MEBIBYTE, File, Pack, SizeLimits
from trimtab.fetch.git.command import detail_of, run_git
from trimtab.fetch.text import clean_text, raw
from trimtab.problem import Problem, ProblemError, printable
from trimtab.tools import process

_BATCH_BYTES = 16 * MEBIBYTE
_HEADER_BYTES = 128
# The room that a listing may take for each file, on average.
_LISTING_BYTES = 320


class Commit(NamedTuple):
    hash: str
    time: int
    subject: str


class Entry(NamedTuple):
    mode: str
    hash: str
    size: int

    @property
    def is_file(self) -> bool:
        return self.mode.startswith("100")

    @property
    def is_submodule(self) -> bool:
        return self.mode == "160000"


@dataclass(frozen=True, slots=True)
class Objects:
    path: Path
    seconds: float

    async def commit(self, name: str, *, within: str = "") -> Commit | None:
        """The commit that a reference, tag or hash leads to, if we have it in that history."""
        if within:
            ancestry = await self._run(["merge-base", "--is-ancestor", name, within])
            if ancestry.returncode:
                return None
        command = ["rev-list", "--max-count=1", "--format=%ct%n%B", f"{name}^{{commit}}", "--"]
        done = await self._run(command)
        if done.returncode:
            return None
        header, time, subject, *_ = done.stdout.decode(errors="replace").split("\n")
        return Commit(header.removeprefix("commit "), int(time or 0), subject)

    async def stored(self, name: str) -> tuple[str, str, bytes]:
        """An object's hash, type and content, just as it is stored."""
        output = await self._output(["cat-file", "--batch"], stdin=raw(f"{name}\n"), room=MEBIBYTE)
        header, _, content = output.partition(b"\n")
        if len(fields := header.decode().split()) != 3:
            raise _damaged(f"the object {name} is missing")
        content = content[: int(fields[2])]
        _check_hash(fields[0], fields[1], content)
        return fields[0], fields[1], content

    async def entries(self, commit: str, subject: str, limits: SizeLimits) -> dict[str, Entry]:
        room = MEBIBYTE + limits.max_files * _LISTING_BYTES
        try:
            listing = await self._output(["ls-tree", "-r", "-l", "-z", commit], room=room)
        except ProblemError as error:
            if error.problem.code == "process-output-limit":
                raise limits.too_many_files(subject) from None
            raise
        return await asyncio.to_thread(_parse_entries, listing)

    async def blobs(self, sizes: Mapping[str, int], pack: Pack) -> dict[str, File]:
        """Copy blobs into the pack, a bounded amount at a time."""
        files: dict[str, File] = {}
        for batch in _batches(sizes):
            output = await self._output(
                ["cat-file", "--batch", "--buffer"],
                stdin="".join(f"{blob}\n" for blob in batch).encode(),
                room=sum(sizes[blob] + _HEADER_BYTES for blob in batch),
            )
            files |= await asyncio.to_thread(_split_batch, output, batch, sizes, pack)
        return files

    async def submodule_urls(self, commit: str) -> dict[str, str]:
        """By path. To pass over a broken file would leave files out, and prune their objects."""
        written = await self._output(["cat-file", "blob", f"{commit}:.gitmodules"], room=MEBIBYTE)
        done = await self._run(
            ["config", "--no-includes", "--file", "-", "--list", "-z"],
            stdin=raw(clean_text(written)),
        )
        if done.returncode:
            line = re.search(r"line (\d+)", done.stderr)
            problem = Problem(
                "git-content-invalid",
                "the list of submodules cannot be parsed",
                "correct it, so that `git config --file .gitmodules --list` succeeds",
            )
            raise ProblemError(problem.at(".gitmodules", int(line[1]) if line else None))
        records = done.stdout.decode(errors="surrogateescape").split("\0")
        values = {key: value for key, _, value in (each.partition("\n") for each in records)}
        return {
            path.rstrip("/"): url
            for key, path in values.items()
            if key.endswith(".path") and (url := values.get(f"{key.removesuffix('.path')}.url"))
        }

    def downloaded_bytes(self) -> int:
        return sum(pack.stat().st_size for pack in self.path.glob("objects/pack/*"))

    async def _run(
        self, arguments: Sequence[str], *, stdin: bytes = b"", room: int = _BATCH_BYTES
    ) -> process.Completed:
        limits = process.Limits(seconds=self.seconds, output_bytes=room + MEBIBYTE)
        return await run_git(self.path, arguments, limits, stdin=stdin)

    async def _output(self, arguments: Sequence[str], *, stdin: bytes = b"", room: int) -> bytes:
        done = await self._run(arguments, stdin=stdin, room=room)
        if done.returncode:
            raise _damaged(detail_of(done.stderr))
        return done.stdout


def _parse_entries(listing: bytes) -> dict[str, Entry]:
    entries = {}
    for record in filter(None, listing.decode(errors="surrogateescape").split("\0")):
        about, _, path = record.partition("\t")
        mode, _, name, size = about.split()
        if {"", ".", "..", ".git"} & set(path.split("/")):
            raise _damaged(f"the path '{printable(path)}' is not allowed")
        entries[path] = Entry(mode, name, int(size) if size.isdigit() else 0)
    return entries


def _batches(sizes: Mapping[str, int]) -> Iterator[list[str]]:
    batch: list[str] = []
    total = 0
    for blob, size in sizes.items():
        if batch and total + size > _BATCH_BYTES:
            yield batch
            batch, total = [], 0
        batch.append(blob)
        total += size
    if batch:
        yield batch


def _split_batch(
    output: bytes, batch: Sequence[str], sizes: Mapping[str, int], pack: Pack
) -> dict[str, File]:
    files, position = {}, 0
    for blob in batch:
        header = f"{blob} blob {sizes[blob]}\n".encode()
        if not output.startswith(header, position):
            raise _damaged(f"the object {blob} is missing")
        start = position + len(header)
        content = memoryview(output)[start : start + sizes[blob]]
        _check_hash(blob, "blob", content)
        files[blob] = pack.add([content])
        position = start + sizes[blob] + 1
    return files


def _check_hash(name: str, type_: str, content: bytes | memoryview) -> None:
    """Git checks an object when it arrives. `cat-file` gives whatever the index points at."""
    algorithm = hashlib.sha1 if len(name) == 40 else hashlib.sha256
    digest = algorithm(f"{type_} {len(content)}\0".encode(), usedforsecurity=False)
    digest.update(content)
    if digest.hexdigest() != name:
        raise _damaged(f"the object {name} does not match its hash")


def _damaged(cause: str) -> ProblemError:
    return ProblemError(
        Problem(
            "git-content-invalid",
            f"the fetched commit cannot be read: {cause}",
            "run `git fsck` on the repository, and push a sound commit",
        )
    )
