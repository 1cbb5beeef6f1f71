"""Objects are decrypted after kustomize has changed them."""

import asyncio
import base64
import copy
import json

import pytest

from tests.support.sops import AgeKey, Sops
from trimtab.formats import yaml
from trimtab.problem import ProblemError
from trimtab.render.sops import Keyring, decrypt_object, is_encrypted_object

ONLY_DATA = "--encrypted-regex=^(data|stringData|binaryData|type)$"


def b64(content):
    return base64.b64encode(content.encode() if isinstance(content, str) else content).decode()


def secret(**fields):
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, **fields}


@pytest.fixture(scope="module")
def sops(tmp_path_factory):
    return asyncio.run(Sops.at(tmp_path_factory.mktemp("sops")))


def encrypted(sops, obj, flag=ONLY_DATA):
    return yaml.load(sops.encrypt(json.dumps(obj), "yaml", flag))


async def test_changes_by_kustomize_do_not_matter(sops):
    plain = secret(stringData={"password": "hunter2", "blank": ""}, data={"token": b64("s3cret")})
    obj = encrypted(sops, plain)
    for each in (obj, plain):
        each["metadata"] = {"name": "prod-db", "namespace": "prod", "labels": {"a": "b"}}
        each["stringData"]["patched"] = "in the open"
    before = copy.deepcopy(obj)

    decrypted = await decrypt_object(obj, sops.key.keyring)

    assert decrypted.value == plain
    assert obj == before
    assert is_encrypted_object(obj)
    assert not is_encrypted_object(decrypted.value)


async def test_secrets_hold_each_spelling_that_could_be_echoed(sops):
    plain = secret(stringData={"a": 'first "line"\nsecond line\n'}, data={"b": b64("s3cret")})
    decrypted = await decrypt_object(encrypted(sops, plain), sops.key.keyring)
    assert decrypted.secrets >= {
        b64('first "line"\nsecond line\n'),
        'first \\"line\\"\\nsecond line\\n',
        "second line",
        b64("s3cret"),
        "s3cret",
    }
    assert not decrypted.secrets & {"", "db"}


async def test_types_survive_in_any_kind(sops):
    plain = secret(kind="HelmRelease", spec={"values": [1, 1.5, True, None, "1", {"a": []}]})
    obj = encrypted(sops, plain, "--encrypted-regex=^spec$")
    assert repr((await decrypt_object(obj, sops.key.keyring)).value) == repr(plain)


async def test_an_encrypted_comment_in_a_list_is_no_member(sops):
    obj = yaml.load(sops.encrypt("kind: X\nmetadata: {name: x}\nlist:\n# note\n- a\n"))
    assert (await decrypt_object(obj, sops.key.keyring)).value["list"] == ["a"]


async def test_the_annotation_turns_decryption_off(sops):
    obj = encrypted(sops, secret(stringData={"a": "b"}))
    obj["metadata"]["annotations"] = {"kustomize.toolkit.fluxcd.io/decrypt": "Disabled"}
    assert await decrypt_object(obj, sops.key.keyring, True) is None
    assert not is_encrypted_object(obj)


@pytest.mark.parametrize(
    "obj",
    [
        secret(data={"a": b64("[sops]\nis = a section"), "b": "not base64", "c": None, "d": 1}),
        secret(data=["wrong"]),
        secret(sops="a word"),
        secret(sops={"mac": ""}),
    ],
)
async def test_other_objects_are_left_alone(sops, obj):
    assert await decrypt_object(obj, sops.key.keyring, True) is None


async def test_without_a_keyring_nothing_happens(sops):
    assert await decrypt_object(encrypted(sops, secret(stringData={"a": "b"})), None) is None


@pytest.mark.parametrize(
    ("key", "given", "wanted", "plain"),
    [
        ("values.yaml", "yaml", "yaml", "# note\na: {b: 1}"),
        (".dockerconfigjson", "yaml", "json", "auths: {a: {auth: b}}"),
        ("a.env", "json", "dotenv", '{"A": 1.5, "B": true, "C": "two\\nlines", "D": 1e9}'),
        ("a.yaml", "dotenv", "yaml", "#note\nA=1"),
        ("a.ini", "ini", "ini", "[a]\nb=c"),
        ("a.json", "ini", "json", "[a]\nb=c"),
        ("key.pem", "binary", "binary", b"\xff\x00"),
    ],
)
async def test_a_value_that_is_a_sops_document(sops, key, given, wanted, plain):
    content = sops.encrypt(plain, given)
    obj = secret(data={key: b64(content), "other": b64("open")})
    decrypted = await decrypt_object(obj, sops.key.keyring)
    expected = {key: b64(sops.decrypt(content, given, wanted)), "other": b64("open")}
    assert decrypted.value == secret(data=expected)


@pytest.mark.parametrize("key", ["values", "a.env", "a.ini"])
async def test_a_key_that_implies_the_wrong_format(sops, key):
    obj = secret(data={key: b64(sops.encrypt("a: [b]"))})
    with pytest.raises(ProblemError, match=f"Secret field '{key}'.*sops-format-mismatch"):
        await decrypt_object(obj, sops.key.keyring)


async def test_a_wrong_key_names_both_sides(sops):
    other = AgeKey()
    keyring = Keyring.from_secret({"a.agekey": other.private.encode(), "keys.txt": b"..."})
    with pytest.raises(ProblemError) as raised:
        await decrypt_object(encrypted(sops, secret(stringData={"a": "b"})), keyring)
    problem = raised.value.problem
    assert problem.code == "sops-no-matching-key"
    assert f"encrypted for {sops.key.public}, and we hold {other.public}" in problem.message
    assert "keys.txt was not read" in problem.fix
    assert other.private not in f"{problem} {keyring!r}"


async def test_placeholders_are_what_the_server_accepts(sops):
    plain = secret(
        type="kubernetes.io/dockerconfigjson",
        data={".dockerconfigjson": b64("{}"), "a": b64("b")},
        stringData={".dockercfg": "{}", "c": "d"},
    )
    decrypted = await decrypt_object(encrypted(sops, plain), None, True)
    assert decrypted.placeholders
    assert decrypted.value == secret(
        type="Opaque",
        data={".dockerconfigjson": b64('{"auths":{}}'), "a": b64("placeholder")},
        stringData={".dockercfg": "{}", "c": "placeholder"},
    )


async def test_a_key_wins_over_placeholders(sops):
    plain = secret(stringData={"a": "b"})
    decrypted = await decrypt_object(encrypted(sops, plain), sops.key.keyring, True)
    assert (decrypted.value, decrypted.placeholders) == (plain, False)


async def test_no_placeholder_stands_in_for_a_name(sops):
    plain = secret(stringData={"a": "b"})
    obj = encrypted(sops, plain, "--encrypted-regex=.")
    assert (await decrypt_object(obj, sops.key.keyring)).value == plain
    with pytest.raises(ProblemError, match="sops-identity-encrypted"):
        await decrypt_object(obj, None, True)
