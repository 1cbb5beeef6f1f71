"""The control plane for a cluster that it shares with its own replicas, and perhaps with Flux."""

from trimtab.api.leases import Leader, Lockdown, lease_name
from trimtab.api.meta import Key
from trimtab.engine.front import Front
from trimtab.engine.settings import FLUX_FAMILIES, Settings
from trimtab.engine.term import Term
from trimtab.kube.client import Client
from trimtab.runtime import log
from trimtab.runtime.election import Election
from trimtab.runtime.holder import holder_name
from trimtab.runtime.tasks import first_of
from trimtab.runtime.upstream import Neighbours, Outlook


class Replica:
    def __init__(self, client: Client, settings: Settings, *, stands_down: bool) -> None:
        self._client = client
        self._settings = settings
        self._yields_to = settings.components if stands_down else frozenset()
        self._front = Front(client, settings)
        self._namespace = settings.kustomizations.own_namespace
        is_locked = settings.lockdown != Lockdown()
        outlook = Outlook(self._namespace, settings.shard, is_locked, settings.rollouts.instance)
        self._neighbours = Neighbours(client, outlook)

    async def run_unelected(self) -> None:
        """Until cancelled."""
        await first_of(self._front.run(), self._neighbours.run(), self._lead(None))

    async def run(self, *, needs_lease: bool) -> None:
        """Until cancelled."""
        settings = self._settings
        families = None if settings.controllers >= FLUX_FAMILIES.keys() else settings.controllers
        lease = Key(self._namespace, lease_name(settings.shard, families))
        us = Leader(lease, await holder_name(), shard=settings.shard, lockdown=settings.lockdown)
        async with Client(self._client.config) as client:
            election = Election(client, us, required=needs_lease)
            await first_of(
                self._front.run(lambda: bool(election.rival), lease.name),
                self._neighbours.run(),
                election.follow(),
                self._campaign(election),
            )

    async def _campaign(self, election: Election) -> None:
        try:
            while True:
                await election.win()
                await first_of(election.hold(), self._lead(election))
                election.announce(frozenset(), frozenset())
        finally:
            await election.release()

    async def _lead(self, election: Election | None) -> None:
        client = self._client.gated(election.permit_write) if election else self._client
        left: frozenset[str] = frozenset()
        running = await self._neighbours.once(lambda _: True)

        async def share_changes() -> None:
            nonlocal running
            running = await self._neighbours.once(lambda now: self._left_to(now) != left)

        while True:
            left = self._left_to(running)
            for component in sorted(left):
                log.info(f"leaving its kinds to {component}", by=running[component])
            ours = self._settings.components - left
            if election:
                election.announce(ours, left)
            term = Term(client, self._settings, self._front.address, ours)
            with self._front.showing(term):
                await first_of(term.run(), share_changes())

    def _left_to(self, running: dict[str, str]) -> frozenset[str]:
        return self._yields_to.intersection(running)
