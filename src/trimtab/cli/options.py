"""Options and argument types that several commands share."""

import re
from collections.abc import Callable
from typing import Any, TypeVar

import click

from trimtab.formats.duration import parse_duration
from trimtab.problem import ProblemError

F = TypeVar("F", bound=Callable[..., Any])


def duration(text: str | float) -> float:
    """An option's type. Click reports a ValueError as wrong usage."""
    try:
        return text if isinstance(text, float) else parse_duration(str(text))
    except ProblemError as error:
        raise ValueError(f"{error.problem.message}; {error.problem.fix}") from None


def size(text: str | int) -> int:
    """An option's type, in bytes."""
    found = re.fullmatch(r"([1-9]\d*)(?:([KMG])i?)?B?", str(text), re.IGNORECASE)
    if found is None:
        raise ValueError(f"'{text}' is not a size; write one such as 500Mi or 2Gi")
    return int(found[1]) << 10 * " KMG".index((found[2] or " ").upper())


def cluster_options(command: F) -> F:
    kubeconfig = click.option("--kubeconfig", metavar="FILE", help="Defaults to $KUBECONFIG.")
    context = click.option("--context", metavar="NAME", help="The kubeconfig's context to use.")
    return kubeconfig(context(command))


def namespace_option(command: F) -> F:
    return click.option(
        "-n",
        "--namespace",
        default="flux-system",
        envvar="FLUX_SYSTEM_NAMESPACE",
        show_default=True,
    )(command)


def timeout_option(command: F) -> F:
    return click.option(
        "--timeout", type=duration, default="5m", show_default=True, help="How long to wait."
    )(command)


def unused_timeout_option(command: F) -> F:
    """`flux` takes it on every command, so scripts pass it to those that never wait."""
    return click.option("--timeout", type=duration, hidden=True, expose_value=False)(command)


def address(_: click.Context, __: click.Parameter, text: str | None) -> tuple[str, int] | None:
    if text is None:
        return None
    host, colon, port = text.rpartition(":")
    if not colon or not port.isdecimal() or int(port) > 65535:
        raise click.BadParameter("write HOST:PORT, such as 127.0.0.1:9090")
    return host.strip("[]"), int(port)
