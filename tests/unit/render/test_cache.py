"""A render is repeated when, and only when, something that it read has changed."""

import pytest

from tests.support.rendering import component, config_map, failure, rendered
from tests.support.sops import AgeKey

FILES = {
    "app/a.yaml": config_map("a", "a: ${used}-${optional:=x}"),
    "app/sub/kustomization.yaml": "resources: [../../shared/b.yaml]",
    "shared/b.yaml": config_map("b"),
}
SPEC = {"path": "app", "postBuild": {}, "components": ["../part"], "ignoreMissingComponents": True}
VARIABLES = {"used": "1", "unused": "1"}


async def again(files=None, spec=None, **inputs):
    first = await rendered(FILES, SPEC, variables=VARIABLES)
    changed = {path: text for path, text in (FILES | (files or {})).items() if text is not None}
    inputs = {"variables": VARIABLES} | inputs
    return first, await rendered(changed, SPEC | (spec or {}), first, **inputs)


@pytest.mark.parametrize(
    "change",
    [
        {"files": {"app/README.md": "new", "app/docs/notes.txt": "", "shared/c.yaml": "a: b"}},
        {"files": {"app/sub/unlisted.yaml": config_map("c")}},
        {"spec": {"interval": "1h", "wait": True}},
        {"variables": {"used": "1", "unused": "2", "new": "3"}},
    ],
)
async def test_hit(change):
    first, second = await again(**change)
    assert second is first


@pytest.mark.parametrize(
    "change",
    [
        {"files": {"shared/b.yaml": config_map("b", "a: c")}},
        {"files": {"app/deep/er/c.yaml": config_map("c")}},
        {"files": {"app/a.yaml": None}},
        {"files": {"app/kustomization.yml": "resources: [a.yaml]"}},
        {"files": {"part/kustomization.yaml": component("namePrefix: p-")}},
        {"spec": {"targetNamespace": "other"}},
        {"spec": {"commonMetadata": {"labels": {"a": "b"}}}},
        {"spec": {"postBuild": None}},
        {"spec": {"postBuild": {"substitute": {"used": "2"}}}},
        {"variables": {"used": "2"}},
        {"variables": {"used": "1", "optional": "y"}},
        {"variables": {}},
    ],
)
async def test_miss(change):
    first, second = await again(**change)
    assert second.objects() != first.objects()
    assert second.digest != first.digest


@pytest.mark.parametrize(
    "change",
    [
        {"keyring": AgeKey().keyring},
        {"placeholders": True},
        {"secret_variables": frozenset({"used"})},
    ],
)
async def test_keys_and_flags_count(change):
    first, second = await again(**change)
    assert second is not first


async def test_a_change_that_only_breaks_the_build_is_no_hit():
    previous = await rendered(FILES, SPEC, variables=VARIABLES)
    second_file = FILES | {"app/sub/Kustomization": ""}
    assert await failure(second_file, SPEC, previous=previous, variables=VARIABLES)
    assert await failure(FILES, SPEC, previous=previous, variables=VARIABLES | {"a-b": ""})


async def test_plugins_that_are_themselves_built_are_never_cached():
    files = {
        "kustomization.yaml": "resources: [a.yaml]\ntransformers: [plugins]",
        "a.yaml": config_map("a"),
        "plugins/kustomization.yaml": "resources: [prefix.yaml]",
        "plugins/prefix.yaml": "apiVersion: builtin\nkind: PrefixTransformer\n"
        "metadata: {name: p}\nprefix: p-\nfieldSpecs: [{path: metadata/name}]",
    }
    first = await rendered(files)
    second = await rendered(files, previous=first)
    assert second is not first
    assert second.digest == first.digest
    assert second.objects()[0]["metadata"]["name"] == "p-a"


async def test_objects_are_fresh_copies():
    result = await rendered({"a.yaml": config_map("a")})
    result.objects()[0]["data"].clear()
    assert result.objects()[0]["data"] == {"a": "b"}
