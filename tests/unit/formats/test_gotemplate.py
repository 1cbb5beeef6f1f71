import base64
import json
import re
import subprocess

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from tests.support.programs import program
from trimtab.formats.gotemplate.functions import slugify
from trimtab.formats.gotemplate.inputs import InputsTemplate
from trimtab.problem import ProblemError

INPUTS = {
    "name": "Hello World",
    "null": None,
    "list": ["b", "a", True, None],
    "map": {"a10": "on", "a2": "1.0", "B": "", "_": "a: b", "long": "word " * 30 + "x", "é": {}},
}

SAME_AS_HELM = [
    'inputs.map | toYaml | trimSuffix "\\n"',
    'list 1.5 1e6 1e21 "a\\nb\\n" (dict "k" nil) | toYaml | trim',
    'index inputs "absent" | toYaml | trim',
    'index inputs "absent" | default "d"',
    'eq (index inputs "absent") "a"',
    'ne (get inputs "absent") "a"',
    'eq inputs.name "x" "Hello World"',
    'index inputs "list" 1',
    "inputs.null | quote",
    "inputs.list",
    "inputs.map | toJson",
    'dig "map" "absent" "no" inputs',
    "push (list 1) 2",
    '"/w==" | b64dec | b64enc',
    '"%" | b64dec',
    "inputs.name | sha256sum | trunc 8",
    'regexReplaceAll "(\\\\w+) (\\\\w+)" inputs.name "${2}-$1"',
    '(split " " inputs.name)._1',
    'printf "%s-%03d-%q" inputs.name ("7" | int) inputs.name',
]


def render(source, inputs=INPUTS):
    return InputsTemplate(source).render(inputs)


def test_expressions_give_what_helms_engine_gives(tmp_path):
    lines = ["{{ $inputs := .Values.json | fromJson }}", "results:"]
    for each in SAME_AS_HELM:
        lines.append(f"- {{{{ {re.sub('inputs', '$inputs', each)} | print | b64enc | quote }}}}")
    (tmp_path / "templates").mkdir()
    (tmp_path / "templates/all.yaml").write_text("\n".join(lines))
    (tmp_path / "Chart.yaml").write_text("{apiVersion: v2, name: c, version: 1.0.0}")
    (tmp_path / "values.yaml").write_text(json.dumps({"json": json.dumps(INPUTS)}))

    printed = subprocess.check_output([program("helm"), "template", tmp_path])

    theirs = [base64.b64decode(each).decode() for each in yaml.safe_load(printed)["results"]]
    assert [render(f"<< {each} | print >>") for each in SAME_AS_HELM] == theirs


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("é <<- inputs.name ->>\n é {{ x }}", "éHello Worldé {{ x }}"),
        ('inputs.name << "inputs.name" >><</* inputs.name */>>', "inputs.name inputs.name"),
        ("<< range $n, $_ := inputs.list >><< $n >><< end >>", "0123"),
        ("<< with inputs.map >><< .a10 >><< end >>", "on"),
        ('<< define "t" >><< inputs.map.a2 >><< end >><< template "t" >>', "1.0"),
        ("<< toYaml inputs.list >>", "- b\n- a\n- true\n- null\n"),
        ("<< toYaml 1i >>", ""),
    ],
)
def test_the_dialect(source, expected):
    assert render(source) == expected


@pytest.mark.parametrize(
    ("source", "code", "text"),
    [
        ('<< inputs.nme | default "x" >>', "template-failed", "did you mean name?"),
        ("<< .inputs.name >>", "template-failed", "with no dot before it"),
        ("<< inputs.name.upper >>", "template-failed", "not a map"),
        ("<< inputs.name.__class__ >>", "template-failed", "not a map"),
        ("<< call inputs >>", "template-failed", "not defined"),
        ('<< fail "no tenant" >>', "template-failed", "no tenant"),
        ("<< mustToYaml 1i >>", "template-failed", "no form in JSON"),
        ('<< eq 1 "1" >>', "template-failed", "incompatible types"),
        ("<< index inputs.list 9 >>", "template-failed", "out of range"),
        ('<< env "HOME" >>', "template-invalid", "hermetic"),
        ('<< getHostByName "localhost" >>', "template-invalid", "hermetic"),
        ("<< now >>", "template-invalid", "not defined"),
        ("<< quot 1 >>", "template-invalid", "did you mean quote?"),
        ("<<: *anchor", "template-invalid", "the two signs themselves"),
        (
            '<< define "t" >><< template "t" >><< end >><< template "t" >>',
            "template-too-costly",
            "",
        ),
        ('<< repeat 20000000 "x" >>', "template-too-costly", "output"),
    ],
)
def test_a_mistake_is_named_with_its_line(source, code, text):
    with pytest.raises(ProblemError) as raised:
        render(f"é\n{source}")

    assert (raised.value.problem.code, raised.value.problem.line) == (code, 2)
    assert text in str(raised.value)


def test_a_value_that_contains_itself_is_refused():
    with pytest.raises(ProblemError, match="template-too-costly"):
        render('<< $d := dict >><< set $d "d" $d >>')


@pytest.mark.parametrize(
    ("text", "slug"),
    [
        (" feat/Add_Login--page! ", "feat-add_login-page"),
        ("R&D's \N{EM DASH} me@work", "randds-meatwork"),
        ("Größe café Łódź", "grosse-cafe-lodz"),
        ("a" * 70, "a" * 63),
        ("a" * 63 + " b", "a" * 63),
        ("a" * 60 + " four", "a" * 60),
    ],
)
def test_slugify(text, slug):
    assert slugify(text) == slug


@given(st.text())
def test_a_slug_is_short_plain_and_stays_as_it_is(text):
    slug = slugify(text)

    assert re.fullmatch("[-a-z0-9_]{0,63}", slug)
    assert slugify(slug) == slug.rstrip("_-")
