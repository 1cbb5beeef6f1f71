"""The HelmReleaseProxy that a HelmChartProxy wants for a Cluster, against the one that is there."""

import hashlib
from collections.abc import Collection

from trimtab.api.addons import names
from trimtab.api.addons.proxies import HelmChartProxySpec, HelmReleaseProxySpec, was_installed
from trimtab.api.fields import decode_spec
from trimtab.api.meta import (
    REQUESTED_AT,
    Json,
    Key,
    annotations_of,
    controller_of,
    controller_reference,
    is_deleting,
    labels_of,
)
from trimtab.formats.labels import is_subdomain
from trimtab.formats.loose import entries
from trimtab.runtime.status import merge_patch

# A change of any other field is another release.
_CHANGEABLE = ("version", "reconcileStrategy", "options", "credentials", "tlsConfig")
_FIXED = ("repoURL", "chartName", "releaseName")


def reference_to(cluster: Json) -> Json:
    identity = {name: cluster[name] for name in ("apiVersion", "kind")}
    return identity | Key.of(cluster)._asdict()


def new_proxy(
    parent: Json, spec: HelmChartProxySpec, cluster: Json, values: str, shard_keys: Collection[str]
) -> Json:
    """It gets the parent's labels of those keys, and so goes to the same shard."""
    key, name = Key.of(parent), Key.of(cluster).name
    # Not left to the server, so that a creation which is repeated makes no second one.
    suffix = hashlib.sha256(f"{key.name}/{name}".encode()).hexdigest()[:8]
    chart = spec.chart_name if is_subdomain(spec.chart_name) else key.name
    shards = {k: v for k, v in labels_of(parent).items() if k in shard_keys}
    metadata = {
        "name": f"{f'{chart}-{name}'[:240].rstrip('.-')}-{suffix}",
        "namespace": key.namespace,
        "labels": shards | {names.CLUSTER_LABEL: name, names.PROXY_LABEL: key.name},
        "annotations": _request_of(parent),
        "finalizers": [names.RELEASE_PROXY_FINALIZER],
        "ownerReferences": [controller_reference(parent)],
    }
    fixed = _some(parent["spec"], _FIXED) | {"namespace": spec.release_namespace}
    return {
        "apiVersion": names.RELEASE_PROXY.api_version,
        "kind": names.RELEASE_PROXY.kind,
        "metadata": metadata,
        "spec": fixed | _changeable(parent, values) | {"clusterRef": reference_to(cluster)},
    }


def is_another_release(spec: HelmChartProxySpec, proxy: Json) -> bool:
    present = decode_spec(proxy, HelmReleaseProxySpec)
    is_generated = annotations_of(proxy).get(names.NAME_IS_GENERATED) == "true"
    # Writing down the name that was generated changes nothing.
    names_it = spec.release_name in (present.release_name, *("",) * is_generated)
    return not (
        names_it
        and present.chart_name == spec.chart_name
        and present.repo_url.strip().rstrip("/") == spec.repo_url.strip().rstrip("/")
        and present.release_namespace == spec.release_namespace
    )


def update_of(proxy: Json, parent: Json, values: str) -> Json:
    """A merge patch, which is empty if nothing differs. Defaults are no difference."""
    others = {k: v for k, v in proxy["spec"].items() if k not in (*_CHANGEABLE, "values")}
    wanted = proxy | {"spec": others | _changeable(parent, values)}
    patch: Json = {}
    if decode_spec(wanted, HelmReleaseProxySpec) != decode_spec(proxy, HelmReleaseProxySpec):
        patch["spec"] = merge_patch(proxy["spec"], wanted["spec"])
    if not (request := _request_of(parent)).items() <= annotations_of(proxy).items():
        patch["metadata"] = {"annotations": request}
    return patch


def adoption_of(proxy: Json, parent: Json, shard_keys: Collection[str]) -> Json:
    """A merge patch for one that is in another shard, or whose owner a backup has lost."""
    metadata: Json = {}
    if (present := controller_of(proxy)).get("uid") != parent["metadata"]["uid"]:
        others = [each for each in entries(proxy, "metadata.ownerReferences") if each != present]
        metadata["ownerReferences"] = [*others, controller_reference(parent)]
    wanted = {key: labels_of(parent).get(key) for key in shard_keys}
    if any(labels_of(proxy).get(key) != value for key, value in wanted.items()):
        metadata["labels"] = wanted
    return {"metadata": metadata} if metadata else {}


def in_order_of_right(proxies: list[Json]) -> list[Json]:
    """A restore may leave two for one Cluster. The first is the one to keep."""

    def rank(proxy: Json) -> tuple[object, ...]:
        since = proxy["metadata"]["creationTimestamp"]
        return (is_deleting(proxy), not was_installed(proxy), since, Key.of(proxy))

    return sorted(proxies, key=rank)


def _changeable(parent: Json, values: str) -> Json:
    return _some(parent["spec"] | {"values": values}, (*_CHANGEABLE, "values"))


def _some(spec: Json, fields: tuple[str, ...]) -> Json:
    return {name: spec[name] for name in fields if spec.get(name)}


def _request_of(parent: Json) -> Json:
    return _some(annotations_of(parent), (REQUESTED_AT,))
