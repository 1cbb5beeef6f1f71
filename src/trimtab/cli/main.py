"""The entry point. A command's module is imported only when it is asked for."""

import errno
import gc
import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from trimtab.cli.output import print_problem
from trimtab.problem import Problem, ProblemError

COMMANDS = {
    "validate": "Find the mistakes in a repository, without a cluster.",
    "build": "Print every object that a repository delivers.",
    "diff": "Show what a change would do, against a revision or the cluster.",
    "explain": "Show where an object, and each value of a release, comes from.",
    "init": "Write a new platform repository.",
    "add": "Write a component into a platform repository.",
    "up": "Deliver a working tree to a local Kubernetes API, and follow edits.",
    "sandbox": "Start or stop the local Kubernetes API alone.",
    "install": "Put Trimtab on a cluster.",
    "bootstrap": "Put Trimtab on a cluster, managed from a Git repository.",
    "takeover": "Move a cluster from Flux to Trimtab, or back.",
    "uninstall": "Take Trimtab off a cluster, and leave every workload running.",
    "run": "Run the controllers.",
    "check": "Check the cluster and the installation.",
    "why": "Show the root cause of what is not Ready, and what to run next.",
    "ui": "Serve the dashboard.",
    "get": "List sources, Kustomizations, releases and more, with their state.",
    "tree": "Show all that an object has delivered.",
    "events": "Show the events of sources, Kustomizations, releases and more.",
    "logs": "Show the controllers' logs.",
    "reconcile": "Reconcile objects now, and wait for the result.",
    "suspend": "Stop reconciling objects.",
    "resume": "Reconcile suspended objects again.",
    "rollout": "See and steer canaries and blue-green switches.",
    "fleet": "Show Cluster API's clusters against their add-ons, with versions and causes.",
    "approve": "Let a deletion go on that the prune guard holds.",
    "completion": "Print the completion script for a shell.",
}

WRONG_ENVIRONMENT = 2
INTERRUPTED = 130


@contextmanager
def _without_collection() -> Iterator[None]:
    """What an import makes lives to the end, and searching it for garbage is a tenth of a start."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        with _without_collection():
            module = importlib.import_module(f"trimtab.cli.{cmd_name}")
        command: click.Command = getattr(module, cmd_name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except ProblemError as error:
            print_problem(error.problem)
            ctx.exit(WRONG_ENVIRONMENT)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            cause = f"cannot write {error.filename or 'the output'}: {error.strerror}"
            print_problem(Problem("disk-full", cause, "free some space, or write elsewhere"))
            ctx.exit(WRONG_ENVIRONMENT)
        except KeyboardInterrupt:
            ctx.exit(INTERRUPTED)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="trimtab", message="trimtab %(version)s")
# As with kubectl, these may also come before the command.
@click.option("--kubeconfig", hidden=True)
@click.option("--context", hidden=True)
@click.option("-n", "--namespace", hidden=True)
@click.pass_context
def main(ctx: click.Context, /, **given: str | None) -> None:
    """Trimtab delivers a Git repository to Kubernetes."""
    defaults = {name: value for name, value in given.items() if value is not None}
    ctx.default_map = dict.fromkeys(COMMANDS, defaults)
