"""Seeded inputs through our parsers and through the real programs, many to one run of each."""

import json
import os
import random
import subprocess
from contextlib import suppress
from itertools import product

import pytest

from tests.support.programs import program
from trimtab.fetch.archive import read_archive, write_archive
from trimtab.fetch.contents import Pack, SizeLimits
from trimtab.formats import yaml
from trimtab.formats.semver import Range, Version
from trimtab.formats.yaml import Dialect
from trimtab.problem import ProblemError
from trimtab.render.helm import assignments


def joined(count, *choices):
    """Different texts, each of one pick from every list."""
    pick = random.Random(0).choice
    return sorted({"".join(map(pick, choices)) for _ in range(count)})


def accepted(read, texts):
    results = {}
    for text in texts:
        try:
            results[text] = read(text)
        except (ProblemError, assignments.AssignmentError):
            continue
    assert len(results) > len(texts) / 4
    return results


def wrongly_refused(texts, ours, ask, count):
    """One bad input fails a whole run, so each needs its own, and a sample must do."""
    refused = [text for text in texts if text not in ours]
    taken = {}
    for text in random.Random(0).sample(refused, min(count, len(refused))):
        with suppress(subprocess.CalledProcessError):
            taken[text] = ask(text)
    return taken


def helm_prints(folder, template, values, *flags):
    (folder / "templates").mkdir(exist_ok=True)
    (folder / "templates/all.yaml").write_text(f"json: {{{{ {template} | toJson | quote }}}}")
    (folder / "Chart.yaml").write_text("{apiVersion: v2, name: c, version: 1.0.0}")
    (folder / "values.yaml").write_text(values)
    printed = subprocess.check_output([program("helm"), "template", folder, *flags])
    return json.loads(yaml.load(printed)["json"])


def differences(ours, theirs, spelled=repr):
    return {k: (v, theirs[k]) for k, v in ours.items() if spelled(v) != spelled(theirs[k])}


DIGITS = ["", "0", "1", "7", "9", "10", "_", "1_0", "F", "9223372036854775808", "1" * 21]
SCALARS = [
    *joined(
        1500,
        ["", "", "+", "-"],
        ["", "", "", "0", "0x", "0X", "0o", "0O", "0b", "0b-", "0o+", "."],
        DIGITS,
        ["", "", "", "", ".", "e", "E+", "e-", ".e", ":", "_"],
        DIGITS[:8],
    ),
    *joined(
        300,
        ["2024-01-02", "2024-1-2", "2023-02-29", "0001-01-01", "0000-01-01"],
        ["T03:04:05", "t3:4:5", " 03:04:05", "  3:04:05", "T24:00:00", "T03:04", ""],
        ["", "", ".10", ",5", ".1234567891"],
        ["", "Z", "+01:00", "-00:00", " Z", "+1"],
    ),
    *(
        case(word)
        for word in ("y", "no", "on", "off", "true", "null", "~", "nan", "inf", "=")
        for case in (str.lower, str.upper, str.title, lambda w: w.title().swapcase())
    ),
]


def as_float(value):
    """Both programs print by way of JSON, whose numbers are floats."""
    return float(value) if type(value) in (int, float) else repr(value)


@pytest.mark.parametrize("dialect", Dialect)
def test_scalars_mean_what_they_mean_to_kustomize_and_helm(dialect, tmp_path):
    ours = accepted(lambda text: yaml.load(f"v: {text}", dialect=dialect)["v"], SCALARS)

    def ask(*texts):
        listed = "all:\n" + "".join(f"- v: {text}\n" for text in texts)
        if dialect is Dialect.KUBECTL:
            return [each["v"] for each in helm_prints(tmp_path, ".Values.all", listed)]
        (tmp_path / "kustomization.yaml").write_text("resources: [a.yaml]")
        (tmp_path / "a.yaml").write_text(
            f"apiVersion: a/v1\nkind: A\nmetadata: {{name: a}}\n{listed}"
        )
        printed = subprocess.check_output([program("kustomize"), "build", tmp_path])
        return [each["v"] for each in yaml.load(printed)["all"]]

    assert differences(ours, dict(zip(ours, ask(*ours), strict=True)), as_float) == {}
    assert wrongly_refused(SCALARS, ours, ask, 3) == {}


def test_ranges_admit_what_helms_admit(tmp_path):
    term = (
        ["", "=", "!=", ">", "<", ">=", "<=", "=>", "~", "~>", "^", "^ ", "v"],
        ["0", "0", "1", "1", "*"],
        ["", ".0", ".1", ".x", ".0.0", ".0.1", ".1.0", ".1.1", ".0.x", ".1.*", ".x.1"],
        ["", "", "", "-0", "-rc.1", "+b"],
    )
    texts = joined(600, *term) + joined(150, *term, [" ", ", ", " || ", " - "], *term)
    versions = list(map("".join, product("012", [".0", ".1"], [".0", ".1", ".2"], ["", "-rc.1"])))
    parsed = {each: Version.parse(each) for each in versions}
    ours = {
        text: [each for each in versions if parsed[each] in admitted]
        for text, admitted in accepted(Range.parse, texts).items()
    }
    template = """$all := dict }}{{ range $r := .Values.ranges }}{{ $in := list }}
        {{- range $.Values.versions }}{{ if semverCompare $r . }}{{ $in = append $in . }}
        {{- end }}{{ end }}{{ $_ := set $all $r $in }}{{ end }}{{ $all"""

    def ask(*ranges):
        return helm_prints(tmp_path, template, json.dumps({"ranges": ranges, "versions": versions}))

    assert differences(ours, ask(*ours)) == {}
    assert wrongly_refused(texts, ours, ask, 4) == {}


def test_target_paths_set_what_helm_sets(tmp_path):
    steps = ["", "", ".a", ".b", "[0]", "[2]", r".a\.b"]
    value = ["", "x", "0", "-07", "007", "1.5", "True", "null", "{1,x}", "{}", r"a\,b", "=", "é "]
    texts = joined(900, ["@"], steps, steps, ["="], value, [",@"], steps, steps, ["="], value)
    keys = {text: f"k{number}" for number, text in enumerate(texts)}

    def assigned(text):
        values = {}
        for each in assignments.parse(text.replace("@", keys[text]), guess_types=True):
            assignments.Assigner().assign(values, each)
        return values.get(keys[text])

    def ask(*some):
        flags = [f"--set={text.replace('@', keys[text])}" for text in some]
        printed = helm_prints(tmp_path, ".Values", "", *flags)
        return {text: printed.get(keys[text]) for text in some}

    ours = accepted(assigned, texts)
    assert differences(ours, ask(*ours), lambda value: json.dumps(value, sort_keys=True)) == {}
    assert wrongly_refused(texts, ours, ask, 15) == {}


def files_in(folder):
    files = (each for each in folder.rglob("*") if each.is_file() and not each.is_symlink())
    return {
        str(each.relative_to(folder)): (each.read_bytes(), bool(each.stat().st_mode & 0o100))
        for each in files
    }


@pytest.mark.parametrize("flags", ["--format=gnu", "--format=pax", "-S", "-S --format=pax"])
def test_archives_pass_between_tar_and_us(flags, tmp_path):
    if b"GNU" not in subprocess.check_output(["tar", "--version"]):
        pytest.skip("needs GNU tar")
    before, after = tmp_path / "before", tmp_path / "after"
    names = ["a", "é ü", "1" * 255, "-x", "a\nb", "a=b"]
    for size, path in enumerate(joined(20, names, ["/"], names, ["/"], names)):
        (before / path).parent.mkdir(parents=True, exist_ok=True)
        (before / path).write_bytes(random.Random(size).randbytes(size * 128))
        (before / path).chmod(0o755 if size % 2 else 0o644)
    (before / "link").symlink_to("holes")
    (before / "holes").write_bytes(b"start")
    os.truncate(before / "holes", 1 << 16)
    subprocess.run(["tar", *flags.split(), "-czf", "../theirs", "."], cwd=before, check=True)

    with (tmp_path / "theirs").open("rb") as theirs, (tmp_path / "ours").open("wb") as ours:
        write_archive(read_archive(theirs, Pack(tmp_path), "it", SizeLimits()).contents, ours)

    after.mkdir()
    subprocess.run(["tar", "-xzf", "../ours"], cwd=after, check=True)
    assert files_in(after) == files_in(before)
