"""What can be found wrong in an expression before there is any data."""

from trimtab.formats.cel.evaluator import LAZY_METHODS, evaluate
from trimtab.formats.cel.functions import FUNCTIONS
from trimtab.formats.cel.lexer import InvalidError
from trimtab.formats.cel.parser import Kind, Node
from trimtab.formats.cel.strings import compile_pattern
from trimtab.formats.cel.values import TYPES, EvaluationError, Meter, TooCostlyError
from trimtab.problem import ProblemError

_CONVERSIONS = ("bool", "bytes", "double", "duration", "int", "string", "timestamp", "uint")


def check_names(node: Node, variables: frozenset[str]) -> None:
    children = node.children
    if node.kind is Kind.NAME and node.value not in variables and node.value not in TYPES:
        known = ", ".join(sorted(variables)) or "none"
        raise InvalidError(f"'{node.value}' is not a variable (there are: {known})", node.start)
    if node.kind is Kind.CALL:
        _check_call(node)
    if node.kind is Kind.MACRO:
        check_names(children[0], variables)
        variables |= {children[1].value}
    for child in children[2:] if node.kind is Kind.MACRO else children:
        check_names(child, variables)


def _check_call(node: Node) -> None:
    name = node.value.removeprefix(".")
    if node.value in LAZY_METHODS:
        counts = {2}
    elif node.value in FUNCTIONS:
        counts = {len(overload.parameters) for overload in FUNCTIONS[node.value]}
    else:
        raise InvalidError(f"there is no function '{name}'", node.start)
    if len(node.children) not in counts:
        raise InvalidError(f"'{name}' has the wrong number of arguments", node.start)


def check_constants(root: Node) -> None:
    """Refuse `duration('5 minutes')` or `matches('(')`, which could never be evaluated."""
    meter = Meter()
    for node in root.walk():
        if node.kind is not Kind.CALL or not node.children:
            continue
        last = node.children[-1]
        if last.kind is not Kind.LITERAL:
            continue
        try:
            if node.value in _CONVERSIONS and len(node.children) == 1:
                evaluate(node, {})
            elif node.value in ("matches", ".matches") and isinstance(last.value, str):
                compile_pattern(meter, last.value)
        except (EvaluationError, ProblemError) as error:
            reason = error.problem.message if isinstance(error, ProblemError) else str(error)
            raise InvalidError(reason, last.start) from None
        except TooCostlyError:
            raise InvalidError("its regular expressions are too large", last.start) from None
