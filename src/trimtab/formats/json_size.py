"""How much a JSON text holds, told without building it. Decoded, `[],` is twenty times as large."""

import re
from itertools import islice

_MARKS = (b",", b"[", b"{")
# Up to the next mark that is not in a string. It cannot fail, so nothing is read twice.
_TO_MARK = re.compile(rb'(?:"(?:[^"\\]++|\\.?)*+"?|[^",\[{]++)*+([,\[{]?)', re.DOTALL)


def holds_more_than(text: bytes, values: int) -> bool:
    """An empty list or object counts twice."""
    if len(text) <= values or sum(map(text.count, _MARKS)) <= values:
        return False
    beyond = next(islice(_TO_MARK.finditer(text), values, None), None)
    return bool(beyond and beyond[1])
