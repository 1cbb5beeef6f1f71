"""Each failure names its cause, the repository's own file and line, and a fix."""

import pytest

from tests.support.rendering import DEPLOYMENT, component, config_map, failure
from trimtab.tools import process

K = "kustomization.yaml"
A = config_map("a")
DOUBLING = ", ".join(f"&a{n + 1} [*a{n}, *a{n}]" for n in range(40))
PLUGIN = "apiVersion: builtin\nkind: PatchTransformer\nmetadata: {name: p}\n"


def nested(text, **files):
    files = {f"base/{name}.yaml": content for name, content in files.items()}
    return {K: "resources:\n- base", f"base/{K}": text} | files


# fmt: off
CASES = {
    "tab": ({"a.yaml": f"{A}---\nkind: x\n\tb: 1"}, "yaml-invalid", "a.yaml:9",
            "failed to decode Kubernetes YAML from a.yaml: "),
    "duplicate key": (nested("resources: [a.yaml]", a=A + "  a: c"),
                      "yaml-invalid", "base/a.yaml:7", "'a' is given twice"),
    "integer key": ({"a.yaml": config_map("a", "80: x")}, "yaml-invalid", "a.yaml:6", "quotes"),
    "template": ({"a.yaml": config_map("a", "a: {{ x }}")}, "yaml-invalid", "a.yaml:6", "{{"),
    "aliases": ({"a.yaml": f"{A}x: [&a0 x, {DOUBLING}]"},
                "yaml-too-complex", "a.yaml:7", "aliases"),
    "values file": ({"a.yaml": A, "values.yaml": "# x\nreplicas: 2"},
                    "manifest-invalid", "values.yaml:2", ".sourceignore"),
    "pasted numbers": ({"a.yaml": "1 apiVersion: v1\n2 kind: ConfigMap"},
                       "manifest-invalid", "a.yaml:1", "line number"),
    "pasted warning": ({"a.yaml": f"Warning: x is old\n---\n{A}"},
                       "manifest-invalid", "a.yaml:1", "missing Resource metadata"),
    "pasted text": ({"a.yaml": f"{A}---\nsome text"}, "manifest-invalid", "a.yaml:8", "comment"),
    "no name": ({"a.yaml": "apiVersion: v1\nkind: Pod\nmetadata:\nname: a"},
                "manifest-invalid", "a.yaml:3", "metadata.name"),
    "no version": ({"a.yaml": "kind: Pod\nmetadata: {name: a}"},
                   "manifest-invalid", "a.yaml:1", "apiVersion"),
    "missing file": (nested("resources:\n- wbe.yaml", web=A),
                     "reference-not-found", f"base/{K}:2", "did you mean web.yaml?"),
    "bare directory": ({K: "resources:\n- base", "base/a.yaml": A},
                       "kustomization-missing", f"{K}:2", "base"),
    "nested unknown": (nested("resources: []\nnamespce: x"),
                       "kustomization-field-unknown", f"base/{K}:2", "namespace?"),
    "nested number": (nested("images:\n- name: a\n  newTag: 1.0"),
                      "kustomization-value-unquoted", f"base/{K}:3", "images[0].newTag"),
    "nested empty": (nested(""), "kustomization-invalid", f"base/{K}", "empty"),
    "not a list": ({K: "\nresources: a.yaml"}, "kustomization-invalid", f"{K}:2", "a list"),
    "reserved name": ({K: "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization"},
                      "kustomization-invalid", f"{K}:1", "another name"),
    "component": (nested(component("namePrefix: a")),
                  "component-misplaced", f"{K}:2", "components"),
    "cycle": (nested("resources: [..]"), "kustomization-cycle", f"base/{K}:1", "includes it"),
    "patch namespace": (
        nested("resources: [web.yaml]\npatches: [{path: p.yaml}]", web=DEPLOYMENT,
               p=DEPLOYMENT.replace("  namespace: shop\n", "")),
        "patch-unmatched", "base/p.yaml:4", "metadata.namespace: shop"),
    "two files": ({"a.yaml": A, "b.yaml": "\n" + A},
                  "object-duplicate", "b.yaml:2", "from a.yaml:1 (by spec.path) and from b.yaml:2"),
    "two ways": (
        nested("resources: [a.yaml]", a=A) | {K: "resources:\n- base\n- base/a.yaml"},
        "object-duplicate", "base/a.yaml:1",
        f"(listed at base/{K}:1, listed at {K}:2) and from base/a.yaml:1 (listed at {K}:3)"),
    "pointer": (
        nested("resources: [a.yaml]\npatches:\n- target: {name: a}\n"
               "  patch: '- {op: remove, path: /x}'", a=A),
        "patch-invalid", f"base/{K}:4", "does not fit its target at /x"),
    "operation": (
        nested("resources: [a.yaml]\npatches: [{path: p.yaml, target: {name: a}}]", a=A,
               p="- {op: remove, path: /data}\n- {op: delete, path: /x}"),
        "patch-invalid", "base/p.yaml:2", "remove, replace"),
    "separator": (nested("resources: [a.yaml]", a=f"{A}--- {{}}\n"),
                  "build-failed", "base/a.yaml", "failed: invalid document separator"),
    "anything else": (nested("configMapGenerator: [{literals: [a=b]}]"),
                      "build-failed", f"base/{K}", "failed: a configmap must have a name"),
    "helm": (nested("helmCharts: [{name: a}]"),
             "helm-inflation-disabled", f"base/{K}:1", "HelmRelease"),
    "plugin": ({K: "generators: [g.yaml]", "g.yaml": "apiVersion: viaduct.ai/v1\nkind: ksops"},
               "plugin-disabled", "g.yaml:1", "spec.decryption"),
}
# fmt: on


@pytest.mark.parametrize(("files", "code", "location", "text"), CASES.values(), ids=CASES)
async def test_cause(files, code, location, text):
    problem = await failure(files)
    assert (problem.code, problem.location) == (code, location)
    assert text in str(problem)
    assert "accumulating" not in problem.message
    assert problem.fix


@pytest.mark.parametrize(
    ("path", "fix"),
    [
        ("./app/prod", "did you mean ./apps/production?"),
        ("apps/zzz", "./apps holds production"),
        ("apps/production/a.yaml", "./apps/production"),
    ],
)
async def test_missing_path(path, fix):
    problem = await failure({"apps/production/a.yaml": A}, {"path": path})
    assert problem.code == "path-not-found"
    assert problem.message.startswith("kustomization path not found: ")
    assert fix in problem.fix


@pytest.mark.parametrize(
    ("top", "spec"),
    [
        ({}, {"path": "../outside"}),
        ({}, {"components": ["../outside"], "ignoreMissingComponents": True}),
        ({}, {"components": ["/outside"]}),
        ({"resources": ["a/../../outside"]}, {}),
        ({"RESOURCES": ["/outside.yaml"]}, {}),
        ({"resources": ["file:///outside"]}, {}),
        ({"resources": ["git@host/../../outside"]}, {}),
        ({"patches": [{"path": "../outside"}]}, {}),
        ({"patchesStrategicMerge": ["a: b\n/../../outside"]}, {}),
        ({"secretGenerator": [{"files": ["key=/outside"]}]}, {}),
        ({"configMapGenerator": [{"env": "../outside"}]}, {}),
        ({"openapi": {"path": "../outside"}}, {}),
        ({"transformers": [PLUGIN + "Path: /outside"]}, {}),
    ],
)
async def test_a_path_out_of_the_artifact_starts_nothing(top, spec, monkeypatch):
    monkeypatch.delattr(process, "run")
    assert (await failure({K: top}, spec)).code == "path-outside-artifact"


@pytest.mark.skipif(not process.can_confine(), reason="needs Landlock")
async def test_a_path_that_the_plan_cannot_see_is_still_out_of_reach(tmp_path):
    (outside := tmp_path / "patch.yaml").write_text("- {op: add, path: /data/a, value: leaked}")
    patch = f"- {{op: add, path: /path, value: '{outside}'}}"
    files = {
        K: "resources: [a.yaml]\ntransformers: [plugins]",
        "a.yaml": A,
        f"plugins/{K}": {
            "resources": ["p.yaml"],
            "patches": [{"target": {"name": "p"}, "patch": patch}],
        },
        "plugins/p.yaml": PLUGIN + "target: {name: a}",
    }
    assert "permission denied" in (await failure(files)).message


@pytest.mark.parametrize(
    ("more", "spec", "code"),
    [
        ({}, {}, "manifest-invalid"),
        ({}, {"path": "./none"}, "path-not-found"),
        ({"kustomization.yaml": "resources: [cafe/a.yaml]"}, {}, "reference-not-found"),
    ],
)
async def test_a_name_that_is_not_utf8_gives_a_message_that_can_be_sent(more, spec, code):
    problem = await failure({"cafe\udce9/a.yaml": config_map("a")} | more, spec)
    assert problem.code == code
    assert str(problem).isprintable()


@pytest.mark.parametrize("directory", ["d/" * 1500, "d" * 300 + "/"], ids=["deep", "long"])
async def test_a_path_that_cannot_be_copied_is_blamed(directory):
    problem = await failure({f"{directory}a.yaml": config_map("a")})
    assert problem.code == "scratch-unwritable"
    assert problem.fix.startswith("shorten")
