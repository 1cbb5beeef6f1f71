"""Whether what was Ready before a move is Ready after it.

Ready alone proves nothing, since the old controller has left it so. Each object is asked to
reconcile, and counts once the answer is in its status.
"""

from collections.abc import Callable, Collection, Iterable
from datetime import UTC, datetime

from trimtab.api.core import CONFIG_MAP
from trimtab.api.generators import EXTERNAL_ARTIFACT, is_disabled
from trimtab.api.meta import (
    READY,
    RECONCILING,
    REQUESTED_AT,
    Json,
    Key,
    Ref,
    annotations_of,
    condition_of,
    is_deleting,
    is_ready,
    is_suspended,
)
from trimtab.api.releases import HELM_RELEASE
from trimtab.apply.inventory import format_id, parse_id
from trimtab.diagnosis.relations import RESOURCES
from trimtab.formats.loose import text
from trimtab.install.takeover.record import MANAGER
from trimtab.install.takeover.survey import Survey
from trimtab.install.takeover.upstream import Controller
from trimtab.install.takeover.watched import Watched
from trimtab.kube.client import Client

# Exists while a move is unfinished. By a second run, an object may have stopped being Ready.
_MEMO = "trimtab-takeover"


def is_at_work(obj: Json) -> bool:
    return not (is_suspended(obj) or is_disabled(obj) or is_deleting(obj))


def is_in_action(obj: Json) -> bool:
    is_busy = text(condition_of(obj, READY), "status") == "Unknown" and not is_suspended(obj)
    return is_busy and obj["kind"] == HELM_RELEASE.kind


async def await_helm(watched: Watched, controllers: Collection[Controller], again: str) -> None:
    """For the releases that are about to change hands. A commit may have come since the check."""

    def pending() -> list[str]:
        busy = filter(is_in_action, watched.all(HELM_RELEASE))
        refs = [Ref.of(obj) for obj in busy if any(each.takes(obj) for each in controllers)]
        return [f"{ref}: a Helm action is under way" for ref in sorted(refs)]

    await watched.until(pending, f"let it end, {again}")


async def find_memo(client: Client, namespace: str) -> Json | None:
    return await client.get(CONFIG_MAP, Key(namespace, _MEMO))


async def remember_ready(client: Client, survey: Survey, objects: Iterable[Json]) -> set[Ref]:
    """Those that are Ready now, or were when an unfinished move began."""
    noted = text(await find_memo(client, survey.namespace), "data.ready").split()
    ready = {Ref.of(obj) for obj in objects if is_ready(obj)}
    ready |= {ref for ref in map(parse_id, noted) if ref and ref in survey.objects}
    memo = {
        "apiVersion": CONFIG_MAP.api_version,
        "kind": CONFIG_MAP.kind,
        "metadata": {"name": _MEMO, "namespace": survey.namespace},
        "data": {"ready": "\n".join(sorted(map(format_id, ready)))},
    }
    await client.apply(CONFIG_MAP, memo, MANAGER)
    return ready


async def forget_ready(client: Client, namespace: str) -> None:
    if memo := await find_memo(client, namespace):
        await client.delete(CONFIG_MAP, Key.of(memo), uid=memo["metadata"]["uid"])


async def await_ready(
    watched: Watched, refs: Collection[Ref], is_misplaced: Callable[[Json], bool], fix: str
) -> None:
    """`is_misplaced` tells an object whose artifact is still at the old controller's address."""

    def awaited() -> list[Json]:
        return [obj for ref in sorted(refs) if (obj := watched.get(ref)) and is_at_work(obj)]

    token = datetime.now(UTC).isoformat()
    request = {"metadata": {"annotations": {REQUESTED_AT: token}}}
    for obj in filter(_takes_requests, awaited()):
        await watched.amend(RESOURCES[Ref.of(obj)[:2]], obj, lambda _: request)

    def pending() -> list[str]:
        reasons = ((obj, why_pending(obj, token, is_misplaced)) for obj in awaited())
        return [f"{Ref.of(obj)}: {reason}" for obj, reason in reasons if reason]

    await watched.until(pending, fix)


def why_pending(obj: Json, token: str, is_misplaced: Callable[[Json], bool]) -> str:
    # A Receiver may have asked since, and whatever delivers the object may have withdrawn ours.
    asked = annotations_of(obj).get(REQUESTED_AT)
    answered = not asked or text(obj, "status.lastHandledReconcileAt") in (token, asked)
    if _takes_requests(obj) and not answered:
        return "not reconciled yet"
    if not is_ready(obj) or condition_of(obj, RECONCILING):
        return text(condition_of(obj, READY), "message").partition("\n")[0] or "not Ready"
    return "its artifact is still at the old address" if is_misplaced(obj) else ""


def _takes_requests(obj: Json) -> bool:
    """An ExternalArtifact has no pass of its own."""
    return bool(obj["kind"] != EXTERNAL_ARTIFACT.kind)
