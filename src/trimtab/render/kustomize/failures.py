"""Turns a failed build into its cause.

Kustomize wraps a cause in one "accumulating resources" for each level, and counts lines from the
start of the document, when it gives one at all. So after a failure we read the files ourselves.
"""

import posixpath
import re
from collections.abc import Iterator
from typing import Any

from trimtab.api.meta import Ref
from trimtab.formats import yaml
from trimtab.problem import Problem, ProblemError
from trimtab.render.kustomize.fields import Path
from trimtab.render.kustomize.origins import Declaration, Origins, identity
from trimtab.render.kustomize.paths import join, without_credentials
from trimtab.render.kustomize.plan import Mention, Plan
from trimtab.render.kustomize.references import Use

_PREFIX = "kustomize build failed"
_MAX_CAUSE = 400

# Kind.version.group/name.namespace
_ID = r"(?P<kind>\w+)\.[^./\s]+\.(?P<group>[^/\s]+)/(?P<name>\S+)\.(?P<namespace>[^.\s;:'\"\\]+)"
_TWICE = re.compile(
    rf"(?:already registered id: |ID conflict: .*?|id resid\.ResId.*? exists.*?)(?:{_ID})"
)
_UNMATCHED = re.compile(
    rf"(?:no matches for Id |no resource matches strategic merge patch \W*){_ID}"
)
_WRAPPER = re.compile(
    r"(?:recursed (?:accumulation of|merging from)|couldn't make target for) path '([^']*)': "
)
_NOISE = re.compile(
    r"^(?:accumulating (?:resources|components): |accumulateDirectory: \\*\"|loader\.New \\*\""
    r"|accumulation err='.*': )+",
    re.DOTALL,
)
_CONFIGURATION = re.compile(r"trouble configuring builtin \w+ with config: `.*`: ", re.DOTALL)
# Kustomize tries each resource as a file, then as a directory, and reports both.
_AS_A_FILE = re.compile(
    r"accumulation err='\w+ resources from '(?P<file>[^']*)': (?P<cause>.*)': "
    r"must build at directory",
    re.DOTALL,
)
_POINTER = re.compile(
    r"(?:doc is missing (?:path|key): |error in \w+ for path: |testing value )\W*?(/[^\s:'\"\\]*)"
)
_OPERATIONS = ("add", "remove", "replace", "move", "copy", "test")
_GIT_SAID = re.compile(r"(?:fatal|ssh): [^\n]*")
# Where kustomize may begin to quote a file.
_QUOTATION = re.compile(r"""[\[{"'`\n]""")


def explain(stderr: str, plan: Plan, origins: Origins, *, confidential: bool) -> Problem:
    """`confidential` says that the build read decrypted files, which kustomize may be quoting."""
    said = stderr.partition("Error: ")[2].strip() or stderr.strip()
    if found := _TWICE.search(said):
        problem = _included_twice(_ref(found), plan, origins)
    elif found := _UNMATCHED.search(said):
        problem = _unmatched_patch(_ref(found), origins)
    else:
        problem = next(_flaws(plan), None)
    problem = problem or _reduced(said, plan, origins, confidential)
    scanned = _scanned(plan.mentions.get(problem.file, []))
    if scanned and problem.code.startswith(("yaml-", "manifest-")):
        return problem.within(f"failed to decode Kubernetes YAML from {problem.file}")
    return problem.within(_PREFIX)


def _scanned(mentions: list[Mention]) -> bool:
    return any(not each.file for each in mentions)


def _ref(found: re.Match[str]) -> Ref:
    group, namespace = (
        "" if found[n].startswith("[no") else found[n] for n in ("group", "namespace")
    )
    return Ref(group, found["kind"], namespace, found["name"])


def _included_twice(ref: Ref, plan: Plan, origins: Origins) -> Problem | None:
    candidates = origins.candidates(ref)
    same = [each for each in candidates if each.ref.name == candidates[0].ref.name]
    ways = [(each, route) for each in same[:2] for route in _routes(each.file, plan)][:2]
    if len(ways) < 2:
        return None
    first, second = (f"{each.file}:{each.line_of()} ({route})" for each, route in ways)
    return Problem(
        "object-duplicate",
        f"{ref} is included twice: from {first} and from {second}",
        "keep one of the two; to change an object, list the change under patches",
        object=str(ref),
        file=ways[1][0].file,
        line=ways[1][0].line_of(),
    )


def _routes(path: str, plan: Plan) -> list[str]:
    """How a file or directory came into the build, two ways at most."""
    routes: list[str] = []
    for mention in plan.mentions.get(path, ()):
        step = f"listed at {mention.file}:{mention.line}" if mention.file else f"by {mention.field}"
        above = _routes(posixpath.dirname(mention.file), plan) if mention.file else []
        routes += [f"{step}, {route}" for route in above] or [step]
        if len(routes) >= 2:
            break
    return routes[:2]


def _unmatched_patch(ref: Ref, origins: Origins) -> Problem:
    objects = list(origins.declarations(ref.kind, Use.RESOURCE, Use.KUSTOMIZATION))
    namesake = next((each for each in objects if each.ref.name == ref.name), None)
    if namesake and namesake.ref.namespace and namesake.ref.namespace != ref.namespace:
        fix = f"give the patch metadata.namespace: {namesake.ref.namespace}, as in {namesake.file}"
    elif namesake:
        fix = f"give the patch the apiVersion and namespace of {namesake.file}, or a target"
    elif objects:
        names = ", ".join(sorted({each.ref.name for each in objects})[:8])
        fix = f"correct the patch's metadata.name; the build has {ref.kind} {names}"
    else:
        fix = "add the object to resources, or remove the patch"
    problem = Problem("patch-unmatched", f"no resource matches the patch for {ref}", fix)
    patch: Declaration | None = next(
        (each for each in origins.declarations(ref.kind, Use.PATCH) if each.ref == ref), None
    )
    if patch:
        return problem.at(patch.file, patch.line_of("metadata", "name"))
    return origins.place_inline(problem, f"name: {ref.name}")


def _flaws(plan: Plan) -> Iterator[Problem]:
    for directory, file in plan.kustomizations.items():
        if directory != plan.directory:
            yield from (*file.misshapen, *file.sloppy)
            if not file.fields.keys() - {"apiVersion", "kind"}:
                yield Problem(
                    "kustomization-invalid",
                    "the kustomization file is empty",
                    "write resources: [] in it",
                    file=file.path,
                )
    for path, use in plan.uses.items():
        if use in (Use.RESOURCE, Use.PATCH, Use.SETTINGS):
            dialect = yaml.Dialect.KUBECTL if use is Use.SETTINGS else yaml.Dialect.KUSTOMIZE
            try:
                for document in yaml.documents(plan.contents[path], file=path, dialect=dialect):
                    for problem, at in _in_document(
                        document.value, use, plan.mentions.get(path, [])
                    ):
                        yield problem.at(path, document.line_of(*at))
            except ProblemError as error:
                yield error.problem


def _in_document(value: Any, use: Use, mentions: list[Mention]) -> Iterator[tuple[Problem, Path]]:
    if use is Use.RESOURCE:
        yield from _not_an_object(value, (), mentions)
    elif use is Use.PATCH:
        yield from _bad_operations(value)


def _not_an_object(value: Any, at: Path, mentions: list[Mention]) -> Iterator[tuple[Problem, Path]]:
    ref = identity(value)
    if value == {}:
        return
    if ref.kind.endswith("List"):
        items = value.get("items")
        for index, item in enumerate(items if isinstance(items, list) else ()):
            yield from _not_an_object(item, (*at, "items", index), mentions)
    elif not ref.kind:
        yield _no_kind(value, scanned=_scanned(mentions)), at
    elif not ref.name:
        misnamed = ref.group == "kustomize.config.k8s.io"
        fix = "name the file kustomization.yaml" if misnamed else "add it, or check its indent"
        problem = Problem("manifest-invalid", f"this {ref.kind} has no metadata.name", fix)
        yield problem, (*at, "metadata")


def _no_kind(value: Any, *, scanned: bool) -> Problem:
    keys = list(value) if isinstance(value, dict) else []
    if any(key.lower().split()[-1:] == ["kind"] for key in keys):
        fix = "write the key as kind, with nothing before it such as a pasted line number"
    elif "apiVersion" in keys or "metadata" in keys:
        fix = "add kind, or remove a stray --- above"
    elif not keys:
        fix = "remove this text, or make it a comment"
    elif scanned:
        fix = (
            "with no kustomization.yaml, every YAML file under spec.path is taken for a manifest: "
            "add one that lists the manifests, move this file, or name it in .sourceignore"
        )
    else:
        fix = "remove it from resources; Helm values belong in a configMapGenerator"
    message = "missing Resource metadata: this document has no kind, so it is no Kubernetes object"
    return Problem("manifest-invalid", message, fix)


def _bad_operations(patch: Any) -> Iterator[tuple[Problem, Path]]:
    for index, entry in enumerate(patch if isinstance(patch, list) else ()):
        if not isinstance(entry, dict) or entry.get("op") not in _OPERATIONS or "path" not in entry:
            fix = f"give it a path, and one of {', '.join(_OPERATIONS)} as its op"
            yield Problem("patch-invalid", "this is no JSON patch operation", fix), (index,)


def _reduced(said: str, plan: Plan, origins: Origins, confidential: bool) -> Problem:
    *levels, innermost = _WRAPPER.split(said)
    directory = levels[-1] if levels else plan.directory
    file = plan.kustomizations[directory].path if directory in plan.kustomizations else ""
    if found := _AS_A_FILE.search(innermost):
        cause, file = found["cause"], join(directory, found["file"]) or file
    else:
        cause = _CONFIGURATION.sub("", _NOISE.sub("", innermost))
    if levels and "accumulateDirectory: " in said:
        # A component's error comes as a quoted string.
        cause = cause.replace('\\"', '"').replace("\\n", "\n").removesuffix('"')
    # That would be a whole object, which may be a Secret.
    cause = cause.partition(": node contents:")[0]

    for address, mention in plan.remotes.items():
        if address in innermost:
            reason = found[0] if (found := _GIT_SAID.search(innermost)) else cause
            problem = Problem(
                "remote-base-failed",
                without_credentials(f"cannot fetch '{address}': {_one_line(reason)}"),
                "check the address and its ref; a private repository needs a source of its own",
            )
            return problem.at(mention.file, mention.line)
    if pointer := _POINTER.search(cause):
        problem = Problem(
            "patch-invalid",
            f"a JSON patch does not fit its target at {pointer[1]}",
            "correct the path or narrow the target; add needs the parent to exist, and a / in a "
            "key is written ~1",
        )
        return origins.place_inline(problem, pointer[1]).at(file)
    if confidential and (quotation := _QUOTATION.search(cause)):
        cause = f"{cause[: quotation.start()]}(the rest may quote a decrypted file)"
    return Problem(
        "build-failed",
        _one_line(without_credentials(cause)) or "kustomize ended without a word",
        "correct the manifest, patch or generator that this is about; kustomize build on the "
        "directory prints the whole error",
        file=file,
    )


def _one_line(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= _MAX_CAUSE else f"{text[:_MAX_CAUSE]} ..."
