import pytest
from hypothesis import given
from hypothesis import strategies as st

from trimtab.formats.duration import format_duration, parse_duration
from trimtab.problem import ProblemError


@pytest.mark.parametrize(
    ("text", "seconds", "printed"),
    [
        ("0", 0, "0s"),
        ("250ms", 0.25, "250ms"),
        ("1.5s", 1.5, "1.5s"),
        ("90s", 90, "1m30s"),
        ("10m", 600, "10m0s"),
        ("1h30m", 5400, "1h30m0s"),
        ("0.5h", 1800, "30m0s"),
    ],
)
def test_gos_spelling(text, seconds, printed):
    assert parse_duration(text) == seconds
    assert format_duration(seconds) == printed


@pytest.mark.parametrize("text", ["", "5", "1d", "m", "1m 30s", "-1s"])
def test_what_is_no_duration(text):
    with pytest.raises(ProblemError, match="duration-invalid"):
        parse_duration(text)


@given(st.integers(0, 10**9))
def test_round_trip(milliseconds):
    assert round(parse_duration(format_duration(milliseconds / 1000)) * 1000) == milliseconds
