"""The `${...}` forms of Flux's post-build substitution.

They look like the shell's and differ in detail: `$NAME` is left alone, `$$` is a dollar, all
default-like operators mean "if unset or empty", and positions count bytes. Errors never quote the
text, which may have been decrypted; the caller knows what is safe to say.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

MAX_DEPTH = 50
# How much a text may grow. Nested replacements multiply.
MAX_GROWTH = 16 << 20
# A glob's length times its value's. `re` holds the interpreter, and so the event loop, as it works.
MAX_GLOB_WORK = 1 << 22
# The same for all the operators of a text, of which one without a glob counts its value's length.
MAX_WORK = 1 << 26

_DOLLAR = re.compile(r"\$[${]")
_NAME = re.compile(r"\w+")
_OPERATOR = re.compile(r":[-=?+]|[:=]|[,^]{1,2}|/[/#%]?|##?|%%?|")
_DEFAULTS = frozenset({"=", ":=", ":-", ":?", ":+"})

# Literal arguments. Each ends at a nested `${`; only a replacement knows escapes.
_ESCAPE = re.compile(r"\$(\$)|\\([/\\])")
_UP_TO_BRACE = re.compile(r"(?:(?!\$\{)[^}])++")
_UP_TO_COLON = re.compile(r"(?:(?!\$\{)[^:}])++")
_SEARCHED = re.compile(r"(?:\$\$|\\[/\\]|(?!\$\{)[^/])++")
_REPLACEMENT = re.compile(r"(?:\$\$|\\[/\\]|(?!\$\{)[^}])++")
_COLONS, _SLASHES = re.compile(":+"), re.compile("/+")
_INTEGER = re.compile(r"[-+]?[0-9]{1,18}")

_MEMBER = r"(?:\\.|[^-\]\\])"
_GLOB_PART = re.compile(rf"\[\^?+(?:{_MEMBER}(?:-{_MEMBER})?)+\]|\\.|[^[\\]", re.DOTALL)
_RANGE = re.compile(rf"({_MEMBER})(?:-({_MEMBER}))?", re.DOTALL)


class SubstitutionError(ValueError):
    """`offset` is where the expression at fault begins."""

    def __init__(self, reason: str, offset: int) -> None:
        super().__init__(reason)
        self.reason, self.offset = reason, offset


class UndefinedVariableError(SubstitutionError):
    def __init__(self, name: str, offset: int) -> None:
        super().__init__("variable not set", offset)
        self.name = name


@dataclass(frozen=True, slots=True)
class Expansion:
    """What one outermost `${...}` became, and the variables that it looked up."""

    value: str
    names: frozenset[str]
    # With any of these, `value` is the expression as it was written.
    undefined: tuple[UndefinedVariableError, ...] = ()


def substitute(
    text: str, variables: Mapping[str, str], *, keep_undefined: bool = False
) -> tuple[str, list[Expansion]]:
    parts: list[str] = []
    expansions: list[Expansion] = []
    position = growth = work = 0
    while found := _DOLLAR.search(text, position):
        parts.append(text[position : found.start()])
        if found[0] == "$$":
            parts.append("$")
            position = found.end()
            continue
        cursor = _Cursor(text, found.start(), variables, MAX_GROWTH - growth, keep_undefined)
        cursor.work = work
        value = cursor.expression(0)
        if cursor.undefined:
            value = text[found.start() : cursor.position]
        parts.append(value)
        expansions.append(Expansion(value, frozenset(cursor.names), tuple(cursor.undefined)))
        position, growth, work = cursor.position, growth + len(value), cursor.work
    parts.append(text[position:])
    return "".join(parts), expansions


class _Cursor:
    """Evaluates one expression while reading it."""

    def __init__(
        self, text: str, position: int, variables: Mapping[str, str], room: int, forgiving: bool
    ) -> None:
        self._text, self._variables, self._room = text, variables, room
        self._start = self.position = position
        self._forgiving = forgiving
        self.work = 0
        self.names: set[str] = set()
        self.undefined: list[UndefinedVariableError] = []

    def expression(self, depth: int) -> str:
        if depth > MAX_DEPTH:
            raise self._error(f"expressions are nested more than {MAX_DEPTH} deep")
        start = self.position
        self.position += len("${")
        counts = self._skip("#")
        name = self._take(_NAME, "unable to parse variable name")
        operator = "" if counts else self._take(_OPERATOR)
        arguments = list(self._arguments(operator, depth))
        if not self._skip("}"):
            raise self._error("bad substitution" if operator or counts else "missing closing brace")

        self.names.add(name)
        value = self._variables.get(name)
        if operator in _DEFAULTS:
            result = value or "".join(arguments)
        elif value is None:
            if not self._forgiving:
                raise UndefinedVariableError(name, start)
            self.undefined.append(UndefinedVariableError(name, start))
            result = ""
        else:
            if operator or counts:
                self._charge(value, arguments[0] if operator.startswith(("#", "%")) else "")
            result = str(len(value.encode())) if counts else self._apply(operator, value, arguments)
        self._require_room(len(result))
        self._room -= len(result)
        return result

    def _arguments(self, operator: str, depth: int) -> Iterator[str]:
        if operator in _DEFAULTS:
            while not self._at("}"):
                yield self._argument(_UP_TO_BRACE, depth)
        elif operator == ":":
            yield self._argument(_UP_TO_COLON, depth)
            if not self._at("}"):
                self._take(_COLONS)
                yield self._argument(_UP_TO_BRACE, depth)
        elif operator.startswith("/"):
            yield self._argument(_SEARCHED, depth)
            self._take(_SLASHES)
            if not self._at("}"):
                yield self._argument(_REPLACEMENT, depth)
        elif operator.startswith(("#", "%")):
            yield self._argument(_UP_TO_BRACE, depth)

    def _argument(self, literal: re.Pattern[str], depth: int) -> str:
        if self._at("${"):
            return self.expression(depth + 1)
        text = self._take(literal)
        return _ESCAPE.sub(r"\1\2", text) if literal in (_SEARCHED, _REPLACEMENT) else text

    def _apply(self, operator: str, value: str, arguments: list[str]) -> str:
        match operator, arguments:
            case "^" | "^^", _:
                return _recase(value, str.upper, whole=operator == "^^")
            case "," | ",,", _:
                return _recase(value, str.lower, whole=operator == ",,")
            case ":", _:
                return self._slice(value, arguments)
            case "#" | "##", [glob]:
                return _trim(value, glob, longest=operator == "##")
            case "%" | "%%", [glob]:
                # Flux reads the pattern backwards too, so a [set] does not work in a suffix.
                return _trim(value[::-1], glob[::-1], longest=operator == "%%")[::-1]
            case "/", [old, *new]:
                return value.replace(old, "".join(new), 1)
            case "//", [old, *new]:
                self._require_room(value.count(old) * len("".join(new)))
                return value.replace(old, "".join(new))
            case "/#", [old, prefix] if value.startswith(old):
                return prefix + value.removeprefix(old)
            case "/%", [old, suffix] if value.endswith(old):
                return value.removesuffix(old) + suffix
        return value

    def _slice(self, value: str, arguments: list[str]) -> str:
        if not all(map(_INTEGER.fullmatch, arguments)):
            return value
        start, *length = map(int, arguments)
        rest = value.encode()[start:]
        if length and length[0] < 0 and rest:
            raise self._error("a slice cannot have a negative length")
        return (rest[: length[0]] if length else rest).decode(errors="replace")

    def _at(self, text: str) -> bool:
        return self._text.startswith(text, self.position)

    def _skip(self, text: str) -> bool:
        if present := self._at(text):
            self.position += len(text)
        return present

    def _take(self, pattern: re.Pattern[str], otherwise: str = "bad substitution") -> str:
        found = pattern.match(self._text, self.position)
        if found is None:
            raise self._error(otherwise)
        self.position = found.end()
        return found[0]

    def _charge(self, value: str, glob: str) -> None:
        work = len(glob) * max(len(value), len(glob))
        if work > MAX_GLOB_WORK:
            raise self._error("the pattern is too long for this value")
        self.work += work or len(value)
        if self.work > MAX_WORK:
            raise self._error("too many expressions cut or search long values")

    def _require_room(self, characters: int) -> None:
        if characters > self._room:
            raise self._error(f"the variables expand to more than {MAX_GROWTH >> 20} MiB")

    def _error(self, reason: str) -> SubstitutionError:
        return SubstitutionError(reason, self._start)


def _recase(value: str, change: Callable[[str], str], *, whole: bool) -> str:
    """A letter at a time, as Go does: ß does not become SS."""
    end = len(value) if whole else 1
    changed = (new if len(new := change(old)) == 1 else old for old in value[:end])
    return "".join(changed) + value[end:]


def _trim(value: str, glob: str, *, longest: bool) -> str:
    """Remove a prefix that is not empty. A malformed pattern removes nothing."""
    parts = _GLOB_PART.findall(glob)
    if "".join(parts) != glob:
        return value
    runs = [""]
    for part in parts:
        if part == "*":
            runs.append("")
        else:
            runs[-1] += _one_character(part)
    # Only the last star is free to backtrack, which keeps a pattern of many stars cheap.
    pattern = runs[0] + "".join(f"(?>.*?{run})" for run in runs[1:-1])
    if len(runs) > 1:
        pattern += (".*" if longest else ".*?") + runs[-1]
    found = re.match(f"{pattern}(?<=.)", value, re.DOTALL)
    return value[found.end() :] if found else value


def _one_character(part: str) -> str:
    if part == "?":
        return "."
    if not part.startswith("["):
        return re.escape(part[-1])
    negated = part.startswith("[^")
    bounds = [(low[-1], (high or low)[-1]) for low, high in _RANGE.findall(part[1 + negated : -1])]
    ranges = "".join(f"{re.escape(low)}-{re.escape(high)}" for low, high in bounds if low <= high)
    member = f"[{ranges}]" if ranges else "(?!)"
    return f"(?!{member})." if negated else member
