"""Crossplane's Provider, which here turns a built-in provider on. Nothing is pulled."""

import hashlib
import re

from trimtab.api.managed.catalog import providers
from trimtab.api.meta import AGE_COLUMN, HEALTHY, Column, Json, Model, Resource, ServedKind
from trimtab.formats.loose import text
from trimtab.problem import Problem, listing

GROUP = "pkg.crossplane.io"
PROVIDER = Resource(GROUP, "v1", "Provider", "providers", namespaced=False)
REVISION = Resource(GROUP, "v1", "ProviderRevision", "providerrevisions", namespaced=False)

INSTALLED = "Installed"
PACKAGE_LABEL = "pkg.crossplane.io/package"
UNSUPPORTED = "package-unsupported"


class ProviderSpec(Model, kw_only=True, frozen=True):
    package: str


class RevisionSpec(Model, kw_only=True, frozen=True):
    desired_state: str
    image: str
    revision: int


class _Status(Model, kw_only=True, frozen=True):
    pass


def package_of(provider: Json) -> str:
    """The last part of its repository, from any registry and at any version."""
    return re.split("[:@]", text(provider, "spec.package").rpartition("/")[2])[0]


def refusal_of(provider: Json) -> Problem | None:
    known = [each.package for each in providers()]
    if package_of(provider) in known:
        return None
    cause = f"Trimtab pulls no packages, and has no engine for '{text(provider, 'spec.package')}'"
    return Problem(UNSUPPORTED, cause, f"install Crossplane for it; built in is {listing(known)}")


def revision_name(provider: Json) -> str:
    digest = hashlib.sha256(text(provider, "spec.package").encode()).hexdigest()
    return f"{provider['metadata']['name'][:50].rstrip('.-')}-{digest[:12]}"


def condition_column(type_: str, heading: str = "") -> Column:
    return Column(heading or type_.upper(), f".status.conditions[?(@.type=='{type_}')].status")


def _kind(resource: Resource, description: str, spec: type, *columns: Column) -> ServedKind:
    return ServedKind(
        resource,
        description,
        spec,
        _Status,
        deprecated_versions=(),
        short_names=(),
        categories=("crossplane", "pkg" if resource == PROVIDER else "pkgrev"),
        columns=(*columns, AGE_COLUMN),
        is_flux=False,
    )


PACKAGE_KINDS = (
    _kind(
        PROVIDER,
        "Turns on the managed resources of a package.",
        ProviderSpec,
        condition_column(INSTALLED),
        condition_column(HEALTHY),
        Column("PACKAGE", ".spec.package"),
    ),
    _kind(
        REVISION,
        "One version of a Provider's package.",
        RevisionSpec,
        condition_column("RevisionHealthy", "HEALTHY"),
        condition_column("RuntimeHealthy", "RUNTIME"),
        Column("IMAGE", ".spec.image"),
        Column("STATE", ".spec.desiredState"),
    ),
)
