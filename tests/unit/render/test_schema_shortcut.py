"""A build with the trimmed schema against the plain binary: the same bytes, or the same error."""

import asyncio
import functools
import json
import os
import posixpath
from unittest import mock

import msgspec
import pytest
from hypothesis import event, given, settings
from hypothesis import strategies as st

from tests.support.programs import program
from tests.support.rendering import DEPLOYMENT, REQUIRED, component, tree_of
from tests.support.repositories import ENTRIES, clone_of
from trimtab.api.kustomizations import KustomizationSpec
from trimtab.problem import ProblemError
from trimtab.render.kustomize import built_in, shortcut
from trimtab.render.kustomize.build import build
from trimtab.render.kustomize.fields import FILE_NAMES
from trimtab.render.kustomize.plan import plan
from trimtab.tools import process

EXAMPLES = int(os.environ.get("SHORTCUT_EXAMPLES", "8"))

TAKEN, REDONE, AVOIDED = ["trimmed"], ["trimmed", "plain"], ["plain"]


def plan_of(tree, spec):
    spec = msgspec.convert(REQUIRED | spec, KustomizationSpec)
    return plan(spec, tree, allow_remote_bases=False)


async def compared(planned, tree):
    """The outcome, on which both must agree, and the builds that ran for it."""
    runs, run = [], process.run

    async def noting(argv, **options):
        if argv[1] == "build":
            runs.append("trimmed" if any(options["cwd"].glob("schema/*.json")) else "plain")
        return await run(argv, **options)

    with mock.patch.object(process, "run", noting):
        ours = await build(planned, tree, {}, 120)
    if "trimmed" in runs:
        with mock.patch.object(shortcut, "find", return_value=None):
            plain = await build(planned, tree, {}, 120)
        assert (ours.returncode, ours.stdout) == (plain.returncode, plain.stdout)
        # A panic prints addresses.
        assert ours.stderr.partition("goroutine")[0] == plain.stderr.partition("goroutine")[0]
    return ours, runs


async def compared_files(files):
    tree = tree_of(files)
    return await compared(plan_of(tree, {}), tree)


@functools.cache
def definitions():
    return built_in.definitions(program("kustomize"))


@functools.cache
def built_in_kinds():
    return [
        ({"apiVersion": f"{kind['group']}/{kind['version']}".lstrip("/"), "kind": kind["kind"]}, s)
        for s in definitions().values()
        for kind in s.get(built_in.KINDS, ())
        if not kind["kind"].endswith("List")
    ]


def resolved(schema):
    return definitions()[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema


def keys_of(schema):
    key, keys = (schema.get(name) for name in built_in.KEYS)
    return keys or ([key] if key else [])


def every_list(schema, names, depth=0):
    """A value that has each list of the schema, with items of these names. None if it has none."""
    schema = resolved(schema)
    if "items" in schema:
        if "properties" not in resolved(schema["items"]):
            return list(names)
        inner = every_list(schema["items"], names, depth + 1) if keys_of(schema) else None
        keys = keys_of(schema) or ["name"]
        first, second = (dict.fromkeys(keys, name) for name in names)
        return [(inner or {}) | first | {"from": names[1]}, second]
    fields = schema.get("properties", {}) if depth < 12 else {}
    values = {name: every_list(each, names, depth + 1) for name, each in fields.items()}
    return {name: value for name, value in values.items() if value} or None


def stream(documents):
    return "\n---\n".join(map(json.dumps, documents))


async def test_every_list_of_every_kind_merges_and_every_kind_is_scoped_as_in_the_plain_build():
    def objects(names):
        for index, (head, schema) in enumerate(built_in_kinds()):
            body = every_list(schema, names) or {}
            yield body | head | {"metadata": body.get("metadata", {}) | {"name": f"o{index}"}}

    # A second Namespace would be renamed to the same name.
    late = [head for head, _ in built_in_kinds() if head["kind"] != "Namespace"]
    files = {
        "base/all.yaml": stream(objects("ab")),
        "base/patch.yaml": stream(objects("ac")),
        "base/kustomization.yaml": {"resources": ["all.yaml"], "patches": [{"path": "patch.yaml"}]},
        # Read after the merge, when the plain build has its schema loaded.
        "late.yaml": stream(head | {"metadata": {"name": "late"}} for head in late),
        "kustomization.yaml": {"resources": ["base", "late.yaml"], "namespace": "shop"},
    }
    built, runs = await compared_files(files)
    assert (built.stderr, runs) == ("", TAKEN)
    assert built.stdout.count(b"name: late\n") > 100


def pod(container):
    return {"apiVersion": "v1", "kind": "Pod", "spec": {"containers": [{"name": container}]}}


SCALARS = ["a", "b", "80", 80, 1.5, True, "yes", "0755", "1e3", "", None]
CUSTOM = [
    {"apiVersion": "helm.toolkit.fluxcd.io/v2", "kind": "HelmRelease"},
    {"apiVersion": "example.com/v1", "kind": "Deployment"},
    {"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler"},
    {"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization"},
]


def pair(random, schema, depth=0):
    """A value and a patch for it, which mostly fit the schema."""
    schema, chance = resolved(schema), random.random()
    if depth > 9:
        return "a", "b"
    if depth > 1 and chance < 0.03:
        return pod("a"), pod("b")
    if "items" in schema:
        return pair_of_lists(random, schema, depth)
    fields = schema.get("properties", {})
    if "additionalProperties" in schema:
        fields = {"any": schema["additionalProperties"]}
    if not fields:
        return random.choice(SCALARS), random.choice(SCALARS)
    # These lead to most of the lists that merge.
    names = {"spec", "template", "jobTemplate", "containers", "ports"} & set(fields)
    names |= set(random.sample(sorted(fields), min(3, len(fields))))
    pairs = {name: pair(random, fields[name], depth + 1) for name in sorted(names)}
    if chance > 0.8:
        pairs["unknown"] = pod("a"), pod("b")
    old, new = ({name: each[side] for name, each in pairs.items()} for side in (0, 1))
    if depth and random.random() < 0.05:
        new["$patch"] = random.choice(["replace", "delete", "merge"])
    return old, new


def pair_of_lists(random, schema, depth):
    if "properties" not in resolved(schema["items"]):
        return random.sample("abc", 2), random.sample("abc", 2)
    old, new = [], []
    for name in "abc":
        first, *others = keys_of(schema) or ["name"]
        keys = {first: name} | {each: "TCP" for each in others if random.random() < 0.5}
        sides = pair(random, schema["items"], depth + 1)
        for items, item in zip((old, new), sides, strict=True):
            if isinstance(item, dict) and random.random() < 0.6:
                items.append(item | keys)
    return old, new


def generated_repository(random):
    common = [each for each in built_in_kinds() if each[0]["apiVersion"] in ("v1", "apps/v1")]
    objects, levels = [], {"base": [], "part": [], ".": []}
    for index in range(random.randint(1, 8)):
        head, schema = random.choice(random.choice([common, built_in_kinds()]))
        head = random.choice(CUSTOM) if random.random() < 0.3 else head
        fields = schema.get("properties", {})
        body = {name: each for name, each in fields.items() if name not in ("metadata", "items")}
        old, new = pair(random, {"properties": body | {"values": {}}})
        metadata = {"name": f"o{index}", "finalizers": ["a"]}
        objects.append(old | head | {"metadata": metadata})
        patch = new | head | {"metadata": metadata | {"finalizers": ["b"]}}
        entry = {"patch": json.dumps(patch)}
        if random.random() < 0.5:
            entry = {
                "patch": json.dumps(patch | random.choice([head, *CUSTOM, {"kind": "Pod"}])),
                "target": random.choice([{"name": f"o{index}"}, {"kind": head["kind"]}]),
                "options": {"allowKindChange": random.random() < 0.2},
            }
        random.choice(list(levels.values())).append(entry)
    extras = {
        "namespace": "shop",
        "nameSuffix": "-x",
        "commonAnnotations": {"count": "1"},
        "buildMetadata": ["originAnnotations", "transformerAnnotations"],
        "configMapGenerator": [{"name": "made", "literals": ["on=1"]}],
    }
    top = dict(random.sample(sorted(extras.items()), random.randint(0, 3)))
    top |= {"resources": ["base"], "components": ["part"], "patches": levels["."]}
    return {
        "base/all.yaml": stream(objects),
        "base/kustomization.yaml": {"resources": ["all.yaml"], "patches": levels["base"]},
        "part/kustomization.yaml": component(f"patches: {json.dumps(levels['part'])}"),
        "kustomization.yaml": top,
    }


@settings(max_examples=EXAMPLES)
@given(st.randoms(use_true_random=True))
def test_generated_patches(random):
    built, runs = asyncio.run(compared_files(generated_repository(random)))
    event("fails in both" if built.returncode else "builds")
    assert runs == (REDONE if built.returncode else TAKEN)


PATCH = DEPLOYMENT.partition("        - name: web")[0] + "        - name: added\n"
PATCHED = {"resources": ["web.yaml"], "patches": [{"path": "patch.yaml"}]}
RELEASE = CUSTOM[0] | {"metadata": {"name": "web"}}
AS_POD_SPEC = '# {"$ref": "#/definitions/io.k8s.api.core.v1.PodSpec"}'
MAKES_KIND = {
    "sourceValue": "oyment",
    "targets": [
        {
            "select": {"name": "web"},
            "fieldPaths": ["kind"],
            "options": {"delimiter": "l", "index": 1},
        }
    ],
}
MADE_KIND = {
    "base/web.yaml": DEPLOYMENT.replace("Deployment", "Deplete"),
    "base/kustomization.yaml": {"resources": ["web.yaml"], "replacements": [MAKES_KIND]},
    "patch.yaml": PATCH.replace("Deployment", "Any"),
}
ONTO_BASE = {"resources": ["base"], "patches": [{"path": "patch.yaml", "target": {"name": "web"}}]}
WIDGET_PATCH = PATCH.replace("Deployment", "Widget").replace(
    "    spec:", f"    #\t{AS_POD_SPEC[2:]}\n    spec:"
)


def both(old, new):
    return {"web.yaml": DEPLOYMENT.replace(old, new), "patch.yaml": PATCH.replace(old, new)}


def top(**fields):
    return {"kustomization.yaml": PATCHED | fields}


CASES = {
    "a built-in kind": ({}, TAKEN),
    "the older field": (top(patches=[], patchesStrategicMerge=["patch.yaml"]), TAKEN),
    "a transformer": (
        top(patches=[], transformers=["plugin.yaml"])
        | {
            "plugin.yaml": "apiVersion: builtin\nkind: PatchTransformer\nmetadata: {name: p}\n"
            "path: patch.yaml"
        },
        TAKEN,
    ),
    "an object within a custom resource": (
        {
            "web.yaml": RELEASE | {"spec": {"values": pod("proxy")}},
            "patch.yaml": RELEASE | {"spec": {"values": pod("added")}},
        },
        TAKEN,
    ),
    "a kind with an escape, which is then changed": (
        both("Deployment", '"De\\x70loyment"')
        | top(replacements=[MAKES_KIND | {"sourceValue": "ete"}]),
        TAKEN,
    ),
    "a kind that a replacement makes": (MADE_KIND | top(**ONTO_BASE), TAKEN),
    "a kind that is made and unmade": (
        MADE_KIND | top(**ONTO_BASE, replacements=[MAKES_KIND | {"sourceValue": "ete"}]),
        TAKEN,
    ),
    "a comment for image automation": (both("web:1", 'web:1 # {"$imagepolicy": "a:b"}'), TAKEN),
    "a comment that names a definition": (
        {
            name: text.replace("Deployment", "Widget").replace(
                "    spec:", f"    {AS_POD_SPEC}\n    spec:"
            )
            for name, text in both("", "").items()
        },
        AVOIDED,
    ),
    "such a comment with a tab, in an inline patch": (
        both("Deployment", "Widget") | top(patches=[{"patch": WIDGET_PATCH}]),
        AVOIDED,
    ),
    "the top file as a value": (
        top(secretGenerator=[{"name": "own", "files": ["kustomization.yaml"]}]),
        AVOIDED,
    ),
    "a chosen version of the schema": (top(openapi={"version": "v1.21.2"}), AVOIDED),
}


@pytest.mark.parametrize(("files", "expected"), CASES.values(), ids=CASES)
async def test_lists_merge_wherever_they_would(files, expected):
    built, runs = await compared_files(both("", "") | top() | files)
    assert runs == expected
    assert b"name: proxy" in built.stdout
    assert b"name: added" in built.stdout


async def test_an_error_is_that_of_the_plain_build():
    built, runs = await compared_files(both("", "") | top() | {"web.yaml": RELEASE})
    assert runs == REDONE
    assert "no resource matches strategic merge patch" in built.stderr


async def test_a_json_patch_needs_no_schema():
    patch = {"patch": "# Why\n- {op: add, path: /spec/paused, value: true}", "target": {}}
    built, runs = await compared_files(both("", "") | top(patches=[patch]))
    assert (b"paused: true" in built.stdout, runs) == (True, AVOIDED)


@pytest.mark.parametrize("version", ["echo v9.0.0", ":"], ids=["another version", "a wrapper"])
async def test_an_unknown_binary_runs_plainly(version, tmp_path):
    wrapper = tmp_path / "kustomize"
    wrapper.write_text(f'#!/bin/sh\n{version}\nexec "{program("kustomize")}" "$@"\n')
    wrapper.chmod(0o755)
    planned = plan_of(tree_of(both("", "") | top()), {})
    assert await shortcut.find(program("kustomize"), planned, planned.contents)
    assert await shortcut.find(wrapper, planned, planned.contents) is None


# Few directories merge anything by themselves. This gives each of them something to merge.
ONTO_EVERYTHING = {
    "patch": "kind: Any\nmetadata: {name: any, finalizers: [example.com/a]}\n"
    "spec: {ports: [{port: 1}], template: {spec: {containers: [{name: added}]}}}",
    "target": {"name": ".*"},
}


@pytest.mark.parametrize("name", sorted({name for name, _ in ENTRIES}))
async def test_public_repositories(name):
    root = clone_of(name)
    found = (each for each in root.rglob("*") if each.is_file() and ".git" not in each.parts)
    tree = tree_of({str(each.relative_to(root)): each.read_bytes() for each in found})
    folders = sorted({d for d, file in map(posixpath.split, tree.digests) if file in FILE_NAMES})
    # One repository leaves every kustomization file for Flux to generate.
    folders = folders or sorted({posixpath.dirname(e) for e in tree.digests if e.endswith(".yaml")})
    taken = 0
    for folder in folders[:: max(1, len(folders) * 3 // EXAMPLES)]:
        for patches in ([], [ONTO_EVERYTHING]):
            try:
                planned = plan_of(tree, {"path": folder, "patches": patches})
            except ProblemError:
                continue
            taken += (await compared(planned, tree))[1] == TAKEN
    assert taken
