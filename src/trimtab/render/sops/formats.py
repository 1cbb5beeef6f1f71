"""The five file formats of SOPS: telling them apart, reading them and printing them."""

import json
import math
import re
from typing import Any, Literal

from trimtab.render.sops import flat
from trimtab.render.sops.document import (
    Branch,
    Comment,
    Entry,
    as_bytes,
    go_float,
    malformed,
    unprintable,
)
from trimtab.render.sops.yaml_reader import read_yaml
from trimtab.render.sops.yaml_writer import write_yaml

Format = Literal["yaml", "json", "dotenv", "ini", "binary"]

_SUFFIXES: dict[str, Format] = {
    ".yaml": "yaml",
    ".yml": "yaml",
    ".json": "json",
    ".dockerconfigjson": "json",
    ".env": "dotenv",
    ".ini": "ini",
}
_JSON_MARKER = re.compile(r'"mac": ?"ENC\[')
_MARKERS: dict[Format, re.Pattern[str]] = {
    "json": _JSON_MARKER,
    "binary": _JSON_MARKER,
    "dotenv": re.compile(r"sops_mac=ENC\["),
    "ini": re.compile(r"^mac *= *ENC\[", re.MULTILINE),
    "yaml": re.compile(r"mac: ENC\["),
}
_UTF16_MARKS = (b"\xff\xfe", b"\xfe\xff")
_ESCAPED_BY_GO = re.compile("[<>&\u2028\u2029\udc80-\udcff]")


def format_of(path: str, default: Format = "binary") -> Format:
    return next((each for suffix, each in _SUFFIXES.items() if path.endswith(suffix)), default)


def text_of(content: bytes) -> str:
    """The text however an editor saved it. Ciphertext is ASCII, so no value changes."""
    encoding = "utf-16" if content.startswith(_UTF16_MARKS) else "utf-8-sig"
    return content.decode(encoding, errors="replace").replace("\r\n", "\n")


def is_encrypted(text: str, format_: Format) -> bool:
    return "ENC[" in text and bool(_MARKERS[format_].search(text))


def detect(text: str) -> Format | None:
    return next((each for each in _MARKERS if is_encrypted(text, each)), None)


def read(text: str, format_: Format) -> list[Branch]:
    """The documents, each with its metadata under `sops`."""
    match format_:
        case "yaml":
            return read_yaml(text)
        case "dotenv":
            return [flat.read_dotenv(text)]
        case "ini":
            return [flat.read_ini(text)]
    try:
        root = json.loads(text, object_pairs_hook=lambda pairs: Branch([*map(Entry._make, pairs)]))
    except ValueError as error:
        raise malformed("it is not JSON", getattr(error, "lineno", None)) from None
    if not isinstance(root, Branch):
        raise malformed("it is not a JSON object")
    return [root]


def write(documents: list[Branch], format_: Format) -> bytes:
    match format_:
        case "yaml":
            return as_bytes(write_yaml(documents))
        case "json":
            return as_bytes(_json(documents[0], "\n") + "\n")
        case "dotenv":
            return as_bytes(flat.write_dotenv(documents[0]))
        case "ini":
            return as_bytes(flat.write_ini(documents[0]))
    data = documents[0].get("data")
    if not isinstance(data, str):
        raise unprintable("it was not encrypted as a binary file")
    return as_bytes(data)


def _json(value: Any, newline: str) -> str:
    inner = newline + "\t"
    match value:
        case Branch():
            brackets = "{}"
            parts = [f"{_json(key, inner)}: {_json(each, inner)}" for key, each in value.entries]
        case list():
            brackets = "[]"
            parts = [_json(each, inner) for each in value if not isinstance(each, Comment)]
        case float():
            if not math.isfinite(value):
                raise unprintable("JSON has no infinity and no NaN")
            return go_float(value, range(-6, 21)).replace("e-0", "e-")
        case _:
            return _ESCAPED_BY_GO.sub(_escape, json.dumps(value, ensure_ascii=False))
    if not parts:
        return brackets
    return f"{brackets[0]}{inner}{f',{inner}'.join(parts)}{newline}{brackets[1]}"


def _escape(found: re.Match[str]) -> str:
    return "\\ufffd" if found[0] >= "\udc80" else f"\\u{ord(found[0]):04x}"
