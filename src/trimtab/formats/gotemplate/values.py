"""The dialect of a HelmChartProxy's values: {{ }}, all of Sprig, and `<no value>`.

In Go, a missing key is nil to a function, and a field of it is missing too. gotpl has two values
for that: None, which has no fields, and INVALID, which a pipe does not pass on. So functions take
the first, and give the second.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import wraps
from typing import Any

from gotpl.funcs.sprig import text_func_map
from gotpl.parse.tokens import Token, TokenKind
from gotpl.runtime.values import INVALID

from trimtab.formats.gotemplate.functions import corrected
from trimtab.formats.gotemplate.template import GoTemplate

_WITHHELD = ("env", "expandenv", "getHostByName")
_HELMS = {
    "toYaml": "use toJson, since JSON is YAML too",
    "mustToYaml": "use mustToJson, since JSON is YAML too",
    "fromYaml": "use fromJson",
    "include": "use template",
    "required": "use if and fail",
    **dict.fromkeys(("tpl", "lookup"), 'to leave an action to the chart, write {{ "{{" }}'),
}
_PIPED = "_piped"
# Where these take a map, nil is an empty one. So a Cluster with no labels has none of them.
_MAPS_AT = {
    **dict.fromkeys(("get", "hasKey", "omit", "pick", "unset", "values"), slice(1)),
    **dict.fromkeys(("keys", "merge", "mergeOverwrite"), slice(None)),
    **dict.fromkeys(("mustMerge", "mustMergeOverwrite"), slice(None)),
    "pluck": slice(1, None),
}


def _adapted(function: Callable[..., object], maps: slice) -> Callable[..., object]:
    @wraps(function)
    def call(*arguments: object) -> object:
        given = [None if each is INVALID else each for each in arguments]
        given[maps] = [{} if each is None else each for each in given[maps]]
        result = function(*given)
        return INVALID if result is None else result

    return call


def _piped(*value: object) -> object:
    return value[0] if value else None


_FUNCTIONS = {
    name: _adapted(function, _MAPS_AT.get(name, slice(0)))
    for name, function in corrected(text_func_map()).items()
    if name not in _WITHHELD
} | {_PIPED: _piped}


class ValuesTemplate(GoTemplate):
    _DELIMITERS = ("{{", "}}")
    _MISSING_KEY = "default"
    _SHORTEN = "shorten its loops"
    _ATTRIBUTES = ("Major", "Minor", "Patch", "Cert", "Key")
    _METHODS = ("Prerelease", "Metadata", "Original", "Compare")

    def __init__(self, source: str) -> None:
        super().__init__(source, _FUNCTIONS)

    def render(self, root: Mapping[str, Any]) -> str:
        return self._run(root)

    def _insertions(self, tokens: Iterable[Token]) -> Iterator[tuple[int, bytes]]:
        for token in tokens:
            if token.kind == TokenKind.PIPE:
                yield token.start, f"| {_PIPED} ".encode()

    def _instead_of(self, function: str) -> str:
        if function in _HELMS:
            return f"{function} is Helm's, and only Sprig's functions are here: {_HELMS[function]}"
        if function in _WITHHELD:
            return "a template may not read the controller's surroundings: use a Cluster's label"
        return self._guess(function) or "use only Sprig's functions"

    def _explained(self, cause: str, field: str | None) -> tuple[str, str]:
        if field:
            return cause, "check the value's type; inside range or with, start from $.Cluster"
        return cause, "correct that action; guard what a Cluster may lack with `with` or `default`"
