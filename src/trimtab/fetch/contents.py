"""The files of an artifact on their way into or out of an archive, and how many may be.

Contents stay on disk and are read one file at a time, so a large repository costs little memory.
"""

import os
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

from trimtab.problem import Problem, ProblemError

MEBIBYTE = 1 << 20
# In characters, for all paths together. A deep one brings a path for each of its directories.
MAX_PATHS_LENGTH = 64 * MEBIBYTE


class File(NamedTuple):
    size: int
    executable: bool
    read: Callable[[], bytes]


@dataclass(slots=True)
class Contents:
    """Paths are relative, normalised and POSIX."""

    files: dict[str, File] = field(default_factory=dict)
    directories: set[str] = field(default_factory=set)
    _paths_length: int = field(default=0, init=False, compare=False)

    def add_file(self, path: str, file: File) -> None:
        if path not in self.files:
            self._count(path)
        self.files[path] = file
        self.add_directory(parent_of(path))

    def add_directory(self, path: str) -> None:
        while path and path not in self.directories:
            self._count(path)
            self.directories.add(path)
            path = parent_of(path)

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files.values())

    def __len__(self) -> int:
        return len(self.files) + len(self.directories)

    def _count(self, path: str) -> None:
        self._paths_length += len(path)
        if self._paths_length > MAX_PATHS_LENGTH:
            raise ProblemError(
                Problem(
                    "source-too-many-files",
                    "the paths of the source's files and directories are together longer than"
                    f" the limit of {MAX_PATHS_LENGTH // MEBIBYTE} MiB",
                    "take very deep directories and very long names out of the source",
                )
            )


def parent_of(path: str) -> str:
    return path.rpartition("/")[0]


@dataclass(frozen=True, slots=True)
class SizeLimits:
    """`max_bytes` bounds a download, and also the sum of the files that it unpacks to."""

    max_bytes: int = 512 * MEBIBYTE
    max_files: int = 200_000

    def check(self, subject: str, size: int, count: int = 0) -> None:
        if size > self.max_bytes:
            raise self.too_large(subject)
        if count > self.max_files:
            raise self.too_many_files(subject)

    def too_large(self, subject: str) -> ProblemError:
        whole, rest = divmod(self.max_bytes, MEBIBYTE)
        limit = f"{self.max_bytes} bytes" if rest else f"{whole} MiB"
        return ProblemError(
            Problem(
                "source-too-large",
                f"{subject} is larger than the limit of {limit}",
                "make it smaller, or raise `trimtab run --max-repository-size`",
            )
        )

    def too_many_files(self, subject: str) -> ProblemError:
        return ProblemError(
            Problem(
                "source-too-many-files",
                f"{subject} has more than the limit of {self.max_files} files and directories",
                "keep only what you deliver, with spec.sparseCheckout or a Bucket's spec.prefix",
            )
        )


class Pack:
    """Many contents in one file that has no name.

    Deleting the cache cannot take it away, and the kernel frees it with its last reader.
    """

    def __init__(self, scratch: Path) -> None:
        # A buffer would keep what a full disk refused, and fail again where no one can catch it.
        self._file = tempfile.TemporaryFile(dir=scratch, buffering=0)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def add(self, chunks: Iterable[bytes | memoryview], *, executable: bool = False) -> File:
        offset = self._file.tell()
        for chunk in chunks:
            left = memoryview(chunk)
            while left:
                left = left[self._file.write(left) :]
        size = self._file.tell() - offset
        return File(size, executable, partial(self._read, offset, size))

    def _read(self, offset: int, size: int) -> bytes:
        return os.pread(self._file.fileno(), size, offset)


@contextmanager
def using_cache(root: Path) -> Iterator[None]:
    """Report a full, read-only or vanished cache folder."""
    try:
        yield
    except OSError as error:
        raise ProblemError(
            Problem(
                "artifact-storage-failed",
                f"cannot use the cache folder {root}: {error.strerror or error}",
                "give --cache-dir a writable folder with free space",
            )
        ) from error
