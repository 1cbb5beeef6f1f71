"""Noticing that a working tree has changed."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from watchfiles import Change, awatch

# A burst, such as a checkout, counts as one edit when it pauses for this long.
_PAUSE_MILLISECONDS = 100


async def follow_edits(
    folders: Sequence[Path], ours: Sequence[Path], tell: Callable[[], None]
) -> None:
    """Until cancelled. Changes under `ours` are not the user's."""

    def matters(_: Change, name: str) -> bool:
        path = Path(name)
        inside = (path.relative_to(each) for each in folders if path.is_relative_to(each))
        return (
            any(".git" not in each.parts for each in inside)
            and not any(map(path.is_relative_to, ours))
            and not _is_our_output(path)
        )

    async def watch(*, polling: bool | None) -> None:
        async for _ in awatch(
            *folders,
            watch_filter=matters,
            step=_PAUSE_MILLISECONDS,
            force_polling=polling,
            ignore_permission_denied=True,
        ):
            tell()

    # A large tree may need more watches than the kernel allows a user.
    with suppress(OSError, RuntimeError):
        await watch(polling=None)
    tell()
    # With the folder gone, the source says what is wrong.
    with suppress(OSError, RuntimeError):
        await watch(polling=True)


def _is_our_output(path: Path) -> bool:
    """With `up > log` inside the repository, each report would cause the next."""
    with suppress(OSError):
        found = path.stat()
        return any(os.path.samestat(found, os.fstat(descriptor)) for descriptor in (1, 2))
    return False
