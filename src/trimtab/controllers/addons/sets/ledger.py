"""The inventory of a set that prunes: a ConfigMap beside the set, for each of its clusters.

Upstream's kinds have no field for it, and its bindings may not be ours to write.
"""

import hashlib
from dataclasses import dataclass, field

from trimtab.api.addons.bindings import owned_by
from trimtab.api.addons.names import CLUSTER_LABEL
from trimtab.api.core import CONFIG_MAP
from trimtab.api.meta import Json, Key
from trimtab.apply.inventory import Inventory, format_id, parse_id
from trimtab.controllers.addons.base import FIELD_MANAGER
from trimtab.kube.client import Client

LABEL = "trimtab/inventory-of"


@dataclass(frozen=True, slots=True)
class Ledger:
    # What the set has created, and so may delete.
    made: Inventory = field(default_factory=dict)
    # What was there before it.
    found: Inventory = field(default_factory=dict)


class Ledgers:
    """Those of one set. Only this process writes them, so they are read once."""

    def __init__(self, client: Client, resource_set: Json) -> None:
        self._client = client
        self._set = resource_set
        self._key = Key.of(resource_set)
        self.uid: str = resource_set["metadata"]["uid"]
        self.by_cluster: dict[str, Ledger] = {}

    async def load(self) -> None:
        selector = f"{LABEL}={_short(self._key.name)}"
        for stored in await self._client.list(CONFIG_MAP, self._key.namespace, selector):
            data = stored.get("data") or {}
            if cluster := data.get("cluster"):
                ledger = Ledger(_read(data.get("made", "")), _read(data.get("found", "")))
                self.by_cluster[cluster] = ledger

    async def store(self, cluster: str, ledger: Ledger) -> None:
        if self.by_cluster.get(cluster) == ledger:
            return
        metadata: Json = self._key_for(cluster)._asdict()
        shortened = cluster[:63].rstrip(".-")
        metadata["labels"] = {LABEL: _short(self._key.name), CLUSTER_LABEL: shortened}
        # With this, `clusterctl move` takes it along.
        metadata["ownerReferences"] = owned_by({}, self._set)
        data = {"set": self._key.name, "cluster": cluster}
        data |= {"made": _written(ledger.made), "found": _written(ledger.found)}
        stored = {"apiVersion": "v1", "kind": CONFIG_MAP.kind, "metadata": metadata, "data": data}
        await self._client.apply(CONFIG_MAP, stored, FIELD_MANAGER)
        self.by_cluster[cluster] = ledger

    async def drop(self, cluster: str) -> None:
        if cluster in self.by_cluster:
            key = self._key_for(cluster)
            if stored := await self._client.get(CONFIG_MAP, key):
                await self._client.delete(CONFIG_MAP, key, uid=stored["metadata"]["uid"])
            self.by_cluster.pop(cluster, None)

    def _key_for(self, cluster: str) -> Key:
        name = f"trimtab-inventory-{_short(f'{self._key.name}/{cluster}')}"
        return Key(self._key.namespace, name)


def _short(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:20]


def _written(inventory: Inventory) -> str:
    return "".join(sorted(f"{format_id(ref)} {version}\n" for ref, version in inventory.items()))


def _read(text: str) -> Inventory:
    lines = (line.rpartition(" ") for line in text.splitlines())
    return {ref: version for id_, _, version in lines if (ref := parse_id(id_))}
