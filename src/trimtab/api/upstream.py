"""Upstream's own controllers, whose work Trimtab can do, and how to know them in a cluster."""

import re
from collections.abc import Collection

from trimtab.api.addons import names as addons
from trimtab.api.managed.names import CROSSPLANE
from trimtab.api.managed.packages import GROUP as PACKAGE_GROUP
from trimtab.api.meta import DEFAULT_NAMESPACE, Json, Key, labels_of
from trimtab.api.rollouts.names import ARGO_ROLLOUTS
from trimtab.api.rollouts.names import GROUP as ARGO_GROUP
from trimtab.formats.labels import parse_selector
from trimtab.formats.loose import entries, field, text
from trimtab.problem import ProblemError

COMPONENT_OF_GROUP = {
    "source.toolkit.fluxcd.io": "source-controller",
    "source.extensions.fluxcd.io": "source-watcher",
    "kustomize.toolkit.fluxcd.io": "kustomize-controller",
    "helm.toolkit.fluxcd.io": "helm-controller",
    "notification.toolkit.fluxcd.io": "notification-controller",
    "fluxcd.controlplane.io": "flux-operator",
    ARGO_GROUP: ARGO_ROLLOUTS,
    PACKAGE_GROUP: CROSSPLANE,
}
# The add-ons share a group, and have two controllers.
_COMPONENT_OF_ADDON = {
    addons.CLUSTER_RESOURCE_SET.kind: addons.CLUSTER_API,
    addons.BINDING.kind: addons.CLUSTER_API,
    addons.CHART_PROXY.kind: addons.CAAPH,
    addons.RELEASE_PROXY.kind: addons.CAAPH,
}
ALL_COMPONENTS = frozenset({*COMPONENT_OF_GROUP.values(), *_COMPONENT_OF_ADDON.values()})
# Flux's.
COMPONENTS = tuple(each for group, each in COMPONENT_OF_GROUP.items() if "fluxcd" in group)
# Where other controllers send their events, and where webhooks arrive.
NOTIFICATION_SERVICES = ("notification-controller", "webhook-receiver")

_COMPONENT = f"({'|'.join(COMPONENTS)})"
# A shard has a suffix, and a chart may put its release's name in front.
_DEPLOYMENT_NAME = re.compile(f"(?:.+-)?{_COMPONENT}(?:-.+)?")
_LEASE_NAME = re.compile(f"{_COMPONENT}(?:-leader-election(-.+)?)?")


def component_for(group: str, kind: str) -> str | None:
    """Which reconciles that kind."""
    return _COMPONENT_OF_ADDON.get(kind) if group == addons.GROUP else COMPONENT_OF_GROUP.get(group)


def label_of(obj: Json, name: str) -> str:
    """One of the `app.kubernetes.io` labels, of an object that may be unchecked input."""
    labels = field(obj, "metadata.labels")
    return str(labels.get(f"app.kubernetes.io/{name}", "")) if isinstance(labels, dict) else ""


def is_upstreams(obj: Json) -> bool:
    """Ours say that they are part of Flux too, for its command line."""
    return label_of(obj, "part-of") == "flux" and label_of(obj, "name") != "trimtab"


def component_named(deployment: str) -> str | None:
    found = _DEPLOYMENT_NAME.fullmatch(deployment)
    return found[1] if found else None


def component_of(deployment: Json, homes: Collection[str] = (DEFAULT_NAMESPACE,)) -> str | None:
    """Other projects have a helm-controller too, so a name alone counts only in `homes`."""
    key = Key.of(deployment)
    component = component_named(key.name)
    # The operator has no shards, and its relatives, such as its web server, have a suffix.
    if component is None or (component == "flux-operator" and not key.name.endswith(component)):
        return None
    is_at_home = key.name == component and key.namespace in homes
    has_image = re.search(f"fluxcd/.*{component}", text(_manager_of(deployment), "image"))
    return component if is_at_home or has_image or is_upstreams(deployment) else None


def component_holding(lease: str, *, with_shards: bool = True) -> str | None:
    """By the Lease's name, which for a controller with a label selector ends in a hash."""
    found = _LEASE_NAME.fullmatch(lease)
    return found[1] if found and (with_shards or not found[2]) else None


def may_be_argos(name: str) -> bool:
    """For the name of a Deployment or a Lease."""
    return "rollouts" in name


def is_argos_controller(deployment: Json, instance: str) -> bool:
    """One with another instance ID takes other objects. The dashboard has an image of its own."""
    has_image = re.search(r"(^|/)argo-rollouts[^/]*$", text(_manager_of(deployment), "image"))
    is_labelled = label_of(deployment, "component") == "rollouts-controller"
    is_rival = flags_of(deployment).get("instance-id", "") == instance
    return is_rival and bool(has_image or is_labelled)


def argos_lease(instance: str) -> str:
    return "argo-rollouts-controller-lock" + f"-{instance}" * bool(instance)


def may_be_crossplanes(name: str) -> bool:
    """For the name of a Deployment or a Lease."""
    return "crossplane" in name or "provider-keycloak" in name


def is_crossplanes_controller(deployment: Json) -> bool:
    """Its core, or a provider's pod, which goes on working without that."""
    image = text(_manager_of(deployment), "image")
    is_core = "rbac" not in (_manager_of(deployment).get("args") or ())
    has_image = re.search(r"(^|/)(crossplane|provider-keycloak)([:@][^/]*)?$", image)
    return is_core and bool(has_image)


def is_crossplanes_lease(name: str) -> bool:
    return name in (f"crossplane-leader-election-{each}" for each in ("core", "provider-keycloak"))


def may_be_cluster_apis(name: str) -> bool:
    """For the name of a Deployment or a Lease."""
    return any(each in name for each in ("capi", "caaph", "cluster-api"))


def addon_component_of(deployment: Json) -> str | None:
    """A provider for some cloud has a like name, and another image and label."""
    image = re.sub("^.*/|[:@].*$", "", text(_manager_of(deployment), "image"))
    provider = labels_of(deployment).get("cluster.x-k8s.io/provider")
    if provider == "cluster-api" or image == "cluster-api-controller":
        return addons.CLUSTER_API
    is_helms = provider in ("helm", "addon-helm") or image == "cluster-api-helm-controller"
    return addons.CAAPH if is_helms else None


def addon_component_holding(lease: str) -> str | None:
    prefix = "controller-leader-election"
    return {f"{prefix}-capi": addons.CLUSTER_API, f"{prefix}-caaph": addons.CAAPH}.get(lease)


def shard_takes(shard: str, obj: Json) -> bool:
    """`shard` is a controller's --watch-label-selector."""
    try:
        return parse_selector(shard).matches(labels_of(obj))
    except ProblemError:
        # A controller with such a flag does not start.
        return False


def flags_of(deployment: Json) -> dict[str, str]:
    """Without their dashes. One with no value reads as "true", and the last of a name counts."""
    arguments = [str(each) for each in _manager_of(deployment).get("args") or ()]
    flags = {}
    for argument, following in zip(arguments, [*arguments[1:], "-"], strict=False):
        if argument.startswith("-"):
            name, given, value = argument.lstrip("-").partition("=")
            flags[name] = value if given else "true" if following.startswith("-") else following
    return flags


def _manager_of(deployment: Json) -> Json:
    containers = entries(deployment, "spec.template.spec.containers")
    return next((each for each in containers if each.get("name") == "manager"), None) or next(
        iter(containers), {}
    )
