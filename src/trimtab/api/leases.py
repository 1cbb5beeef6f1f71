"""The Lease by which one `trimtab run` of a shard leads, and what it says of its holder."""

import hashlib
from dataclasses import dataclass
from typing import Self

from trimtab.api.meta import Json, Key, Resource, annotations_of
from trimtab.formats.labels import parse_selector
from trimtab.formats.loose import number, text
from trimtab.formats.timestamp import age

LEASE = Resource("coordination.k8s.io", "v1", "Lease", "leases")
LABELS = {"app.kubernetes.io/name": "trimtab"}

_RECONCILES = "trimtab/reconciles"
_STANDS_DOWN = "trimtab/stands-down"
_SHARD = "trimtab/shard"
_NO_CROSS_NAMESPACE_REFS = "trimtab/no-cross-namespace-refs"
_NO_REMOTE_BASES = "trimtab/no-remote-bases"
_DEFAULT_SERVICE_ACCOUNT = "trimtab/default-service-account"


@dataclass(frozen=True, slots=True)
class Lockdown:
    no_cross_namespace_refs: bool = False
    no_remote_bases: bool = False
    default_service_account: str = ""


@dataclass(frozen=True, slots=True)
class Leader:
    lease: Key
    # `HOST_PROCESS`. In a pod, the host is the pod's name.
    holder: str
    # Upstream's components whose work it does now, and those that it leaves to upstream.
    reconciles: frozenset[str] = frozenset()
    stands_down: frozenset[str] = frozenset()
    shard: str = ""
    lockdown: Lockdown = Lockdown()

    @classmethod
    def of(cls, lease: Json) -> Self:
        said = annotations_of(lease)
        return cls(
            Key.of(lease),
            holder_of(lease),
            frozenset(filter(None, said.get(_RECONCILES, "").split(","))),
            frozenset(filter(None, said.get(_STANDS_DOWN, "").split(","))),
            said.get(_SHARD, ""),
            Lockdown(
                said.get(_NO_CROSS_NAMESPACE_REFS) == "true",
                said.get(_NO_REMOTE_BASES) == "true",
                said.get(_DEFAULT_SERVICE_ACCOUNT, ""),
            ),
        )

    @property
    def host(self) -> str:
        return self.holder.rpartition("_")[0] or self.holder

    @property
    def annotations(self) -> dict[str, str]:
        return {
            _RECONCILES: ",".join(sorted(self.reconciles)),
            _STANDS_DOWN: ",".join(sorted(self.stands_down)),
            _SHARD: self.shard,
            _NO_CROSS_NAMESPACE_REFS: str(self.lockdown.no_cross_namespace_refs).lower(),
            _NO_REMOTE_BASES: str(self.lockdown.no_remote_bases).lower(),
            _DEFAULT_SERVICE_ACCOUNT: self.lockdown.default_service_account,
        }


def lease_name(shard: str, families: frozenset[str] | None = None) -> str:
    """Processes that divide the work, by label or by kind, must not wait for each other.

    `families` is None for all of Flux's, with or without more, so that a release that adds one
    keeps its Lease.
    """
    if not shard and families is None:
        return "trimtab"
    # One selector has many spellings, and each would get a leader.
    share = f"{parse_selector(shard).canonical}/{','.join(sorted(families or ()))}"
    return f"trimtab-{hashlib.sha256(share.encode()).hexdigest()[:10]}"


def holder_of(lease: Json) -> str:
    return text(lease, "spec.holderIdentity")


def seconds_left(lease: Json) -> float:
    """By the holder's clock and ours, so only for onlookers. Not positive once it has run out."""
    renewed = text(lease, "spec.renewTime")
    if not renewed or not holder_of(lease):
        return 0
    return number(lease, "spec.leaseDurationSeconds") - age(renewed)
