"""`validate` follows the references of managed resources, in the example with one mistake."""

import json
import shutil

import pytest

from tests.support.cluster import trimtab
from tests.support.components import ROOT
from tests.support.previews import preview_of
from trimtab.preview.validation.running import validate

EXAMPLE = ROOT / "examples/identity"


def test_the_example_has_no_problem(renderers, tmp_path):
    copy = shutil.copytree(EXAMPLE, tmp_path / "identity")

    assert json.loads(trimtab("validate", copy, "--offline", "-o", "json").stdout)["problems"] == []


@pytest.mark.parametrize(
    ("file", "old", "new", "code", "told"),
    [
        (
            "config",
            "name: keycloak, key",
            "name: keycloack, key",
            "managed-reference-missing",
            "mean",
        ),
        ("people", "[{name: clerk}]", "[{name: clrk}]", "managed-reference-missing", "mean clerk?"),
        (
            "people",
            "Labels: {for: staff}",
            "Labels: {a: b}",
            "managed-reference-missing",
            "matched",
        ),
        ("people", "key: alice}", "key: alicia}", "managed-reference-missing", "key alicia"),
        ("people", "{namespace: identity, name:", "{name:", "managed-invalid", "has no namespace"),
        ("realm", "Lifespan: 10m", "Lifespan: ten", "managed-invalid", "is not a duration"),
        ("realm", "Type: CONFIDENTIAL", "Type: PUBLIC", "managed-invalid", "cannot have it"),
        (
            "realm",
            "    clientIdRef: {name: storefront}\n",
            "",
            "managed-invalid",
            "either a client",
        ),
        ("realm", "displayName", "displaName", "unknown-field-refused", "displayName"),
        ("realm", "kind: ProtocolMapper", "kind: RoleMapper", "managed-unsupported", "RoleMapper"),
        (
            "realm",
            "kind: ProtocolMapper",
            "kind: Protocolmapper",
            "managed-unsupported",
            "mean Pro",
        ),
        ("directory", "    usersDn:", "    # usersDn:", "managed-invalid", "usersDn is missing"),
    ],
)
async def test_a_mistake_is_found_in_its_file(tmp_path, file, old, new, code, told):
    files = {str(e.relative_to(EXAMPLE)): e.read_text() for e in EXAMPLE.rglob("*.yaml")}
    path = f"shop/{file}.yaml"
    assert old in files[path]

    preview = await preview_of(tmp_path, files | {path: files[path].replace(old, new)})

    (problem,) = (await validate(preview)).problems
    assert (problem.code, problem.file) == (code, path)
    assert told in str(problem)


async def test_a_provider_cannot_come_with_its_own_resources(tmp_path):
    files = {str(e.relative_to(EXAMPLE)): e.read_text() for e in EXAMPLE.rglob("*.yaml")}
    files["shop/provider.yaml"] = files["provider/provider.yaml"]
    files["provider/provider.yaml"] = files["shop/provider.yaml"].replace("keycloak", "aws")

    problems = (await validate(await preview_of(tmp_path, files))).problems

    assert {each.code for each in problems} == {"crd-comes-later", "package-unsupported"}
