"""Walks an expression's tree: variables, access, and the forms that evaluate lazily."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from trimtab.formats.cel.functions import call
from trimtab.formats.cel.parser import Kind, Node
from trimtab.formats.cel.values import (
    NONE,
    NUMBERS,
    TYPES,
    EvaluationError,
    Meter,
    MissingError,
    Optional,
    keys_of,
    mismatch,
    to_key,
    type_name,
)

LAZY_METHODS = (".or", ".orValue")

# The variables that macros have bound.
_Scope = Mapping[str, Any]
_ABSENT = object()


def evaluate(root: Node, data: Mapping[str, Any]) -> Any:
    return _Evaluation(data).value(root, {})


class _Evaluation:
    def __init__(self, data: Mapping[str, Any]) -> None:
        self._data = data
        self._meter = Meter()

    def value(self, node: Node, scope: _Scope) -> Any:
        self._meter.charge(1)
        if node.kind is Kind.LITERAL:
            return node.value
        try:
            return _FORMS[node.kind](self, node, scope)
        except EvaluationError as error:
            self._meter.charge(2)
            if error.span.start is None:
                error.span = slice(node.start, node.end)
            raise

    def _name(self, node: Node, scope: _Scope) -> Any:
        for names in (scope, self._data, TYPES):
            if node.value in names:
                return names[node.value]
        raise MissingError

    def _access(self, node: Node, scope: _Scope) -> Any:
        operand = self.value(node.children[0], scope)
        if operand is NONE:
            return NONE
        key = self.value(node.children[1], scope)
        # After one optional step, the rest of a chain is optional too.
        if isinstance(operand, Optional) or node.value:
            found = _find(operand, key)
            return NONE if found is _ABSENT else Optional(found)
        found = _find(operand, key)
        if found is _ABSENT:
            raise MissingError
        return found

    def _has(self, node: Node, scope: _Scope) -> bool:
        operand, field = node.children
        return _find(self.value(operand, scope), field.value) is not _ABSENT

    def _call(self, node: Node, scope: _Scope) -> Any:
        if node.value in LAZY_METHODS and len(node.children) == 2:
            first = self.value(node.children[0], scope)
            # Flux lets `a.b.orValue(c)` pass, although the `?` is missing.
            if not isinstance(first, Optional):
                return first
            if first.present:
                return first if node.value == ".or" else first.value
            return self.value(node.children[1], scope)
        return call(self._meter, node.value, [self.value(each, scope) for each in node.children])

    def _logic(self, node: Node, scope: _Scope) -> bool:
        return self._decide(((term, scope) for term in node.children), deciding=node.value)

    def _decide(self, terms: Iterable[tuple[Node, _Scope]], *, deciding: bool) -> bool:
        """One deciding term settles the result, wherever it stands and whatever the others do."""
        first_error = None
        for term, scope in terms:
            try:
                if self._truth(term, scope) is deciding:
                    return deciding
            except EvaluationError as error:
                first_error = first_error or error
        if first_error:
            raise first_error
        return not deciding

    def _choice(self, node: Node, scope: _Scope) -> Any:
        condition, then, otherwise = node.children
        return self.value(then if self._truth(condition, scope) else otherwise, scope)

    def _list(self, node: Node, scope: _Scope) -> list[Any]:
        items = [self.value(item, scope) for item in node.children]
        return [item for item in items if item is not _ABSENT]

    def _map(self, node: Node, scope: _Scope) -> dict[Any, Any]:
        parts = [self.value(part, scope) for part in node.children]
        entries = dict(zip(map(to_key, parts[::2]), parts[1::2], strict=True))
        return {key: value for key, value in entries.items() if value is not _ABSENT}

    def _if_present(self, node: Node, scope: _Scope) -> Any:
        item = self._optional(node.children[0], scope)
        return item.value if item.present else _ABSENT

    def _macro(self, node: Node, scope: _Scope) -> Any:
        target, variable, *bodies = node.children
        test, body = bodies[0], bodies[-1]
        if node.value in ("optMap", "optFlatMap"):
            operand = self._optional(target, scope)
            if not operand.present:
                return NONE
            result = self.value(body, {**scope, variable.value: operand.value})
            return Optional(result) if node.value == "optMap" else result

        items = self.value(target, scope)
        if not isinstance(items, list | dict):
            raise mismatch(node.value, items)
        scopes: Iterable[_Scope] = (
            {**scope, variable.value: item}
            for item in (keys_of(items) if isinstance(items, dict) else items)
        )
        if node.value in ("all", "exists"):
            return self._decide(((test, each) for each in scopes), deciding=node.value == "exists")
        if node.value != "map" or len(bodies) == 2:
            scopes = (each for each in scopes if self._truth(test, each))
        if node.value == "map":
            return [self.value(body, each) for each in scopes]
        chosen = [each[variable.value] for each in scopes]
        return chosen if node.value == "filter" else len(chosen) == 1

    def _truth(self, node: Node, scope: _Scope) -> bool:
        value = self.value(node, scope)
        if not isinstance(value, bool):
            raise _wrong_type("bool", value, node)
        return value

    def _optional(self, node: Node, scope: _Scope) -> Optional:
        value = self.value(node, scope)
        if not isinstance(value, Optional):
            raise _wrong_type("an optional value", value, node)
        return value


_FORMS: dict[Kind, Callable[[_Evaluation, Node, _Scope], Any]] = {
    Kind.NAME: _Evaluation._name,
    Kind.FIELD: _Evaluation._access,
    Kind.INDEX: _Evaluation._access,
    Kind.HAS: _Evaluation._has,
    Kind.CALL: _Evaluation._call,
    Kind.LOGIC: _Evaluation._logic,
    Kind.CHOICE: _Evaluation._choice,
    Kind.LIST: _Evaluation._list,
    Kind.MAP: _Evaluation._map,
    Kind.IF_PRESENT: _Evaluation._if_present,
    Kind.MACRO: _Evaluation._macro,
}


def _find(container: Any, key: Any) -> Any:
    if isinstance(container, Optional):
        container = container.value
    if type(key) not in (str, bool, *NUMBERS):
        raise EvaluationError(f"a value of type {type_name(key)} cannot be an index")
    if isinstance(container, dict):
        return container.get(to_key(key), _ABSENT)
    if isinstance(container, list):
        if type(key) not in NUMBERS or key % 1 != 0:
            raise EvaluationError("a list has no fields, and its index must be a whole number")
        return container[int(key)] if 0 <= key < len(container) else _ABSENT
    return _ABSENT


def _wrong_type(wanted: str, value: Any, node: Node) -> EvaluationError:
    error = EvaluationError(f"expected {wanted} but found {type_name(value)}")
    error.span = slice(node.start, node.end)
    return error
