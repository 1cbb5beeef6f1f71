"""Prints a decrypted document byte for byte as sops does.

The bytes become a Secret's value and so the hash in its name: any other spelling would restart
the pods that mount it when a cluster moves between Flux and Trimtab.
"""

import base64
import itertools
import math
import re
from typing import Any

from trimtab.render.sops.document import Branch, Comment, Entry, Timestamp, as_bytes, go_float
from trimtab.render.sops.yaml_reader import plain_value

_INDENT = 4
_LONGEST_SIMPLE_KEY = 128

_LINE_BREAK = re.compile("[\n\r\x85\u2028\u2029]")
_NOT_UTF8 = re.compile("[\udc80-\udcff]")
_UNPRINTABLE = "\x00-\x08\x0b-\x1f\x7f-\x9f\ufeff\ufffe\uffff\U00010000-\U0010ffff"
_NO_BLOCK = re.compile(rf"[{_UNPRINTABLE}\u2028\u2029]| \n| \Z")
_NO_SINGLE_QUOTES = re.compile(rf"[{_UNPRINTABLE}\u2028\u2029\t]")
_NO_PLAIN = re.compile(r"""^(?:[ #,\[\]{}&*!|>'"%@`]|[-?](?: |\Z)|---|\.\.\.)|:(?: |\Z)| #| \Z""")
# YAML 1.1 read these as booleans and base-60 numbers, so they are quoted for its sake.
_ONCE_SPECIAL = re.compile(
    r"[yYnN]|yes|Yes|YES|no|No|NO|on|On|ON|off|Off|OFF"
    r"|[-+]?[0-9][0-9_]*(?::[0-5]?[0-9])+(?:\.[0-9_]*)?"
)
_NEEDS_ESCAPE = re.compile(rf'[{_UNPRINTABLE}\u2028\u2029\t\n"\\]')
_ESCAPES = dict(zip('\0\a\b\t\n\v\f\r\x1b"\\\x85\u2028\u2029', '0abtnvfre"\\NLP', strict=True))


def write_yaml(documents: list[Branch]) -> str:
    printed = []
    for root in documents:
        lines = _block(root, 0) if root.entries else [*_remarks(root.items, 0), "{}"]
        printed.append("\n".join(lines) + "\n")
    return "---\n".join(printed)


def _block(collection: Branch | list[Any], indent: int) -> list[str]:
    lines: list[str] = []
    waiting: list[Comment] = []
    for item in _items(collection):
        if isinstance(item, Comment):
            waiting.append(item)
            continue
        if isinstance(item, Entry):
            printed = _entry(item, indent)
        else:
            printed = _after(f"{' ' * indent}- ", item, indent + 2)
        for comment in waiting:
            if comment.inline:
                printed[0] += f" #{comment.text}"
        lines += _remarks([each for each in waiting if not each.inline], indent) + printed
        waiting = []
    return lines + _remarks(waiting, indent)


def _items(collection: Branch | list[Any]) -> list[Any]:
    if isinstance(collection, Branch):
        return collection.items
    # Where a list and its first member both begin with comments, sops prints only the member's.
    rest = list(itertools.dropwhile(lambda item: isinstance(item, Comment), collection))
    return rest if rest and _has_members(rest[0]) and _leading(rest[0]) else collection


def _leading(collection: Branch | list[Any]) -> list[Comment]:
    comments = itertools.takewhile(lambda item: isinstance(item, Comment), _items(collection))
    return [comment for comment in comments if not comment.inline]


def _remarks(comments: list[Any], indent: int) -> list[str]:
    return [f"{' ' * indent}#{line}" for each in comments for line in each.text.split("\n")]


def _entry(entry: Entry, indent: int) -> list[str]:
    margin, inner = " " * indent, indent + _INDENT - indent % _INDENT
    key = "\n".join(_scalar(entry.key, inner))
    if len(as_bytes(entry.key)) > _LONGEST_SIMPLE_KEY or _LINE_BREAK.search(entry.key):
        return [f"{margin}? {key}", *_after(f"{margin}: ", entry.value, inner)]
    if _has_members(entry.value):
        return [f"{margin}{key}:", *_block(entry.value, inner)]
    first, *rest = _scalar(entry.value, inner)
    return [f"{margin}{key}: {first}", *rest]


def _after(start: str, value: Any, indent: int) -> list[str]:
    """A value that begins on the line of a `- ` or `: `."""
    if not _has_members(value):
        first, *rest = _scalar(value, indent)
        return [start + first, *rest]
    lines = _block(value, indent)
    # Comments on the first member go above the dash.
    count = len(_remarks(_leading(value), 0))
    above = [line[indent - len(start) + 2 :] for line in lines[:count]]
    return [*above, start.ljust(indent) + lines[count][indent:], *lines[count + 1 :]]


def _has_members(value: Any) -> bool:
    if isinstance(value, list):
        return any(not isinstance(each, Comment) for each in value)
    return isinstance(value, Branch) and bool(value.entries)


def _scalar(value: Any, indent: int) -> list[str]:
    match value:
        case Timestamp():
            return [value]
        case str():
            return _string(value, indent)
        case Branch():
            return ["{}"]
        case list():
            return ["[]"]
        case None:
            return ["null"]
        case float() if math.isfinite(value):
            return [go_float(value)]
        case float():
            return [str(value).replace("inf", ".inf").replace("nan", ".nan")]
    return [str(value).lower()]


def _string(text: str, indent: int) -> list[str]:
    if _NOT_UTF8.search(text):
        first, *rest = _string(_wrapped_base64(as_bytes(text)), indent)
        return [f"!!binary {first}", *rest]
    if text == "<<":
        return ["!!merge <<"]
    if "\n" in text:
        return [_double_quoted(text)] if _NO_BLOCK.search(text) else _literal(text, indent)
    if (
        type(plain_value(text)) is not str
        or _ONCE_SPECIAL.fullmatch(text)
        or _NO_SINGLE_QUOTES.search(text)
    ):
        return [_double_quoted(text)]
    return ["'" + text.replace("'", "''") + "'" if _NO_PLAIN.search(text) else text]


def _wrapped_base64(data: bytes) -> str:
    text, width = base64.b64encode(data).decode(), 70
    if len(text) < width:
        return text
    return "".join(f"{text[start : start + width]}\n" for start in range(0, len(text), width))


def _literal(text: str, indent: int) -> list[str]:
    hint = str(_INDENT) if text[0] in " \n" else ""
    chomping = "+" if text.endswith("\n\n") or text == "\n" else "" if text[-1] == "\n" else "-"
    lines = text.removesuffix("\n").split("\n")
    return [f"|{hint}{chomping}", *(line and " " * indent + line for line in lines)]


def _double_quoted(text: str) -> str:
    return f'"{_NEEDS_ESCAPE.sub(_escape, text)}"'


def _escape(found: re.Match[str]) -> str:
    if found[0] in _ESCAPES:
        return f"\\{_ESCAPES[found[0]]}"
    code = ord(found[0])
    if code <= 0xFF:
        return f"\\x{code:02X}"
    return f"\\u{code:04X}" if code <= 0xFFFF else f"\\U{code:08X}"
