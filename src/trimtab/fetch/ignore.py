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

from trimtab.fetch.contents import File, parent_of
from trimtab.fetch.text import clean_text
from trimtab.problem import Problem, ProblemError

IGNORE_FILE = ".sourceignore"

# For all the ignore files of a source or a chart. Compiling makes a pattern far larger.
MAX_FILES_BYTES = 4 << 20
MAX_PATTERNS_LENGTH = 128 << 10
# Python visits each member of a range, so one that goes past Latin-1 counts as a long pattern.
_WIDE_RANGE, _WIDE_RANGE_LENGTH = re.compile(r"-\\?[^\x00-\xff]"), 500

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


class RuleBudget:
    """Shared by the ignore files that apply together."""

    def __init__(self) -> None:
        self._bytes = self._length = 0

    def spend_file(self, size: int, file: str) -> None:
        self._bytes += size
        if self._bytes > MAX_FILES_BYTES:
            raise _too_large("files", f"{MAX_FILES_BYTES >> 20} MiB", file, None)

    def spend_pattern(self, pattern: str, file: str, line: int) -> None:
        """Without a file, it is in the spec."""
        self._length += len(pattern)
        if "[" in pattern:
            self._length += _WIDE_RANGE_LENGTH * len(
                _WIDE_RANGE.findall(pattern, 0, MAX_PATTERNS_LENGTH)
            )
        if self._length > MAX_PATTERNS_LENGTH:
            subject = "patterns" if file else "patterns, with those of spec.ignore,"
            limit = f"{MAX_PATTERNS_LENGTH >> 10} KiB"
            raise _too_large(subject, limit, file, line if file else None)


def parse_rules(
    text: str, directory: str = "", *, file: str = "", budget: RuleBudget | None = None
) -> list[Rule]:
    """The rules of one ignore file, which apply below its directory."""
    scope = tuple(directory.split("/")) if directory else ()
    budget = budget or RuleBudget()
    patterns = []
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip() and not line.startswith("#"):
            budget.spend_pattern(line, file, number)
            patterns.append(line.removesuffix("\r"))
    return [_rule(pattern, scope) for pattern in patterns]


def rules_of(files: Iterable[tuple[str, File]], spec_ignore: str) -> list[Rule]:
    """Those of a source's ignore files, in the order given, and then those of its spec."""
    rules, budget = [], RuleBudget()
    for path, file in files:
        budget.spend_file(file.size, path)
        rules += parse_rules(clean_text(file.read()), parent_of(path), file=path, budget=budget)
    return rules + parse_rules(spec_ignore, budget=budget)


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


def _too_large(subject: str, limit: str, file: str, line: int | None) -> ProblemError:
    return ProblemError(
        Problem(
            "ignore-rules-too-large",
            f"the ignore {subject} are together longer than the limit of {limit}",
            "name directories, or use wildcards, in place of single files",
            file=file,
            line=line,
        )
    )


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
