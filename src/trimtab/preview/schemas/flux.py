"""The API versions of Flux's kinds: which are current, and which release removed the others."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from trimtab.api import served
from trimtab.api.meta import OPERATOR_GROUP, Json
from trimtab.apply.normalize.rules import FieldPath

_IMAGE = "image.toolkit.fluxcd.io"
_NOTIFICATION = "notification.toolkit.fluxcd.io"
_BETAS = ("v1beta1", "v1beta2")


class Versions(NamedTuple):
    # The first is the one to write.
    current: tuple[str, ...]
    removed: tuple[str, ...] = ()


# By group and kind.
FLUX_KINDS = {
    **{
        (each.resource.group, each.resource.kind): Versions(
            each.current_versions, each.deprecated_versions
        )
        for each in served.FLUX_KINDS
    },
    (_IMAGE, "ImagePolicy"): Versions(("v1",), _BETAS),
    (_IMAGE, "ImageRepository"): Versions(("v1",), _BETAS),
    (_IMAGE, "ImageUpdateAutomation"): Versions(("v1",), _BETAS),
    (OPERATOR_GROUP, "FluxInstance"): Versions(("v1",)),
    (OPERATOR_GROUP, "FluxReport"): Versions(("v1",)),
}

_POST_RENDERER = "spec.postRenderers.*.kustomize"
# The fields that went with the beta versions, and those that do their job now.
_RETIRED = {
    "Bucket": {"spec.accessFrom": ""},
    "GitRepository": {"spec.gitImplementation": "", "spec.accessFrom": ""},
    "HelmChart": {"spec.valuesFile": "valuesFiles", "spec.accessFrom": ""},
    "HelmRelease": {
        "spec.chart.spec.valuesFile": "valuesFiles",
        f"{_POST_RENDERER}.patchesStrategicMerge": "patches",
        f"{_POST_RENDERER}.patchesJson6902": "patches",
    },
    "Kustomization": {
        "spec.patchesStrategicMerge": "patches",
        "spec.patchesJson6902": "patches",
        "spec.validation": "",
    },
}


def removed_in(group: str, version: str) -> str:
    if version.endswith("beta1"):
        return "2.7"
    return "2.9" if group in (_IMAGE, _NOTIFICATION) else "2.8"


def retired_fields(obj: Json) -> Iterator[tuple[FieldPath, str]]:
    """Those that `obj` has, each with the name of its successor if there is one."""
    for pattern, successor in _RETIRED.get(obj["kind"], {}).items():
        for path in _present(obj, pattern.split("."), ()):
            yield path, successor


def _present(value: Any, steps: list[str], path: FieldPath) -> Iterator[FieldPath]:
    if not steps:
        yield path
    elif steps[0] == "*" and isinstance(value, list):
        for index, each in enumerate(value):
            yield from _present(each, steps[1:], (*path, index))
    elif isinstance(value, dict) and steps[0] in value:
        yield from _present(value[steps[0]], steps[1:], (*path, steps[0]))
