"""From a HelmRelease's spec to the release engine's terms."""

from trimtab.api.release_actions import Applying, Releasing, Rollback, Upgrade
from trimtab.api.releases import HelmReleaseSpec
from trimtab.apply.health import HealthRules
from trimtab.formats.duration import parse_duration
from trimtab.helm.activity import ActionOptions
from trimtab.helm.job import Purpose
from trimtab.helm.uninstall import Removal


def options_of(spec: HelmReleaseSpec, purpose: Purpose) -> ActionOptions:
    if purpose is Purpose.TEST:
        return ActionOptions(parse_duration(spec.test.timeout or spec.timeout))
    if purpose in (Purpose.REMEDY, Purpose.REMOVAL):
        return ActionOptions(
            parse_duration(spec.uninstall.timeout or spec.timeout),
            hooks=not spec.uninstall.disable_hooks,
            wait=not spec.uninstall.disable_wait,
        )
    given: Applying = getattr(spec, purpose.value)
    changing = given if isinstance(given, Upgrade | Rollback) else Rollback()
    return ActionOptions(
        parse_duration(given.timeout or spec.timeout),
        hooks=not given.disable_hooks,
        wait=not given.disable_wait,
        wait_for_jobs=not given.disable_wait_for_jobs,
        legacy_wait=spec.wait_strategy is not None and spec.wait_strategy.name == "legacy",
        health=HealthRules(spec.health_check_exprs),
        cleanup_on_fail=changing.cleanup_on_fail,
        replace=changing.force,
        drop_unknown_fields=isinstance(given, Releasing) and given.disable_open_api_validation,
        max_history=spec.max_history,
    )


def removal_of(spec: HelmReleaseSpec) -> Removal:
    return Removal(spec.uninstall.keep_history, spec.uninstall.deletion_propagation)
