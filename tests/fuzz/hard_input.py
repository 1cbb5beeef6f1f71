"""Input that is past a limit, or that once crashed or stalled a parser.

As a program, it reads each under caps on memory and CPU time, and prints what came of it.
"""

import base64
import gc
import gzip
import io
import json
import resource
import tarfile
import tempfile
import zlib
from functools import partial
from pathlib import Path

import msgspec

from tests.fuzz.targets import outcome, tar_with
from tests.support.rendering import REQUIRED, config_map, tree_of
from trimtab.api.kustomizations import KustomizationSpec
from trimtab.api.releases import ValuesReference
from trimtab.fetch.archive import read_archive
from trimtab.fetch.charts.helmignore import HelmIgnore
from trimtab.fetch.charts.values_files import merge_files
from trimtab.fetch.contents import Contents, File, Pack, SizeLimits
from trimtab.fetch.generator.globs import DeepGlob
from trimtab.fetch.oci.manifest import parse_manifest
from trimtab.fetch.selection import without_ignored
from trimtab.formats import yaml
from trimtab.formats.chart import Chart
from trimtab.formats.chart import archive as chart_archive
from trimtab.formats.regex import compile_regex
from trimtab.helm import record
from trimtab.problem import ProblemError
from trimtab.render.addons.manifests import objects_of
from trimtab.render.helm import output, subcharts
from trimtab.render.helm.values import compose
from trimtab.render.kustomize.origins import Origins
from trimtab.render.kustomize.plan import plan
from trimtab.render.substitution import Substitution, Variables

MEMORY_BYTES = 400 << 20
# Many times what all the cases take. Unlike the clock, it stops while others have the CPU.
CPU_SECONDS = 120
MIB = 1 << 20


def gigabyte():
    """A megabyte of .tar.gz."""
    member = tarfile.TarInfo("c/a")
    member.size = 1 << 30
    return io.BytesIO(gzip.compress(member.tobuf()) + gzip.compress(bytes(MIB)) * 1024)


def code_of(read, *arguments):
    # What the case before has left must not count against this one.
    gc.collect()
    try:
        read(*arguments)
    except ProblemError as error:
        return error.problem.code
    return "accepted"


def raw_pax(records):
    return tar_with(kind=tarfile.XHDTYPE, content=records) + tar_with()


def nested(template, times, innermost):
    for _ in range(times):
        innermost = template.replace("@", innermost)
    return innermost


def copies(thousands):
    """A few kilobytes that stand for so many values, and are quick to read."""
    return f"a: &a [{'x,' * 999}]\nb: [{'*a,' * thousands}]\n"


def planned(files):
    plan(msgspec.convert(REQUIRED, KustomizationSpec), tree_of(files), allow_remote_bases=False)


def overlays(count, text=""):
    files = {f"{n}/{K}": f"resources: [../{n + 1}]\n{text}" for n in range(count)}
    return files | {K: "resources: ['0']", f"{count}/{K}": "resources: []"}


def selected(texts, size=None):
    """Each text is the ignore file of a directory."""
    files = {
        f"{n}/.sourceignore": File(size or len(text), False, text.encode)
        for n, text in enumerate(texts)
    }
    without_ignored(Contents(files), None)


def chart_of(depth, text=""):
    """Each chart holds the next, and has `text` in its Chart.yaml."""
    content = f"name: c\nversion: 1.0.0\n{text}".encode()
    return Chart.from_files({"charts/c/" * n + "Chart.yaml": content for n in range(depth + 1)})


def substituted(value, objects):
    variables = Variables({"v": value}, frozenset(), {})
    substitution = Substitution(variables, Origins(tree_of({}), {}), frozenset())
    for _ in range(objects):
        substitution.apply({"k": "${v}"}, "k: ${v}\n")


def stored(*config):
    """Reads a release's record, whose values are these pieces of JSON."""
    packer = zlib.compressobj(1, wbits=31)
    head = b'{"name":"a","info":{},"chart":{},"version":1,"namespace":"n","config":'
    packed = b"".join(map(packer.compress, (head, *config, b"}")))
    record.decode(base64.b64encode(base64.b64encode(packed + packer.flush())), "it")


K = "kustomization.yaml"
# Two of them are too many.
HALF = copies(600)
ANNOTATED = b'{"schemaVersion":2,"layers":[],"annotations":{"a":"%s"}}' % (b"x" * MIB)
TWICE = "dependencies: [{name: c, version: '*'}, {name: c, version: '*', alias: d}]"
LAUGHS = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12))
INDEX = "apiVersion: v1\nentries:\n  app:\n  - name: app\n    description: "
SHARED_LISTS = "let a = 1..99; " + "let a = map(a, a); " * 9
BAD_TARS = {
    "sparse map cut short": tar_with(kind=tarfile.GNUTYPE_SPARSE, form=tarfile.GNU_FORMAT)[:482]
    + b"\1".ljust(30, b"\0"),
    "size that leads back": tar_with() + tar_with({"size": "-1536"}),
    "size beyond its entry": tar_with({"GNU.sparse.realsize": "1024"}) + tar_with(),
    "overlapping parts": tar_with({"GNU.sparse.map": "1,1,0,1", "GNU.sparse.size": "9"}),
    "digits in a pax header": tar_with({"comment": "1" * 900_000}),
    "overlapping pax records": raw_pax(b"2 " * 450_000 + b"="),
}
# By parser and name: the input, and its Problem's code.
INPUTS = {
    ("yaml", "aliases"): (LAUGHS, "yaml-too-complex"),
    ("yaml", "lines"): ("\n" * 2 * MIB + "]", "yaml-too-complex"),
    ("yaml", "depth"): ("{a: " * MIB, "yaml-too-complex"),
    ("yaml", "tag that is not UTF-8"): ("a: !x%C0%80 b", "yaml-invalid"),
    ("yaml", "directive that is not UTF-8"): ("%TAG !e! %ED%A0%80\n---\na", "yaml-invalid"),
    ("substitution", "growth"): ("${long//x/${long}}", "substitution-invalid"),
    ("substitution", "depth"): ("${x:=" * 100_000, "substitution-invalid"),
    ("substitution", "many globs"): ("${long##*x}" * 90_000, "substitution-invalid"),
    ("substitution", "many replacements"): ("${long//x/}" * 90_000, "substitution-invalid"),
    ("target-path", "many long lists"): (
        "a=1" + "".join(f",k{n}[65536]=1" for n in range(9000)),
        "values-path-invalid",
    ),
    ("target-path", "steps"): ("a." * 31 + "a=1", "values-path-invalid"),
    ("target-path", "index"): ("a[65537]=1", "values-path-invalid"),
    ("target-path", "long content"): ("a=" + "x" * 4 * MIB, "accepted"),
    ("semver", "length"): ("1 " * MIB, "semver-range-invalid"),
    ("expr", "length"): ("1+" * 4 * MIB, "condition-invalid"),
    ("expr", "unclosed comments"): ("/* " * 300_000, "condition-invalid"),
    ("expr", "nested chains"): (nested("0 < (@) < 1", 40, "1"), "condition-failed"),
    ("expr", "long range"): ("len(1..9999999999) > 0", "condition-failed"),
    ("expr", "shared lists as a key"): (f"{SHARED_LISTS}result.n[a]", "condition-failed"),
    ("expr", "digits"): (f"float('{'1' * 200_000}x') > 0", "condition-failed"),
    ("expr", "long trim"): (f"trim('{'a' * 300_000}', '{'š' * 300_000}a') == ''", "accepted"),
    ("expr", "costly pattern"): (
        f"none(1..99, '{'ab' * 30_000}' matches '(.*a){{1000}}c')",
        "condition-failed",
    ),
    ("expr", "half a character"): (r"'\ud800' matches 'a'", "condition-failed"),
    ("expr", "duration of NaN"): ("duration('1s') * (0 / 0) == nil", "condition-failed"),
    ("cel", "length"): ("1+" * MIB, "cel-invalid"),
    ("cel", "depth"): ("(" * 9000, "cel-invalid"),
    ("cel", "work"): (nested("[0, 1, 2, 3].all(x, @)", 15, "true"), "cel-failed"),
    ("jsonpath", "matches"): ("{.l" + f"[{'*,' * 999}*]" * 2 + "}", "jsonpath-invalid"),
    ("jsonpath", "work"): ("{" + f"[{'*,' * 9999}*][{'9,' * 9999}9]" + "}", "jsonpath-invalid"),
    ("jsonpath", "spaces in a filter"): ("{[?(@" + " " * 100_000 + "!)]}", "jsonpath-invalid"),
    ("jsonpath", "depth in a filter"): ("{[?(@==" + "[" * 100_000 + ")]}", "jsonpath-invalid"),
    ("cron", "endless duration"): (f"@every {'9' * 400}h", "accepted"),
    ("ignore", "unclosed classes"): ("[" * 100_000, "accepted"),
    ("ignore", "patterns"): ("".join(f"a{n}*\n" for n in range(99_999)), "ignore-rules-too-large"),
    ("chart-index", "entry"): (INDEX + "x" * 5 * MIB, "chart-index-too-complex"),
    ("chart-index", "aliases"): (LAUGHS, "chart-index-too-complex"),
    ("chart-index", "tag that is not UTF-8"): ("a: !x%C0%80 b", "chart-index-invalid"),
    ("archive", "path"): (tar_with(name="a/" * 2048 + "a"), "artifact-invalid"),
    ("archive", "files"): (tar_with() * 200, "source-too-many-files"),
    ("chart-archive", "file"): (tar_with(content=bytes(6 * MIB)), "chart-file-too-large"),
    **{("archive", name): (data, "artifact-invalid") for name, data in BAD_TARS.items()},
    **{("chart-archive", name): (data, "chart-archive-corrupt") for name, data in BAD_TARS.items()},
}
TOO_MUCH_YAML = {
    "yaml: length": lambda: yaml.load(b"#" * (64 * MIB + 1)),
    "yaml: values": lambda: yaml.load(f"[{'a,' * 5 * MIB}]"),
    "yaml: deep values with lines": lambda: list(
        yaml.documents(f"{'- ' * 190}[{'a,' * 300_000}]\n---\n{copies(800)}")
    ),
    "kustomization: values": lambda: planned({K: f"x: [{'[],' * 5 * MIB}]"}),
    "kustomization: many files": lambda: planned(overlays(50, copies(20))),
    "kustomization: resources with aliases": lambda: planned({"a.yaml": HALF, "b.yaml": HALF}),
    "chart: Chart.yaml files": lambda: chart_of(1, HALF),
    "chart: aliases of aliases": lambda: subcharts.enabled(chart_of(20, TWICE), {}),
    "chart: values files": lambda: merge_files(tree_of({"a": HALF}), "aa", ignore_missing=False),
    "chart: valuesFrom": lambda: compose(
        [(ValuesReference(kind="Secret", name="s"), HALF.encode())] * 2, None, "ns"
    ),
    "add-on: keys": lambda: objects_of(
        {"kind": "ConfigMap", "data": dict.fromkeys("ab", f"{config_map('a')}{HALF}")}
    ),
    "substitution: values": lambda: substituted(f"[&a [{'x,' * 999}], {'*a,' * 600}]", 2),
}
# By name: what reads the input, and its Problem's code.
CALLS = {
    **{name: (read, "yaml-too-complex") for name, read in TOO_MUCH_YAML.items()},
    "kustomization: depth": (lambda: planned(overlays(64)), "kustomization-too-deep"),
    "kustomization: greatest depth": (lambda: planned(overlays(63)), "accepted"),
    "substitution: many objects": (lambda: substituted("x" * MIB, 65), "substitution-invalid"),
    "ignore: a file": (lambda: selected([""], size=500 * MIB), "ignore-rules-too-large"),
    "ignore: many files": (lambda: selected(["a" * 999] * 999), "ignore-rules-too-large"),
    "ignore: wide ranges": (lambda: selected(["[ -\uffff]\n" * 999]), "ignore-rules-too-large"),
    "helmignore: a file": (lambda: HelmIgnore(b"\n" * 5 * MIB), "ignore-rules-too-large"),
    "helmignore: patterns": (lambda: HelmIgnore(b"a*\n" * MIB), "ignore-rules-too-large"),
    "regex: size": (lambda: compile_regex(r"\pL{999}"), "regex-invalid"),
    "oci: annotations": (lambda: parse_manifest(ANNOTATED, "it"), "oci-manifest-invalid"),
    "glob: length": (lambda: DeepGlob("a" * 4097), "generator-glob-invalid"),
    "chart: depth": (lambda: chart_of(21), "chart-too-deep"),
    "chart: output": (
        lambda: output.read([output.Document("t", HALF)] * 2),
        "chart-output-unreadable",
    ),
    "record: size": (lambda: stored(*[b" " * MIB] * 128, b"{}"), "release-record-corrupt"),
    "record: values": (
        lambda: stored(b'{"a":[', *[b"[]," * MIB] * 9, b"1]}"),
        "release-record-corrupt",
    ),
    "record: commas in a text": (lambda: stored(b'{"a":"\\"', b"," * 3 * MIB, b'"}'), "accepted"),
}
CASES = {
    f"{parser}: {name}": (
        partial(outcome, parser, data if isinstance(data, bytes) else data.encode()),
        code,
    )
    for (parser, name), (data, code) in INPUTS.items()
} | {
    **{name: (partial(code_of, read), code) for name, (read, code) in CALLS.items()},
    "archive: a gigabyte": (
        lambda: code_of(
            read_archive, gigabyte(), Pack(Path(tempfile.gettempdir())), "it", SizeLimits()
        ),
        "source-too-large",
    ),
    "chart-archive: a gigabyte": (
        lambda: code_of(chart_archive.unpack, gigabyte(), chart_archive.Allowance()),
        "chart-too-large",
    ),
}

if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
    gc.freeze()
    print(json.dumps({name: [read(), code] for name, (read, code) in CASES.items()}))  # noqa: T201
