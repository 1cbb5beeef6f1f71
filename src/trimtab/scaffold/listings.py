"""The lists that all of an environment's components share: its order, and Kustomize's resources."""

import posixpath
from typing import Any

from trimtab.api.resourcesets import RESOURCE_SET
from trimtab.formats.loose import field, text
from trimtab.formats.yaml import Step, load, load_all
from trimtab.formats.yaml.splicing import Entry, extend
from trimtab.problem import Problem, ProblemError
from trimtab.render.kustomize.fields import FILE_NAMES
from trimtab.scaffold.catalog import SECRETS, comes_before
from trimtab.scaffold.draft import Draft
from trimtab.scaffold.layout import Environment
from trimtab.scaffold.texts import template

_PREFIX = "infra-"


def kustomization_in(draft: Draft, folder: str) -> str | None:
    files = (f"{folder}/{name}" for name in FILE_NAMES)
    return next((file for file in files if draft.read(file) is not None), None)


def kustomization_or(draft: Draft, folder: str, name: str, **fields: str) -> str:
    """The folder's kustomization file. If it has none, that comes from the template `name`."""
    file = kustomization_in(draft, folder) or f"{folder}/kustomization.yaml"
    if draft.read(file) is None:
        draft.replace(file, template(name, **fields))
    return file


def resources_in(draft: Draft, file: str) -> list[str]:
    listed = field(load(draft.read(file) or "", file=file), "resources")
    return [posixpath.normpath(each) for each in _names(listed)]


def list_resource(draft: Draft, file: str, resource: str) -> None:
    if resource not in resources_in(draft, file):
        draft.replace(file, extend(draft.read(file) or "", (0, "resources"), resource, file=file))


class Order:
    """The inputs of an environment's entry point. Each becomes the Kustomization `infra-NAME`."""

    def __init__(self, draft: Draft, environment: Environment) -> None:
        self._draft, self._environment, self._file = draft, environment, environment.entry_point
        self._document = self._find()

    def delivers(self, folder: str) -> bool:
        return any(posixpath.normpath(text(each, "path")) == folder for each in self._inputs())

    def add(self, component: str, required: list[str]) -> None:
        """One that is there keeps the order that the user gave it, but for what it requires."""
        name, graph = _PREFIX + component, self._graph()
        needed = [_PREFIX + each for each in required]
        if name in graph:
            for each in needed:
                self._depend(name, each)
            return
        present = {each: each.removeprefix(_PREFIX) for each in graph}
        earlier = [
            each
            for each, short in present.items()
            if each == _PREFIX + SECRETS or comes_before(short, component)
        ]
        path = f"./{self._environment.overlay(component)}"
        self._extend((), {"name": name, "path": path, "dependsOn": earlier + needed})
        for each, short in present.items():
            if comes_before(component, short):
                self._depend(each, name)

    def _depend(self, name: str, dependency: str) -> None:
        graph = self._graph()
        if dependency not in graph[name] and name not in _reached(graph, dependency):
            position = [text(each, "name") for each in self._inputs()].index(name)
            self._extend((position, "dependsOn"), dependency)

    def _graph(self) -> dict[str, list[str]]:
        named = (each for each in self._inputs() if text(each, "name"))
        return {each["name"]: _names(each.get("dependsOn")) for each in named}

    def _inputs(self) -> list[Any]:
        inputs = field(self._objects()[self._document], "spec.inputs")
        return inputs if isinstance(inputs, list) else []

    def _objects(self) -> list[Any]:
        return load_all(self._draft.read(self._file) or "", file=self._file)

    def _extend(self, steps: tuple[Step, ...], entry: Entry) -> None:
        path = (self._document, "spec", "inputs", *steps)
        content = self._draft.read(self._file) or ""
        self._draft.replace(self._file, extend(content, path, entry, file=self._file))

    def _find(self) -> int:
        for number, each in enumerate(self._objects()):
            reads_ours = all(word in str(each) for word in ("inputs.path", "dependsOn"))
            if text(each, "kind") == RESOURCE_SET.kind and reads_ours:
                return number
        raise ProblemError(
            Problem(
                "entry-point-foreign",
                "this is not the entry point that `trimtab init` writes: a ResourceSet whose"
                " inputs have a name, a path and dependsOn",
                "rename this file, also in any kustomization.yaml that lists it, and run"
                f" `trimtab init --env {self._environment.name}`; or choose another --env",
                file=self._file,
            )
        )


def _names(value: object) -> list[str]:
    return [each for each in value if isinstance(each, str)] if isinstance(value, list) else []


def _reached(graph: dict[str, list[str]], start: str) -> set[str]:
    """All that it waits for. Making one of those wait for it would be a cycle."""
    found, left = set(), [start]
    while left:
        if (name := left.pop()) not in found:
            found.add(name)
            left += graph.get(name, [])
    return found
