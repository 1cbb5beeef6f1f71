"""An ArtifactGenerator's copy operations and path pattern."""

import io
import re

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.registry import tar_gz
from trimtab.api.generators import ArtifactGeneratorSpec, CopyOperation, invalid_in
from trimtab.fetch.archive import Unpacked, read_archive
from trimtab.fetch.contents import Contents, Pack, SizeLimits
from trimtab.fetch.generator import build, outputs_of, unmatched_pattern
from trimtab.fetch.generator.globs import DeepGlob, shallow_matches
from trimtab.formats.tree import Tree
from trimtab.problem import ProblemError

LIMITS = SizeLimits(max_bytes=20_000, max_files=100)
FILES = {
    "top.yaml": "top",
    "apps/a.yaml": "a",
    "apps/README.md": "",
    "apps/web/b.yaml": "b",
    "apps/web/test/c.yaml": "c",
    "dist/one.tgz": tar_gz({"chart/one.yaml": "1"}),
    "dist/deep/two.TAR.GZ": tar_gz({"./two.yaml": "2", "logo.png": ""}),
    "dist/notes.txt": "",
    "bad/escape.tgz": tar_gz({"../outside": ""}),
    "bad/bomb.tgz": tar_gz({"zeros": bytes(30_000)}),
    "bad/text.tgz": "not an archive",
    "many/1.tgz": tar_gz({"same": bytes(15_000)}),
    "many/2.tgz": tar_gz({"same": bytes(15_000)}),
}


@pytest.fixture
def made(tmp_path):
    def make(*operations, files=FILES):
        """An operation is (from, to), with a mapping of any other fields after them."""
        pack = Pack(tmp_path)
        source = read_archive(io.BytesIO(tar_gz(files)), pack, "the source", SizeLimits())
        copy = [
            CopyOperation(from_=f"@s/{from_}", to=f"@artifact/{to}", **dict(*more))
            for from_, to, *more in operations
        ]
        return build(copy, {"s": source}, pack, LIMITS)

    return make


EXTRACT, MERGE = {"strategy": "Extract"}, {"strategy": "Merge"}


@pytest.mark.parametrize(
    ("operations", "paths"),
    [
        ([("top.yaml", "")], "top.yaml"),
        ([("./top.yaml", "x/new.yaml")], "x/new.yaml"),
        ([("top.yaml", "x/")], "x/top.yaml"),
        ([("apps/a.yaml", "x/"), ("top.yaml", "x")], "x/a.yaml x/top.yaml"),
        ([("apps/web/", "")], "web/b.yaml web/test/c.yaml"),
        ([("apps/web", "x")], "x/web/b.yaml x/web/test/c.yaml"),
        ([("apps/web/**", "x")], "x/b.yaml x/test/c.yaml"),
        ([("apps/web/*", "")], "apps/web/b.yaml apps/web/test/c.yaml"),
        ([("apps/*.yaml", "x/")], "x/apps/a.yaml"),
        ([("a*/web/**", "")], "apps/web/b.yaml apps/web/test/c.yaml"),
        ([("**/*.yaml", "")], "apps/a.yaml"),
        ([("apps/[^R]?yam[k-m]", "")], "apps/a.yaml"),
        ([("", "", {"exclude": ("apps", "{dist,bad,many}")})], "top.yaml"),
        ([("apps/**", "", {"exclude": ("*.md", "c.yaml")})], "a.yaml web/b.yaml"),
        ([("apps/**", "", {"exclude": ("web/test/**", "apps/R*")})], "a.yaml web/b.yaml"),
        ([("apps/", "", {"exclude": ("**/test", "[!a]*.*")})], "apps/a.yaml"),
        ([("top.yaml", "", {"exclude": ("*.yaml",)})], ""),
        ([("dist/one.tgz", "x", EXTRACT)], "x/chart/one.yaml"),
        ([("dist/*", "", EXTRACT)], "chart/one.yaml"),
        ([("dist/**", "", EXTRACT)], "chart/one.yaml two.yaml"),
        ([("**/{two,three}.*", "", EXTRACT)], "two.yaml"),
        ([("dist/**", "", EXTRACT | {"exclude": ("deep/**",)})], "chart/one.yaml"),
        ([("top.yaml", ".sops.yaml"), ("top.yaml", ".github/")], ""),
    ],
)
def test_what_is_copied_where(made, operations, paths):
    assert sorted(made(*operations).contents.files) == paths.split()


def test_the_last_copy_wins_and_only_content_decides_the_fingerprint(made):
    twice = made(("apps/a.yaml", "x"), ("top.yaml", "x"))

    assert twice.tree.read("x") == b"top"
    assert twice.fingerprint == made(("other", "x"), files={"other": "top"}).fingerprint
    assert twice.fingerprint != made(("apps/a.yaml", "x")).fingerprint
    assert twice.fingerprint != made(("top.yaml", "y")).fingerprint


@pytest.mark.parametrize(
    ("operations", "code", "text"),
    [
        ([("apps/wbe/x", "")], "generator-path-missing", "'apps' has: README.md, a.yaml, web/"),
        ([("app/**", "")], "generator-nothing-matched", "its root has: apps/, bad/"),
        ([("**/c.yaml", "")], "generator-nothing-matched", "one level only"),
        ([("apps/*", "", {"exclude": ("*",)})], "generator-all-excluded", "apps/a.yaml"),
        ([("apps/[", "")], "generator-glob-invalid", "'apps/['"),
        ([("apps", "", {"exclude": ("{a",)})], "generator-glob-invalid", "not closed"),
        ([("apps", "", {"exclude": ("{a,b}" * 9,)})], "generator-glob-invalid", "alternatives"),
        ([("../other", "")], "generator-path-escapes", "inside the source"),
        ([("apps", "x/../../y")], "generator-path-escapes", "inside the artifact"),
        ([("dist/one.tgz", "..", EXTRACT)], "generator-path-escapes", "inside the artifact"),
        ([("top.yaml", "x"), ("apps", "x/")], "generator-path-clash", "'x' is a file"),
        ([("apps", "top.yaml/"), ("top.yaml", "")], "generator-path-clash", "is a directory"),
        ([("dist", "", EXTRACT)], "generator-extract-invalid", "got 'dist'"),
        ([("bad/escape.tgz", "", EXTRACT)], "artifact-invalid", "'../outside' points outside"),
        ([("bad/text.tgz", "", EXTRACT)], "artifact-invalid", "(at bad/text.tgz)"),
        ([("bad/bomb.tgz", "", EXTRACT)], "source-too-large", "the tarball 'bad/bomb.tgz'"),
        ([("many/*", "", EXTRACT)], "source-too-large", "the sum of what is extracted"),
        ([("apps", f"{n}/") for n in range(13)], "source-too-many-files", "the artifact"),
    ],
)
def test_a_failure_names_the_operation_and_the_cause(made, operations, code, text):
    with pytest.raises(ProblemError) as caught:
        made(*operations)

    assert caught.value.problem.code == code
    assert f"copy operation from '@s/{operations[-1][0]}' to '@artifact/" in str(caught.value)
    assert text in str(caught.value)


@pytest.mark.parametrize(
    "saved",
    [
        str.encode,
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.rstrip().encode("utf-16"),
    ],
    ids=["clean", "bom-crlf", "utf-16"],
)
def test_merge_is_helms(made, saved):
    files = {
        "base/v.yaml": saved("z: {keep: 1, list: [1, 2]}\ngone: 1\n"),
        "prod/v.yaml": saved("# One\n---\nz: {list: [3]}\ngone: null\n---\n---\na: 'on'\n"),
    }

    built = made(("base/v.yaml", "", MERGE), ("prod/**", "", MERGE), files=files)

    assert built.tree.read("v.yaml") == b'a: "on"\ngone: null\nz:\n  keep: 1\n  list:\n  - 3\n'


@pytest.mark.parametrize("broken", ["base.yaml", "prod.yaml"])
@pytest.mark.parametrize("text", ["a: 1\nb: 2\nc: d: e\n", "a: 1\n---\n- list\n"])
def test_a_file_that_cannot_be_merged_is_named_with_its_line(made, broken, text):
    files = {"base.yaml": "a: 1", "prod.yaml": "a: 2", broken: text}

    with pytest.raises(ProblemError, match=f"cannot merge '@s/{broken}'") as caught:
        made(("base.yaml", "v.yaml"), ("prod.yaml", "v.yaml", MERGE), files=files)

    assert caught.value.problem.location == f"{broken}:3"


@given(st.text("ab/*?[]{},^!-\\é", max_size=12))
def test_any_glob_matches_or_is_a_problem(pattern):
    tree = Tree.of({"a/b": b"", "é": b"", "\udcff": b""})
    try:
        DeepGlob(pattern).matches("\udcff")
        outcome = set(shallow_matches(tree, pattern))
    except ProblemError as error:
        outcome = {error.problem.code}

    assert outcome <= {"a", *tree.digests, "generator-glob-invalid"}


def spec_of(pattern="", name="{app}", from_="@s/apps/{app}/**", **changes):
    artifact = {"name": name, "copy": [{"from": from_, "to": "@artifact/"}]}
    spec = {"sources": [{"alias": "s", "kind": "Bucket", "name": "s"}], "artifacts": [artifact]}
    spec |= {"pathPattern": pattern} if pattern else {}
    return msgspec.convert(spec | changes, ArtifactGeneratorSpec)


def directories(*paths):
    contents = Contents()
    for path in paths:
        contents.add_directory(path)
    return {"s": Unpacked(contents, Tree.of({}, paths))}


def test_a_pattern_stamps_the_artifacts_for_each_directory():
    spec = spec_of("@s/apps/{app}/env-{env}", "{app}-{env}", "@s/apps/{app}/env-{env}/**")

    outputs = outputs_of(spec, directories("apps/Web/env-dev/deep", "apps/db/env-a", "apps/db/x"))

    assert [(each.name, each.copy[0].from_, labels) for each, labels in outputs] == [
        ("web-dev", "@s/apps/Web/env-dev/**", {"app": "web", "env": "dev"}),
        ("db-a", "@s/apps/db/env-a/**", {"app": "db", "env": "a"}),
    ]


@given(st.lists(st.text("ab", max_size=2), min_size=2, max_size=4), st.text("ab", min_size=1))
def test_captures_in_one_name_are_greedy(literals, name):
    captures = [f"c{n}" for n in range(len(literals) - 1)]
    pattern = "".join(f"{a}{{{b}}}" for a, b in zip(literals, captures, strict=False))
    name = name[:20]
    expected = re.fullmatch("(.+)".join(literals), name)

    outputs = outputs_of(spec_of(f"@s/{pattern}{literals[-1]}", "x", "@s/"), directories(name))

    wanted = [dict(zip(captures, expected.groups(), strict=True))] if expected else []
    assert [each.labels for each in outputs] == wanted


@pytest.mark.parametrize(
    ("spec", "paths", "text"),
    [
        (spec_of("@s/apps/{app}"), ["apps/A", "apps/a"], "'apps/A' and 'apps/a' both resolve"),
        (spec_of("@s/apps/{app}"), ["apps/_a"], "'_a' is not a valid Kubernetes label value"),
        (spec_of("@s/apps/{app}"), ["apps/a_b"], "'a_b' is not a valid Kubernetes object name"),
        (spec_of("@s/apps/{name}"), ["apps/a"], "is not one of its captures ({name})"),
        (spec_of("@s/{app}"), [f"a{n}" for n in range(5001)], "generator-too-many"),
        (spec_of("@s/apps/{app"), [], "a brace is empty or alone"),
        (spec_of("@s/{app}/{app}"), [], "'{app}' cannot be a capture"),
        (spec_of("@s/{a-b}"), [], "'{a-b}' cannot be a capture"),
    ],
)
def test_a_pattern_that_cannot_be_expanded(spec, paths, text):
    with pytest.raises(ProblemError, match=re.escape(text)):
        outputs_of(spec, directories(*paths))


def test_a_pattern_without_a_match_says_what_there_is():
    spec, sources = spec_of("@s/app/{app}"), directories("apps/a")

    assert outputs_of(spec, sources) == []
    assert "its root has: apps/" in unmatched_pattern(spec, sources).message


@pytest.mark.parametrize(
    ("spec", "text"),
    [
        (spec_of(sources=[{"alias": "s", "kind": "Bucket", "name": "s"}] * 2), "source alias 's'"),
        (spec_of("@other/{app}"), "pathPattern source alias 'other' not found"),
    ],
)
def test_aliases_are_unique_and_known(spec, text):
    assert text in invalid_in(spec).message
