"""What a ResourceSet may call: slim-sprig's hermetic functions, and three more.

A few of gotpl's own are replaced in both dialects, where they answer otherwise than Go's.
"""

import base64
import re
import unicodedata
from collections.abc import Mapping
from typing import Any

from gotpl.funcs.slim_sprig import hermetic_text_func_map
from gotpl.runtime.values import UNTYPED_NIL

from trimtab.formats.gotemplate.marshal import marshalled
from trimtab.formats.yaml import dump_as_go

_SPRIG = hermetic_text_func_map()
_MAX_SLUG = 63
# Besides these, a letter is taken without its accents.
_SPELLED = str.maketrans(
    {"&": "and", "@": "at", '"': "", "'": "", "\N{RIGHT SINGLE QUOTATION MARK}": ""}
    | {"ß": "ss", "æ": "ae", "œ": "oe", "ø": "o", "đ": "d", "ð": "d", "þ": "th", "ł": "l"}
    | {"\N{LATIN SMALL LETTER DOTLESS I}": "i"}
)


def slugify(text: str) -> str:
    """At most a label's length, cut between two words where there are two."""
    letters = unicodedata.normalize("NFKD", text).lower().translate(_SPELLED)
    # What lies beyond the first plane, emoji above all, leaves no gap.
    plain = "".join(c for c in letters if not unicodedata.combining(c) and c <= "\uffff")
    slug = re.sub("[^a-z0-9_]+", "-", plain).strip("-_")
    if len(slug) <= _MAX_SLUG:
        return slug
    return slug[: _MAX_SLUG + 1].rpartition("-")[0] or slug[:_MAX_SLUG]


def must_to_yaml(value: object) -> str:
    return dump_as_go(marshalled(_plain(value)))


def to_yaml(value: object) -> str:
    try:
        return must_to_yaml(value)
    except (ValueError, RecursionError):
        return ""


def index(value: Any, *keys: Any) -> Any:
    """gotpl's gives no value for a missing key, and a pipe then passes on no argument at all."""
    for key in keys:
        if isinstance(value, dict):
            value = value.get(key)
            continue
        items = value.encode() if isinstance(value, str) else value
        if not isinstance(items, list | tuple | bytes):
            raise TypeError("the value is neither a map nor a list")
        if type(key) is not int or not 0 <= key < len(items):
            raise IndexError(f"index out of range: {key}")
        value = items[key]
    return value


def equal(first: object, second: object, *more: object) -> bool:
    """Anything may be compared with nil, which is what a missing key gives."""
    first = _plain(first)
    for other in map(_plain, (second, *more)):
        comparable = type(first) is type(other) and not isinstance(first, dict | list)
        if not (comparable or first is None or other is None):
            raise TypeError("incompatible types for comparison")
        if first == other:
            return True
    return False


def unequal(first: object, second: object) -> bool:
    return not equal(first, second)


def b64enc(text: str) -> str:
    return base64.b64encode(text.encode(errors="surrogateescape")).decode()


def b64dec(text: str) -> object:
    """A Go string holds any bytes."""
    try:
        return base64.b64decode(text, validate=True).decode(errors="surrogateescape")
    except ValueError:
        return _SPRIG["b64dec"](text)


def _plain(value: object) -> object:
    return None if value is UNTYPED_NIL else value


def corrected(sprig: Mapping[str, Any]) -> dict[str, Any]:
    return {
        **sprig,
        "push": sprig["append"],
        "mustPush": sprig["mustAppend"],
        "list": lambda *items: sprig["list"](*map(_plain, items)),
        "dict": lambda *items: sprig["dict"](*map(_plain, items)),
        "eq": equal,
        "ne": unequal,
        "index": index,
        "b64enc": b64enc,
        "b64dec": b64dec,
    }


FUNCTIONS = corrected(_SPRIG) | {"slugify": slugify, "toYaml": to_yaml, "mustToYaml": must_to_yaml}
