"""The reasons for which a build is not started."""

import re
from dataclasses import replace
from itertools import islice

from trimtab.api.meta import Json, group_of
from trimtab.formats import yaml
from trimtab.formats.yaml.budget import Budget
from trimtab.problem import Problem, ProblemError
from trimtab.render.kustomize.fields import KustomizationFile
from trimtab.render.kustomize.patches import Patch
from trimtab.render.kustomize.paths import without_credentials

_HELM = Problem(
    "helm-inflation-disabled",
    "kustomize's Helm chart inflation is off, as it is in Flux",
    "deliver the chart with a HelmRelease, or commit the output of helm template",
)
_NOT_UTF8 = re.compile("[\ud800-\udfff]")
_ALIAS = re.compile(rb"\*[\w-]")
_HARMLESS_ALIASES = 16
_VERSIONS = {
    "Kustomization": "kustomize.config.k8s.io/v1beta1",
    "Component": "kustomize.config.k8s.io/v1alpha1",
}


def check_kustomization(file: KustomizationFile) -> None:
    for name in ("helmCharts", "helmChartInflationGenerator"):
        if file.fields.get(name):
            raise ProblemError(file.locate(_HELM, name))
    kind, version = file.fields.get("kind") or "Kustomization", file.fields.get("apiVersion")
    if kind in _VERSIONS and version in (None, "", _VERSIONS[kind]):
        return
    group = group_of(version or "")
    if kind not in _VERSIONS and group == "kustomize.config.k8s.io":
        message, fix = f"kustomize has no kind {kind}", "write Kustomization or Component"
    elif kind in _VERSIONS and group != "kustomize.toolkit.fluxcd.io":
        message, fix = f"a {kind} cannot have apiVersion {version}", f"write {_VERSIONS[kind]}"
    else:
        message = f"this file's name is reserved for kustomize, but it holds a {version} {kind}"
        fix = "give the file another name"
    at = "apiVersion" if kind in _VERSIONS else "kind"
    raise ProblemError(file.locate(Problem("kustomization-invalid", message, fix), at))


def check_name(path: str) -> None:
    """A kustomization file is text, so it cannot list such a path."""
    if _NOT_UTF8.search(path):
        message = f"the name of {_NOT_UTF8.sub('?', path)} is not UTF-8"
        raise ProblemError(Problem("manifest-invalid", message, "rename it"))


def check_aliases(path: str, content: bytes, budget: Budget) -> None:
    """Kustomize expands them until its memory ends, which takes a core for many seconds."""
    aliases = islice(_ALIAS.finditer(content), _HARMLESS_ALIASES)
    if b"&" not in content or len(list(aliases)) < _HARMLESS_ALIASES:
        return
    try:
        yaml.load_all(content, file=path, budget=budget)
    except ProblemError as error:
        # Whether it is valid is for kustomize to say.
        if error.problem.code == "yaml-too-complex":
            raise


def check_inline_aliases(patch: Patch, budget: Budget) -> None:
    try:
        check_aliases("", patch.content, budget)
    except ProblemError as error:
        raise ProblemError(
            patch.place(replace(error.problem, line=None), error.problem.line)
        ) from None


def plugin(configuration: Json) -> Problem | None:
    kind, version = configuration.get("kind"), configuration.get("apiVersion")
    if kind == "HelmChartInflationGenerator":
        return _HELM
    if version in ("builtin", None) or "items" in configuration:
        return None
    return Problem(
        "plugin-disabled",
        f"{version} {kind} needs a kustomize plugin; only the built-in ones run, as in Flux",
        "use spec.decryption with provider sops, and list the encrypted files as resources"
        if kind == "ksops"
        else "run the plugin in CI, and commit or publish its output",
    )


def remote_base(address: str) -> Problem:
    return Problem(
        "remote-base-refused",
        f"'{without_credentials(address)}' is remote, and remote bases are not allowed",
        "commit a copy, or give it a source and a Kustomization of its own",
    )


def remote_component(address: str) -> Problem:
    return Problem(
        "path-outside-artifact",
        f"component path '{without_credentials(address)}' must be local and relative",
        "commit a copy, or list it in the kustomization.yaml",
    )


def several_files(found: list[str]) -> Problem:
    return Problem(
        "kustomization-invalid",
        f"one directory has several kustomization files: {', '.join(found)}",
        "keep only one",
        file=found[-1],
    )


def empty_entry(field: str) -> Problem:
    return Problem(
        "kustomization-invalid",
        f"an entry in {field} is not a path",
        "remove the entry; to comment one out, put the # before its dash",
    )


def wrong_type(subject: str, *, is_file: bool) -> Problem:
    if is_file:
        return Problem("reference-not-found", f"{subject} is a file", "name its directory")
    return Problem("reference-not-found", f"{subject} is a directory", "name a file in it")


def no_kustomization(directory: str) -> Problem:
    return Problem(
        "kustomization-missing",
        f"the directory {directory} has no kustomization.yaml",
        "add one, or list the directory's files; one is generated only for spec.path",
    )


def wrong_list(file: KustomizationFile, field: str) -> Problem:
    if file.fields.get("kind") != "Component":
        message = f"{file.path} is in {field}, but it is not a Component"
        fix = f"list it under resources, or make it a {_VERSIONS['Component']} Component"
    elif field == "spec.path":
        message = f"the Component {file.path} lies under spec.path, so it is taken for a resource"
        fix = "move it elsewhere, or add a kustomization.yaml to spec.path"
    else:
        message = f"{file.path} is in {field}, but it is a Component"
        fix = "list it under components"
    return Problem("component-misplaced", message, fix)


def cycle(directory: str) -> Problem:
    return Problem(
        "kustomization-cycle",
        f"./{directory} is or contains a directory that includes it",
        "move the shared resources to a directory beside those that use them",
    )


def too_deep(limit: int) -> Problem:
    return Problem(
        "kustomization-too-deep",
        f"kustomizations are nested more than {limit} deep",
        "flatten the overlays",
    )
