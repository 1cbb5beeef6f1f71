"""A proxy in front of the API server that answers some requests as a busy one does."""

import json
import ssl
from types import SimpleNamespace
from urllib.parse import urlsplit

from tests.support.git import LoopbackServer
from tests.support.witness import Forwarder
from trimtab.sandbox.folder import Folder

_BUSY = {
    "apiVersion": "v1",
    "kind": "Status",
    "status": "Failure",
    "code": 429,
    "reason": "TooManyRequests",
    "message": "Too many requests, please try again later.",
}


class Throttle(LoopbackServer):
    """It has the sandbox's own certificate. `api` is for a `Controller`."""

    def __init__(self, api, directory):
        keys = Folder(api.kubeconfig.parent).keys
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(keys / "server.crt", keys / "server.key")
        super().__init__(_Refuser, tls)
        self.socket.listen(128)
        self.behind = urlsplit(api.server).netloc
        self.trust = ssl.create_default_context(cadata=api.ca)
        self.writes = []
        # Is asked about each "METHOD /path".
        self.refuses = lambda request: False
        self.refused_writes = 0
        self.api = SimpleNamespace(kubeconfig=directory / "throttled-kubeconfig")
        self.api.kubeconfig.write_text(api.kubeconfig.read_text().replace(api.server, self.url))


class _Refuser(Forwarder):
    def answer(self):
        if not self.server.refuses(f"{self.command} {self.path}"):
            self.forward()
            return
        self.rfile.read(int(self.headers["Content-Length"] or 0))
        self.server.refused_writes += self.command != "GET"
        headers = [("Retry-After", "1"), ("Content-Type", "application/json")]
        self.reply(429, json.dumps(_BUSY).encode(), headers)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer
