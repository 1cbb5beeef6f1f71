"""Reads an index in any form of YAML, from the parser's events. Slow, but its word is final.

Each entry is boiled down as soon as it ends, so the document is never in memory.
"""

import asyncio
from collections.abc import Iterable
from itertools import islice
from typing import IO, Any, NamedTuple

from yaml import events
from yaml._yaml import CParser
from yaml.error import MarkedYAMLError
from yaml.reader import ReaderError

from trimtab.fetch.charts.index import (
    ENTRIES_IN_A_BLOCK,
    INDEX_FILE,
    MAX_CHARTS,
    MAX_ENTRY,
    Index,
    Versions,
    block_of,
    entry_of,
)
from trimtab.formats.chart.metadata import as_string
from trimtab.formats.yaml import scalars
from trimtab.formats.yaml.reader import MAX_DEPTH
from trimtab.problem import Problem, ProblemError

# In characters: all anchored values together, and all that aliases stand for.
MAX_ANCHORED = 4 << 20
MAX_ALIASED = 64 << 20

_EVENTS_IN_A_SLICE = 300
# How many collections are open around a chart's list of versions, and around one of its entries.
_LIST_DEPTH, _ENTRY_DEPTH = 2, 3

_DIALECT = scalars.Dialect.KUBECTL
_WORDS = scalars.WORDS[_DIALECT]


async def read_yaml(file: IO[bytes]) -> Index:
    file.seek(0)
    if file.read(1024).lstrip().startswith((b"<!", b"<?", b"<h", b"<H")):
        raise _not_an_index("it is a web page")
    file.seek(0)
    stream = iter(CParser(file).get_event, None)
    builder = _Builder()
    try:
        while batch := _first_document(stream, builder):
            builder.feed(batch)
            await asyncio.sleep(0)
    except MarkedYAMLError as error:
        raise _invalid(error.problem or "it is not YAML", error.problem_mark) from None
    except (ReaderError, UnicodeDecodeError):
        raise _invalid("it holds a control character, or is not text", None) from None
    return builder.index()


def _first_document(stream: Iterable[Any], builder: "_Builder") -> list[Any]:
    """The next slice of it. Helm reads no further, whatever follows."""
    batch = []
    for event in islice(stream, 0 if builder.done else _EVENTS_IN_A_SLICE):
        batch.append(event)
        if type(event) is events.DocumentEndEvent:
            break
    return batch


class _Open(NamedTuple):
    """A collection that has begun."""

    start: Any
    # Of the collection around it: a list's items, or a mapping's keys and values in turn.
    outer_items: list[Any]
    aliased_before: int


class _Builder:
    def __init__(self) -> None:
        self.done = False
        self._open: list[_Open] = []
        self._items: list[Any] = []
        self._blocks: list[bytes] = []
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._anchored = self._aliased = 0
        # Where the last entry ended. What was read since then is still held whole.
        self._released = 0

    def feed(self, batch: list[Any]) -> None:
        for event in batch:
            kind = type(event)
            if kind is events.ScalarEvent:
                value = text = event.value
                plain = not event.style and event.tag is None
                if plain and (text in _WORDS or text[0] in scalars.NUMBER_STARTS):
                    value = scalars.resolve(text, _DIALECT)
                if event.anchor:
                    self._anchor(event, value, len(text), len(text))
                self._items.append(value)
            elif kind is events.MappingStartEvent or kind is events.SequenceStartEvent:
                if len(self._open) >= MAX_DEPTH:
                    raise _too_complex(f"values are nested more than {MAX_DEPTH} deep", event)
                self._open.append(_Open(event, self._items, self._aliased))
                self._items = []
            elif kind is events.MappingEndEvent or kind is events.SequenceEndEvent:
                self._close(event)
            elif kind is events.AliasEvent:
                self._items.append(self._alias(event))
            elif kind is events.DocumentEndEvent:
                self.done = True
        if self._open:
            self._check_held(batch[-1])

    def index(self) -> Index:
        root = self._items[0] if self._items else None
        if not isinstance(root, dict):
            raise _not_an_index("it is empty" if root is None else "it is not a mapping")
        fields = {str(key).lower(): value for key, value in root.items()}
        if not fields.get("apiversion"):
            raise _not_an_index("no API version specified")
        entries = fields.get("entries") or {}
        if not isinstance(entries, dict):
            raise _not_an_index("its entries are not a mapping of chart names")
        return Index({as_string(name): _versions(each) for name, each in entries.items()})

    def _close(self, end: Any) -> None:
        start, outer, aliased_before = self._open.pop()
        items, self._items = self._items, outer
        is_mapping = type(end) is events.MappingEndEvent
        depth = len(self._open)
        listed = depth in (_LIST_DEPTH, _ENTRY_DEPTH) and self._within_entries()
        value: Any = _mapping(items, start) if is_mapping else items
        if listed and depth == _LIST_DEPTH:
            value = Versions(() if is_mapping else (*self._blocks, block_of(items)))
            self._blocks = []
            if len(outer) > 2 * MAX_CHARTS:
                raise _too_complex(f"it lists more than {MAX_CHARTS} charts", start)
        if start.anchor:
            written = end.end_mark.index - start.start_mark.index
            self._anchor(start, value, written, written + self._aliased - aliased_before)
        if listed and depth == _ENTRY_DEPTH:
            outer.append(entry_of(value))
            if len(outer) >= ENTRIES_IN_A_BLOCK and self._in_a_list():
                self._blocks.append(block_of(outer))
                outer.clear()
        else:
            outer.append(value)
        if listed and (depth == _LIST_DEPTH or self._in_a_list()):
            self._check_held(end)
            self._released = end.end_mark.index

    def _within_entries(self) -> bool:
        of_root = self._open[1].outer_items
        return len(of_root) % 2 == 1 and str(of_root[-1]).lower() == "entries"

    def _in_a_list(self) -> bool:
        return type(self._open[-1].start) is events.SequenceStartEvent

    def _check_held(self, event: Any) -> None:
        if event.end_mark.index - self._released > MAX_ENTRY:
            raise _too_complex(f"one entry or field is longer than {MAX_ENTRY >> 20} MiB", event)

    def _anchor(self, event: Any, value: Any, written: int, expanded: int) -> None:
        self._anchors[event.anchor] = (value, expanded)
        self._anchored += written + len(event.anchor)
        if self._anchored > MAX_ANCHORED:
            raise _too_complex(f"its anchors hold more than {MAX_ANCHORED >> 20} MiB", event)

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            raise _invalid("an alias has no anchor above it", event.start_mark)
        value, expanded = self._anchors[event.anchor]
        self._aliased += expanded
        if self._aliased > MAX_ALIASED:
            raise _too_complex(f"its aliases expand to more than {MAX_ALIASED >> 20} MiB", event)
        return value


def _mapping(items: list[Any], start: Any) -> dict[Any, Any]:
    mapping: dict[Any, Any] = {}
    for key, value in zip(items[::2], items[1::2], strict=True):
        if key == "<<":
            for merged in reversed(value) if isinstance(value, list) else [value]:
                mapping |= merged if isinstance(merged, dict) else {}
        elif isinstance(key, str | int | float):
            mapping[key] = value
        else:
            raise _invalid("a key is not a string", start.start_mark)
    return mapping


def _versions(value: Any) -> Versions:
    if isinstance(value, list):
        # An alias of a list that was written elsewhere.
        return Versions((block_of(value),))
    return value if isinstance(value, Versions) else Versions()


def _not_an_index(cause: str) -> ProblemError:
    return ProblemError(
        Problem(
            "chart-index-invalid",
            f"{INDEX_FILE} is not the index of a chart repository: {cause}",
            "use the address that `helm repo add` takes",
        )
    )


def _invalid(cause: str, mark: Any) -> ProblemError:
    return ProblemError(
        Problem(
            "chart-index-invalid",
            f"the repository's index cannot be read: {cause}",
            "have its owner write it again with `helm repo index`",
            file=INDEX_FILE,
            line=mark.line + 1 if mark else None,
        )
    )


def _too_complex(excess: str, event: Any) -> ProblemError:
    return ProblemError(
        Problem(
            "chart-index-too-complex",
            f"the repository's index is refused: {excess}",
            "have its owner write it again with `helm repo index`, or split the repository",
            file=INDEX_FILE,
            line=event.start_mark.line + 1,
        )
    )
