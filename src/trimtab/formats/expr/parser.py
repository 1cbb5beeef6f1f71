"""From text to a tree, by precedence climbing."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from trimtab.formats.expr.values import ExprError

MAX_TOKENS = 2000
MAX_DEPTH = 100

_TOKEN = re.compile(
    r"""(?P<gap>\s+|//[^\n]*|/\*.*?\*/)
    |(?P<number>0[xX][0-9a-fA-F_]+|(?:\d[\d_]*(?:\.(?!\.)[\d_]*)?|\.\d[\d_]*)(?:[eE][+-]?\d+)?)
    |(?P<text>"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'|`[^`]*`)
    |(?P<word>(?:[^\W\d]|\$)[\w$]*|\#\w*)
    |(?P<sign>\?\?|\?\.|\.\.|\*\*|&&|\|\||[=!<>]=|/(?!\*)|[-+*%^<>!?:.,;=|()\[\]{}])""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r"\\(?:[xX]([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|(.))")
_ESCAPED = dict(zip("abfnrtv\\\"'", "\a\b\f\n\r\t\v\\\"'", strict=True))
_CONSTANTS = {"true": True, "false": False, "nil": None}
_SPELLINGS = {"or": "||", "and": "&&", "not": "!"}
_ORDERS = ("<", ">", "<=", ">=")
_NEGATABLE = ("in", "matches", "contains", "startsWith", "endsWith")
_BINDING = {
    "||": 10,
    "&&": 15,
    **dict.fromkeys(("==", "!=", *_ORDERS, *_NEGATABLE), 20),
    "..": 25,
    **dict.fromkeys("+-", 30),
    **dict.fromkeys("*/%", 60),
    **dict.fromkeys(("**", "^"), 100),
    "??": 500,
}
_UNARY_BINDING = {"!": 50, "-": 90, "+": 90}


class Node(NamedTuple):
    kind: str
    # A literal's value, a name or a sign. For "again", a node that is a part elsewhere: as a part
    # of both places, nested chains would double the tree at each level.
    label: Any = None
    parts: tuple["Node", ...] = ()


class _Token(NamedTuple):
    kind: str
    text: str
    column: int


def parse(source: str) -> Node:
    parser = _Parser(source)
    tree = parser.expression()
    parser.expect("")
    return tree


def _tokens(source: str) -> Iterator[_Token]:
    position = 0
    while position < len(source):
        if (found := _TOKEN.match(source, position)) is None:
            raise ExprError(f"unexpected {source[position]!r} at column {position + 1}")
        if found.lastgroup != "gap":
            yield _Token(str(found.lastgroup), found[0], position + 1)
        position = found.end()
    yield _Token("end", "", position + 1)


def _number(text: str) -> int | float:
    digits = text.replace("_", "").lower()
    if not digits.startswith("0x") and any(each in digits for each in ".e"):
        return float(digits)
    if not 0 < len(digits.removeprefix("0x")) < 30:
        raise ExprError(f"{text[:30]} is no integer")
    if (number := int(digits, 16 if digits.startswith("0x") else 10)) >= 2**63:
        raise ExprError(f"{text} is too large for an integer")
    return number


def _text(quoted: str) -> str:
    def unescaped(found: re.Match[str]) -> str:
        if found[3] and found[3] not in _ESCAPED:
            raise ExprError(f"{found[0]} is no escape; a string in backticks needs none")
        return _ESCAPED[found[3]] if found[3] else chr(int(found[1] or found[2], 16))

    return quoted[1:-1] if quoted[0] == "`" else _ESCAPE.sub(unescaped, quoted[1:-1])


def _constant(node: Node) -> bool | None:
    match node:
        case Node("literal", bool(value)):
            return value
        case Node("unary", "!", (part,)) if (inner := _constant(part)) is not None:
            return not inner
        case Node("binary", "==", (Node("literal", left), Node("literal", right))):
            return bool(left == right) if type(left) is type(right) else None
    return None


class _Parser:
    def __init__(self, source: str) -> None:
        self._tokens = list(islice(_tokens(source), MAX_TOKENS + 1))
        if len(self._tokens) > MAX_TOKENS:
            raise ExprError("it is too long")
        self._position = self._depth = 0

    def expression(self) -> Node:
        if self._takes("let"):
            name = self._word()
            self.expect("=")
            value = self._nested()
            self.expect(";")
            return Node("let", name, (value, self._nested()))
        tree = self._operation(0)
        while self._takes("|"):
            name = self._word()
            self.expect("(")
            tree = Node("call", name, (tree, *self._listed(")")))
        if not self._takes("?"):
            return tree
        chosen = tree if self._peek() == ":" else self._nested()
        self.expect(":")
        return Node("choice", None, (tree, chosen, self._nested()))

    def expect(self, text: str) -> None:
        if not self._takes(text):
            raise self._unexpected()

    def _nested(self, binding: int | None = None) -> Node:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise ExprError("it is nested too deeply")
        tree = self.expression() if binding is None else self._operation(binding)
        self._depth -= 1
        return tree

    def _operation(self, at_least: int) -> Node:
        if (sign := self._peek()) in _UNARY_BINDING:
            self._position += 1
            left = Node("unary", sign, (self._nested(_UNARY_BINDING[sign]),))
        else:
            left = self._suffixed(self._operand())
        # The right side of the comparison just before, for a chain such as 0 < x < 1.
        link: Node | None = None
        while True:
            negated = self._peek() == "!" and self._peek(1) in _NEGATABLE
            sign = self._peek(negated)
            if _BINDING.get(sign, -1) < at_least:
                return left
            self._position += 1 + negated
            right = self._nested(_BINDING[sign] + (sign not in ("**", "^")))
            if link and sign in _ORDERS:
                left = Node("binary", "&&", (left, Node("binary", sign, (link, right))))
            elif sign in ("&&", "||") and _constant(right) is (sign == "||"):
                # expr drops the other side, errors and all, as in `result[0] > 1 || {{args.skip}}`.
                left = Node("binary", sign, (right, left))
            else:
                left = Node("binary", sign, (left, right))
            left = Node("unary", "!", (left,)) if negated else left
            link = Node("again", right) if sign in _ORDERS else None

    def _operand(self) -> Node:
        kind, text, _ = self._tokens[self._position]
        if text == ".":
            return Node("name", "#")
        if kind == "end" or (kind == "sign" and text not in "([{") or self._peek() in _BINDING:
            raise self._unexpected()
        self._position += 1
        if kind in ("number", "text"):
            return Node("literal", _number(text) if kind == "number" else _text(text))
        if text in _CONSTANTS:
            return Node("literal", _CONSTANTS[text])
        if kind == "word":
            return Node("call", text, self._listed(")")) if self._takes("(") else Node("name", text)
        if text == "[":
            return Node("list", None, self._listed("]"))
        if text == "{" and (self._peek() == "}" or self._peek(1) == ":"):
            return self._map()
        # Braces may also stand around a predicate.
        tree = self._nested()
        self.expect(")" if text == "(" else "}")
        return tree

    def _suffixed(self, tree: Node) -> Node:
        is_optional = False
        while (sign := self._peek()) in (".", "?.", "["):
            self._position += 1
            is_optional = is_optional or sign == "?."
            if sign == "[" or (sign == "?." and self._takes("[")):
                tree = self._subscript(tree, is_optional)
            elif self._peek(1) == "(":
                name = self._word()
                self.expect("(")
                tree = Node("call", f".{name}", (tree, *self._listed(")")))
            else:
                tree = Node("member", is_optional, (tree, Node("literal", self._word())))
        return tree

    def _subscript(self, tree: Node, is_optional: bool) -> Node:
        absent = Node("literal")
        first = absent if self._peek() == ":" else self._nested()
        if self._takes(":"):
            tree = Node(
                "slice", None, (tree, first, absent if self._peek() == "]" else self._nested())
            )
        else:
            tree = Node("member", is_optional, (tree, first))
        self.expect("]")
        return tree

    def _listed(self, end: str) -> tuple[Node, ...]:
        items = []
        while not self._takes(end):
            items.append(self._nested())
            if self._peek() != end:
                self.expect(",")
        return tuple(items)

    def _map(self) -> Node:
        keys, values = [], []
        while not self._takes("}"):
            keys.append(str(self._operand().label))
            self.expect(":")
            values.append(self._nested())
            if self._peek() != "}":
                self.expect(",")
        return Node("map", tuple(keys), tuple(values))

    def _word(self) -> str:
        token = self._tokens[self._position]
        if token.kind != "word":
            raise self._unexpected()
        self._position += 1
        return token.text

    def _peek(self, ahead: int = 0) -> str:
        text = self._tokens[min(self._position + ahead, len(self._tokens) - 1)].text
        return _SPELLINGS.get(text, text)

    def _takes(self, text: str) -> bool:
        is_next = self._peek() == text
        self._position += is_next and bool(text)
        return is_next

    def _unexpected(self) -> ExprError:
        token = self._tokens[self._position]
        if token.kind == "end":
            return ExprError("it ends too soon")
        return ExprError(f"unexpected {token.text[:30]} at column {token.column}")
