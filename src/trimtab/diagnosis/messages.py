"""Giving the messages of Flux's own controllers the code and the fix that ours come with."""

import re
from dataclasses import replace

from trimtab.api.meta import READY, Json, Ref, condition_of
from trimtab.diagnosis.relations import named_sources
from trimtab.formats.loose import text
from trimtab.problem import MASK, Problem

_PLAIN = ("not-ready", "release-failed")

_API_CONFIG = re.compile(r'\b(secret|configmap)s? "([^"]+)" not found', re.IGNORECASE)
_OUR_CONFIG = re.compile(r"\b(Secret|ConfigMap) '([^'/]+)/([^']+)' not found")
_SOURCE = re.compile(
    r"""\.source\.toolkit\.fluxcd\.io "[^"]+" not found|^source '[^']+' not found"""
)
_DEPENDENCY = re.compile(r"^(?:unable to get '([^']+)' dependency|dependency '([^']+)' not found)")
_SCRATCH = re.compile(r"/tmp/kustomization-\d+/?")
_LOGIN = re.compile(r"(?<=://)[^/\s'\"]*:[^/\s'\"]*@|(?<=https://)[^/\s'\"]+@")

_CORRECT_IT = "correct what it names, and push"
# The first whose message matches decides.
_KNOWN = (
    (
        r"^dependency '[^']+' (is not ready$|revision is not up to date)",
        Problem("dependency-pending", ""),
    ),
    (
        r"^Source artifact not found|^Source is not ready|^no artifact available",
        Problem("source-pending", ""),
    ),
    (
        r"cross-namespace references (have been blocked|are not allowed)",
        Problem("cross-namespace-blocked", "", "create what it refers to in its own namespace"),
    ),
    (
        r'User "[^"]+" cannot \w+ resource',
        Problem("api-forbidden", "", "grant that account this permission with RBAC"),
    ),
    (
        r"couldn't find remote ref \"refs/heads/",
        Problem("git-branch-missing", "", "correct spec.ref.branch, or push that branch"),
    ),
    (
        r"couldn't find remote ref \"refs/tags/",
        Problem("git-tag-missing", "", "correct spec.ref.tag, or push that tag"),
    ),
    (
        r"unable to clone .*(authentication required|authorization failed|unable to authenticate)",
        Problem("git-credentials-refused", "", "give spec.secretRef a login that may read it"),
    ),
    (
        r"unable to clone .*repository not found",
        Problem("git-repository-missing", "", "correct spec.url, or give it a login that sees it"),
    ),
    (
        r"chart with version matching|could not locate a version matching",
        Problem("chart-version-not-found", "", "ask for a version that the repository has"),
    ),
    (r"no chart name found", Problem("chart-not-found", "", "correct the chart's name")),
    (r"kustomization path not found", Problem("path-not-found", "", "correct spec.path")),
    (
        r"no matches for kind",
        Problem("kind-unknown", "", "install its CRD first, and name what does so in dependsOn"),
    ),
    (
        r'namespaces "[^"]*" not found',
        Problem("namespace-not-found", "", "declare the Namespace, here or in a dependency"),
    ),
    (
        r"is SOPS encrypted|cannot get sops data key",
        Problem("sops-decryption-failed", "", "give spec.decryption a Secret with a matching key"),
    ),
    (
        r"field is immutable",
        Problem("field-immutable", "", "undo the change, or set spec.force to recreate the object"),
    ),
    (
        r"exceeded quota: ",
        Problem("quota-exceeded", "", "raise the quota, or deliver less to that namespace"),
    ),
    (r"failed to decode Kubernetes YAML", Problem("yaml-invalid", "", _CORRECT_IT)),
    (r"dry-run failed|server-side apply failed", Problem("object-refused", "", _CORRECT_IT)),
    (r"kustomize build failed", Problem("build-failed", "", _CORRECT_IT)),
    (
        r"execution error at",
        Problem("chart-values-rejected", "", "give the chart what it asks for"),
    ),
    (
        r"values don't meet the specifications",
        Problem("values-schema-violated", "", "correct the values that it names"),
    ),
    (
        r"failed (pre|post)-\w+|hooks? failed",
        Problem("hook-failed", "", "read the hook's log during the next attempt"),
    ),
    (
        r"health check failed|timeout waiting for|deadline exceeded$|failed early due to stalled",
        Problem("health-check-failed", "", "if all is healthy by now, raise spec.timeout"),
    ),
)


def recognised(problem: Problem, obj: Json) -> Problem:
    """The failure of `obj`, whoever wrote it, with the object that is missing if one is."""
    ref = Ref.of(obj)
    message = without_login(_SCRATCH.sub("./", problem.message.strip()))
    problem = replace(problem, message=message)
    if problem.code == "config-not-found" and (found := _OUR_CONFIG.search(message)):
        return replace(problem, object="/".join(found.groups()))
    if missing := _missing(problem, obj):
        return missing if problem.code in _PLAIN else replace(problem, object=missing.object)
    if problem.code not in _PLAIN:
        return problem
    if config := missing_config(message, ref.namespace):
        return config.within(_field_of(config, obj))
    if text(condition_of(obj, READY), "reason") in ("SourceNotReady", "SourceUnavailable"):
        return replace(problem, code="source-pending")
    for pattern, known in _KNOWN:
        if re.search(pattern, message, re.DOTALL):
            # A bare time-out reads the same whatever was waited for.
            subject = str(ref) if known.code in ("health-check-failed", "hook-failed") else ""
            return replace(known, message=message, object=subject)
    return problem


def without_login(message: str) -> str:
    return _LOGIN.sub(f"{MASK}@", message)


def missing_config(message: str, namespace: str) -> Problem | None:
    """From the API server's words, which controllers and kubelets pass on."""
    if not (found := _API_CONFIG.search(message)):
        return None
    ref = Ref("", "Secret" if found[1].lower() == "secret" else "ConfigMap", namespace, found[2])
    return Problem(
        "config-not-found",
        f"{ref.kind} '{ref.key}' not found",
        f"create it in namespace {namespace}, or correct the name",
        object=str(ref),
    )


def _missing(problem: Problem, obj: Json) -> Problem | None:
    if "not found" not in problem.message:
        return None
    if found := _DEPENDENCY.match(problem.message):
        key = found[1] or found[2]
        return Problem(
            "dependency-not-found",
            f"dependency '{key}' not found: there is no such {obj['kind']}",
            "create it, or correct its name and namespace in spec.dependsOn",
            object=f"{obj['kind']}/{key}",
        )
    if _SOURCE.search(problem.message):
        for source in named_sources(obj):
            if f'"{source.name}"' in problem.message or f"'{source}'" in problem.message:
                fix = "create it, or correct its kind, name and namespace where it is referred to"
                return Problem("source-not-found", f"source '{source}' not found", fix, str(source))
    return None


def _field_of(config: Problem, obj: Json) -> str:
    """Flux does not always say what it wanted the Secret for."""
    name = config.object.rpartition("/")[2]
    spec = obj.get("spec") or {}
    return next((f"spec.{key}" for key, value in spec.items() if _refers(value, name)), "spec")


def _refers(value: object, name: str) -> bool:
    if isinstance(value, list):
        return any(_refers(each, name) for each in value)
    if not isinstance(value, dict) or value.get("kind") not in (None, "Secret", "ConfigMap"):
        return False
    return value.get("name") == name or any(_refers(each, name) for each in value.values())
