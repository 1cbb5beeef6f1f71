"""source.toolkit.fluxcd.io: repositories of Helm charts, and the charts taken from any source."""

from typing import Annotated, Literal

from msgspec import Meta, field

from trimtab.api.meta import (
    AGE_COLUMN,
    DEFAULTED,
    READY_COLUMNS,
    Column,
    CommonStatus,
    Duration,
    LocalRef,
    Model,
    Resource,
    ServedKind,
    Timeout,
    doc,
    obsolete,
    rules,
)
from trimtab.api.sources import GROUP, AccessFrom, Artifact
from trimtab.problem import Problem

HELM_REPOSITORY = Resource(GROUP, "v1", "HelmRepository", "helmrepositories")
HELM_CHART = Resource(GROUP, "v1", "HelmChart", "helmcharts")

# On a HelmRepository: `ignore` takes archives that differ from their digests in the index.
CHART_DIGESTS = "trimtab/chart-digests"


class HelmRepositorySpec(Model, kw_only=True, frozen=True):
    """Where charts are published, and how to get in."""

    url: Annotated[str, Meta(pattern=r"^(http|https|oci)://.*$"), doc("The repository's address.")]
    type: Annotated[
        Literal["default", "oci"], doc("An HTTP server with an index.yaml, or an OCI registry.")
    ] = "default"
    interval: Annotated[Duration, doc("How often the index is checked. Defaults to 1m.")] = "1m"
    timeout: Annotated[Timeout, doc("The limit for one download. Defaults to 60s.")] = "60s"
    secret_ref: Annotated[LocalRef | None, doc("The Secret with the credentials.")] = None
    cert_secret_ref: Annotated[
        LocalRef | None, doc("The Secret with a CA and a client certificate.")
    ] = None
    pass_credentials: Annotated[
        bool, doc("Send the credentials to the other hosts that the index names.")
    ] = False
    insecure: Annotated[bool, doc("Speak plain HTTP to an OCI registry.")] = False
    provider: Annotated[
        Literal["generic", "aws", "azure", "gcp"],
        DEFAULTED,
        doc("Who issues the credentials for an OCI registry."),
    ] = "generic"
    suspend: Annotated[bool, doc("Stop fetching, and keep the last index.")] = False
    access_from: Annotated[AccessFrom | None, obsolete("Flux never enforced it")] = None


class HelmRepositoryStatus(CommonStatus, kw_only=True, frozen=True):
    artifact: Artifact | None = None
    url: str = ""


HELM_REPOSITORY_KIND = ServedKind(
    resource=HELM_REPOSITORY,
    description="A repository of Helm charts: an HTTP server with an index, or an OCI registry.",
    spec=HelmRepositorySpec,
    status=HelmRepositoryStatus,
    deprecated_versions=("v1beta1", "v1beta2"),
    short_names=("helmrepo",),
    categories=("all", "fluxcd", "fluxcd-sources"),
    columns=(Column("URL", ".spec.url"), AGE_COLUMN, *READY_COLUMNS),
)


class ChartSourceRef(Model, kw_only=True, frozen=True):
    """The source of the chart, in the same namespace."""

    kind: Literal["HelmRepository", "GitRepository", "Bucket"]
    name: str
    api_version: str = ""


class OIDCIdentity(Model, kw_only=True, frozen=True):
    issuer: str
    subject: str


class ChartVerification(Model, kw_only=True, frozen=True):
    """The signature that a chart from an OCI registry must have."""

    provider: Annotated[Literal["cosign", "notation"], DEFAULTED] = "cosign"
    secret_ref: Annotated[LocalRef | None, doc("The Secret with the public keys, as *.pub.")] = None
    match_oidc_identity: Annotated[
        tuple[OIDCIdentity, ...], doc("For keyless signatures, which are refused.")
    ] = field(default=(), name="matchOIDCIdentity")


# So it is in upstream's schema, though the default always fills it in.
PROVIDER_REQUIRED = Meta(extra_json_schema={"required": ["provider"]})


class HelmChartSpec(Model, kw_only=True, frozen=True):
    """Which chart to take, and from where."""

    chart: Annotated[str, doc("The chart's name, or its path in a GitRepository or a Bucket.")]
    source_ref: ChartSourceRef
    interval: Annotated[Duration, doc("How often the source is checked for a new version.")]
    version: Annotated[str, DEFAULTED, doc("A version or a range, for a HelmRepository.")] = "*"
    reconcile_strategy: Annotated[
        Literal["ChartVersion", "Revision"],
        DEFAULTED,
        doc("What makes a new artifact: a new version of the chart, or any new source revision."),
    ] = "ChartVersion"
    values_files: Annotated[
        tuple[str, ...], doc("Files to merge, in order, in place of the chart's values.yaml.")
    ] = ()
    values_file: Annotated[str, doc("The old spelling of valuesFiles; it is merged first.")] = ""
    ignore_missing_values_files: Annotated[bool, doc("Skip values files that are absent.")] = False
    verify: Annotated[ChartVerification | None, PROVIDER_REQUIRED] = None
    suspend: Annotated[bool, doc("Stop fetching, and keep the last artifact.")] = False
    access_from: Annotated[AccessFrom | None, obsolete("Flux never enforced it")] = None

    @property
    def all_values_files(self) -> tuple[str, ...]:
        return (self.values_file, *self.values_files) if self.values_file else self.values_files


class HelmChartStatus(CommonStatus, kw_only=True, frozen=True):
    artifact: Artifact | None = None
    url: str = ""
    observed_chart_name: str = ""
    observed_source_artifact_revision: str = ""
    observed_values_files: tuple[str, ...] = ()


HELM_CHART_KIND = ServedKind(
    resource=HELM_CHART,
    description="One Helm chart from a source, kept as an artifact for HelmReleases to install.",
    spec=Annotated[
        HelmChartSpec,
        rules(
            (
                "!has(self.verify) || self.sourceRef.kind == 'HelmRepository'",
                "verify needs a sourceRef of kind HelmRepository",
            )
        ),
    ],
    status=HelmChartStatus,
    deprecated_versions=("v1beta1", "v1beta2"),
    short_names=("hc",),
    categories=("all", "fluxcd", "fluxcd-sources"),
    columns=(
        Column("Chart", ".spec.chart"),
        Column("Version", ".spec.version"),
        Column("Source Kind", ".spec.sourceRef.kind"),
        Column("Source Name", ".spec.sourceRef.name"),
        AGE_COLUMN,
        *READY_COLUMNS,
    ),
)


def url_problem(spec: HelmRepositorySpec) -> Problem | None:
    """The address and the type must agree."""
    if spec.type == "default" and spec.url.startswith("oci://"):
        return Problem(
            "chart-repository-type",
            "invalid Helm repository URL: 'oci' URL scheme cannot be used with 'default'"
            " HelmRepository type",
            "set spec.type to oci",
        )
    if spec.type == "oci" and not spec.url.startswith("oci://"):
        return Problem(
            "chart-repository-type",
            "invalid OCI registry URL: with spec.type oci, it must start with oci://",
            "write oci://host/path, or remove spec.type if the server has an index.yaml",
        )
    return None


def same_repository(first: str, second: str) -> bool:
    """Whether a chart's dependency means a HelmRepository's address."""
    return first.strip().rstrip("/") == second.strip().rstrip("/")


def unverifiable(source_kind: str, repository_type: str = "") -> Problem | None:
    """Why a chart from such a source can have no signature that `verify` would check."""
    if repository_type == "oci":
        return None
    source = "an HTTP repository" if source_kind == HELM_REPOSITORY.kind else f"a {source_kind}"
    return Problem(
        "chart-verify-unsupported",
        f"spec.verify works only for charts in an OCI registry, and this one is in {source},"
        " so nothing is delivered",
        "remove spec.verify, or take the chart from a HelmRepository with `type: oci`",
    )
