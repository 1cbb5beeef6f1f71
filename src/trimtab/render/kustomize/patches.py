"""The patches of a build, wherever they are written: in a file, inline, or in the spec."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from trimtab.api.meta import Json
from trimtab.formats import yaml
from trimtab.problem import Problem, ProblemError
from trimtab.render.kustomize import paths
from trimtab.render.kustomize.fields import KustomizationFile, Path

FIELDS = ("patchesStrategicMerge", "patches", "patchesJson6902")

# A block scalar, or a quoted one whose first line is continued.
_STARTS_BELOW = re.compile(
    r"""^[ -]*(?:(?:"[^"]*"|'[^']*'|[^"']*): +)?[|>][-+\d]*(?:\s+#.*)?\s*$|"\\$"""
)


class Patch(NamedTuple):
    # The file that lists it. None for the Flux Kustomization's spec.
    owner: KustomizationFile | None
    field: str
    position: int
    target: Json | None
    content: bytes
    # The file that holds it. Empty if it is inline.
    file: str = ""
    # Of an inline patch: whether its lines follow the line of its key, and are not on it.
    is_block: bool = False

    @property
    def at(self) -> Path:
        """Of an inline patch's text, in its owner."""
        entry = (self.field, self.position)
        return entry if self.field == "patchesStrategicMerge" else (*entry, "patch")

    def documents(self) -> Iterator[yaml.Document]:
        """As many as can be read."""
        with suppress(ProblemError):
            yield from yaml.documents(self.content)

    def place(self, problem: Problem, line: int | None) -> Problem:
        """`line` counts in the patch's own text. One in the spec has no file, and is named."""
        if self.file:
            return problem.at(self.file, line)
        if self.owner is None:
            return problem.within(f"spec.{self.field}[{self.position}]")
        first = self.owner.line_of(*self.at)
        return problem.at(
            self.owner.path, first + line if first and line and self.is_block else first
        )


def starts_below(line: str) -> bool:
    """Whether the value of the key on this line is text that has the next lines to itself."""
    return _STARTS_BELOW.search(line) is not None


def in_file(owner: KustomizationFile, contents: Mapping[str, bytes]) -> Iterator[Patch]:
    lines: list[bytes] = []
    for patch, named in _entries(owner, owner.fields, {}):
        path = paths.join(owner.directory, named) if named else None
        if path is not None and path in contents:
            yield patch._replace(file=path, content=contents[path])
        else:
            lines = lines or contents[owner.path].splitlines()
            number = owner.line_of(*patch.at) or 1
            key_line = b"".join(lines[number - 1 : number])
            yield patch._replace(is_block=starts_below(key_line.decode(errors="replace")))


def in_spec(top: Json, own: Json) -> Iterator[Patch]:
    """`top` has the spec's patches after those of the top file, whose fields are `own`."""
    return (patch for patch, _ in _entries(None, top, own))


def _entries(
    owner: KustomizationFile | None, fields: Json, skipped: Json
) -> Iterator[tuple[Patch, str]]:
    """Each with what may be the path of its file."""
    for name in FIELDS:
        for position, entry in enumerate(fields.get(name, [])[len(skipped.get(name, ())) :]):
            if isinstance(entry, str):
                yield Patch(owner, name, position, None, entry.encode()), entry
            elif entry:
                content = entry.get("patch", "").encode()
                patch = Patch(owner, name, position, entry.get("target"), content)
                yield patch, entry.get("path", "")
