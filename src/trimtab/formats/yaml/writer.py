"""Writes YAML that every dialect reads back with the same types.

PyYAML's own dumper leaves `y`, `1e3` and `089` unquoted, and the Go tools take those for a boolean
and two numbers. Go's emitter descends from the same C library, so with the same choice of quotes
the text is the same too.
"""

import io
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from yaml import events
from yaml._yaml import CEmitter

from trimtab.formats.yaml import scalars
from trimtab.formats.yaml.scalars import Dialect

_GO_WIDTH = 80
_UNLIMITED = -1
# Numbers to a strict reader of YAML 1.1, such as 1:30.
_SEXAGESIMAL = re.compile(r"[-+]?[0-9][0-9_]*(?::[0-5]?[0-9])+(?:\.[0-9_]*)?")


def dump_all(documents: Iterable[Any]) -> str:
    """Keys keep their order, and no line is folded."""
    return "---\n".join(_dump(document, _UNLIMITED) for document in documents)


def dump_as_go(document: Any) -> str:
    """With the quotes and folded lines of kustomize's output, which substitution depends on."""
    return _dump(document, _GO_WIDTH)


def _dump(document: Any, width: int) -> str:
    text = io.StringIO()
    emit = CEmitter(text, width=width, allow_unicode=True).emit
    emit(events.StreamStartEvent())
    emit(events.DocumentStartEvent(explicit=False))
    _emit(document, emit)
    emit(events.DocumentEndEvent(explicit=False))
    # The end of the document flushes. Ending the stream too would only add a line of dots.
    return text.getvalue()


def _emit(value: Any, emit: Callable[[Any], None]) -> None:
    if isinstance(value, str):
        emit(events.ScalarEvent(None, None, (True, True), str(value), style=_style(value)))
    elif isinstance(value, Mapping):
        emit(events.MappingStartEvent(None, None, True))
        for key, each in value.items():
            _emit(key, emit)
            _emit(each, emit)
        emit(events.MappingEndEvent())
    elif isinstance(value, list | tuple):
        emit(events.SequenceStartEvent(None, None, True))
        for each in value:
            _emit(each, emit)
        emit(events.SequenceEndEvent())
    else:
        text = "null" if value is None else scalars.as_text(value)
        emit(events.ScalarEvent(None, None, (True, False), text))


def _style(text: str) -> str | None:
    """None leaves it to the emitter, which quotes only what the syntax demands."""
    if "\n" in text:
        return "|"
    ambiguous = (
        not isinstance(scalars.resolve(text, Dialect.KUBECTL), str)
        or text == "<<"
        or _SEXAGESIMAL.fullmatch(text)
        or scalars.timestamp(text)
    )
    return '"' if ambiguous else None
