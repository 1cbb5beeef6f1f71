"""Whether a kind has namespaces, with no API server to ask."""

from collections.abc import Iterable

from trimtab.api.managed.catalog import provider_of
from trimtab.api.meta import Json, Ref
from trimtab.api.served import SERVED_KINDS
from trimtab.formats.loose import text

# Kubernetes' own groups, each with its kinds that have no namespace.
_BUILT_IN = {
    "": "ComponentStatus Namespace Node PersistentVolume",
    "admissionregistration.k8s.io": "MutatingAdmissionPolicy MutatingAdmissionPolicyBinding"
    " MutatingWebhookConfiguration ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding"
    " ValidatingWebhookConfiguration",
    "apiextensions.k8s.io": "CustomResourceDefinition",
    "apiregistration.k8s.io": "APIService",
    "apps": "",
    "autoscaling": "",
    "batch": "",
    "certificates.k8s.io": "CertificateSigningRequest ClusterTrustBundle",
    "coordination.k8s.io": "",
    "discovery.k8s.io": "",
    "events.k8s.io": "",
    "extensions": "PodSecurityPolicy",
    "flowcontrol.apiserver.k8s.io": "FlowSchema PriorityLevelConfiguration",
    "internal.apiserver.k8s.io": "StorageVersion",
    "networking.k8s.io": "IngressClass IPAddress ServiceCIDR",
    "node.k8s.io": "RuntimeClass",
    "policy": "PodSecurityPolicy",
    "rbac.authorization.k8s.io": "ClusterRole ClusterRoleBinding",
    "resource.k8s.io": "DeviceClass DeviceTaintRule ResourceSlice",
    "scheduling.k8s.io": "PriorityClass",
    "storage.k8s.io": "CSIDriver CSINode StorageClass VolumeAttachment VolumeAttributesClass",
    "storagemigration.k8s.io": "StorageVersionMigration",
}


def is_built_in(group: str) -> bool:
    return group in _BUILT_IN


class Scopes:
    def __init__(self, crds: Iterable[Json] = ()) -> None:
        served = (kind.resource for kind in SERVED_KINDS)
        self._custom = {(each.group, each.kind): each.namespaced for each in served}
        for crd in crds:
            kind = (text(crd, "spec.group"), text(crd, "spec.names.kind"))
            self._custom[kind] = text(crd, "spec.scope") != "Cluster"

    def is_namespaced(self, ref: Ref) -> bool | None:
        """None for a custom kind whose CRD is not at hand."""
        if ref.group in _BUILT_IN:
            return ref.kind not in _BUILT_IN[ref.group].split()
        if provider := provider_of(ref.group):
            known = {(each.group, each.kind): each.namespaced for each in provider.resources()}
            return known.get(ref[:2])
        return self._custom.get((ref.group, ref.kind))
