"""The control plane for a cluster that is all its own, as a sandbox is."""

from trimtab.api.managed.packages import PROVIDER
from trimtab.controllers.managed.packages import PackageController
from trimtab.engine.front import Front
from trimtab.engine.settings import Settings
from trimtab.engine.term import Term
from trimtab.kube.client import Client
from trimtab.runtime.tasks import first_of


class Engine:
    def __init__(self, client: Client, settings: Settings) -> None:
        self._front = Front(client, settings)
        self.address = self._front.address
        self._term = Term(client, settings, self.address, settings.components)
        self.manager = self._term.manager
        self.controllers = self._term.controllers

    @property
    def packages(self) -> PackageController:
        found = self.controllers[PROVIDER]
        assert isinstance(found, PackageController)
        return found

    async def run(self) -> None:
        """Until cancelled."""
        with self._front.showing(self._term):
            await first_of(self._front.run(), self._term.run())
