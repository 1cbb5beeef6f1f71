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
_MAPPING_START, _MAPPING_END = events.MappingStartEvent(None, None, True), events.MappingEndEvent()
_SEQUENCE_START = events.SequenceStartEvent(None, None, True)
_SEQUENCE_END = events.SequenceEndEvent()


def dump_all(documents: Iterable[Any]) -> str:
    """Keys keep their order, and no line is folded."""
    return "---\n".join(map(_Writer(_UNLIMITED).dump, documents))


def dump_as_go(document: Any) -> str:
    """With the quotes and folded lines of kustomize's output, which substitution depends on."""
    return _Writer(_GO_WIDTH).dump(document)


class _Writer:
    def __init__(self, width: int) -> None:
        self._width = width
        # Manifests repeat their words, and choosing the quotes is most of the work.
        self._words: dict[str, events.ScalarEvent] = {}

    def dump(self, document: Any) -> str:
        text = io.StringIO()
        emit = CEmitter(text, width=self._width, allow_unicode=True).emit
        emit(events.StreamStartEvent())
        emit(events.DocumentStartEvent(explicit=False))
        self._emit(document, emit)
        emit(events.DocumentEndEvent(explicit=False))
        # The end of the document flushes. Ending the stream too would only add a line of dots.
        return text.getvalue()

    def _emit(self, value: Any, emit: Callable[[Any], None]) -> None:
        if isinstance(value, str):
            if value not in self._words:
                style = _style(value)
                self._words[value] = events.ScalarEvent(
                    None, None, (True, True), str(value), style=style
                )
            emit(self._words[value])
        elif isinstance(value, Mapping):
            emit(_MAPPING_START)
            for key, each in value.items():
                self._emit(key, emit)
                self._emit(each, emit)
            emit(_MAPPING_END)
        elif isinstance(value, list | tuple):
            emit(_SEQUENCE_START)
            for each in value:
                self._emit(each, emit)
            emit(_SEQUENCE_END)
        else:
            text = "null" if value is None else scalars.as_text(value)
            emit(events.ScalarEvent(None, None, (True, False), text))


def _style(text: str) -> str | None:
    """None leaves it to the emitter, which quotes only what the syntax demands."""
    if "\n" in text:
        return "|"
    ambiguous = (
        not isinstance(scalars.resolve(text, Dialect.KUBECTL), str)
        or scalars.resolve(text, Dialect.KUSTOMIZE) != text
        or text == "<<"
        or _SEXAGESIMAL.fullmatch(text)
        or scalars.timestamp(text)
    )
    return '"' if ambiguous else None
