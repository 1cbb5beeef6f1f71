import io
import json
import random
import re
import subprocess
import sys
from functools import partial
from importlib import import_module

import msgspec
import pytest

from tests.fuzz.targets import TARGETS, outcome
from tests.support.components import ROOT
from tests.support.git import Handler, LoopbackServer
from tests.support.rendering import config_map, failure
from trimtab.api.rollouts.analysis import WebMetric
from trimtab.controllers.inputs.controller import _export
from trimtab.controllers.rollouts.analysis.asking import Asker
from trimtab.controllers.rollouts.settings import RolloutSettings
from trimtab.fetch.charts import index_reader, index_yaml
from trimtab.formats import yaml
from trimtab.formats.yaml.budget import Budget
from trimtab.helm.record import Info, Record
from trimtab.helm.storage import Revision, Storage
from trimtab.kube.client import Client
from trimtab.kube.config import ClusterConfig
from trimtab.problem import ProblemError
from trimtab.render import kustomization

ROW = re.compile(r"\| [^|]+ \| ([\d,]+) ?(\w*) <!-- ([\w.]+):([\w.]+) --> \| ([^|]+) \|.*")
UNITS = {"KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30}


def test_hard_input_gets_its_answer_under_a_cap_on_memory():
    printed = subprocess.check_output([sys.executable, "-m", "tests.fuzz.hard_input"], cwd=ROOT)
    results = json.loads(printed)
    assert {name: got for name, (got, _) in results.items()} == {
        name: expected for name, (_, expected) in results.items()
    }


class Spaces(Handler):
    """Answers /N with JSON that is a little longer than N MiB."""

    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        for _ in range(int(self.path[1:])):
            self.wfile.write(b" " * (1 << 20))
        self.wfile.write(b"{}")


async def test_an_answer_past_its_limit_is_refused():
    with LoopbackServer(Spaces) as server:
        asker = Asker(RolloutSettings(loopback_only=True))
        with pytest.raises(ProblemError, match="http-answer-too-large"):
            await asker.web(WebMetric(url=f"{server.url}/4"), has_conditions=False)
        async with Client(ClusterConfig(server.url)) as client:
            with pytest.raises(ProblemError, match=r"answer is too large.*api-unreachable"):
                await client.request("GET", "/256")
            with pytest.raises(ProblemError, match=r"event that is too large.*api-unreachable"):
                await anext(client.stream("/16", {}))


async def test_what_no_object_can_hold_is_refused_before_it_is_sent():
    noise = random.Random(0).randbytes(1 << 20).hex()
    record = Record("a", Info(), msgspec.Raw(b"{}"), 1, "ns", manifest=noise)
    with pytest.raises(ProblemError, match="release-too-large"):
        await Storage(None, "ns", "a").save(Revision(record))
    with pytest.raises(ProblemError, match="inputs-too-large"):
        await _export(None, [{"id": noise[:1_400_000]}], "")


@pytest.mark.parametrize("entry", ["  {0}:\n  - name: {0}\n    version: 1.0.0\n", "  {0}: []\n"])
async def test_an_index_with_too_many_charts(monkeypatch, entry):
    for module in (index_reader, index_yaml):
        monkeypatch.setattr(module, "MAX_CHARTS", 3)

    def index(names):
        return io.BytesIO(f"apiVersion: v1\nentries:\n{''.join(map(entry.format, names))}".encode())

    await index_reader.read_index(index("abc"))
    with pytest.raises(ProblemError, match=r"more than 3 charts.*chart-index-too-complex"):
        await index_reader.read_index(index("abcd"))


async def test_the_objects_of_a_build_share_one_limit(monkeypatch):
    monkeypatch.setattr(kustomization, "Budget", partial(Budget, max_values=10))
    problem = await failure({f"{name}.yaml": config_map(name) for name in "ab"})
    assert (problem.code, "10 values in the build" in problem.message) == ("yaml-too-complex", True)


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
    rows = [line for line in table.partition("\n\n")[0].splitlines() if not line.startswith("| **")]
    problems = (ROOT / "docs/problems.md").read_text()
    assert rows
    for row in rows:
        figure, unit, module, names, past_it = ROW.fullmatch(row).groups()
        value = import_module(f"trimtab.{module}")
        for name in names.split("."):
            value = getattr(value() if isinstance(value, type) else value, name)
        assert int(figure.replace(",", "")) * UNITS.get(unit, 1) == value, row
        assert all(f"| {code} |" in problems for code in re.findall("`[^`]+`", past_it)), row
