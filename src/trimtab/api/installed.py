"""How the objects of an installation are marked, and told from everyone else's."""

from importlib import metadata

from trimtab.api.meta import Json, Ref, labels_of

NAME = "trimtab"
SELECTOR = f"app.kubernetes.io/name={NAME},app.kubernetes.io/part-of=flux"
VERSION_LABEL = "app.kubernetes.io/version"
# For the Namespace and the CRDs. Flux would prune them, and every workload with them.
NEVER_PRUNE = {"kustomize.toolkit.fluxcd.io/prune": "disabled"}
# Flux has objects of these names too. Beside it, Trimtab makes do with those.
SHARED_NAMES = frozenset({"kustomize-controller", "helm-controller", "webhook-receiver"})


def version() -> str:
    """As a label and a tag can hold it."""
    return metadata.version("trimtab").replace("+", "_")


def common_labels() -> dict[str, str]:
    """`flux check` and `flux logs` look for what is part of Flux."""
    return {
        "app.kubernetes.io/name": NAME,
        "app.kubernetes.io/part-of": "flux",
        VERSION_LABEL: version(),
    }


def is_shared(ref: Ref) -> bool:
    return ref.kind == "Namespace" or ref.name in SHARED_NAMES


def is_ours(live: Json) -> bool:
    """For anything but a CRD."""
    labels, ref = labels_of(live), Ref.of(live)
    # Our labels outlast Flux's apply over one of our objects, and Flux adds this one.
    if is_shared(ref) and labels.get("app.kubernetes.io/instance") == (ref.namespace or ref.name):
        return False
    return (
        labels.get("app.kubernetes.io/name") == NAME
        and labels.get("app.kubernetes.io/part-of") == "flux"
    )
