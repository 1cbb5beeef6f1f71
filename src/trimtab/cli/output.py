"""How commands print."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import TYPE_CHECKING

import click

from trimtab.formats.terminal import safe, safe_lines
from trimtab.problem import Problem, listing

if TYPE_CHECKING:
    from trimtab.preview.checkout import Checkout
    from trimtab.preview.validation.excerpts import Line

_COLOURS = {"error": "red", "warning": "yellow", "unchecked": "cyan"}
_NAMES_SHOWN = 3


def print_problem(problem: Problem) -> None:
    lines = [_headline(problem)]
    for name, value in (("object", problem.object), ("at", problem.location), ("fix", problem.fix)):
        if value:
            lines.append(f"  {click.style(f'{name}:', bold=True)} {safe_lines(value)}")
    click.echo("\n".join(lines), err=True)


def print_warning(problem: Problem) -> None:
    print_problem(problem.as_warning())


def print_problems(
    problems: Iterable[Problem], checkout: "Checkout", *, verbose: bool = False, err: bool = True
) -> None:
    """Errors and warnings with their source, then what is not checked. Mask them first."""
    # Every command imports this module, and few read a repository.
    from trimtab.preview.validation.excerpts import Excerpts
    from trimtab.preview.validation.findings import by_cause, merged, names_of

    found, excerpts = merged(problems), Excerpts(checkout)
    for problem in found:
        if problem.severity != "unchecked":
            click.echo("\n".join([*_with_source(problem, excerpts.of(problem)), ""]), err=err)
    for group in by_cause(each for each in found if each.severity == "unchecked").values():
        lines = _in_full(group) if verbose else _in_short(group, names_of(group))
        click.echo("\n".join(lines), err=err)


def _with_source(problem: Problem, excerpt: Sequence["Line"]) -> Iterator[str]:
    margin = " " * len(str(excerpt[-1].number if excerpt else 0))
    yield _headline(problem)
    if problem.file:
        yield f"{margin}{_frame('-->')} {safe_lines(problem.location)}"
    for number, written in excerpt:
        text = written.expandtabs(4)
        yield f"{_frame(f'{number:>{len(margin)}} |')} {text}".rstrip()
        if number == problem.line:
            marks = ("^" * max(len(text.lstrip()), 1)).rjust(len(text))
            yield f"{margin} {_frame('|')} {click.style(marks, fg=_COLOURS[problem.severity])}"
    for name, value in (("object", problem.object), ("fix", problem.fix)):
        if value:
            yield f"{margin} {_frame('=')} {click.style(f'{name}:', bold=True)} {safe_lines(value)}"


def _in_short(group: Sequence[Problem], names: Sequence[str]) -> Iterator[str]:
    first, others = group[0], len(group) - 1
    more = f" (and {others} like it)" if others else ""
    yield f"{_not_checked(group)}: {safe_lines(first.message)}{more}"
    if names:
        yield f"  {_frame('=')} {safe_lines(listing(names, _NAMES_SHOWN))}"
    if first.fix:
        yield f"  {_frame('=')} {click.style('fix:', bold=True)} {safe_lines(first.fix)}"


def _in_full(group: Sequence[Problem]) -> Iterator[str]:
    yield f"{_not_checked(group)}:"
    for each in group:
        where = f" ({each.location})" if each.file else ""
        yield safe_lines(f"  {': '.join(filter(None, (each.object, each.message)))}{where}")
    for fix in dict.fromkeys(each.fix for each in group if each.fix):
        yield f"  {_frame('=')} {click.style('fix:', bold=True)} {safe_lines(fix)}"


def _not_checked(group: Sequence[Problem]) -> str:
    label = f"{len(group)} not checked [{group[0].code}]"
    return click.style(label, fg=_COLOURS["unchecked"], bold=True)


def _headline(problem: Problem) -> str:
    label = f"{problem.severity}[{problem.code}]"
    coloured = click.style(label, fg=_COLOURS[problem.severity], bold=True)
    return f"{coloured}: {safe_lines(problem.message)}"


def _frame(text: str) -> str:
    return click.style(text, fg="blue", bold=True)


def print_table(rows: Sequence[Sequence[str]]) -> None:
    Table().print(rows)


class Table:
    """Rows that come later, as from a watch, keep to the columns of those before them."""

    def __init__(self, header: Sequence[str] = ()) -> None:
        self._header = header
        self._widths: list[int] = []

    def print(self, rows: Sequence[Sequence[str]]) -> None:
        cells = [list(map(safe, row)) for row in (self._header, *rows) if row]
        self._header = ()
        for row in cells:
            self._widths = list(map(max, zip_longest(self._widths, map(len, row), fillvalue=0)))
        for row in cells:
            click.echo("   ".join(map(str.ljust, row, self._widths)).rstrip())
