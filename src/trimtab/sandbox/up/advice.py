"""What `up` can add to a problem: the line in the working tree, and the flag that would help."""

import re
from dataclasses import replace

from trimtab.api.kustomizations import is_unit
from trimtab.api.meta import Ref
from trimtab.diagnosis.causes import Cause
from trimtab.diagnosis.unserved import unknown_kind
from trimtab.preview.survey import Survey
from trimtab.problem import Problem

# The field of a source's or a Kustomization's spec at which to look.
_FIELDS = {
    "path-not-found": "path",
    "path-outside-artifact": "path",
    "source-not-found": "sourceRef",
    "kind-not-served": "sourceRef",
    "dependency-cycle": "dependsOn",
    "dependency-not-found": "dependsOn",
    "dependency-suspended": "dependsOn",
    "dependency-unmet": "dependsOn",
    "wait-deadlock": "dependsOn",
    "health-object-missing": "healthChecks",
    "git-remote-offline": "url",
    "git-remote-unreachable": "url",
}
_QUOTED_NAME = re.compile(r"'GitRepository/[^/']*/([^']*)'")


def located(
    problem: Problem, subjects: list[Ref], survey: Survey, among: frozenset[str]
) -> Problem:
    """At the first of `subjects` that the working tree declares."""
    if problem.file:
        return problem
    for ref in subjects:
        if manifest := survey.locate(ref, among):
            name, spec = _FIELDS.get(problem.code), manifest.obj.get("spec")
            path = ("spec", name) if name and isinstance(spec, dict) and name in spec else ()
            return problem.at(manifest.file, manifest.document.line_of(*path))
    return problem


def advised(cause: Cause, *, has_key: bool) -> Problem:
    problem, first = cause.problem, cause.failing[0]
    if problem.code == "remote-base-refused":
        return replace(problem, fix="leave out --offline, or commit a copy")
    if problem.code == "git-remote-offline":
        fix = f"leave out --offline, or pass --source {first.name}=PATH with a checkout of it"
        return replace(problem, fix=fix)
    extra = ""
    if problem.code == "source-not-found" and (found := _QUOTED_NAME.search(problem.message)):
        extra = f"if only the real cluster has it, pass --source {found[1]}=PATH"
    elif not is_unit(first) and first.kind == "GitRepository" and _is_about_access(problem):
        extra = f"or pass --source {first.name}=PATH with a checkout of it"
    elif problem.code == "variable-undefined" or problem.message.startswith("substitute from"):
        extra = "pass what only the real cluster has with --var NAME=VALUE"
    elif unknown_kind(problem) and "CustomResourceDefinition" in problem.fix:
        extra = "one that an operator or a chart would install is absent here"
    elif problem.code == "kubeconfig-invalid" and not has_key:
        extra = "an encrypted kubeconfig needs --age-key"
    elif problem.code == "sops-no-matching-key":
        return replace(problem, fix="give --age-key a matching key, or none for placeholders")
    return replace(problem, fix="; ".join(filter(None, (problem.fix, extra))))


def _is_about_access(problem: Problem) -> bool:
    return problem.code.startswith(("config-", "git-credentials-", "git-remote-", "git-ssh-"))
