"""fluxcd.controlplane.io: objects made from templates, once for each set of inputs."""

from typing import Annotated, Any, Literal

from msgspec import Meta

from trimtab.api.delivery import CommonMetadata, HistoryEntry, StoredInventory
from trimtab.api.meta import (
    AGE_COLUMN,
    OPERATOR_GROUP,
    READY_COLUMNS,
    CommonStatus,
    Duration,
    Model,
    Resource,
    ServedKind,
    doc,
    rules,
)
from trimtab.api.selectors import LabelSelector

RESOURCE_SET = Resource(OPERATOR_GROUP, "v1", "ResourceSet", "resourcesets")

# The prefix of the labels that name an object's ResourceSet.
OWNER_GROUP = f"resourceset.{OPERATOR_GROUP}"

# Annotations on the objects that a ResourceSet renders.
COPY_FROM = f"{OPERATOR_GROUP}/copyFrom"
CONVERT_KUBECONFIG_FROM = f"{OPERATOR_GROUP}/convertKubeConfigFrom"
CHECKSUM_FROM = f"{OPERATOR_GROUP}/checksumFrom"
CHECKSUM = f"{OPERATOR_GROUP}/checksum"

_Resource = Annotated[
    Any, Meta(extra_json_schema={"type": "object", "x-kubernetes-preserve-unknown-fields": True})
]
_Resources = Annotated[
    tuple[_Resource, ...], doc("Objects, each of which is a template with << and >> as delimiters.")
]
_Template = Annotated[str, doc("One template for any number of YAML documents.")]


class ProviderRef(Model, kw_only=True, frozen=True):
    api_version: Literal["fluxcd.controlplane.io/v1"] | None = None
    kind: Literal["ResourceSetInputProvider"] | None = None
    name: str = ""
    selector: LabelSelector | None = None


class InputStrategy(Model, kw_only=True, frozen=True):
    name: Annotated[
        Literal["Flatten", "Permute"],
        doc("Flatten takes the input sets one by one; Permute takes every combination."),
    ]
    include_empty_providers: Annotated[
        bool, doc("Let a provider with no input sets leave no combination at all.")
    ] = False


class Step(Model, kw_only=True, frozen=True):
    name: Annotated[str, Meta(pattern=r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$", max_length=63)]
    resources: _Resources = ()
    resources_template: _Template = ""
    timeout: Annotated[Duration, doc("How long its objects may take to be healthy.")] = ""


class Prerequisite(Model, kw_only=True, frozen=True):
    api_version: str
    kind: str
    name: str
    namespace: Annotated[str, doc("Has no default.")] = ""
    ready: Annotated[bool, doc("It must be healthy, and not only exist.")] = False
    ready_expr: Annotated[str, doc("CEL over its fields, as the meaning of `ready`.")] = ""


_ProviderRef = Annotated[
    ProviderRef,
    rules(("has(self.name) != has(self.selector)", "give exactly one of name and selector")),
]
_Step = Annotated[
    Step,
    rules(
        (
            "has(self.resources) || has(self.resourcesTemplate)",
            "a step needs resources or resourcesTemplate",
        )
    ),
]


class ResourceSetSpec(Model, kw_only=True, frozen=True):
    """Templates, and the inputs to render them with."""

    inputs: Annotated[tuple[dict[str, Any], ...], doc("Input sets, written in place.")] = ()
    inputs_from: Annotated[
        tuple[_ProviderRef, ...], doc("Providers of more input sets, in the same namespace.")
    ] = ()
    input_strategy: Annotated[
        InputStrategy | None,
        doc("How the input sets of several origins are combined; by default they are flattened."),
        rules(
            (
                "self.name == 'Permute' || !has(self.includeEmptyProviders)",
                "includeEmptyProviders needs the strategy Permute",
            )
        ),
    ] = None
    resources: _Resources = ()
    resources_template: _Template = ""
    steps: Annotated[
        tuple[_Step, ...],
        Meta(min_length=1, max_length=20),
        doc("Groups of objects, each applied once the one before it is healthy."),
        rules(("self.all(a, self.exists_one(b, a.name == b.name))", "two steps have one name")),
    ] = ()
    depends_on: Annotated[
        tuple[Prerequisite, ...], doc("Objects of any kind that must be there first.")
    ] = ()
    common_metadata: Annotated[
        CommonMetadata | None, doc("Labels and annotations for each object.")
    ] = None
    service_account_name: Annotated[str, doc("The account to act as.")] = ""
    wait: Annotated[bool, doc("Be Ready only when all that was applied is healthy.")] = False

    @property
    def permutes(self) -> bool:
        return self.input_strategy is not None and self.input_strategy.name == "Permute"

    @property
    def stages(self) -> tuple[Step, ...]:
        """The steps; where there are none, one without a name."""
        only = Step(name="", resources=self.resources, resources_template=self.resources_template)
        return self.steps or (only,)


class ResourceSetStatus(CommonStatus, kw_only=True, frozen=True):
    last_applied_revision: Annotated[str, doc("The digest of the applied objects.")] = ""
    inventory: StoredInventory | None = None
    history: tuple[HistoryEntry, ...] = ()
    external_checksum_refs: Annotated[
        tuple[str, ...], doc("What checksumFrom names and this does not render.")
    ] = ()


RESOURCE_SET_KIND = ServedKind(
    resource=RESOURCE_SET,
    description="Objects that are rendered from templates and inputs, and kept applied.",
    spec=Annotated[
        ResourceSetSpec,
        rules(
            (
                "has(self.steps) != (has(self.resources) || has(self.resourcesTemplate))",
                "give either steps, or resources and/or resourcesTemplate",
            )
        ),
    ],
    status=ResourceSetStatus,
    deprecated_versions=(),
    short_names=("rset",),
    categories=("all", "fluxcd", "fluxcd-appliers"),
    columns=(AGE_COLUMN, *READY_COLUMNS),
)
