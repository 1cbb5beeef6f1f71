"""The language of `helm --set`, in which a targetPath and its content are read.

The content may come from a Secret, and after a comma it is read as a further path. So no message
here quotes any of it.
"""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from trimtab.api.meta import Json
from trimtab.formats.yaml import Step

MAX_INDEX = 65536
MAX_STEPS = 31
# For all the lists that indexes make or lengthen: eight characters can ask for 65,536 items.
MAX_ITEMS = 1_000_000
TAKE_WHOLE = r"set literal: true to take the content as one string, or write each comma as \,"

_KEY = re.compile(r"(?:[^=\[,.\\]|\\.)*+", re.DOTALL)
_INDEX = re.compile(r"\[\+?([0-9]{1,18})\]")
_VALUE = re.compile(r"((?:[^,\\]|\\.)*+)\\?(?:,|\Z)", re.DOTALL)
_LIST = re.compile(r"\{((?:[^}\\]|\\.)*+)\},?", re.DOTALL)
_ITEM = re.compile(r"((?:[^,\\]|\\.)*+),", re.DOTALL)
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_INTEGER = re.compile(r"0|[1-9][0-9]{0,18}|[-+]0*[0-9]{1,19}")
_WORDS = {"true": True, "false": False, "null": None}
_ABSENT = object()


class Int64(int):
    """Reaches a template as an integer. Any other number reaches it as a float."""

    __slots__ = ()


class AssignmentError(Exception):
    def __init__(self, cause: str, fix: str) -> None:
        super().__init__(cause)
        self.cause, self.fix = cause, fix


class Assignment(NamedTuple):
    path: tuple[Step, ...]
    value: Any
    # The text ends at its = sign.
    is_cut_short: bool = False


def parse(text: str, *, guess_types: bool) -> Iterator[Assignment]:
    """Reads `a.b[0]=1,c={x,y}`."""
    at = 0
    while at < len(text):
        path, at = _path(text, at)
        is_cut_short = at == len(text)
        if text.startswith("{", at):
            if (found := _LIST.match(text, at)) is None:
                raise AssignmentError(
                    "the content opens a list with { and does not close it",
                    "set literal: true to take the content as one string",
                )
            value = [_scalar(each, guess_types) for each in _ITEM.findall(f"{found[1]},")]
        else:
            found = _always(_VALUE, text, at)
            value = _scalar(found[1], guess_types)
        at = found.end()
        yield Assignment(path, value, is_cut_short)


class Assigner:
    """One for all the assignments of a release, which share MAX_ITEMS."""

    def __init__(self) -> None:
        self._room = MAX_ITEMS

    def assign(self, values: Json, assignment: Assignment) -> None:
        """Changes in place the mappings that are there already; `values.compose` relies on that."""
        self._assigned(values, assignment.path, assignment)

    def _assigned(self, node: Any, path: tuple[Step, ...], given: Assignment) -> Any:
        if not path:
            return given.value
        step, rest = path[0], path[1:]
        if isinstance(step, int):
            return self._with_item(_expect(list, node), step, rest, given)
        mapping = _expect(dict, node)
        child = self._assigned(mapping.get(step, _ABSENT), rest, given)
        # Helm drops an assignment to an empty key, and the mappings that only it would have made.
        if step and (child != {} or not rest):
            mapping[step] = child
        return mapping

    def _with_item(
        self, items: list[Any], index: int, rest: tuple[Step, ...], given: Assignment
    ) -> list[Any]:
        if index > MAX_INDEX:
            raise AssignmentError(
                f"an index is above {MAX_INDEX}", "correct the index in targetPath"
            )
        if index >= len(items):
            # Nor does it lengthen a list to give a key of the new item no value at all.
            if given.is_cut_short and rest and isinstance(rest[-1], str):
                return items
            self._room -= index + 1
            if self._room < 0:
                cause = f"the indexes ask for more than {MAX_ITEMS} list items in all"
                raise AssignmentError(cause, "use lower indexes, or give the lists whole, as YAML")
            items = items + [None] * (index + 1 - len(items))
        item = items[index]
        if item is None or (rest and isinstance(rest[0], str) and not isinstance(item, dict)):
            item = _ABSENT
        items[index] = self._assigned(item, rest, given)
        return items


def escaped(text: str) -> str:
    return re.sub(r"([\\,.=\[\]{}])", r"\\\1", text)


def integers(value: Any, path: str = "") -> Iterator[str]:
    """An assignment for each Int64, since `--set` is the only way to hand Helm an integer."""
    if isinstance(value, Int64):
        yield f"{path[1:]}={value:d}"
    elif isinstance(value, dict):
        for key, each in value.items():
            yield from integers(each, f"{path}.{escaped(key)}")
    elif isinstance(value, list):
        for index, each in enumerate(value):
            yield from integers(each, f"{path}[{index}]")


def _always(pattern: re.Pattern[str], text: str, at: int) -> re.Match[str]:
    found = pattern.match(text, at)
    assert found is not None
    return found


def _path(text: str, at: int) -> tuple[tuple[Step, ...], int]:
    """The path that starts here, and where its value starts."""
    first, path = at == 0, list[Step]()
    while len(path) < MAX_STEPS:
        found = _always(_KEY, text, at)
        path.append(_ESCAPE.sub(r"\1", found[0]))
        at = found.end()
        while index := _INDEX.match(text, at):
            path.append(int(index[1]))
            at = index.end()
        sign, at = text[at : at + 1], at + 1
        if sign == "=" and len(path) <= MAX_STEPS and not any("\0" in str(key) for key in path):
            return tuple(path), at
        if sign != ".":
            break
    if first:
        raise AssignmentError(
            f"targetPath is not a path of at most {MAX_STEPS} keys and indexes",
            r"write it as a.b[0].c, with \. for a dot within a key",
        )
    raise AssignmentError(
        "the content is split at a comma or after a }, as helm --set would split it, and what "
        "follows is not key=value",
        TAKE_WHOLE,
    )


def _scalar(written: str, guess_types: bool) -> Any:
    text = _ESCAPE.sub(r"\1", written)
    if not guess_types:
        return text
    if _INTEGER.fullmatch(text) and len(text) < 100 and -(2**63) <= int(text) < 2**63:
        return Int64(text)
    return _WORDS.get(text.lower(), text)


def _expect(kind: type, node: Any) -> Any:
    if node is _ABSENT:
        return kind()
    if not isinstance(node, kind):
        raise AssignmentError(
            f"targetPath leads through a value that is not a {'list' if kind is list else 'map'}",
            "correct targetPath, or remove that value from spec.values and from earlier entries",
        )
    return node
