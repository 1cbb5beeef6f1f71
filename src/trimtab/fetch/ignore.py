"""Which paths stay out of an artifact.

The syntax is gitignore's, but Flux matches differently from Git, so no gitignore library serves:

- Each path is judged alone, so `!` brings back a file under an ignored directory.
- A pattern that matches a directory matches all below it, also with `!`.
- `**/name` settles for the first `name` on the path, and `dir/**` matches `dir` itself.
- A class is negated by `[^...]`, not `[!...]`, and has no `[:alpha:]`.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import NamedTuple

IGNORE_FILE = ".sourceignore"

ALWAYS = ".git/ .gitignore .gitmodules .gitattributes"
DEFAULTS = (
    "*.jpg *.jpeg *.gif *.png *.wmv *.flv *.tar.gz *.zip"
    " .github/ .circleci/ .travis.yml .gitlab-ci.yml appveyor.yml .drone.yml cloudbuild.yaml"
    " codeship-services.yml codeship-steps.yml **/.goreleaser.yml **/.sops.yaml **/.flux.yaml"
)

_NOTHING = "(?!)"
_MEMBER = r"(?:\\.|[^\\\]-])"
_MEMBERS = re.compile(rf"({_MEMBER})(?:-({_MEMBER}))?", re.DOTALL)
_TOKEN = re.compile(rf"\[(\^?+)((?:{_MEMBER}(?:-{_MEMBER})?)+)\]|\\.|.", re.DOTALL)


class _Step(NamedTuple):
    name: re.Pattern[str]
    at_any_depth: bool


class Rule(NamedTuple):
    scope: tuple[str, ...]
    steps: tuple[_Step, ...]
    keeps: bool
    directories_only: bool

    def matches(self, parts: tuple[str, ...], is_directory: bool) -> bool:
        position = len(self.scope)
        if parts[:position] != self.scope or not self.steps:
            return False
        for name, at_any_depth in self.steps:
            while at_any_depth and position < len(parts) and not name.fullmatch(parts[position]):
                position += 1
            if position == len(parts) or not name.fullmatch(parts[position]):
                return False
            position += 1
        return is_directory or not self.directories_only or position < len(parts)


def parse_rules(text: str, directory: str = "") -> list[Rule]:
    """The rules of one ignore file, which apply below its directory."""
    scope = tuple(directory.split("/")) if directory else ()
    lines = (line.removesuffix("\r") for line in text.split("\n"))
    return [_rule(line, scope) for line in lines if line.strip() and not line.startswith("#")]


def with_built_in(user_rules: Sequence[Rule]) -> list[Rule]:
    """One rule of the user's switches all the defaults off."""
    return [*_built_in(ALWAYS), *(user_rules or _built_in(DEFAULTS))]


def is_ignored(rules: Sequence[Rule], path: str, *, is_directory: bool = False) -> bool:
    parts = tuple(path.split("/"))
    last = next((rule for rule in reversed(rules) if rule.matches(parts, is_directory)), None)
    return last is not None and not last.keeps


def sieve(rules: Sequence[Rule]) -> Callable[[str], bool]:
    """A quick test that every ignored path passes, and few others."""
    lasts = {each.steps[-1].name.pattern for each in rules if each.steps and not each.keeps}
    fits = cache(re.compile("|".join(lasts) or _NOTHING, re.DOTALL).fullmatch)
    return lambda path: any(map(fits, path.split("/")))


def _built_in(patterns: str) -> list[Rule]:
    return [_rule(pattern, ()) for pattern in patterns.split()]


def _rule(line: str, scope: tuple[str, ...]) -> Rule:
    pattern = line.removeprefix("!")
    if not pattern.endswith("\\ "):
        pattern = pattern.rstrip(" ")
    names = pattern.removesuffix("/").split("/")
    steps = _anchored(names) if len(names) > 1 else [_Step(_compiled(names[0]), True)]
    return Rule(scope, tuple(steps), line.startswith("!"), pattern.endswith("/"))


def _anchored(names: Sequence[str]) -> Iterable[_Step]:
    for before, name in zip(["", *names], names, strict=False):
        if name not in ("", "**"):
            yield _Step(re.compile(_NOTHING) if "**" in name else _compiled(name), before == "**")


def _compiled(glob: str) -> re.Pattern[str]:
    """One name's wildcards. A malformed pattern matches nothing."""
    runs = [""]
    for token in _TOKEN.finditer(glob):
        if token[0] == "[":
            # Reading on would search to the end again for each further one.
            return re.compile(_NOTHING)
        if token[0] == "*":
            runs.append("")
        else:
            runs[-1] += _one_character(token)
    # Atomic groups keep a pattern with many stars from backtracking for ever.
    middle = "".join(f"(?>.*?{run})" for run in runs[1:-1])
    return re.compile(runs[0] + middle + (f".*{runs[-1]}" if runs[1:] else ""), re.DOTALL)


def _one_character(token: re.Match[str]) -> str:
    if token[2]:
        spans = ((low[-1], (high or low)[-1]) for low, high in _MEMBERS.findall(token[2]))
        members = "".join(f"{re.escape(a)}-{re.escape(b)}" for a, b in spans if a <= b)
        return f"[{token[1]}{members}]" if members else "." if token[1] else _NOTHING
    if token[0] == "\\":
        return _NOTHING
    return "." if token[0] == "?" else re.escape(token[0][-1])
