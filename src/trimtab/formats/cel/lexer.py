"""Splits an expression into tokens, and gives each literal its value."""

import math
import re
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from trimtab.formats.cel.values import Uint

_TOKEN = re.compile(
    r"""
    (?P<space>[ \t\r\n\f]+|//[^\n]*)
    |(?P<raw>[bB]?[rR](?:"{3}.*?"{3}|'{3}.*?'{3}|"[^"\r\n]*"|'[^'\r\n]*'))
    |(?P<quoted>[bB]?(?:
        "{3}(?:\\.|[^\\])*?"{3}|'{3}(?:\\.|[^\\])*?'{3}
        |"(?:\\.|[^\\"\r\n])*"|'(?:\\.|[^\\'\r\n])*'
    ))
    |(?P<double>[0-9]*\.[0-9]+(?:[eE][+-]?[0-9]+)?|[0-9]+[eE][+-]?[0-9]+)
    |(?P<integer>(?:0x[0-9a-fA-F]+|[0-9]+)[uU]?)
    |(?P<word>[A-Za-z_][A-Za-z0-9_]*)
    |(?P<symbol>&&|\|\||[=!<>]=|[-+*/%<>!?:.,()\[\]{}])
    """,
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(
    r"(\\(?:[xX][0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|[0-3][0-7]{2}|.))", re.DOTALL
)
_ESCAPED = dict(zip("abfnrtv\\'\"`?", "\a\b\f\n\r\t\v\\'\"`?", strict=True))
_CONSTANTS = {"true": True, "false": False, "null": None}
_HINTS = {
    "=": "a comparison is written '=='",
    "&": "'and' is written '&&'",
    "|": "'or' is written '||'",
    '"': "the string is not closed",
    "'": "the string is not closed",
}


class InvalidError(Exception):
    def __init__(self, reason: str, position: int) -> None:
        super().__init__(reason)
        self.position = position


class Token(NamedTuple):
    kind: Literal["literal", "name", "symbol", "end"]
    text: str
    start: int
    value: Any = None

    @property
    def end(self) -> int:
        return self.start + len(self.text)


def tokenize(source: str) -> Iterator[Token]:
    position = 0
    while position < len(source):
        found = _TOKEN.match(source, position)
        if found is None:
            character = source[position]
            raise InvalidError(_HINTS.get(character, f"unexpected {character!r}"), position)
        if found.lastgroup != "space":
            yield _token(found.lastgroup, found[0], position)
        position = found.end()
    yield Token("end", "", len(source.rstrip()))


def _token(group: str | None, text: str, start: int) -> Token:
    if group == "symbol" or text == "in":
        return Token("symbol", text, start)
    if text in _CONSTANTS:
        return Token("literal", text, start, _CONSTANTS[text])
    if group == "word":
        return Token("name", text, start)
    if group in ("raw", "quoted"):
        return Token("literal", text, start, _string(text, start, raw=group == "raw"))
    number = float(text) if group == "double" else _integer(text)
    if math.isinf(number):
        raise InvalidError("the number is too large", start)
    return Token("literal", text, start, number)


def _integer(text: str) -> float:
    """Infinite beyond 64 bits. The parser checks a signed one again, once it knows the sign."""
    digits = text.rstrip("uU").removeprefix("0x").lstrip("0") or "0"
    if len(digits) > 20 or (number := int(digits, 16 if text.startswith("0x") else 10)) >= 2**64:
        return math.inf
    return Uint(number) if text[-1] in "uU" else number


def _string(text: str, start: int, *, raw: bool) -> str | bytes:
    binary = text[0] in "bB"
    quoted = text.lstrip("bBrR")
    width = 3 if quoted[:3] in ('"""', "'''") else 1
    body = quoted[width:-width].replace("\r\n", "\n").replace("\r", "\n")
    # Every second part is an escape.
    parts = [body] if raw else _ESCAPE.split(body)
    content = b"".join(
        _unescape(part, start, binary=binary) if number % 2 else part.encode(errors="replace")
        for number, part in enumerate(parts)
    )
    return content if binary else content.decode()


def _unescape(escape: str, position: int, *, binary: bool) -> bytes:
    letter = escape[1]
    if letter in _ESCAPED:
        return _ESCAPED[letter].encode()
    if len(escape) > 2:
        code = int(escape[1:], 8) if letter.isdigit() else int(escape[2:], 16)
        if binary and letter not in "uU":
            return bytes([code])
        if not binary and code <= 0x10FFFF and not 0xD800 <= code <= 0xDFFF:
            return chr(code).encode()
    raise InvalidError(f"'{escape}' is not an escape; double the backslash or use r'...'", position)
