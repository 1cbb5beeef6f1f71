"""Tells a damaged scratch repository from a fault of the remote: Git words both alike."""

import hashlib
import re
from pathlib import Path

from trimtab.fetch.contents import MEBIBYTE
from trimtab.fetch.git.command import HEAD

_HASHES = re.compile(rb"(?:[0-9a-f]{40}\n)+")
_CHECKSUM_BYTES = 20


def is_intact(repository: Path) -> bool:
    """Reads all that was downloaded, so ask only after a failure."""
    try:
        lists = [*repository.glob("shallow"), *repository.glob("refs/**/*")]
        packs = repository.glob("objects/pack/pack-*")
        return (
            (repository / "HEAD").read_bytes() == HEAD
            and all((repository / each).is_dir() for each in ("objects", "refs"))
            and all(_HASHES.fullmatch(each.read_bytes()) for each in lists if each.is_file())
            and all(_ends_in_its_checksum(each) for each in packs if each.suffix != ".keep")
        )
    except OSError:
        return False


def _ends_in_its_checksum(path: Path) -> bool:
    digest, left = hashlib.sha1(usedforsecurity=False), path.stat().st_size - _CHECKSUM_BYTES
    with path.open("rb") as file:
        while left > 0 and (chunk := file.read(min(left, MEBIBYTE))):
            digest.update(chunk)
            left -= len(chunk)
        return file.read() == digest.digest()
