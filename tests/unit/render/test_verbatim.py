"""A build that starts no kustomize against the real one: the same bytes, or it is left to that."""

import asyncio
import functools
import json
import os
import posixpath
import re
import shutil
from pathlib import Path
from unittest import mock

import msgspec
import pytest
import yaml
from hypothesis import event, given, settings
from hypothesis import strategies as st

from tests.support.programs import program
from tests.support.rendering import DEPLOYMENT, REQUIRED, component, tree_of
from tests.support.repositories import ENTRIES, clone_of
from trimtab.api.kustomizations import KustomizationSpec
from trimtab.problem import ProblemError
from trimtab.render.kustomize import built_in, pinned, verbatim
from trimtab.render.kustomize.build import build
from trimtab.render.kustomize.plan import plan
from trimtab.tools import binaries, process

EXAMPLES = int(os.environ.get("SHORTCUT_EXAMPLES", "8"))


@functools.cache
def references():
    return built_in.name_references(program("kustomize"))


async def is_spared(tree, spec=None):
    """Whether no kustomize is needed. If so, the output is compared with the real one's."""
    spec = msgspec.convert(REQUIRED | (spec or {}), KustomizationSpec)
    planned = plan(spec, tree, allow_remote_bases=False)
    if not verbatim.may_serve(planned, planned.contents):
        return False
    if (ours := verbatim.output(planned, planned.contents, references())) is None:
        return False
    with mock.patch.object(verbatim, "may_serve", return_value=False):
        plain = await build(planned, tree, {}, 120)
    assert (plain.returncode, plain.stdout.decode()) == (0, ours.decode()), plain.stderr
    return True


def with_data(text, head="kind: Thing\nmetadata:\n  name: a\n"):
    return {"a.yaml": f"apiVersion: v1\n{head}{text}\n"}


def with_metadata(text):
    return with_data(f"  {text}")


def listing(*resources, **more):
    return {"resources": list(resources), **more}


WEB = {"web.yaml": DEPLOYMENT}
BINDING = "kind: RoleBinding\nmetadata: {name: a}\n"
SPARED = {
    "a directory of manifests": WEB | with_data("b: [1, true, {c: d}]"),
    "a list of them": WEB | {"kustomization.yaml": listing("web.yaml")},
    "a directory in the list": {
        "kustomization.yaml": listing("./sub/", "shared/web.yaml"),
        "sub/kustomization.yaml": listing("../a.yaml"),
        "shared/web.yaml": DEPLOYMENT,
        **with_data("b: c"),
    },
    "several documents": {"a.yaml": f"---\n# one\n{DEPLOYMENT}---\n{with_data('')['a.yaml']}---\n"},
    "comments": with_data("# above\nb: c # beside\nd: # why\n  # within\n  - e\n# below"),
    "a script": with_data('b: |\n  #!/bin/sh\n\n  echo "${A}"\n    x\nc: |-\n  d'),
    "quotes": with_data('b: "1"\nc: \'yes\'\nd: "${A}"\ne: ""\nf: "a\\nb"\ng: "2024-01-02"'),
    "a long line": with_data("b: " + "some words " * 20),
    "keys in Go's order": with_data("a_b: 1\naB: 1\na.b: 1\nA: 1\na~: 1\nab: 1"),
    "subjects": with_data("subjects: [{kind: Group, name: b}]", BINDING),
}
LEFT = {
    "a namespace": WEB | {"kustomization.yaml": listing("web.yaml", namespace="b")},
    "a prefix below": {
        "sub/kustomization.yaml": listing("web.yaml", namePrefix="b"),
        "sub/web.yaml": DEPLOYMENT,
    },
    "a component": WEB
    | {
        "kustomization.yaml": listing("web.yaml", components=["b"]),
        "b/kustomization.yaml": component(""),
    },
    "an object twice": WEB | {"again.yaml": DEPLOYMENT},
    "an empty file": WEB | {"empty.yaml": ""},
    "a list": with_data("items: []", "kind: ThingList\nmetadata: {name: a}\n"),
    "no name": with_data("", "kind: Thing\nmetadata: {}\n"),
    "no group before a slash": {"web.yaml": DEPLOYMENT.replace("apps/v1", "/v1")},
    "a local object": with_metadata('annotations: {config.kubernetes.io/local-config: "true"}'),
    "a number as an annotation": with_metadata("annotations: {b: 1}"),
    "a quoted number as an annotation's key": with_metadata('annotations: {"1": b}'),
    "a quoted merge key": with_data('b: {"<<": c}'),
    "no annotations": with_metadata("annotations: {}"),
    "a reference of the wrong shape": with_data("spec: b", "kind: Pod\nmetadata: {name: a}\n"),
    "a subject without a name": with_data("subjects: [{kind: Group}]", BINDING),
    "keys that differ in a number": with_data("b9: 1\nb10: 1"),
    "a key twice": with_data("b: 1\nb: 2"),
    "a number as a key": with_data("80: b"),
    "a large file": with_data("b: " + "c" * verbatim.MAX_BYTES),
    "Windows line ends": {"web.yaml": DEPLOYMENT.replace("\n", "\r\n")},
} | {
    text: with_data(f"b: {text}")
    for text in (
        *("", "null", "yes", "0755", "1.0", "1e3", "2024-01-02", "!!str 1", "&c d", "é", "[c"),
        *(">\n  c", "|+\n  c\n", "c\n  d", "# c\n  []", "{c: }", "[c:d]", '"\\t"', "c\n--- d"),
    )
}


@pytest.mark.parametrize("files", SPARED.values(), ids=SPARED)
async def test_simple_manifests_come_out_as_kustomize_prints_them(files):
    assert await is_spared(tree_of(files))


@pytest.mark.parametrize("files", LEFT.values(), ids=LEFT)
async def test_anything_else_is_left_to_kustomize(files):
    assert not await is_spared(tree_of(files))


async def test_what_the_spec_changes_is_left_to_kustomize():
    assert not await is_spared(tree_of(WEB), {"targetNamespace": "b"})


@pytest.mark.parametrize("is_pinned", [True, False], ids=["the pinned one", "another version"])
async def test_a_build_starts_only_a_binary_that_we_do_not_know(is_pinned, tmp_path):
    binary, tree = shutil.copy(program("kustomize"), tmp_path), tree_of(WEB)
    planned = plan(msgspec.convert(REQUIRED, KustomizationSpec), tree, allow_remote_bases=False)
    with (
        mock.patch.object(binaries, "ensure", return_value=Path(binary)),
        mock.patch.object(pinned, "_is_pinned", return_value=is_pinned),
        mock.patch.object(process, "run", wraps=process.run) as run,
    ):
        built = await build(planned, tree, {}, 120)
    assert run.called != is_pinned
    assert b"name: proxy" in built.stdout


PIECES = [
    *"abAZ_019 -.:/#'\"\\$*&!|>%@`,[]{}?=~<+\n",
    *("  ", "\n\n", "yes", "null", "true", "1e3", "0x1", "1_0", "1:30", "2024-01-02", "${A}"),
    *("---", "<<", "word " * 9, "x" * 60),
]
EDITS = [" # why", "\n# why", "\n      # why", "\n", "\n---", " ", "\n  ", *"-:'\"|,"]


def text_of(random):
    pieces = PIECES if random.random() < 0.5 else ["a", "b", "-", "word "]
    return "".join(random.choices(pieces, k=random.choice([1, 1, 2, 3, 5, 12])))


def value_of(random, depth=0):
    chance, count = random.random(), random.randint(0, 3)
    if depth > 2 or chance < 0.5:
        return text_of(random) if random.random() < 0.8 else random.choice([0, -7, 10**14, True])
    if chance < 0.7:
        return [value_of(random, depth + 1) for _ in range(count)]
    keys = (random.choice(["name", "namespace", "a", text_of(random)]) for _ in range(count))
    return {key: value_of(random, depth + 1) for key in keys}


def object_of(random):
    """It has a field where kustomize looks for a name, mostly in the right shape."""
    kind = random.choice(sorted(references()))
    path = random.choice(sorted(references()[kind]))
    body = random.choice(["a", {"name": "a"}, [{"name": "a", "namespace": "b"}], value_of(random)])
    for step in reversed(path):
        body = {step: random.choices([body, [body], value_of(random)], [20, 3, 1])[0]}
    metadata = {"name": random.choice(["a", "b", text_of(random)])}
    for name in random.sample(["labels", "annotations", "namespace", "more"], random.randint(0, 2)):
        fitting = "b" if name == "namespace" else {text_of(random): text_of(random)}
        metadata[name] = fitting if random.random() < 0.9 else value_of(random)
    version = random.choice(["v1", "apps/v1", "rbac.authorization.k8s.io/v1", text_of(random)])
    kind = random.choice([kind, kind, kind, "ConfigMap", "Secret", "ServiceAccount"])
    return {"apiVersion": version, "kind": kind, "metadata": metadata, "z": value_of(random)} | body


def file_of(random):
    """In any style, and then with a few slips of the hand."""

    class Dumper(yaml.SafeDumper):
        def ignore_aliases(self, data):
            return True

    def represent(dumper, text):
        style = "|" if "\n" in text else random.choice([None, None, None, "'", '"'])
        return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)

    Dumper.add_representer(str, represent)
    objects = [object_of(random) for _ in range(random.choice([1, 1, 2]))]
    if random.random() < 0.1:
        return "\n---\n".join(map(json.dumps, objects))
    flow, indent = random.choice([False, False, None, True]), random.choice([2, 4])
    text = yaml.dump_all(
        objects, Dumper=Dumper, default_flow_style=flow, indent=indent, width=9999, sort_keys=False
    )
    for _ in range(random.randint(0, 3)):
        ends = [each.start() for each in re.finditer("\n", text)]
        at = random.choice(ends) if random.random() < 0.8 else random.randrange(len(text))
        text = text[:at] + random.choices(EDITS, [8] * 4 + [1] * 9)[0] + text[at:]
    return text if random.random() < 0.9 else text.rstrip("\n")


@settings(max_examples=EXAMPLES)
@given(st.randoms(use_true_random=True))
def test_generated_manifests(random):
    async def count():
        return sum([await is_spared(tree_of({"a.yaml": file_of(random)})) for _ in range(30)])

    event("spared", spared := asyncio.run(count()))
    assert spared


@pytest.mark.parametrize("name", sorted({name for name, _ in ENTRIES}))
async def test_public_repositories(name):
    """Each manifest alone, and each directory."""
    root = clone_of(name)
    found = (each for each in root.rglob("*.y*ml") if each.is_file())
    files = {str(each.relative_to(root)): each.read_bytes() for each in found}
    tree, folders = tree_of(files), sorted(set(map(posixpath.dirname, files)))
    builds = [(tree_of({"a.yaml": files[each]}), None) for each in sorted(files)]
    builds += ((tree, {"path": folder}) for folder in folders)
    spared = 0
    for each in builds[:: max(1, len(builds) // (EXAMPLES * 10))]:
        try:
            spared += await is_spared(*each)
        except ProblemError:
            continue
    assert spared
