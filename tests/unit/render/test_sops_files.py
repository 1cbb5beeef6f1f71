"""Files decrypt to the very bytes that the real sops prints."""

import asyncio
import base64
import json

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from tests.support.sops import AgeKey, Sops
from trimtab.formats import yaml
from trimtab.problem import ProblemError
from trimtab.render.sops import decrypt_file, decrypt_object, format_of

COMMENTED = """\
# top

# head
a: 1 # inline
b: # on a key
  # first
  c: x
  d:
    - 1 # in a list
    # between
    - k: v # beside
      # below
    - # after the dash
      z: |
        two # not a comment
        lines
    # end of the list
  # end of b

open_unencrypted:
  # one
  - a # two
  # three
  - q: 1 # four
    # five
  - - x
e: {}
f:
  g: []
  # end of f
# last
---
# nothing else
---
base: &base {day: 2024-01-02, ratio: 1.5, big: 1234567.5, whole: 2.0, nothing: null, blank: ""}
derived:
  <<: *base
  raw: !!binary /w==
"""
INI = '''\
top = 1
; about a
; and more
[a]
# about k
k=v ; beside
longer key = " x "
lines = """one
two"""
hash = `a#b`
blank =
[empty]
[b_unencrypted]
`a=b` = `c;d`
'''
FILES = [
    ("yaml", COMMENTED),
    ("yaml", f"{'k' * 129}: {{a: 1, b: 2}}\n{'l' * 129}: x\nraw: !!binary {'/' * 200}\n"),
    ("json", '{"z": "<&>é😀\\u2028", "a": [1, 1.5, 1e21, 1e-7, true, null, [], {}], "b": ""}'),
    ("dotenv", "# note\nA=1\n\nB=two\\nlines\nC=\nD=\"quoted\" = x\nE_unencrypted=open"),
    ("dotenv", "A=saved on Windows\r\nB=2\r\n"),
    ("ini", INI),
    ("ini", "[only]\na = b\n"),
    ("binary", bytes(range(256))),
    ("binary", "a line\r\n"),
    ("yaml", "a:\n  b:\n    c: d\n  # sops cannot decrypt this one\ne: f\n"),
    ("yaml", "a:\n  # nor does it print this one\n  - b: c # beside\n"),
]  # fmt: skip


@pytest.fixture(scope="module")
def sops(tmp_path_factory):
    return asyncio.run(Sops.at(tmp_path_factory.mktemp("sops")))


async def problem_of(content, format_, keyring):
    with pytest.raises(ProblemError) as raised:
        await decrypt_file(content, format_, keyring)
    return raised.value.problem


@pytest.mark.parametrize(("format_", "plain"), FILES, ids=[each for each, _ in FILES])
async def test_output_equals_that_of_sops(sops, format_, plain):
    encrypted = sops.encrypt(plain, format_)
    decrypted = await decrypt_file(encrypted, format_, sops.key.keyring)
    assert decrypted.value == sops.decrypt(encrypted, format_)
    assert not decrypted.placeholders


@pytest.mark.parametrize(
    "flag",
    [
        "--encrypted-regex=^(c|z|ratio)$",
        "--unencrypted-regex=^d$",
        "--encrypted-suffix=f",
    ],
)
async def test_partly_encrypted_files(sops, flag):
    encrypted = sops.encrypt(COMMENTED, "yaml", flag)
    decrypted = await decrypt_file(encrypted, "yaml", sops.key.keyring)
    assert decrypted.value == sops.decrypt(encrypted)


async def test_indentation_of_the_encrypted_file_does_not_matter(sops):
    encrypted = sops.run(
        "--encrypt", "--indent=2", f"--age={sops.key.public}", "--input-type=yaml",
        "--output-type=yaml", "/dev/stdin", stdin=COMMENTED,
    )  # fmt: skip
    decrypted = await decrypt_file(encrypted, "yaml", sops.key.keyring)
    assert decrypted.value == sops.decrypt(encrypted)


AWKWARD = [*" \n\t:#-?'\"\\[{,&*!|>%@`~.01ea_é😀\r\0\x85\xa0<=", "no", "null", "2024-01-02", "---"]
TEXTS = st.lists(st.sampled_from(AWKWARD), max_size=4).map("".join)
# sops itself misprints a block of text that starts with a tab.
TEXTS = TEXTS.filter(lambda text: "\n" not in text or text[0] != "\t")
VALUES = st.recursive(
    TEXTS | st.integers(-(2**63), 2**63 - 1) | st.floats(-1e15, 1e15) | st.booleans() | st.none(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
    max_leaves=8,
)


@settings(max_examples=15, phases=[Phase.generate])
@given(st.lists(VALUES, min_size=20, max_size=20))
def test_any_value_is_spelled_as_sops_spells_it(sops, values):
    encrypted = sops.encrypt(json.dumps({"values": values}, ensure_ascii=False), "json")
    for format_ in ("json", "yaml"):
        secret = {"kind": "Secret", "data": {f"a.{format_}": base64.b64encode(encrypted).decode()}}
        decrypted = asyncio.run(decrypt_object(secret, sops.key.keyring))
        printed = base64.b64decode(decrypted.value["data"][f"a.{format_}"])
        assert printed == sops.decrypt(encrypted, "json", format_)


@pytest.mark.parametrize(("format_", "plain"), [FILES[n] for n in (0, 2, 3, 5, 7)], ids=range(5))
async def test_a_file_saved_on_windows_reads_the_same(sops, format_, plain):
    encrypted = sops.encrypt(plain, format_)
    expected = sops.decrypt(encrypted, format_)
    saved = encrypted.decode().rstrip("\n").replace("\n", "\r\n")
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        decrypted = await decrypt_file(saved.encode(encoding), format_, sops.key.keyring)
        assert decrypted.value == expected


@pytest.mark.parametrize(("format_", "plain"), FILES, ids=[each for each, _ in FILES])
async def test_a_plain_file_is_left_alone(sops, format_, plain):
    content = plain.encode() if isinstance(plain, str) else plain
    assert await decrypt_file(content, format_, sops.key.keyring, True) is None


async def test_without_a_keyring_nothing_happens(sops):
    assert await decrypt_file(sops.encrypt("a: b"), "yaml", None) is None


async def test_placeholders_keep_the_shape(sops):
    encrypted = sops.encrypt("s: x\ni: 7\nf: 0.5\nb: true\nl: [x]\no_unencrypted: kept\n")
    decrypted = await decrypt_file(encrypted, "yaml", AgeKey().keyring, True)
    assert decrypted.placeholders
    assert yaml.load(decrypted.value) == {
        "s": "placeholder",
        "i": 1,
        "f": 1.5,
        "b": False,
        "l": ["placeholder"],
        "o_unencrypted": "kept",
    }


@pytest.mark.parametrize(("format_", "plain"), FILES, ids=[each for each, _ in FILES])
async def test_placeholders_leave_no_ciphertext(sops, format_, plain):
    decrypted = await decrypt_file(sops.encrypt(plain, format_), format_, None, True)
    assert b"placeholder" in decrypted.value
    assert b"ENC[" not in decrypted.value


async def test_the_whole_file_counts_as_a_secret(sops):
    decrypted = await decrypt_file(
        sops.encrypt("A=hunter2\n", "dotenv"), "dotenv", sops.key.keyring
    )
    assert {"hunter2", base64.b64encode(b"A=hunter2\n").decode()} <= decrypted.secrets
    assert "hunter2" not in repr(decrypted)


async def test_an_oversized_file_is_refused(sops):
    content = sops.encrypt("a: b") + b"#" * (5 << 20)
    assert (await problem_of(content, "yaml", sops.key.keyring)).code == "sops-file-too-large"


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        (b"password:", b"renamed:", "sops-value-damaged"),
        (b"d: ENC[AES256_GCM,data:", b"d: ENC[AES256_GCM,data:AAAA", "sops-value-damaged"),
        (b"d: ENC[AES256_GCM,data:", b"d: ENC[AES256_GCM,", "sops-value-damaged"),
        (b"type:str]\nsops", b"type:int]\nsops", "sops-value-damaged"),
        (b"sops:", b"other:", "sops-file-invalid"),
        (b"    age:", b"    unknown:", "sops-file-invalid"),
        (b"    age:", b"    pgp: 3\n    age:", "sops-file-invalid"),
        (b"sops:", b"<<<<<<< HEAD\nsops:", "yaml-invalid"),
    ],
)  # fmt: skip
async def test_a_damaged_file_is_explained(sops, old, new, code):
    content = sops.encrypt("password: hunter2").replace(old, new)
    problem = await problem_of(content, "yaml", sops.key.keyring)
    assert problem.code == code
    assert "hunter2" not in str(problem)


@pytest.fixture(scope="module")
def samples(sops):
    return [(format_, sops.encrypt(plain, format_)) for format_, plain in FILES]


@settings(max_examples=300)
@given(st.data())
def test_a_mangled_file_never_gives_a_traceback(sops, samples, data):
    format_, content = data.draw(st.sampled_from(samples))
    start = data.draw(st.integers(0, len(content)))
    end = start + data.draw(st.integers(0, 30))
    scrap = data.draw(st.sampled_from([*AWKWARD, "\\ud800", "__list_", "\n[x]\n", "\n---\n"]))
    mangled = content[:start] + scrap.encode() + content[end:]
    try:
        decrypted = asyncio.run(decrypt_file(mangled, format_, sops.key.keyring, True))
    except ProblemError as error:
        problem = error.problem
    else:
        assert decrypted is None or isinstance(decrypted.value, bytes)
        return
    assert problem.fix


@pytest.mark.parametrize(
    ("path", "default", "expected"),
    [
        ("a/values.yml", "binary", "yaml"),
        (".dockerconfigjson", "binary", "json"),
        (".env", "binary", "dotenv"),
        ("a.ini", "dotenv", "ini"),
        ("a.env.encrypted", "dotenv", "dotenv"),
        ("a.YAML", "binary", "binary"),
    ],
)
def test_format_follows_the_extension(path, default, expected):
    assert format_of(path, default) == expected
