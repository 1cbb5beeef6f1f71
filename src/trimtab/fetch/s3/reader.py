"""From a bucket to the files of one revision.

S3 has no snapshots. When an object turns out not to be the one that was listed, the bucket is
listed again, so that an upload that overtakes us does not give a mix of two states.
"""

import asyncio
import io
import tempfile
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from trimtab.fetch.contents import MEBIBYTE, Contents, File, Pack, SizeLimits, using_cache
from trimtab.fetch.ignore import IGNORE_FILE, rules_of
from trimtab.fetch.s3.answers import Listed, bare_etag
from trimtab.fetch.s3.client import Client, NoSuchKey
from trimtab.fetch.s3.index import Index, paths_of, revision_of, wanted
from trimtab.formats.duration import format_duration
from trimtab.problem import Problem, ProblemError, printable

if TYPE_CHECKING:
    from typing_extensions import Buffer

DOWNLOADS_AT_ONCE = 16
MAX_ROUNDS = 3


class IgnoreFile(NamedTuple):
    etag: str
    data: bytes


class Listing(NamedTuple):
    objects: Index
    revision: str
    ignore_file: IgnoreFile | None


class Snapshot(NamedTuple):
    revision: str
    contents: Contents
    # The number of objects that the revision stands for.
    length: int


class Reader:
    def __init__(
        self, client: Client, limits: SizeLimits, seconds: float, *, prefix: str, ignore: str
    ) -> None:
        """`seconds` bounds the listing, and then again the downloads."""
        self._client = client
        self._limits = limits
        self._seconds = seconds
        self._prefix = prefix
        self._ignore = ignore
        self._subject = f"the bucket '{client.bucket}'"
        self._received = 0

    async def list(self, known: IgnoreFile | None = None) -> Listing:
        """Downloads nothing, unless the ignore file is no longer the `known` one."""
        async with self._step(f"indexation of objects from bucket '{self._client.bucket}' failed"):
            return await self._list(known)

    async def fetch(self, listing: Listing, scratch: Path) -> Snapshot:
        async with self._step(f"fetch from bucket '{self._client.bucket}' failed"):
            with using_cache(scratch):
                return await self._fetch(listing, scratch)

    async def _list(self, known: IgnoreFile | None) -> Listing:
        ignore_file = await self._ignore_file(known)
        written = ignore_file.data if ignore_file else b""
        files = [(IGNORE_FILE, File(len(written), False, lambda: written))]
        rules = await asyncio.to_thread(rules_of, files, self._ignore)
        index: dict[str, Listed] = {}
        size = 0
        async for page in self._client.pages(self._prefix):
            kept = await asyncio.to_thread(wanted, page, rules)
            index |= kept
            size += sum(each.size for each in kept.values())
            self._limits.check(self._subject, size, len(index))
        return Listing(index, await asyncio.to_thread(revision_of, index), ignore_file)

    async def _ignore_file(self, known: IgnoreFile | None) -> IgnoreFile | None:
        try:
            answer = await self._client.read(IGNORE_FILE, unless_etag=known.etag if known else "")
        except NoSuchKey:
            return None
        if answer.status == 304:
            return known
        return IgnoreFile(answer.headers.get("etag", ""), answer.body)

    async def _fetch(self, listing: Listing, scratch: Path) -> Snapshot:
        pack = Pack(scratch)
        fetched: dict[str, tuple[str, File]] = {}

        def behind() -> Index:
            have = {key: etag for key, (etag, _) in fetched.items()}
            return {
                key: each for key, each in listing.objects.items() if have.get(key) != each.etag
            }

        for _ in range(MAX_ROUNDS):
            paths = await asyncio.to_thread(paths_of, listing.objects)
            missing = behind()
            fetched = {key: each for key, each in fetched.items() if key not in missing}
            fetched |= await self._download_all(missing, pack, scratch)
            if behind():
                before, listing = listing, await self._list(listing.ignore_file)
                if listing != before or not listing.objects.keys() <= fetched.keys():
                    continue
                # Nothing moved, so the server gives out other ETags than it lists. The revision
                # names what we got, and the next poll fetches again.
            return await asyncio.to_thread(self._assemble, listing, paths, fetched, pack)
        raise ProblemError(
            Problem(
                "bucket-still-changing",
                f"after {MAX_ROUNDS} tries, objects still differ from their listing, or are gone"
                + "".join(f" ('{printable(key)}' is one)" for key in sorted(behind())[:1]),
                "wait for the upload to end, or leave busy objects out with spec.ignore",
            )
        )

    async def _download_all(
        self, index: Index, pack: Pack, scratch: Path
    ) -> dict[str, tuple[str, File]]:
        """Each object's ETag and content. One that is gone is left out."""
        fetched: dict[str, tuple[str, File]] = {}
        self._received = 0
        packing = asyncio.Lock()

        async def work_off(keys: Iterator[str]) -> None:
            with _Metered(scratch, self._count) as file:
                for key in keys:
                    try:
                        answer = await self._client.download(key, file, self._limits)
                    except NoSuchKey:
                        continue
                    except ProblemError as error:
                        context = f"failed to get '{printable(key)}' object"
                        raise ProblemError(error.problem.within(context)) from None
                    file.seek(0)
                    async with packing:
                        chunks = iter(partial(file.read, MEBIBYTE), b"")
                        content = await asyncio.to_thread(pack.add, chunks)
                    fetched[key] = bare_etag(answer.headers.get("etag", index[key].etag)), content

        pending = iter(index)
        try:
            async with asyncio.TaskGroup() as workers:
                for _ in range(min(DOWNLOADS_AT_ONCE, len(index))):
                    workers.create_task(work_off(pending))
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
        return fetched

    def _count(self, size: int) -> None:
        self._received += size
        self._limits.check(self._subject, self._received)

    def _assemble(
        self,
        listing: Listing,
        paths: dict[str, str],
        fetched: dict[str, tuple[str, File]],
        pack: Pack,
    ) -> Snapshot:
        contents, index = Contents(), {}
        for key in listing.objects:
            etag, file = fetched[key]
            contents.add_file(paths[key], file)
            index[key] = Listed(etag, file.size)
        if listing.ignore_file:
            contents.add_file(IGNORE_FILE, pack.add([listing.ignore_file.data]))
        self._limits.check(self._subject, contents.size, len(contents))
        return Snapshot(revision_of(index), contents, len(index))

    @asynccontextmanager
    async def _step(self, context: str) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(self._seconds):
                yield
        except TimeoutError:
            problem = Problem(
                "bucket-timed-out",
                f"{context}: it took longer than {format_duration(self._seconds)}",
                "check that the server is reachable, narrow spec.prefix, or raise spec.timeout",
            )
            raise ProblemError(problem) from None
        except ProblemError as error:
            if error.problem.code == "bucket-not-found":
                raise
            raise ProblemError(error.problem.within(context)) from None


class _Metered(io.BufferedRandom):
    """A file without a name that reports each write, for the sizes in a listing may be untrue."""

    def __init__(self, scratch: Path, count: Callable[[int], None]) -> None:
        super().__init__(tempfile.TemporaryFile(dir=scratch, buffering=0))  # noqa: SIM115
        self._count = count

    def write(self, data: "Buffer") -> int:
        self._count(memoryview(data).nbytes)
        return super().write(data)
