"""JSON logs, with the keys that `flux logs` reads. A pass's lines name its object."""

import logging
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import TextIO

import msgspec

from trimtab.api.meta import Ref
from trimtab.problem import printable

_logger = logging.getLogger("trimtab")
_subject: ContextVar[Ref | None] = ContextVar("subject", default=None)


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        moment = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        line: dict[str, object] = {
            # Flux has no level between these two.
            "level": "error" if record.levelno >= logging.WARNING else record.levelname.lower(),
            "ts": moment.replace("+00:00", "Z"),
            "msg": printable(record.getMessage()),
        }
        if subject := _subject.get():
            line |= {
                "controller": subject.kind.lower(),
                "controllerGroup": subject.group,
                "controllerKind": subject.kind,
                "namespace": subject.namespace,
                "name": subject.name,
            }
        line |= {
            name: printable(str(value)) for name, value in getattr(record, "fields", {}).items()
        }
        if record.exc_info:
            line["stacktrace"] = self.formatException(record.exc_info)
        return msgspec.json.encode(line).decode()


def configure(stream: TextIO, level: str = "info") -> None:
    """Libraries log through the same handler: one line that is not JSON ends `flux logs`."""
    handler = logging.StreamHandler(stream)
    handler.setFormatter(JsonFormatter())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    _logger.setLevel(level.upper())


@contextmanager
def about(subject: Ref | None) -> Iterator[None]:
    token = _subject.set(subject)
    try:
        yield
    finally:
        _subject.reset(token)


def debug(message: str, **fields: object) -> None:
    _logger.debug(message, extra={"fields": fields})


def info(message: str, **fields: object) -> None:
    _logger.info(message, extra={"fields": fields})


def error(message: str, **fields: object) -> None:
    _logger.error(message, extra={"fields": fields})


@contextmanager
def containing_bugs() -> Iterator[None]:
    """A bug that one object meets must stop that object alone. It is logged, and ends the block."""
    try:
        yield
    except Exception as cause:  # noqa: BLE001
        # Not the exception's text, which may quote a secret.
        frames = "".join(traceback.format_tb(cause.__traceback__))
        error("internal error", error=type(cause).__name__, stacktrace=frames)
