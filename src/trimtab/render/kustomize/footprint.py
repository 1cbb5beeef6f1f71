"""What a render asked of its tree, so that another tree can be asked the same.

Equal answers mean an equal build. No file is opened to find out.
"""

import posixpath
from dataclasses import dataclass, field

from trimtab.formats.tree import Tree
from trimtab.render.kustomize.fields import FILE_NAMES

_DIRECTORY = "/"


@dataclass(slots=True)
class Footprint:
    # A file's digest, a mark for a directory, or None for what is absent.
    paths: dict[str, str | None] = field(default_factory=dict)
    # What was found in a directory, not its listing: a new README changes nothing.
    scans: dict[str, tuple[str, ...]] = field(default_factory=dict)

    def fits(self, tree: Tree) -> bool:
        return all(_state(tree, path) == state for path, state in self.paths.items()) and all(
            _scan(tree, directory) == found for directory, found in self.scans.items()
        )


class RecordingTree:
    """A tree that cannot be asked anything without its footprint showing it."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self.footprint = Footprint()

    def is_file(self, path: str) -> bool:
        return self._look(path) not in (None, _DIRECTORY)

    def is_dir(self, path: str) -> bool:
        return self._look(path) == _DIRECTORY

    def read(self, path: str) -> bytes:
        self._look(path)
        return self._tree.read(path)

    def scan(self, directory: str) -> tuple[str, ...]:
        """The resources of a directory that has no kustomization file."""
        found = self.footprint.scans[directory] = _scan(self._tree, directory)
        return found

    def _look(self, path: str) -> str | None:
        state = self.footprint.paths[path] = _state(self._tree, path)
        return state


def _state(tree: Tree, path: str) -> str | None:
    return tree.digests.get(path, _DIRECTORY if tree.is_dir(path) else None)


def _scan(tree: Tree, directory: str) -> tuple[str, ...]:
    found = []
    pending = _entries(tree, directory)
    while pending:
        path = pending.pop()
        if tree.is_file(path):
            if path.endswith((".yaml", ".yml")):
                found.append(path)
        elif any(tree.is_file(f"{path}/{name}") for name in FILE_NAMES):
            found.append(path)
        else:
            pending += _entries(tree, path)
    return tuple(found)


def _entries(tree: Tree, directory: str) -> list[str]:
    return [posixpath.join(directory, name) for name in reversed(tree.listdir(directory))]
