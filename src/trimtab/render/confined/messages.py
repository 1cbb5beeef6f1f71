"""An order and its answer cross a socket as JSON, after their length."""

import struct
from typing import Generic, TypeVar

import msgspec

from trimtab.problem import Problem

LENGTH = struct.Struct("!Q")

T = TypeVar("T")


class Answer(msgspec.Struct, Generic[T], frozen=True):
    result: T | None = None
    problem: Problem | None = None


def framed(message: msgspec.Struct) -> bytes:
    encoded = msgspec.json.encode(message)
    return LENGTH.pack(len(encoded)) + encoded
