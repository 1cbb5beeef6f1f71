"""Our CRDs, and putting them on a cluster without touching anyone else's."""

import asyncio
from enum import StrEnum

from trimtab.api.core import CRD, SERVICE_ACCOUNT
from trimtab.api.meta import Json, Key, ServedKind, annotations_of, labels_of, version_of
from trimtab.api.schema import schema_of
from trimtab.api.served import SERVED_KINDS
from trimtab.formats.loose import entries, text
from trimtab.install.labels import NAME, NEVER_PRUNE, common_labels
from trimtab.kube.client import Client
from trimtab.kube.discovery import Discovery
from trimtab.problem import Problem, ProblemError

MANAGER = "trimtab"
SERVED_WITHIN_SECONDS = 60

_MANAGED_BY = "app.kubernetes.io/managed-by"
# In the schema, since a label would outlast another's apply. The chart looks for it too.
_SIGNATURE = "Served by Trimtab."


class Result(StrEnum):
    CREATED = "created"
    UPGRADED = "upgraded"
    UNCHANGED = "unchanged"
    FOREIGN = "left as it is: someone else installed it"
    HELMS = "left as it is: its Helm release upgrades it"


def crd_of(kind: ServedKind) -> Json:
    """All versions have one schema, with every field that any of them had. So no conversion is
    needed, and nothing is lost whichever version reads or writes."""
    resource = kind.resource
    is_partial = not kind.is_flux
    status = schema_of(kind.status, keeps_unknown=is_partial) if kind.status else None
    subresources: Json = {"status": {}} if kind.has_status_subresource else {}
    if status and "observedGeneration" in status["properties"]:
        status["default"] = {"observedGeneration": -1}
    schema = {
        "type": "object",
        "description": f"{kind.description} {_SIGNATURE}",
        "properties": {
            "apiVersion": {"type": "string"},
            "kind": {"type": "string"},
            "metadata": {"type": "object"},
            "spec": schema_of(kind.spec, keeps_unknown=is_partial),
            **({"status": status} if status else {}),
        },
    }
    columns = [{"name": c.name, "type": c.type, "jsonPath": c.json_path} for c in kind.columns]

    def version(name: str) -> Json:
        entry = {
            "name": name,
            "served": True,
            "storage": name == resource.version,
            "schema": {"openAPIV3Schema": schema},
            "subresources": subresources | (kind.subresources or {}),
            "additionalPrinterColumns": columns,
        }
        if name in kind.deprecated_versions:
            warning = f"{name} {resource.kind} is deprecated, upgrade to {resource.version}"
            entry |= {"deprecated": True, "deprecationWarning": warning}
        return entry

    return {
        "apiVersion": CRD.api_version,
        "kind": CRD.kind,
        "metadata": _metadata_of(kind),
        "spec": {
            "group": resource.group,
            "scope": "Namespaced" if resource.namespaced else "Cluster",
            "names": {
                "kind": resource.kind,
                "listKind": f"{resource.kind}List",
                "plural": resource.plural,
                "singular": resource.kind.lower(),
                **({"shortNames": list(kind.short_names)} if kind.short_names else {}),
                **({"categories": list(kind.categories)} if kind.categories else {}),
            },
            "versions": [
                version(name) for name in kind.current_versions + kind.deprecated_versions
            ],
        },
    }


def _metadata_of(kind: ServedKind) -> Json:
    labels = {**common_labels(), _MANAGED_BY: MANAGER}
    # The patterns hold `$`, which a Kustomization that delivers this must leave alone.
    annotations = {"kustomize.toolkit.fluxcd.io/substitute": "disabled", **NEVER_PRUNE}
    if not kind.is_flux:
        # `flux uninstall` would delete it, and with it every pod of every Rollout.
        del labels["app.kubernetes.io/part-of"]
        # A repository that also delivers the kind's own chart must not undo that one's CRD.
        annotations["kustomize.toolkit.fluxcd.io/ssa"] = "IfNotPresent"
    return {"name": kind.crd_name, "labels": labels, "annotations": annotations}


def is_our_crd(live: Json) -> bool:
    """Whether the schema is ours, whoever has applied it: `install`, Helm or a Kustomization."""
    if any(
        text(version, "schema.openAPIV3Schema.description").endswith(_SIGNATURE)
        for version in entries(live, "spec.versions")
    ):
        return True
    # Schemas were once unsigned. Such a one is ours if its writer also wrote our label.
    written = (each.get("fieldsV1") or {} for each in entries(live, "metadata.managedFields"))
    return labels_of(live).get(_MANAGED_BY) == MANAGER and any(
        "f:versions" in fields.get("f:spec", {})
        and f"f:{_MANAGED_BY}" in fields.get("f:metadata", {}).get("f:labels", {})
        for fields in written
    )


async def install_crds(client: Client) -> dict[str, Result]:
    """Returns once the server serves them."""
    results = {kind.crd_name: await _install(client, crd_of(kind)) for kind in SERVED_KINDS}
    discovery = Discovery(client)
    for kind in SERVED_KINDS:
        await _await_served(discovery, kind, results[kind.crd_name])
    return results


async def _install(client: Client, crd: Json) -> Result:
    live = await client.get(CRD, Key.of(crd))
    # Replacing another's schema makes the API server drop the stored fields that ours lacks.
    if live and not is_our_crd(live):
        return Result.FOREIGN
    # Helm would give up a CRD that we have written to, and could no longer roll back.
    if live and await _is_in_a_release(client, live):
        return Result.HELMS
    written = await client.apply(CRD, crd, MANAGER)
    if live is None:
        return Result.CREATED
    return Result.UNCHANGED if version_of(written) == version_of(live) else Result.UPGRADED


async def _is_in_a_release(client: Client, crd: Json) -> bool:
    """Helm's marks on it outlast the release. The chart's account, which lists it, does not."""
    home = annotations_of(crd).get("meta.helm.sh/release-namespace")
    account = await client.get(SERVICE_ACCOUNT, Key(home, NAME)) if home else None
    carried = annotations_of(account).get("trimtab/crds", "") if account else ""
    return Key.of(crd).name in carried.split()


async def _await_served(discovery: Discovery, kind: ServedKind, result: Result) -> None:
    resource = kind.resource
    deadline = asyncio.get_running_loop().time() + SERVED_WITHIN_SECONDS
    while not await discovery.find(resource.api_version, resource.kind):
        if result is Result.FOREIGN or asyncio.get_running_loop().time() > deadline:
            raise ProblemError(
                Problem(
                    "crd-not-served",
                    f"the CRD {kind.crd_name} does not serve {resource.version}",
                    f"see `kubectl describe crd {kind.crd_name}`; if it is an old Flux's, upgrade"
                    " that first",
                )
            )
        await asyncio.sleep(0.05)
