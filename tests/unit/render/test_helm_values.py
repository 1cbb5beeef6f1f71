"""Composing values, and their digests. Each digest here is what helm-controller 1.6 reported."""

import copy
import json

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trimtab.api.delivery import CommonMetadata
from trimtab.api.releases import PostRenderer, ValuesReference
from trimtab.problem import ProblemError
from trimtab.render.helm import assignments
from trimtab.render.helm.assignments import Int64
from trimtab.render.helm.digests import (
    common_metadata_digest,
    config_digest,
    post_renderers_digest,
)
from trimtab.render.helm.values import compose, secret_strings


def file(content, kind="Secret", **fields):
    return ValuesReference(kind=kind, name="s", **fields), content


def at(path, content, **fields):
    return file(content, target_path=path, **fields)


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        (at("a.b[1].c", b"x"), {"a": {"b": [None, {"c": "x"}]}}),
        (at(r"a\.b", b"TRUE"), {"a.b": True}),
        (at("a", b"{1,x,null,007,-05,1.5}"), {"a": [1, "x", None, "007", -5, "1.5"]}),
        (at("a", b"5\n"), {"a": "5\n"}),
        (at("a", b"9223372036854775808"), {"a": "9223372036854775808"}),
        (at("a", b"'1'"), {"a": "1"}),
        (at("a", rb"x\,y"), {"a": "x,y"}),
        (at("a", b"1,b.c=2"), {"a": 1, "b": {"c": 2}}),
        (at("a", b"'{a,b}\\'", literal=True), {"a": "'{a,b}\\'"}),
        (at("a", b""), {"a": ""}),
        (file(b"\xef\xbb\xbfon: yes\r\na: 1\r\na: 0644"), {"true": True, "a": 420}),
        (file("a: é".encode("utf-16")), {"a": "é"}),
        (file(b"# nothing"), {}),
        (file(b"---\na: 1\n---\nb: 2\n"), {"a": 1}),
        (file(b"---\n# empty\n---\nb: 2\n"), {"b": 2}),
    ],
)
def test_one_entry(entry, expected):
    assert compose([entry], None, "ns") == expected


def test_later_entries_win_and_inline_values_win_over_them():
    entries = [file(b"a: {x: 1, z: 1}\nl: [1, 2]\nk: 1"), file(b"a: {z: 2}\nl: [3]")]
    inline = {"a": {"x": 3}, "k": None}
    assert compose(entries, inline, "ns") == {"a": {"x": 3, "z": 2}, "l": [3], "k": None}


def test_a_target_path_beats_inline_values_only_where_it_does_in_flux():
    inline = {"top": "in", "own": {"x": "in", "y": "in"}, "shared": {"x": "in"}}
    before = copy.deepcopy(inline)
    paths = ("own.x", "top", "own.y", "shared.x")
    entries = [file(b"shared: {z: 1}"), *(at(path, b"set") for path in paths)]
    assert compose(entries, inline, "ns") == {
        "top": "in",
        "own": {"x": "set", "y": "in"},
        "shared": {"x": "in", "z": 1},
    }
    assert inline == before


@pytest.mark.parametrize(
    ("entry", "code", "words"),
    [
        (file(b"a: 1\nb: hunter2: x\n"), "yaml-invalid", "line 2: invalid YAML"),
        (file(b"hunter2"), "values-not-mapping", "set targetPath"),
        (at("b", b"x,hunter2"), "values-path-invalid", "literal: true"),
        (at("b", b"{hunter2"), "values-path-invalid", "does not close"),
        (at("a.b", b"hunter2"), "values-path-invalid", "not a map"),
        (at("a[0]", b"hunter2"), "values-path-invalid", "not a list"),
        (at("b[99999]", b"hunter2"), "values-path-invalid", "above 65536"),
        (at("b[0]c", b"hunter2"), "values-path-invalid", "not a path"),
    ],
)
def test_a_bad_entry_is_named_and_never_quoted(entry, code, words):
    with pytest.raises(ProblemError) as raised:
        compose([entry], {"a": "text"}, "ns")
    said = str(raised.value)
    assert said.startswith(
        "could not resolve Secret chart values reference 'ns/s' with key 'values.yaml': "
    )
    assert (raised.value.problem.code, words in said, "hunter2" in said) == (code, True, False)


def test_secret_strings():
    entries = [
        file(b"db: {password: hunter2, pin: 123456, tls: true, n: 1}\nkey: |\n  first\n  second\n"),
        at("token", b"'quoted'"),
        file(b"a: [unreadable"),
        file(b"a: public", kind="ConfigMap"),
    ]
    assert secret_strings(entries) == {
        *("hunter2", "123456", "first\nsecond\n", "first", "second", "quoted", "'quoted'")
    }


@given(st.lists(st.text(st.characters(min_codepoint=1), min_size=1), min_size=1, max_size=4))
def test_an_integer_can_be_set_again_under_any_keys(keys):
    values = [Int64(-7)]
    for key in keys:
        values = {key: values}
    again = {}
    (text,) = assignments.integers(values)
    for assignment in assignments.parse(text, guess_types=True):
        assignments.Assigner().assign(again, assignment)
    assert again == values


@given(st.text("ab01.,=[]{}\\'-"))
def test_any_content_is_set_or_refused_and_literal_content_is_kept(text):
    assert compose([at("a", text.encode(), literal=True)], None, "ns") == {"a": text}
    try:
        assert "a" in compose([at("a", text.encode())], None, "ns")
    except ProblemError as error:
        assert error.problem.code == "values-path-invalid"  # noqa: PT017


STRINGS = {
    "s": [
        *("y", "n", "on", "~", "1e3", "089", "0o7", "1_000", "12:30", "2024-01-01", "=", "<<", ""),
        *("a\nb", "a\n", " a\n\n", "😀", "é", "a\tb", "\x00", "\ufeff", "- a", "a: b", "#"),
        *("1e999", "-0b1", ".5", "+.inf", "_1", "0x_f", "1__0", "2024-1-1 1:2:3", "w " * 60),
        *("\r\n", "---", "a \nb", "\xa0", "0x", "1e+", "18446744073709551616", "0b2", "+", "."),
    ],
    "<<": {"<<": 1},
    "10": 1,
    "9": 2,
    "B": {},
    "a": [],
    "": None,
    "k" * 130: 1,
    "😀": 1,
    "\uffe0": 2,
}
NUMBERS = b"""
n: [1, 1.0, 1000000, 1.5, 0.0001, 0.00001, 1234567.5, 123456.5, 1e21, 1e19, 1e20, -1e19,
    9007199254740993, 1234567890123456789, 9223372036854775807, 18446744073709551615, 1e-7,
    -9223372036854775808, 1e300]
on: yes
1: 0644
1.5: x
d: 2024-01-01
"""
INTEGERS = [
    *(at("a", b"1000000"), at("b.c[1]", b"9007199254740993")),
    *(at(r"d\.e", b"{1,x,true,null,007,-05,+3,1.5}"), at("f", b"0"), at("g", b"NULL")),
    *(at("h", b"5\n"), at("i", b"9223372036854775808")),
]
QUOTES = [
    *(at("a", b"'1'"), at("b", b"\"'x'\""), at("c", b"'"), at("d", b"a\\,b\\")),
    *(at("e", b"1,z.y=2,"), at("f", b"{a,[b]}\\,=.", literal=True), at("g", b"'1'", literal=True)),
    *(at("h", b""), at("i", b"\xff\xe2\x82"), at("j", b"{}"), at("k", b"'{1,2}'")),
    at("l", b"{a}m=1"),
]
EMPTY_ITEMS = [at("a[0].b", b""), at("c[1]", b""), at("d[0][1]", b"x"), at("g[0].h[1]", b"")]
SHARED = [at("n.l[2]", b"t"), file(b"n: {d: {x: 5}}"), at("n.d.x", b"7")]


@pytest.mark.parametrize(
    ("entries", "inline", "digest"),
    [
        ([], None, "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"),
        ([], STRINGS, "2fdc3640fb11b41fbe6fc54ae3207e3ef43a4ee9da09d957f3d8919ebdd85e0d"),
        ([file(NUMBERS)], {}, "c3414650e193240a23bbf98e6354e428e5e99dffe9bd80a7d18624329060a572"),
        (INTEGERS, {}, "d6885ff2625ccd2ef107e32891bd48ace8b851d93ec1fd2a624d408188c60221"),
        (QUOTES, {}, "284e30689d34e41853e2ae11dc015eaa50d34db98ddd212869fedb9ea07c135f"),
        (EMPTY_ITEMS, {}, "a168fc599f46f6cd765da624e7abddfc7653a1199d1fc5661826fe48cbe765ac"),
        (
            SHARED,
            {"n": {"l": [1], "d": {"x": 1}}},
            "5ef629a7946dacd6154897008fb48ffc901368dd65794db7e9e91f7ae2bd6de3",
        ),
    ],
)
def test_config_digests_equal_those_of_flux(entries, inline, digest):
    values = compose(entries, inline, "ns")
    assert config_digest(values) == f"sha256:{digest}"
    assert config_digest(json.loads(json.dumps(values))) == f"sha256:{digest}"


def test_a_large_number_keeps_its_digest_as_go_stores_it():
    given_values = compose([], {"a": 1234567890123456789}, "ns")
    assert config_digest({"a": 1234567890123456800}) == config_digest(given_values)


def test_digests_of_post_rendering_equal_those_of_flux():
    selector = {"name": ".*", "labelSelector": "a!=b", "annotationSelector": "c!=d"}
    first = [
        {
            "patch": '[{"op":"add","path":"/metadata/annotations/x","value":"<y>"}]',
            "target": selector | {"kind": "ConfigMap", "version": "v1"},
        },
        {"patch": "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\ndata: {c: d}"},
    ]
    last = [
        {"patch": "[]", "target": {"name": "m", "namespace": "n", "group": "g"}},
        {"patch": '[{"op":"add","path":"/metadata/annotations","value":{"q":"r"}}]', "target": {}},
    ]
    images = [{"name": "a", "newName": "b", "newTag": "c", "digest": "sha256:1"}]
    renderers = [{"kustomize": {"patches": first, "images": images}}, {}, {"kustomize": {}}]
    renderers.append({"kustomize": {"patches": last}})
    metadata = CommonMetadata(labels={"z": "1", "a": "yes"}, annotations={"k": "<é>&\u2028\x08"})
    assert [
        post_renderers_digest(msgspec.convert(renderers, list[PostRenderer])),
        common_metadata_digest(metadata),
        common_metadata_digest(CommonMetadata()),
    ] == [
        "sha256:3d2b48acabbe2aa1c22086b506b3c45262bfbc93c52e756968710fcb2f12760e",
        "sha256:9625402bf49382a32bacce9c419f159155db9fcc67c69036a3e9551d6421f9ba",
        "sha256:ca3d163bab055381827226140568f3bef7eaac187cebd76878e0b63e9e442356",
    ]
    assert post_renderers_digest(()) == common_metadata_digest(None) == ""
