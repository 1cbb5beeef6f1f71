"""A fault in a text may be no more than the stand-in for a value that is not known here."""

from trimtab.problem import Problem


def line_in(text: str, line: int | None) -> str:
    """The whole text, if there is no line."""
    return "".join(text.split("\n")[line - 1 : line]) if line else text


def not_checked(what: str, why: str) -> Problem:
    return Problem("addon-not-checked", f"{what} is not checked: {why}").as_unchecked()
