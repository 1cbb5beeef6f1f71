"""Every kind that Trimtab serves."""

from collections.abc import Collection

from trimtab.api.addons.kinds import ADDON_KINDS
from trimtab.api.alerts import ALERT_KIND, PROVIDER_KIND
from trimtab.api.buckets import BUCKET_KIND
from trimtab.api.charts import HELM_CHART_KIND, HELM_REPOSITORY_KIND
from trimtab.api.core import CRD, NAMESPACE
from trimtab.api.generators import ARTIFACT_GENERATOR_KIND, EXTERNAL_ARTIFACT_KIND
from trimtab.api.input_providers import INPUT_PROVIDER_KIND
from trimtab.api.kustomizations import KUSTOMIZATION_KIND
from trimtab.api.managed.packages import PACKAGE_KINDS
from trimtab.api.meta import Json, Key, Ref
from trimtab.api.oci import OCI_REPOSITORY_KIND
from trimtab.api.receivers import RECEIVER_KIND
from trimtab.api.releases import HELM_RELEASE_KIND
from trimtab.api.resourcesets import RESOURCE_SET_KIND
from trimtab.api.rollouts.kinds import ROLLOUT_KINDS
from trimtab.api.sources import GIT_REPOSITORY_KIND
from trimtab.api.upstream import NOTIFICATION_SERVICES, component_named, is_upstreams

FLUX_KINDS = (
    GIT_REPOSITORY_KIND,
    OCI_REPOSITORY_KIND,
    BUCKET_KIND,
    HELM_REPOSITORY_KIND,
    HELM_CHART_KIND,
    EXTERNAL_ARTIFACT_KIND,
    ARTIFACT_GENERATOR_KIND,
    KUSTOMIZATION_KIND,
    HELM_RELEASE_KIND,
    RESOURCE_SET_KIND,
    INPUT_PROVIDER_KIND,
    ALERT_KIND,
    PROVIDER_KIND,
    RECEIVER_KIND,
)
SERVED_KINDS = (*FLUX_KINDS, *ROLLOUT_KINDS, *PACKAGE_KINDS, *ADDON_KINDS)


def protected_objects(own_namespace: str) -> frozenset[Ref]:
    """Deleting one of these would take Trimtab with it, or every workload."""
    crds = (CRD.ref(Key("", kind.crd_name)) for kind in SERVED_KINDS)
    return frozenset({NAMESPACE.ref(Key("", own_namespace)), *crds})


def is_replaced(obj: Json, components: Collection[str], protected: Collection[Ref]) -> bool:
    """A bootstrapped repository holds Flux itself, which must not start beside us."""
    if not is_upstreams(obj):
        return False
    ref = Ref.of(obj)
    if ref.kind == "Deployment":
        return component_named(ref.name) in components
    if ref.kind == "Service":
        # A takeover points these at us.
        return ref.name in NOTIFICATION_SERVICES and "notification-controller" in components
    return ref.kind == CRD.kind and ref in protected
