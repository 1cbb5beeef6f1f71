"""Makes a custom OpenAPI schema count as it does in Flux, by small files beside the artifact."""

import posixpath

from trimtab.api.meta import Json
from trimtab.formats import yaml
from trimtab.render.kustomize import paths
from trimtab.render.kustomize.plan import Plan
from trimtab.render.kustomize.scratch import ARTIFACT

# Paths here start at the root of the artifact.
_FOLDER = "../schema"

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
    return {plan.top_path: plan.top}


def _adding_to_built_in(plan: Plan) -> dict[str, Json]:
    """In Flux a custom schema adds to the built-in one. Named first, it would replace it."""
    top = dict(plan.top)
    steps: dict[str, Json] = {f"{_FOLDER}/built-in": _LOADS_BUILT_IN}
    if path := top.pop("openapi", {}).get("path"):
        local = posixpath.join("../..", ARTIFACT, plan.directory, path)
        steps[f"{_FOLDER}/custom"] = {"openapi": {"path": path if paths.is_web(path) else local}}
    first = [from_directory(plan.directory, each) for each in steps]
    top["resources"] = [*first, *top.get("resources", ())]
    return {plan.top_path: top} | {
        f"{name}/kustomization.yaml": each for name, each in steps.items()
    }


def from_directory(directory: str, path: str) -> str:
    """A path from the root of the artifact, as a kustomization file in `directory` names it."""
    return "../" * len(directory.split("/") if directory else ()) + path
