import pytest

from trimtab.api.leases import Leader, Lockdown, lease_name
from trimtab.api.meta import Key
from trimtab.api.served import is_replaced, protected_objects
from trimtab.api.upstream import (
    COMPONENTS,
    addon_component_holding,
    addon_component_of,
    component_holding,
    component_of,
    flags_of,
    may_be_cluster_apis,
)

FLUX = {"app.kubernetes.io/part-of": "flux"}
OURS = FLUX | {"app.kubernetes.io/name": "trimtab"}


def deployment(name, namespace="team", labels=None, **container):
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "namespace": namespace, "labels": labels},
        "spec": {"template": {"spec": {"containers": [container]}}},
    }


@pytest.mark.parametrize(
    ("obj", "component"),
    [
        (deployment("helm-controller", "flux-system"), "helm-controller"),
        (deployment("helm-controller-shard1", labels=FLUX), "helm-controller"),
        (deployment("ops-flux-operator", image="x.test/a-fluxcd/flux-operator:1"), "flux-operator"),
        (deployment("helm-controller", image="rancher/helm-controller:1"), None),
        (deployment("flux-operator-mcp", image="x.test/a-fluxcd/flux-operator-mcp:1"), None),
        (deployment("flux-operator-web", image="x.test/a-fluxcd/flux-operator:1"), None),
        (deployment("source-controller-proxy", "flux-system"), None),
        (deployment("image-automation-controller", "flux-system", FLUX), None),
        (deployment("trimtab-helm-controller", "flux-system", OURS), None),
    ],
)
def test_upstreams_deployments_are_told_from_namesakes(obj, component):
    assert component_of(obj) == component


def test_a_shards_lease_counts_only_when_asked_for():
    shard = "source-controller-leader-election-1a2b3c4d"
    assert component_holding(shard) == "source-controller"
    assert component_holding(shard, with_shards=False) is None
    assert component_holding("flux-operator", with_shards=False) == "flux-operator"
    assert component_holding("image-reflector-controller-leader-election") is None


@pytest.mark.parametrize(
    ("name", "provider", "image", "component"),
    [
        ("capi-controller-manager", "cluster-api", "x.test/mirrored:1", "cluster-api"),
        ("capi-controller-manager", None, "x.test:5000/cluster-api-controller:v1", "cluster-api"),
        ("my-cluster-api", None, "x.test/cluster-api-controller@sha256:1a", "cluster-api"),
        ("caaph-controller-manager", "helm", "x.test/mirrored:1", "caaph"),
        ("caaph-controller-manager", "addon-helm", "x.test/mirrored:1", "caaph"),
        ("caaph-controller-manager", None, "x.test/cluster-api-helm-controller:v1", "caaph"),
        ("capi-kubeadm-bootstrap", "bootstrap-kubeadm", "x.test/cluster-api/kubeadm:1", None),
        ("capi-aws", "infrastructure-aws", "x.test/cluster-api-aws-controller:1", None),
        ("capi-operator", None, "x.test/cluster-api-controller/operator:1", None),
    ],
)
def test_cluster_apis_deployments_are_told_from_its_providers(name, provider, image, component):
    labels = provider and {"cluster.x-k8s.io/provider": provider}
    assert may_be_cluster_apis(name)
    assert addon_component_of(deployment(name, labels=labels, image=image)) == component


@pytest.mark.parametrize(
    ("lease", "component"),
    [
        ("controller-leader-election-capi", "cluster-api"),
        ("controller-leader-election-caaph", "caaph"),
        ("controller-leader-election-capa", None),
        ("kubeadm-bootstrap-manager-leader-election-capi", None),
    ],
)
def test_cluster_apis_leases_are_told_from_its_providers(lease, component):
    assert addon_component_holding(lease) == component


def test_flags_are_read_in_each_spelling():
    args = ["--a", "--b=1", "--c", "x", "--b=k=v", "--last"]
    expected = {"a": "true", "b": "k=v", "c": "x", "last": "true"}
    assert flags_of(deployment("any", args=args)) == expected


@pytest.mark.parametrize(
    ("kind", "name", "labels", "replaced"),
    [
        ("apps/v1/Deployment", "kustomize-controller-shard1", FLUX, True),
        ("apps/v1/Deployment", "image-reflector-controller", FLUX, False),
        ("apps/v1/Deployment", "helm-controller", "no map", False),
        ("v1/Service", "webhook-receiver", FLUX, True),
        ("v1/Service", "webhook-receiver", OURS, False),
        ("apiextensions.k8s.io/v1/CustomResourceDefinition", "buckets", FLUX, True),
        ("apiextensions.k8s.io/v1/CustomResourceDefinition", "buckets", OURS, False),
    ],
)
def test_a_repository_delivers_trimtab_but_not_the_flux_that_it_replaces(
    kind, name, labels, replaced
):
    version, _, kind = kind.rpartition("/")
    name += ".source.toolkit.fluxcd.io" * (name == "buckets")
    obj = {"apiVersion": version, "kind": kind, "metadata": {"name": name, "labels": labels}}
    assert is_replaced(obj, COMPONENTS, protected_objects("flux-system")) is replaced


def test_a_lease_says_what_its_holder_does():
    doing, leaving = frozenset({"a", "b"}), frozenset({"c"})
    leader = Leader(
        Key("ns", "trimtab"), "pod_1", doing, leaving, "!k", Lockdown(True, False, "sa")
    )
    metadata = {"namespace": "ns", "name": "trimtab", "annotations": leader.annotations}

    assert Leader.of({"metadata": metadata, "spec": {"holderIdentity": "pod_1"}}) == leader
    assert leader.host == "pod"


def test_each_share_of_the_work_has_a_lease_of_its_own():
    shares = [("", None), ("k=a", None), ("k=b", None), ("", frozenset({"sources"}))]
    assert len({lease_name(*each) for each in shares}) == len(shares)
    assert lease_name("") == "trimtab"
    assert lease_name("a=1,b in (2,3)") == lease_name(" b in (3, 2), a==1")
