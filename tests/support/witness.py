"""A proxy in front of an API server that notes each write, and what the server made of it."""

import base64
import http.client
import ssl
from contextlib import closing, suppress
from types import SimpleNamespace
from typing import NamedTuple
from urllib.parse import urlsplit

from tests.support.git import Handler, LoopbackServer
from tests.support.git_tls import Authority


class Write(NamedTuple):
    method: str
    path: str
    body: str
    status: int
    # A field that the schema drops is told only here.
    warnings: list[str]


class Witness(LoopbackServer):
    """`api` is for a `Controller`."""

    def __init__(self, api, directory):
        authority = Authority()
        super().__init__(Forwarder, authority.server_context(), 0)
        self.behind = urlsplit(api.server).netloc
        self.trust = ssl.create_default_context(cadata=api.ca)
        self.writes = []
        theirs, ours = (base64.b64encode(e).decode() for e in (api.ca.encode(), authority.pem))
        config = api.kubeconfig.read_text().replace(api.server, self.url).replace(theirs, ours)
        self.api = SimpleNamespace(kubeconfig=directory / "witnessed-kubeconfig")
        self.api.kubeconfig.write_text(config)


class Forwarder(Handler):
    def forward(self):
        witness = self.server
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        connection = http.client.HTTPSConnection(witness.behind, context=witness.trust)
        with closing(connection), suppress(OSError, http.client.HTTPException):
            connection.request(self.command, self.path, body or None, dict(self.headers))
            answer = connection.getresponse()
            if self.command != "GET":
                path, warnings = urlsplit(self.path).path, answer.headers.get_all("Warning", [])
                witness.writes += [
                    Write(self.command, path, body.decode(), answer.status, warnings)
                ]
            self.send_response(answer.status)
            for name, value in answer.getheaders():
                if name.startswith("Content-"):
                    self.send_header(name, value)
            # A watch has no length.
            self.send_header("Connection", "close")
            self.end_headers()
            while piece := answer.read1():
                self.wfile.write(piece)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = forward
