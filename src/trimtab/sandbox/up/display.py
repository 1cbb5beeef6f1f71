"""The screen: a live tree on a terminal, and a line for each change anywhere else."""

import os
import re
import select
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from rich.console import Console, ConsoleOptions, Group, RenderResult
from rich.live import Live
from rich.text import Text

from trimtab.api.meta import Ref
from trimtab.diagnosis.findings import State
from trimtab.sandbox.up.tree import Row, most_telling, name_of, tally, with_guides

_LOOKS = {
    State.READY: ("✔", "green"),
    State.FAILED: ("✘", "red"),
    State.WAITING: ("·", "yellow"),
    State.WORKING: ("", "cyan"),
    State.HELD: ("‖", "magenta"),
    State.SUSPENDED: ("‖", "dim"),
}
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_FRAMES_A_SECOND = 8
_ASCII = str.maketrans("✔✘·‖├└│─…" + _SPINNER, "+x.=|`|-~" + "*" * len(_SPINNER))
# A repository's text must not steer the terminal. Surrogates come from file names.
_UNPRINTABLE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_STATE_WIDTH = max(len(state.value) for state in State)
_MIN_ROWS = 3
_MIN_NAME = 5


class _Console(Console):
    """It tells of a reader that has gone, where rich would exit without our cleaning up."""

    def __init__(self, gone: Callable[[], None], *, stderr: bool) -> None:
        super().__init__(stderr=stderr, highlight=False, markup=False, emoji=False)
        self._gone = gone

    def on_broken_pipe(self) -> None:
        # What is still buffered must go somewhere, or Python complains as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())
        self._gone()


class Display:
    """`gone` is called when nobody reads any more."""

    def __init__(self, gone: Callable[[], None]) -> None:
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.reconfigure(errors="replace")  # type: ignore[union-attr]
        self._gone = gone
        self._out = _Console(gone, stderr=False)
        self._is_live = self._out.is_interactive and self._out.file.isatty()
        both = self._is_live and os.isatty(2)
        self._err = self._out if both else _Console(gone, stderr=True)
        self._live: Live | None = None
        self._rows: Sequence[Row] = ()
        self._told: dict[Ref, str] = {}
        self._status = ""
        self._resting = False

    def say(self, *lines: str | Text, error: bool = False) -> None:
        console = self._err if error else self._out
        for line in lines:
            text = Text(line) if isinstance(line, str) else line
            text.plain = _UNPRINTABLE.sub("?", text.plain)
            # A hung-up terminal fails each write, and sends SIGHUP.
            with suppress(OSError):
                console.print(text, soft_wrap=True)

    def status(self, text: str) -> None:
        """What is going on, for below the tree."""
        self._status = text
        if self._is_live and self._live is None:
            self._live = Live(self, console=self._out, auto_refresh=False, transient=True)
            with suppress(OSError):
                self._live.start()
        self.refresh()

    def show(self, rows: Sequence[Row], *, resting: bool) -> None:
        self._rows, self._resting = rows, resting
        if self._is_live:
            return
        for row in rows:
            is_routine = row.state is State.WORKING and not row.detail
            if not is_routine and self._told.get(row.ref) != (line := _line(row)):
                self._told[row.ref] = line
                self.say(line)
        for ref in sorted(self._told.keys() - {row.ref for row in rows}):
            del self._told[ref]
            self.say(f"{'Removed':{_STATE_WIDTH}}  {name_of(ref)}")

    def refresh(self) -> None:
        """To be called several times a second."""
        if self._live is not None:
            with suppress(OSError):
                self._live.refresh()
        elif _has_no_reader():
            self._out.on_broken_pipe()

    def close(self) -> None:
        """Leave the tree behind as it stands."""
        live, self._live = self._live, None
        if live is not None:
            with suppress(OSError):
                live.stop()
                if self._rows:
                    self._out.print(Group(*self._tree(self._out.options)), "", sep="")

    def __rich_console__(self, _: Console, options: ConsoleOptions) -> RenderResult:
        yield from self._tree(options)
        if self._rows:
            yield ""
        doing = self._status if self._resting or not self._rows else "Delivering"
        line = f"{doing}: {tally(self._rows)}" if self._rows else f"{_spinner()} {doing}"
        yield _fitted(Text(line, "dim"), options)

    def _tree(self, options: ConsoleOptions) -> list[Text]:
        # Half the screen is left for the KUBECONFIG line and for errors.
        room = max(options.size.height // 2, _MIN_ROWS)
        shown = most_telling(self._rows, room)
        labelled = [(guides, name_of(row.ref), row) for guides, row in with_guides(shown)]
        widest = max((len(guides + name) for guides, name, _ in labelled), default=0)
        width = min(widest, max(options.max_width - _STATE_WIDTH - 4, 1), options.max_width // 2)
        lines = []
        for guides, name, row in labelled:
            mark, colour = _LOOKS[row.state]
            name = _shortened(name, width - len(guides))
            line = Text.assemble((guides, "dim"), (mark or _spinner(), colour), " ", name)
            line.truncate(width + 2, overflow="ellipsis", pad=True)
            line.append(f"  {row.state.value}", colour)
            line.append(f" {row.detail}", "" if row.state is State.FAILED else "dim")
            lines.append(line)
        if hidden := list(set(self._rows).difference(shown)):
            lines.append(Text(f"… and {len(hidden)} more: {tally(hidden)}", "dim"))
        return [_fitted(line, options) for line in lines]


def _line(row: Row) -> str:
    detail = f": {row.detail}" if row.detail else ""
    return f"{row.state.value:{_STATE_WIDTH}}  {name_of(row.ref)}{detail}"


def _shortened(name: str, room: int) -> str:
    """Siblings often differ only at the end."""
    if len(name) <= room or room < _MIN_NAME:
        return name
    return f"{name[: room // 2 - 1]}…{name[room // 2 - room :]}"


def _fitted(line: Text, options: ConsoleOptions) -> Text:
    line.plain = _UNPRINTABLE.sub("?", line.plain)
    line.truncate(options.max_width, overflow="ellipsis")
    if options.ascii_only:
        line.plain = line.plain.translate(_ASCII)
    return line


def _spinner() -> str:
    return _SPINNER[int(time.monotonic() * _FRAMES_A_SECOND) % len(_SPINNER)]


def _has_no_reader() -> bool:
    """While all is quiet, no write would find out."""
    poll = select.poll()
    poll.register(1, 0)
    return any(event & (select.POLLERR | select.POLLHUP) for _, event in poll.poll(0))
