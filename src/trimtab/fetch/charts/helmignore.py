"""Which files of a folder are no part of its chart.

The file looks like a .gitignore and is not one: the first match wins, `**` is refused, and
`!pattern` leaves out everything that does not match it.
"""

from typing import NamedTuple

from trimtab.fetch.ignore import Rule, RuleBudget, parse_rules
from trimtab.fetch.text import clean_text
from trimtab.problem import Problem, ProblemError

IGNORE_FILE = ".helmignore"

_ALWAYS = "templates/.?*"


class _Pattern(NamedTuple):
    # Anchored, so that each of its steps is one name.
    names: Rule
    whole_path: bool
    inverted: bool
    directories_only: bool

    def leaves_out(self, parts: tuple[str, ...], is_directory: bool) -> bool:
        if self.directories_only and not is_directory:
            return self.inverted
        parts = parts if self.whole_path else parts[-1:]
        matches = len(parts) == len(self.names.steps) and self.names.matches(parts, is_directory)
        return matches != self.inverted


class HelmIgnore:
    def __init__(self, content: bytes) -> None:
        budget = RuleBudget()
        budget.spend_file(len(content), IGNORE_FILE)
        lines = enumerate(map(str.strip, clean_text(content).split("\n")), 1)
        written = []
        for number, text in lines:
            if text and text[0] != "#":
                budget.spend_pattern(text, IGNORE_FILE, number)
                written.append((text, number))
        self._patterns = [_pattern(text, number) for text, number in (*written, (_ALWAYS, 0))]

    def leaves_out(self, path: str, *, is_directory: bool) -> bool:
        parts = tuple(path.split("/"))
        return any(pattern.leaves_out(parts, is_directory) for pattern in self._patterns)


def _pattern(text: str, line: int) -> _Pattern:
    if "**" in text:
        raise ProblemError(
            Problem(
                "helmignore-invalid",
                "double-star (**) syntax is not supported",
                "remove it: a pattern without a slash matches at any depth",
                file=IGNORE_FILE,
                line=line,
            )
        )
    glob = text.removeprefix("!").removesuffix("/")
    (names,) = parse_rules(f"/{glob}")
    return _Pattern(names, "/" in glob, text.startswith("!"), text.endswith("/"))
