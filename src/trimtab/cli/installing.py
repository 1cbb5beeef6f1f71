"""The flags that `install` and `bootstrap` share."""

import functools
import re
from collections.abc import Callable
from dataclasses import fields
from typing import Any

import click

from trimtab.cli.options import namespace_option
from trimtab.formats.labels import is_subdomain
from trimtab.install.options import FIXED_RUN_FLAGS, InstallOptions

_NAME = "[a-z0-9](?:[-a-z0-9]{{0,{}}}[a-z0-9])?"
_NAMESPACE = re.compile(_NAME.format(61))
# Short enough for a pod's name to stay a host name. values.schema.json has the same rule.
_SHARD = re.compile(_NAME.format(36))
_IMAGE = re.compile(
    r"(?:(?:[A-Za-z0-9.-]+|\[[0-9A-Fa-f:]+\])(?::\d+)?/)?[a-z0-9]+(?:[-._/]+[a-z0-9]+)*"
    r"(?::\w[\w.-]{0,127})?(?:@\w+:[0-9a-f]{32,})?",
    re.ASCII,
)
_PROTECTIONS = ("multitenant", "prune_guard")


def install_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the flags, `-n` among them, and gives the command their values as `options`."""

    @functools.wraps(command)
    def with_options(*args: Any, **given: Any) -> Any:
        given["turned_off"] = frozenset(name for name in _PROTECTIONS if given[name] is False)
        given |= {name: bool(given[name]) for name in _PROTECTIONS}
        options = InstallOptions(**{f.name: given.pop(f.name) for f in fields(InstallOptions)})
        _check(options)
        return command(*args, options=options, **given)

    flags = (
        namespace_option,
        click.option("--image", default="", metavar="REF", help="With its tag or digest."),
        click.option(
            "--image-pull-secret", default="", metavar="NAME", help="For a private registry."
        ),
        click.option(
            "--multitenant/--no-multitenant",
            default=None,
            help="Keep tenants apart. Once it is on, a later run must give one of the two.",
        ),
        click.option(
            "--ha", is_flag=True, help="Two replicas, a disruption budget and a ServiceMonitor."
        ),
        click.option(
            "--no-service-monitor",
            "service_monitor",
            is_flag=True,
            callback=lambda _context, _parameter, given: not given,
            help="With --ha, leave out the ServiceMonitor.",
        ),
        click.option(
            "--prune-guard/--no-prune-guard",
            default=None,
            help="Hold the deletion of Namespaces, claims and CRDs until `trimtab approve`.",
        ),
        click.option(
            "--shards",
            multiple=True,
            metavar="A,B",
            callback=_shards,
            help="A further Deployment for each of these values of sharding.fluxcd.io/key.",
        ),
        click.option(
            "--run-arg",
            "run_args",
            multiple=True,
            metavar="--FLAG[=VALUE]",
            help="A further flag of `trimtab run`. Repeatable.",
        ),
        click.option(
            "--dashboard", is_flag=True, help="Serve the dashboard, read-only, with a sign-in."
        ),
        click.option(
            "--dashboard-actions", is_flag=True, help="Let its viewers act, with their own rights."
        ),
        click.option(
            "--dashboard-allowed-host",
            "dashboard_hosts",
            multiple=True,
            metavar="NAME",
            help="A name under which a proxy serves it. Repeatable.",
        ),
    )
    return functools.reduce(lambda inner, flag: flag(inner), reversed(flags), with_options)


def _shards(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(sorted({name.strip() for text in texts for name in text.split(",")} - {""}))


def _check(options: InstallOptions) -> None:
    letters = "lower-case letters, digits and inner dashes"
    if not _NAMESPACE.fullmatch(options.namespace):
        raise click.BadParameter(f"write at most 63 {letters}", param_hint="--namespace")
    if not all(map(_SHARD.fullmatch, options.shards)):
        raise click.BadParameter(f"write each with at most 38 {letters}", param_hint="--shards")
    # Neither value is repeated: it may be a login, given by mistake.
    if options.image and not _IMAGE.fullmatch(options.image):
        raise click.BadParameter("write HOST/PATH:TAG or HOST/PATH@DIGEST", param_hint="--image")
    if options.image_pull_secret and not is_subdomain(options.image_pull_secret):
        raise click.BadParameter("give the name of a Secret", param_hint="--image-pull-secret")
    if options.run_args:
        _check_run_args(options)
    _check_dashboard(options)


def _check_dashboard(options: InstallOptions) -> None:
    if (options.dashboard_actions or options.dashboard_hosts) and not options.dashboard:
        raise click.UsageError("--dashboard-actions and --dashboard-allowed-host need --dashboard")
    if not all(map(is_subdomain, options.dashboard_hosts)):
        rule = "write a host name in lower case, without a scheme or a port"
        raise click.BadParameter(rule, param_hint="--dashboard-allowed-host")
    if options.dashboard and "dashboard" in options.shards:
        cause = "a shard named dashboard would have the name of the dashboard's Deployment"
        raise click.BadParameter(cause, param_hint="--shards")


def _check_run_args(options: InstallOptions) -> None:
    """A mistake is cheaper here than as a pod that keeps crashing."""
    # Late, since it loads every controller.
    from trimtab.cli.run import run

    fixed = (*FIXED_RUN_FLAGS, *(("--watch-label-selector",) if options.shards else ()))
    try:
        for argument in options.run_args:
            flag = argument.partition("=")[0]
            if not flag.startswith("--") or flag == "--":
                raise click.UsageError("write each as --run-arg=--FLAG=VALUE")
            if flag in fixed:
                raise click.UsageError(f"{flag} cannot be changed in an installation")
        run.make_context("run", list(options.run_args))
    except click.UsageError as error:
        raise click.BadParameter(error.format_message(), param_hint="--run-arg") from None
