"""The fields that an entry of `replacements` writes."""

import re
from collections.abc import Iterator
from typing import Any

from trimtab.formats.loose import entries, field, number, text
from trimtab.formats.pointer import list_index
from trimtab.preview.places.model import How
from trimtab.preview.places.nodes import Node, Path, has, steps_of
from trimtab.preview.places.traces import Mark, Trace, selects

_TOKEN = re.compile(r"\[([^\]]*)\]|((?:\\\.|[^.])+)")


def replaced(traces: list[Trace], replacement: Node) -> list[Trace]:
    value = _source_value(traces, replacement.value)
    for target in replacement.entries("targets") if value is not None else ():
        traces = [_written(each, target, value) for each in traces]
    return traces


def _source_value(traces: list[Trace], replacement: Any) -> Any:
    source = field(replacement, "source")
    if not isinstance(source, dict):
        return field(replacement, "sourceValue")
    for trace in (each for each in traces if selects(source, each)):
        for path in _paths(trace.node.value, _tokens(text(source, "fieldPath"))):
            if found := trace.node.get(*path):
                delimiter, index = _part(source)
                parts = str(found.value).split(delimiter) if delimiter else [found.value]
                return parts[index] if has(parts, index) else None
    return None


def _written(trace: Trace, target: Node, value: Any) -> Trace:
    rejected = any(selects(each, trace) for each in entries(target.value, "reject"))
    if rejected or not selects(field(target.value, "select"), trace):
        return trace
    node, (delimiter, index) = trace.node, _part(target.value)
    for entry in target.entries("fieldPaths") or [target.saying("")]:
        for path in _paths(node.value, _tokens(str(entry.value))):
            old, new = node.get(*path), value
            if delimiter:
                parts = str(old.value if old else "").split(delimiter)
                parts[max(index, 0) : max(index + 1, 0)] = [str(value)]
                new = delimiter.join(parts)
            if old or field(target.value, "options.create"):
                node = node.put(path, Node(new, entry.spot, How.REPLACEMENT))
    return trace.changed(node, Mark(How.REPLACEMENT, target.spot))


def _part(holder: Any) -> tuple[str, int]:
    delimiter = text(holder, "options.delimiter")
    return delimiter, number(holder, "options.index") if delimiter else 0


def _tokens(path: str) -> list[str]:
    found = _TOKEN.findall(path or "metadata.name")
    return [bracketed or plain.replace("\\.", ".") for bracketed, plain in found]


def _paths(value: Any, tokens: list[str]) -> Iterator[Path]:
    """A key need not exist yet; an entry of a list must."""
    if not tokens:
        yield ()
        return
    token, steps = tokens[0], list(steps_of(value))
    key, _, wanted = token.partition("=")
    if not isinstance(value, list):
        steps = [token]
    elif token != "*":
        fitting = (n for n, each in enumerate(value) if str(field(each, key)) == wanted)
        steps = [n for n in (list_index(token), *fitting) if n is not None and n < len(value)]
    for step in steps:
        below = value[step] if has(value, step) else None
        yield from ((step, *rest) for rest in _paths(below, tokens[1:]))
