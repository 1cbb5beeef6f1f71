"""Which files and objects of a build are decrypted, and that no ciphertext is left."""

import base64

import pytest

from tests.support.rendering import component, config_map, failure, objects, rendered
from tests.support.sops import AgeKey, Sops

K = "kustomization.yaml"
SECRET = "apiVersion: v1\nkind: Secret\nmetadata: {name: s, namespace: ns}\nstringData:\n  pw: %s\n"
ONLY_DATA = "--encrypted-regex=^(data|stringData)$"
OPTIONS = "generatorOptions: {disableNameSuffixHash: true}\n"
KEEP = {"kustomize.toolkit.fluxcd.io/decrypt": "disabled"}


@pytest.fixture
async def sops(tmp_path):
    return await Sops.at(tmp_path)


def secret(sops, password="hunter2"):
    return {"s.yaml": sops.encrypt(SECRET % password, "yaml", ONLY_DATA)}


async def test_an_object_is_decrypted_after_the_build_and_before_substitution(sops):
    spec = {"namePrefix": "p-", "postBuild": {"substitute": {"v": "x"}}}
    result = await rendered(secret(sops, "hunter2-${v}"), spec, keyring=sops.key.keyring)
    (obj,) = result.objects()
    assert (obj["metadata"]["name"], obj["stringData"]) == ("p-s", {"pw": "hunter2-x"})
    assert "sops" not in obj
    assert "hunter2-${v}" in result.secrets


async def test_generators_and_patches_are_decrypted_in_a_component_from_the_spec(sops):
    files = {
        "app/a.yaml": config_map("a"),
        f"part/{K}": component(
            f"{OPTIONS}secretGenerator: [{{name: s, envs: [vars], files: [c.bin]}}]\n"
            "patches: [{path: p.yaml}]"
        ),
        "part/vars": sops.encrypt("PW=hunter2\n", "dotenv"),
        "part/c.bin": sops.encrypt("binary", "binary"),
        "part/p.yaml": sops.encrypt(config_map("a", "a: patched"), "yaml", ONLY_DATA),
    }
    spec = {"path": "app", "components": ["../part"]}
    built = await objects(files, spec, keyring=sops.key.keyring)
    data = {key: base64.b64decode(value) for key, value in built["s"]["data"].items()}
    assert data == {"PW": b"hunter2", "c.bin": b"binary"}
    assert built["a"]["data"] == {"a": "patched"}


@pytest.mark.parametrize("generated", [False, True])
async def test_the_digest_is_stable_and_cannot_confirm_a_guess(sops, generated):
    def encrypted():
        if generated:
            env = sops.encrypt("PW=hunter2\n", "dotenv")
            return {K: "secretGenerator: [{name: s, envs: [a.env]}]", "a.env": env}
        return secret(sops)

    files = encrypted()
    first, repeated, guessed = [
        await rendered(each, keyring=sops.key.keyring) for each in (files, files, encrypted())
    ]
    assert first.objects() == guessed.objects()
    assert first.digest == repeated.digest != guessed.digest


async def test_without_decryption_ciphertext_is_refused(sops):
    env = {K: f"{OPTIONS}secretGenerator: [{{name: s, namespace: ns, envs: [a.env]}}]"}
    for files in (secret(sops), env | {"a.env": sops.encrypt("PW=x\n", "dotenv")}):
        problem = await failure(files)
        assert problem.message == (
            "Secret/ns/s is SOPS encrypted, configuring decryption is required for this secret "
            "to be reconciled"
        )
        assert problem.file in files


async def test_a_config_map_generator_is_not_decrypted(sops):
    files = {K: "configMapGenerator: [{name: c, envs: [e]}]", "e": sops.encrypt("A=x\n", "dotenv")}
    assert (await failure(files, keyring=sops.key.keyring)).code == "ciphertext-left"


async def test_ciphertext_passes_on_request(sops):
    files = secret(sops) | {K: {"resources": ["s.yaml"], "commonAnnotations": KEEP}}
    built = await objects(files, keyring=sops.key.keyring)
    assert built["s"]["stringData"]["pw"].startswith("ENC[")


@pytest.mark.parametrize("generator", ["configMapGenerator", "secretGenerator"])
async def test_a_whole_file_as_one_value_passes_with_a_warning(sops, generator):
    result = await rendered(secret(sops) | {K: f"{generator}: [{{name: c, files: [s.yaml]}}]"})
    assert len(result.objects()) == 1
    assert [each.code for each in result.warnings] == ["ciphertext-embedded"]


async def test_a_wrong_key_names_the_file(sops):
    problem = await failure(secret(sops), keyring=AgeKey().keyring)
    assert (problem.file, problem.object) == ("s.yaml", "Secret/ns/s")


async def test_placeholders_need_no_keyring(sops):
    result = await rendered(secret(sops), placeholders=True)
    assert not result.objects()[0]["stringData"]["pw"].startswith("ENC[")
    assert [(each.code, each.file) for each in result.warnings] == [("placeholders-used", "s.yaml")]


@pytest.mark.parametrize("password", ["a${hunter}b", "a${hunter!b"])
async def test_a_password_that_looks_like_a_variable_is_not_named(sops, password):
    spec = {"postBuild": {"substituteStrategy": "Always"}}
    problem = await failure(secret(sops, password), spec, keyring=sops.key.keyring)
    assert "stringData.pw" in problem.message
    assert "hunter" not in str(problem)


async def test_kustomize_may_not_quote_a_decrypted_file(sops):
    patch = sops.encrypt("data: |\n  hunter\n  two\n")
    files = {K: "patches: [{path: p.yaml}]", "p.yaml": patch}
    assert "hunter" not in str(await failure(files, keyring=sops.key.keyring))


async def test_many_openings_of_ciphertext_are_searched_in_one_pass():
    """A search that starts over at each would hold the interpreter for many minutes."""
    value = "ENC[AES256_GCM,data:" * 100_000
    result = await rendered({"a.yaml": config_map("a", f"a: '{value}'")})
    assert (result.objects()[0]["data"], result.warnings) == ({"a": value}, ())
