"""The CRDs of routes: upstream's where they are at hand, and otherwise ones that take anything."""

import yaml

from tests.support.components import UPSTREAM_CRDS

_GATEWAY = "gateway.networking.k8s.io"
ROUTES = {"HTTPRoute": "httproutes", "GRPCRoute": "grpcroutes", "ApisixRoute": "apisixroutes"}
# Traefik waits until it can list them all.
FOR_TRAEFIK = {
    "GatewayClass": "gatewayclasses",
    "Gateway": "gateways",
    "HTTPRoute": "httproutes",
    "GRPCRoute": "grpcroutes",
    "TLSRoute": "tlsroutes",
    "ReferenceGrant": "referencegrants",
    "BackendTLSPolicy": "backendtlspolicies",
}


def install_route_crds(api, kinds=ROUTES):
    for kind, plural in kinds.items():
        group = "apisix.apache.org" if kind == "ApisixRoute" else _GATEWAY
        file = next(UPSTREAM_CRDS.glob(f"*/{group}_{plural}.yaml"), None)
        crd = yaml.load(file.read_text(), yaml.CSafeLoader) if file else _open(group, kind, plural)
        api.apply(crd)


def _open(group, kind, plural):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    names = ["v2"] if kind == "ApisixRoute" else ["v1", "v1beta1"]
    versions = [
        {"name": each, "served": True, "storage": each == names[0], "schema": schema}
        | {"subresources": {"status": {}}}
        for each in names
    ]
    approval = {"api-approved.kubernetes.io": "unapproved, for tests"}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}", "annotations": approval},
        "spec": {
            "group": group,
            "scope": "Cluster" if kind == "GatewayClass" else "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": versions,
        },
    }
