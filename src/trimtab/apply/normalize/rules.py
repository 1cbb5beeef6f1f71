"""What an empty value means in a built-in kind, told by the field's name.

The API's schema does not say whether `false` or `""` is a choice or the same as saying nothing.
So the fields where it says nothing are listed here. A field that is missing from these lists is
sent as written: the object comes out the same, and we merely own a field that Flux would not.
"""

from typing import Any

from trimtab.api.meta import Json, group_of

# Keys and list indexes.
FieldPath = tuple[str | int, ...]


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_GROUPS = {"", "apps", "autoscaling", "batch", "extensions", "policy"} | {
    f"{name}.k8s.io"
    for name in _words("""
        admissionregistration certificates coordination discovery events flowcontrol.apiserver
        internal.apiserver networking node rbac.authorization resource scheduling storage
        storagemigration
    """)
}

_UNSET_WHEN_FALSE = _words("""
    hostNetwork hostPID hostIPC stdin stdinOnce tty readOnly
    paused publishNotReadyAddresses globalDefault unschedulable
""")
_UNSET_WHEN_ZERO = _words("""
    nodePort healthCheckNodePort hostPort number minReadySeconds generation
    initialDelaySeconds timeoutSeconds periodSeconds successThreshold failureThreshold
""")
_UNSET_WHEN_BLANK = _words("""
    namespace generateName resourceVersion uid selfLink
    clusterIP loadBalancerIP externalName externalTrafficPolicy sessionAffinity type protocol
    serviceAccount serviceAccountName nodeName hostname subdomain schedulerName priorityClassName
    dnsPolicy restartPolicy podManagementPolicy concurrencyPolicy
    image imagePullPolicy workingDir terminationMessagePath terminationMessagePolicy
    value subPath subPathExpr medium hostIP host scheme
    volumeName storageClassName persistentVolumeReclaimPolicy caBundle description
""")
# These pair a name with the field above it.
_UNSET_WHEN_BLANK_IN = {
    ("httpGet", "path"),
    ("ports", "name"),
    ("port", "name"),
    ("secret", "secretName"),
}
# Where a name from those lists is a choice after all.
_DELIBERATE = {
    ("csi", "readOnly"),
    ("azureDisk", "readOnly"),
    ("webhooks", "timeoutSeconds"),
    ("clientIP", "timeoutSeconds"),
    ("hostPath", "type"),
    ("options", "value"),
    ("endpoints", "hostname"),
    ("endpoints", "nodeName"),
    ("addresses", "nodeName"),
    ("dataSourceRef", "namespace"),
}

_QUANTITY_MAPS = _words("""
    limits requests hard capacity overhead podFixed
    default defaultRequest min max maxLimitRequestRatio
""")
_STRING_MAPS = _words("""
    labels annotations matchLabels nodeSelector selector
    data stringData binaryData parameters volumeAttributes options
""")
_FREE_MAPS = _QUANTITY_MAPS | _STRING_MAPS
_STRING_LISTS = _words("""
    command args add drop finalizers values namespaces matchLabelKeys mismatchLabelKeys
    hostnames nameservers searches hosts except policyTypes
    clusterIPs externalIPs ipFamilies loadBalancerSourceRanges accessModes mountOptions scopes
    apiGroups apiVersions operations resources resourceNames verbs nonResourceURLs
    admissionReviewVersions validationActions volumeLifecycleModes usages
""")

_TEMPLATE = ("spec", "template")
_JOB = ("spec", "jobTemplate")
_WORKLOADS = (
    "Deployment",
    "StatefulSet",
    "DaemonSet",
    "ReplicaSet",
    "Job",
    "ReplicationController",
)

POD_SPECS: dict[str, tuple[str, ...]] = {
    "Pod": ("spec",),
    "PodTemplate": ("template", "spec"),
    "CronJob": (*_JOB, *_TEMPLATE, "spec"),
    **dict.fromkeys(_WORKLOADS, (*_TEMPLATE, "spec")),
}
ALWAYS_SENT: dict[str, list[tuple[str, ...]]] = {
    "Deployment": [("spec", "strategy")],
    "DaemonSet": [("spec", "updateStrategy")],
    "StatefulSet": [("spec", "updateStrategy"), ("spec", "serviceName")],
    "Job": [(*_TEMPLATE, "metadata")],
    "CronJob": [(*_JOB, "metadata"), (*_JOB, *_TEMPLATE, "metadata")],
    "Namespace": [("spec",)],
    "NetworkPolicy": [("spec",), ("spec", "podSelector")],
}


def is_round_tripped(obj: Json) -> bool:
    # Flux spares roles: an aggregated one would lose its rules.
    return group_of(obj["apiVersion"]) in _GROUPS and obj["kind"] not in ("Role", "ClusterRole")


# In what follows, `path` starts with the kind, and leads to the mapping that holds `name`.


def is_free_map(path: FieldPath, name: str) -> bool:
    """Whether the field's keys are the author's own, and not the names of fields."""
    if name not in _FREE_MAPS:
        return False
    match name:
        case "selector":
            return path in (("Service", "spec"), ("ReplicationController", "spec"))
        case "nodeSelector":
            return path[0] in POD_SPECS or path[0] == "RuntimeClass"
        case "data" | "parameters":
            return len(path) == 1 and not is_opaque(path, name)
        case "overhead":
            return path[0] != "RuntimeClass"
        case "capacity":
            return path[0] == "PersistentVolume"
    return True


def is_opaque(path: FieldPath, name: str) -> bool:
    """Whether the field holds JSON of any shape, which nobody may touch."""
    return name == "fieldsV1" or (path[-1], name) in (
        ("ControllerRevision", "data"),
        ("opaque", "parameters"),
    )


def means_unset(path: FieldPath, name: str, empty: Any) -> bool:
    if empty is None or empty == []:
        return True
    if empty == {}:
        return is_free_map(path, name)
    if (_field_above(path), name) in _DELIBERATE:
        return False
    if name == "storageClassName":
        # On a claim it means "no class", where leaving it out means the default one.
        return path[0] == "PersistentVolume"
    if empty == "":
        return name in _UNSET_WHEN_BLANK or (_field_above(path), name) in _UNSET_WHEN_BLANK_IN
    return name in (_UNSET_WHEN_FALSE if empty is False else _UNSET_WHEN_ZERO)


def null_in_map(name: str) -> str:
    return "0" if name in _QUANTITY_MAPS else ""


def null_in_list(path: FieldPath) -> Any:
    if path[-1] == "supplementalGroups" or path[-2] == "onExitCodes":
        return 0
    return "" if path[-1] in _STRING_LISTS else {}


def _field_above(path: FieldPath) -> str | int:
    return path[-2] if isinstance(path[-1], int) else path[-1]


def spell(path: FieldPath) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
    return "".join(steps).removeprefix(".")
