"""Recognises YAML so simple that no parser or emitter of the Go tools changes its meaning.

They differ from ours, and from each other, at the edges: folded text, comments between a key and
its value, nulls, numbers that are not plain integers. This is a list of what is let in.
"""

import re
from typing import Any

from yaml import YAMLError, events
from yaml._yaml import CParser

from trimtab.formats.yaml import scalars
from trimtab.formats.yaml.scalars import Dialect

_PRINTABLE = re.compile(r"[ -~\n]*")
# Any marker but a bare `---`, a directive, and a key that starts with `?`.
_RARE_SYNTAX = re.compile(r"^(?:---(?!\n)|\.\.\.|%)|(?<![^\s,\[{])\?", re.MULTILINE)
_INTEGER_OR_BOOLEAN = re.compile(r"0|-?[1-9][0-9]{0,14}|true|false")
_PLAIN_IN_FLOW = re.compile(r"[\w/.][\w/. -]*|-[\w-]+")
_DOUBLE_QUOTED = re.compile(r'"(?:[^\\]|\\[\\"n])*"')
_LITERAL_HEAD = re.compile(r"\|-?\n")
_FOLLOWERS = ("", " ", "\n", ",", ":", "]", "}")


def is_simple(text: str) -> bool:
    if not _PRINTABLE.fullmatch(text) or _RARE_SYNTAX.search(text):
        return False
    # The start of each collection that is open.
    around: list[Any] = []
    try:
        for event in iter(CParser(text).get_event, None):
            if isinstance(event, events.CollectionEndEvent):
                start = around.pop()
                if start.flow_style and not _is_on_one_line(text, start, event):
                    return False
            elif isinstance(event, events.NodeEvent):
                if not _is_simple_node(text, event, around):
                    return False
                if isinstance(event, events.CollectionStartEvent):
                    around.append(event)
    except YAMLError:
        return False
    return True


def _is_simple_node(text: str, event: Any, around: list[Any]) -> bool:
    if event.anchor or event.tag:
        return False
    start, end = event.start_mark.index, event.end_mark.index
    starts_line = not text[start - event.start_mark.column : start].strip()
    if isinstance(event, events.CollectionStartEvent):
        return not event.flow_style or (text[start] in "[{" and not (starts_line and around))
    if not around:
        # An empty document.
        return bool(start == end)
    if starts_line and text[end : end + 1] != ":":
        return False
    value: str = event.value
    if value == "<<":
        return False
    if event.style == "|":
        has_loose_ends = value.startswith((" ", "\n")) or value.endswith("\n\n") or not value
        return bool(_LITERAL_HEAD.match(text, start)) and not has_loose_ends
    if not _is_on_one_line(text, event, event):
        return False
    if event.style:
        return event.style == "'" or bool(_DOUBLE_QUOTED.fullmatch(text, start, end))
    if around[-1].flow_style and not _PLAIN_IN_FLOW.fullmatch(value):
        return False
    return bool(_INTEGER_OR_BOOLEAN.fullmatch(value)) or is_string_unquoted(value)


def _is_on_one_line(text: str, first: Any, last: Any) -> bool:
    end = last.end_mark
    return first.start_mark.line == end.line and text[end.index : end.index + 1] in _FOLLOWERS


def is_string_unquoted(value: str) -> bool:
    is_string = all(scalars.resolve(value, dialect) == value for dialect in Dialect)
    return is_string and not scalars.timestamp(value)
