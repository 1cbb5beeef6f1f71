"""Writes a Flux Kustomization's spec onto the top kustomization.yaml.

It goes onto that same file, not into an overlay above it: `namePrefix` replaces the file's own
prefix, where an overlay would add a second.
"""

from collections.abc import Sequence

import msgspec

from trimtab.api.delivery import Image
from trimtab.api.kustomizations import KustomizationSpec
from trimtab.api.meta import Json


def overlay(
    fields: Json, spec: KustomizationSpec, components: Sequence[str], *, generated: bool
) -> Json:
    top = {"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization"} | fields
    if not generated and not fields.get("resources"):
        # Flux does this to keep the file from being empty, and the annotation reaches the cluster.
        top["buildMetadata"] = ["originAnnotations"]
    replaced = {
        "namespace": spec.target_namespace,
        "namePrefix": spec.name_prefix,
        "nameSuffix": spec.name_suffix,
        "buildMetadata": list(spec.build_metadata),
        "images": _merged_images(fields.get("images", []), spec.images),
    }
    appended = {
        "components": list(components),
        "patches": [msgspec.to_builtins(patch) for patch in spec.patches],
        "patchesStrategicMerge": [_json(patch) for patch in spec.patches_strategic_merge],
        "patchesJson6902": [
            {
                "target": msgspec.to_builtins(each.target),
                "patch": _json([msgspec.to_builtins(operation) for operation in each.patch]),
            }
            for each in spec.patches_json6902
        ],
    }
    top |= {name: value for name, value in replaced.items() if value}
    top |= {name: [*fields.get(name, ()), *more] for name, more in appended.items() if more}
    # The applier has its own order. This also keeps an empty directory's file from being empty.
    top["sortOptions"] = {"order": "fifo"}
    return top


def _merged_images(own: list[Json | None], wanted: Sequence[Image]) -> list[Json]:
    images = [dict(each) for each in own if each]
    for image in wanted:
        entry = next((each for each in images if each.get("name") == image.name), None)
        if entry is None:
            images.append(entry := {})
        if image.new_tag or image.digest:
            # They choose the version together: an old digest would win over a new tag.
            entry.pop("newTag", None)
            entry.pop("digest", None)
        entry |= msgspec.to_builtins(image)
    return images


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
