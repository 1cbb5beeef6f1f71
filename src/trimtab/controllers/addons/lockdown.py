"""What an add-on may name under --no-cross-namespace-refs."""

from trimtab.api.meta import Key
from trimtab.fetch.settings import SourceSettings
from trimtab.problem import Problem, ProblemError


def may_name(settings: SourceSettings, addon: Key, other: Key) -> bool:
    return other.namespace == addon.namespace or not settings.no_cross_namespace_refs


def require_near(settings: SourceSettings, addon: Key, kind: str, other: Key) -> None:
    if not may_name(settings, addon, other):
        cause = f"{kind} '{other}' is in another namespace, and such references are turned off"
        fix = f"use one in namespace {addon.namespace}"
        raise ProblemError(Problem("cross-namespace-blocked", cause, fix))
