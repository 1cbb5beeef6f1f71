"""The last step of a render: decides whether a document is an object, and settles its metadata.

Flux drops without a word what it cannot use here. So do we, to end with the same live object, but
each loss is a warning.
"""

from collections import defaultdict
from typing import Any, cast

from trimtab.api.delivery import CommonMetadata
from trimtab.api.meta import Json, Ref
from trimtab.problem import Problem, ProblemError
from trimtab.render.kustomize.origins import Origins, identity
from trimtab.render.substitution import quoting_fix

_QUOTE = f"put quotes around it; for a variable, {quoting_fix('${name}')}"


class Finisher:
    def __init__(self, common: CommonMetadata | None, origins: Origins) -> None:
        self._common, self._origins = common or CommonMetadata(), origins
        self._versions: dict[Ref, set[str]] = defaultdict(set)
        self.warnings: list[Problem] = []

    def finish(self, obj: Any, built_as: Ref) -> Json | None:
        """Changes the object in place; None if it is dropped. `built_as` precedes substitution."""
        if dropped := _not_applied(obj, built_as):
            self.warnings.append(self._origins.place(dropped, built_as))
            return None
        metadata = obj["metadata"]
        if not isinstance(metadata.get("namespace", ""), str | None):
            problem = Problem("manifest-invalid", f"{built_as}: its namespace is no string", _QUOTE)
            raise ProblemError(self._origins.place(problem, built_as, "metadata", "namespace"))
        self._count(Ref.of(obj), obj["apiVersion"], built_as)
        self._settle(metadata, "labels", self._common.labels, built_as)
        self._settle(metadata, "annotations", self._common.annotations, built_as)
        return cast(Json, obj)

    def _count(self, ref: Ref, version: str, built_as: Ref) -> None:
        """To kustomize two versions are two objects, and Flux applies one after the other."""
        versions = self._versions[ref]
        if version in versions:
            problem = Problem(
                "object-duplicate",
                f"{ref} is in the output twice",
                "keep one of the two, or give the variables in their names different values",
            )
            raise ProblemError(self._origins.place(problem, built_as))
        if versions:
            problem = Problem(
                "object-duplicate",
                f"{ref} is in the output as {min(versions)} and as {version}; the last one counts",
                "keep one of the two",
            )
            self.warnings.append(self._origins.place(problem, built_as))
        versions.add(version)

    def _settle(self, metadata: Json, name: str, common: dict[str, str] | None, ref: Ref) -> None:
        own = metadata.pop(name, None) or {}
        if not isinstance(own, dict):
            self._drop(name, f"{name} is not a mapping", "write key: value pairs", ref, common)
            own = {}
        for key, value in own.items():
            if not isinstance(value, str | None):
                self._drop(name, f"the value of {key} is not a string", _QUOTE, ref, common, key)
                own = {}
                break
        if settled := {key: value or "" for key, value in own.items()} | (common or {}):
            metadata[name] = settled

    def _drop(
        self, name: str, cause: str, fix: str, ref: Ref, common: dict[str, str] | None, *key: str
    ) -> None:
        # Flux replaces what it cannot read only when it has something to add, as it has for labels.
        if name == "annotations" and not common:
            problem = Problem("manifest-invalid", f"in the annotations of {ref}, {cause}", fix)
            raise ProblemError(self._origins.place(problem, ref, "metadata", name, *key))
        problem = Problem("metadata-dropped", f"all {name} of {ref} are dropped: {cause}", fix)
        self.warnings.append(self._origins.place(problem, ref, "metadata", name, *key))


def _not_applied(obj: Any, built_as: Ref) -> Problem | None:
    ref = identity(obj)
    if ref.group == "kustomize.config.k8s.io" and ref.kind.lower() == "kustomization":
        cause = "it is kustomize's own kind, not Flux's"
        fix = "name its file kustomization.yaml, or use apiVersion kustomize.toolkit.fluxcd.io/v1"
    elif not ref.name or not all(
        each and isinstance(each, str)
        for each in (obj.get("apiVersion"), obj.get("kind"), obj["metadata"]["name"])
    ):
        cause = "its name, kind or apiVersion is empty or not a string"
        fix = f"give it a value and {_QUOTE}"
    else:
        return None
    return Problem("object-dropped", f"{built_as} is not applied: {cause}", fix)
