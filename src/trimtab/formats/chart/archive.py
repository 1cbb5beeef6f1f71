"""The .tgz of a chart: one folder, of any name, that holds the chart's files."""

import gzip
import io
import posixpath
import re
import tarfile
import zlib
from collections.abc import Mapping
from typing import IO

from trimtab.formats import tar
from trimtab.formats.yaml.budget import Budget
from trimtab.problem import Problem, ProblemError

# Helm refuses more than this, so a larger chart could never be rendered.
MAX_CHART_BYTES = 100 << 20
MAX_FILE_BYTES = 5 << 20

_GZIP_MAGIC = b"\x1f\x8b"
_CHUNK = 1 << 16
# A chart is packed for each render, and never leaves the cluster.
_COMPRESSION = 1
_DRIVE = re.compile(r"[a-zA-Z]:/")
_REPACKAGE = "package the chart again with `helm package`, and publish it"


class Allowance:
    """What a chart and all the archives nested in it may unpack to, together."""

    def __init__(self) -> None:
        self.left = MAX_CHART_BYTES
        self.metadata = Budget("the Chart.yaml files of the chart and its subcharts")

    def spend(self, size: int) -> None:
        self.left -= size
        if self.left < 0:
            raise ProblemError(
                Problem(
                    "chart-too-large",
                    f"the chart unpacks to more than {MAX_CHART_BYTES >> 20} MiB, Helm's limit",
                    "list what the chart does not need in its .helmignore",
                )
            )


def check_file_size(path: str, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise ProblemError(
            Problem(
                "chart-file-too-large",
                f"a file of the chart is larger than {MAX_FILE_BYTES >> 20} MiB, Helm's limit",
                "split the file, or list it in the chart's .helmignore",
                file=path,
            )
        )


def unpack(file: IO[bytes], allowance: Allowance) -> dict[str, bytes]:
    """A link becomes an empty file, as it does in Helm, and is never followed."""
    files: dict[str, bytes] = {}
    plain = _inflate(file, allowance)
    try:
        for member, content in tar.entries(plain):
            if member.isdir():
                continue
            path = path_of(member.name)
            check_file_size(path, member.size)
            if member.issparse():
                allowance.spend(member.size)
            files[path] = content.read() if content else b""
    except (tarfile.TarError, ValueError, OverflowError, RecursionError):
        raise _corrupt("what it compresses is not a whole tar archive") from None
    return files


def pack(folder: str, files: Mapping[str, bytes]) -> bytes:
    """The same files always give the same bytes."""
    packed = io.BytesIO()
    with (
        gzip.GzipFile(fileobj=packed, mode="wb", compresslevel=_COMPRESSION, mtime=0) as zipped,
        tarfile.open(fileobj=zipped, mode="w", encoding="utf-8") as archive,
    ):
        # Chart.yaml comes first for the tools that read no further.
        for path in sorted(files, key=lambda path: (path != "Chart.yaml", path)):
            member = tarfile.TarInfo(f"{folder}/{path}")
            member.size = len(files[path])
            archive.addfile(member, io.BytesIO(files[path]))
    return packed.getvalue()


def _inflate(file: IO[bytes], allowance: Allowance) -> io.BytesIO:
    """Every gzip member, up to whatever else follows them."""
    plain = io.BytesIO()
    pending = file.read(_CHUNK)
    if not pending.startswith(_GZIP_MAGIC):
        html = pending.lstrip().startswith(b"<")
        raise _corrupt("it is a web page" if html else "it is not compressed with gzip")
    while pending.startswith(_GZIP_MAGIC):
        inflater = zlib.decompressobj(wbits=16 + zlib.MAX_WBITS)
        while not inflater.eof:
            pending = pending or file.read(_CHUNK)
            try:
                chunk = inflater.decompress(pending, _CHUNK)
            except zlib.error:
                raise _corrupt("its compressed data is damaged") from None
            if not (chunk or pending or inflater.eof):
                raise _corrupt("it is cut short")
            allowance.spend(len(chunk))
            plain.write(chunk)
            pending = inflater.unconsumed_tail
        pending = inflater.unused_data + file.read(len(_GZIP_MAGIC))
    plain.seek(0)
    return plain


def path_of(name: str) -> str:
    """In the chart, for an entry of its archive."""
    # Helm on Windows once wrote backslashes.
    inside = name.partition("\\" if "\\" in name else "/")[2].replace("\\", "/")
    path = posixpath.normpath(inside)
    if path == ".":
        raise ProblemError(
            Problem(
                "chart-archive-layout",
                f"the chart's archive has '{name}' at its top, where only one folder may be",
                "put the chart in a folder of its own inside the archive, as `helm package` does",
            )
        )
    if path.startswith(("/", "..")) or _DRIVE.match(path) or "\0" in path:
        raise ProblemError(
            Problem(
                "chart-archive-escapes",
                f"the chart's archive has an entry that leads out of its folder: {name!r}",
                _REPACKAGE,
            )
        )
    return path


def _corrupt(cause: str) -> ProblemError:
    return ProblemError(
        Problem("chart-archive-corrupt", f"the chart's archive cannot be read: {cause}", _REPACKAGE)
    )
