"""What a GitRepository's status says about its artifact, and whether that still holds."""

from collections.abc import Sequence

import msgspec

from trimtab.api.meta import Json
from trimtab.api.sources import Artifact, GitRepositorySpec
from trimtab.controllers.sources.conditions import IN_STORAGE, OUTDATED
from trimtab.runtime.status import Status

_SUBJECT_LENGTH = 50


def observed_fields(spec: GitRepositorySpec) -> Json:
    """The settings that shape an artifact's content. None leaves a field out, as Flux does."""
    return {
        "observedIgnore": spec.ignore,
        "observedInclude": [msgspec.to_builtins(each) for each in spec.include] or None,
        "observedRecurseSubmodules": spec.recurse_submodules or None,
        "observedSparseCheckout": list(spec.sparse_checkout) or None,
    }


def is_built_from(status: Status, spec: GitRepositorySpec, included: Sequence[Artifact]) -> bool:
    """Whether building the same commit again would give the same artifact."""
    recorded = [
        (each.get("revision", ""), each.get("digest", ""))
        for each in status.get("includedArtifacts") or []
    ]
    return recorded == [(each.revision, each.digest) for each in included] and all(
        status.get(name) == value for name, value in observed_fields(spec).items()
    )


def record_artifact(
    status: Status, artifact: Artifact, spec: GitRepositorySpec, included: Sequence[Artifact]
) -> None:
    status.set("artifact", msgspec.to_builtins(artifact))
    status.set("includedArtifacts", [msgspec.to_builtins(each) for each in included] or None)
    for name, value in observed_fields(spec).items():
        status.set(name, value)


def withdraw_artifact(status: Status) -> None:
    """Consumers use any artifact that they find in status, whatever Ready says."""
    status.set("artifact", None)
    status.set("includedArtifacts", None)
    status.clear(IN_STORAGE, OUTDATED)


def short_subject(subject: str) -> str:
    return subject if len(subject) <= _SUBJECT_LENGTH else f"{subject[:_SUBJECT_LENGTH]}..."
