"""What a Kustomization builds, and how the build is run."""

import asyncio
import os

import pytest

from tests.support.rendering import (
    DEPLOYMENT,
    component,
    config_map,
    failure,
    objects,
    rendered,
    tree_of,
)
from trimtab.api.meta import Ref
from trimtab.render.kustomization import locate
from trimtab.render.kustomize import scratch
from trimtab.tools import process


def containers(deployment):
    return deployment["spec"]["template"]["spec"]["containers"]


async def test_without_a_kustomization_file_the_directory_is_scanned():
    files = {
        "app/a.yaml": config_map("a"),
        "app/deep/b.yml": config_map("b"),
        "app/c.json": config_map("c"),
        "app/own/kustomization.yaml": "resources: [d.yaml]",
        "app/own/d.yaml": config_map("d"),
        "app/own/unlisted.yaml": "not: a manifest",
        "other/e.yaml": config_map("e"),
    }
    assert set(await objects(files, {"path": "./app/"})) == {"a", "b", "d"}


@pytest.mark.parametrize("files", [{"README": ""}, {"kustomization.yaml": ""}, {"a.yaml": "# no"}])
async def test_nothing_is_a_valid_build(files):
    assert await objects(files) == {}


@pytest.mark.parametrize(
    ("path", "warned"), [("/app", False), ("x/../app", False), ("../app", True)]
)
async def test_the_path_is_held_at_the_root(path, warned):
    result = await rendered({"app/a.yaml": config_map("a")}, {"path": path})
    assert len(result.objects()) == 1
    assert [each.code for each in result.warnings] == ["path-above-root"] * warned


async def test_the_spec_goes_onto_the_top_file():
    files = {
        "app/kustomization.yaml": {
            "namePrefix": "old-",
            "resources": ["../web.yaml"],
            "images": [{"name": "web", "newName": "mirror/web", "digest": "sha256:0"}],
        },
        "web.yaml": DEPLOYMENT,
        "extra/kustomization.yaml": component("commonAnnotations: {extra: here}"),
    }
    spec = {
        "path": "app",
        "namePrefix": "new-",
        "targetNamespace": "live",
        "images": [{"name": "web", "newTag": "2"}],
        "components": ["../extra", "../absent"],
        "ignoreMissingComponents": True,
        "commonMetadata": {"labels": {"team": "a"}},
        "patches": [
            {"target": {"name": "web"}, "patch": "- {op: add, path: /spec/replicas, value: 3}"}
        ],
        "patchesJson6902": [
            {
                "target": {"kind": "Deployment", "name": "web"},
                "patch": [{"op": "add", "path": "/spec/paused", "value": False}],
            }
        ],
        "patchesStrategicMerge": [
            {
                "apiVersion": "apps/v1",
                "kind": "Deployment",
                "metadata": {"name": "web", "namespace": "shop"},
                "spec": {"minReadySeconds": 5},
            }
        ],
    }
    web = (await objects(files, spec))["new-web"]
    assert web["metadata"] == {
        "name": "new-web",
        "namespace": "live",
        "labels": {"team": "a"},
        "annotations": {"extra": "here"},
    }
    assert containers(web)[0]["image"] == "mirror/web:2"
    assert [web["spec"][name] for name in ("replicas", "paused", "minReadySeconds")] == [
        3,
        False,
        5,
    ]


async def test_sloppy_input_is_forgiven_with_warnings():
    top = "Resources: [web.yaml, c.yaml]\nnamespce: x\nimages: []\n"
    top += "images:\n- {name: web, newTag: 1.10}\n---\nkind: Namespace"
    labelled = config_map("c", metadata="labels: {app: web, version: 2}")
    result = await rendered({"kustomization.yaml": top, "web.yaml": DEPLOYMENT, "c.yaml": labelled})
    web, labelled = result.objects()
    assert containers(web)[0]["image"] == "web:1.1"
    assert "labels" not in labelled["metadata"]
    assert {(each.code, each.location, each.severity) for each in result.warnings} == {
        ("kustomization-field-unknown", "kustomization.yaml:2", "warning"),
        ("kustomization-key-repeated", "kustomization.yaml:4", "warning"),
        ("kustomization-value-unquoted", "kustomization.yaml:5", "warning"),
        ("kustomization-document-ignored", "kustomization.yaml:7", "warning"),
        ("metadata-dropped", "c.yaml:4", "warning"),
    }


EVERY_REFERENCE = {
    "app/kustomization.yaml": {
        "bases": ["../base"],
        "components": ["../part"],
        "configurations": ["config.yaml"],
        "crds": ["crd.json"],
        "configMapGenerator": [
            {"name": "made", "files": ["key=../data.bin"], "envs": ["a.env"], "env": "b.env"}
        ],
        "patches": [{"path": "json.yaml", "target": {"name": "one"}}],
        "replacements": [{"path": "replace.yaml"}],
        "transformers": ["../plugins/patch.yaml"],
        "generators": [
            "apiVersion: builtin\nkind: ConfigMapGenerator\nmetadata: {name: g}\nenvs: [c.env]"
        ],
    },
    "app/config.yaml": "namePrefix: []\n",
    "app/crd.json": "{}",
    "app/a.env": "A=1\n",
    "app/b.env": "B=2\n",
    "app/c.env": "C=3\n",
    "app/json.yaml": "- {op: add, path: /data/json, value: patched}\n",
    "app/plugin.yaml": "- {op: add, path: /data/plugin, value: patched}\n",
    "app/replace.yaml": "source: {name: two}\n"
    "targets: [{select: {name: one}, fieldPaths: [data.a]}]\n",
    "plugins/patch.yaml": "apiVersion: builtin\nkind: PatchTransformer\nmetadata: {name: p}\n"
    "path: plugin.yaml\ntarget: {name: one}\n",
    "base/kustomization.yml": "resources:\n- both.yaml\n",
    "base/both.yaml": config_map("one") + "---\n" + config_map("two", "a: |\n    é\n    b"),
    "part/Kustomization": component("commonAnnotations: {part: here}\n"),
    "data.bin": b"\xff\xfe\x00",
}


async def test_every_kind_of_reference_is_planned():
    result = await rendered(EVERY_REFERENCE, {"path": "app"})
    one, _, made, generated = result.objects()
    assert one["data"] == {"a": "two", "json": "patched", "plugin": "patched"}
    assert (made["data"], made["binaryData"]) == ({"A": "1", "B": "2"}, {"key": "//4A"})
    assert generated["data"] == {"C": "3"}
    assert await rendered(EVERY_REFERENCE, {"path": "app"}, result) is result


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
async def test_files_give_the_same_objects_however_they_were_saved(encoding, newline):
    saved = {
        path: text.replace("\n", newline).encode(encoding) if isinstance(text, str) else text
        for path, text in EVERY_REFERENCE.items()
    }
    assert await objects(saved, {"path": "app"}) == await objects(EVERY_REFERENCE, {"path": "app"})


WIDGET = "apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: w}\nspec: {parts: [%s]}"
WIDGET_SCHEMA = """
definitions:
  v1.Widget:
    x-kubernetes-group-version-kind: [{group: example.com, version: v1, kind: Widget}]
    properties:
      spec:
        properties:
          parts: {type: array, items: {}, x-kubernetes-patch-strategy: merge,
                  x-kubernetes-patch-merge-key: name}
"""
PATCHES = [
    {"patch": WIDGET % "{name: b}"},
    {"patch": DEPLOYMENT.replace("web:1", "web:2").partition("        - name: proxy")[0]},
]


@pytest.mark.parametrize("patches", [PATCHES[:1], PATCHES], ids=["custom only", "both"])
async def test_lists_merge_only_in_built_in_kinds(patches):
    files = {"web.yaml": DEPLOYMENT, "w.yaml": WIDGET % "{name: a}"}
    built = await objects(files, {"patches": patches})
    assert built["w"]["spec"]["parts"] == [{"name": "b"}]
    assert len(containers(built["web"])) == 2


@pytest.mark.parametrize("path", ["base", "overlay"])
async def test_a_custom_schema_adds_to_the_built_in_one(path):
    files = {
        "overlay/kustomization.yaml": "resources: [../base]",
        "base/kustomization.yaml": "resources: [web.yaml, w.yaml]\nopenapi: {path: schema.yaml}",
        "base/schema.yaml": WIDGET_SCHEMA,
        "base/web.yaml": DEPLOYMENT,
        "base/w.yaml": WIDGET % "{name: a}",
    }
    built = await objects(files, {"path": path, "patches": PATCHES})
    assert set(built) == {"w", "web"}
    assert len(built["w"]["spec"]["parts"]) == len(containers(built["web"])) == 2


async def test_locate_sees_through_affixes_namespaces_and_variables():
    files = {
        "kustomization.yaml": "resources: [all.yaml]\nconfigMapGenerator:\n- name: made",
        "all.yaml": "---\n".join(map(config_map, ["web", "web-extra", "db-${env}"])),
    }
    spec = {"namePrefix": "p-", "targetNamespace": "n", "postBuild": {"substitute": {"env": "x"}}}
    result = await rendered(files, spec)
    assert [locate(result, tree_of(files), Ref.of(each)) for each in result.objects()] == [
        ("all.yaml", 1),
        ("all.yaml", 8),
        ("all.yaml", 15),
        ("kustomization.yaml", 3),
    ]
    assert locate(result, tree_of(files), Ref("", "Secret", "n", "web")) is None


class Builds:
    """Watches the real builds."""

    def __init__(self, monkeypatch):
        self.folders, self.files, self.running, self.most = [], set(), 0, 0
        self.started, self._run = asyncio.Event(), process.run
        monkeypatch.setattr(process, "run", self.run)

    async def run(self, argv, *, cwd, **options):
        self.folders.append(cwd)
        self.files |= {each.name for each in cwd.rglob("*") if each.is_file()}
        self.running += 1
        self.most = max(self.most, self.running)
        self.started.set()
        try:
            return await self._run(argv, cwd=cwd, **options)
        finally:
            self.running -= 1


async def test_builds_take_turns_in_a_copy_of_only_their_files(monkeypatch):
    builds = Builds(monkeypatch)
    files = {"app/a.yaml": config_map("a"), "app/README": "", "other/b.yaml": ""}
    await asyncio.gather(*(rendered(files, {"path": "app"}) for _ in range(12)))
    assert builds.files == {"a.yaml", "kustomization.yaml"}
    assert 1 <= builds.most <= os.cpu_count()


@pytest.mark.parametrize("count", [1, 50])
async def test_the_copy_is_removed_however_the_build_ends(monkeypatch, count):
    builds = Builds(monkeypatch)
    files = {f"{n}.yaml": config_map(f"c{n}") for n in range(count)}
    await rendered(files)
    await failure(files | {"bad.yaml": "a: b"})
    builds.started.clear()
    task = asyncio.create_task(rendered(files))
    await builds.started.wait()
    task.cancel()
    await asyncio.wait([task])
    assert [folder.exists() for folder in builds.folders] == [False] * 3


def test_only_abandoned_copies_are_swept(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    live = scratch.Scratch(in_memory=False)
    (abandoned := tmp_path / "trimtab-build-killed").mkdir()
    for folder in (live.path, abandoned):
        os.utime(folder, (0, 0))
    scratch.sweep(tmp_path)
    assert list(tmp_path.iterdir()) == [live.path]
    live.remove()


async def test_of_one_object_in_two_versions_the_last_counts():
    scaler = {"kind": "HorizontalPodAutoscaler", "metadata": {"name": "web"}}
    first, last = (scaler | {"apiVersion": f"autoscaling/{each}"} for each in ("v2", "v1"))
    result = await rendered({"a.yaml": first, "b.yaml": last})
    assert result.objects() == [last]
    assert [each.code for each in result.warnings] == ["object-duplicate"]


@pytest.mark.parametrize(
    "entries",
    [
        "transformers:\n- # old.yaml",
        "generators:\n- # old.yaml",
        "validators:\n- # old.yaml",
        "patchesStrategicMerge:\n- # old.yaml\n- a.yaml",
    ],
)
async def test_an_entry_that_is_commented_out_after_its_dash_is_skipped(entries):
    files = {"kustomization.yaml": f"resources: [a.yaml]\n{entries}", "a.yaml": config_map("a")}
    result = await rendered(files)
    assert [each["data"] for each in result.objects()] == [{"a": "b"}]
    assert [each.location for each in result.warnings] == ["kustomization.yaml:3"]
