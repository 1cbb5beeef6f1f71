"""`trimtab validate`."""

import asyncio
import json
from pathlib import Path

import click

from trimtab.api.meta import Json
from trimtab.cli.output import print_problems
from trimtab.cli.repository import preview_options
from trimtab.formats.terminal import safe
from trimtab.preview.checkout import Checkout, open_checkout
from trimtab.preview.options import Options
from trimtab.preview.validation.config import rules_of
from trimtab.preview.validation.entries import entries_of
from trimtab.preview.validation.excerpts import Excerpts
from trimtab.preview.validation.findings import Findings, combined, findings_of
from trimtab.preview.validation.running import validate as validate_preview
from trimtab.preview.walk.previewer import Previewer, found_nothing
from trimtab.problem import Problem, ProblemError, listing, problem_json


@click.command()
@preview_options
@click.option("--all", "every", is_flag=True, help="Validate every entry directory.")
@click.option(
    "-o",
    "--output",
    type=click.Choice(["text", "json", "sarif", "github"]),
    default="text",
    show_default=True,
)
@click.option("--ignore", multiple=True, metavar="CODE", help="Silence the findings with a code.")
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@click.option("-v", "--verbose", is_flag=True, help="List all that is not checked.")
def validate(
    repo: Path | None,
    options: Options,
    every: bool,
    output: str,
    ignore: tuple[str, ...],
    strict: bool,
    verbose: bool,
) -> None:
    """Find the mistakes in a repository, without a cluster."""
    if every and options.path is not None:
        raise click.UsageError("give --all or --path, not both")
    brief = output == "github" or (output == "text" and not verbose)
    checkout, findings = asyncio.run(_findings(repo, options, ignore, every=every, brief=brief))
    if output == "text":
        found = [*findings.problems, *findings.unchecked]
        print_problems(found, checkout, verbose=verbose, err=False)
    elif output == "json":
        click.echo(json.dumps(_as_json(findings, Excerpts(checkout)), indent=2))
    else:
        from trimtab.preview.validation import github

        if output == "sarif":
            click.echo(json.dumps(github.sarif(findings, checkout.repository), indent=2))
        else:
            for line in github.annotations(findings, checkout.repository):
                click.echo(line)
    if output != "json":
        click.echo(_summary(findings), err=output == "sarif")
    if findings.problems if strict else findings.errors:
        raise click.exceptions.Exit(1)


async def _findings(
    repo: Path | None, options: Options, ignore: tuple[str, ...], *, every: bool, brief: bool
) -> tuple[Checkout, Findings]:
    """If `brief`, the output names no place of what is not checked."""
    checkout = await open_checkout(repo)
    rules, found = rules_of(checkout, ignore), []
    async with Previewer(
        options, brief=brief and not any(rule.paths for rule in rules)
    ) as previewer:
        entries = await entries_of(checkout, options) if every else []
        for path in entries or (None,):
            try:
                preview = await previewer.preview(checkout, path)
            except ProblemError as error:
                return checkout, findings_of([found_nothing(error, options)], [], 0, ())
            found.append(await validate_preview(preview, rules))
    return checkout, combined(found)


def _as_json(findings: Findings, excerpts: Excerpts) -> Json:
    def entry(problem: Problem) -> Json:
        lines = [{"line": number, "text": text} for number, text in excerpts.of(problem)]
        return problem_json(problem) | {"excerpt": lines}

    return {
        "problems": list(map(entry, findings.problems)),
        "unchecked": list(map(entry, findings.unchecked)),
        "entries": list(findings.entries),
        "counts": {
            "objects": findings.objects,
            "errors": len(findings.errors),
            "warnings": len(findings.warnings),
            "unchecked": len(findings.unchecked),
            "silenced": len(findings.silenced),
        },
    }


def _summary(findings: Findings) -> str:
    found = {"error": findings.errors, "warning": findings.warnings}
    faults = " and ".join(_counted(len(each), noun) for noun, each in found.items() if each)
    aside = {"not checked": findings.unchecked, "silenced": findings.silenced}
    rest = "".join(f"; {len(each)} {words}" for words, each in aside.items() if each)
    named = [each for each in findings.entries if each != "."]
    where = f" from {listing(named)}" if named else ""
    return safe(
        f"{faults or 'No problems'} in {_counted(findings.objects, 'object')}{where}{rest}."
    )


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
