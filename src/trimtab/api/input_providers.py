"""fluxcd.controlplane.io: where a ResourceSet's inputs come from."""

import hashlib
import zlib
from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Any, Literal, get_args

import msgspec
from msgspec import Meta

from trimtab.api.meta import (
    AGE_COLUMN,
    DEFAULTED,
    OPERATOR_GROUP,
    READY_COLUMNS,
    CommonStatus,
    Duration,
    Json,
    LocalRef,
    Model,
    Resource,
    ServedKind,
    Timestamp,
    doc,
    rules,
)
from trimtab.api.selectors import Requirement
from trimtab.formats.yaml import dump_as_go
from trimtab.problem import Problem

INPUT_PROVIDER = Resource(
    OPERATOR_GROUP, "v1", "ResourceSetInputProvider", "resourcesetinputproviders"
)

DEFAULT_LIMIT = 100

Listed = Literal["branches", "tags", "requests"]
SupportedType = Literal[
    "Static",
    "OCIArtifactTag",
    "GitHubBranch",
    "GitHubTag",
    "GitHubPullRequest",
    "GitLabBranch",
    "GitLabTag",
    "GitLabMergeRequest",
]
RefusedType = Literal[
    "GitLabEnvironment",
    "AzureDevOpsBranch",
    "AzureDevOpsTag",
    "AzureDevOpsPullRequest",
    "AWSCodeCommitBranch",
    "AWSCodeCommitTag",
    "AWSCodeCommitPullRequest",
    "GiteaBranch",
    "GiteaTag",
    "GiteaPullRequest",
    "ACRArtifactTag",
    "ECRArtifactTag",
    "GARArtifactTag",
    "ExternalService",
    "ExternalArtifact",
]


class InputFilter(Model, kw_only=True, frozen=True):
    include_branch: Annotated[str, doc("A regular expression that a branch must match.")] = ""
    exclude_branch: Annotated[str, doc("A regular expression that a branch must not match.")] = ""
    include_tag: Annotated[str, doc("A regular expression that a tag must match.")] = ""
    exclude_tag: Annotated[str, doc("A regular expression that a tag must not match.")] = ""
    include_environment: Annotated[str, doc("For type GitLabEnvironment, which is refused.")] = ""
    exclude_environment: Annotated[str, doc("For type GitLabEnvironment, which is refused.")] = ""
    labels: Annotated[tuple[str, ...], doc("A pull request must have all of these.")] = ()
    semver: Annotated[str, doc("Only tags in this range, the highest first.")] = ""
    limit: Annotated[int, Meta(le=10000), DEFAULTED, doc("The most inputs to export.")] = (
        DEFAULT_LIMIT
    )


class InputSkip(Model, kw_only=True, frozen=True):
    labels: Annotated[
        tuple[str, ...],
        doc("Hold a pull request while it has one of these, or lacks one that starts with !."),
    ] = ()


class Schedule(Model, kw_only=True, frozen=True):
    cron: Annotated[str, doc("Five fields: minute, hour, day of month, month, day of week.")]
    time_zone: Annotated[str, DEFAULTED, doc("An IANA name.")] = "UTC"
    window: Annotated[Duration, DEFAULTED, doc("How long polling goes on from then.")] = "0s"


class NextSchedule(Schedule, kw_only=True, frozen=True):
    when: Timestamp


class ArtifactSelector(Model, kw_only=True, frozen=True):
    name: str = ""
    namespace: str = ""
    match_labels: dict[str, str] | None = None
    match_expressions: tuple[Requirement, ...] = ()


class InputProviderSpec(Model, kw_only=True, frozen=True):
    """What to list, and which of it to export."""

    type: Annotated[Literal[SupportedType, RefusedType], doc("The service, and what to list.")]
    url: Annotated[
        str, Meta(pattern="^((http|https|oci)://.*){0,1}$"), doc("The repository's address.")
    ] = ""
    secret_ref: Annotated[LocalRef | None, doc("The Secret with the credentials.")] = None
    cert_secret_ref: Annotated[
        LocalRef | None, doc("The Secret with a CA certificate, a client certificate, or both.")
    ] = None
    service_account_name: Annotated[str, doc("Use this account's image pull Secrets.")] = ""
    insecure: Annotated[bool, doc("Talk to the registry over plain HTTP.")] = False
    default_values: Annotated[
        dict[str, Any] | None, doc("Goes into each input, under what the service gives.")
    ] = None
    filter: Annotated[InputFilter | None, doc("Which of the listed things become inputs.")] = None
    skip: Annotated[InputSkip | None, doc("Which inputs are held as they are.")] = None
    schedule: Annotated[tuple[Schedule, ...], doc("The only times at which to list.")] = ()
    selectors: Annotated[
        tuple[
            Annotated[
                ArtifactSelector,
                rules(
                    (
                        "!has(self.name) || !(has(self.matchLabels) || has(self.matchExpressions))",
                        "a selector has a name or labels, not both",
                    )
                ),
            ],
            ...,
        ],
        doc("For type ExternalArtifact, which is refused."),
    ] = ()


class InputProviderStatus(CommonStatus, kw_only=True, frozen=True):
    exported_inputs: tuple[dict[str, Any], ...] = ()
    last_exported_revision: str = ""
    last_handled_force_at: str = ""
    next_schedule: NextSchedule | None = None


_IN_CLUSTER = "self.type in ['Static', 'ExternalArtifact']"
_REGISTRY = "self.type.endsWith('ArtifactTag')"
_CLOUD_REGISTRY = "self.type in ['ACRArtifactTag', 'ECRArtifactTag', 'GARArtifactTag']"
_AZURE = "self.type.startsWith('AzureDevOps')"
_AWS = "self.type.startsWith('AWSCodeCommit')"
_INSECURE = "(has(self.insecure) && self.insecure)"

_SPEC_RULES = rules(
    (
        f"has(self.url) != ({_IN_CLUSTER})",
        "types Static and ExternalArtifact take no url, and every other type needs one",
    ),
    (
        f"!has(self.url) || {_IN_CLUSTER}"
        f" || self.url.matches({_REGISTRY} ? '^oci://.*/' : '^http')",
        "url must be oci://HOST/REPOSITORY for a registry, and http:// or https:// otherwise",
    ),
    (
        "!has(self.url) || !self.url.startsWith('http://')"
        f" || !({_AWS} || self.type == 'ExternalService' && !{_INSECURE})",
        "this type needs an https:// url",
    ),
    (
        f"!{_INSECURE} || self.type in ['OCIArtifactTag', 'ExternalService']",
        "insecure is only for types OCIArtifactTag and ExternalService",
    ),
    (
        f"!has(self.serviceAccountName) || {_REGISTRY} || {_AZURE} || {_AWS}"
        " || self.type == 'ExternalArtifact'",
        "this type takes no serviceAccountName",
    ),
    (
        f"!(has(self.secretRef) && ({_IN_CLUSTER} || {_CLOUD_REGISTRY} || {_AWS}))",
        "this type takes no secretRef",
    ),
    (
        f"!(has(self.certSecretRef) && ({_IN_CLUSTER} || {_CLOUD_REGISTRY} || {_AWS} || {_AZURE}))",
        "this type takes no certSecretRef",
    ),
    (
        "self.type == 'ExternalArtifact'"
        " ? has(self.selectors) && size(self.selectors) > 0 : !has(self.selectors)",
        "type ExternalArtifact needs selectors, and no other type takes them",
    ),
)

INPUT_PROVIDER_KIND = ServedKind(
    resource=INPUT_PROVIDER,
    description="Lists branches, tags or pull requests, as inputs for ResourceSets.",
    spec=Annotated[InputProviderSpec, _SPEC_RULES],
    status=InputProviderStatus,
    deprecated_versions=(),
    short_names=("rsip",),
    categories=("all", "fluxcd", "fluxcd-sources"),
    columns=(AGE_COLUMN, *READY_COLUMNS),
)


def unsupported_in(spec: InputProviderSpec) -> Problem | None:
    supported = get_args(SupportedType)
    if spec.type in supported:
        return None
    return Problem(
        "inputs-type-unsupported",
        f"Trimtab cannot list inputs of type {spec.type}",
        "use type OCIArtifactTag, with a pull Secret in spec.secretRef"
        if spec.type.endswith("ArtifactTag")
        else f"use one of {', '.join(supported)}, or leave this provider to Flux Operator",
    )


def listed_by(spec: InputProviderSpec) -> Listed:
    if spec.type.endswith("Branch"):
        return "branches"
    return "tags" if spec.type.endswith("Tag") else "requests"


def patterns_in(spec: InputFilter, verb: Literal["include", "exclude"]) -> dict[str, str]:
    """Those that are set, by field. Whatever the type, the last one counts."""
    written = msgspec.to_builtins(spec)
    fields = (verb + subject for subject in ("Branch", "Tag", "Environment"))
    return {name: written[name] for name in fields if name in written}


def idle_filters(spec: InputProviderSpec) -> list[Problem]:
    """What is set, and cannot do its job for this type."""
    given, listed = spec.filter or InputFilter(), listed_by(spec)
    reasons: dict[str, str] = {}
    for verb in ("include", "exclude"):
        *overruled, winner = patterns_in(given, verb) or [""]
        reasons |= {f"filter.{name}": f"{winner} overrules it" for name in overruled}
    if given.semver and listed != "tags":
        reasons["filter.semver"] = "only tags have versions"
    for name, labels in (("filter", given.labels), ("skip", spec.skip and spec.skip.labels)):
        if labels and listed != "requests":
            reasons[f"{name}.labels"] = "only pull and merge requests have labels"
    if spec.type == "Static":
        parts = (("filter", spec.filter), ("skip", spec.skip))
        reasons = {name: "type Static lists nothing" for name, part in parts if part}
    return [
        Problem("inputs-filter-idle", f"spec.{name} is of no use: {why}", "remove it").as_warning()
        for name, why in reasons.items()
    ]


def input_id(name: str) -> str:
    """Of a branch or a tag, or of a Static provider's UID."""
    return str(zlib.adler32(name.encode()))


def shared_ids(inputs: Sequence[Json]) -> list[Problem]:
    """The checksum is weak: `fix-121` and `fix-202` have the same."""
    return [
        Problem(
            "inputs-id-shared",
            " and ".join(f"'{e.get('tag') or e.get('branch')}'" for e in inputs if e["id"] == id_)
            + f" have the same id, {id_}, so objects named after it collide",
            "rename one, or name the objects after the branch or tag",
            severity="warning",
        )
        for id_, times in Counter(each["id"] for each in inputs).items()
        if times > 1
    ]


def revision_of(inputs: Sequence[Json]) -> str:
    """`status.lastExportedRevision`: the digest of the inputs as YAML."""
    text = dump_as_go(msgspec.to_builtins(inputs, order="sorted"))
    return f"sha256:{hashlib.sha256(text.encode()).hexdigest()}"
