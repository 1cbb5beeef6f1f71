"""`trimtab up`: a working tree, delivered to a sandbox."""

from pathlib import Path

import click

from trimtab.cli.options import duration
from trimtab.cli.repository import repository_options
from trimtab.cli.sandbox import workload_option
from trimtab.formats.address import Mirrors
from trimtab.sandbox.up.options import Options
from trimtab.sandbox.workloads import parse_workloads

ONCE_TIMEOUT_SECONDS = 600.0


@click.command()
@repository_options
@click.option("--once", is_flag=True, help="End when all is Ready, or at a settled failure.")
@click.option(
    "--timeout",
    type=duration,
    metavar="D",
    help="Give up unless all has been Ready by then. With --once, 10m.",
)
@click.option(
    "--age-key",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Decrypt SOPS files. Without it, they get placeholders.",
)
@click.option("--allow-external", is_flag=True, help="Also deliver to clusters beyond loopback.")
@click.option("--example", is_flag=True, help="Deliver the example that comes with Trimtab.")
@workload_option
@click.pass_context
def up(
    ctx: click.Context,
    repo: Path | None,
    path: str | None,
    once: bool,
    timeout: float | None,
    sources: dict[str, Path],
    mirrors: Mirrors,
    variables: dict[str, str],
    age_key: Path | None,
    offline: bool,
    allow_external: bool,
    example: bool,
    workloads: tuple[str, ...],
) -> None:
    """Deliver a working tree to a local Kubernetes API, and follow edits. Pods are simulated.

    REPO defaults to the Git repository around the current directory.
    """
    if example and repo is not None:
        raise click.UsageError("give REPO or --example, not both")
    if offline and allow_external:
        raise click.UsageError("give --offline or --allow-external, not both")
    if timeout is None and once:
        timeout = ONCE_TIMEOUT_SECONDS
    options = Options(
        repo=repo,
        example=example,
        path=path,
        once=once,
        timeout=timeout,
        sources=sources,
        mirrors=mirrors,
        variables=variables,
        age_key=age_key,
        offline=offline,
        allow_external=allow_external,
        workloads=parse_workloads(workloads),
    )
    # Late, so that --help and a usage error do not wait for the engine to load.
    from trimtab.sandbox.up.lifetime import run

    ctx.exit(run(options))
