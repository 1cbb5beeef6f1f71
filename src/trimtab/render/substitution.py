"""Post-build substitution, one object at a time.

Flux substitutes in the text that kustomize prints, and parses the result. Repositories depend on
that: `replicas: ${n}` must become a number, so the author's quotes cannot be kept. We do the same
on the same text, and explain the surprises that follow from it.
"""

import difflib
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from trimtab.api.kustomizations import GROUP
from trimtab.api.meta import Json, Ref
from trimtab.formats import envsubst, yaml
from trimtab.formats.loose import scalars
from trimtab.formats.yaml.budget import Budget
from trimtab.problem import SHORTEST_SECRET, Problem, ProblemError, masked
from trimtab.render.kustomize.fields import Path, dotted
from trimtab.render.kustomize.origins import Origins, identity, strings

OPT_OUT = f"{GROUP}/substitute"

# In characters, for all the objects of a build.
MAX_GROWTH = 64 << 20

_ESCAPE_FIX = f"to keep it as text, write $${{...}} or annotate the object {OPT_OUT}: disabled"
_EXPRESSION = re.compile(r"\$\{[^}\n]{0,60}\}?")
_NAME = re.compile(r"\$\{#?\w*")
_WORKLOAD_VERSIONS = ("v1", "apps/v1", "batch/v1")


@dataclass(frozen=True, slots=True)
class Variables:
    values: Mapping[str, str] = field(repr=False)
    secret: frozenset[str]
    origins: Mapping[str, str]
    keep_undefined: bool = False

    @property
    def invalid_names(self) -> list[str]:
        return sorted(name for name in self.values if not (name.isidentifier() and name.isascii()))

    def origin_of(self, name: str) -> str:
        return self.origins.get(name, "spec.postBuild")


def quoting_fix(expression: str) -> str:
    quote = '${quote:="}'
    return f"quotes in the file are lost before substitution; write {quote}{expression}{quote}"


class Undefined(NamedTuple):
    """An expression that was left as it is written."""

    expression: str
    name: str
    problem: Problem


class Substitution:
    """Remembers which variables it looked up, and which secret text it produced."""

    def __init__(self, variables: Variables, origins: Origins, decrypted: frozenset[str]) -> None:
        self._variables, self._origins, self._decrypted = variables, origins, decrypted
        self._invalid_names = variables.invalid_names
        self.looked_up: set[str] = set()
        self.secrets: set[str] = set()
        self.undefined: list[Undefined] = []
        self._growth, self._budget = 0, Budget("the build after substitution")

    def apply(self, obj: Json, text: str) -> Any:
        """`text` is the object as kustomize prints it."""
        if "$" not in text and not self._invalid_names:
            return obj
        if _opts_out(obj):
            return obj
        if self._invalid_names:
            raise ProblemError(self._invalid_name(self._invalid_names[0]))
        try:
            substituted, expansions = self._substitute(text)
        except envsubst.SubstitutionError as error:
            raise ProblemError(self._failed(error, obj, text)) from None
        self._count_growth(len(substituted) - len(text), obj)
        for each in set(expansions):
            self.looked_up |= each.names
            if secret := each.names & self._variables.secret:
                self.secrets |= {each.value, *(self._variables.values[name] for name in secret)}
                self.secrets |= _disguises(each.value, text, substituted)
        left = {(each.value, error.name): error for each in expansions for error in each.undefined}
        for (expression, name), undefined in left.items():
            self.undefined.append(Undefined(expression, name, self._failed(undefined, obj, text)))
        if substituted == text:
            return obj
        try:
            result = yaml.load(substituted, budget=self._budget)
        except ProblemError as error:
            if self._budget.is_overdrawn:
                excess = replace(error.problem, line=None)
                raise ProblemError(self._origins.place(excess, identity(obj))) from None
            raise ProblemError(self._broke_yaml(error.problem, obj)) from None
        if problem := next(self._retyped(obj, result), None):
            raise ProblemError(problem)
        return result

    def _count_growth(self, growth: int, obj: Json) -> None:
        self._growth += growth
        if self._growth > MAX_GROWTH:
            problem = Problem(
                "substitution-invalid",
                f"substitution makes the build more than {MAX_GROWTH >> 20} MiB longer",
                "keep a long value in one object, and have the others refer to that",
            )
            raise ProblemError(self._origins.place(problem, identity(obj)))

    def _substitute(self, text: str) -> tuple[str, list[envsubst.Expansion]]:
        variables = self._variables
        return envsubst.substitute(text, variables.values, keep_undefined=variables.keep_undefined)

    def _invalid_name(self, name: str) -> Problem:
        return Problem(
            "variable-name-invalid",
            f"'{name}' var name is invalid: the key in {self._variables.origin_of(name)} may hold "
            "only letters, digits and _ (no hyphens or dots), and must not start with a digit",
            f"rename it to {re.sub(r'^(?=[0-9])|[^A-Za-z0-9]', '_', name)}, even if it is unused",
        )

    def _failed(self, error: envsubst.SubstitutionError, obj: Json, text: str) -> Problem:
        ref = identity(obj)
        start = _matched(_NAME, text, error.offset)
        path, value = self._first_field(obj, type(error), start) or ((), "")
        where = f"{ref}, at {dotted(path)}" if path else str(ref)
        if self._was_decrypted(start):
            problem = Problem(
                "substitution-invalid",
                f"a decrypted value holds a ${{ that cannot be substituted, in {where}",
                f"define the variable; {_ESCAPE_FIX}",
            )
            return self._origins.place(problem, ref, *path)
        if isinstance(error, envsubst.UndefinedVariableError):
            near = difflib.get_close_matches(error.name, list(self._variables.values), n=1)
            near += [name for name in self._variables.values if name.lower() == error.name.lower()]
            define = f"did you mean {near[-1]}? Otherwise define" if near else "define"
            problem = Problem(
                "variable-undefined",
                f'variable not set (strict mode): "{error.name}", in {where}',
                f"{define} it in spec.postBuild or give a default, ${{{error.name}:=value}}; "
                + _ESCAPE_FIX,
            )
        else:
            expression = _matched(_EXPRESSION, text, error.offset)
            hyphen = expression[len(start) :].startswith("-")
            problem = Problem(
                "substitution-invalid",
                f"cannot substitute {expression} in {where}: "
                + ("hyphens are not allowed in a variable's name" if hyphen else error.reason),
                f"use _ in the name, or :- for a default; {_ESCAPE_FIX}" if hyphen else _ESCAPE_FIX,
            )
            start = expression if expression in value else start
        return self._origins.place_text(problem, ref, start, *path)

    def _broke_yaml(self, cause: Problem, obj: Json) -> Problem:
        ref = identity(obj)
        path, value = self._first_field(obj, ProblemError, "${") or ((), "")
        expression = self._describe(value)
        problem = Problem(
            "substitution-breaks-yaml",
            f"the value of {expression} breaks {dotted(path) or 'the text'} in {ref}: "
            + cause.message,
            quoting_fix(expression) + " around the whole value, or put it in a | block",
        )
        return self._place(problem, ref, value, path)

    def _retyped(self, before: Json, after: Any) -> Iterator[Problem]:
        """The API server would refuse these too, but it cannot know the variable."""
        for path, value in strings(before):
            if "${" in value and _must_be_text(before, path):
                became = _at(after, path)
                if became is not None and not isinstance(became, str):
                    ref, expression = identity(before), self._describe(value)
                    problem = Problem(
                        "variable-not-string",
                        f"{expression} makes {dotted(path)} in {ref} {_type_name(became)}, "
                        "but it must be a string",
                        quoting_fix(expression),
                    )
                    yield self._place(problem, ref, value, path)

    def _first_field(
        self, obj: Json, failure: type[Exception], part: str
    ) -> tuple[Path, str] | None:
        """The first string with `part` that fails in the same way when it stands alone."""
        for path, value in strings(obj):
            if part in value:
                try:
                    text, expansions = self._substitute(yaml.dump_all([{"key": value}]))
                    if failure is envsubst.UndefinedVariableError and any(
                        each.undefined for each in expansions
                    ):
                        return path, value
                    yaml.load(text)
                except (envsubst.SubstitutionError, ProblemError) as error:
                    if isinstance(error, failure):
                        return path, value
        return None

    def _describe(self, value: str) -> str:
        expressions = list(dict.fromkeys(_EXPRESSION.findall(value)))
        if not expressions or any(map(self._was_decrypted, expressions)):
            return "${...}"
        return "".join(expressions[:4])

    def _place(self, problem: Problem, ref: Ref, value: str, path: Path) -> Problem:
        if found := _NAME.search(value):
            return self._origins.place_text(problem, ref, found[0], *path)
        return self._origins.place(problem, ref)

    def _was_decrypted(self, expression: str) -> bool:
        """Then it may be no variable at all, but a part of a password."""
        start = _matched(_NAME, expression, 0)
        return any(start in secret for secret in self._decrypted)


def _disguises(secret: str, before: str, after: str) -> set[str]:
    """Where masking the value itself would miss it: within a word, or once YAML has read it."""
    if len(secret) < SHORTEST_SECRET:
        return set()
    word = re.compile(rf"(?<![A-Za-z0-9])[A-Za-z0-9]*?{re.escape(secret)}[A-Za-z0-9]*")
    found = set(word.findall(after)).difference(word.findall(before))
    with suppress(ProblemError):
        found.update(scalars(yaml.load(f"key: {secret}")))
    return {
        each for each in found if len(each) >= SHORTEST_SECRET and masked(each, [secret]) == each
    }


def _opts_out(obj: Json) -> bool:
    marks = (_at(obj, ("metadata", name, OPT_OUT)) for name in ("labels", "annotations"))
    return "disabled" in marks


def _must_be_text(obj: Json, path: Path) -> bool:
    match path:
        case ("data" | "stringData", str()):
            return obj.get("apiVersion") == "v1" and obj.get("kind") in ("ConfigMap", "Secret")
        case ("spec", *_, "containers" | "initContainers", int(), "env", int(), "value"):
            return obj.get("apiVersion") in _WORKLOAD_VERSIONS
    return False


def _at(value: Any, path: Path) -> Any:
    try:
        for step in path:
            value = value[step]
    except (LookupError, TypeError):
        return None
    return value


def _type_name(value: Any) -> str:
    names = {bool: "a boolean", dict: "a mapping", list: "a list"}
    return names.get(type(value), "a number")


def _matched(pattern: re.Pattern[str], text: str, offset: int) -> str:
    found = pattern.match(text, offset)
    return found[0] if found else "${"
