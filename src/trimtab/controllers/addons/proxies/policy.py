"""Which Helm action a HelmReleaseProxy needs next, and with what."""

from enum import Enum, auto
from typing import Literal

from trimtab.api.addons.proxies import Options, UpgradeOptions
from trimtab.api.meta import Json
from trimtab.formats.chart import Chart
from trimtab.formats.duration import parse_duration
from trimtab.formats.values import merge
from trimtab.helm.activity import ActionOptions
from trimtab.helm.record import State
from trimtab.helm.wish import Wish


class Next(Enum):
    INSTALL = auto()
    UPGRADE = auto()
    # Unless the chart or the values differ.
    REST = auto()
    RESUME = auto()
    UNLOCK = auto()
    FINISH_UNINSTALL = auto()


def decide(state: str | None, *, is_ours: bool) -> Next:
    """By the newest record: its state, and whether we wrote it last."""
    if state in (None, State.UNINSTALLED):
        return Next.INSTALL
    if state == State.UNINSTALLING:
        return Next.FINISH_UNINSTALL
    if state and state.startswith("pending"):
        return Next.RESUME if is_ours else Next.UNLOCK
    return Next.REST if state == State.DEPLOYED else Next.UPGRADE


def values_for(given: Json, earlier: Json, options: UpgradeOptions) -> Json:
    """By Helm's rules, under which no values at all mean the earlier ones."""
    if options.reset_values:
        return given
    if options.reuse_values or options.reset_then_reuse_values:
        return merge(earlier, given)
    return given or earlier


def is_same_version(one: str, other: str) -> bool:
    return one.strip().removeprefix("v") == other.removeprefix("v")


def wish_of(
    action: Literal["install", "upgrade"], chart: Chart, values: Json, given: Options, offline: bool
) -> Wish:
    return Wish(
        action,
        chart,
        values,
        # Upstream is on Helm 3, and charts that work there may rely on what that forgives.
        server_side=False if action == "install" else None,
        crds="Skip" if given.skip_crds and not given.install.include_crds else "Create",
        create_namespace=given.install.create_namespace,
        take_ownership=given.take_ownership,
        preserve_values=given.upgrade.reuse_values and not given.upgrade.reset_values,
        offline=offline,
        sub_notes=given.sub_notes,
    )


def options_of(given: Options, action: str) -> ActionOptions:
    upgrades = action == "upgrade"
    return ActionOptions(
        parse_duration(given.timeout),
        hooks=not given.disable_hooks,
        wait=given.wait or (given.atomic and action != "uninstall"),
        wait_for_jobs=given.wait_for_jobs,
        legacy_wait=True,
        cleanup_on_fail=upgrades and given.upgrade.cleanup_on_fail,
        replace=action != "install" and given.upgrade.force,
        drop_unknown_fields=given.disable_open_api_validation,
        max_history=given.upgrade.max_history,
    )
