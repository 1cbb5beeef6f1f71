import msgspec
import pytest

from tests.support.rendering import (
    DEPLOYMENT,
    REQUIRED,
    config_map,
    failure,
    objects,
    rendered,
    tree_of,
)
from trimtab.api.kustomizations import KustomizationSpec
from trimtab.formats import yaml
from trimtab.render.kustomize.build import build
from trimtab.render.kustomize.plan import plan

ON = {"postBuild": {}}
OPT_OUT = "{kustomize.toolkit.fluxcd.io/substitute: disabled}"


def files(data, metadata=""):
    return {"a.yaml": config_map("a", data, metadata)}


@pytest.mark.parametrize(
    ("spec", "variables", "metadata", "expected"),
    [
        ({}, {"v": "x"}, "", "${v:=d} $$"),
        (ON, {}, "", "${v:=d} $$"),
        ({"postBuild": {"substituteStrategy": "Always"}}, {}, "", "d $"),
        (ON, {"v": "x\ny\n"}, "", "xy $"),
        ({"postBuild": {"substitute": {"v": "inline"}}}, {"v": "x"}, "", "inline $"),
        (ON, {"v": "x"}, f"labels: {OPT_OUT}", "${v:=d} $$"),
        (ON, {"v": "x"}, f"annotations: {OPT_OUT}", "${v:=d} $$"),
    ],
)
async def test_when_and_with_what(spec, variables, metadata, expected):
    built = await objects(files("a: ${v:=d} $$", metadata), spec, variables=variables)
    assert built["a"]["data"] == {"a": expected}


async def test_the_suggested_quoting_works():
    problem = await failure(files('id: "${id}"'), ON, variables={"id": "0123"})
    assert (problem.code, problem.location) == ("variable-not-string", "a.yaml:6")
    assert "${id} makes data.id in ConfigMap/a a number" in problem.message
    quoted = problem.fix.partition("write ")[2]
    built = await objects(files(f"id: {quoted}"), ON, variables={"id": "0123"})
    assert built["a"]["data"] == {"id": "0123"}


@pytest.mark.parametrize(
    ("data", "code", "line", "text"),
    [
        ("x: $${hots}\n  z: ${hots}", "variable-undefined", 7, "did you mean host?"),
        ("j: |\n    {\n    ${DS_PROMETHEUS}", "variable-undefined", 8, "$${...}"),
        ("x: ${a-b}", "substitution-invalid", 6, "${a-b} in ConfigMap/a, at data.x: hyphens"),
        ("x: ${__field.name}", "substitution-invalid", 6, "missing closing brace"),
        ("x: ${star}", "substitution-breaks-yaml", 6, "${star} breaks data.x"),
    ],
)
async def test_failures(data, code, line, text):
    problem = await failure(files(data), ON, variables={"host": "h", "star": "*hunter2"})
    assert (problem.code, problem.object, problem.location) == (
        code,
        "ConfigMap/a",
        f"a.yaml:{line}",
    )
    assert text in str(problem)
    assert "hunter2" not in str(problem)


async def test_a_variable_from_a_patch_is_found_there():
    repository = {
        "kustomization.yaml": "resources: [a.yaml]\npatches: [{path: p.yaml, target: {name: web}}]",
        "a.yaml": DEPLOYMENT,
        "p.yaml": "- op: add\n  path: /spec/replicas\n  value: ${count}",
    }
    problem = await failure(repository, ON, variables={"other": ""})
    assert problem.message.startswith('variable not set (strict mode): "count", in Deployment/')
    assert problem.location == "p.yaml:3"
    assert (await objects(repository, ON, variables={"count": "2"}))["web"]["spec"]["replicas"] == 2


async def test_an_unused_invalid_name_fails():
    origins = {"db-host": "ConfigMap/ns/settings"}
    problem = await failure(files("a: b"), ON, variables={"db-host": "x"}, variable_origins=origins)
    assert problem.code == "variable-name-invalid"
    assert "ConfigMap/ns/settings" in problem.message
    assert "db_host" in problem.fix


async def test_metadata_that_a_variable_spoils():
    variables = {"n": "1", "a": "a"}
    nameless = await rendered({"a.yaml": config_map("${n}")}, ON, variables=variables)
    assert (nameless.objects(), nameless.warnings[0].code) == ([], "object-dropped")
    twice = files("a: b") | {"b.yaml": config_map("${a}")}
    assert (await failure(twice, ON, variables=variables)).code == "object-duplicate"
    annotated = files("a: b", "annotations: {port: '${n}'}")
    assert (await failure(annotated, ON, variables=variables)).location == "a.yaml:4"


async def test_a_secret_variable_reaches_neither_digest_nor_repr():
    first, second = [
        await rendered(
            files("a: ${pw^^}"), ON, variables={"pw": value}, secret_variables=frozenset({"pw"})
        )
        for value in ("hunter2", "hunter3")
    ]
    assert first.digest == second.digest
    assert first.secrets == {"hunter2", "HUNTER2"}
    assert "hunter2" not in repr(first).lower()


async def test_a_decrypted_object_is_written_again_as_kustomize_would():
    words = "words enough to be folded, " * 5
    texts = [
        words,
        f"@{words}",
        f"\t{words}",
        "😀",
        "é",
        "a\n\n",
        "a \nb",
        "1:30",
        "2024-01-02",
        "y",
    ]
    obj = {"apiVersion": "v1", "items": texts, "kind": "Widget", "metadata": {"name": "w"}}
    await rendered({})
    tree = tree_of({"w.yaml": obj})
    planned = plan(msgspec.convert(REQUIRED, KustomizationSpec), tree, allow_remote_bases=False)
    assert (await build(planned, tree, {}, 60)).stdout.decode() == yaml.dump_as_go(obj)
