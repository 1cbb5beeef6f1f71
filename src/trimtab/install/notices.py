"""What a new set of flags gives up, which whoever forgot one of the old ones should hear."""

import shlex
from collections.abc import Iterable, Iterator, Sequence

from trimtab.api.installed import NAME
from trimtab.api.leases import Lockdown
from trimtab.api.meta import Json, Key
from trimtab.api.upstream import flags_of
from trimtab.install.options import InstallOptions
from trimtab.install.settings import flags_for, options_in
from trimtab.problem import Problem, ProblemError, listing

_TRUE = ("true", "1", "t", "yes", "y", "on")
# A warning would come too late for these: what tenants or a prune do next cannot be undone.
_PROTECTIONS = {
    "lockdown-turned-off": ("multitenant", "lockdown"),
    "prune-guard-turned-off": ("prune_guard", "the prune guard"),
}


def refuse_unasked(
    warnings: Iterable[Problem],
    live: Sequence[Json],
    options: InstallOptions,
    dashboard: Json | None = None,
) -> None:
    """Raises if the `losses` among them end a protection whose flag was merely left out."""
    lost = (_PROTECTIONS[each.code] for each in warnings if each.code in _PROTECTIONS)
    unasked = {name: title for name, title in lost if name not in options.turned_off}
    if unasked:
        consent = " ".join(f"--no-{name.replace('_', '-')}" for name in unasked)
        flags = shlex.join(flags_for(options_in(live, dashboard)))
        raise ProblemError(
            Problem(
                "protection-left-out",
                f"these flags would turn off {' and '.join(unasked.values())}",
                f"repeat the installation's flags ({flags}), or pass {consent} if you mean it",
            )
        )


def losses(live: Sequence[Json], wanted: Sequence[Json]) -> Iterator[Problem]:
    """Both are an installation's Deployments, the main one first."""
    if not live:
        return
    if lifted := _lifted(lockdown_of(live[0]), lockdown_of(wanted[0])):
        yield Problem(
            "lockdown-turned-off",
            f"lockdown goes off: from now on, tenants may {listing(lifted)}",
            "to have it back, run this again with --multitenant",
            severity="warning",
        )
    if _is_on(live[0], "prune-guard") and not _is_on(wanted[0], "prune-guard"):
        yield Problem(
            "prune-guard-turned-off",
            "the prune guard goes off, and from now on a deletion needs no approval",
            "to have it back, run this again with --prune-guard",
            severity="warning",
        )
    # Without any shard, the main Deployment takes every object.
    if len(wanted) > 1:
        for key in sorted({*map(Key.of, live)} - {*map(Key.of, wanted)}):
            shard = key.name.removeprefix(f"{NAME}-")
            yield Problem(
                "shard-removed",
                f"nothing will reconcile the objects labelled sharding.fluxcd.io/key={shard}",
                "remove that label from them, or name the shard in --shards",
                severity="warning",
            )


def lockdown_of(deployment: Json) -> Lockdown:
    whole = _is_on(deployment, "multitenant")
    return Lockdown(
        whole or _is_on(deployment, "no-cross-namespace-refs"),
        whole or _is_on(deployment, "no-remote-bases"),
        flags_of(deployment).get("default-service-account") or ("default" if whole else ""),
    )


def _is_on(deployment: Json, flag: str) -> bool:
    return flags_of(deployment).get(flag, "").lower() in _TRUE


def _lifted(old: Lockdown, new: Lockdown) -> list[str]:
    freedoms = (
        (old.default_service_account, new.default_service_account, "act as cluster-admin"),
        (old.no_cross_namespace_refs, new.no_cross_namespace_refs, "use each other's sources"),
        (old.no_remote_bases, new.no_remote_bases, "build from remote bases"),
    )
    return [freedom for before, after, freedom in freedoms if before and not after]
