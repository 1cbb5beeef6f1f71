"""Our CRDs on a real API server, and how `install` treats those of others."""

import pytest
import yaml

from tests.support.cluster import Refused, trimtab
from tests.support.fields import sample_of
from trimtab.api.meta import OPERATOR_GROUP
from trimtab.api.schema import schema_of
from trimtab.api.served import SERVED_KINDS

WITH_BETAS = [kind for kind in SERVED_KINDS if kind.deprecated_versions]
# What the CEL rules ask of a spec that has every field. None takes one out.
CONSISTENT = {
    "GitRepository": {"provider": "aws"},
    "OCIRepository": {"url": "oci://127.0.0.1/repo"},
    "Bucket": {"provider": "generic", "serviceAccountName": None},
    "Kustomization": {"kubeConfig": {"secretRef": {"name": "a", "key": "b"}}},
    "HelmRelease": {"kubeConfig": {"configMapRef": {"name": "a"}}, "chartRef": None},
    "Provider": {"type": "github"},
    "Receiver": {"oidcProviders": None},
    "HelmChart": {"sourceRef": {"kind": "HelmRepository", "name": "a", "apiVersion": "b"}},
}


@pytest.fixture
def ours(space):
    if not space.api.has_our_crds:
        pytest.skip("upstream's CRDs no longer have the beta versions")
    return space


def test_install_again_changes_nothing_and_never_replaces_anothers(api):
    before = api.list("CustomResourceDefinition")

    output = trimtab("install", "--crds-only", "--kubeconfig", api.kubeconfig).stdout

    for kind, line in zip(SERVED_KINDS, output.splitlines(), strict=True):
        # Flux Operator's, Crossplane's and Cluster API's CRDs are not installed here.
        absent = (OPERATOR_GROUP, "pkg.crossplane.io", "addons.cluster.x-k8s.io")
        is_ours = api.has_our_crds or kind.resource.group in absent
        assert line.endswith("unchanged" if is_ours else "someone else installed it")
    assert api.list("CustomResourceDefinition") == before


def test_install_upgrades_its_own(ours):
    older = next(yaml.safe_load_all(trimtab("install", "--crds-only", "--export").stdout))
    older["spec"]["names"]["shortNames"] = ["older"]
    ours.api.apply(older, manager="trimtab")

    output = trimtab("--kubeconfig", ours.api.kubeconfig, "install", "--crds-only").stdout

    name = older["metadata"]["name"]
    assert f"{name} upgraded" in output
    assert ours.get("CustomResourceDefinition", name)["spec"]["names"]["shortNames"] == ["gitrepo"]


@pytest.mark.parametrize("kind", WITH_BETAS, ids=lambda kind: kind.resource.kind)
def test_every_field_survives_a_round_trip_through_every_version(ours, kind):
    def at(version):
        return f"{kind.resource.group}/{version}/{kind.resource.kind}"

    spec, status = (
        sample_of(schema_of(kind.spec)),
        kind.status and sample_of(schema_of(kind.status)),
    )
    spec |= CONSISTENT.get(kind.resource.kind, {})
    spec = {name: value for name, value in spec.items() if value is not None}
    current, written_at = kind.resource.version, kind.deprecated_versions[0]
    # No controller takes this shard.
    ours.api.apply(ours.manifest(at(written_at), "all", labels={"test-shard": "none"}, spec=spec))
    if status:
        ours.patch(at(written_at), "all", {"status": status}, subresource="status")

    for version in (*kind.deprecated_versions, *kind.current_versions, written_at):
        read = ours.get(at(version), "all")
        deprecated = f"{version} {kind.resource.kind} is deprecated, upgrade to {current}"
        assert any(deprecated in each for each in ours.api.warnings) == (
            version in kind.deprecated_versions
        )
        assert (read["spec"], read.get("status")) == (spec, status)
        ours.api.request("PUT", ours.api.path(at(version), "all", ours.name), read)


def test_beta_manifests_are_delivered_and_their_idle_fields_reported(ours):
    ours.commit({"app/all.yaml": [ours.config_map("merged"), ours.config_map("patched")]})
    source = {"interval": "1h", "url": ours.repo.url, "ref": {"branch": "main"}}
    ours.api.apply(
        ours.manifest(
            "source.toolkit.fluxcd.io/v1beta1/GitRepository",
            "repo",
            spec=source | {"gitImplementation": "libgit2"},
        )
    )
    replace = {"op": "replace", "path": "/data/value", "value": "json"}
    unit = ours.unit_manifest(
        "app",
        validation="client",
        patchesStrategicMerge=[ours.config_map("merged", "merge")],
        patchesJson6902=[{"target": {"kind": "ConfigMap", "name": "patched"}, "patch": [replace]}],
    )
    ours.api.apply(unit | {"apiVersion": "kustomize.toolkit.fluxcd.io/v1beta2"})

    ours.ready("app")

    assert (ours.value("merged"), ours.value("patched")) == ("merge", "json")
    assert ours.noted("app", "Warning").startswith("spec.validation has no effect")
    ours.event("repo", "spec.gitImplementation has no effect", "GitRepository")


@pytest.mark.parametrize(
    "spec",
    [{"interval": "often"}, {"deletionPolicy": "Never"}, {"kubeConfig": {}}, {"intervall": "1m"}],
    ids=str,
)
def test_both_sets_of_crds_refuse_the_same_mistakes(space, spec):
    with pytest.raises(Refused, match=next(iter(spec))):
        space.unit("app", **spec)
