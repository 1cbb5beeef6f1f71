"""Reads the built-in OpenAPI schema, and the fields that name other objects, out of kustomize.

No command prints them. The binary holds the fields as YAML, and the schema as a gzipped protocol
buffer, an `openapi.v2.Document` of the gnostic project, whose field numbers are named below.
"""

import mmap
import re
import zlib
from collections.abc import Iterator
from pathlib import Path

from trimtab.api.meta import Json
from trimtab.formats import yaml
from trimtab.problem import ProblemError

KINDS = "x-kubernetes-group-version-kind"
STRATEGY = "x-kubernetes-patch-strategy"
KEYS = ("x-kubernetes-patch-merge-key", "x-kubernetes-list-map-keys")

# For each kind, the paths of its fields that name another object.
NameReferences = dict[str, set[tuple[str, ...]]]

_NAME_REFERENCES = re.compile(rb"\nnameReference:\n(?:(?:[ -][ -~]*)?\n)+")
_STEP_END = re.compile(r"(?<!\\)/")
_GZIP = re.compile(b"\x1f\x8b\x08\x00")
_DOCUMENT_START = b"\x0a\x032.0"
_MAX_PACKED_BYTES = 1 << 20

_DEFINITIONS = 9
_REF, _ADDITIONAL_PROPERTIES, _ITEMS, _PROPERTIES, _EXTENSION = 1, 21, 23, 25, 31


def definitions(program: Path) -> dict[str, Json] | None:
    """With only what a merge consults. None if the binary does not hold them as we expect."""
    try:
        return _schemas(_only(_document(program), _DEFINITIONS))
    except (OSError, ValueError, IndexError):
        return None


def name_references(program: Path) -> NameReferences | None:
    """None if the binary does not hold them as we expect."""
    references: NameReferences = {}
    try:
        with _mapped(program) as binary:
            (text,) = _NAME_REFERENCES.findall(binary)
        for target in yaml.load(text)["nameReference"]:
            for each in target["fieldSpecs"]:
                steps = (step.replace("\\/", "/") for step in _STEP_END.split(each["path"]))
                references.setdefault(each["kind"], set()).add(tuple(steps))
    except (OSError, ValueError, KeyError, ProblemError):
        return None
    return references


def _mapped(program: Path) -> mmap.mmap:
    with program.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)


def _document(program: Path) -> memoryview:
    with _mapped(program) as binary:
        starts = [each.start() for each in _GZIP.finditer(binary)]
        found = [each for at in starts if (each := _unpacked(binary[at : at + _MAX_PACKED_BYTES]))]
    (document,) = found
    return memoryview(document)


def _unpacked(packed: bytes) -> bytes | None:
    stream = zlib.decompressobj(wbits=31)
    try:
        if stream.decompress(packed, len(_DOCUMENT_START)) != _DOCUMENT_START:
            return None
        rest = stream.decompress(stream.unconsumed_tail)
    except zlib.error:
        return None
    return _DOCUMENT_START + rest if stream.eof else None


def _schemas(message: memoryview) -> dict[str, Json]:
    """A list of pairs, each of a name and a schema."""
    return {_text(_only(each, 1)): _schema(_only(each, 2)) for _, each in _fields(message)}


def _schema(message: memoryview) -> Json:
    schema: Json = {}
    for number, value in _fields(message):
        if number == _REF:
            schema["$ref"] = _text(value)
        elif number == _PROPERTIES:
            schema["properties"] = _schemas(value)
        elif number == _ADDITIONAL_PROPERTIES:
            schema["additionalProperties"] = _schema(_only(value, 1))
        elif number == _ITEMS:
            schema["items"] = _schema(_only(value, 1))
        elif number == _EXTENSION and (name := _text(_only(value, 1))) in (KINDS, STRATEGY, *KEYS):
            schema[name] = yaml.load(_text(_only(_only(value, 2), 2)))
    return schema


def _text(value: memoryview) -> str:
    return str(value, "utf-8")


def _only(message: memoryview, number: int) -> memoryview:
    (value,) = (value for each, value in _fields(message) if each == number)
    return value


def _fields(message: memoryview) -> Iterator[tuple[int, memoryview]]:
    """The strings and nested messages. Integers and booleans are passed over."""
    at = 0
    while at < len(message):
        tag, at = _varint(message, at)
        size, at = _varint(message, at)
        if tag & 7 == 2:
            yield tag >> 3, message[at : at + size]
            at += size
        elif tag & 7:
            raise ValueError("a field of fixed width")


def _varint(message: memoryview, at: int) -> tuple[int, int]:
    value = shift = 0
    while (byte := message[at]) & 0x80:
        value, shift, at = value | (byte & 0x7F) << shift, shift + 7, at + 1
    return value | byte << shift, at + 1
