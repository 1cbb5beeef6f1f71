"""The private folder that one build runs in.

It may hold decrypted files, so it is then kept in memory where the system allows. A folder that a
killed process left behind is removed by the next one; the lock tells the two apart.
"""

import contextlib
import errno
import fcntl
import functools
import os
import shutil
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

# The copy of the tree, within the folder.
ARTIFACT = "artifact"

_PREFIX = "trimtab-build-"
_MEMORY = "/dev/shm"
# Covers the moment between creating a folder and locking it.
_GRACE_SECONDS = 5
# The standard library makes and removes folders by recursion.
_MAX_DEPTH = 200


class Scratch:
    def __init__(self, *, in_memory: bool) -> None:
        _sweep_once()
        parent = _MEMORY if in_memory and os.access(_MEMORY, os.W_OK | os.X_OK) else None
        # Kustomize prints resolved paths, and we must recognise them.
        self.path = Path(os.path.realpath(tempfile.mkdtemp(prefix=_PREFIX, dir=parent)))
        self.artifact = self.path / ARTIFACT
        self._lock = os.open(self.path, os.O_RDONLY)
        fcntl.flock(self._lock, fcntl.LOCK_SH)

    def write(self, files: Iterable[tuple[str, bytes]]) -> None:
        made = set()
        for name, content in files:
            if name.count("/") > _MAX_DEPTH:
                raise OSError(errno.ENAMETOOLONG, f"a path is over {_MAX_DEPTH} directories deep")
            path = os.path.normpath(os.path.join(self.artifact, name))
            if (folder := os.path.dirname(path)) not in made:
                os.makedirs(folder, exist_ok=True)
                made.add(folder)
            with open(path, "wb") as file:
                file.write(content)

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
        os.close(self._lock)


def sweep(parent: Path) -> None:
    for folder in parent.glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError):  # In use, gone, or another user's.
            descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            try:
                if time.time() - os.fstat(descriptor).st_mtime > _GRACE_SECONDS:
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    shutil.rmtree(folder)
            finally:
                os.close(descriptor)


@functools.cache
def _sweep_once() -> None:
    sweep(Path(_MEMORY))
    sweep(Path(tempfile.gettempdir()))
