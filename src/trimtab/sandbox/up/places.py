"""The file and line in the working tree at which to look for a problem."""

import posixpath
from dataclasses import replace

from trimtab.api.addons.names import RELEASE_PROXY
from trimtab.api.charts import HELM_CHART
from trimtab.api.meta import Ref
from trimtab.api.releases import HELM_RELEASE
from trimtab.api.resourcesets import RESOURCE_SET
from trimtab.apply.inventory import read_inventory
from trimtab.diagnosis.relations import Objects, inputs_of, is_a
from trimtab.formats.loose import field, text
from trimtab.formats.tree import directory_of
from trimtab.preview.blame import field_at_fault
from trimtab.preview.survey import Manifest
from trimtab.problem import Problem
from trimtab.render.kustomize.fields import undotted
from trimtab.sandbox.up.addons import parent_of
from trimtab.sandbox.up.workspace import Workspace


def located(problem: Problem, ref: Ref, objects: Objects, workspace: Workspace) -> Problem:
    """`ref` is the object at which the problem starts."""
    if problem.file and is_a(ref, HELM_RELEASE):
        file = _in_chart(problem.file, ref, objects, workspace)
        if file and problem.code != "values-schema-violated":
            return replace(problem, file=file)
        # What can be edited, or should be, is the release.
        problem = problem.without_file()
    if problem.file and is_a(ref, RELEASE_PROXY):
        # Its chart is never in the working tree.
        problem = problem.without_file()
    in_set = is_a(ref, RESOURCE_SET) and problem.file.startswith("spec.")
    if problem.file and not in_set:
        return problem
    manifest = _declaration(problem, ref, objects, workspace)
    if manifest is None:
        return problem
    if in_set:
        # A line counts from the start of a block of text.
        line = manifest.line_of(*undotted(problem.file)) + (problem.line or 0)
        return replace(problem, file=manifest.file, line=line)
    return problem.at(manifest.file, manifest.line_of(*field_at_fault(problem, manifest.obj)))


def _declaration(
    problem: Problem, ref: Ref, objects: Objects, workspace: Workspace
) -> Manifest | None:
    """Of the object that the problem is about; failing that, of the nearest that made it."""
    applied = [] if is_a(ref, HELM_RELEASE) else _applied_by(ref, objects)
    subjects = [*(each for each in applied if str(each) == problem.object), ref]
    while (maker := parent_of(subjects[-1], objects)) and maker not in subjects:
        subjects.append(maker)
    found = (workspace.survey.locate(each, workspace.layout.delivered) for each in subjects)
    return next(filter(None, found), None)


def _applied_by(ref: Ref, objects: Objects) -> list[Ref]:
    inventory = field(objects[ref], "status.inventory")
    return list(read_inventory(inventory)) if isinstance(inventory, dict) else []


def _in_chart(file: str, release: Ref, objects: Objects, workspace: Workspace) -> str | None:
    """Helm starts a file's name with the chart's, which need not be that of its directory."""
    charts = (objects.get(ref) for ref in inputs_of(objects[release]) if is_a(ref, HELM_CHART))
    chart = next(charts, None)
    source = chart and objects.get(inputs_of(chart)[0])
    if not source or workspace.folder_for(source) != workspace.repository.root:
        return None
    folder = directory_of(text(chart, "spec.chart"))
    paths = (posixpath.join(folder, each) for each in (file.partition("/")[2], file))
    return next(filter(workspace.survey.tree.is_file, paths), None)
