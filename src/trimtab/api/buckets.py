"""source.toolkit.fluxcd.io: the Bucket kind, for S3 and servers that speak its protocol."""

from typing import Annotated, Literal

from msgspec import Meta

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
    rules,
)
from trimtab.api.sources import ARTIFACT_SOURCES, AccessFrom, Artifact
from trimtab.problem import Problem

BUCKET = ARTIFACT_SOURCES["Bucket"]


class BucketSts(Model, kw_only=True, frozen=True):
    provider: Literal["aws", "ldap"]
    endpoint: Annotated[str, Meta(pattern=r"^(http|https)://.*$"), doc("The service's address.")]
    secret_ref: Annotated[LocalRef | None, doc("The Secret with username and password.")] = None
    cert_secret_ref: Annotated[LocalRef | None, doc("The service's CA, and our certificate.")] = (
        None
    )


class BucketSpec(Model, kw_only=True, frozen=True):
    """Which objects to fetch, and how."""

    endpoint: Annotated[str, doc("The server's host name, with its port if it has one.")]
    bucket_name: Annotated[str, doc("The bucket's name on that server.")]
    interval: Annotated[Duration, doc("How often the bucket is listed.")]
    timeout: Annotated[
        Timeout, DEFAULTED, doc("The limit for the listing, and again for the downloads.")
    ] = "60s"
    provider: Annotated[
        Literal["generic", "aws", "gcp", "azure"],
        DEFAULTED,
        doc("Whose server it is. gcp and azure are refused."),
    ] = "generic"
    region: Annotated[str, doc("The bucket's region. Left out, the server is asked.")] = ""
    prefix: Annotated[str, doc("Fetch only the keys that start with this.")] = ""
    insecure: Annotated[bool, doc("Speak plain HTTP.")] = False
    secret_ref: Annotated[LocalRef | None, doc("The Secret with accesskey and secretkey.")] = None
    cert_secret_ref: Annotated[LocalRef | None, doc("The server's CA, and our certificate.")] = None
    proxy_secret_ref: Annotated[LocalRef | None, doc("The Secret that names a proxy.")] = None
    sts: Annotated[BucketSts | None, doc("A service that issues temporary keys.")] = None
    service_account_name: Annotated[str, doc("For cloud workload identity, which is refused.")] = ""
    ignore: Annotated[str | None, doc("What to leave out, in gitignore syntax.")] = None
    suspend: Annotated[bool, doc("Stop fetching, and keep the last artifact.")] = False
    access_from: Annotated[AccessFrom | None, obsolete("Flux never enforced it")] = None


class BucketStatus(CommonStatus, kw_only=True, frozen=True):
    artifact: Artifact | None = None
    url: Annotated[str, doc("Where the latest artifact is served.")] = ""
    observed_ignore: str | None = None


BUCKET_KIND = ServedKind(
    resource=BUCKET,
    description="The objects of an S3 bucket, kept as an artifact for Kustomizations to deliver.",
    spec=Annotated[
        BucketSpec,
        rules(
            (
                "!has(self.sts) || self.provider == 'aws' && self.sts.provider == 'aws'"
                " || self.provider == 'generic' && self.sts.provider == 'ldap'",
                "sts.provider must be 'ldap' with provider 'generic', or 'aws' with provider 'aws'",
            ),
            (
                "!has(self.sts) || self.sts.provider == 'ldap'"
                " || !has(self.sts.secretRef) && !has(self.sts.certSecretRef)",
                "sts.provider 'aws' takes neither sts.secretRef nor sts.certSecretRef",
            ),
            (
                "!has(self.serviceAccountName)"
                " || self.provider != 'generic' && !has(self.secretRef)",
                "serviceAccountName needs a cloud provider, and excludes secretRef",
            ),
        ),
    ],
    status=BucketStatus,
    deprecated_versions=("v1beta1", "v1beta2"),
    short_names=(),
    categories=("all", "fluxcd", "fluxcd-sources"),
    columns=(Column("Endpoint", ".spec.endpoint"), AGE_COLUMN, *READY_COLUMNS),
)


def unsupported_in(spec: BucketSpec) -> Problem | None:
    """What the spec asks for that Trimtab cannot do, and must not go on without."""
    if spec.provider in ("gcp", "azure"):
        return Problem(
            "bucket-provider-unsupported",
            f"spec.provider '{spec.provider}' asks for that cloud's own storage API,"
            " and Trimtab speaks only S3",
            "use provider 'generic' with HMAC keys in spec.secretRef"
            if spec.provider == "gcp"
            else "publish the files to an OCI registry or an S3 server",
        )
    if spec.service_account_name or (spec.provider == "aws" and not spec.secret_ref):
        asker = "serviceAccountName" if spec.service_account_name else "provider 'aws' alone"
        return Problem(
            "bucket-identity-unsupported",
            f"spec.{asker} asks for cloud workload identity, which Trimtab does not do",
            "point spec.secretRef at a Secret with 'accesskey' and 'secretkey';"
            " for a public bucket, use provider 'generic'",
        )
    return None
