"""source.toolkit.fluxcd.io: where manifests come from."""

from collections.abc import Callable, Iterable
from typing import Annotated, Literal

from msgspec import Meta, ValidationError, convert

from trimtab.api.meta import (
    AGE_COLUMN,
    DEFAULTED,
    READY_COLUMNS,
    Column,
    CommonStatus,
    Duration,
    Int64,
    Json,
    LocalRef,
    Model,
    Resource,
    ServedKind,
    Timeout,
    Timestamp,
    doc,
    obsolete,
    rules,
)
from trimtab.problem import Problem

GROUP = "source.toolkit.fluxcd.io"

GIT_REPOSITORY = Resource(GROUP, "v1", "GitRepository", "gitrepositories")

# Every kind that publishes `status.artifact`, whichever controller runs it.
ARTIFACT_SOURCES = {
    resource.kind: resource
    for resource in (
        GIT_REPOSITORY,
        Resource(GROUP, "v1", "OCIRepository", "ocirepositories"),
        Resource(GROUP, "v1", "Bucket", "buckets"),
        Resource(GROUP, "v1", "ExternalArtifact", "externalartifacts"),
    )
}


class Artifact(Model, kw_only=True, frozen=True):
    path: str
    url: Annotated[str, doc("Where the archive is served.")]
    revision: str = ""
    digest: Annotated[str, doc("The archive's checksum, as <algorithm>:<hex>.")] = ""
    last_update_time: Timestamp | None = None
    size: Int64 | None = None
    metadata: dict[str, str] | None = None
    checksum: Annotated[str, obsolete("digest replaces it")] = ""


def artifact_of(obj: Json) -> Artifact | None:
    try:
        return convert((obj.get("status") or {}).get("artifact"), Artifact)
    except ValidationError:
        return None


class GitRef(Model, kw_only=True, frozen=True):
    """What to check out. The first that is set wins: commit, name, tag, semver, branch."""

    commit: Annotated[str, doc("A commit hash.")] = ""
    name: Annotated[str, doc("A full reference, such as refs/pull/1/head.")] = ""
    tag: str = ""
    semver: Annotated[str, doc("The highest tag in this range.")] = ""
    branch: Annotated[str, doc("Defaults to master.")] = ""


class GitInclude(Model, kw_only=True, frozen=True):
    repository: LocalRef
    from_path: Annotated[str, doc("Defaults to the root of the included artifact.")] = ""
    to_path: Annotated[str, doc("Defaults to the included repository's name.")] = ""


class GitVerification(Model, kw_only=True, frozen=True):
    secret_ref: LocalRef
    mode: Annotated[Literal["head", "HEAD", "Tag", "TagAndHEAD"], DEFAULTED] = "HEAD"

    @property
    def covers_commit(self) -> bool:
        return self.mode != "Tag"

    @property
    def covers_tag(self) -> bool:
        return self.mode in ("Tag", "TagAndHEAD")


class NamespaceSelector(Model, kw_only=True, frozen=True):
    match_labels: dict[str, str] | None = None


class AccessFrom(Model, kw_only=True, frozen=True):
    namespace_selectors: tuple[NamespaceSelector, ...]


class GitRepositorySpec(Model, kw_only=True, frozen=True):
    """What to fetch, and how."""

    url: Annotated[str, Meta(pattern=r"^(http|https|ssh)://.*$"), doc("The remote's address.")]
    interval: Annotated[Duration, doc("How often the remote is checked.")]
    timeout: Annotated[Timeout, DEFAULTED, doc("The limit for one fetch.")] = "60s"
    ref: GitRef | None = None
    secret_ref: Annotated[LocalRef | None, doc("The Secret with the credentials.")] = None
    proxy_secret_ref: Annotated[LocalRef | None, doc("The Secret that names a proxy.")] = None
    provider: Annotated[
        Literal["generic", "aws", "azure", "github"], doc("Who issues the credentials.")
    ] = "generic"
    service_account_name: Annotated[str, doc("For cloud workload identity, which is refused.")] = ""
    verify: Annotated[GitVerification | None, doc("Deliver only what these keys signed.")] = None
    ignore: Annotated[str | None, doc("What to leave out, in gitignore syntax.")] = None
    include: Annotated[tuple[GitInclude, ...], doc("Other repositories to copy in.")] = ()
    recurse_submodules: Annotated[bool, doc("Include the submodules' files.")] = False
    sparse_checkout: Annotated[tuple[str, ...], doc("The only directories to keep.")] = ()
    suspend: Annotated[bool, doc("Stop fetching, and keep the last artifact.")] = False
    git_implementation: Annotated[
        Literal["go-git", "libgit2"] | None, obsolete("there is one Git implementation")
    ] = None
    access_from: Annotated[AccessFrom | None, obsolete("Flux never enforced it")] = None


class GitRepositoryStatus(CommonStatus, kw_only=True, frozen=True):
    artifact: Artifact | None = None
    included_artifacts: tuple[Artifact, ...] = ()
    observed_ignore: str | None = None
    observed_include: tuple[GitInclude, ...] = ()
    observed_recurse_submodules: bool = False
    observed_sparse_checkout: tuple[str, ...] = ()
    source_verification_mode: str | None = None
    url: Annotated[str, obsolete("artifact.url replaces it")] = ""
    content_config_checksum: Annotated[str, obsolete("the observed fields replace it")] = ""


GIT_REPOSITORY_KIND = ServedKind(
    resource=GIT_REPOSITORY,
    description="A Git repository, kept as an artifact for Kustomizations to deliver.",
    spec=Annotated[
        GitRepositorySpec,
        rules(
            (
                "!has(self.serviceAccountName)"
                " || has(self.provider) && self.provider in ['aws', 'azure']",
                "serviceAccountName needs provider 'aws' or 'azure'",
            )
        ),
    ],
    status=GitRepositoryStatus,
    deprecated_versions=("v1beta1", "v1beta2"),
    short_names=("gitrepo",),
    categories=("all", "fluxcd", "fluxcd-sources"),
    columns=(Column("URL", ".spec.url"), AGE_COLUMN, *READY_COLUMNS),
)


def unsupported_in(spec: GitRepositorySpec) -> Problem | None:
    """What the spec asks for that Trimtab cannot do, and must not go on without."""
    if spec.provider in ("aws", "azure"):
        return Problem(
            "git-provider-unsupported",
            f"spec.provider '{spec.provider}' asks for cloud workload identity,"
            " which Trimtab does not do",
            "remove spec.provider, and point spec.secretRef at a Secret with a token or an SSH key",
        )
    return None


def verification_fault(spec: GitRepositorySpec) -> Problem | None:
    """Why nothing that the remote could hold would meet `spec.verify`."""
    ref = spec.ref or GitRef()
    is_tag = ref.name.startswith("refs/tags/") if ref.name else bool(ref.tag or ref.semver)
    if spec.verify and spec.verify.covers_tag and (ref.commit or not is_tag):
        return Problem(
            "git-verify-needs-tag",
            "cannot verify tag object's signature if a tag reference is not specified",
            "set spec.ref.tag or spec.ref.semver and no commit, or set spec.verify.mode to HEAD",
        )
    return None


def include_cycle(name: str, includes_of: Callable[[str], Iterable[str]]) -> Problem | None:
    """The shortest way in which a repository includes itself."""
    paths, seen = [[name]], {name}
    for path in paths:
        for included in includes_of(path[-1]):
            if included == name:
                return Problem(
                    "git-include-cycle",
                    f"the repositories include each other: {' -> '.join([*path, name])}",
                    "remove one of these entries from spec.include",
                )
            if included not in seen:
                seen.add(included)
                paths.append([*path, included])
    return None
