"""Turns an exported PGP key into the packets that sops reads by itself.

Given a plain key ring, sops needs no GnuPG, and so no agent is started that could outlive it.
The packet layout is that of RFC 9580, sections 4.2 and 5.5.
"""

import base64
import hashlib
import re
from collections.abc import Iterator
from typing import NamedTuple

_ARMOUR = re.compile(r"-----BEGIN PGP [A-Z]+ KEY BLOCK-----((?:[^-]|-(?!----))*+)-----END PGP")
_SECRET_KEY, _PUBLIC_KEY = 5, 6
# The public part of a key, by algorithm: "n" is a number, and "s" a short string.
_PUBLIC_FIELDS = {1: "nn", 2: "nn", 3: "nn", 16: "nnn", 17: "nnnn", 18: "sns", 19: "sn", 22: "sn"}


class PgpKeys(NamedTuple):
    packets: bytes
    # One for each private key.
    fingerprints: tuple[str, ...]


def read_keys(content: bytes, text: str) -> PgpKeys:
    """Takes armoured or binary keys. Raises ValueError for anything else."""
    packets = b"".join(map(_dearmour, _ARMOUR.findall(text))) or content
    try:
        parsed = list(_packets(packets))
        if parsed[0][0] not in (_SECRET_KEY, _PUBLIC_KEY):
            raise ValueError("no key packet")
        private = tuple(_fingerprint(body) for tag, body in parsed if tag == _SECRET_KEY)
    except IndexError:
        raise ValueError("a packet is cut short") from None
    return PgpKeys(packets if private else b"", private)


def _dearmour(block: str) -> bytes:
    lines = (line.strip() for line in block.splitlines())
    body = "".join(line for line in lines if ":" not in line and not line.startswith("="))
    return base64.b64decode(body, validate=True)


def _packets(data: bytes) -> Iterator[tuple[int, bytes]]:
    position = 0
    while position < len(data):
        header, first = data[position], data[position + 1]
        if header < 0x80:
            raise ValueError("not a packet")
        if header < 0xC0:
            tag, start = (header >> 2) & 0xF, position + 1 + (1 << (header & 3))
            length = int.from_bytes(data[position + 1 : start])
        elif first < 192:
            tag, start, length = header & 0x3F, position + 2, first
        elif first < 255:
            tag, start = header & 0x3F, position + 3
            length = ((first - 192) << 8) + data[position + 2] + 192
        else:
            tag, start = header & 0x3F, position + 6
            length = int.from_bytes(data[position + 2 : start])
        position = start + length
        if position > len(data):
            raise ValueError("a packet is cut short")
        yield tag, data[start:position]


def _fingerprint(key: bytes) -> str:
    """It only names the key in messages, so a newer kind of key goes by its version."""
    version, algorithm = key[0], key[5]
    if version != 4 or algorithm not in _PUBLIC_FIELDS:
        return f"(a version {version} key)"
    end = 6
    for field in _PUBLIC_FIELDS[algorithm]:
        end += 1 + key[end] if field == "s" else 2 + (int.from_bytes(key[end : end + 2]) + 7) // 8
    hashed = b"\x99" + len(key[:end]).to_bytes(4)[2:] + key[:end]
    return hashlib.sha1(hashed, usedforsecurity=False).hexdigest().upper()
