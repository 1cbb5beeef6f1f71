"""A HelmChartProxy's values. Each text is what Go's text/template prints with Sprig 3.3."""

from contextlib import closing

import pytest

from trimtab.formats.gotemplate.values import ValuesTemplate
from trimtab.problem import ProblemError
from trimtab.render.addons.values import ValuesRenderer

ROOT = {
    "Cluster": {
        "metadata": {"name": "east-1", "labels": {"a.b/c": "d", "cni": "calico"}},
        "spec": {"blocks": ["10.0.0.0/16", "fd00::/48"], "port": 6443, "version": "v1.31.2"},
    }
}
PRINTED = {
    ".Cluster.metadata.labels": "map[a.b/c:d cni:calico]",
    '.Cluster.spec.blocks | join ","': "10.0.0.0/16,fd00::/48",
    ".Cluster.spec.blocks | toJson": '["10.0.0.0/16","fd00::/48"]',
    "index .Cluster.spec.blocks 1": "fd00::/48",
    "range $i, $each := .Cluster.spec.blocks }}{{ $i }}={{ $each }};{{ end": (
        "0=10.0.0.0/16;1=fd00::/48;"
    ),
    "eq .Cluster.spec.port 6443": "true",
    "(semver .Cluster.spec.version).Minor": "31",
    'semverCompare ">=1.30" .Cluster.spec.version': "true",
    '"é|" | upper | quote': '"É|"',
    "randAlphaNum 7 | len": "7",
    ".Cluster.none": "<no value>",
    ".InfraCluster.spec.region": "<no value>",
    '(index .Cluster "none").field': "<no value>",
    '.InfraCluster.spec.region | default "west"': "west",
    'index .Cluster.metadata.labels "none" | default "x"': "x",
    ".Cluster.none | quote": "",
    ".Cluster.none | toJson": "null",
    ".Cluster.none | not": "true",
    'eq .Cluster.none "x"': "false",
    'hasKey .Cluster.metadata.annotations "x"': "false",
    'dig "a" "b" "else" .Cluster': "else",
    "range .Cluster.none }}x{{ else }}y{{ end": "y",
}


def test_it_prints_what_go_prints():
    printed = {action: ValuesTemplate(f"{{{{ {action} }}}}").render(ROOT) for action in PRINTED}

    assert printed == PRINTED


@pytest.mark.parametrize(
    ("action", "code", "words"),
    [
        (".Cluster.metadata.name.first", "template-failed", "not a map"),
        ('(semver "1.0.0").__class__', "template-failed", "not a map"),
        (".Cluster.none | upper", "template-failed", "default"),
        ('index .Cluster.metadata.annotations "x"', "template-failed", "index"),
        ("toYaml .Cluster", "template-invalid", "use toJson"),
        ('env "HOME"', "template-invalid", "surroundings"),
        ('expandenv "$HOME"', "template-invalid", "surroundings"),
        ('getHostByName "localhost"', "template-invalid", "surroundings"),
        ("qoute 1", "template-invalid", "mean quote?"),
    ],
)
def test_a_fault_has_its_line_and_a_fix(action, code, words):
    with pytest.raises(ProblemError) as raised:
        ValuesTemplate(f"a: {{{{ 1 | quote }}}}\nb: {{{{ {action} }}}}").render(ROOT)

    assert (raised.value.problem.code, raised.value.problem.line) == (code, 2)
    assert words in str(raised.value)


async def test_one_root_fails_alone_and_a_bad_template_fails_with_none():
    with closing(ValuesRenderer()) as renderer:
        template = '{{ index .Cluster.spec.blocks 0 }} {{ (genCA "x" 1).Cert | trunc 10 }}'
        failed, text = await renderer.render(template, [{}, ROOT])
        assert (failed.code, text) == ("template-failed", "10.0.0.0/16 -----BEGIN")
        assert await renderer.render("a: b", [{}, {}]) == ["a: b", "a: b"]
        with pytest.raises(ProblemError, match="template-invalid"):
            await renderer.render("{{ if }}", [])
