import pytest

from trimtab.api.meta import Key
from trimtab.problem import ProblemError
from trimtab.sandbox.workloads import parse_workloads


def test_a_workload_is_in_default_unless_it_names_a_namespace():
    assert parse_workloads(["a", "team/eu.1"]) == [Key("default", "a"), Key("team", "eu.1")]


@pytest.mark.parametrize(
    "given",
    [[""], ["A"], [".."], ["/a"], ["a/"], ["a/b/c"], ["a.b/c"], ["a" * 64], ["a", "team/a"]],
    ids=str,
)
def test_what_cannot_name_a_cluster_and_a_folder_is_refused(given):
    with pytest.raises(ProblemError) as caught:
        parse_workloads(given)
    assert caught.value.problem.code == "sandbox-workload-invalid"
