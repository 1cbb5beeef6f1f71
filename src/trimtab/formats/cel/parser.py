"""Builds an expression's tree by recursive descent, within limits on length and depth."""

from collections.abc import Callable, Iterator, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

from trimtab.formats.cel.lexer import InvalidError, Token, tokenize
from trimtab.formats.cel.values import TYPES

MAX_LENGTH = 20_000
# Both keep well within Python's stack: brackets while parsing, the tree while evaluating.
MAX_NESTING = 50
MAX_DEPTH = 100

_PRECEDENCE = {
    "||": 1,
    "&&": 2,
    **dict.fromkeys(("==", "!=", "<", "<=", ">", ">=", "in"), 3),
    **dict.fromkeys("+-", 4),
    **dict.fromkeys("*/%", 5),
}
_RESERVED = frozenset(
    {"as", "break", "const", "continue", "else", "for", "function", "if", "import", "let", "loop"}
    | {"namespace", "package", "return", "var", "void", "while"}
)
# The methods that bind a variable, with the number of their arguments.
_MACROS = frozenset(
    {("all", 2), ("exists", 2), ("exists_one", 2), ("filter", 2)}
    | {("map", 2), ("map", 3), ("optMap", 2), ("optFlatMap", 2)}
)
_NAMESPACES = ("base64", "optional", "sets", "strings")


class Kind(Enum):
    """What a node is. The comments give its value, then its children."""

    LITERAL = auto()  # the value
    NAME = auto()  # the name
    FIELD = auto()  # whether it is `.?`; the operand and the name as a literal
    INDEX = auto()  # whether it is `[?`; the operand and the index
    HAS = auto()  # nothing; as for FIELD
    CALL = auto()  # an operator, `function` or `.method`; the arguments, a method's target first
    LOGIC = auto()  # the term that decides it, true for `||`; all the terms of a chain
    CHOICE = auto()  # nothing; the condition and both branches
    LIST = auto()  # nothing; the items
    MAP = auto()  # nothing; keys and values in turn
    IF_PRESENT = auto()  # nothing; an item or value that is marked with `?`
    MACRO = auto()  # its name; the target, the variable and the bodies


class Node(NamedTuple):
    kind: Kind
    value: Any
    children: tuple["Node", ...]
    start: int
    end: int
    depth: int

    def walk(self) -> Iterator["Node"]:
        pending = [self]
        while pending:
            node = pending.pop()
            yield node
            pending.extend(reversed(node.children))


def parse(source: str) -> Node:
    if len(source) > MAX_LENGTH:
        raise InvalidError(f"it is longer than {MAX_LENGTH} characters", MAX_LENGTH)
    return _Parser(list(tokenize(source))).whole()


class _Parser:
    def __init__(self, tokens: list[Token]) -> None:
        self._tokens = tokens
        self._position = 0
        self._nesting = 0

    def whole(self) -> Node:
        root = self._expression()
        if self._next.kind != "end":
            raise self._unexpected("an operator")
        return root

    def _expression(self) -> Node:
        start = self._next.start
        self._nesting += 1
        if self._nesting > MAX_NESTING:
            raise InvalidError("it is nested too deeply", start)
        node = self._binary(1)
        if self._accept("?"):
            then = self._binary(1)
            self._expect(":")
            node = self._node(Kind.CHOICE, None, (node, then, self._expression()), start)
        self._nesting -= 1
        return node

    def _binary(self, lowest: int) -> Node:
        start = self._next.start
        node = self._unary()
        while (precedence := _PRECEDENCE.get(self._next.text, 0)) >= lowest:
            operator = self._take().text
            terms = [node, self._binary(precedence + 1)]
            if operator in ("&&", "||"):
                while self._accept(operator):
                    terms.append(self._binary(precedence + 1))
                node = self._node(Kind.LOGIC, operator == "||", terms, start)
            else:
                node = self._node(Kind.CALL, operator, terms, start)
        return node

    def _unary(self) -> Node:
        start, operator, count = self._next.start, self._next.text, 0
        while operator in ("!", "-") and not self._at_negative_number() and self._accept(operator):
            count += 1
        node = self._member()
        return self._node(Kind.CALL, operator, (node,), start) if count % 2 else node

    def _member(self) -> Node:
        start = self._next.start
        node = self._primary()
        while True:
            if self._accept("."):
                node = self._after_dot(node, start)
            elif self._accept("["):
                optional = self._accept("?")
                index = self._expression()
                self._expect("]")
                node = self._node(Kind.INDEX, optional, (node, index), start)
            else:
                return node

    def _after_dot(self, target: Node, start: int) -> Node:
        optional = self._accept("?")
        name = self._name()
        if not optional and self._accept("("):
            return self._method(target, name.text, self._arguments(), start)
        if (dotted := f"{_dotted(target)}.{name.text}") in TYPES:
            return self._node(Kind.LITERAL, TYPES[dotted], (), start)
        field = self._node(Kind.LITERAL, name.text, (), name.start)
        return self._node(Kind.FIELD, optional, (target, field), start)

    def _method(self, target: Node, name: str, arguments: list[Node], start: int) -> Node:
        if (name, len(arguments)) in _MACROS:
            if arguments[0].kind is not Kind.NAME:
                raise InvalidError(f"{name}() needs a variable's name first", arguments[0].start)
            return self._node(Kind.MACRO, name, (target, *arguments), start)
        if target.kind is Kind.NAME and target.value in _NAMESPACES:
            return self._node(Kind.CALL, f"{target.value}.{name}", arguments, start)
        return self._node(Kind.CALL, f".{name}", (target, *arguments), start)

    def _primary(self) -> Node:
        start = self._next.start
        if self._next.kind == "literal" or self._at_negative_number():
            value = -self._take().value if self._accept("-") else self._take().value
            if type(value) is int and not -(2**63) <= value < 2**63:
                raise InvalidError("the number is too large", start)
            return self._node(Kind.LITERAL, value, (), start)
        if self._accept("("):
            node = self._expression()
            self._expect(")")
            return node
        if self._accept("["):
            return self._node(Kind.LIST, None, self._items(self._list_item, "]"), start)
        if self._accept("{"):
            return self._node(Kind.MAP, None, self._items(self._map_entry, "}"), start)
        if self._accept(".") or self._next.kind == "name":
            return self._name_or_call(start)
        raise self._unexpected("a value")

    def _name_or_call(self, start: int) -> Node:
        name = self._name().text
        if name in _RESERVED:
            raise InvalidError(f"'{name}' is a reserved word", start)
        if not self._accept("("):
            return self._node(Kind.NAME, name, (), start)
        arguments = self._arguments()
        if name != "has" or len(arguments) != 1:
            return self._node(Kind.CALL, name, arguments, start)
        field = arguments[0]
        if field.kind is not Kind.FIELD or field.value:
            raise InvalidError("has() needs a field, as in has(status.ready)", field.start)
        return self._node(Kind.HAS, None, field.children, start)

    def _arguments(self) -> list[Node]:
        if self._accept(")"):
            return []
        arguments = [self._expression()]
        while self._accept(","):
            arguments.append(self._expression())
        self._expect(")")
        return arguments

    def _items(self, item: Callable[[], Sequence[Node]], closing: str) -> list[Node]:
        items: list[Node] = []
        # A comma may end the items, even where there are none.
        more = not self._accept(",")
        while more and self._next.text != closing:
            items += item()
            more = self._accept(",")
        self._expect(closing)
        return items

    def _list_item(self) -> Sequence[Node]:
        return (self._item(optional=self._accept("?")),)

    def _map_entry(self) -> Sequence[Node]:
        optional = self._accept("?")
        key = self._expression()
        self._expect(":")
        return key, self._item(optional=optional)

    def _item(self, *, optional: bool) -> Node:
        node = self._expression()
        return self._node(Kind.IF_PRESENT, None, (node,), node.start) if optional else node

    def _node(self, kind: Kind, value: Any, children: Sequence[Node], start: int) -> Node:
        depth = 1 + max((child.depth for child in children), default=0)
        if depth > MAX_DEPTH:
            raise InvalidError("it is nested too deeply", start)
        end = self._tokens[self._position - 1].end
        return Node(kind, value, tuple(children), start, end, depth)

    @property
    def _next(self) -> Token:
        return self._tokens[self._position]

    def _at_negative_number(self) -> bool:
        # The sign belongs to the literal, or the smallest integer could not be written.
        if self._next.text != "-":
            return False
        return type(self._tokens[self._position + 1].value) in (int, float)

    def _take(self) -> Token:
        self._position += 1
        return self._tokens[self._position - 1]

    def _accept(self, symbol: str) -> bool:
        found = self._next.text == symbol
        if found:
            self._position += 1
        return found

    def _expect(self, symbol: str) -> None:
        if not self._accept(symbol):
            raise self._unexpected(f"'{symbol}'")

    def _name(self) -> Token:
        if self._next.kind != "name":
            raise self._unexpected("a name")
        return self._take()

    def _unexpected(self, wanted: str) -> InvalidError:
        found = "the end" if self._next.kind == "end" else repr(self._next.text[:20])
        return InvalidError(f"expected {wanted} but found {found}", self._next.start)


def _dotted(node: Node) -> str:
    if node.kind is Kind.FIELD:
        return f"{_dotted(node.children[0])}.{node.children[1].value}"
    return str(node.value) if node.kind is Kind.NAME else ""
