"""Reads an encrypted YAML file with its comments, which PyYAML's parser passes over.

A comment is encrypted under the path of the collection that holds it, so it has to be given to
the right one. Its column says which.
"""

import base64
import re
from collections import deque
from typing import Any, NamedTuple

from yaml import events
from yaml._yaml import CParser

from trimtab.formats import yaml
from trimtab.formats.yaml import scalars
from trimtab.render.sops.document import Branch, Comment, Entry, Timestamp, as_text, malformed

_COMMENT = re.compile(r"(?<!\S)#(.*)")
_OPENS = (events.MappingStartEvent, events.SequenceStartEvent)
_CLOSES = (events.MappingEndEvent, events.SequenceEndEvent)


class _Placed(NamedTuple):
    text: str
    offset: int
    column: int
    ends_a_line: bool


def read_yaml(text: str) -> list[Branch]:
    # The ordinary loader explains bad syntax, and refuses runaway nesting and aliases.
    yaml.load_all(text)
    return _Reader(text).documents()


def plain_value(text: str) -> Any:
    """What sops takes an unquoted scalar for."""
    moment = scalars.timestamp(text)
    return Timestamp(moment) if moment else scalars.resolve(text, yaml.Dialect.KUSTOMIZE)


def _scalar(event: Any) -> Any:
    if event.tag == "tag:yaml.org,2002:binary":
        return as_text(base64.b64decode(event.value))
    return event.value if event.style or event.tag else plain_value(event.value)


def _comments(text: str, stream: list[Any]) -> deque[_Placed]:
    """Between two scalars there is only punctuation, so a # there starts a comment."""
    values: list[Any] = [event for event in stream if isinstance(event, events.ScalarEvent)]
    spans = [(event.start_mark.index, event.end_mark.index) for event in values]
    found: deque[_Placed] = deque()
    position = 0
    for start, end in [*spans, (len(text), len(text))]:
        for match in _COMMENT.finditer(text, position, start):
            before = text[text.rfind("\n", 0, match.start()) + 1 : match.start()]
            found.append(_Placed(match[1], match.start(), len(before), bool(before.strip(" -"))))
        position = end
    return found


class _Reader:
    def __init__(self, text: str) -> None:
        stream: list[Any] = list(iter(CParser(text).get_event, None))
        self._events = deque(stream)
        self._comments = _comments(text, stream)
        self._anchors: dict[str, Any] = {}

    def documents(self) -> list[Branch]:
        documents = []
        while self._events:
            if isinstance(self._events.popleft(), events.DocumentStartEvent):
                line = self._events[0].start_mark.line + 1
                root = self._value()
                if root is not None and not isinstance(root, Branch):
                    raise malformed("a document is not a mapping", line)
                documents.append(root or Branch())
        return documents

    def _value(self) -> Any:
        event = self._events.popleft()
        if isinstance(event, events.AliasEvent):
            return self._anchors[str(event.anchor)]
        value = _scalar(event) if isinstance(event, events.ScalarEvent) else self._collection(event)
        if event.anchor:
            self._anchors[event.anchor] = value
        return value

    def _collection(self, start: Any) -> Any:
        is_mapping = isinstance(start, events.MappingStartEvent)
        column = start.start_mark.column
        items: list[Any] = []
        opens = False
        while not isinstance(self._events[0], _CLOSES):
            if is_mapping:
                items += self._above(self._events[0])
                key = self._value()
            else:
                items += self._above(self._events[0], column)
            opens = isinstance(self._events[0], _OPENS) and not self._events[0].flow_style
            beside = self._beside(self._events[0], inline=False) if opens else []
            value = self._value()
            if not opens:
                beside = self._beside(self._events[0], inline=True)
            items += [*beside, Entry(str(key), value) if is_mapping else value]
        end = self._events.popleft()
        if start.flow_style:
            self._above(end)
        else:
            items += self._below(end, column, innermost=not opens)
        return Branch(items) if is_mapping else items

    def _pending(self, event: Any) -> _Placed | None:
        if self._comments and self._comments[0].offset < event.start_mark.index:
            return self._comments[0]
        return None

    def _above(self, event: Any, dash: int | None = None) -> list[Comment]:
        """Those to the right of a list's `dash` are left for the collection after it."""
        taken = []
        while comment := self._pending(event):
            if dash is not None and comment.column > dash and isinstance(event, _OPENS):
                break
            taken.append(Comment(self._comments.popleft().text))
        return taken

    def _beside(self, event: Any, *, inline: bool) -> list[Comment]:
        comment = self._pending(event)
        if comment is None or not comment.ends_a_line:
            return []
        return [Comment(self._comments.popleft().text, inline)]

    def _below(self, end: Any, column: int, *, innermost: bool) -> list[Comment]:
        """`end` lies at whatever follows the collection; comments in line with that are its.

        Go gives the first run of comments to the innermost collection, wherever the run starts.
        sops then cannot decrypt one that was further out, and to match its bytes neither can we.
        """
        first = self._pending(end)
        if first and innermost and first.column > end.start_mark.column:
            column = min(column, first.column)
        taken = []
        while comment := self._pending(end):
            if comment.column < column or 0 < column == end.start_mark.column:
                break
            taken.append(Comment(self._comments.popleft().text))
        return taken
