"""Input that is past a limit, or that once crashed or stalled a parser.

As a program, it reads each under a cap on memory, and prints what came of it.
"""

import gzip
import io
import json
import resource
import tarfile
import tempfile
from functools import partial
from pathlib import Path

from tests.fuzz.targets import outcome, tar_with
from trimtab.fetch.archive import read_archive
from trimtab.fetch.contents import Pack, SizeLimits
from trimtab.formats.chart import archive as chart_archive
from trimtab.problem import ProblemError

MEMORY_BYTES = 400 << 20
MIB = 1 << 20


def gigabyte():
    """A megabyte of .tar.gz."""
    member = tarfile.TarInfo("c/a")
    member.size = 1 << 30
    return io.BytesIO(gzip.compress(member.tobuf()) + gzip.compress(bytes(MIB)) * 1024)


def code_of(read, *arguments):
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
    ("chart-index", "entry"): (INDEX + "x" * 5 * MIB, "chart-index-too-complex"),
    ("chart-index", "aliases"): (LAUGHS, "chart-index-too-complex"),
    ("chart-index", "tag that is not UTF-8"): ("a: !x%C0%80 b", "chart-index-invalid"),
    ("archive", "files"): (tar_with() * 200, "source-too-many-files"),
    ("chart-archive", "file"): (tar_with(content=bytes(6 * MIB)), "chart-file-too-large"),
    **{("archive", name): (data, "artifact-invalid") for name, data in BAD_TARS.items()},
    **{("chart-archive", name): (data, "chart-archive-corrupt") for name, data in BAD_TARS.items()},
}
CASES = {
    f"{parser}: {name}": (
        partial(outcome, parser, data if isinstance(data, bytes) else data.encode()),
        code,
    )
    for (parser, name), (data, code) in INPUTS.items()
} | {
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
    print(json.dumps({name: [read(), code] for name, (read, code) in CASES.items()}))  # noqa: T201
