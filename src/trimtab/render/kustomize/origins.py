"""Finds where an object of a build's output was written.

It runs only for a message, and guesses from kinds and names. Asking kustomize for its origin
annotations would slow every build and change what patches and selectors see.
"""

import contextlib
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from trimtab.api.meta import Ref, group_of
from trimtab.formats import yaml
from trimtab.formats.tree import Tree
from trimtab.formats.yaml.budget import Budget
from trimtab.problem import Problem, ProblemError
from trimtab.render.kustomize.fields import Path
from trimtab.render.kustomize.references import Use

_GENERATED_KINDS = {"configMapGenerator": "ConfigMap", "secretGenerator": "Secret"}
_EXPRESSION = re.compile(r"\$\{.*\}")


class Declaration(NamedTuple):
    ref: Ref
    file: str
    document: yaml.Document
    # Where in the document it is: in a List, or in a generator.
    at: Path = ()

    def line_of(self, *path: yaml.Step) -> int:
        return self.document.line_of(*self.at, *path)


class Origins:
    def __init__(self, tree: Tree, uses: Mapping[str, Use]) -> None:
        self._tree = tree
        self._uses = {path: use for path, use in uses.items() if tree.is_file(path)}
        self._declared: dict[str, list[Declaration]] = {}
        self._budget = Budget()

    def declarations(self, kind: str, *uses: Use) -> Iterator[Declaration]:
        for path in (path for path, use in self._uses.items() if use in uses):
            if path not in self._declared:
                self._declared[path] = list(self._read(path))
            yield from (each for each in self._declared[path] if each.ref.kind == kind)

    def candidates(self, ref: Ref) -> list[Declaration]:
        """Those whose name could have become this one through affixes or variables; best first."""
        found = [
            each
            for each in self.declarations(ref.kind, Use.RESOURCE, Use.KUSTOMIZATION)
            if each.ref.group == ref.group and _could_become(each.ref.name, ref.name)
        ]
        return sorted(
            found,
            key=lambda each: (
                each.ref.name != ref.name,
                -len(_EXPRESSION.sub("", each.ref.name)),
                each.ref.namespace != ref.namespace,
            ),
        )

    def place(self, problem: Problem, ref: Ref, *path: yaml.Step) -> Problem:
        problem = problem.about(str(ref))
        best = next(iter(self.candidates(ref)), None)
        return problem.at(best.file, best.line_of(*path)) if best else problem

    def place_text(self, problem: Problem, ref: Ref, text: str, *path: yaml.Step) -> Problem:
        """At a piece of text: in the object itself, or else in whatever may have put it there."""
        pattern = _whole(text)
        for best in self.candidates(ref)[:1]:
            if any(pattern.search(each) for _, each in strings(best.document.value)):
                for first in (best.line_of(*path), best.line_of()):
                    if line := self._search(best.file, pattern, first):
                        return problem.about(str(ref)).at(best.file, line)
        return self.place(self.place_inline(problem, text), ref, *path)

    def place_inline(self, problem: Problem, text: str) -> Problem:
        """At a piece of text in a patch, a kustomization file or a generator's input."""
        for file in (file for file, use in self._uses.items() if use is not Use.RESOURCE):
            if line := self._search(file, _whole(text), 1):
                return problem.at(file, line)
        return problem

    def _search(self, file: str, pattern: re.Pattern[str], first: int) -> int | None:
        try:
            lines = yaml.decode(self._tree.read(file)).split("\n")
        except ProblemError:
            return None
        found = [n for n, line in enumerate(lines, 1) if n >= first and pattern.search(line)]
        # A comment is substituted only inside a block of text.
        return min(found, key=lambda n: lines[n - 1].lstrip().startswith("#"), default=None)

    def _read(self, file: str) -> Iterator[Declaration]:
        with contextlib.suppress(ProblemError):
            for document in yaml.documents(self._tree.read(file), budget=self._budget):
                generators = self._uses[file] is Use.KUSTOMIZATION
                for ref, at in (_generated if generators else _objects)(document.value):
                    yield Declaration(ref, file, document, at)


def strings(value: Any, path: Path = ()) -> Iterator[tuple[Path, str]]:
    """Every string in a value, keys included, with its path."""
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, dict):
        for key, each in value.items():
            yield (*path, key), key
            yield from strings(each, (*path, key))
    elif isinstance(value, list):
        for index, each in enumerate(value):
            yield from strings(each, (*path, index))


def identity(obj: Any) -> Ref:
    """As much of it as there is."""

    def text(holder: Any, key: str) -> str:
        value = holder.get(key) if isinstance(holder, dict) else None
        return "" if value is None else str(value)

    metadata = obj.get("metadata") if isinstance(obj, dict) else None
    group = group_of(text(obj, "apiVersion"))
    return Ref(group, text(obj, "kind"), text(metadata, "namespace"), text(metadata, "name"))


def _objects(value: Any, at: Path = ()) -> Iterator[tuple[Ref, Path]]:
    ref = identity(value)
    if ref.kind.endswith("List") and isinstance(value.get("items"), list):
        for index, item in enumerate(value["items"]):
            yield from _objects(item, (*at, "items", index))
    elif ref.name:
        yield ref, at


def _generated(fields: Any) -> Iterator[tuple[Ref, Path]]:
    for name, kind in _GENERATED_KINDS.items():
        entries = fields.get(name) if isinstance(fields, dict) else None
        for index, entry in enumerate(entries if isinstance(entries, list) else ()):
            yield identity({"kind": kind, "metadata": entry}), (name, index)


def _could_become(written: str, final: str) -> bool:
    return all(part in final for part in _EXPRESSION.split(written))


def _whole(text: str) -> re.Pattern[str]:
    return re.compile(rf"(?<!\$){re.escape(text)}" + (r"\b" if text[-1].isalnum() else ""))
