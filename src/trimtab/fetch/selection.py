"""From a checkout to an artifact's contents: sparse checkout, then includes, then ignore rules."""

import posixpath
from collections.abc import Collection, Iterable, Sequence

from trimtab.api.sources import GitInclude
from trimtab.fetch.contents import Contents, parent_of
from trimtab.fetch.ignore import IGNORE_FILE, is_ignored, rules_of, sieve, with_built_in
from trimtab.problem import Problem, ProblemError, listing, printable

_NAMES_SHOWN = 12


class Sparse:
    """`spec.sparseCheckout`. As in Flux, an entry is a prefix: `app` also keeps `apps/`."""

    def __init__(self, entries: Sequence[str]) -> None:
        self._entries = entries
        self._prefixes = tuple(
            f"{path}/" if (path := _clamped(entry)) and entry.endswith("/") else path
            for entry in entries
        )

    def keeps(self, path: str) -> bool:
        return not self._entries or path.startswith(self._prefixes)

    def enters(self, directory: str) -> bool:
        """Whether anything below a directory may be kept."""
        below = f"{directory}/"
        return self.keeps(below) or any(each.startswith(below) for each in self._prefixes)

    def check(self, contents: Contents, checked_out: Iterable[str]) -> None:
        """`checked_out` lists the repository's paths, to show what does exist."""
        for entry in self._entries:
            path = _clamped(entry)
            if path and path not in contents.directories and path not in contents.files:
                tops = {each.partition("/")[0] for each in checked_out if "/" in each}
                raise ProblemError(
                    Problem(
                        "git-sparse-path-missing",
                        f"sparse checkout dir '{entry}' does not exist in repository"
                        f" (its top directories: {listed(sorted(tops))})",
                        "correct spec.sparseCheckout",
                    )
                )


def listed(names: Collection[str]) -> str:
    """Some names for a message."""
    return listing(map(printable, names), _NAMES_SHOWN) or "none"


def copy_include(target: Contents, include: GitInclude, source: Contents) -> None:
    name = include.repository.name
    origin, destination = _clamped(include.from_path), _clamped(include.to_path or name)
    failed = f"failed to copy '{name}' include from {origin or '.'} to {destination or '.'}"
    if origin and origin not in source.files and origin not in source.directories:
        raise ProblemError(
            Problem(
                "git-include-path-missing",
                f"{failed}: its artifact has no '{origin}'",
                f"correct fromPath, or the ignore rules of '{name}'",
            )
        )
    if obstacle := _obstacle(target, destination, is_file=origin in source.files):
        raise ProblemError(
            Problem(
                "git-include-path-taken",
                f"{failed}: '{obstacle}' exists already",
                "set toPath to a path that the repository and its other includes do not use",
            )
        )
    if origin in source.files:
        target.add_file(destination, source.files[origin])
        return
    prefix = f"{origin}/" if origin else ""
    target.add_directory(destination)
    for path in source.directories:
        if path.startswith(prefix):
            target.add_directory(f"{destination}/{path.removeprefix(prefix)}")
    for path, file in source.files.items():
        if path.startswith(prefix):
            target.add_file(f"{destination}/{path.removeprefix(prefix)}", file)


def without_ignored(contents: Contents, spec_ignore: str | None) -> Contents:
    ignore_files = (path for path in contents.files if posixpath.basename(path) == IGNORE_FILE)
    in_order = sorted(ignore_files, key=lambda path: path.count("/"))
    files = ((path, contents.files[path]) for path in in_order)
    rules = with_built_in(rules_of(files, spec_ignore or ""))
    suspect = sieve(rules)

    def keeps(path: str, *, is_directory: bool = False) -> bool:
        return not (suspect(path) and is_ignored(rules, path, is_directory=is_directory))

    return Contents(
        {path: file for path, file in contents.files.items() if keeps(path)},
        {path for path in contents.directories if keeps(path, is_directory=True)},
    )


def _obstacle(target: Contents, destination: str, *, is_file: bool) -> str | None:
    """A file may replace a file; nothing else is overwritten or merged."""
    if not destination or destination in target.directories:
        return destination or "."
    path = parent_of(destination) if is_file else destination
    while path and path not in target.files:
        path = parent_of(path)
    return path or None


def _clamped(path: str) -> str:
    """A path from a spec, where `..` stops at the root."""
    return posixpath.normpath(f"/{path}").lstrip("/")
