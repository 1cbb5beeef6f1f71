"""What Kustomizations and ResourceSets do alike when they delete."""

from collections.abc import Collection

from trimtab.api.meta import Ref
from trimtab.apply.changes import Change
from trimtab.apply.inventory import read_inventory, write_inventory
from trimtab.formats.timestamp import age
from trimtab.problem import Problem
from trimtab.runtime.targets import Target
from trimtab.runtime.work import Work

# Holds end through watches and topics. This is the safety net, and it makes a slow one show.
RECHECK_SECONDS = 10.0
# How long deleted units may keep the accounts and Secrets that their finalizers need.
UNITS_FIRST_SECONDS = 60
# A deleted unit's wait that no policy asked for, such as for an heir, lasts no longer than this.
MAX_COURTESY_SECONDS = 300.0


def is_awaited(deleted_unit: Change) -> bool:
    since = deleted_unit.live and deleted_unit.live["metadata"].get("deletionTimestamp")
    return bool(since) and age(str(since)) < UNITS_FIRST_SECONDS


def unlist(work: Work, refs: Collection[Ref]) -> None:
    """Take them out of the inventory."""
    stored = read_inventory(work.status.get("inventory"))
    kept = {ref: version for ref, version in stored.items() if ref not in refs}
    work.status.set("inventory", write_inventory(kept))


def account_gone(target: Target) -> Problem:
    return Problem("account-gone", f"ServiceAccount '{target.account}' is gone")


def abandon(work: Work, cause: Problem) -> None:
    """Say that a deleted unit leaves all of its inventory behind."""
    left = ", ".join(map(str, sorted(read_inventory(work.status.get("inventory")))))
    message = f"{cause.message}, so these are left in the cluster: {left}"
    problem = Problem(cause.code, message, "delete them by hand")
    work.event("PruneFailed", str(problem), warning=True)
