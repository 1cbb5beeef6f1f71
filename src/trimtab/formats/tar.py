"""The entries of a tar archive that nobody vouches for.

Left to itself, tarfile loads a header whole, however large, keeps every entry that it has seen
with a copy of all global headers, and takes a damaged header for the end of the archive. It also
believes sizes that lead backwards or into other entries, and before Python 3.11.10 some pax
headers take it hours to read.
"""

import re
import tarfile
from collections.abc import Iterator
from typing import IO, Protocol, cast

# For all the headers of one entry together. Go's reader allows as much for each.
_MAX_HEADER_BYTES = 1 << 20

_PAX_TYPES = (tarfile.XHDTYPE, tarfile.XGLTYPE, tarfile.SOLARIS_XHDTYPE)
_PAX_RECORD = re.compile(rb"([0-9]{1,20}) [^=]+=")
# More than a file's name can have.
_MANY_DIGITS = re.compile(rb"(?<![0-9])[0-9]{256}")


class Stream(Protocol):
    def read(self, size: int, /) -> bytes: ...

    def seek(self, offset: int, /) -> int: ...

    def tell(self) -> int: ...


def entries(stream: Stream) -> Iterator[tuple[tarfile.TarInfo, IO[bytes] | None]]:
    """Each with its content, if it is a regular file. Raises what tarfile raises."""
    guard = _Guard(stream)
    archive = tarfile.TarFile(fileobj=cast("IO[bytes]", guard), encoding="utf-8", tarinfo=_Entry)
    while member := archive.next():
        vars(archive).update(members=[], pax_headers={})
        _check_extent(member, archive.offset - member.offset_data)
        guard.room = None
        yield member, archive.extractfile(member) if member.isreg() else None
        guard.room = _MAX_HEADER_BYTES
    # Half a tree would prune the other half.
    if any(guard.last):
        raise tarfile.ReadError("an entry has a damaged header")


def _check_extent(member: tarfile.TarInfo, room: int) -> None:
    """`room` is what lies between its headers and those of the next entry."""
    whole = [(0, member.size)] if member.isreg() else []
    stretches = cast("list[tuple[int, int]] | None", member.sparse)
    end = stored = 0
    for start, size in whole if stretches is None else stretches:
        # GNU's own format fills its map up with zeros.
        if size < 0 or (start < end and (start, size) != (0, 0)):
            raise tarfile.ReadError("an entry's parts overlap")
        end, stored = max(end, start + size), stored + size
    if member.size < 0 or stored > room:
        raise tarfile.ReadError("an entry has an impossible size")


def _check_records(header: bytes) -> None:
    at = 0
    while found := _PAX_RECORD.match(header, at):
        at += int(found[1])
        if at <= found.end() or header[at - 1 : at] != b"\n":
            raise tarfile.ReadError("an entry has a damaged pax header")
    if any(header[at:]) or _MANY_DIGITS.search(header):
        raise tarfile.ReadError("an entry has a damaged pax header")


class _Entry(tarfile.TarInfo):
    def _proc_member(self, archive: tarfile.TarFile) -> tarfile.TarInfo:
        """tarfile's hook for subclasses, between an entry's first block and what follows it."""
        cast("_Guard", archive.fileobj).records_follow = self.type in _PAX_TYPES
        try:
            return super()._proc_member(archive)  # type: ignore[misc, no-any-return]
        except (IndexError, ValueError):
            raise tarfile.ReadError("an entry has a damaged header") from None


class _Guard:
    def __init__(self, stream: Stream) -> None:
        self._read, self.seek, self.tell = stream.read, stream.seek, stream.tell
        # None while a file's content is read.
        self.room: int | None = _MAX_HEADER_BYTES
        self.last = b""
        self.records_follow = False

    def read(self, size: int) -> bytes:
        if self.room is not None:
            if not 0 <= size <= self.room:
                raise tarfile.ReadError("an entry has an oversized header")
            self.room -= size
        self.last = self._read(size)
        if self.records_follow:
            self.records_follow = False
            _check_records(self.last)
        return self.last
