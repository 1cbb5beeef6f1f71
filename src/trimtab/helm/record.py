"""One revision of a release, in the form that Helm stores it."""

import base64
import gzip
import zlib
from datetime import UTC, datetime
from enum import StrEnum

import msgspec
from msgspec import Raw, Struct, field

from trimtab.api.meta import Json
from trimtab.formats.json_size import holds_more_than
from trimtab.problem import Problem, ProblemError

# A Secret holds 1 MiB, and manifests compress about twentyfold.
MAX_RECORD_BYTES = 128 << 20
MAX_RECORD_VALUES = 2_000_000

_GZIP = b"\x1f\x8b"


class State(StrEnum):
    DEPLOYED = "deployed"
    SUPERSEDED = "superseded"
    FAILED = "failed"
    UNINSTALLING = "uninstalling"
    UNINSTALLED = "uninstalled"
    PENDING_INSTALL = "pending-install"
    PENDING_UPGRADE = "pending-upgrade"
    PENDING_ROLLBACK = "pending-rollback"


class Info(Struct, omit_defaults=True):
    status: str = "unknown"
    description: str = ""
    first_deployed: str | None = None
    last_deployed: str | None = None
    deleted: str | None = None
    notes: str = ""


class Execution(Struct, omit_defaults=True):
    phase: str = ""
    started_at: str | None = None
    completed_at: str | None = None


class Hook(Struct, omit_defaults=True):
    name: str = ""
    kind: str = ""
    path: str = ""
    manifest: str = ""
    events: list[str] = []
    last_run: Execution = field(default_factory=Execution)
    weight: int = 0
    delete_policies: list[str] = []
    output_log_policies: list[str] = []


class ChartName(Struct, frozen=True, rename="camel"):
    name: str = ""
    version: str = ""
    app_version: str = ""

    def __str__(self) -> str:
        return f"{self.name}@{self.version}"


class _NamedChart(Struct):
    metadata: ChartName = field(default_factory=ChartName)


class _ChartWithDefaults(Struct):
    values: Json | None = None


class Record(Struct, omit_defaults=True):
    name: str
    info: Info
    # Most of the record, and only ever copied.
    chart: Raw
    version: int
    namespace: str
    config: Json | None = None
    manifest: str = ""
    hooks: list[Hook] = []
    # Helm 3 wrote none, and applied client-side.
    apply_method: str = ""

    @property
    def chart_name(self) -> ChartName:
        return msgspec.json.decode(self.chart, type=_NamedChart).metadata

    @property
    def chart_defaults(self) -> Json:
        return msgspec.json.decode(self.chart, type=_ChartWithDefaults).values or {}

    @property
    def server_side(self) -> bool:
        return self.apply_method == "ssa"

    @property
    def pending_action(self) -> str:
        """install, upgrade or rollback; empty once it has ended."""
        pending, _, action = self.info.status.partition("-")
        return action if pending == "pending" else ""

    def settle(self, state: State, description: str) -> None:
        self.info.status, self.info.description = state, description


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def encode(record: Record) -> str:
    """As the value in a Secret's `data`: Helm's own base64, inside the API's."""
    packed = gzip.compress(msgspec.json.encode(record), compresslevel=6, mtime=0)
    return base64.b64encode(base64.b64encode(packed)).decode()


def _unpacked(packed: bytes) -> bytes:
    """In pieces, so that one which is too large is never copied."""
    unpacker, pieces, size = zlib.decompressobj(wbits=31), [], 0
    while not unpacker.eof and (piece := unpacker.decompress(packed, 1 << 20)):
        if (size := size + len(piece)) > MAX_RECORD_BYTES:
            raise ValueError("too large")
        pieces.append(piece)
        packed = unpacker.unconsumed_tail
    return b"".join(pieces)


def decode(data: str, origin: str) -> Record:
    try:
        text = base64.b64decode(base64.b64decode(data))
        if text.startswith(_GZIP):
            text = _unpacked(text)
        if holds_more_than(text, MAX_RECORD_VALUES):
            raise ValueError("too many values")
        record = msgspec.json.decode(text, type=Record)
        _ = record.chart_name
    except (ValueError, zlib.error, msgspec.DecodeError):
        raise ProblemError(
            Problem(
                "release-record-corrupt",
                f"{origin} does not hold a Helm release record",
                "restore it from a backup, or delete it to go on from the revision before",
            )
        ) from None
    return record
