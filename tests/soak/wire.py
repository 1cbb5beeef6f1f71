"""A TCP relay on loopback that can be cut, stalled, or led to another port."""

import socket
import threading
from contextlib import contextmanager, suppress


class Wire:
    def __init__(self, port):
        self.port = port
        # Called before each piece that a client sends is passed on: about once for each request.
        self.on_send = lambda: None
        # How many pieces were lost to `cut` and `stalled`.
        self.lost = 0
        self._state = "open"
        self._sockets = set()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.host = f"127.0.0.1:{self._listener.getsockname()[1]}"

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        _end(self._listener)
        self.hang_up()

    def hang_up(self):
        for each in self._sockets.copy():
            _end(each)

    def cut(self):
        """A connection ends as soon as it carries anything."""
        return self._being("cut")

    def stalled(self):
        """A connection that carries anything stays open and silent, even afterwards."""
        return self._being("stalled")

    @contextmanager
    def _being(self, state):
        self._state = state
        try:
            yield
        finally:
            self._state = "open"

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client):
        with (
            suppress(OSError),
            client,
            socket.create_connection(("127.0.0.1", self.port)) as server,
        ):
            pair = {client, server}
            for each in pair:
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._sockets |= pair
            back = threading.Thread(target=self._pump, args=(server, client, False), daemon=True)
            back.start()
            self._pump(client, server, True)
            back.join()
            self._sockets -= pair

    def _pump(self, source, sink, from_client):
        silent = False
        with suppress(OSError):
            while data := source.recv(65536):
                if from_client:
                    self.on_send()
                if (state := self._state) != "open":
                    self.lost += 1
                    silent = True
                if state == "cut":
                    break
                if not silent:
                    sink.sendall(data)
        if from_client or not silent or state == "cut":
            _end(sink)


def _end(connection):
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
