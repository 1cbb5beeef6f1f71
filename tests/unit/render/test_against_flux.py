"""The same repository through `flux build` and through us."""

import subprocess

import pytest

from tests.support.components import peer
from tests.support.rendering import DEPLOYMENT, REQUIRED, as_bytes, config_map, rendered
from trimtab.formats import yaml
from trimtab.problem import ProblemError

WORDS = "some words that go on for long enough to be folded by the emitter"
TEXTS = [
    *("${v}", "x${v}", "${v} y", "- ${v}", "a: ${v}", "it's ${v}", " ${v}", "1${v}", "$${v} $v"),
    *("😀 ${v}", "a\t${v}", "a\n${v}\n", "${v}\n\n", "a \n${v}", '${q:="}${v}${q:="}'),
    f"{WORDS} {WORDS} ${{v}} {WORDS}",
    f"{WORDS} ${{unset:={WORDS} {WORDS}}}",
    f"@ {WORDS} ${{unset:=it's {WORDS}}}",
    f"\t{WORDS} ${{unset:={WORDS}  {WORDS}}} ${{v}}",
]
VALUES = ["plain", "", "yes", "0755", "1e3", "2024-01-02", "[a, b]", "a # b", "'q'", "a: b", "\\n"]


def widget(name, value):
    head = {"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": name}}
    return head | {"spec": {"deep": [{"value": value}]}}


async def both(files, spec, folder):
    """Flux's objects and ours; None for a failure."""
    flux = peer("flux")
    for path, content in as_bytes(files).items():
        (folder / "repo" / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / "repo" / path).write_bytes(content)
    unit = {"apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization"}
    unit |= {"metadata": {"name": "unit", "namespace": "flux-system"}, "spec": REQUIRED | spec}
    (folder / "unit.yaml").write_text(yaml.dump_all([unit]))
    flags = ["--dry-run", "--strict-substitute", "--path=repo", "--kustomization-file=unit.yaml"]
    done = subprocess.run(
        [flux, "build", "kustomization", "unit", *flags], cwd=folder, env={}, capture_output=True
    )
    theirs = _by_name(yaml.load_all(done.stdout)) if done.returncode == 0 else None
    try:
        return theirs, _by_name((await rendered(files, spec)).objects())
    except ProblemError:
        return theirs, None


def _by_name(objects):
    for each in objects:
        labels = each["metadata"].pop("labels", {})
        each["labels"] = {k: v for k, v in labels.items() if "toolkit.fluxcd.io" not in k}
    return {each["metadata"]["name"]: each for each in objects}


@pytest.mark.parametrize("value", VALUES)
async def test_substitution(value, tmp_path):
    files = {f"{n}.yaml": widget(f"w{n}", text) for n, text in enumerate(TEXTS)}
    theirs, ours = await both(files, {"postBuild": {"substitute": {"v": value}}}, tmp_path)
    assert ours == theirs
    assert ours or value != "plain"


@pytest.mark.parametrize(
    "top",
    [
        "configMapGenerator: [{name: made, literals: [a=b]}]",
        "Resources: [web.yaml]\nx: y\nnamePrefix: 1\nimages: [{name: web, newTag: 1.10}]",
        "resources: [web.yaml, odd.yaml]\ncommonAnnotations: {a: yes, b: 0x10, c: null}",
    ],
)
async def test_the_top_file(top, tmp_path):
    odd = config_map("odd", "{a: yes, b: 2024-01-01, c: !!str 1}", "annotations: {n: 1}")
    files = {"kustomization.yaml": top, "web.yaml": DEPLOYMENT, "odd.yaml": odd}
    spec = {
        "images": [{"name": "proxy", "digest": "sha256:0"}],
        "commonMetadata": {"labels": {"a": "b"}},
    }
    theirs, ours = await both(files, spec, tmp_path)
    assert theirs
    assert ours == theirs
