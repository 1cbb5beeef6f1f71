"""`status.history`: the last few results, newest first, with repeats counted."""

from collections.abc import Mapping

from trimtab.api.meta import Json
from trimtab.formats.duration import format_duration
from trimtab.formats.timestamp import now

MAX_ENTRIES = 5


def with_entry(
    history: list[Json] | None,
    digest: str,
    result: str,
    seconds: float,
    metadata: Mapping[str, str],
) -> list[Json]:
    def is_same(entry: Json) -> bool:
        return (entry["digest"], entry["lastReconciledStatus"]) == (digest, result)

    history, moment = history or [], now()
    earlier = next(filter(is_same, history), {})
    entry = {
        "digest": digest,
        "firstReconciled": earlier.get("firstReconciled", moment),
        "lastReconciled": moment,
        "lastReconciledDuration": format_duration(seconds),
        "lastReconciledStatus": result,
        "totalReconciliations": earlier.get("totalReconciliations", 0) + 1,
        "metadata": dict(metadata),
    }
    return [entry, *(each for each in history if not is_same(each))][:MAX_ENTRIES]
