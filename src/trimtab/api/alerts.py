"""notification.toolkit.fluxcd.io: which events go out (Alert), and to where (Provider).

Neither kind has a status, so what is wrong with one is told in Warning events.
"""

from collections.abc import Iterable, Iterator
from typing import Annotated

from msgspec import Meta

from trimtab.api.meta import (
    AGE_COLUMN,
    DEFAULTED,
    Duration,
    LocalRef,
    Model,
    Resource,
    ServedKind,
    Timeout,
    doc,
    group_of,
    obsolete,
    rules,
)
from trimtab.formats.cel import Expression, compile_expression
from trimtab.formats.regex import compile_regex
from trimtab.problem import Problem, ProblemError, problems_within

GROUP = "notification.toolkit.fluxcd.io"
COMPONENT = "notification-controller"
CATEGORIES = ("all", "fluxcd", "fluxcd-notifications")

ALERT = Resource(GROUP, "v1beta3", "Alert", "alerts")
PROVIDER = Resource(GROUP, "v1beta3", "Provider", "providers")

# The types that Trimtab sends to.
PROVIDER_TYPES = (
    *("generic", "generic-hmac", "slack", "msteams", "discord", "alertmanager"),
    *("github", "gitlab"),
)
COMMIT_STATUS_TYPES = ("github", "gitlab", "gitea", "bitbucketserver", "bitbucket", "azuredevops")
_REFUSED_TYPES = (
    *("azuredevops", "azureeventhub", "bitbucket", "bitbucketserver", "datadog", "gitea"),
    *("giteapullrequestcomment", "githubdispatch", "githubpullrequestcomment"),
    *("gitlabmergerequestcomment", "googlechat", "googlepubsub", "grafana", "incident.io"),
    *("lark", "matrix", "nats", "opsgenie", "otel", "pagerduty", "rocket", "sentry"),
    *("telegram", "webex", "zoom", "zulip"),
)

# The kinds that an Alert or a Receiver may name, with their API groups. Flux Operator adds its
# own three to the CRDs that it installs.
GROUP_OF_KIND = {
    **dict.fromkeys(
        ("GitRepository", "OCIRepository", "Bucket", "HelmRepository", "HelmChart"),
        "source.toolkit.fluxcd.io",
    ),
    "ExternalArtifact": "source.toolkit.fluxcd.io",
    "ArtifactGenerator": "source.extensions.fluxcd.io",
    "Kustomization": "kustomize.toolkit.fluxcd.io",
    "HelmRelease": "helm.toolkit.fluxcd.io",
    **dict.fromkeys(
        ("ImageRepository", "ImagePolicy", "ImageUpdateAutomation"), "image.toolkit.fluxcd.io"
    ),
    **dict.fromkeys(
        ("FluxInstance", "ResourceSet", "ResourceSetInputProvider"), "fluxcd.controlplane.io"
    ),
}

_Name = Annotated[str, Meta(min_length=1, max_length=253)]
_Text = Annotated[str, Meta(max_length=2048)]


def one_of(values: Iterable[str]) -> Meta:
    """For the CRD alone: a value that only a newer CRD lets in can be read, and reported."""
    return Meta(extra_json_schema={"enum": list(values)})


class ObjectSelector(Model, kw_only=True, frozen=True):
    kind: Annotated[str, one_of(GROUP_OF_KIND)]
    name: Annotated[_Name, doc("An object's name, or * for all of the kind.")]
    api_version: str = ""
    namespace: Annotated[_Name, doc("Left out, this object's own.")] = ""
    match_labels: Annotated[dict[str, str] | None, doc("Only objects with these labels.")] = None

    @property
    def group(self) -> str:
        return group_of(self.api_version) or GROUP_OF_KIND.get(self.kind, "")


class AlertSpec(Model, kw_only=True, frozen=True):
    """Which events to send, and through which Provider."""

    provider_ref: Annotated[LocalRef, doc("The Provider to send through.")]
    event_sources: Annotated[tuple[ObjectSelector, ...], doc("The objects whose events count.")]
    event_severity: Annotated[
        str, one_of(("info", "error")), DEFAULTED, doc("info is every event; error only failures.")
    ] = "info"
    inclusion_list: Annotated[
        tuple[str, ...], doc("Regular expressions, of which a message must match one.")
    ] = ()
    exclusion_list: Annotated[
        tuple[str, ...], doc("Regular expressions, of which a message must match none.")
    ] = ()
    event_metadata: Annotated[dict[str, str] | None, doc("Added to each event's metadata.")] = None
    summary: Annotated[str, Meta(max_length=255), doc("The same as eventMetadata.summary.")] = ""
    suspend: Annotated[bool, doc("Drop the events.")] = False


class ProviderSpec(Model, kw_only=True, frozen=True):
    """A service to send to, and how to reach it."""

    type: Annotated[
        str,
        one_of((*PROVIDER_TYPES, *_REFUSED_TYPES)),
        doc(f"The service. All but {', '.join(PROVIDER_TYPES)} are refused."),
    ]
    address: Annotated[_Text, doc("The webhook, or the repository. The Secret's overrules it.")] = (
        ""
    )
    channel: Annotated[_Text, doc("The Slack channel.")] = ""
    username: Annotated[_Text, doc("The name to post under, in Slack and Discord.")] = ""
    secret_ref: Annotated[
        LocalRef | None, doc("The Secret with address, token, username, password or headers.")
    ] = None
    cert_secret_ref: Annotated[LocalRef | None, doc("The server's CA, and our certificate.")] = None
    proxy_secret_ref: Annotated[LocalRef | None, doc("The Secret that names a proxy.")] = None
    proxy: Annotated[
        str,
        Meta(max_length=2048, pattern="^(http|https)://.*$"),
        doc("A proxy's address. proxySecretRef overrules it."),
    ] = ""
    timeout: Annotated[Timeout, doc("The limit for one request.")] = "15s"
    commit_status_expr: Annotated[
        str, doc("CEL over event, alert and provider that gives a commit status its name.")
    ] = ""
    service_account_name: Annotated[
        str, doc("For cloud workload identity, which only refused types use.")
    ] = ""
    suspend: Annotated[bool, doc("Drop the events.")] = False
    interval: Annotated[Duration, obsolete("a Provider is read when there is an event")] = ""


ALERT_KIND = ServedKind(
    resource=ALERT,
    description="Sends the events of some objects through a Provider.",
    spec=AlertSpec,
    status=None,
    deprecated_versions=("v1beta1", "v1beta2"),
    newer_versions=("v1",),
    short_names=(),
    categories=CATEGORIES,
    columns=(AGE_COLUMN,),
)

PROVIDER_KIND = ServedKind(
    resource=PROVIDER,
    description="A chat, a webhook or a Git server that Alerts send to.",
    spec=Annotated[
        ProviderSpec,
        rules(
            (
                f"!has(self.commitStatusExpr) || self.type in {list(COMMIT_STATUS_TYPES)}",
                "commitStatusExpr is only for the types that set commit statuses",
            )
        ),
    ],
    status=None,
    deprecated_versions=("v1beta1", "v1beta2"),
    newer_versions=("v1",),
    short_names=(),
    categories=CATEGORIES,
    columns=(AGE_COLUMN,),
)


def unsupported_in(spec: ProviderSpec) -> Problem | None:
    if spec.type in PROVIDER_TYPES:
        return None
    return Problem(
        "provider-type-unsupported",
        f"spec.type '{spec.type}' is a service that Trimtab does not send to",
        f"use one of {', '.join(PROVIDER_TYPES)}, or keep Flux's notification-controller",
    )


def idle_account(spec: ProviderSpec) -> Problem | None:
    if not spec.service_account_name or unsupported_in(spec):
        return None
    cause = f"spec.serviceAccountName has no effect: type {spec.type} has no workload identity"
    return Problem("provider-account-idle", cause, "remove it").as_warning()


def naming_expression(spec: ProviderSpec) -> Expression | None:
    if not (text := spec.commit_status_expr):
        return None
    with problems_within("spec.commitStatusExpr"):
        return compile_expression(text, ("event", "alert", "provider"))


def pattern_faults(spec: AlertSpec) -> Iterator[Problem]:
    """Such a pattern matches nothing."""
    lists = {"inclusionList": spec.inclusion_list, "exclusionList": spec.exclusion_list}
    for name, patterns in lists.items():
        for index, pattern in enumerate(patterns):
            try:
                compile_regex(pattern)
            except ProblemError as error:
                yield error.problem.within(f"spec.{name}[{index}] matches nothing")
