"""What `up` can add to a problem: the flag that would help."""

import re
from dataclasses import replace

from trimtab.api.meta import Ref
from trimtab.diagnosis.causes import Cause
from trimtab.diagnosis.relations import Objects
from trimtab.diagnosis.unserved import unknown_kind
from trimtab.formats.loose import text
from trimtab.problem import Problem, listing

_HOST = re.compile(r"(\w+://)(?:[^/]*@)?([^/?#]+)")
_QUOTED_NAME = re.compile(r"'GitRepository/[^/']*/([^']*)'")


def advised(cause: Cause, objects: Objects, *, has_key: bool) -> Problem:
    problem, first = cause.problem, cause.failing[0]
    if problem.code == "remote-base-refused":
        return replace(problem, fix="leave out --offline, or commit a copy")
    if problem.code == "git-remote-offline":
        fix = f"leave out --offline, or pass --source {first.name}=PATH with a checkout of it"
        return replace(problem, fix=fix)
    if problem.code == "remote-offline":
        return _held_back(cause, objects)
    extra = ""
    if problem.code == "source-not-found" and (found := _QUOTED_NAME.search(problem.message)):
        extra = f"if only the real cluster has it, pass --source {found[1]}=PATH"
    elif first.kind == "GitRepository" and _is_about_access(problem):
        extra = f"or pass --source {first.name}=PATH with a checkout of it"
    elif problem.code == "variable-undefined" or problem.message.startswith("substitute from"):
        extra = "pass what only the real cluster has with --var NAME=VALUE"
    elif unknown_kind(problem) and "CustomResourceDefinition" in problem.fix:
        extra = "one that an operator would install is absent here"
    elif problem.code == "kubeconfig-invalid" and not has_key:
        extra = "an encrypted kubeconfig needs --age-key"
    elif problem.code == "sops-no-matching-key":
        return replace(problem, fix="give --age-key a matching key, or none for placeholders")
    return replace(problem, fix="; ".join(filter(None, (problem.fix, extra))))


def _held_back(cause: Cause, objects: Objects) -> Problem:
    """All that --offline has refused is one cause."""
    hosts = {ref: host for ref in cause.failing if (host := _host_of(ref, objects))}
    message, fix = cause.problem.message, "leave out --offline"
    if len(cause.failing) > 1:
        where = f", at {listing(sorted(set(hosts.values())))}" if hosts else ""
        message = f"--offline holds back {len(cause.failing)} sources beyond this machine{where}"
    for ref, host in hosts.items():
        if host.startswith("oci:") or ref.kind.startswith("Helm"):
            local = "oci://localhost:5000" if host.startswith("oci:") else "http://localhost:8080"
            fix += f", or name a copy on this machine, as in --mirror {host}={local}"
            break
    return replace(cause.problem, message=message, fix=fix)


def _host_of(ref: Ref, objects: Objects) -> str:
    """With its scheme, and without any login."""
    source = ref._replace(kind="HelmRepository", name=text(objects[ref], "spec.sourceRef.name"))
    own = text(objects[ref], "spec.url") or text(objects[ref], "spec.repoURL")
    found = _HOST.match(own or text(objects.get(source), "spec.url"))
    return "".join(found.groups()) if found else ""


def _is_about_access(problem: Problem) -> bool:
    return problem.code.startswith(("config-", "git-credentials-", "git-remote-", "git-ssh-"))
