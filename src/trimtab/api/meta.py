"""What the kinds share: identity, references, conditions and Flux's annotations."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple, Self

from msgspec import Meta, Struct

from trimtab.problem import Problem

# A Kubernetes object, or a part of one, as decoded from JSON.
Json = dict[str, Any]

FINALIZER = "finalizers.fluxcd.io"
REQUESTED_AT = "reconcile.fluxcd.io/requestedAt"
# Acts once, and only with the same value as requestedAt.
FORCE_AT = "reconcile.fluxcd.io/forceAt"
WATCH_LABEL = "reconcile.fluxcd.io/watch"
DEFAULT_NAMESPACE = "flux-system"

# The kinds of this group have no `spec.suspend`; this annotation, set to `disabled`, does its job.
OPERATOR_GROUP = "fluxcd.controlplane.io"
OPERATOR_RECONCILE = f"{OPERATOR_GROUP}/reconcile"

READY = "Ready"
RECONCILING = "Reconciling"
STALLED = "Stalled"
HEALTHY = "Healthy"
# Ours: something that deserves a look, and does not block Ready.
WARNING = "Warning"

# These make Ready False, as they do in Flux, yet only say that another object is still at work.
PENDING_CODES = frozenset({"source-pending", "dependency-pending"})
# What `up` will not do without --allow-external.
HELD_BACK = "external-held-back"

Duration = Annotated[str, Meta(pattern=r"^([0-9]+(\.[0-9]+)?(ms|s|m|h))+$")]
# Flux takes no hours for the limit of a request.
Timeout = Annotated[str, Meta(pattern=r"^([0-9]+(\.[0-9]+)?(ms|s|m))+$")]
Timestamp = Annotated[str, Meta(extra_json_schema={"format": "date-time"})]
Int64 = Annotated[int, Meta(extra_json_schema={"format": "int64"})]


def doc(text: str) -> Meta:
    """A field's description, as `kubectl explain` shows it."""
    return Meta(description=text)


def rules(*pairs: tuple[str, str]) -> Meta:
    """CEL rules for the API server to enforce, each with its message."""
    validations = [{"rule": rule, "message": message} for rule, message in pairs]
    return Meta(extra_json_schema={"x-kubernetes-validations": validations})


# The API server fills in this field's default.
DEFAULTED = Meta(extra={"defaulted": True})


def obsolete(reason: str) -> Meta:
    """A field that a beta version had, which is stored but has no effect."""
    return Meta(description=f"Has no effect: {reason}.", extra={"obsolete": reason})


class Model(Struct, kw_only=True, frozen=True, rename="camel", omit_defaults=True):
    pass


class Key(NamedTuple):
    """An object's name within its kind."""

    namespace: str
    name: str

    @classmethod
    def of(cls, obj: Json) -> Self:
        metadata = obj["metadata"]
        return cls(metadata.get("namespace") or "", metadata["name"])

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name


class Ref(NamedTuple):
    """An object's identity within a cluster. The API version is no part of it."""

    group: str
    kind: str
    namespace: str
    name: str

    @classmethod
    def of(cls, obj: Json) -> Self:
        return cls(group_of(obj["apiVersion"]), obj["kind"], *Key.of(obj))

    @property
    def key(self) -> Key:
        return Key(self.namespace, self.name)

    def __str__(self) -> str:
        return f"{self.kind}/{self.key}"


@dataclass(frozen=True, slots=True)
class Resource:
    """A kind, at one version, and where the API serves it."""

    group: str
    version: str
    kind: str
    plural: str
    namespaced: bool = True

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version

    def ref(self, key: Key) -> Ref:
        return Ref(self.group, self.kind, *key)


def group_of(api_version: str) -> str:
    return api_version.rpartition("/")[0]


def labels_of(obj: Json) -> dict[str, str]:
    return obj["metadata"].get("labels") or {}


def annotations_of(obj: Json) -> dict[str, str]:
    return obj["metadata"].get("annotations") or {}


def finalizers_of(obj: Json) -> list[str]:
    return obj["metadata"].get("finalizers") or []


def if_unchanged(obj: Json, patch: Json) -> Json:
    """`patch`, so that the server refuses it unless `obj` is still as it was read."""
    version = {"resourceVersion": obj["metadata"]["resourceVersion"]}
    return patch | {"metadata": patch.get("metadata", {}) | version}


def finalizer_patch(obj: Json, ours: Collection[str], wanted: Collection[str]) -> Json:
    """Of the finalizers `ours`, it leaves exactly those `wanted`. Empty if nothing would change."""
    present = finalizers_of(obj)
    kept = [each for each in present if each in wanted or each not in ours]
    # The server lets a deleted object gain none.
    added = [each for each in wanted if each not in present and not is_deleting(obj)]
    if kept + added == present:
        return {}
    # A patch replaces the whole list, so that must be the list that we read.
    return if_unchanged(obj, {"metadata": {"finalizers": kept + added}})


def controller_of(obj: Json) -> Json:
    """The reference to the owner that manages it. Empty if it has none."""
    owners: list[Json] = obj["metadata"].get("ownerReferences") or []
    return next((each for each in owners if each.get("controller")), {})


def controller_reference(owner: Json) -> Json:
    """For an object that `owner` manages."""
    identity = {name: owner[name] for name in ("apiVersion", "kind")}
    identity |= {name: owner["metadata"][name] for name in ("name", "uid")}
    return identity | {"controller": True, "blockOwnerDeletion": True}


def version_of(obj: Json) -> int:
    return as_version(obj["metadata"].get("resourceVersion"))


def as_version(resource_version: str | None) -> int:
    """A resource version that can be ordered; 0 from the rare server whose cannot."""
    return int(resource_version) if resource_version and resource_version.isdecimal() else 0


def is_deleting(obj: Json) -> bool:
    return bool(obj["metadata"].get("deletionTimestamp"))


def is_suspended(obj: Json) -> bool:
    if obj.get("apiVersion", "").startswith(f"{OPERATOR_GROUP}/"):
        return annotations_of(obj).get(OPERATOR_RECONCILE, "").lower() == "disabled"
    return bool((obj.get("spec") or {}).get("suspend"))


def condition_of(obj: Json, type_: str) -> Json | None:
    conditions: list[Json] = (obj.get("status") or {}).get("conditions") or []
    return next((each for each in conditions if each.get("type") == type_), None)


def is_ready(obj: Json) -> bool:
    """Ready, and for the spec that the object has now."""
    ready = condition_of(obj, READY)
    if ready is None or ready["status"] != "True":
        return False
    # Not every kind has the field in its status.
    observed = obj["status"].get("observedGeneration", ready.get("observedGeneration"))
    return bool(observed == obj["metadata"].get("generation"))


def failure_of(obj: Json) -> Problem | None:
    """Why the object's present spec has failed. None while it is Ready or still being worked on."""
    ready = condition_of(obj, READY)
    if ready is None or ready["status"] != "False":
        return None
    generation = obj["metadata"].get("generation")
    if ready.get("observedGeneration", generation) != generation:
        return None
    message = ready.get("message") or ready.get("reason", "")
    problem = Problem.parse(message) or Problem("not-ready", message)
    return None if problem.code in PENDING_CODES else problem


class LocalRef(Model, kw_only=True, frozen=True):
    name: Annotated[str, doc("The name of an object in the same namespace.")]


class Condition(Model, kw_only=True, frozen=True):
    type: Annotated[str, Meta(max_length=316)]
    status: Literal["True", "False", "Unknown"]
    reason: Annotated[str, Meta(min_length=1, max_length=1024)]
    message: Annotated[str, Meta(max_length=32768)]
    last_transition_time: Timestamp
    observed_generation: Int64 | None = None


class CommonStatus(Model, kw_only=True, frozen=True):
    observed_generation: Int64 = -1
    conditions: tuple[Condition, ...] = ()
    last_handled_reconcile_at: str = ""


class Column(NamedTuple):
    name: str
    json_path: str
    type: str = "string"


AGE_COLUMN = Column("Age", ".metadata.creationTimestamp", "date")
READY_COLUMNS = (
    Column("Ready", '.status.conditions[?(@.type=="Ready")].status'),
    Column("Status", '.status.conditions[?(@.type=="Ready")].message'),
)


@dataclass(frozen=True, slots=True)
class ServedKind:
    """A kind whose CRD Trimtab generates."""

    resource: Resource
    description: str
    spec: Any
    # None for a kind that has none.
    status: Any
    deprecated_versions: tuple[str, ...]
    short_names: tuple[str, ...]
    categories: tuple[str, ...]
    columns: tuple[Column, ...]
    # Served beside the stored version, which is the one that upstream's CRDs have too.
    newer_versions: tuple[str, ...] = ()
    # As a CRD has them. By default, `status` if there is one.
    subresources: Json | None = None
    # Any other is modelled in part, has no Ready condition, and may get its CRD from its own chart.
    is_flux: bool = True
    # For its CRD.
    labels: Mapping[str, str] | None = None

    @property
    def has_status_subresource(self) -> bool:
        return bool(self.status) and (self.subresources is None or "status" in self.subresources)

    @property
    def current_versions(self) -> tuple[str, ...]:
        return (self.resource.version, *self.newer_versions)

    @property
    def crd_name(self) -> str:
        return f"{self.resource.plural}.{self.resource.group}"
