"""Go's text/template on top of gotpl: what its dialects share.

The sandbox lets a template see maps, lists and scalars, and only the attributes that its dialect
names. Its budget counts steps and output, but one call of a function can take any amount of time
and memory. So run a stranger's template in a process of its own.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from difflib import get_close_matches
from typing import Any, ClassVar, Literal

import gotpl
from gotpl.errors import (
    BudgetExceededError,
    SandboxViolationError,
    TemplateExecutionError,
    TemplateSyntaxError,
)
from gotpl.parse.lexer import lex
from gotpl.parse.tokens import Token

from trimtab.problem import Problem, ProblemError

_BUDGET = gotpl.ExecutionBudget(
    max_output_chars=16 << 20,
    max_iterations=1_000_000,
    max_function_calls=1_000_000,
    max_template_depth=100,
)
_MAX_SOURCE = 4 << 20
_MAX_QUOTED = 300
_TOO_LARGE = "a value is too large, or contains itself"

_NO_FIELD = re.compile(r"(?:attribute|property|method) '(.*)' is not allowed")
_UNDEFINED = re.compile(r"function ['\"](.*)['\"] (?:is )?not defined")


class GoTemplate(ABC):
    """A subclass is a dialect. Its Problems have a line, and no file."""

    _DELIMITERS: ClassVar[tuple[str, str]]
    _MISSING_KEY: ClassVar[Literal["default", "error"]]
    _SHORTEN: ClassVar[str]
    # Of the values that its functions give.
    _ATTRIBUTES: ClassVar[tuple[str, ...]] = ()
    _METHODS: ClassVar[tuple[str, ...]] = ()

    def __init__(self, source: str, functions: Mapping[str, Any]) -> None:
        self._functions = functions
        try:
            self._template = gotpl.Template(
                self._amended(source),
                delimiters=self._DELIMITERS,
                functions=functions,
                missing_key=self._MISSING_KEY,
                sandbox=gotpl.SandboxPolicy(
                    allow_attributes=self._ATTRIBUTES,
                    allow_methods=self._METHODS,
                    allow_functions=functions,
                    max_template_chars=_MAX_SOURCE,
                    default_budget=_BUDGET,
                ),
            )
        except TemplateSyntaxError as error:
            raise ProblemError(self._unparsable(error, source)) from None
        except (SandboxViolationError, RecursionError):
            raise ProblemError(self._too_costly("it is too long or too deeply nested")) from None

    @abstractmethod
    def _insertions(self, tokens: Iterable[Token]) -> Iterator[tuple[int, bytes]]:
        """What the source needs for gotpl to read it as Go does, by rising offsets."""

    @abstractmethod
    def _explained(self, cause: str, field: str | None) -> tuple[str, str]:
        """A failure's cause and fix. `field` is one that was read from what is not a map."""

    @abstractmethod
    def _instead_of(self, function: str) -> str:
        """The fix for a call of a function that does not exist."""

    def _run(self, dot: object = None) -> str:
        try:
            return self._template.render(dot)
        except TemplateExecutionError as error:
            raise ProblemError(self._failure(error)) from None
        except (MemoryError, RecursionError):
            raise ProblemError(self._too_costly(_TOO_LARGE)) from None

    def _guess(self, function: str) -> str | None:
        near = get_close_matches(function, self._functions, n=1, cutoff=0.75)
        return f"did you mean {near[0]}?" if near else None

    def _amended(self, source: str) -> str:
        left, right = self._DELIMITERS
        tokens = lex(source, left_delimiter=left, right_delimiter=right)
        data, pieces, done = source.encode(), [], 0
        for offset, inserted in self._insertions(tokens):
            pieces += [data[done:offset], inserted]
            done = offset
        return b"".join([*pieces, data[done:]]).decode()

    def _unparsable(self, error: TemplateSyntaxError, source: str) -> Problem:
        left, right = self._DELIMITERS
        cause = str(error).split(": ", 1)[-1][:_MAX_QUOTED]
        fix = (
            f"correct the action between {left} and {right}, and close each if, range and with"
            f" with {left} end {right}"
        )
        if undefined := _UNDEFINED.search(cause):
            fix = self._instead_of(undefined[1])
        line = "".join(source.split("\n")[error.line - 1 : error.line])
        if left in line and right not in line:
            literal = f'{left} "{left}" {right}'
            fix = f"close the action with {right}, or write {literal} for the two signs themselves"
        message = f"failed to parse template: {cause}"
        return Problem("template-invalid", message, fix, line=error.line)

    def _failure(self, error: TemplateExecutionError) -> Problem:
        cause = error.message[:_MAX_QUOTED]
        if isinstance(error, BudgetExceededError):
            return self._too_costly(cause, error.line)
        if isinstance(error.__cause__, MemoryError | RecursionError):
            return self._too_costly(_TOO_LARGE, error.line)
        if field := _NO_FIELD.fullmatch(cause):
            cause = f"cannot read field {field[1]} of a value that is not a map"
        cause, fix = self._explained(cause, field[1] if field else None)
        message = f"failed to execute template: {cause}"
        return Problem("template-failed", message, fix, line=error.line)

    def _too_costly(self, cause: str, line: int | None = None) -> Problem:
        message = f"the template takes too much: {cause}"
        return Problem("template-too-costly", message, self._SHORTEN, line=line)
