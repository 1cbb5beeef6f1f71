"""The real parts of a campaign, each behind a wire that a fault can take hold of."""

import asyncio
from contextlib import ExitStack, suppress
from http.client import HTTPException
from types import SimpleNamespace
from urllib.parse import urlsplit

from tests.soak.wire import Wire
from tests.support.charts import ChartServer
from tests.support.cluster import Api, Controller, Refused
from tests.support.git import GitServer
from tests.support.registry import serve_registry
from tests.support.space import Space
from tests.support.throttle import Throttle
from trimtab.install.crds import install_crds
from trimtab.sandbox.control_plane import ControlPlane
from trimtab.sandbox.folder import Folder


class World(ExitStack):
    def __init__(self, directory, volume):
        """The controller's cache goes into the folder `volume`."""
        super().__init__()
        self.directory = directory
        self.volume = volume
        self.cache = volume / "cache"
        self.sandbox = Folder(directory / "sandbox")

    def start(self):
        enter = self.enter_context
        self.run = enter(asyncio.Runner()).run
        self.plane = ControlPlane(self.sandbox.directory, before_controllers=install_crds)
        self.run(self.plane.__aenter__())
        self.callback(lambda: self.run(self.plane.__aexit__()))
        self.api = Api(self.plane.kubeconfig)
        self.throttle = enter(Throttle(self.api, self.directory))
        git, charts = enter(GitServer()), enter(ChartServer())
        self.registry = enter(serve_registry())
        self.charts = charts.create("charts")
        self.space = Space(self.api, git, name="soak")

        self.to_api = enter(Wire(urlsplit(self.api.server).port))
        self.to_git = enter(Wire(git.server_port))
        self.to_charts = enter(Wire(charts.server_port))
        self.to_registry = enter(Wire(self.registry.front.server_port))
        self.space.repo.url = f"http://{self.to_git.host}/soak"
        self.charts.url = f"http://{self.to_charts.host}/charts"

        wired = SimpleNamespace(kubeconfig=self.directory / "wired-kubeconfig")
        config = self.plane.kubeconfig.read_text()
        wired.kubeconfig.write_text(config.replace(self.api.server, f"https://{self.to_api.host}"))
        self.controller = enter(Controller(wired, self.directory, "--cache-dir", self.cache))

    def announce_commit(self):
        """As a webhook does, which is lost while the API server is away."""
        with suppress(OSError, HTTPException, Refused):
            self.space.request("repo", "GitRepository")
