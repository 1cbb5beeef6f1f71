"""Reads a kustomization.yaml: field names in any letter case, and each value in its place.

Flux rewrites the top file through kustomize's Go types, which forgives what kustomize itself
refuses in a nested one. So every flaw is collected here, and the caller decides what it costs.
"""

import difflib
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from trimtab.api.meta import Json
from trimtab.formats import yaml
from trimtab.formats.yaml.budget import Budget
from trimtab.problem import Problem, ProblemError

FILE_NAMES = ("kustomization.yaml", "kustomization.yml", "Kustomization")

# A suggestion is slow to find, and no one reads more than these.
_MAX_SUGGESTIONS = 100
_LONGEST_TYPO = 100

Path = tuple[yaml.Step, ...]

# A shape is a type, a list of one shape, a mapping of fields, or this for any keys.
_STRINGS = object()


def _texts(names: str) -> Json:
    return dict.fromkeys(names.split(), str)


_ID = _texts("group version kind name namespace")
_SELECTOR = _ID | _texts("labelSelector annotationSelector")
_PATCH = _texts("path patch") | {
    "target": _SELECTOR,
    "options": {"allowNameChange": bool, "allowKindChange": bool},
}
_IMAGE = _texts("name newName newTag tagSuffix digest")
_METADATA: Json = {"labels": _STRINGS, "annotations": _STRINGS}
_OPTIONS = _METADATA | {"disableNameSuffixHash": bool, "immutable": bool}
_GENERATOR = _texts("name namespace behavior env") | {
    "literals": [str],
    "files": [str],
    "envs": [str],
    "options": _OPTIONS,
}
_FIELD_OPTIONS = _texts("delimiter encoding") | {"index": int, "create": bool}
_REPLACEMENT = _texts("path sourceValue") | {
    "source": _ID | {"fieldPath": str, "options": _FIELD_OPTIONS},
    "targets": [
        {"select": _SELECTOR, "reject": [_SELECTOR], "fieldPaths": [str], "options": _FIELD_OPTIONS}
    ],
}
_LABELS = {
    "pairs": _STRINGS,
    "includeSelectors": bool,
    "includeTemplates": bool,
    "fields": [_texts("group version kind path") | {"create": bool}],
}
_KUSTOMIZATION = _texts("apiVersion kind namespace namePrefix nameSuffix") | {
    "metadata": _texts("name namespace") | _METADATA,
    "resources": [str],
    "bases": [str],
    "components": [str],
    "crds": [str],
    "configurations": [str],
    "generators": [str],
    "transformers": [str],
    "validators": [str],
    "buildMetadata": [str],
    "openapi": _STRINGS,
    "commonLabels": _STRINGS,
    "commonAnnotations": _STRINGS,
    "labels": [_LABELS],
    "patches": [_PATCH],
    "patchesJson6902": [_PATCH],
    "patchesStrategicMerge": [str],
    "images": [_IMAGE],
    "imageTags": [_IMAGE],
    "replacements": [_REPLACEMENT],
    "replicas": [{"name": str, "count": int}],
    "vars": [{"name": str, "objref": _ID | {"apiVersion": str}, "fieldref": {"fieldPath": str}}],
    "sortOptions": {"order": str, "legacySortOptions": dict},
    "configMapGenerator": [_GENERATOR],
    "secretGenerator": [_GENERATOR | {"type": str}],
    "generatorOptions": _OPTIONS,
    "helmGlobals": dict,
    "helmCharts": list,
    "helmChartInflationGenerator": list,
}
_TYPE_NAMES = {
    str: "a string",
    bool: "true or false",
    int: "a whole number",
    list: "a list",
    dict: "a mapping",
}


@dataclass(slots=True)
class KustomizationFile:
    path: str
    # With canonical names and the right types. What is null, unknown or misshapen is left out.
    fields: Json = field(default_factory=dict)
    document: yaml.Document | None = None
    # Forgiven in the top file, and fatal in a nested one.
    sloppy: list[Problem] = field(default_factory=list)
    # Fatal anywhere.
    misshapen: list[Problem] = field(default_factory=list)
    # Forgiven anywhere.
    ignored: list[Problem] = field(default_factory=list)

    @property
    def directory(self) -> str:
        return posixpath.dirname(self.path)

    def line_of(self, *path: yaml.Step) -> int | None:
        return self.document.line_of(*path) if self.document else None

    def locate(self, problem: Problem, *path: yaml.Step) -> Problem:
        return problem.at(self.path, self.line_of(*path))


def read_kustomization(
    path: str, content: bytes, budget: Budget | None = None
) -> KustomizationFile:
    documents = yaml.documents(content, file=path, budget=budget)
    document = next(documents, None)
    file = KustomizationFile(path, document=document)
    if document is None:
        return file
    file.fields = _conform(document.value, _KUSTOMIZATION, (), file) or {}
    for repeated in document.repeated:
        problem = Problem(
            "kustomization-key-repeated",
            f"{dotted(repeated)} is given twice, and only the last counts",
            "merge the two into one",
        )
        file.ignored.append(file.locate(problem, *repeated))
    if line := _line_of_next(documents):
        problem = Problem(
            "kustomization-document-ignored",
            "only the first document of a kustomization file is read",
            "move this one to a file of its own, and list that under resources",
        )
        file.ignored.append(problem.at(path, line))
    return file


def _line_of_next(documents: Iterator[yaml.Document]) -> int | None:
    try:
        return next((each.line for each in documents), None)
    except ProblemError as error:  # Kustomize never reads that far.
        return error.problem.line


def undotted(text: str) -> Path:
    return tuple(int(step) if step.isdecimal() else step for step in re.findall(r"[^.\[\]]+", text))


def dotted(path: Path) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)
    return "".join(steps).removeprefix(".")


def _conform(value: Any, shape: Any, path: Path, file: KustomizationFile) -> Any:
    """None for a value that cannot be used. Such a list entry stays, to keep the positions."""
    if value is None:
        return None
    expected = shape if isinstance(shape, type) else list if isinstance(shape, list) else dict
    if expected is str and isinstance(value, bool | int | float):
        problem = Problem(
            "kustomization-value-unquoted",
            f"{dotted(path)} is not a string, and reads as {yaml.as_text(value)}",
            "put quotes around the value",
        )
        file.sloppy.append(file.locate(problem, *path))
        return yaml.as_text(value)
    if not _is_a(value, expected):
        problem = Problem(
            "kustomization-invalid",
            f"{dotted(path) or 'a kustomization file'} must be {_TYPE_NAMES[expected]}",
            "start each entry with '- '" if expected is list else "check the value and its indent",
        )
        file.misshapen.append(file.locate(problem, *path))
        return None
    if shape is _STRINGS:
        return {key: _conform(each, str, (*path, key), file) or "" for key, each in value.items()}
    if isinstance(shape, list):
        return [_conform(each, shape[0], (*path, n), file) for n, each in enumerate(value)]
    return _known_fields(value, shape, path, file) if isinstance(shape, dict) else value


def _is_a(value: object, expected: type) -> bool:
    """Exactly: to Python, a boolean is a whole number too."""
    return type(value) is expected


def _known_fields(value: Json, shape: Json, path: Path, file: KustomizationFile) -> Json:
    known = {}
    # Go sees the keys sorted, which decides between `Resources` and `resources`.
    for key in sorted(value):
        name = key if key in shape else next((n for n in shape if n.lower() == key.lower()), None)
        if name is None:
            suggests = len(file.sloppy) < _MAX_SUGGESTIONS and len(key) <= _LONGEST_TYPO
            near = difflib.get_close_matches(key, list(shape), n=1) if suggests else []
            problem = Problem(
                "kustomization-field-unknown",
                f"kustomize has no field {dotted((*path, key))}",
                f"did you mean {near[0]}?" if near else "remove it, or check its indent",
            )
            file.sloppy.append(file.locate(problem, *path, key))
        elif (conformed := _conform(value[key], shape[name], (*path, key), file)) is not None:
            known[name] = conformed
    return known
