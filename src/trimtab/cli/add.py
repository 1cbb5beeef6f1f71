"""`trimtab add`: a component, in one or more environments of a platform repository."""

from pathlib import Path

import click

from trimtab.cli.scaffolding import (
    going_to,
    locate,
    print_outcomes,
    print_steps,
    repository_and_environments,
)
from trimtab.scaffold.builtin import BUILT_IN, add_builtin
from trimtab.scaffold.catalog import KNOWN
from trimtab.scaffold.components import add_component, choose_environments
from trimtab.scaffold.draft import Draft
from trimtab.scaffold.layout import Environment
from trimtab.scaffold.profiles import DEFAULT_PROFILE, PROFILES, has_profiles
from trimtab.scaffold.releases import Choices, Release


@click.command(epilog="\b\nKnown components:\n" + "\n".join(f"  {name}" for name in KNOWN))
@click.argument("name")
@repository_and_environments
@click.option(
    "--profile",
    type=click.Choice(PROFILES, case_sensitive=False),
    help=f"Which values to write. A new component defaults to {DEFAULT_PROFILE}.",
)
@click.option(
    "--repo", "chart_repo", metavar="URL", help="The chart's repository: https:// or oci://."
)
@click.option("--chart", metavar="NAME", help="The chart's name there. Defaults to NAME.")
@click.option("--version", metavar="VERSION", help="The chart's version, such as 1.2.3.")
@click.option("-n", "--namespace", metavar="NAME", help="Where to install. Defaults to NAME.")
@click.option(
    "--builtin", is_flag=True, help=f"Use Trimtab's own engine: for {', '.join(BUILT_IN)}."
)
def add(
    name: str,
    repo: Path | None,
    environments: list[Environment],
    profile: str | None,
    chart_repo: str | None,
    chart: str | None,
    version: str | None,
    namespace: str | None,
    builtin: bool,
) -> None:
    """Write a component's source, release, overlay and values. No edited file is overwritten.

    NAME is a known component, or any name together with --repo and --version. REPO defaults to
    the repository around the current directory.
    """
    draft = Draft(locate(repo).root)
    choices = Choices(chart_repo, chart, version, namespace)
    added: dict[Environment, list[Release]] = {}
    if builtin and (profile or choices.given()):
        raise click.UsageError("--builtin installs no chart, so it takes none of a chart's options")
    for environment in choose_environments(draft.root, environments):
        if builtin:
            add_builtin(draft, name, environment)
            added[environment] = []
        else:
            added[environment] = add_component(draft, name, environment, profile, choices)
    draft.commit()

    print_outcomes(draft)
    if profile == "ha" and not has_profiles(name):
        click.echo(f"{name} has no settings for ha: both profiles write the same values.")
    print_steps(
        "Next:",
        *going_to(draft.root),
        *(f"trimtab validate --path {environment.cluster}" for environment in added),
    )
    for environment, releases in added.items():
        if releases and all(each.is_plain for each in releases):
            print_steps(
                f"Or install it in {environment.name} without Git, and have it adopted later:",
                *(each.helm_command(environment.values(each.name)) for each in releases),
            )
            if name == "argo-rollouts":
                click.echo(
                    "Where Trimtab is installed, it has brought this chart's CRDs. Then add"
                    " --take-ownership, and with Helm 4 also --force-conflicts."
                )
