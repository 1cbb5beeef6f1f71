"""A TCP relay in front of an API server, to cut connections and to count what passes."""

import socket
import threading
from contextlib import suppress
from types import SimpleNamespace
from urllib.parse import urlsplit


class Relay:
    def __init__(self, api, directory):
        self._upstream = ("127.0.0.1", urlsplit(api.server).port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets = []
        self.is_open = True
        # Called before each piece that a client sends is passed on: about once for each request.
        self.on_send = lambda: None
        address = f"https://127.0.0.1:{self._listener.getsockname()[1]}"
        self.api = SimpleNamespace(kubeconfig=directory / "relayed-kubeconfig")
        self.api.kubeconfig.write_text(api.kubeconfig.read_text().replace(api.server, address))

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        _end(self._listener)
        self.cut()

    def cut(self):
        """Drop every connection, and refuse new ones until `is_open` is set again."""
        self.is_open = False
        while self._sockets:
            _end(self._sockets.pop())

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                if not self.is_open:
                    _end(client)
                    continue
                server = socket.create_connection(self._upstream)
                self._sockets += [client, server]
                for each in (client, server):
                    each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                for way in ((client, server, True), (server, client, False)):
                    threading.Thread(target=self._pump, args=way, daemon=True).start()

    def _pump(self, source, sink, from_client):
        with suppress(OSError):
            while data := source.recv(65536):
                if from_client:
                    self.on_send()
                sink.sendall(data)
        _end(sink)


def _end(connection):
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
    connection.close()
