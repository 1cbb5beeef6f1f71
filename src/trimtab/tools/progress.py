"""Tells the user of a download, on stderr: a bar on a terminal, and one line anywhere else."""

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from trimtab.tools.pins import Package

if TYPE_CHECKING:
    from rich.progress import Progress


@contextlib.contextmanager
def reporting(
    package: Package, announce: Callable[[str], None] | None
) -> Iterator[Callable[[int], None]]:
    """Yields a function that takes the number of bytes received."""
    title = f"Downloading {package.name} {package.version}"
    if announce is not None or not sys.stderr.isatty():
        (announce or _print)(f"{title} ({package.size / 1e6:.0f} MB)")
        yield lambda _: None
        return
    bars = _bars()
    bar = bars.add_task(title, total=package.size)
    bars.start()
    try:
        yield lambda received: bars.update(bar, completed=received)
    finally:
        bars.remove_task(bar)
        if not bars.tasks:
            bars.stop()


def _print(line: str) -> None:
    sys.stderr.write(line + "\n")


@functools.cache
def _bars() -> "Progress":
    """One display for all downloads, since two would overwrite each other."""
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress

    return Progress(
        "{task.description}",
        BarColumn(),
        DownloadColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
