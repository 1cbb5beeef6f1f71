"""Putting our CRDs on a cluster without touching anyone else's."""

from enum import StrEnum

from trimtab.api.core import CRD, SERVICE_ACCOUNT
from trimtab.api.crds import MANAGER, crd_of, is_our_crd
from trimtab.api.installed import NAME
from trimtab.api.meta import Json, Key, ServedKind, annotations_of, version_of
from trimtab.api.served import SERVED_KINDS
from trimtab.kube.client import Client
from trimtab.kube.discovery import Discovery
from trimtab.problem import Problem, ProblemError
from trimtab.runtime.serving import is_served_within

SERVED_WITHIN_SECONDS = 60


class Result(StrEnum):
    CREATED = "created"
    UPGRADED = "upgraded"
    UNCHANGED = "unchanged"
    FOREIGN = "left as it is: someone else installed it"
    HELMS = "left as it is: its Helm release upgrades it"


async def install_crds(client: Client) -> dict[str, Result]:
    """Returns once the server serves them."""
    results = {kind.crd_name: await _install(client, crd_of(kind)) for kind in SERVED_KINDS}
    discovery = Discovery(client)
    for kind in SERVED_KINDS:
        await await_served(discovery, kind, results[kind.crd_name])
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


async def await_served(discovery: Discovery, kind: ServedKind, result: Result) -> None:
    resource = kind.resource
    # An older Cluster API has its kinds only at an earlier version, which serves as well.
    if result is Result.FOREIGN and kind.deprecated_versions and not kind.is_flux:
        return
    patience = 0 if result is Result.FOREIGN else SERVED_WITHIN_SECONDS
    if not await is_served_within(discovery, resource, patience):
        raise ProblemError(
            Problem(
                "crd-not-served",
                f"the CRD {kind.crd_name} does not serve {resource.version}",
                f"see `kubectl describe crd {kind.crd_name}`; if it is an old Flux's, upgrade"
                " that first",
            )
        )
