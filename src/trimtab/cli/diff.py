"""`trimtab diff`."""

import asyncio
import json
from collections.abc import Iterator
from pathlib import Path

import click

from trimtab.cli.options import cluster_options
from trimtab.cli.output import print_problems
from trimtab.cli.repository import preview_options
from trimtab.formats.terminal import safe
from trimtab.preview.checkout import Checkout, open_checkout
from trimtab.preview.diff.document import document
from trimtab.preview.diff.markdown import markdown
from trimtab.preview.diff.presentation import (
    HEADINGS,
    diff_lines,
    sections,
    summary_of,
    title_of,
    warning_of,
)
from trimtab.preview.diff.report import Effect, Report
from trimtab.preview.options import Options
from trimtab.problem import problem_json

_GRAVE = (Effect.DELETED, Effect.UNINSTALLED, Effect.RECREATED, Effect.REFUSED)
_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


@click.command()
@preview_options
@click.option(
    "--from",
    "revision",
    metavar="REV",
    help="Compare with where HEAD left this revision. Defaults to HEAD.",
)
@click.option("--exact", is_flag=True, help="Compare with REV itself, not with the merge base.")
@click.option("--live", is_flag=True, help="Compare with the cluster, by dry runs.")
@cluster_options
@click.option(
    "-o",
    "--output",
    type=click.Choice(["text", "json", "markdown"]),
    default="text",
    show_default=True,
)
@click.option("--exit-code", is_flag=True, help="Exit with 1 if anything changes.")
def diff(
    repo: Path | None,
    options: Options,
    revision: str | None,
    exact: bool,
    live: bool,
    kubeconfig: str | None,
    context: str | None,
    output: str,
    exit_code: bool,
) -> None:
    """Show what a change would do, against a revision or the cluster."""
    if live and (revision is not None or exact):
        raise click.UsageError("--live goes with neither --from nor --exact")
    if not live and (kubeconfig or context):
        raise click.UsageError("--kubeconfig and --context need --live")
    checkout, report = asyncio.run(
        _with_cluster(repo, options, kubeconfig, context)
        if live
        else _with_revision(repo, options, "HEAD" if revision is None else revision, exact=exact)
    )
    if output == "json":
        problems = list(map(problem_json, report.problems))
        click.echo(json.dumps(document(report) | {"problems": problems}, indent=2))
    elif output == "markdown":
        click.echo(markdown(report), nl=False)
    else:
        click.echo("".join(f"{line}\n" for line in _text(report)), nl=False)
        print_problems(report.problems, checkout)
        click.echo(safe(summary_of(report)))
    if report.has_errors or (exit_code and not report.is_empty):
        raise click.exceptions.Exit(1)


async def _with_revision(
    repo: Path | None, options: Options, revision: str, *, exact: bool
) -> tuple[Checkout, Report]:
    from trimtab.preview.diff.past import diff_revision
    from trimtab.preview.diff.revision import find_baseline

    checkout = await open_checkout(repo)
    baseline = await find_baseline(checkout.repository.root, revision, exact=exact)
    return checkout, await diff_revision(checkout, options, baseline)


async def _with_cluster(
    repo: Path | None, options: Options, kubeconfig: str | None, context: str | None
) -> tuple[Checkout, Report]:
    from trimtab.kube.config import load_config
    from trimtab.preview.diff.live.run import diff_live

    checkout = await open_checkout(repo)
    return checkout, await diff_live(checkout, options, load_config(kubeconfig, context))


def _text(report: Report) -> Iterator[str]:
    for effect, group in sections(report):
        colour = "red" if effect in _GRAVE else None
        yield click.style(f"{HEADINGS[effect]} ({len(group)})", fg=colour, bold=True)
        for each in group:
            yield safe(f"  {each.subject}: {each.message}")
            if each.danger:
                yield click.style(safe(f"    ! {warning_of(each)}"), fg="red", bold=True)
        yield ""
    for change in report.changes:
        if lines := diff_lines(change):
            yield click.style(safe(title_of(change)), bold=True)
            yield from (click.style(safe(line), fg=_COLOURS.get(line[:1])) for line in lines)
            yield ""
