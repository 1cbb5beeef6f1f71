"""Each field of upstream's specs, with the module that acts on it."""

from importlib import import_module

import pytest
import yaml

from tests.support.components import ROOT, upstream_crds
from tests.support.fields import fields_of
from trimtab.api.crds import crd_of
from trimtab.api.meta import OPERATOR_GROUP
from trimtab.api.served import FLUX_KINDS

# Flux Operator adds these to the CRDs of Alert and Receiver.
OPERATOR_KINDS = {"FluxInstance", "ResourceSet", "ResourceSetInputProvider"}


def table(kind):
    return import_module(f"tests.support.handled.{kind.resource.kind.lower()}")


def schemas(kind):
    resource = kind.resource
    if resource.group == OPERATOR_GROUP:
        pytest.skip("Flux Operator's CRDs are not among the test data")
    (file,) = upstream_crds().glob(f"*/{resource.group}_{resource.plural}.yaml")
    return yaml.safe_load(file.read_text())["spec"], crd_of(kind)["spec"]


def root(crd):
    return crd["versions"][0]["schema"]["openAPIV3Schema"]


kinds = pytest.mark.parametrize("kind", FLUX_KINDS, ids=lambda kind: kind.resource.kind)


@kinds
def test_every_upstream_spec_field_is_handled(kind):
    theirs, _ = schemas(kind)
    supported = {
        path
        for path in fields_of(root(theirs)["properties"]["spec"])
        if not any(f"{path}.".startswith(f"{each}.") for each in table(kind).UNSUPPORTED)
    }

    assert {path for paths in table(kind).HANDLED.values() for path in paths.split()} == supported


@kinds
def test_the_module_that_is_listed_for_a_field_reads_it(kind):
    unread = []
    for module, paths in table(kind).HANDLED.items():
        place = ROOT / "src/trimtab" / module.replace(".", "/")
        files = place.rglob("*.py") if place.is_dir() else [place.with_suffix(".py")]
        source = "".join(file.read_text() for file in files).lower().replace("_", "")
        unread += [p for p in paths.split() if p.rpartition(".")[2].lower() not in source]

    assert [path for path in unread if path not in table(kind).NEEDS_NO_CODE] == []


@kinds
def test_our_schema_has_all_of_upstreams_and_accepts_the_same_specs(kind):
    theirs, ours = schemas(kind)
    our_fields = fields_of(root(ours))

    assert ours["names"] == theirs["names"]
    columns = "additionalPrinterColumns"
    assert ours["versions"][0][columns] == theirs["versions"][0][columns]
    for path, (schema, required) in fields_of(root(theirs)).items():
        our_schema, we_require = our_fields[path]
        assert our_schema.get("type") == schema.get("type"), path
        if path.startswith("spec"):
            assert we_require == required, path
            allowed = set(our_schema.get("enum", ())) - OPERATOR_KINDS
            assert allowed == set(schema.get("enum", ())) - OPERATOR_KINDS, path
            for rule in ("default", "pattern", "minLength", "maxLength"):
                assert our_schema.get(rule) == schema.get(rule), (path, rule)


@kinds
def test_kubectl_explain_has_words_for_each_field_of_the_spec(kind):
    spec = root(crd_of(kind)["spec"])["properties"]["spec"]

    assert [name for name, field in spec["properties"].items() if "description" not in field] == []
