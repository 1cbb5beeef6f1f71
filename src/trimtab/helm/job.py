"""A Helm action under way. It outlives the pass that starts it, so no pass ever waits."""

import time
from collections.abc import Awaitable, Callable
from enum import Enum

from trimtab.api.meta import Ref
from trimtab.helm.activity import Activity
from trimtab.helm.storage import Revision
from trimtab.problem import Problem, ProblemError
from trimtab.runtime import log
from trimtab.runtime.controller import INTERNAL_ERROR
from trimtab.runtime.manager import Manager

# May return a failure that is a result like any other, as that of a test is.
Deed = Callable[[Activity], Awaitable[Problem | None]]


class Purpose(Enum):
    INSTALL = "install"
    UPGRADE = "upgrade"
    ROLLBACK = "rollback"
    TEST = "test"
    # An uninstall: after a failure, or because the release is no longer wanted.
    REMEDY = "uninstall"
    REMOVAL = "removal"

    @property
    def action(self) -> str:
        return "uninstall" if self is Purpose.REMOVAL else self.value


class Job:
    def __init__(
        self,
        purpose: Purpose,
        timeout: float,
        wake: Callable[[], None],
        revision: Revision | None = None,
    ) -> None:
        self.purpose = purpose
        self.timeout = timeout
        self.revision = revision
        self.activity = Activity(wake)
        self.is_done = False
        self.seconds = 0.0
        self.result: Problem | None = None
        # Why the action could not be brought to an end.
        self.error: Problem | None = INTERNAL_ERROR
        self._wake = wake
        self.cancel: Callable[[], object] = lambda: None

    def start(self, manager: Manager, subject: Ref, deed: Deed) -> None:
        self.cancel = manager.spawn(self._run(subject, deed)).cancel

    async def _run(self, subject: Ref, deed: Deed) -> None:
        started = time.monotonic()
        with log.about(subject), log.containing_bugs():
            try:
                self.result, self.error = await deed(self.activity), None
            except ProblemError as error:
                self.error = error.problem
        self.is_done, self.seconds = True, time.monotonic() - started
        self._wake()
