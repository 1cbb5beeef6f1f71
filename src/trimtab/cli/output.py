"""How commands print."""

from collections.abc import Sequence
from typing import Any

import click

from trimtab.problem import Problem


def print_problem(problem: Problem) -> None:
    colour = "red" if problem.severity == "error" else "yellow"
    label = click.style(f"{problem.severity}[{problem.code}]", fg=colour, bold=True)
    lines = [f"{label}: {problem.message}"]
    for name, value in (("object", problem.object), ("at", problem.location), ("fix", problem.fix)):
        if value:
            lines.append(f"  {click.style(f'{name}:', bold=True)} {value}")
    click.echo("\n".join(lines), err=True)


def problem_json(problem: Problem) -> dict[str, Any]:
    return {
        "code": problem.code,
        "severity": problem.severity,
        "message": problem.message,
        "fix": problem.fix or None,
        "object": problem.object or None,
        "file": problem.file or None,
        "line": problem.line,
    }


def print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        click.echo("   ".join(map(str.ljust, row, widths)).rstrip())
