"""From `spec.ref` to a commit's files, in scratch repositories that last for one pass.

Nothing is kept between passes, so there is no clone to corrupt, lock or clean, and one tenant's
fetch can never answer another's.
"""

import asyncio
import shutil
import tempfile
from collections import OrderedDict
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import NamedTuple

from trimtab.api.sources import GitRef
from trimtab.fetch.contents import Contents, Pack, SizeLimits, parent_of, using_cache
from trimtab.fetch.git.command import MAX_SUBMODULE_DEPTH, create_repository
from trimtab.fetch.git.damage import is_intact
from trimtab.fetch.git.objects import Commit, Entry, Objects
from trimtab.fetch.git.refs import HEADS, TAGS, Target, candidates, explain_missing, listing_options
from trimtab.fetch.git.remote import Remote
from trimtab.fetch.git.signed import Evidence, split_commit, split_tag
from trimtab.fetch.selection import Sparse
from trimtab.formats.duration import format_duration
from trimtab.problem import Problem, ProblemError, printable

_FETCHED = "refs/fetched"
_RECENT_HISTORY = 50
# Git's own number for "no limit", which also deepens what is shallow already.
_WHOLE_HISTORY = 0x7FFFFFFF
# These blame the remote, but a damaged or full scratch folder brings them about too.
_AMBIGUOUS = ("git-commit-missing", "git-content-invalid", "git-operation-failed")

# A commit's time never changes. Remembering it lets a poll rank equal versions without a fetch.
_commit_times: OrderedDict[str, int] = OrderedDict()
_REMEMBERED_TIMES = 10_000


class Checkout(NamedTuple):
    revision: str
    # Forty hex digits that name the archive.
    commit: str
    subject: str
    contents: Contents


@asynccontextmanager
async def open_session(
    remote: Remote, scratch: Path, limits: SizeLimits
) -> AsyncIterator["Session"]:
    """All that is done in the session shares the remote's one timeout."""
    with using_cache(scratch):
        folder = Path(tempfile.mkdtemp(dir=scratch))
        try:
            session = Session(remote, folder, limits)
            try:
                async with asyncio.timeout(remote.seconds):
                    yield session
            except TimeoutError:
                raise _timed_out(remote) from None
            except ProblemError as error:
                if error.problem.code in _AMBIGUOUS:
                    await asyncio.to_thread(session.check_scratch)
                raise
        finally:
            await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)


class Session:
    def __init__(self, remote: Remote, folder: Path, limits: SizeLimits) -> None:
        self._remote = remote
        self._folder = folder
        self._limits = limits
        self._subject = f"the repository '{remote.address}'"
        self._repositories: list[Objects] = []
        self._downloaded = 0
        self._objects = self._new_repository()
        self._commits: dict[Target, Commit] = {}

    async def resolve(self, ref: GitRef) -> Target:
        """One listing, and no download."""
        listing = await self._remote.list_refs(self._objects.path, *listing_options(ref))
        found = await asyncio.to_thread(candidates, ref, listing)
        if not found:
            listing = await self._remote.list_refs(self._objects.path, "--symref")
            raise ProblemError(await asyncio.to_thread(explain_missing, ref, listing))
        if len({target.commit for target in found}) == 1:
            return found[-1]
        times = await self._times(found)
        return max(found, key=lambda target: (times[target.commit], target.label))

    async def evidence(self, target: Target) -> Evidence:
        """For the very commit that `checkout` then gives, and before any submodule is followed."""
        commit = await self._commit(target)
        _, _, content = await self._objects.stored(commit.hash)
        tag = None
        if target.ref.startswith(TAGS):
            hash_, type_, written = await self._objects.stored(_FETCHED)
            tag = split_tag(hash_, written) if type_ == "tag" else None
        return Evidence(split_commit(commit.hash, content), tag)

    async def checkout(self, target: Target, sparse: Sparse, *, submodules: bool) -> Checkout:
        commit = await self._commit(target)
        tree = _Tree(Contents(), Pack(self._folder), sparse, submodules)
        entries = await self._add(tree, self._remote, self._objects, commit.hash, "", 0)
        sparse.check(tree.contents, entries)
        # The reference may have moved since it was listed.
        revision = target._replace(commit=commit.hash).revision
        return Checkout(revision, commit.hash, commit.subject, tree.contents)

    def check_scratch(self) -> None:
        """Raises an OSError if its files were changed or deleted, or if there is no room left."""
        is_whole = sum(each.downloaded_bytes() for each in self._repositories) >= self._downloaded
        if not is_whole or not all(is_intact(each.path) for each in self._repositories):
            raise OSError("Git's scratch files were changed or deleted during the fetch")
        # Git does not always give the cause of a write that failed.
        (self._folder / "probe").write_bytes(b"\0")

    async def _commit(self, target: Target) -> Commit:
        """Fetched once, for the reference may move between two fetches."""
        if target not in self._commits:
            self._commits[target] = await self._download(self._remote, self._objects, target)
        return self._commits[target]

    async def _times(self, targets: Sequence[Target]) -> dict[str, int]:
        times = {t.commit: _commit_times[t.commit] for t in targets if t.commit in _commit_times}
        if unknown := [target for target in targets if target.commit not in times]:
            await self._fetch(self._remote, self._objects, [each.ref for each in unknown], 1)
        for target in unknown:
            commit = await self._objects.commit(target.commit)
            times[target.commit] = commit.time if commit else 0
            if commit:
                _commit_times[commit.hash] = commit.time
        if not all(times[target.commit] for target in unknown):
            # Otherwise a commit that cannot be read would rank last, and another be delivered.
            await asyncio.to_thread(self.check_scratch)
        while len(_commit_times) > _REMEMBERED_TIMES:
            _commit_times.popitem(last=False)
        return times

    async def _download(self, remote: Remote, objects: Objects, target: Target) -> Commit:
        if not target.pinned:
            await self._fetch(remote, objects, [f"+{target.ref}:{_FETCHED}"], 1)
            commit = await objects.commit(_FETCHED)
        elif target.ref:
            commit = await self._download_from_branch(remote, objects, target)
        else:
            commit = await self._download_by_hash(remote, objects, target.commit)
        if commit is None:
            place = f"branch '{target.ref.removeprefix(HEADS)}' of " if target.ref else ""
            raise ProblemError(
                Problem(
                    "git-commit-missing",
                    f"unable to resolve commit object for '{target.commit}':"
                    f" {place if target.pinned else ''}'{remote.address}' has no such commit",
                    "push the commit, or correct the reference to it",
                )
            )
        return commit

    async def _download_from_branch(
        self, remote: Remote, objects: Objects, target: Target
    ) -> Commit | None:
        """Only the branch's history shows that the commit is on it."""
        for depth in (1, _RECENT_HISTORY, _WHOLE_HISTORY):
            await self._fetch(remote, objects, [f"+{target.ref}:{_FETCHED}"], depth)
            if commit := await objects.commit(target.commit, within=_FETCHED):
                return commit
        return None

    async def _download_by_hash(
        self, remote: Remote, objects: Objects, hash_: str
    ) -> Commit | None:
        try:
            await self._fetch(remote, objects, [hash_], 1)
        except ProblemError as error:
            if error.problem.code not in ("git-operation-failed", "git-remote-unreachable"):
                raise
            # Many servers give out only what a reference points to.
            everything = [f"+{prefix}*:{prefix}fetched/*" for prefix in (HEADS, TAGS)]
            await self._fetch(remote, objects, everything, _WHOLE_HISTORY)
        return await objects.commit(hash_)

    async def _fetch(
        self, remote: Remote, objects: Objects, refspecs: Sequence[str], depth: int
    ) -> None:
        before = objects.downloaded_bytes()
        room = max(self._limits.max_bytes - self._downloaded, 1)
        try:
            await remote.fetch(objects.path, refspecs, depth=depth, max_bytes=room)
        except ProblemError as error:
            # Git does not always say that the kernel stopped it, but the unfinished file shows.
            filled = objects.downloaded_bytes() - before >= room
            if filled or error.problem.code in ("process-file-limit", "process-memory-limit"):
                raise self._limits.too_large(f"the download of {self._subject}") from None
            raise
        self._downloaded += objects.downloaded_bytes() - before
        self._limits.check(f"the download of {self._subject}", self._downloaded)

    async def _add(
        self, tree: "_Tree", remote: Remote, objects: Objects, commit: str, prefix: str, depth: int
    ) -> dict[str, Entry]:
        """Add a commit's files under `prefix`. Sizes are checked before any file is unpacked."""
        entries = await objects.entries(commit, self._subject, self._limits)
        kept = await asyncio.to_thread(_kept, entries, prefix, tree.sparse)
        files = {path: entry for path, entry in kept.items() if entry.is_file}
        size = tree.contents.size + sum(entry.size for entry in files.values())
        self._limits.check(f"the content of {self._subject}", size, len(tree.contents) + len(kept))
        blobs = await objects.blobs({each.hash: each.size for each in files.values()}, tree.pack)
        for path, entry in kept.items():
            if entry.is_file:
                executable = entry.mode == "100755"
                tree.contents.add_file(path, blobs[entry.hash]._replace(executable=executable))
            else:
                # A symlink is dropped, but its directory stays.
                tree.contents.add_directory(path if entry.is_submodule else parent_of(path))
        links = {p: entry.hash for p, entry in entries.items() if entry.is_submodule}
        if links and tree.submodules and ".gitmodules" in entries and depth < MAX_SUBMODULE_DEPTH:
            for path, url in (await objects.submodule_urls(commit)).items():
                if path in links and tree.sparse.enters(prefix + path):
                    await self._add_submodule(tree, remote, url, links[path], prefix + path, depth)
        return entries

    async def _add_submodule(
        self, tree: "_Tree", parent: Remote, url: str, commit: str, path: str, depth: int
    ) -> None:
        try:
            remote, objects = parent.at(parent.address.of_submodule(url)), self._new_repository()
            await self._download(remote, objects, Target("", commit, "", pinned=True))
            await self._add(tree, remote, objects, commit, f"{path}/", depth + 1)
        except ProblemError as error:
            if error.problem.code == "artifact-storage-failed":
                raise
            problem = error.problem.within(f"submodule '{printable(path)}'").at(".gitmodules")
            raise ProblemError(problem) from None

    def _new_repository(self) -> Objects:
        path = self._folder / str(len(self._repositories))
        create_repository(path)
        self._repositories.append(Objects(path, self._remote.seconds))
        return self._repositories[-1]


class _Tree(NamedTuple):
    """A checkout in the making."""

    contents: Contents
    pack: Pack
    sparse: Sparse
    submodules: bool


def _kept(entries: dict[str, Entry], prefix: str, sparse: Sparse) -> dict[str, Entry]:
    return {prefix + path: each for path, each in entries.items() if sparse.keeps(prefix + path)}


def _timed_out(remote: Remote) -> ProblemError:
    return ProblemError(
        Problem(
            "git-fetch-timeout",
            f"fetching '{remote.address}' took longer than {format_duration(remote.seconds)}",
            "check that the server is reachable from the controller, or raise spec.timeout",
        )
    )
