"""From a tree to its value."""

import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

from trimtab.formats.expr.functions import FUNCTIONS, OVER_ITEMS
from trimtab.formats.expr.parser import MAX_DEPTH, Node
from trimtab.formats.expr.values import (
    ExprError,
    Samples,
    are_alike,
    expect,
    mismatch,
    operate,
    regex_of,
    type_of,
    wrapped,
)

MAX_COST = 500_000

# In Argo Rollouts these look at the result, whatever they are given.
_OF_RESULT = ("default", "isNil")
_GIVING_ANY_TYPE = ("default", "find", "first", "fromJSON", "get", "last", "max", "min")
_LACKING = re.compile(
    "bit(and|or|xor|nand|not|shl|shr|ushr)|concat|find(Index|Last|LastIndex)|flatten|groupBy"
    "|(from|to)(Base64|Pairs)|lastIndexOf|reduce|repeat|sortBy|splitAfter|timezone|toJSON|type|uniq"
    r"|\.[A-Z]\w*"
)


class Unsupported(ExprError):
    """Names a function that only expr itself has."""


def check_names(node: Node, known: frozenset[str] = frozenset({"result"}), depth: int = 0) -> None:
    if depth > 2 * MAX_DEPTH:
        raise ExprError("it is nested too deeply")
    if node.kind == "name" and node.label not in known:
        raise ExprError(f"unknown name {node.label}")
    if node.kind == "call" and node.label not in (*FUNCTIONS, *OVER_ITEMS, *_OF_RESULT):
        if _LACKING.fullmatch(node.label):
            raise Unsupported(node.label)
        raise ExprError(f"unknown function {node.label}")
    inner = known | {node.label} if node.kind == "let" else known
    inner |= {"#", "#index"} if node.kind == "call" and node.label in OVER_ITEMS else set()
    for position, part in enumerate(node.parts):
        check_names(part, inner if position else known, depth + 1)


class Evaluation:
    def __init__(self, variables: Mapping[str, Any]) -> None:
        self._variables = dict(variables)
        self._result = variables.get("result")
        self._cost = 0
        self._patterns: set[str] = set()

    def value_of(self, node: Node) -> Any:
        self._spend(None)
        kind, label, parts = node
        match kind:
            case "literal":
                return label
            case "again":
                return self.value_of(label)
            case "name":
                return self._variables.get(label)
            case "list":
                return self._values(parts)
            case "map":
                return dict(zip(label, self._values(parts), strict=True))
            case "let":
                return self._with({label: self.value_of(parts[0])}, parts[1])
            case "choice":
                return self.value_of(parts[1 if expect(self.value_of(parts[0]), bool) else 2])
            case "unary" if label == "!":
                return not expect(self.value_of(parts[0]), bool)
            case "unary":
                number = expect(self.value_of(parts[0]), int, float)
                return wrapped(-number) if label == "-" else number
            case "binary":
                return self._binary(label, *parts)
            case "member":
                container = self.value_of(parts[0])
                is_cut_short = label and container is None
                return None if is_cut_short else _member(container, self.value_of(parts[1]))
            case "slice":
                whole, *ends = self._values(parts)
                return expect(whole, list, str)[slice(*(expect(e, int, type(None)) for e in ends))]
        return self._call(label, parts)

    def _values(self, nodes: tuple[Node, ...]) -> list[Any]:
        values = list(map(self.value_of, nodes))
        for each in values:
            self._spend(each)
        return values

    def _spend(self, value: Any) -> None:
        """All the way down, since a small expression can nest one value in itself many times."""
        self._cost += 1 + (len(value) // 16 if isinstance(value, str) else 0)
        if self._cost > MAX_COST:
            raise ExprError("it takes too much work")
        if isinstance(value, dict | list):
            for each in (*value, *value.values()) if isinstance(value, dict) else value:
                self._spend(each)

    def _with(self, names: Mapping[str, Any], node: Node) -> Any:
        outer, self._variables = self._variables, {**self._variables, **names}
        value = self.value_of(node)
        self._variables = outer
        return value

    def _binary(self, sign: str, first: Node, second: Node) -> Any:
        if sign == "??":
            left = self.value_of(first)
            return self.value_of(second) if left is None else left
        if sign in ("&&", "||"):
            left = expect(self.value_of(first), bool)
            return left if left == (sign == "||") else expect(self.value_of(second), bool)
        left, right = self._values((first, second))
        is_senseless = None not in (left, right) and not are_alike(left, right)
        if sign in ("==", "!=") and is_senseless and self._is_typed(first) & self._is_typed(second):
            raise mismatch(sign, left, right)
        if sign == ".." and type(left) is type(right) is int:
            self._cost += max(right - left, 0)
        if sign == "matches" and type(left) is type(right) is str:
            self._spend_on_regex(left, right)
        return operate(sign, left, right)

    def _spend_on_regex(self, text: str, pattern: str) -> None:
        size = regex_of(pattern).programsize
        self._cost += size * len(text) // 256 + (0 if pattern in self._patterns else size + 50)
        self._patterns.add(pattern)
        self._spend(None)

    def _is_typed(self, node: Node) -> bool:
        """Whether Go knows its type beforehand. A part of a JSON answer may be anything."""
        if node.kind == "member" or (node.kind == "name" and node.label != "result"):
            return isinstance(self._result, Samples)
        if node.kind == "call":
            return node.label not in _GIVING_ANY_TYPE
        return node.kind != "choice" and node[:2] != ("binary", "??")

    def _call(self, name: str, arguments: tuple[Node, ...]) -> Any:
        if name in OVER_ITEMS and len(arguments) in (1, 2):
            items, predicate = (*arguments, Node("name", "#"))[:2]
            return OVER_ITEMS[name](self._judged(self.value_of(items), predicate))
        values = self._values(arguments)
        if (name, len(values)) == ("isNil", 1):
            return self._result is None
        if (name, len(values)) == ("default", 2):
            return values[1] if self._result is None else self._result
        try:
            return FUNCTIONS[name](*values)
        except (KeyError, TypeError):
            raise ExprError(f"{name} does not take {len(values)} arguments") from None

    def _judged(self, items: Any, predicate: Node) -> Iterator[tuple[Any, Any]]:
        for index, item in enumerate(expect(items, list)):
            yield item, self._with({"#": item, "#index": index}, predicate)


def _member(container: Any, key: Any) -> Any:
    if isinstance(container, dict):
        return container.get(expect(key, str))
    if type(key) is float and math.isfinite(key) and not isinstance(container, Samples):
        # Every number in a JSON answer is a float.
        key = int(key)
    if not isinstance(container, list) or type(key) is not int:
        # A list may hold one list so many times over that it could never be printed.
        shown = type_of(key) if isinstance(key, dict | list) else f"{key!r:.40}"
        raise ExprError(f"cannot fetch {shown} from {type_of(container)}")
    if not -len(container) <= key < len(container):
        raise ExprError(f"index {key} is out of range: there are {len(container)} values")
    return container[key]
