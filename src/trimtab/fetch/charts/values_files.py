"""A chart's default values, replaced by a merge of other files. No I/O but a Tree's."""

import difflib
import posixpath
import re
from collections.abc import Sequence
from typing import NamedTuple

from trimtab.fetch.charts.local import inside
from trimtab.formats import yaml
from trimtab.formats.chart import Chart
from trimtab.formats.semver import Version
from trimtab.formats.tree import Tree
from trimtab.formats.values import Values, merge
from trimtab.formats.yaml.budget import Budget
from trimtab.problem import Problem, ProblemError

VALUES_FILE = "values.yaml"

_PRERELEASE = re.compile(r"[^-+]*(-[^+]*)?")


class Merged(NamedTuple):
    values: Values
    # Those of the paths that were found, as they were given.
    paths: tuple[str, ...]


def in_effect(paths: Sequence[str]) -> tuple[str, ...]:
    """`values.yaml` alone asks for the chart as it is."""
    return () if list(map(posixpath.normpath, paths)) == [VALUES_FILE] else tuple(paths)


def with_build_metadata(version: str, parts: Sequence[str]) -> str:
    """In place of its own, so that Helm sees another version when those parts change."""
    parsed, written = Version.parse(version), _PRERELEASE.match(version)
    if not (parts and parsed and written):
        return version
    return f"{'.'.join(map(str, parsed.numbers))}{written[1] or ''}+{'.'.join(parts)}"


def merge_files(
    tree: Tree, paths: Sequence[str], *, ignore_missing: bool, root: str = "source"
) -> Merged:
    """`root` says what the tree is the files of."""
    values: Values = {}
    found, budget = [], Budget("the values files")
    for given in paths:
        path = inside(given)
        if tree.is_file(path):
            # Helm merges the documents of a chart's own values.yaml. Flux reads only the first.
            whole = root == "chart" and path == VALUES_FILE
            for document in documents_of(tree.read(path), path, budget)[: None if whole else 1]:
                values = merge(values, document)
            found.append(given)
        elif tree.is_dir(path) or not (ignore_missing or (root, path) == ("chart", VALUES_FILE)):
            raise ProblemError(_missing(tree, given, root))
    return Merged(values, tuple(found))


def documents_of(content: bytes, path: str, budget: Budget | None = None) -> list[Values]:
    documents = yaml.load_all(content, file=path, budget=budget)
    if not all(isinstance(each, dict) for each in documents):
        raise ProblemError(
            Problem(
                "chart-values-invalid",
                "a values file is not a mapping",
                "write it as `key: value` lines",
                file=path,
            )
        )
    return documents


def with_files(
    chart: Chart, source: Tree | None, paths: Sequence[str], *, ignore_missing: bool
) -> tuple[Chart, tuple[str, ...]]:
    """From the `source`'s files, or else from the chart's own. Also says which were found."""
    tree, root = (source, "source") if source else (Tree.of(chart.files), "chart")
    values, found = merge_files(tree, paths, ignore_missing=ignore_missing, root=root)
    return with_values(chart, values), found


def with_values(chart: Chart, values: Values) -> Chart:
    content = yaml.dump_all([values]).encode() if values else b""
    return Chart.from_files({**chart.files, VALUES_FILE: content})


def _missing(tree: Tree, given: str, root: str) -> Problem:
    path = inside(given)
    candidates = sorted(each for each in tree.digests if each.endswith((".yaml", ".yml")))
    moved = [each for each in candidates if each.endswith(f"/{path}") or path.endswith(f"/{each}")]
    near = moved or difflib.get_close_matches(path, candidates, n=1, cutoff=0.8)
    return Problem(
        "chart-values-file-missing",
        f"no values file found at path '{given}', counted from the {root}'s root",
        f"did you mean {near[0]}?" if near else "add it, or set ignoreMissingValuesFiles",
    )
