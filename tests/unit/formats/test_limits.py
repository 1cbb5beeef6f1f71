import json
import re
import subprocess
import sys
from importlib import import_module

import pytest

from tests.fuzz.targets import TARGETS, outcome
from tests.support.components import ROOT
from trimtab.formats import yaml
from trimtab.problem import ProblemError

ROW = re.compile(r"\| [^|]+ \| ([\d,]+) ?(\w*) <!-- ([\w.]+):([\w.]+) --> \| ([^|]+) \|.*")
UNITS = {"KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30}


def test_hard_input_gets_its_answer_under_a_cap_on_memory():
    printed = subprocess.check_output([sys.executable, "-m", "tests.fuzz.hard_input"], cwd=ROOT)
    results = json.loads(printed)
    assert {name: got for name, (got, _) in results.items()} == {
        name: expected for name, (_, expected) in results.items()
    }


def test_half_a_character_is_invalid_yaml():
    with pytest.raises(ProblemError, match="yaml-invalid") as caught:
        yaml.load("a: 1\nb: \ud800")
    assert caught.value.problem.line == 2


@pytest.mark.parametrize("name", TARGETS)
def test_each_fuzzer_starts_from_good_input(name):
    seeds = (each if isinstance(each, bytes) else each.encode() for each in TARGETS[name].seeds)
    assert "accepted" in [outcome(name, each) for each in seeds]


def test_the_manual_has_the_values_in_the_source():
    _, _, table = (ROOT / "docs/limits.md").read_text().partition("---|\n")
    rows = [line for line in table.splitlines() if not line.startswith("| **")]
    problems = (ROOT / "docs/problems.md").read_text()
    assert rows
    for row in rows:
        figure, unit, module, names, past_it = ROW.fullmatch(row).groups()
        value = import_module(f"trimtab.{module}")
        for name in names.split("."):
            value = getattr(value() if isinstance(value, type) else value, name)
        assert int(figure.replace(",", "")) * UNITS.get(unit, 1) == value, row
        assert all(f"| {code} |" in problems for code in re.findall("`[^`]+`", past_it)), row
