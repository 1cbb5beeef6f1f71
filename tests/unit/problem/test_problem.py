import pytest
from hypothesis import given
from hypothesis import strategies as st

from trimtab.problem import Problem, listing

words = st.lists(st.sampled_from(["a", "b:", "'c'", "(d)", "[e]", "f.g", "1\n"]), min_size=1).map(
    " ".join
)


@given(
    message=words,
    fix=st.just("") | words,
    place=st.sampled_from([("", None), ("a/b.yaml", None), ("a b/(c).yaml", 12)]),
)
def test_what_is_printed_can_be_read_back(message, fix, place):
    problem = Problem("some-code", message, fix, file=place[0], line=place[1])

    assert Problem.parse(str(problem)) == problem


def test_the_printed_form():
    problem = Problem("yaml-invalid", "a tab", "use spaces", file="a.yaml", line=3)

    assert str(problem.within("app")) == "app: a tab (at a.yaml:3). Fix: use spaces [yaml-invalid]"


@pytest.mark.parametrize("text", ["", "Applied revision: main", "timeout waiting for: [Job/a/b]"])
def test_other_text_is_no_problem(text):
    assert Problem.parse(text) is None


def test_a_location_and_an_object_are_never_replaced():
    problem = Problem("a-b", "m").at("exact", 1).about("first")

    assert problem.at("vague").about("second") == problem


@pytest.mark.parametrize(
    ("secrets", "masked"),
    [
        (["long-password"], "x***y app application"),
        (["app"], "xlong-passwordy *** application"),
        (["", "long-pass", "long-password"], "x***y app application"),
    ],
)
def test_secrets_are_masked(secrets, masked):
    assert Problem("a-b", "xlong-passwordy app application").without(secrets).message == masked


@pytest.mark.parametrize(
    "echo", [r"a\"b\\c\n<d>é", r"a\"b\\c\n\u003cd\u003eé", r"a\\\"b\\\\c\\n<d>é"]
)
def test_a_secret_is_masked_as_go_quotes_it(echo):
    assert Problem("a-b", f'value "{echo}"').without(['a"b\\c\n<d>é']).message == 'value "***"'


def test_a_file_name_that_is_not_utf8_can_be_printed():
    assert str(Problem("a-b", "m", file="caf\udce9")) == "m (at caf\ufffd) [a-b]"


def test_a_listing_is_cut_short():
    assert (listing("ab", 2), listing("abcd", 2)) == ("a, b", "a, b and 2 more")


@pytest.mark.parametrize(("fix", "both"), [("mend it", "mend it; or leave"), ("", "leave")])
def test_a_way_out_follows_the_fix_or_stands_alone(fix, both):
    assert Problem("some-code", "it broke", fix).or_else("leave").fix == both
