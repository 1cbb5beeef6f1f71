from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trimtab.formats.semver import Range, Version
from trimtab.problem import ProblemError


@pytest.mark.parametrize(
    ("text", "inside", "outside"),
    [
        ("*", "0.0.0 9.9.9", "1.0.0-rc.1"),
        ("1.2.3", "1.2.3 v1.2.3+build", "1.2.4"),
        ("1.2", "1.2.0 1.2.9", "1.3.0"),
        ("v1.X", "1.0.0 1.9.0", "2.0.0 0.9.0"),
        (">= 1.2, <2", "1.2.0 1.9.9", "1.1.9 2.0.0"),
        ("=>1.0.0 =<1.2", "1.2.9", "1.3.0"),
        (">1.2", "1.3.0", "1.2.9"),
        (">1", "2.0.0", "1.9.0"),
        ("<1.2.x", "1.1.9", "1.2.0"),
        ("!=1.2.3", "1.2.4", "1.2.3 1.2.4-rc"),
        ("!=1.x", "2.0.0", "1.4.0"),
        ("~1.2.3", "1.2.9", "1.2.2 1.3.0"),
        ("~>1", "1.9.0", "2.0.0"),
        ("~0.0.0", "5.0.0", "5.0.0-rc"),
        ("^1.2.3", "1.9.0", "1.2.2 2.0.0"),
        ("^0.2.3", "0.2.9", "0.3.0"),
        ("^0.0.3", "0.0.3", "0.0.4"),
        ("^0.0", "0.0.9", "0.1.0"),
        ("^0", "0.9.0", "1.0.0"),
        ("1.2 - 1.4", "1.2.0 1.4.9", "1.5.0"),
        ("1.x || 3.0.0 - 3.1.0", "1.1.0 3.1.0", "2.0.0 3.1.1"),
        (">=1.0.0-0 <2.0.0", "1.0.0-a 1.5.0-rc.1 2.0.0-rc.1", "2.0.0"),
        (">=2.0.0-0 || 1.x", "2.1.0-a", "1.1.0-a"),
    ],
)
def test_ranges(text, inside, outside):
    versions = Range.parse(text)
    admitted = [each for each in f"{inside} {outside}".split() if Version.parse(each) in versions]
    assert admitted == inside.split()


@pytest.mark.parametrize(
    "text",
    ["", " ", "latest", "1.2.3.4", ">=1<2", "1,", "1 ||", "==1", "1x", "1.0.0-01", "1 " * 300],
)
def test_bad_ranges(text):
    with pytest.raises(ProblemError, match="semver-range-invalid"):
        Range.parse(text)


@pytest.mark.parametrize("text", ["", "v", "1.", "1.x", "1.2.3.4", "1.0.0-01", "\u0661", "9" * 30])
def test_bad_versions(text):
    assert Version.parse(text) is None


def test_precedence_is_the_specifications():
    labels = ["-alpha", "-alpha.1", "-alpha.beta", "-beta", "-beta.2", "-beta.11", "-rc.1", ""]
    versions = [Version.parse(f"1.0.0{label}") for label in labels]
    assert all(low < high for low, high in pairwise(versions))
    assert Version.parse("v01+build") == Version.parse("1.0.0")


releases = st.tuples(*[st.integers(0, 3)] * 3).map(lambda each: ".".join(map(str, each)))


@given(releases, releases, st.integers(1, 3))
def test_a_release_is_below_within_or_above_a_series(version, bound, given_numbers):
    series = ".".join(bound.split(".")[:given_numbers])
    answers = [Version.parse(version) in Range.parse(sign + series) for sign in "<=>"]
    assert answers.count(True) == 1


@given(st.text("0123x*.-+v <>=!~^,|a", max_size=20))
def test_any_text_is_a_range_or_a_problem(text):
    try:
        outcome = Range.parse(text).alternatives
    except ProblemError as error:
        outcome = error.problem.fix
    assert outcome
