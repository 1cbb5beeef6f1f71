"""The folder that holds the artifacts' files: writing, checking and deleting them.

Anything may happen to a file that has a name, at any moment. So a digest is taken from the bytes
on their way in, and a reader gets a copy without a name, checked on its way out.
"""

import hashlib
import io
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, cast

from trimtab.fetch.contents import MEBIBYTE, using_cache

RETAINED_RECORDS = 2
RETAINED_SECONDS = 60

_SCRATCH = ".scratch"
_ABANDONED_SECONDS = 3600
_COPY_IN_MEMORY_BYTES = 2 * MEBIBYTE


def expired(ages: Mapping[str, float], current: str) -> list[str]:
    """Which of a source's archives to delete, given each one's age in seconds."""
    others = sorted((name for name in ages if name != current), key=ages.__getitem__)
    kept = [name for name in others if ages[name] <= RETAINED_SECONDS][: RETAINED_RECORDS - 1]
    return [name for name in others if name not in kept]


class CacheFolder:
    def __init__(self, root: Path) -> None:
        self.root = root
        # Each file's digest, and what the file looked like when that was taken.
        self._hashed: dict[str, tuple[str, tuple[int, ...]]] = {}
        self._sweep_scratch()

    def location(self, path: str) -> Path | None:
        """Paths come from requests and from status, so only <kind>/<ns>/<name>/<file> passes."""
        parts = path.split("/")
        plain = all(part and part[0] != "." and part.isprintable() for part in parts)
        return self.root / path if plain and len(parts) == 4 else None

    def scratch(self) -> Path:
        with using_cache(self.root):
            (self.root / _SCRATCH).mkdir(mode=0o700, parents=True, exist_ok=True)
        return self.root / _SCRATCH

    def write(self, location: Path, fill: Callable[[IO[bytes]], None]) -> tuple[str, int]:
        """Returns the digest and the size. Readers see the whole file, or the one before it."""
        with tempfile.TemporaryDirectory(dir=self.scratch(), ignore_cleanup_errors=True) as folder:
            draft = Path(folder, "archive")
            with draft.open("wb") as file:
                draft.chmod(0o600)
                writer = _HashingWriter(file)
                fill(cast(IO[bytes], writer))
                file.flush()
                digest, size = writer.digest, file.tell()
                location.parent.mkdir(parents=True, exist_ok=True)
                draft.replace(location)
                # The draft may have been damaged. No file looks like this, so it will be checked.
                unchecked = (*_identity(file), 0)
                self._hashed[location.relative_to(self.root).as_posix()] = (digest, unchecked)
        return digest, size

    def open(self, path: str, digest: str) -> IO[bytes] | None:
        """A copy of the file, at its start, if it is there and has that digest."""
        if (file := self._file(path)) is None:
            return None
        with file, using_cache(self.root), ExitStack() as stack:
            identity = _identity(file)
            copy: IO[bytes] = io.BytesIO()
            if os.fstat(file.fileno()).st_size > _COPY_IN_MEMORY_BYTES:
                copy = stack.enter_context(tempfile.TemporaryFile(dir=self.scratch()))
            writer = _HashingWriter(copy)
            for chunk in _chunks(file):
                writer.write(chunk)
            self._hashed[path] = (writer.digest, identity)
            if writer.digest != digest:
                return None
            copy.seek(0)
            stack.pop_all()
            return copy

    def holds(self, path: str, digest: str) -> bool:
        if (file := self._file(path)) is None:
            return False
        with file:
            return self._digest(path, file) == digest

    def places(self, path: str, digest: str) -> set[tuple[str, object]]:
        """Where to look for a digest. A file that is written again counts as a new place."""
        known = self._hashed.copy().items()
        return {(path, None), *((each, seen) for each, seen in known if seen[0] == digest)}

    def retire(self, current: str) -> None:
        folder, _, name = current.rpartition("/")
        if self.location(current) is None:
            return
        # The next pass tries again, and the next write reports a folder that cannot be used.
        with suppress(OSError):
            now = time.time()
            ages = {
                file.name: now - file.stat().st_mtime for file in (self.root / folder).iterdir()
            }
            for old in expired(ages, name):
                self._hashed.pop(f"{folder}/{old}", None)
                (self.root / folder / old).unlink()

    def remove(self, folder: str) -> None:
        for path in list(self._hashed):
            if path.startswith(f"{folder}/"):
                self._hashed.pop(path, None)
        shutil.rmtree(self.root / folder, ignore_errors=True)

    def _file(self, path: str) -> IO[bytes] | None:
        location = self.location(path)
        try:
            return location.open("rb") if location else None
        except OSError:
            return None

    def _digest(self, path: str, file: IO[bytes]) -> str:
        """Hashes a file only when it is new to us or has changed."""
        identity = _identity(file)
        seen = self._hashed.get(path)
        if seen is None or seen[1] != identity:
            seen = self._hashed[path] = (_sha256(file), identity)
        return seen[0]

    def _sweep_scratch(self) -> None:
        """Remove what a killed process left. Younger folders may be a running neighbour's."""
        with suppress(OSError):
            for folder in (self.root / _SCRATCH).iterdir():
                if time.time() - folder.stat().st_mtime > _ABANDONED_SECONDS:
                    shutil.rmtree(folder, ignore_errors=True)


class _HashingWriter:
    def __init__(self, target: IO[bytes]) -> None:
        self._target = target
        self._hash = hashlib.sha256()

    @property
    def digest(self) -> str:
        return f"sha256:{self._hash.hexdigest()}"

    def write(self, data: bytes) -> int:
        self._hash.update(data)
        return self._target.write(data)


def _chunks(file: IO[bytes]) -> Iterator[bytes]:
    """A file that cannot be read ends early, and so has another digest."""
    with suppress(OSError):
        while chunk := file.read(MEBIBYTE):
            yield chunk


def _identity(file: IO[bytes]) -> tuple[int, ...]:
    stat = os.fstat(file.fileno())
    return stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


def _sha256(file: IO[bytes]) -> str:
    digest = hashlib.sha256()
    for chunk in _chunks(file):
        digest.update(chunk)
    return f"sha256:{digest.hexdigest()}"
