"""When a provider lists: at its interval, and only inside the windows of `spec.schedule`."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from trimtab.api.input_providers import Schedule
from trimtab.api.meta import Json
from trimtab.controllers.shared.timing import bounded_seconds
from trimtab.formats.cron import Calendar, Every, parse_cron
from trimtab.formats.duration import format_duration
from trimtab.problem import Problem, ProblemError, problems_within


class Opening(NamedTuple):
    when: datetime
    schedule: Schedule

    @property
    def timestamp(self) -> str:
        return self.when.strftime("%Y-%m-%dT%H:%M:%SZ")

    def as_status(self) -> Json:
        """`status.nextSchedule`."""
        cron, zone, window = self.schedule.cron, self.schedule.time_zone, self.schedule.window
        return {"cron": cron, "timeZone": zone, "window": window, "when": self.timestamp}


class _Entry(NamedTuple):
    schedule: Schedule
    cron: Calendar | Every
    window: timedelta


class Timetable:
    """Moments are in UTC."""

    def __init__(self, schedules: Sequence[Schedule], timeout: float, now: datetime) -> None:
        self._timeout = timedelta(seconds=timeout)
        self._entries = []
        for index, schedule in enumerate(schedules):
            with problems_within(f"spec.schedule[{index}]"):
                self._entries.append(self._checked(schedule, now))

    def permits(self, moment: datetime) -> bool:
        """A schedule without a window sets the timer, and forbids nothing."""
        windows = [each.window for each in self._entries]
        return not (windows and all(windows)) or self._in_window(moment)

    def next_opening(self, moment: datetime) -> Opening:
        openings = (Opening(each.cron.next_after(moment), each.schedule) for each in self._entries)
        return min(openings, key=lambda each: each.when)

    def replaces_interval(self, moment: datetime, interval: float) -> Opening | None:
        """The opening to wait for after a listing, unless the interval comes first and may."""
        if not (self._entries and interval):
            return None
        opening, due = self.next_opening(moment), moment + timedelta(seconds=interval)
        return None if due <= opening.when and self._in_window(due) else opening

    def _in_window(self, moment: datetime) -> bool:
        """A window has opened, and a listing that starts now would end inside it."""
        return any(
            isinstance(cron, Every) or cron.next_after(moment + self._timeout - window) <= moment
            for _, cron, window in self._entries
            if window
        )

    def _checked(self, schedule: Schedule, now: datetime) -> _Entry:
        window = timedelta(seconds=bounded_seconds(schedule.window))
        if window and window < 2 * self._timeout:
            raise ProblemError(
                Problem(
                    "inputs-window-short",
                    f"its window of {schedule.window} has no room for two timeouts of"
                    f" {format_duration(self._timeout.total_seconds())}",
                    "widen it, or shorten the annotation fluxcd.controlplane.io/reconcileTimeout",
                )
            )
        cron = parse_cron(schedule.cron, schedule.time_zone)
        # Fails for a date such as 30 February.
        cron.next_after(now)
        return _Entry(schedule, cron, window)
