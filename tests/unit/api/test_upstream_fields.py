"""Each field of upstream's specs, with the module that acts on it."""

import pytest
import yaml

from tests.support.components import ROOT, upstream_crds
from tests.support.fields import fields_of
from trimtab.api.served import SERVED_KINDS
from trimtab.install.crds import crd_of

# Refused with a Problem that says so: cloud workload identity, and signature verification.
UNSUPPORTED = {
    "GitRepository": {"serviceAccountName", "verify"},
    "Kustomization": {"decryption.serviceAccountName"},
}

# As upstream: the kind alone selects a source, and there is one provider.
NEEDS_NO_CODE = {"sourceRef.apiVersion", "decryption.provider"}

SELECTOR = "group version kind name namespace labelSelector annotationSelector"


def under(parent, names):
    return " ".join([parent, *(f"{parent}.{name}" for name in names.split())])


HANDLED = {
    "GitRepository": {
        "runtime.controller": "suspend",
        "controllers.sources.git_repository": "interval ignore sparseCheckout"
        " recurseSubmodules ref",
        "controllers.sources.git_access": "url timeout provider secretRef secretRef.name"
        " proxySecretRef proxySecretRef.name",
        "fetch.git.refs": "ref.branch ref.tag ref.semver ref.name ref.commit",
        "controllers.sources.git_includes": "include include.repository include.repository.name",
        "fetch.selection": "include.fromPath include.toPath",
    },
    "Kustomization": {
        "runtime.controller": "suspend",
        "api.kustomizations": "interval retryInterval timeout deletionPolicy prune"
        f" {under('sourceRef', 'kind name namespace apiVersion')}"
        f" {under('dependsOn', 'name namespace')}",
        "controllers.kustomizations.dependencies": "dependsOn.readyExpr",
        "controllers.kustomizations.controller": "serviceAccountName kubeConfig",
        "controllers.kustomizations.delivery": "force ignore healthCheckExprs",
        "controllers.kustomizations.health": "wait "
        + under("healthChecks", "apiVersion kind name namespace"),
        "controllers.kustomizations.inputs": under("postBuild.substituteFrom", "kind name optional")
        + f" postBuild {under('decryption', 'provider secretRef secretRef.name')}",
        "runtime.targets": "kubeConfig.secretRef kubeConfig.secretRef.name kubeConfig.secretRef.key"
        " kubeConfig.configMapRef kubeConfig.configMapRef.name",
        "apply.health": under("healthCheckExprs", "apiVersion kind current inProgress failed"),
        "apply.ignore": f"ignore.paths {under('ignore.target', SELECTOR)}",
        "render": "path targetNamespace namePrefix nameSuffix components ignoreMissingComponents"
        " buildMetadata postBuild.substitute postBuild.substituteStrategy"
        f" {under('commonMetadata', 'labels annotations')}"
        f" {under('images', 'name newName newTag digest')}"
        f" patches patches.patch {under('patches.target', SELECTOR)}",
    },
}


def schemas(kind):
    resource = kind.resource
    (file,) = upstream_crds().glob(f"*/{resource.group}_{resource.plural}.yaml")
    return yaml.safe_load(file.read_text())["spec"], crd_of(kind)["spec"]


def root(crd):
    return crd["versions"][0]["schema"]["openAPIV3Schema"]


kinds = pytest.mark.parametrize("kind", SERVED_KINDS, ids=lambda kind: kind.resource.kind)


@kinds
def test_every_upstream_spec_field_is_handled(kind):
    theirs, _ = schemas(kind)
    name = kind.resource.kind
    supported = {
        path
        for path in fields_of(root(theirs)["properties"]["spec"])
        if not any(f"{path}.".startswith(f"{each}.") for each in UNSUPPORTED[name])
    }

    assert {path for paths in HANDLED[name].values() for path in paths.split()} == supported


@kinds
def test_the_module_that_is_listed_for_a_field_reads_it(kind):
    unread = []
    for module, paths in HANDLED[kind.resource.kind].items():
        place = ROOT / "src/trimtab" / module.replace(".", "/")
        files = place.rglob("*.py") if place.is_dir() else [place.with_suffix(".py")]
        source = "".join(file.read_text() for file in files).lower().replace("_", "")
        unread += [p for p in paths.split() if p.rpartition(".")[2].lower() not in source]

    assert [path for path in unread if path not in NEEDS_NO_CODE] == []


@kinds
def test_our_schema_has_all_of_upstreams_and_accepts_the_same_specs(kind):
    theirs, ours = schemas(kind)
    our_fields = fields_of(root(ours))

    assert ours["names"] == theirs["names"]
    columns = "additionalPrinterColumns"
    assert ours["versions"][0][columns] == theirs["versions"][0][columns]
    for path, (schema, required) in fields_of(root(theirs)).items():
        our_schema, we_require = our_fields[path]
        assert our_schema["type"] == schema["type"], path
        if path.startswith("spec"):
            assert we_require == required, path
            assert set(our_schema.get("enum", ())) == set(schema.get("enum", ())), path
            for rule in ("default", "pattern", "minLength", "maxLength"):
                assert our_schema.get(rule) == schema.get(rule), (path, rule)


@kinds
def test_kubectl_explain_has_words_for_each_field_of_the_spec(kind):
    spec = root(crd_of(kind)["spec"])["properties"]["spec"]

    assert [name for name, field in spec["properties"].items() if "description" not in field] == []
