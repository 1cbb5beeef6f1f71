"""Each parser as a function of bytes, with inputs to start from and words to splice in."""

import asyncio
import gzip
import io
import tarfile
import tempfile
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from trimtab.api.releases import ValuesReference
from trimtab.fetch import ignore
from trimtab.fetch.archive import read_archive
from trimtab.fetch.charts.helmignore import HelmIgnore
from trimtab.fetch.charts.index_reader import read_index
from trimtab.fetch.contents import Pack, SizeLimits
from trimtab.formats import cel, envsubst, expr, jsonpath, yaml
from trimtab.formats.chart import archive as chart_archive
from trimtab.formats.cron import parse_cron
from trimtab.formats.duration import format_duration, parse_duration
from trimtab.formats.labels import parse_selector
from trimtab.formats.semver import Range, Version
from trimtab.problem import ProblemError
from trimtab.render.helm.values import compose

BODY = {"n": 2.0, "s": "web-1", "l": [{"up": True, "v": 1}, {"up": False}, [], "é"], "z": None}
VARIABLES = {"v": "ab.cd/ab.ef", "e": "", "n": "2", "u": "éßÉ", "long": "x" * 100_000}


class Target(NamedTuple):
    run: Callable[[bytes], object]
    seeds: tuple[str | bytes, ...]
    words: str


TARGETS: dict[str, Target] = {}


def outcome(name, data):
    """A Problem's code, or "accepted". Any other exception is a fault."""
    try:
        TARGETS[name].run(data)
    except ProblemError as error:
        return error.problem.code
    except envsubst.SubstitutionError:
        return "substitution-invalid"
    return "accepted"


def target(name, *seeds, words):
    return lambda run: TARGETS.setdefault(name, Target(run, seeds, words)).run


def text(data):
    return data.decode(errors="replace")


@target(
    "yaml",
    "a: &x {b: [1, 0x1F, 1e3, 2024-01-02T03:04:05Z]}\nc:\n  <<: [*x]\n  d: |\n    e\n---\n- ~\n",
    '%TAG !e! tag:a,2000:\n---\n? !e!x%C3%A9 a\n: !!binary aGk=\nb: "\\u00e9\\n"\nc: !!int 1',
    words=r"<<: &x *x !!float !!null !!bool !<a> %ED%A0%80 %C0%80 \ud800 \U0010FFFF \0 .inf ---",
)
def _yaml(data):
    for dialect in yaml.Dialect:
        for document in yaml.documents(data, dialect=dialect):
            document.line_of("c", "b", 0)
            assert yaml.load(yaml.dump_all([document.value]), dialect=dialect) == document.value


@target(
    "substitution",
    "$$ ${#u} ${v^^} ${v:1:${n}} ${v##*[a-c]?} ${v%.*} ${v//ab/\\/} ${v/#a/b} ${x:=${e}}",
    words="${ ${v ${u ${n} } :- := ## %% // /% [^ ] ,,",
)
def _substitution(data):
    envsubst.substitute(text(data), VARIABLES)


@target("semver", ">=1.2.3-rc.1+b, <2 || ~1.x", "1.2 - 3", "v1.0.0-0", words="|| != ^ ~> .x .* -0")
def _semver(data):
    version = Version.parse(text(data)) or Version.parse("1.2.3-rc.1")
    return version in Range.parse(text(data))


@target("target-path", r"a.b[1][0].c\.d=1,e={x,null,-05}", "l[0].k='1'", words="[0] [9] ,a= { }")
def _target_path(data):
    path, _, content = data.partition(b"=")
    entry = ValuesReference(kind="Secret", name="s", target_path=text(path))
    return compose([(entry, content)], {"l": [1, {}], "m": {"k": None}}, "ns")


@target(
    "expr",
    "let a = result.l[0]?.v ?? 1; 0 < a <= 2 ** 3 / 2 ? all(1..3, # in [1, 2]) : !true",
    "result.s matches '^w\\u00e9' or {a: 1}.a == len(split(`a`, '')[1:]) /* c */",
    "date('2026-01-02') - duration('1h') * 2.5 < now() && join(result.l | map(string(#))) > ''",
    "sort([0 / 0, 1e9]) == fromJSON('[1]') || median(round(0x1F), int('1')) > float('inf')",
    words=" ".join(f"{name}(" for name in expr.functions.FUNCTIONS) + r" \ud800 0/0 1e999 nil",
)
def _expr(data):
    return expr.compile_expression(text(data)).holds(BODY)


@target(
    "cel",
    "has(o.l) && o.l.exists(x, x.?up.orValue(false)) ? size(o.s) % 2 == 1 : {1u: b'a'}[1u] in []",
    "timestamp('2026-01-02T03:04:05Z').getHours('+01:00') < int(duration('1h') + duration('1s'))",
    "'%s %.2f %x'.format([o.l, o.n, 1]).split('', 2).join('\\u00e9').substring(1).matches(r'a')",
    "string(base64.decode('aGk=')).replace('h', '', -1).charAt(0) == string(double('1e3') / 0.0)",
    words=r"uint( bytes( dyn( type( .map(x, .indexOf( optional.of( \ud800 1e308 999999999999 null",
)
def _cel(data):
    return cel.compile_expression(text(data)).evaluate_bool({"o": BODY})


@target(
    "jsonpath",
    "{$.l[?(@.v >= 1)].up}",
    "{..l[0,1:3:2,*]['up']}",
    words="[?(@ )] .. [*] == != 'a' [-1] null",
)
def _jsonpath(data):
    return jsonpath.find_all(text(data), BODY)


@target("selector", "a.b/c=d, e notin (f,g),!h,n>1", words="in notin != == < ( )")
def _selector(data):
    selector = parse_selector(text(data))
    return selector.matches({"n": "2"}), selector.canonical, selector.overlaps(selector)


@target(
    "cron",
    "*/5 1-3,7 ? jan-mar mon;Europe/London",
    "@every 1h30.5m",
    words="@daily ;UTC ;../ feb 31 ms 99999999999999999999",
)
def _cron(data):
    schedule, _, zone = text(data).partition(";")
    parse_cron(schedule, zone).next_after(datetime(2026, 3, 29, tzinfo=UTC))
    return format_duration(parse_duration(schedule.removeprefix("@every ")))


@target("ignore", "# c\n!/a/*/[^a-c]?\\ \n*.yaml\nb/", "a/**/b\n", words=r"** [^ ] \ ! / -")
def _ignore(data):
    rules = ignore.with_built_in(ignore.parse_rules(text(data)))
    for path in ("a/b/c.yaml", "b"):
        assert ignore.sieve(rules)(path) or not ignore.is_ignored(rules, path)
    return HelmIgnore(data).leaves_out("a/b", is_directory=False)


@target(
    "chart-index",
    "apiVersion: v1\nentries:\n  app:\n  - name: app\n    urls:\n    - a.tgz\n    version: 1.0.0\n",
    '{"apiVersion":"v1","entries":{"app":[{"name":"app","version":"1.0.0","urls":["a"]}]}}',
    "apiVersion: v1\nentries: {app: [&x {name: app, version: 1.0}, {<<: *x, created: !!str 1}]}",
    words=r"<<: &x *x !!int !a%C0%80 \ud800 null 1e999 dependencies: digest: --- |",
)
def _chart_index(data):
    return asyncio.run(read_index(io.BytesIO(data))).find("app", "*")


def tar_with(pax=None, *, name="c/a", kind=tarfile.REGTYPE, form=tarfile.PAX_FORMAT, content=b"1"):
    """One entry, without the padding at the archive's end."""
    member = tarfile.TarInfo(name)
    member.type, member.size, member.pax_headers = kind, len(content), pax or {}
    return member.tobuf(form) + content + bytes(-len(content) % tarfile.BLOCKSIZE)


def _with_checksums(data):
    """Or hardly any change to a header would be read."""
    mended = bytearray(data)
    for at in range(0, len(data) - tarfile.BLOCKSIZE + 1, tarfile.BLOCKSIZE):
        if data.startswith(b"ustar", at + 257):
            mended[at + 148 : at + 156] = b"%06o\0 " % tarfile.calc_chksums(data[at : at + 512])[0]
    return mended


_TARS = (
    tar_with({"path": "c/é", "size": "1", "mtime": "1.5"}),
    tar_with({"GNU.sparse.map": "0,1", "GNU.sparse.size": "9"}),
    tar_with({"GNU.sparse.major": "1", "GNU.sparse.minor": "0"}, content=b"1\n0\n1\n"),
    tar_with(name="c/" + "n" * 100, form=tarfile.GNU_FORMAT),
    tar_with(kind=tarfile.GNUTYPE_SPARSE, form=tarfile.GNU_FORMAT),
    tar_with(kind=tarfile.DIRTYPE, content=b"") + tar_with(kind=tarfile.SYMTYPE, content=b""),
)
_TAR_WORDS = "../ -1 -1000 77777777777 size= hdrcharset=BINARY GNU.sparse.realsize="


@target("archive", *_TARS, words=_TAR_WORDS)
def _archive(data):
    packed = io.BytesIO(gzip.compress(_with_checksums(data), 0))
    return read_archive(packed, Pack(Path(tempfile.gettempdir())), "it", SizeLimits(4 << 20, 100))


@target("chart-archive", *_TARS, words=_TAR_WORDS)
def _chart_archive(data):
    packed = io.BytesIO(gzip.compress(_with_checksums(data), 0))
    return chart_archive.unpack(packed, chart_archive.Allowance())
