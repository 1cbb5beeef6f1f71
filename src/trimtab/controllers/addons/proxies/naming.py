"""A name for a release that has none.

Losing a generated name would install a second copy. So each record says which proxy wrote it, and
the workload cluster is searched before a name is made up.
"""

import re
import time
from collections.abc import Collection

from trimtab.api.addons.proxies import (
    MAX_RELEASE_NAME,
    HelmReleaseProxySpec,
    chart_proxy_of,
    cluster_of,
)
from trimtab.api.meta import Json, Key
from trimtab.helm.record import State
from trimtab.helm.storage import Storage, heads_in
from trimtab.kube.client import Client

_SECONDS_DIGITS = 10


def note_of(proxy: Json) -> str:
    """For the records that it writes. It is the same for a successor, in any management cluster."""
    return f"addon {chart_proxy_of(proxy) or Key.of(proxy)} on {cluster_of(proxy).name}"


def is_addons(note: str) -> bool:
    return note.startswith("addon ")


class Names:
    def __init__(self) -> None:
        self._last = 0

    async def find_or_make(
        self,
        client: Client,
        proxy: Json,
        spec: HelmReleaseProxySpec,
        values: Json,
        taken: Collection[str],
    ) -> str:
        """`taken` are the releases of other proxies in that namespace."""
        chart, namespace = spec.chart_name.rpartition("/")[2], spec.release_namespace
        stem = re.sub("[^a-z0-9]+", "-", chart.lower())[: MAX_RELEASE_NAME - _SECONDS_DIGITS - 1]
        heads = await heads_in(client, namespace)
        newest = {each.release: each for each in heads}
        candidates = [
            head
            for name, head in sorted(newest.items())
            if re.fullmatch(rf"{stem}-\d{{{_SECONDS_DIGITS}}}", name)
            and name not in taken
            and head.status != State.UNINSTALLED
        ]
        noted = {each.release: each.note for each in heads if each.note}
        if ours := [each for each in candidates if noted.get(each.release) == note_of(proxy)]:
            return ours[0].release
        # Upstream leaves no note. A release that is just what we would install is the one.
        for head in (each for each in candidates if each.release not in noted):
            record = (await Storage(client, namespace, head.release).read(head)).record
            if record.chart_name.name == chart and (record.config or {}) == values:
                return head.release
        self._last = max(self._last + 1, int(time.time()))
        while (name := f"{stem}-{self._last}") in newest or name in taken:
            self._last += 1
        return name
