"""Where artifacts are kept, and the one way to read one.

The folder is a cache: it may be deleted at any time. A reader that finds an archive gone says so
through `on_missing`, the source builds it again, and `on_stored` wakes the readers.

A reader names the namespace of the source that announces the artifact. A tenant may be able to
write any path and digest into a status, so under lockdown each namespace has a cache of its own.
"""

import asyncio
import os
import shutil
import tempfile
from collections import OrderedDict
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager
from functools import partial
from pathlib import Path
from typing import IO

from trimtab.api.meta import Key
from trimtab.api.sources import Artifact
from trimtab.fetch.archive import Unpacked, read_archive, write_archive
from trimtab.fetch.cache_folder import CacheFolder
from trimtab.fetch.contents import Contents, Pack, SizeLimits, using_cache
from trimtab.fetch.download import digest_of, download
from trimtab.formats import timestamp
from trimtab.formats.tree import Tree
from trimtab.problem import Problem, ProblemError, printable

OPEN_TREES = 32


def folder_of(kind: str, key: Key) -> str:
    """The start of `artifact.path` for one source."""
    return f"{kind.lower()}/{key.namespace}/{key.name}"


def key_in(path: str) -> Key | None:
    """The source whose `artifact.path` that would be."""
    return Key(*path.split("/")[1:3]) if path.count("/") == 3 else None


class ArtifactStore:
    def __init__(
        self,
        root: Path,
        advertised_address: str,
        limits: SizeLimits | None = None,
        *,
        tenants_apart: bool = False,
    ) -> None:
        """`advertised_address` is HOST:PORT. `limits` bound what is downloaded or unpacked."""
        self.root = root.absolute()
        self.tenants_apart = tenants_apart
        # Called with the digest of each archive that is written.
        self.on_stored: list[Callable[[str], None]] = []
        # Called with the `artifact.path` of an archive that was asked for and is not here.
        self.on_missing: list[Callable[[str], None]] = []
        # Each says whether an artifact is one that this process makes, whatever its address.
        self.makers: list[Callable[[Artifact], bool]] = []
        self._folder = CacheFolder(self.root)
        self._base_url = f"http://{advertised_address}/"
        self._limits = limits or SizeLimits()
        self._open: OrderedDict[str, Unpacked] = OrderedDict()
        self._loading: dict[str, asyncio.Task[Unpacked]] = {}
        self._links: dict[str, str] = {}

    def url_for(self, path: str) -> str:
        return self._base_url + path

    def link(self, name: str, artifact: Artifact) -> str:
        """Serve the artifact under a name that outlasts its revisions too. Returns that address."""
        path = f"{artifact.path.rpartition('/')[0]}/{name}"
        self._links[path] = artifact.path
        return self.url_for(path)

    def file_for(self, url_path: str) -> Path | None:
        """The archive to serve for a request's decoded path."""
        path = url_path.removeprefix("/")
        path = self._links.get(path, path)
        if (file := self._folder.location(path)) is None:
            return None
        if os.path.isfile(file):
            return file
        self._report_missing(path)
        return None

    def scratch(self) -> Path:
        """A folder for work in progress, on the same file system as the archives."""
        return self._folder.scratch()

    async def tree(self, artifact: Artifact, namespace: str = "") -> Tree:
        """The artifact's files. The Tree stays readable whatever becomes of the cache."""
        return (await self._unpacked(artifact, namespace)).tree

    async def contents(self, artifact: Artifact, namespace: str = "") -> Contents:
        """The same with their modes, to copy into another artifact. Shared: do not change it."""
        return (await self._unpacked(artifact, namespace)).contents

    @asynccontextmanager
    async def open(self, artifact: Artifact, namespace: str = "") -> AsyncIterator[IO[bytes]]:
        """The artifact's own bytes, with their digest checked, whichever controller has them.

        They stay as they are, whatever becomes of the cache.
        """
        with ExitStack() as stack:
            if file := await self._find(artifact, namespace):
                stack.enter_context(file)
            else:
                self._refuse_if_ours(artifact, namespace)
                with using_cache(self.root):
                    file = stack.enter_context(tempfile.TemporaryFile(dir=self.scratch()))
                    await download(artifact, namespace, file, self._limits)
                    file.seek(0)
            yield file

    async def holds(self, artifact: Artifact) -> bool:
        """Whether the archive is on disk and intact."""
        return await asyncio.to_thread(self._folder.holds, artifact.path, artifact.digest)

    async def holds_for(self, artifact: Artifact, namespace: str) -> bool:
        """Whether it is here and that namespace may read it. Unlike `open`, this copies nothing."""
        return self._is_within(artifact.path, namespace) and await self.holds(artifact)

    async def put(self, path: str, revision: str, contents: Contents) -> Artifact:
        """Pack files into a .tar.gz."""
        return await self._put(path, revision, partial(write_archive, contents))

    async def put_file(self, path: str, revision: str, file: IO[bytes]) -> Artifact:
        """Keep a file byte for byte, from its start."""
        file.seek(0)
        return await self._put(path, revision, partial(shutil.copyfileobj, file))

    def retire(self, current: Artifact) -> None:
        """Delete a source's earlier archives once readers have had time to finish."""
        self._folder.retire(current.path)

    def remove(self, folder: str) -> None:
        """Delete all of a source's archives."""
        for path in [each for each in self._links if each.startswith(f"{folder}/")]:
            del self._links[path]
        self._folder.remove(folder)

    async def _put(self, path: str, revision: str, fill: Callable[[IO[bytes]], None]) -> Artifact:
        if (location := self._folder.location(path)) is None:
            raise ProblemError(
                Problem(
                    "artifact-name-invalid",
                    f"'{printable(path)}' cannot be the path of an artifact",
                    "give what the source publishes a name without slashes or a leading dot",
                )
            )
        with using_cache(self.root):
            digest, size = await asyncio.to_thread(self._folder.write, location, fill)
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

    async def _unpacked(self, artifact: Artifact, namespace: str) -> Unpacked:
        name = f"{namespace if self.tenants_apart else ''} {digest_of(artifact)}"
        if name in self._open:
            self._open.move_to_end(name)
            return self._open[name]
        # Two sources may publish one digest, and a dead address must fail only its own readers.
        key = f"{name} {artifact.url}"
        if key not in self._loading:
            self._loading[key] = asyncio.create_task(self._load(artifact, namespace, name))
            self._loading[key].add_done_callback(lambda _: self._finish_loading(key))
        return await asyncio.shield(self._loading[key])

    def _finish_loading(self, key: str) -> None:
        task = self._loading.pop(key)
        if not task.cancelled():
            # Every reader may have been cancelled; asyncio would then log the failure as lost.
            task.exception()

    async def _load(self, artifact: Artifact, namespace: str, name: str) -> Unpacked:
        subject = f"the artifact '{artifact.path}'"
        async with self.open(artifact, namespace) as file:
            with using_cache(self.root):
                pack = Pack(self.scratch())
                unpacked = await asyncio.to_thread(read_archive, file, pack, subject, self._limits)
        self._open[name] = unpacked
        while len(self._open) > OPEN_TREES:
            self._open.popitem(last=False)
        return unpacked

    async def _find(self, artifact: Artifact, namespace: str) -> IO[bytes] | None:
        digest = digest_of(artifact)
        tried: set[tuple[str, object]] = set()
        # The archive may be written while we look, and its `on_stored` would then come too early.
        while places := self._folder.places(artifact.path, digest) - tried:
            tried |= places
            for path in (each for each, _ in places if self._is_within(each, namespace)):
                if file := await asyncio.to_thread(self._folder.open, path, digest):
                    return file
        return None

    def _is_within(self, path: str, namespace: str) -> bool:
        key = key_in(path)
        return not self.tenants_apart or (key is not None and key.namespace == namespace)

    def _refuse_if_ours(self, artifact: Artifact, namespace: str) -> None:
        """After a fail-over or a takeover, the address is that of a process that is gone."""
        if artifact.url.startswith(self._base_url) or any(each(artifact) for each in self.makers):
            if not self._is_within(artifact.path, namespace):
                raise ProblemError(
                    Problem(
                        "cross-namespace-blocked",
                        f"the source's status names the artifact '{printable(artifact.path)}',"
                        f" which is not of namespace {namespace}",
                        "leave status.artifact to the source's controller",
                    )
                )
            self._report_missing(artifact.path)
            raise ProblemError(
                Problem(
                    "artifact-unavailable",
                    f"the artifact for revision '{artifact.revision}' is not in the cache",
                    "wait for its source to fetch it again; a suspended source must be resumed",
                )
            )

    def _report_missing(self, path: str) -> None:
        for listener in self.on_missing:
            listener(path)
