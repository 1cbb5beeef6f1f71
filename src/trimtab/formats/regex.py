"""Regular expressions that come from users.

They run on RE2, which has Go's syntax and takes time in proportion to the text. Python's own
engine backtracks, so one pattern from one tenant could stop the event loop for good.
"""

from functools import lru_cache
from typing import Protocol, cast

from trimtab.problem import Problem, ProblemError

_MAX_MEMORY = 1 << 20


class Regex(Protocol):
    @property
    def programsize(self) -> int:
        """At worst, the work for each byte of text."""

    def search(self, text: str) -> object | None: ...

    def fullmatch(self, text: str) -> object | None: ...


@lru_cache(maxsize=64)
def compile_regex(pattern: str) -> Regex:
    import re2  # type: ignore[import-untyped]

    options = re2.Options()
    options.log_errors = False
    options.never_capture = True
    options.max_mem = _MAX_MEMORY
    try:
        return cast(Regex, re2.compile(pattern, options))
    except re2.error as error:
        reason = error.args[0].decode(errors="replace")
        raise ProblemError(
            Problem(
                "regex-invalid",
                f"'{pattern}' is not a regular expression: {reason}",
                "use RE2 syntax, in which '.*' matches any text and there is no look-around",
            )
        ) from None
