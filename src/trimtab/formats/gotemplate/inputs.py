"""The dialect of ResourceSets: << >>, a function `inputs`, and an error for a missing key."""

import re
from collections.abc import Iterable, Iterator, Mapping
from difflib import get_close_matches
from itertools import pairwise
from typing import Any

from gotpl.parse.tokens import Token, TokenKind

from trimtab.formats.gotemplate.functions import FUNCTIONS
from trimtab.formats.gotemplate.template import GoTemplate
from trimtab.problem import listing

_MISSING = re.compile(r"missing key or attribute '(.*)'")


class InputsTemplate(GoTemplate):
    _DELIMITERS = ("<<", ">>")
    _MISSING_KEY = "error"
    _SHORTEN = "shorten its loops, or split the ResourceSet"

    def __init__(self, source: str) -> None:
        self._inputs: Mapping[str, Any] = {}
        super().__init__(source, FUNCTIONS | {"inputs": lambda: self._inputs})

    def render(self, inputs: Mapping[str, Any]) -> str:
        self._inputs = inputs
        return self._run()

    def _insertions(self, tokens: Iterable[Token]) -> Iterator[tuple[int, bytes]]:
        """Go reads `inputs.name` as a field of a call's result. gotpl needs `(inputs).name`."""
        for name, field in pairwise(tokens):
            if (name.kind, field.kind) == (TokenKind.IDENTIFIER, TokenKind.FIELD):
                yield from ((name.start, b"("), (name.end, b")"))

    def _instead_of(self, function: str) -> str:
        return self._guess(function) or "use only slim-sprig's hermetic functions"

    def _explained(self, cause: str, field: str | None) -> tuple[str, str]:
        if missing := _MISSING.fullmatch(cause):
            return self._about_missing(missing[1])
        if field == "inputs":
            return cause, "write inputs.name, with no dot before it"
        if field:
            fix = "check the value's type; and start from inputs, since the dot is empty at the top"
            return cause, fix
        return cause, "correct that action, or the input that it reads"

    def _about_missing(self, key: str) -> tuple[str, str]:
        keys = listing(sorted(self._inputs), 20) or "none"
        fix = f'add it to the inputs, or make it optional: get inputs "{key}" | default "..."'
        if near := get_close_matches(key, set(self._all_keys()) - {key}, n=1, cutoff=0.75):
            fix = f"did you mean {near[0]}? If not, {fix}"
        return f'map has no entry for key "{key}" (the inputs are: {keys})', fix

    def _all_keys(self) -> Iterator[str]:
        for key, value in self._inputs.items():
            yield key
            yield from value if isinstance(value, dict) else ()
