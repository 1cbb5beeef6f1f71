import pytest

from trimtab.api.meta import LocalRef
from trimtab.api.sources import GitInclude, include_cycle
from trimtab.fetch.contents import Contents, File
from trimtab.fetch.ignore import is_ignored, parse_rules
from trimtab.fetch.selection import copy_include, without_ignored
from trimtab.problem import ProblemError


def contents_of(paths, **texts):
    contents = Contents()
    for path, data in {**dict.fromkeys(paths.split(), b""), **texts}.items():
        contents.add_file(path, File(len(data), False, lambda data=data: data))
    return contents


@pytest.mark.parametrize(
    ("patterns", "ignored", "kept"),
    [
        ("*.md", "a.md x/a.md x.md/a", "a.mdx"),
        ("/a", "a a/b", "x/a"),
        ("a/b", "a/b a/b/c", "x/a/b"),
        ("a/", "a/b x/a/b", "a x/a"),
        ("/*\n!/deploy", "a b/c", "deploy/a deploy/x/a"),
        ("a/\n!a/b", "a/c", "a/b"),
        ("*.md\n!docs/", "a.md", "docs/a.md"),
        ("a/**", "a a/b/c", "b"),
        ("**/a/b", "a/b x/a/b", "a/x/a/b"),
        ("a/**/z", "a/z a/b/c/z", "a/b"),
        ("x/a**", "", "x/a x/ab"),
        ("[^a]\n[x-z]?", "b ya", "a"),
        ("[!a]", "a !", "b"),
        ("[a\n\\", "", "[a a \\"),
        ("#a\n\\#b\n\\!c\nd  \r\n", "#b !c d", "#a"),
        ("*a" * 30 + "b", "", "a" * 200),
    ],
)
def test_patterns_match_as_in_flux(patterns, ignored, kept):
    rules = parse_rules(patterns)
    assert [
        path for path in f"{ignored} {kept}".split() if is_ignored(rules, path)
    ] == ignored.split()


PATHS = "a.yaml logo.png .gitignore .github/ci x/.sops.yaml x/a.yaml"


@pytest.mark.parametrize("spec_ignore", [None, "", "# nothing\n\n"])
def test_the_defaults(spec_ignore):
    kept = without_ignored(contents_of(PATHS), spec_ignore)
    assert (set(kept.files), kept.directories) == ({"a.yaml", "x/a.yaml"}, {"x"})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_one_pattern_anywhere_switches_the_defaults_off(encoding):
    contents = contents_of(PATHS, **{"x/.sourceignore": "a.yaml\r\n.s*".encode(encoding)})
    assert set(without_ignored(contents, None).files) == {"a.yaml", "logo.png", ".github/ci"}


def test_deeper_files_win_and_the_spec_wins_over_all():
    files = {"-/.sourceignore": b"!a\n!b", ".sourceignore": b"a\nb\n.*"}
    assert set(without_ignored(contents_of("a -/a -/b", **files), "b").files) == {"-/a"}


@pytest.mark.parametrize(
    ("from_path", "to_path", "added"),
    [
        ("", "", "lib/top lib/sub/deep"),
        ("./sub/", "own/new", "own/new/deep"),
        ("../../top", "/../copy", "copy"),
        ("top", "own/file", ""),
    ],
)
def test_includes(from_path, to_path, added):
    target = contents_of("own/file")
    include = GitInclude(repository=LocalRef(name="lib"), from_path=from_path, to_path=to_path)
    copy_include(target, include, contents_of("top sub/deep"))
    assert set(target.files) == {"own/file", *added.split()}


@pytest.mark.parametrize(
    ("from_path", "to_path", "code"),
    [
        ("none", "", "git-include-path-missing"),
        ("", "own", "git-include-path-taken"),
        ("", ".", "git-include-path-taken"),
        ("top", "own/file/below", "git-include-path-taken"),
    ],
)
def test_bad_includes(from_path, to_path, code):
    include = GitInclude(repository=LocalRef(name="lib"), from_path=from_path, to_path=to_path)
    with pytest.raises(ProblemError, match=code):
        copy_include(contents_of("own/file"), include, contents_of("top"))


def test_a_cycle_is_named_only_for_its_members():
    includes = {"outside": "a", "a": "bd", "b": "c", "c": "a", "d": ""}.__getitem__
    assert include_cycle("a", includes).message.endswith("a -> b -> c -> a")
    assert include_cycle("outside", includes) is None
