"""JSON pointers (RFC 6901), such as `/metadata/annotations/example.com~1owner`."""

import re

from trimtab.problem import Problem, ProblemError

_INDEX = re.compile(r"[0-9]{1,9}")


def parse_pointer(text: str) -> tuple[str, ...]:
    """The steps from the root. A `~` that starts no escape stands for itself, as in Flux."""
    if text and not text.startswith("/"):
        raise ProblemError(
            Problem(
                "pointer-invalid",
                f"'{text}' is not a JSON pointer",
                "start each step with a slash, as in /spec/replicas; write a slash in a key as ~1",
            )
        )
    return tuple(step.replace("~1", "/").replace("~0", "~") for step in text.split("/")[1:])


def list_index(step: str) -> int | None:
    return int(step) if _INDEX.fullmatch(step) else None
