"""Versions that are removed, too new or misspelt, in Flux and in Kubernetes."""

import json

import pytest

from tests.support.previews import kustomization
from tests.support.schemas import checked, gadget_crd
from trimtab.api.crds import crd_of
from trimtab.api.kustomizations import KUSTOMIZATION_KIND
from trimtab.preview.schemas.kubernetes import kubernetes, minor_of, minors, minors_serving

ABOUT_VERSIONS = ("api-version-", "kind-unknown")
FLUX = "toolkit.fluxcd.io"


def bare(type_):
    api_version, kind = type_.split()
    return f"apiVersion: {api_version}\nkind: {kind}\nmetadata: {{name: a, namespace: a}}\n"


def unit(version, spec=""):
    text = kustomization("empty", spec=spec).replace(f"{FLUX}/v1", f"{FLUX}/{version}")
    return {"app/a.yaml": text, "empty/kustomization.yaml": "resources: []"}


def flux_crd(*versions):
    crd = crd_of(KUSTOMIZATION_KIND)
    crd["spec"]["versions"] = [each for each in crd["spec"]["versions"] if each["name"] in versions]
    return {"cluster/gotk-components.yaml": json.dumps(crd)}


async def test_a_version_that_flux_removed_names_its_successor_and_what_must_change(tmp_path):
    files = unit("v1beta2", "patchesStrategicMerge: []")

    (problem,) = await checked(tmp_path, "", files=files)

    assert problem.severity == "warning"
    assert str(problem) == (
        f"Flux 2.8 removed kustomize.{FLUX}/v1beta2; only Trimtab and older releases serve it"
        f" (at app/a.yaml:2). Fix: write apiVersion kustomize.{FLUX}/v1,"
        " and move spec.patchesStrategicMerge to patches [api-version-removed]"
    )


@pytest.mark.parametrize(
    ("served", "severity"), [(("v1",), "error"), (("v1", "v1beta2"), "warning")]
)
async def test_the_repositorys_own_flux_decides_whether_it_fails(tmp_path, served, severity):
    (problem,) = await checked(tmp_path, "", files=unit("v1beta2") | flux_crd(*served))

    assert (problem.code, problem.severity) == ("api-version-removed", severity)


async def test_a_beta_field_in_the_stable_version_is_told(tmp_path):
    (problem,) = await checked(tmp_path, "", files=unit("v1", "patchesJson6902: []"))

    assert (problem.code, problem.line, problem.fix) == ("field-retired", 12, "move it to patches")


TOLD = {
    f"notification.{FLUX}/v1beta1 Alert": ("warning", "Flux 2.7", f"{FLUX}/v1beta3"),
    f"image.{FLUX}/v1beta2 ImagePolicy": ("warning", "Flux 2.9", f"{FLUX}/v1"),
    f"source.{FLUX}/v2 Bucket": ("error", "no such version", f"mean source.{FLUX}/v1?"),
    f"source.{FLUX}/v1 HelmRelease": ("error", "another group", f"mean helm.{FLUX}/v2?"),
    f"source.{FLUX}/v1 GitRepositry": ("error", "no kind", "mean GitRepository?"),
    "source.toolkit.fluxcd.com/v1 Bucket": ("warning", "no known CRD", f"mean source.{FLUX}/v1?"),
    "extensions/v1beta1 Ingress": ("error", "1.25 and later", "networking.k8s.io/v1, and give"),
    "policy/v1beta1 PodSecurityPolicy": ("error", "1.25 and later", "the kind is gone"),
    "autoscaling/v2beta2 HorizontalPodAutoscaler": ("warning", "1.26 and", "autoscaling/v2,"),
    "app/v1 Deployment": ("error", "no such API", "mean apps/v1?"),
    "apps/v1 Deploymnet": ("error", "no kind", "mean Deployment?"),
    "a.example.com/v1 Gadgets": ("warning", "no kind", "mean Gadget?"),
    "a.example.com/v2 Gadget": ("error", "serves v1", "mean a.example.com/v1?"),
    "admissionregistration.k8s.io/v1 MutatingAdmissionPolicy": ("warning", "1.36", "--kubernetes"),
}
UNTOLD = ("a.example.com/v1 Sprocket", "serving.knative.dev/v1 Service", f"helm.{FLUX}/v2 Novelty")


async def test_a_wrong_type_is_told_with_the_right_one(tmp_path):
    types = [*TOLD, *UNTOLD]
    files = {
        f"app/{n}.yaml": bare(each).replace("name: a", f"name: a{n}")
        for n, each in enumerate(types)
    }

    problems = await checked(tmp_path, json.dumps(gadget_crd("a")), files=files)

    about = (each for each in problems if each.code.startswith(ABOUT_VERSIONS))
    found = {types[int(each.file[4:-5])]: each for each in about}
    assert found.keys() == TOLD.keys()
    for type_, (severity, cause, fix) in TOLD.items():
        problem = found[type_]
        assert (problem.severity, cause in problem.message, fix in problem.fix) == (
            severity,
            True,
            True,
        ), problem
        assert problem.line == (2 if problem.code == "kind-unknown" else 1)


@pytest.mark.parametrize(
    ("version", "expected"),
    [
        ("1.25", []),
        ("1.26.4", [("api-version-removed", "error")]),
        ("1.20", [("kubernetes-version-unavailable", "unchecked")]),
    ],
)
async def test_the_chosen_version_decides(tmp_path, version, expected):
    text = bare("autoscaling/v2beta2 HorizontalPodAutoscaler")

    problems = await checked(tmp_path, text, kubernetes_version=version)

    assert [(each.code, each.severity) for each in problems] == expected


async def test_a_field_of_a_later_kubernetes_is_not_taken_for_a_misspelling(tmp_path):
    text = bare("v1 Service") + "spec: {ports: [{port: 1}], trafficDistribution: PreferClose}"

    (problem,) = await checked(tmp_path, text, kubernetes_version="1.25")

    assert problem.message == "spec.trafficDistribution is newer than Kubernetes 1.25"


def test_every_version_can_be_read_and_its_kinds_are_found_by_name():
    assert minor_of(None) in minors()
    for minor in minors():
        assert ("apps/v1", "Deployment") in kubernetes(minor).kinds
        public = (each for each in kubernetes(minor).kinds if not each[0].startswith("internal."))
        assert all(minor in minors_serving(*each) for each in public)
