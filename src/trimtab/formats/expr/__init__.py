"""The expr language, in which an analysis states its conditions.

Expressions come from tenants, so their size, their depth and their work are all bounded.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from trimtab.formats.expr.evaluator import Evaluation, Unsupported, check_names
from trimtab.formats.expr.parser import Node, parse
from trimtab.formats.expr.values import ExprError, Samples, type_of
from trimtab.problem import Problem, ProblemError

__all__ = ["Expression", "Samples", "compile_expression"]


@dataclass(frozen=True, slots=True)
class Expression:
    source: str
    tree: Node

    def evaluate(self, variables: Mapping[str, Any]) -> Any:
        try:
            return Evaluation(variables).value_of(self.tree)
        except (ExprError, ArithmeticError, ValueError, RecursionError) as error:
            raise self._failed(str(error)) from None

    def holds(self, result: Any) -> bool:
        if not isinstance(answer := self.evaluate({"result": result}), bool):
            raise self._failed(f"expected bool, but got {type_of(answer)}")
        return answer

    def _failed(self, why: str) -> ProblemError:
        cause = f"could not evaluate '{self.source}': {why}"
        fix = "make it fit the value; a vector from Prometheus is a list, as in result[0]"
        return ProblemError(Problem("condition-failed", cause, fix))


@lru_cache(maxsize=256)
def compile_expression(source: str) -> Expression:
    try:
        tree = parse(source)
        check_names(tree)
    except Unsupported as error:
        fix = "write the condition without it, or leave Rollouts to Argo's controller"
        cause = f"expr's function {error} is not supported"
        raise ProblemError(Problem("rollout-unsupported", cause, fix)) from None
    except ExprError as error:
        # Quoted whole: half of a Secret's value could not be masked.
        cause = f"'{source}' is not an expression: {error}"
        fix = "write it in the expr language, as in result[0] >= 0.95"
        raise ProblemError(Problem("condition-invalid", cause, fix)) from None
    return Expression(source, tree)
