"""Builds values from the events of PyYAML's C parser."""

import base64
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from yaml import events
from yaml._yaml import CParser
from yaml.error import MarkedYAMLError
from yaml.reader import ReaderError

from trimtab.formats.yaml import scalars
from trimtab.formats.yaml.budget import MAX_PLACES_BYTES, Budget
from trimtab.formats.yaml.scalars import NUMBER_STARTS, Dialect
from trimtab.formats.yaml.text import (
    TEMPLATE_FIX,
    decode,
    invalid,
    not_unicode,
    syntax_problem,
    unreadable_character,
)
from trimtab.problem import Problem, ProblemError

MAX_DEPTH = 200
# How much text a file's aliases may stand for.
MAX_ALIASED_CHARACTERS = 4 << 20

# A key or a list index.
Step = str | int
_Path = tuple[Step, ...]

# About what it takes to remember a path.
_PLACE_BYTES, _STEP_BYTES = 160, 8

_TAG = "tag:yaml.org,2002:"
_TYPED_TAGS: dict[str, tuple[type, ...]] = {
    f"{_TAG}int": (int,),
    f"{_TAG}float": (int, float),
    f"{_TAG}bool": (bool,),
    f"{_TAG}null": (type(None),),
}


@dataclass(frozen=True, slots=True)
class Document:
    """A value that knows where its parts were written. Lines count from 1."""

    value: Any
    line: int
    # The paths of keys that were given twice, which the kubectl dialect forgives.
    repeated: tuple[tuple[Step, ...], ...]
    _lines: dict[_Path, int]
    _blocks: dict[_Path, int] = field(default_factory=dict)
    # From where an alias or a merge key puts a value to where that value is written.
    _copies: dict[_Path, _Path] = field(default_factory=dict)

    def line_of(self, *path: Step) -> int:
        """The line of a key or list entry; failing that, of the nearest one above it."""
        found = (self._find(self._lines, path[:end]) for end in range(len(path), 0, -1))
        return next(filter(None, found), self.line)

    def block_line_of(self, *path: Step) -> int | None:
        """Where a text starts whose lines are lines of the file, as those of a `|` block are."""
        return self._find(self._blocks, path)

    def _find(self, lines: dict[_Path, int], path: _Path) -> int | None:
        # A key that is given twice can be a copy of itself.
        for _ in range(MAX_DEPTH):
            end = next((n for n in range(len(path), 0, -1) if path[:n] in self._copies), 0)
            if path in lines or not end:
                break
            path = self._copies[path[:end]] + path[end:]
        return lines.get(path)


def load_all(
    data: bytes | str,
    *,
    file: str = "",
    dialect: Dialect = Dialect.KUBECTL,
    budget: Budget | None = None,
) -> list[Any]:
    """Every document that is not empty."""
    return [each.value for each in _Reader(data, file, dialect, budget).documents()]


def load(
    data: bytes | str,
    *,
    file: str = "",
    dialect: Dialect = Dialect.KUBECTL,
    budget: Budget | None = None,
) -> Any:
    """The first document that is not empty, or None. Like the Go tools, it reads no further."""
    first = next(_Reader(data, file, dialect, budget).documents(), None)
    return first.value if first else None


def documents(
    data: bytes | str,
    *,
    file: str = "",
    dialect: Dialect = Dialect.KUBECTL,
    budget: Budget | None = None,
) -> Iterator[Document]:
    """As `load_all`, but lazy and with lines, which makes it slower."""
    return _LocatingReader(data, file, dialect, budget).documents()


class _Anchor(NamedTuple):
    value: Any
    characters: int


class _Reader:
    def __init__(
        self, data: bytes | str, file: str, dialect: Dialect, budget: Budget | None
    ) -> None:
        self._text, self._file, self._dialect = decode(data, file), file, dialect
        self._budget = budget or Budget()
        self._strict = dialect is Dialect.KUSTOMIZE
        self._words = scalars.WORDS[dialect]
        self._next: Any = None
        self._anchors: dict[str, _Anchor] = {}
        self._aliased = 0
        self._last: Any = None
        self._lines: dict[_Path, int] = {}
        self._blocks: dict[_Path, int] = {}
        self._copies: dict[_Path, _Path] = {}
        self._repeated: list[tuple[Step, ...]] = []

    def documents(self) -> Iterator[Document]:
        try:
            self._next = CParser(self._text).get_event
            self._next()
            while type(self._next()) is events.DocumentStartEvent:
                self._anchors, self._lines, self._repeated = {}, {}, []
                self._blocks, self._copies = {}, {}
                first = self._next()
                self._spend(1, first)
                value = self._node(first, 0)
                self._next()
                if value is not None:
                    places = (self._lines, self._blocks, self._copies)
                    yield Document(value, _line(first), tuple(self._repeated), *places)
        except MarkedYAMLError as error:
            raise ProblemError(syntax_problem(error, self._text, self._file)) from None
        except ReaderError as error:
            raise ProblemError(unreadable_character(error, self._text, self._file)) from None
        except UnicodeError as error:
            raise ProblemError(not_unicode(error, self._text, self._file)) from None

    def _node(self, event: Any, depth: int) -> Any:
        kind = type(event)
        if kind is events.ScalarEvent:
            value = self._scalar(event)
            if event.anchor:
                self._anchors[event.anchor] = _Anchor(value, len(event.value))
            return value
        if kind is events.AliasEvent:
            return self._alias(event, depth)
        if depth >= MAX_DEPTH:
            raise self._too_deep(event)
        aliased = self._aliased
        value = self._mapping(depth) if kind is events.MappingStartEvent else self._sequence(depth)
        if event.anchor:
            written = self._last.end_mark.index - event.start_mark.index
            self._anchors[event.anchor] = _Anchor(value, written + self._aliased - aliased)
        return value

    def _child(self, step: Step, start: Any, event: Any, depth: int) -> Any:
        # As `_spend`, without the cost of a call for each value.
        budget = self._budget
        budget.values += 1
        if budget.values > budget.max_values:
            self._spend(0, event)
        if type(event) is events.ScalarEvent and not event.anchor:
            return self._scalar(event)
        return self._node(event, depth + 1)

    def _spend(self, values: int, event: Any) -> None:
        self._budget.spend(values, self._file, _line(event))

    def _sequence(self, depth: int) -> list[Any]:
        items: list[Any] = []
        while type(event := self._next()) is not events.SequenceEndEvent:
            items.append(self._child(len(items), event, event, depth))
        self._last = event
        return items

    def _mapping(self, depth: int) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        merged: set[str] = set()
        while type(event := self._next()) is not events.MappingEndEvent:
            if type(event) is events.ScalarEvent and not event.anchor:
                key = self._scalar(event)
            else:
                key = self._node(event, depth + 1)
            if type(key) is not str:
                key = self._key_text(key, event)
            elif key == "<<" and type(event) is events.ScalarEvent and not event.style:
                sources = self._child(key, event, self._next(), depth)
                merged |= self._merge(mapping, sources, event)
                continue
            if key in merged:
                merged.remove(key)
            elif key in mapping:
                self._repeat(key, event)
            mapping[key] = self._child(key, event, self._next(), depth)
        self._last = event
        return mapping

    def _key_text(self, key: Any, event: Any) -> str:
        if isinstance(key, dict | list):
            raise self._invalid("a key is itself a mapping or a list", TEMPLATE_FIX, event)
        if key is None or self._strict:
            raise self._invalid("a key is not a string", "put quotes around the key", event)
        return scalars.as_text(key)

    def _repeat(self, key: str, event: Any) -> None:
        if self._strict:
            raise self._invalid(
                f"the key '{key}' is given twice",
                "remove one, or put --- between two objects",
                event,
            )

    def _merge(self, mapping: dict[str, Any], value: Any, event: Any) -> set[str]:
        incoming: dict[str, Any] = {}
        for source in reversed(value) if isinstance(value, list) else [value]:
            if not isinstance(source, dict):
                raise self._invalid("<< needs a mapping", "write it as <<: *anchor", event)
            incoming |= source
        # For kubectl a merge overwrites the keys above it; for kustomize it never does.
        if self._strict:
            incoming = {key: each for key, each in incoming.items() if key not in mapping}
        mapping |= incoming
        return set(incoming)

    def _scalar(self, event: Any) -> Any:
        text: str = event.value
        if event.tag is not None:
            return self._tagged(event)
        if event.style or (text not in self._words and text[0] not in NUMBER_STARTS):
            return text
        return self._resolved(event)

    def _resolved(self, event: Any) -> Any:
        value = scalars.resolve(event.value, self._dialect)
        if type(value) is float and not math.isfinite(value):
            raise self._invalid("JSON has no infinity and no NaN", "quote the value", event)
        return value

    def _tagged(self, event: Any) -> Any:
        if event.tag == f"{_TAG}binary":
            try:
                content = base64.b64decode("".join(event.value.split()), validate=True)
            except ValueError:
                raise self._invalid("!!binary needs base64", "remove the tag", event) from None
            return content.decode(errors="replace")
        if event.tag not in _TYPED_TAGS:
            return event.value
        value = self._resolved(event)
        if type(value) not in _TYPED_TAGS[event.tag]:
            raise self._invalid("a value does not fit its tag", "remove the tag", event)
        return value

    def _alias(self, event: Any, depth: int) -> Any:
        anchor = self._anchors.get(event.anchor)
        if anchor is None:
            raise self._invalid(
                "an alias has no anchor above it in its document",
                "define the anchor first, or quote a value that starts with *",
                event,
            )
        self._aliased += anchor.characters
        if self._aliased > MAX_ALIASED_CHARACTERS:
            excess = f"aliases expand to more than {MAX_ALIASED_CHARACTERS >> 20} MiB"
            raise self._too_complex(excess, event)
        return self._copy(anchor.value, depth, event)

    def _copy(self, value: Any, depth: int, event: Any) -> Any:
        if not isinstance(value, dict | list):
            return value
        if depth >= MAX_DEPTH:
            raise self._too_deep(event)
        self._spend(len(value), event)
        if isinstance(value, list):
            return [self._copy(each, depth + 1, event) for each in value]
        return {key: self._copy(each, depth + 1, event) for key, each in value.items()}

    def _invalid(self, cause: str, fix: str, event: Any) -> ProblemError:
        return ProblemError(invalid(cause, fix, self._file, _line(event)))

    def _too_deep(self, event: Any) -> ProblemError:
        return self._too_complex(f"values are nested more than {MAX_DEPTH} deep", event)

    def _too_complex(self, excess: str, event: Any) -> ProblemError:
        return ProblemError(
            Problem(
                "yaml-too-complex",
                f"the YAML's {excess}",
                "flatten the structure, and use fewer aliases inside anchors",
                file=self._file,
                line=_line(event),
            )
        )


class _LocatingReader(_Reader):
    """Once the budget has no room for more places, a value has the line of one above it."""

    def __init__(
        self, data: bytes | str, file: str, dialect: Dialect, budget: Budget | None
    ) -> None:
        super().__init__(data, file, dialect, budget)
        self._path: _Path = ()
        self._anchored: dict[str, _Path] = {}

    def _child(self, step: Step, start: Any, event: Any, depth: int) -> Any:
        budget = self._budget
        budget.places_bytes += _PLACE_BYTES + _STEP_BYTES * depth
        if budget.places_bytes > MAX_PLACES_BYTES:
            return super()._child(step, start, event, depth)
        budget.values += 1
        if budget.values > budget.max_values:
            self._spend(0, event)
        parent = self._path
        path = self._path = (*parent, step)
        self._lines[path] = _line(start)
        if self._copies:
            self._copies.pop(path, None)
        value = self._node(event, depth + 1)
        if type(event) is events.AliasEvent:
            self._copies[path] = self._anchored.get(event.anchor or "", path)
        elif event.anchor:
            self._anchored[event.anchor] = path
        if type(event) is events.ScalarEvent and event.style and _keeps_lines(event):
            self._blocks[path] = _line(event) + 1
        self._path = parent
        return value

    def _merge(self, mapping: dict[str, Any], value: Any, event: Any) -> set[str]:
        keys = super()._merge(mapping, value, event)
        if not self._has_room(2 * len(keys)):
            return keys
        listed = list(enumerate(value)) if isinstance(value, list) else []
        firsts = {key: [index] for index, source in reversed(listed) for key in source}
        for key in keys:
            self._lines.pop((*self._path, key), None)
            self._copies[*self._path, key] = (*self._path, "<<", *firsts.get(key, ()), key)
        return keys

    def _repeat(self, key: str, event: Any) -> None:
        super()._repeat(key, event)
        if self._has_room(1):
            self._repeated.append((*self._path, key))

    def _has_room(self, places: int) -> bool:
        self._budget.places_bytes += places * (_PLACE_BYTES + _STEP_BYTES * len(self._path))
        return self._budget.places_bytes <= MAX_PLACES_BYTES


def _keeps_lines(event: Any) -> bool:
    """A quoted text does if it starts below its quote, and has a line for each of its own."""
    if event.style != '"' or "\n" not in event.value:
        return bool(event.style == "|")
    return bool(event.end_mark.line - event.start_mark.line == len(event.value.splitlines()))


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1
