"""The names of kinds on the command line: as `flux` spells them, and as kubectl does."""

import re
from collections.abc import Sequence

import click

from trimtab.api.addons.names import CHART_PROXY, CLUSTER, CLUSTER_RESOURCE_SET, RELEASE_PROXY
from trimtab.api.alerts import ALERT, PROVIDER
from trimtab.api.buckets import BUCKET
from trimtab.api.charts import HELM_CHART, HELM_REPOSITORY
from trimtab.api.generators import ARTIFACT_GENERATOR, EXTERNAL_ARTIFACT
from trimtab.api.input_providers import INPUT_PROVIDER
from trimtab.api.kustomizations import KUSTOMIZATION
from trimtab.api.managed.catalog import kinds_named
from trimtab.api.managed.packages import PROVIDER as PACKAGE
from trimtab.api.meta import Resource
from trimtab.api.oci import OCI_REPOSITORY
from trimtab.api.receivers import RECEIVER
from trimtab.api.releases import HELM_RELEASE
from trimtab.api.resourcesets import RESOURCE_SET
from trimtab.api.served import FLUX_KINDS
from trimtab.api.sources import GIT_REPOSITORY
from trimtab.operate.kinds import IMAGE_POLICY, IMAGE_REPOSITORY, IMAGE_UPDATE, IMAGES

# In the order of `flux get all`.
_SPELLINGS = {
    OCI_REPOSITORY: "source oci",
    BUCKET: "source bucket",
    GIT_REPOSITORY: "source git",
    HELM_REPOSITORY: "source helm",
    HELM_CHART: "source chart",
    EXTERNAL_ARTIFACT: "source external",
    ARTIFACT_GENERATOR: "artifact generator",
    IMAGE_REPOSITORY: "image repository",
    IMAGE_POLICY: "image policy",
    IMAGE_UPDATE: "image update",
    HELM_RELEASE: "helmrelease",
    KUSTOMIZATION: "kustomization",
    RECEIVER: "receiver",
    PROVIDER: "alert-provider",
    ALERT: "alert",
    RESOURCE_SET: "resourceset",
    INPUT_PROVIDER: "inputprovider",
}
ALL = tuple(_SPELLINGS)
SOURCES = tuple(each for each in ALL if each.group == GIT_REPOSITORY.group)

KINDS_HELP = """\b
KIND is one of:
  kustomization (ks), helmrelease (hr), resourceset (rset), inputprovider (rsip),
  source git|oci|bucket|helm|chart, artifact generator, alert, alert-provider,
  receiver, image repository|policy|update"""

_BY_SPELLING = {words: resource for resource, words in _SPELLINGS.items()}
_BY_NAME = {
    name: each.resource
    for each in FLUX_KINDS
    for name in (each.resource.kind.lower(), each.resource.plural, *each.short_names)
} | {name: each for each in IMAGES for name in (each.kind.lower(), each.plural)}
_OF_FLEET = {
    name + group: each
    for each, short in (
        (CLUSTER_RESOURCE_SET, "crs"),
        (CHART_PROXY, "hcp"),
        (RELEASE_PROXY, "hrp"),
        (CLUSTER, "cl"),
    )
    for name in (each.kind.lower(), each.plural, short)
    for group in ("", f".{each.group}")
}
_FAMILIES = {"source": SOURCES, "image": IMAGES}


def kind_named(word: str) -> Resource | None:
    """For a kind in one word, such as `hr`, `GitRepository` or `alert-providers`."""
    return _BY_NAME.get(word.lower()) or _BY_SPELLING.get(word.lower().removesuffix("s"))


def parse_kind(words: Sequence[str]) -> tuple[Resource, list[str]]:
    """The kind that the words start with, and the names after it."""
    first, _, name = (words[0].lower() if words else "").partition("/")
    if resource := kind_named(first):
        return resource, [name, *words[1:]] if name else list(words[1:])
    if resource := _BY_SPELLING.get(" ".join(each.removesuffix("s") for each in words[:2])):
        return resource, list(words[2:])
    given = f"'{' '.join(words[:2])}' is not a kind that Trimtab serves" if words else "name a kind"
    raise click.UsageError(f"{given}: use one of {', '.join(sorted(_BY_SPELLING))}")


def parse_managed(words: Sequence[str]) -> tuple[list[Resource], list[str]]:
    """The managed kinds that the words start with, if any, and the names after them."""
    first, _, name = (words[0] if words else "").partition("/")
    is_package = re.fullmatch(r"providers?\.pkg(\.crossplane\.io)?", first.lower())
    return [PACKAGE] if is_package else kinds_named(first), [*filter(None, [name]), *words[1:]]


def parse_fleet_kind(words: Sequence[str]) -> tuple[Resource | None, list[str]]:
    """The add-on's kind or Cluster that the words start with, if any, and the names after it."""
    first, _, name = (words[0] if words else "").partition("/")
    return _OF_FLEET.get(first.lower()), [*filter(None, [name]), *words[1:]]


def parse_kinds(words: Sequence[str]) -> tuple[list[Resource], list[str]]:
    """As `parse_kind`, but the words may also stand for all kinds, or for a family of them."""
    first, second = (*words, "", "")[:2]
    if first == "all":
        return list(ALL), list(words[1:])
    if (family := _FAMILIES.get(first.removesuffix("s"))) and second in ("", "all"):
        return list(family), list(words[2:])
    resource, names = parse_kind(words)
    return [resource], names


def parse_reconciled_kind(words: Sequence[str]) -> tuple[Resource, list[str]]:
    resource, names = parse_kind(words)
    if resource == EXTERNAL_ARTIFACT:
        raise click.UsageError(
            "an ExternalArtifact has no controller of its own: name its `artifact generator`"
        )
    return resource, names


def spelling(resource: Resource) -> str:
    return _SPELLINGS[resource]
