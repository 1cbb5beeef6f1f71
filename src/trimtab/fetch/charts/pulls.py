"""Lets many users of one chart version share one download.

Every key holds the whole Remote, with its credentials. So a chart is only ever handed to someone
who would have sent the very same request for it.
"""

import asyncio
import io
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from trimtab.fetch.charts.flights import Flights, Recent
from trimtab.fetch.charts.versions import Entry
from trimtab.fetch.contents import MEBIBYTE, SizeLimits
from trimtab.fetch.http import Access
from trimtab.fetch.settings import SourceSettings
from trimtab.formats.chart import MAX_CHART_BYTES, Chart
from trimtab.problem import Problem, ProblemError

_KEPT_SECONDS = 30
_KEPT_BYTES = 32 * MEBIBYTE


@dataclass(frozen=True, slots=True)
class Remote:
    """A chart repository of either type, and how to get in."""

    url: str
    access: Access
    # Send the login to the other hosts that an index names.
    pass_credentials: bool = False
    # Admit a registry that speaks plain HTTP.
    insecure: bool = False
    # Refuse an archive that differs from its digest in the index.
    check_digests: bool = True

    @property
    def is_oci(self) -> bool:
        return self.url.startswith("oci://")


class _HelmLimits(SizeLimits):
    def too_large(self, subject: str) -> ProblemError:
        return ProblemError(
            Problem(
                "source-too-large",
                f"{subject} is larger than {self.max_bytes // MEBIBYTE} MiB, Helm's limit",
                "list what the chart does not need in its .helmignore",
            )
        )


class Pulls:
    def __init__(self, settings: SourceSettings) -> None:
        self.settings = settings
        smaller = settings.max_bytes < MAX_CHART_BYTES
        self.limits = settings.limits if smaller else _HelmLimits(MAX_CHART_BYTES)
        self.tags = Flights[list[str]]()
        self.digests = Flights[str]()
        self._archives = Recent[bytes](
            _KEPT_SECONDS, lambda archives: sum(map(len, archives)) <= _KEPT_BYTES
        )

    async def archive(
        self, remote: Remote, entry: Entry, download: Callable[[], Awaitable[bytes]]
    ) -> bytes:
        """A .tgz that has been found to hold a chart. `entry` changes when its content does."""

        async def pull() -> bytes:
            content = await download()
            await asyncio.to_thread(Chart.load, io.BytesIO(content))
            return content

        return await self._archives.get((remote, entry), pull)
