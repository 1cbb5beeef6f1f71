import pytest
from hypothesis import given
from hypothesis import strategies as st

from trimtab.formats.pointer import list_index, parse_pointer


@given(st.lists(st.text("a/~01")))
def test_escaped_steps_are_read_back(steps):
    text = "".join("/" + step.replace("~", "~0").replace("/", "~1") for step in steps)
    assert parse_pointer(text) == tuple(steps)


def test_a_lone_tilde_stands_for_itself():
    assert parse_pointer("/a~b") == ("a~b",)


@pytest.mark.parametrize(("step", "index"), [("0", 0), ("12", 12), ("-", None), ("-1", None)])
def test_list_index(step, index):
    assert list_index(step) == index
