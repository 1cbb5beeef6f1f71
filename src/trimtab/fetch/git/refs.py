"""Which commit `spec.ref` means, given what the remote lists."""

import difflib
import re
from typing import NamedTuple

from trimtab.api.sources import GitRef
from trimtab.fetch.selection import listed
from trimtab.formats.semver import Range, Version
from trimtab.problem import Problem, ProblemError

DEFAULT_BRANCH = "master"
HEADS = "refs/heads/"
TAGS = "refs/tags/"

_PEELED = "^{}"
_COMMIT = re.compile(r"[0-9a-f]{40}")


class Listing(NamedTuple):
    # An annotated tag maps to the commit that it points to.
    commits: dict[str, str]
    default_branch: str = ""

    def names(self, prefix: str) -> list[str]:
        return [ref.removeprefix(prefix) for ref in self.commits if ref.startswith(prefix)]


class Target(NamedTuple):
    # What the revision shows before the `@`.
    label: str
    commit: str
    # What to fetch. Empty for a commit that may be anywhere.
    ref: str
    # The commit was asked for by its hash, so `ref` may have moved past it.
    pinned: bool = False

    @property
    def revision(self) -> str:
        return f"{self.label}@sha1:{self.commit}" if self.label else f"sha1:{self.commit}"


def parse_listing(output: bytes) -> Listing:
    commits, default_branch = {}, ""
    for line in output.decode(errors="replace").split("\n"):
        value, _, ref = line.partition("\t")
        if value.startswith("ref: "):
            if ref == "HEAD":
                default_branch = value.removeprefix(f"ref: {HEADS}")
        elif ref:
            # A peeled line follows its tag's own.
            commits[ref.removesuffix(_PEELED)] = value
    return Listing(commits, default_branch)


def listing_options(ref: GitRef) -> tuple[str, ...]:
    """Narrows the listing on the server: a busy repository has far more pull requests."""
    if ref.name and not ref.commit:
        if ref.name.startswith(HEADS):
            return ("--heads",)
        return ("--tags",) if ref.name.startswith(TAGS) else ()
    return ("--tags",) if (ref.tag or ref.semver) and not ref.commit else ("--heads",)


def candidates(ref: GitRef, listing: Listing) -> list[Target]:
    """One target, or none; several only for tags whose versions differ in nothing that counts."""
    if ref.commit:
        commit = _full_hash(ref.commit)
        branch = HEADS + ref.branch if ref.branch else ""
        if branch and branch not in listing.commits:
            return []
        return [Target(ref.name or ref.branch, commit, branch, pinned=True)]
    if ref.name:
        wanted = {ref.name: ref.name.removesuffix(_PEELED)}
    elif ref.tag:
        wanted = {ref.tag: TAGS + ref.tag}
    elif ref.semver:
        wanted = {tag: TAGS + tag for tag in _highest(listing.names(TAGS), ref.semver)}
    else:
        branch = ref.branch or DEFAULT_BRANCH
        wanted = {branch: HEADS + branch}
    return [
        Target(label, listing.commits[name], name)
        for label, name in wanted.items()
        if name in listing.commits
    ]


def explain_missing(ref: GitRef, listing: Listing) -> Problem:
    """`listing` is the remote's whole listing."""
    if not listing.commits:
        return Problem("git-repository-empty", "git repository is empty", "push a commit to it")
    tags = _newest_first(listing.names(TAGS))
    if ref.commit or not (ref.name or ref.tag or ref.semver):
        return _missing_branch(ref, listing)
    if ref.name:
        return Problem(
            "git-ref-missing",
            f"unable to resolve ref '{ref.name}' to a specific commit; the remote has:"
            f" {listed(_closest_first(ref.name, list(listing.commits)))}",
            "set spec.ref.name to a full reference, such as refs/heads/main",
        )
    if ref.tag:
        return Problem(
            "git-tag-missing",
            f"couldn't find remote ref \"{TAGS}{ref.tag}\"; the remote's tags are:"
            f" {listed(_closest_first(ref.tag, tags))}",
            "correct spec.ref.tag, or push the tag",
        )
    return Problem(
        "git-semver-unmatched",
        f"no match found for semver: {ref.semver}; the remote's tags are: {listed(tags)}",
        "widen spec.ref.semver, or push a tag with three numbers;"
        " only a range such as '>=1.0.0-0' admits pre-releases",
    )


def _missing_branch(ref: GitRef, listing: Listing) -> Problem:
    branch, default = ref.branch or DEFAULT_BRANCH, listing.default_branch
    implied = "" if ref.branch else " (which is used when spec.ref names nothing)"
    return Problem(
        "git-branch-missing",
        f"couldn't find remote ref \"{HEADS}{branch}\"{implied}; the remote's branches are:"
        f" {listed(_closest_first(branch, listing.names(HEADS)))}"
        + (f"; its default is '{default}'" if default else ""),
        "set spec.ref.branch to one of them, or push the branch",
    )


def _full_hash(commit: str) -> str:
    if not _COMMIT.fullmatch(cleaned := commit.strip().lower()):
        raise ProblemError(
            Problem(
                "git-commit-invalid",
                f"spec.ref.commit '{commit}' is not a full commit hash",
                "write all 40 digits, as `git rev-parse` prints them",
            )
        )
    return cleaned


def _versions(tags: list[str]) -> dict[str, Version]:
    """`v1` and `v1.2` are moving tags or dates more often than they are releases."""
    parsed = ((tag, Version.parse(tag)) for tag in tags if tag.count(".") >= 2)
    return {tag: version for tag, version in parsed if version}


def _highest(tags: list[str], range_text: str) -> list[str]:
    wanted = Range.parse(range_text)
    matching = {tag: version for tag, version in _versions(tags).items() if version in wanted}
    highest = max(matching.values(), default=None)
    return [tag for tag, version in matching.items() if version == highest]


def _newest_first(tags: list[str]) -> list[str]:
    versions = _versions(tags)
    others = [tag for tag in tags if tag not in versions]
    return [*sorted(versions, key=versions.__getitem__, reverse=True), *others]


def _closest_first(wanted: str, names: list[str]) -> list[str]:
    return list(dict.fromkeys([*difflib.get_close_matches(wanted, names[:2000]), *names]))
