"""Upstream's Deployments: which objects each one takes, and where it serves their artifacts."""

from dataclasses import dataclass
from functools import cached_property
from urllib.parse import urlsplit

from trimtab.api import generators
from trimtab.api.meta import OPERATOR_GROUP, Json, Key, Ref, Resource
from trimtab.api.upstream import COMPONENT_OF_GROUP, flags_of, shard_takes
from trimtab.formats.loose import entries, field, number, text

SOURCE = "source-controller"
WATCHER = "source-watcher"
KUSTOMIZE = "kustomize-controller"
HELM = "helm-controller"
NOTIFICATION = "notification-controller"
OPERATOR = "flux-operator"

FLUX_INSTANCE = Resource(OPERATOR_GROUP, "v1", "FluxInstance", "fluxinstances")


@dataclass(frozen=True)
class Controller:
    """One Deployment of upstream's. A component has one for each shard."""

    component: str
    deployment: Json

    @property
    def ref(self) -> Ref:
        return Ref.of(self.deployment)

    @property
    def replicas(self) -> int:
        return number(self.deployment, "spec.replicas", 1)

    @cached_property
    def flags(self) -> dict[str, str]:
        flags = flags_of(self.deployment)
        # Its Operator Lifecycle Manager bundle can set nothing but variables.
        if self.component == OPERATOR and (
            account := variables_of(self.deployment).get("DEFAULT_SERVICE_ACCOUNT")
        ):
            flags["default-service-account"] = account
        return flags

    @property
    def shard(self) -> str:
        return self.flags.get("watch-label-selector", "")

    @property
    def watches_all_namespaces(self) -> bool:
        return is_true(self.flags.get("watch-all-namespaces", "true"))

    @property
    def storage_host(self) -> str:
        """As in `status.artifact.url`. Empty if it serves none, or does not say where."""
        address = self.flags.get("storage-adv-addr", "")
        return address.replace("$(RUNTIME_NAMESPACE)", self.ref.namespace).split("://")[-1]

    def takes(self, obj: Json) -> bool:
        in_reach = self.watches_all_namespaces or Key.of(obj).namespace == self.ref.namespace
        return component_for(obj) == self.component and in_reach and shard_takes(self.shard, obj)


def component_for(obj: Json) -> str:
    """The component that writes the status of an object of a served kind. None may."""
    ref = Ref.of(obj)
    if ref.kind == generators.EXTERNAL_ARTIFACT.kind:
        return WATCHER if generators.generator_of(obj) else ""
    return COMPONENT_OF_GROUP[ref.group]


def artifact_host(obj: Json) -> str:
    try:
        return urlsplit(text(obj, "status.artifact.url")).netloc
    except ValueError:
        return ""


def is_true(flag: str) -> bool:
    """As Go reads a boolean."""
    return flag.lower() in ("true", "t", "1")


def variables_of(deployment: Json) -> dict[str, str]:
    """Of all its containers. One that is read from elsewhere has an empty value."""
    containers = entries(deployment, "spec.template.spec.containers")
    listed = (each for container in containers for each in entries(container, "env"))
    return {text(each, "name"): text(each, "value") for each in listed}


def pod_labels_of(deployment: Json) -> dict[str, str]:
    return field(deployment, "spec.template.metadata.labels") or {}
