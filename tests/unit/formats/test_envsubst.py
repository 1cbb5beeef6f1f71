import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.components import peer
from trimtab.formats.envsubst import SubstitutionError, UndefinedVariableError, substitute

VARIABLES = {"v": "ab.cd/ab.ef", "e": "", "n": "2", "u": "éßÉ"}

CASES = [
    ("$v $ {v} $", "$v $ {v} $"),
    ("$$ $${v} $$${n} $$$", "$ ${v} $2 $$"),
    ("${#v} ${#u}", "11 6"),
    ("${v^} ${u^^} ${u,,} ${v^,}", "Ab.cd/ab.ef ÉßÉ éßé ab.cd/ab.ef"),
    ("${v:3} ${v:${n}:3} ${v:99} ${v: -2} ${u:2:2}", "cd/ab.ef .cd  ab.cd/ab.ef ß"),
    ("${v#*.} ${v##*.} ${v%.*} ${v%%.*} ${v#*}", "cd/ab.ef ef ab.cd/ab ab b.cd/ab.ef"),
    ("${v#[a-c][^a]?} ${v%[a-z]} ${v#[}", "cd/ab.ef ab.cd/ab.ef ab.cd/ab.ef"),
    ("${v/ab/x} ${v//ab/} ${v/#ab/x} ${v/%ef/x}", "x.cd/ab.ef .cd/.ef x.cd/ab.ef ab.cd/ab.x"),
    (r"${v/\//$$} ${v/#ab/}", "ab.cd$ab.ef ab.cd/ab.ef"),
    ("${x=a} ${e:=a} ${x:-a} ${x:?a} ${x:+a} ${n:+a} ${x:=}", "a a a a a 2 "),
    ("${x:=a$$${y:=${n}}b}", "a$$2b"),
]


@pytest.mark.parametrize(("text", "expected"), CASES)
def test_forms(text, expected):
    assert substitute(text, VARIABLES)[0] == expected


@pytest.mark.parametrize(
    "text",
    [
        "${",
        "${}",
        "${v",
        "${v-x}",
        "${v+x}",
        "${v.x}",
        "${v#}",
        "${v/a}",
        "${v:1:-1}",
        "${x:=" * 999,
    ],
)
def test_malformed(text):
    with pytest.raises(SubstitutionError) as caught:
        substitute(f"at {text}", VARIABLES)
    assert caught.value.offset == 3


def test_an_unused_default_must_be_defined_too():
    with pytest.raises(UndefinedVariableError) as caught:
        substitute("${v:=${absent}}", VARIABLES)
    assert (caught.value.name, caught.value.offset) == ("absent", 5)


def test_expansions_name_every_variable_looked_up():
    (expansion,) = substitute("a ${x:=${n}}", VARIABLES)[1]
    assert (expansion.value, expansion.names) == ("2", {"x", "n"})


@pytest.mark.parametrize("text", ["${a//x/${a//x/${a}}}", "${a//x/${a}}" * 20])
def test_growth_is_limited(text):
    with pytest.raises(SubstitutionError, match="MiB"):
        substitute(text, {"a": "x" * 1000})


@pytest.mark.parametrize("glob", ["*" + "x" * 100 + "y", "[" * 100_000], ids=["runs", "sets"])
@pytest.mark.parametrize("operator", ["#", "%%"])
def test_the_work_of_a_glob_is_limited(operator, glob):
    variables = {"a": "x" * 100_000 + ".y"}
    assert substitute("${a##*.}", variables)[0] == "y"
    with pytest.raises(SubstitutionError, match="too long"):
        substitute(f"${{a{operator}{glob}}}", variables)


pieces = st.sampled_from([*"ab.*?[]^-/\\:}$ 12", "$$", "${n}", "${e}", "${x}", "[a-c]", "ab"])
operators = st.sampled_from(
    ["", *["=", ":=", ":-", ":+", ":", "#", "##", "%", "%%", "/", "//", "/#", "/%", "^", ",,", "-"]]
)
expressions = st.builds(
    "${{{}{}{}}}".format,
    st.sampled_from("vvvenx"),
    operators,
    st.lists(pieces, max_size=4).map("".join),
)


def test_agrees_with_flux():
    flux = peer("flux")

    @settings(max_examples=60)
    @given(expressions | st.sampled_from([text for text, _ in CASES]))
    def agrees(text):
        done = subprocess.run(
            [flux, "envsubst", "--strict"],
            input=text,
            env=VARIABLES,
            capture_output=True,
            text=True,
        )
        try:
            ours = substitute(text, VARIABLES)[0] + "\n"
        except SubstitutionError:
            ours = None
        assert ours == (done.stdout if done.returncode == 0 else None)

    agrees()
