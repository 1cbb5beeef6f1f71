"""The providers that are built in. Their tables are loaded only once one of their kinds is met."""

from functools import cache
from typing import TYPE_CHECKING

from trimtab.api.meta import Ref, Resource

if TYPE_CHECKING:
    from trimtab.api.managed.kinds import ManagedKind, Provider


@cache
def providers() -> list["Provider"]:
    from trimtab.api.keycloak import KEYCLOAK

    return [KEYCLOAK]


def provider_of(group: str) -> "Provider | None":
    if not group.endswith(".crossplane.io"):
        return None
    domains = ((e, e.domain(namespaced=scope)) for e in providers() for scope in (False, True))
    return next((each for each, domain in domains if f".{group}".endswith(f".{domain}")), None)


@cache
def _kinds() -> dict[tuple[str, str], "ManagedKind"]:
    return {(e.resource.group, e.resource.kind): e for each in providers() for e in each.kinds}


def managed_kind(ref: Ref) -> "ManagedKind | None":
    return _kinds().get(ref[:2]) if ref.group.endswith(".crossplane.io") else None


def kinds_named(word: str) -> list[Resource]:
    """By a kind or its plural, perhaps with the start of its group, as in `roles.group`."""
    name, _, group = word.lower().partition(".")
    return [
        each
        for each in (kind.resource for kind in _kinds().values())
        if name in (each.kind.lower(), each.plural)
        if not group or f"{each.group}.".startswith(f"{group}.")
    ]
