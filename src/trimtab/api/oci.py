"""source.toolkit.fluxcd.io: artifacts in OCI registries."""

from typing import Annotated, Literal

from msgspec import Meta

from trimtab.api.charts import PROVIDER_REQUIRED, ChartVerification
from trimtab.api.meta import (
    AGE_COLUMN,
    DEFAULTED,
    READY_COLUMNS,
    Column,
    CommonStatus,
    Duration,
    LocalRef,
    Model,
    ServedKind,
    Timeout,
    doc,
    obsolete,
)
from trimtab.api.sources import ARTIFACT_SOURCES, Artifact
from trimtab.problem import Problem

OCI_REPOSITORY = ARTIFACT_SOURCES["OCIRepository"]


class OCIRef(Model, kw_only=True, frozen=True):
    """What to pull. The first that is set wins: digest, semver, tag."""

    digest: Annotated[str, doc("A manifest's digest, as sha256:<hex>.")] = ""
    semver: Annotated[str, doc("The highest tag in this range.")] = ""
    semver_filter: Annotated[str, doc("A regular expression that those tags must match.")] = ""
    tag: Annotated[str, doc("Defaults to latest.")] = ""


class LayerSelector(Model, kw_only=True, frozen=True):
    """Which layer becomes the artifact, and how."""

    media_type: Annotated[str, doc("Defaults to that of the first layer.")] = ""
    operation: Annotated[
        Literal["extract", "copy"] | None,
        doc("Unpack it and apply the ignore rules (the default), or keep it as it is."),
    ] = None


class OCIVerification(ChartVerification, kw_only=True, frozen=True):
    """The signature that the artifact must have."""

    trusted_root_secret_ref: Annotated[
        LocalRef | None, doc("For a Sigstore of your own, which is refused.")
    ] = None


class OCIRepositorySpec(Model, kw_only=True, frozen=True):
    """What to pull, and how."""

    url: Annotated[str, Meta(pattern=r"^oci://.*$"), doc("The repository, without a tag.")]
    interval: Annotated[Duration, doc("How often the registry is checked.")]
    timeout: Annotated[Timeout, DEFAULTED, doc("The limit for one request, with its download.")] = (
        "60s"
    )
    ref: OCIRef | None = None
    layer_selector: LayerSelector | None = None
    provider: Annotated[
        Literal["generic", "aws", "azure", "gcp"], DEFAULTED, doc("Who issues the credentials.")
    ] = "generic"
    secret_ref: Annotated[LocalRef | None, doc("The pull Secret.")] = None
    service_account_name: Annotated[str, doc("The account whose imagePullSecrets are used.")] = ""
    cert_secret_ref: Annotated[
        LocalRef | None, doc("The Secret with a CA and a client certificate.")
    ] = None
    proxy_secret_ref: Annotated[LocalRef | None, doc("The Secret that names a proxy.")] = None
    verify: Annotated[OCIVerification | None, PROVIDER_REQUIRED] = None
    ignore: Annotated[str | None, doc("What to leave out, in gitignore syntax.")] = None
    insecure: Annotated[
        bool, doc("Allow plain HTTP and, without a certSecretRef, any certificate.")
    ] = False
    suspend: Annotated[bool, doc("Stop pulling, and keep the last artifact.")] = False


class OCIRepositoryStatus(CommonStatus, kw_only=True, frozen=True):
    artifact: Artifact | None = None
    url: str = ""
    observed_ignore: str | None = None
    observed_layer_selector: LayerSelector | None = None
    content_config_checksum: Annotated[str, obsolete("the observed fields replace it")] = ""


OCI_REPOSITORY_KIND = ServedKind(
    resource=OCI_REPOSITORY,
    description="Manifests or a chart in an OCI registry, kept as an artifact.",
    spec=OCIRepositorySpec,
    status=OCIRepositoryStatus,
    deprecated_versions=("v1beta2",),
    short_names=("ocirepo",),
    categories=("all", "fluxcd", "fluxcd-sources"),
    columns=(Column("URL", ".spec.url"), *READY_COLUMNS, AGE_COLUMN),
)


def unsupported_provider(provider: str) -> Problem | None:
    if provider == "generic":
        return None
    return Problem(
        "oci-provider-unsupported",
        f"spec.provider '{provider}' asks for cloud workload identity, which Trimtab does not do",
        "remove spec.provider, and point spec.secretRef at a docker-registry Secret",
    )


def unsupported_verification(
    provider: str, *, has_keys: bool, has_trusted_root: bool = False
) -> Problem | None:
    """Only cosign with public keys is done."""
    if provider != "cosign":
        mode = f"{provider} signatures"
    elif not has_keys:
        mode = "keyless signatures"
    elif has_trusted_root:
        mode = "signatures against a trusted root"
    else:
        return None
    return Problem(
        "verify-mode-unsupported",
        f"spec.verify asks to check {mode}, which Trimtab does not do, so nothing is delivered",
        "sign with `cosign sign --key`, and give spec.verify only the provider cosign and a"
        " secretRef with the public key; or leave this source to Flux's source-controller",
    )


def overruled_fields(spec: OCIRepositorySpec) -> list[Problem]:
    """Warnings of fields that another one overrules, as it does in Flux."""
    overruled = []
    if spec.provider != "generic" and spec.secret_ref:
        overruled.append(("provider", "secretRef"))
    if spec.verify and spec.verify.secret_ref and spec.verify.match_oidc_identity:
        overruled.append(("verify.matchOIDCIdentity", "verify.secretRef"))
    return [
        Problem(
            "oci-field-overruled", f"spec.{idle} has no effect beside spec.{other}", "remove it"
        ).as_warning()
        for idle, other in overruled
    ]
