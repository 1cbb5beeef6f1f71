"""Where artifacts are kept, and the one way to read one.

The folder is a cache: it may be deleted at any time. A reader that finds an archive gone says so
through `on_missing`, the source builds it again, and `on_stored` wakes the readers.
"""

import asyncio
import hashlib
import os
import shutil
import tempfile
import time
from collections import OrderedDict
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO

from trimtab.api.meta import Key
from trimtab.api.sources import Artifact
from trimtab.fetch.archive import Unpacked, read_archive, write_archive
from trimtab.fetch.contents import Contents, Pack, SizeLimits, using_cache
from trimtab.fetch.download import digest_of, download
from trimtab.formats import timestamp
from trimtab.formats.tree import Tree
from trimtab.problem import Problem, ProblemError

RETAINED_RECORDS = 2
RETAINED_SECONDS = 60
OPEN_TREES = 32

_SCRATCH = ".scratch"
_ABANDONED_SECONDS = 3600
# Our own archives passed their source's limits when they were written.
_UNLIMITED = SizeLimits(max_bytes=1 << 62, max_files=1 << 31)


def folder_of(kind: str, key: Key) -> str:
    """The start of `artifact.path` for one source."""
    return f"{kind.lower()}/{key.namespace}/{key.name}"


def expired(ages: Mapping[str, float], current: str) -> list[str]:
    """Which of a source's archives to delete, given each one's age in seconds."""
    others = sorted((name for name in ages if name != current), key=ages.__getitem__)
    kept = [name for name in others if ages[name] <= RETAINED_SECONDS][: RETAINED_RECORDS - 1]
    return [name for name in others if name not in kept]


class ArtifactStore:
    def __init__(
        self, root: Path, advertised_address: str, limits: SizeLimits | None = None
    ) -> None:
        """`advertised_address` is HOST:PORT. `limits` bound other controllers' artifacts."""
        self.root = root.absolute()
        # Called with the digest of each archive that is written.
        self.on_stored: list[Callable[[str], None]] = []
        # Called with the `artifact.path` of an archive that was asked for and is not here.
        self.on_missing: list[Callable[[str], None]] = []
        self._base_url = f"http://{advertised_address}/"
        self._limits = limits or SizeLimits()
        self._open: OrderedDict[str, Unpacked] = OrderedDict()
        self._loading: dict[str, asyncio.Task[Unpacked]] = {}
        self._verified: dict[str, tuple[str, tuple[int, ...]]] = {}
        self._sweep_scratch()

    def url_for(self, path: str) -> str:
        return self._base_url + path

    def file_for(self, url_path: str) -> Path | None:
        """The archive to serve for a request's decoded path."""
        path = url_path.removeprefix("/")
        if (file := self._location(path)) is None:
            return None
        if os.path.isfile(file):
            return file
        self._report_missing(path)
        return None

    def scratch(self) -> Path:
        """A folder for work in progress, on the same file system as the archives."""
        with using_cache(self.root):
            (self.root / _SCRATCH).mkdir(mode=0o700, parents=True, exist_ok=True)
        return self.root / _SCRATCH

    async def tree(self, artifact: Artifact) -> Tree:
        """The artifact's files. The Tree stays readable whatever becomes of the cache."""
        return (await self._unpacked(artifact)).tree

    async def contents(self, artifact: Artifact) -> Contents:
        """The same with their modes, to copy into another artifact. Shared: do not change it."""
        return (await self._unpacked(artifact)).contents

    async def holds(self, artifact: Artifact) -> bool:
        """Whether the archive is on disk and intact."""
        return await asyncio.to_thread(self._intact, artifact.path, artifact.digest)

    async def put(self, path: str, revision: str, contents: Contents) -> Artifact:
        with using_cache(self.root):
            digest, size = await asyncio.to_thread(self._write, path, contents)
        for listener in self.on_stored:
            listener(digest)
        return Artifact(
            path=path,
            url=self.url_for(path),
            revision=revision,
            digest=digest,
            size=size,
            last_update_time=timestamp.now(),
        )

    def retire(self, current: Artifact) -> None:
        """Delete a source's earlier archives once readers have had time to finish."""
        folder, _, name = current.path.rpartition("/")
        if self._location(current.path) is None:
            return
        # The next pass tries again, and the next write reports a folder that cannot be used.
        with suppress(OSError):
            now = time.time()
            ages = {
                file.name: now - file.stat().st_mtime for file in (self.root / folder).iterdir()
            }
            for old in expired(ages, name):
                self._verified.pop(f"{folder}/{old}", None)
                (self.root / folder / old).unlink()

    def remove(self, folder: str) -> None:
        """Delete all of a source's archives."""
        for path in list(self._verified):
            if path.startswith(f"{folder}/"):
                self._verified.pop(path, None)
        shutil.rmtree(self.root / folder, ignore_errors=True)

    async def _unpacked(self, artifact: Artifact) -> Unpacked:
        digest = digest_of(artifact)
        if digest in self._open:
            self._open.move_to_end(digest)
            return self._open[digest]
        # Two sources may publish one digest, and a dead address must fail only its own readers.
        key = f"{digest} {artifact.url}"
        if key not in self._loading:
            self._loading[key] = asyncio.create_task(self._load(artifact, digest))
            self._loading[key].add_done_callback(lambda _: self._finish_loading(key))
        return await asyncio.shield(self._loading[key])

    def _finish_loading(self, key: str) -> None:
        task = self._loading.pop(key)
        if not task.cancelled():
            # Every reader may have been cancelled; asyncio would then log the failure as lost.
            task.exception()

    async def _load(self, artifact: Artifact, digest: str) -> Unpacked:
        with using_cache(self.root):
            unpacked = await self._load_local(artifact, digest) or await self._load_remote(artifact)
        self._open[digest] = unpacked
        while len(self._open) > OPEN_TREES:
            self._open.popitem(last=False)
        return unpacked

    async def _load_local(self, artifact: Artifact, digest: str) -> Unpacked | None:
        tried: set[tuple[str, object]] = set()
        # The archive may be written while we look, and its `on_stored` would then come too early.
        while places := self._places(artifact.path, digest) - tried:
            tried |= places
            for path, _ in places:
                if unpacked := await asyncio.to_thread(self._read_local, path, digest):
                    return unpacked
        return None

    def _places(self, path: str, digest: str) -> set[tuple[str, object]]:
        known = self._verified.copy().items()
        return {(each, seen) for each, seen in known if seen[0] == digest} or {(path, None)}

    async def _load_remote(self, artifact: Artifact) -> Unpacked:
        if artifact.url.startswith(self._base_url):
            self._report_missing(artifact.path)
            raise ProblemError(
                Problem(
                    "artifact-unavailable",
                    f"the artifact for revision '{artifact.revision}' is not in the cache",
                    "wait for its source to fetch it again; a suspended source must be resumed",
                )
            )
        with tempfile.TemporaryFile(dir=self.scratch()) as file:
            await download(artifact, file, self._limits)
            return await asyncio.to_thread(self._unpack, file, artifact.path, self._limits)

    def _read_local(self, path: str, digest: str) -> Unpacked | None:
        if (location := self._location(path)) is None:
            return None
        try:
            file = location.open("rb")
        except OSError:
            return None
        with file:
            if not self._matches(path, file, digest):
                return None
            return self._unpack(file, path, _UNLIMITED)

    def _unpack(self, file: IO[bytes], path: str, limits: SizeLimits) -> Unpacked:
        file.seek(0)
        return read_archive(file, Pack(self.scratch()), f"the artifact '{path}'", limits)

    def _intact(self, path: str, digest: str) -> bool:
        if (location := self._location(path)) is None:
            return False
        try:
            with location.open("rb") as file:
                return self._matches(path, file, digest)
        except OSError:
            return False

    def _matches(self, path: str, file: IO[bytes], digest: str) -> bool:
        """Hashes a file only when it is new to us or has changed."""
        identity = _identity(file)
        seen = self._verified.get(path)
        if seen is None or seen[1] != identity:
            seen = self._verified[path] = (_sha256(file), identity)
        return seen[0] == digest

    def _write(self, path: str, contents: Contents) -> tuple[str, int]:
        with tempfile.TemporaryDirectory(dir=self.scratch(), ignore_cleanup_errors=True) as folder:
            draft = Path(folder, "archive")
            with draft.open("w+b") as file:
                draft.chmod(0o600)
                write_archive(contents, file)
                size = file.tell()
                digest = _sha256(file)
                (self.root / path).parent.mkdir(parents=True, exist_ok=True)
                draft.replace(self.root / path)
                self._verified[path] = (digest, _identity(file))
        return digest, size

    def _location(self, path: str) -> Path | None:
        """Paths come from requests and from status, so only <kind>/<ns>/<name>/<file> passes."""
        parts = path.split("/")
        plain = all(part and part[0] != "." and part.isprintable() for part in parts)
        return self.root / path if plain and len(parts) == 4 else None

    def _report_missing(self, path: str) -> None:
        for listener in self.on_missing:
            listener(path)

    def _sweep_scratch(self) -> None:
        """Remove what a killed process left. Younger folders may be a running neighbour's."""
        with suppress(OSError):
            for folder in (self.root / _SCRATCH).iterdir():
                if time.time() - folder.stat().st_mtime > _ABANDONED_SECONDS:
                    shutil.rmtree(folder, ignore_errors=True)


def _identity(file: IO[bytes]) -> tuple[int, ...]:
    stat = os.fstat(file.fileno())
    return stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


def _sha256(file: IO[bytes]) -> str:
    file.seek(0)
    digest = hashlib.sha256()
    while chunk := file.read(1 << 20):
        digest.update(chunk)
    return f"sha256:{digest.hexdigest()}"
