"""One encrypted value: AES-GCM under the file's data key, bound to the keys that lead to it."""

import base64
import re
from typing import Any, NamedTuple

from trimtab.problem import Problem, ProblemError
from trimtab.render.sops.document import Comment, KeyPath, Timestamp, as_bytes, as_text

_PREFIX = "ENC[AES256_GCM,"
_SEALED = re.compile(
    r"ENC\[AES256_GCM,data:([^,]+),iv:([^,]+),tag:([^,]+),"
    r"type:(str|bytes|int|float|bool|time|comment)\]"
)


class Sealed(NamedTuple):
    path: KeyPath
    data: str
    iv: str
    tag: str
    type: str

    @property
    def context(self) -> str:
        return ":".join(self.path)

    def spelled(self, type_: str) -> str:
        return f"{_PREFIX}data:{self.data},iv:{self.iv},tag:{self.tag},type:{type_}]"


def sealed(path: KeyPath, leaf: Any) -> Sealed | None:
    """The ciphertext in a scalar or comment, if it holds any."""
    text = leaf.text if isinstance(leaf, Comment) else leaf
    if not isinstance(text, str) or not text.startswith(_PREFIX):
        return None
    found = _SEALED.match(text)
    if isinstance(leaf, Comment):
        return Sealed(path, *found.groups()) if found and found[4] == "comment" else None
    if found is None:
        raise damaged(path)
    return Sealed(path, *found.groups())


def unseal(values: list[Sealed], data_key: bytes) -> dict[Sealed, bytes]:
    """Leaves out those that the key does not open."""
    from cryptography.exceptions import InvalidTag
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    opened = {}
    for value in values:
        try:
            data, iv, tag = map(base64.b64decode, (value.data, value.iv, value.tag))
            opened[value] = AESGCM(data_key).decrypt(iv, data + tag, as_bytes(f"{value.context}:"))
        except (InvalidTag, ValueError):
            continue
    return opened


def typed(value: Sealed, plain: bytes) -> Any:
    text = as_text(plain)
    try:
        match value.type:
            case "int":
                return int(text)
            case "float":
                return float(text)
            case "bool":
                return {"true": True, "false": False}[text.lower()]
            case "time":
                return Timestamp(text)
            case "comment":
                return Comment(text)
    except (ValueError, KeyError):
        raise damaged(value.path) from None
    return text


def damaged(path: KeyPath = ()) -> ProblemError:
    where = f"the encrypted value at {'.'.join(path)}" if path else "an encrypted value"
    return ProblemError(
        Problem(
            "sops-value-damaged",
            f"{where} was changed, renamed, moved or merged in from another file after it was "
            "encrypted",
            "restore the file and change it with `sops edit`; kustomize must not move encrypted "
            "values, or merge two encrypted objects",
        )
    )
