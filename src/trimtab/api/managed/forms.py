"""The types of a parameter: how a manifest writes a value, and how the external system does."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from trimtab.api.meta import Json
from trimtab.formats.duration import format_duration, parse_duration
from trimtab.problem import Problem, ProblemError, listing

_STRING = {"type": "string"}


def _same(value: Any) -> Any:
    return value


@dataclass(frozen=True, slots=True)
class Form:
    schema: Json
    # What no value reads as, and what a parameter that leaves the manifest goes back to.
    zero: Any
    # May raise a ProblemError.
    outward: Callable[[Any], Any] = _same
    # May raise ValueError or TypeError, for what someone else has stored.
    inward: Callable[[Any], Any] = _same

    def then(self, outward: Callable[[Any], Any], inward: Callable[[Any], Any]) -> "Form":
        """With a further step on the external side."""
        return replace(
            self,
            outward=lambda value: outward(self.outward(value)),
            inward=lambda stored: self.inward(inward(stored)),
        )


TEXT = Form(_STRING, "")
SWITCH = Form({"type": "boolean"}, False)
NUMBER = Form({"type": "number"}, 0, int, int)
LIST = Form({"type": "array", "items": _STRING}, [], list, list)
SET = Form(LIST.schema, [], lambda items: sorted(set(items)), sorted)
MAP = Form({"type": "object", "additionalProperties": _STRING}, {})
NUMBER_OR_TEXT = Form({"x-kubernetes-preserve-unknown-fields": True}, "")

QUOTED_SWITCH = SWITCH.then(json.dumps, lambda stored: str(stored).lower() == "true")
QUOTED_NUMBER = NUMBER.then(str, _same)
QUOTED_LIST = LIST.then(json.dumps, json.loads)


def joined(form: Form, separator: str) -> Form:
    """A list as one text."""
    mark = separator.strip()
    return form.then(separator.join, lambda stored: [e.strip() for e in stored.split(mark) if e])


def duration(per_second: int = 1) -> Form:
    """As a whole number of seconds, or of their parts. Some lifetimes take -1 for "never"."""

    def outward(written: str) -> int | str:
        sign = -1 if written.startswith("-") else 1
        return written and sign * round(parse_duration(written.removeprefix("-")) * per_second)

    def inward(stored: Any) -> str:
        return "-" * (int(stored) < 0) + format_duration(abs(int(stored)) / per_second)

    return Form(_STRING, "", outward, inward)


def one_of(*same: str, **renamed: str) -> Form:
    return choice({each: each for each in same} | renamed)


def choice(spellings: Mapping[str, str]) -> Form:
    """From the manifest's words, in any case, to the system's."""

    def outward(written: str) -> str:
        for word, stored in {**spellings, "": ""}.items():
            if word.lower() == written.lower():
                return stored
        fix = f"use one of {listing(spellings, 8)}"
        raise ProblemError(Problem("managed-invalid", f"'{written}' is none of its values", fix))

    words = {stored: word for word, stored in spellings.items()}
    return Form(_STRING, "", outward, lambda stored: words.get(stored, stored))
