"""Our models against Argo's CRDs."""

import pytest
import yaml

from tests.support.components import ROOT, upstream_crds
from tests.support.fields import fields_of
from trimtab.api.crds import crd_of
from trimtab.api.rollouts.kinds import ROLLOUT_KINDS

kinds = pytest.mark.parametrize("kind", ROLLOUT_KINDS, ids=lambda kind: kind.resource.kind)


def root(crd):
    return crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]


@kinds
def test_each_of_upstreams_fields_is_modelled_or_lies_in_one_that_is_opaque(kind):
    name = "".join(f"-{c.lower()}" if c.isupper() else c for c in kind.resource.kind)[1:]
    text = (upstream_crds() / "argo-rollouts" / f"{name}-crd.yaml").read_text()
    theirs, ours = yaml.load(text, yaml.CSafeLoader), crd_of(kind)
    modelled = fields_of(root(ours)["properties"]["spec"])
    opaque = tuple(
        f"{path}."
        for path, (field, _) in modelled.items()
        if "properties" not in field.get("items", field)
    )

    for path, (field, is_required) in fields_of(root(theirs)["properties"]["spec"]).items():
        if not path.startswith(opaque):
            assert path in modelled
            assert modelled[path][0].get("type") in (field.get("type"), None), path
            assert is_required or not modelled[path][1], path
    assert ours["spec"]["names"] == theirs["spec"]["names"]
    assert ours["spec"]["scope"] == theirs["spec"]["scope"]
    assert (
        ours["spec"]["versions"][0]["subresources"] == theirs["spec"]["versions"][0]["subresources"]
    )


@kinds
def test_each_modelled_field_is_read_or_refused(kind):
    folders = (ROOT / "src/trimtab" / each / "rollouts" for each in ("api", "controllers"))
    source = "".join(file.read_text() for each in folders for file in each.rglob("*.py"))
    source = source.lower().replace("_", "")
    fields = fields_of(root(crd_of(kind))["properties"]["spec"])
    names = {
        path.rpartition(".")[2].lower()
        for path, (field, _) in fields.items()
        if field.get("description") != "Not supported." and ".plugins." not in path
    }

    # Once is its declaration. The time to live is read by a computed name.
    assert {name for name in names if source.count(name) < 2} <= {
        "secondsaftersuccess",
        "secondsafterfailure",
    }


@kinds
def test_no_crd_of_ours_loses_a_field_of_argos_or_goes_with_flux(kind):
    crd = crd_of(kind)
    objects = [field.get("items", field) for field, _ in fields_of(root(crd)).values()]

    assert all(
        each["x-kubernetes-preserve-unknown-fields"] for each in objects if "properties" in each
    )
    assert "app.kubernetes.io/part-of" not in crd["metadata"]["labels"]
    assert crd["metadata"]["annotations"]["kustomize.toolkit.fluxcd.io/ssa"] == "IfNotPresent"
    assert all(
        "description" in each for each in root(crd)["properties"]["spec"]["properties"].values()
    )
