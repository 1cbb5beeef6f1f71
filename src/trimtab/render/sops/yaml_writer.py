"""Prints a decrypted document byte for byte as sops does.

The bytes become a Secret's value and so the hash in its name: any other spelling would restart
the pods that mount it when a cluster moves between Flux and Trimtab.
"""

import base64
import math
import re
from typing import Any

from trimtab.render.sops.document import Branch, Comment, Entry, Timestamp, as_bytes, go_float
from trimtab.render.sops.yaml_reader import plain_value

_INDENT = 4
_LONGEST_SIMPLE_KEY = 128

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
    for item in collection.items if isinstance(collection, Branch) else collection:
        if isinstance(item, Comment):
            waiting.append(item)
            continue
        printed = _entry(item, indent) if isinstance(item, Entry) else _list_item(item, indent)
        for comment in waiting:
            if comment.inline:
                printed[0] += f" #{comment.text}"
        lines += _remarks([each for each in waiting if not each.inline], indent) + printed
        waiting = []
    return lines + _remarks(waiting, indent)


def _remarks(comments: list[Any], indent: int) -> list[str]:
    return [f"{' ' * indent}#{line}" for each in comments for line in each.text.split("\n")]


def _entry(entry: Entry, indent: int) -> list[str]:
    margin, key = " " * indent, "\n".join(_scalar(entry.key, indent + _INDENT))
    if len(as_bytes(entry.key)) > _LONGEST_SIMPLE_KEY or "\n" in entry.key:
        return [f"{margin}? {key}", *_list_item(entry.value, indent, ":")]
    inner = indent + _INDENT - indent % _INDENT
    if _has_members(entry.value):
        return [f"{margin}{key}:", *_block(entry.value, inner)]
    first, *rest = _scalar(entry.value, inner)
    return [f"{margin}{key}: {first}", *rest]


def _list_item(value: Any, indent: int, indicator: str = "-") -> list[str]:
    start = f"{' ' * indent}{indicator} "
    if not _has_members(value):
        first, *rest = _scalar(value, indent + 2)
        return [start + first, *rest]
    lines = _block(value, indent + 2)
    # Comments on the first member go above the dash.
    count = next(n for n, line in enumerate(lines) if not line.lstrip().startswith("#"))
    above = [line[2:] for line in lines[:count]]
    return [*above, start + lines[count][indent + 2 :], *lines[count + 1 :]]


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
    # sops loses one leading line break on its way through Go's YAML nodes.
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
