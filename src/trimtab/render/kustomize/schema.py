"""Chooses the OpenAPI schema that a build merges patches with.

Kustomize's command line differs from Flux in one way that matters, and is slow in one that we can
avoid. Both are settled by small files beside the copy of the artifact.
"""

import posixpath
import re
from collections.abc import Iterator
from typing import Any

from trimtab.api.meta import Json, group_of
from trimtab.formats import yaml
from trimtab.problem import ProblemError
from trimtab.render.kustomize import paths
from trimtab.render.kustomize.plan import Plan
from trimtab.render.kustomize.scratch import ARTIFACT

# Paths here start at the root of the artifact.
_FOLDER = "../schema"

_CUSTOM_GROUP = re.compile(r"[a-z0-9-]+(?:\.[a-z0-9-]+)+(?<!\.k8s\.io)")
# What repositories patch most, usually with no group in the target.
_FLUX_KINDS = frozenset(
    {"Kustomization", "HelmRelease", "GitRepository", "OCIRepository", "HelmRepository"}
)

_ANY_OBJECT = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "schema"}}
# A patch loads the built-in schema. This one leaves nothing behind.
_LOADS_BUILT_IN = {
    "configMapGenerator": [{"name": "schema"}],
    "patches": [{"patch": yaml.dump_all([_ANY_OBJECT | {"$patch": "delete"}])}],
}


def with_schema(plan: Plan) -> dict[str, Json]:
    """The top kustomization file, and any files that it now refers to."""
    if any("path" in each.fields.get("openapi", ()) for each in plan.kustomizations.values()):
        return _adding_to_built_in(plan)
    if _merges_only_custom_resources(plan):
        # Loading the built-in schema takes five times as long as a small build.
        empty = f"{_FOLDER}/empty.yaml"
        top = plan.top | {"openapi": {"path": _from(plan.directory, empty)}}
        return {plan.top_path: top, empty: {"definitions": {}}}
    return {plan.top_path: plan.top}


def _adding_to_built_in(plan: Plan) -> dict[str, Json]:
    """In Flux a custom schema adds to the built-in one. Named first, it would replace it."""
    top = dict(plan.top)
    steps: dict[str, Json] = {f"{_FOLDER}/built-in": _LOADS_BUILT_IN}
    if path := top.pop("openapi", {}).get("path"):
        local = posixpath.join("../..", ARTIFACT, plan.directory, path)
        steps[f"{_FOLDER}/custom"] = {"openapi": {"path": path if paths.is_web(path) else local}}
    top["resources"] = [*(_from(plan.directory, each) for each in steps), *top.get("resources", ())]
    return {plan.top_path: top} | {
        f"{name}/kustomization.yaml": each for name, each in steps.items()
    }


def _from(directory: str, path: str) -> str:
    return "../" * len(directory.split("/") if directory else ()) + path


def _merges_only_custom_resources(plan: Plan) -> bool:
    files = {each.directory: each.fields for each in plan.kustomizations.values()}
    files[plan.directory] = plan.top
    unknowns = ("openapi", "patchesStrategicMerge", "transformers", "validators")
    if not plan.complete or any(each.get(name) for each in files.values() for name in unknowns):
        return False
    try:
        merges = [
            _is_custom(document, patch)
            for directory, fields in files.items()
            for patch in filter(None, fields.get("patches", ()))
            for document in _merge_documents(patch, directory, plan)
        ]
    except ProblemError:
        return False
    return bool(merges) and all(merges)


def _merge_documents(patch: Json, directory: str, plan: Plan) -> Iterator[Any]:
    path = paths.join(directory, patch["path"]) if patch.get("path") else None
    text = plan.contents[path] if path else patch.get("patch", "")
    # A list is a JSON patch, which needs no schema.
    return (document for document in yaml.load_all(text) if not isinstance(document, list))


def _is_custom(document: Any, patch: Json) -> bool:
    if not isinstance(document, dict) or patch.get("options"):
        return False
    if (target := patch.get("target")) is None:
        return bool(_CUSTOM_GROUP.fullmatch(group_of(str(document.get("apiVersion")))))
    return target.get("kind") in _FLUX_KINDS or bool(
        _CUSTOM_GROUP.fullmatch(target.get("group", ""))
    )
