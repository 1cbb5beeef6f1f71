"""A small real proxy, HTTP CONNECT or SOCKS5, that leads only to loopback."""

import base64
import select
import socket
from socketserver import StreamRequestHandler

from tests.support.git import Handler, LoopbackServer


class ProxyServer(LoopbackServer):
    """`login` is (user, password). `targets` lists the (host, port) that clients asked for."""

    def __init__(self, scheme="http", login=None):
        super().__init__(_Socks if scheme == "socks5" else _Connect)
        self.url = f"{scheme}://127.0.0.1:{self.server_port}"
        self.login = login
        self.targets = []

    def join(self, client, host, port, greeting):
        self.targets.append((host, port))
        with socket.create_connection(("127.0.0.1", port)) as server:
            client.sendall(greeting)
            other = {client: server, server: client}
            while True:
                for source in select.select(list(other), [], [])[0]:
                    if not (data := source.recv(1 << 16)):
                        return
                    other[source].sendall(data)


class _Connect(Handler):
    def do_CONNECT(self):
        login = self.server.login
        wanted = login and f"Basic {base64.b64encode(':'.join(login).encode()).decode()}"
        if login and self.headers["Proxy-Authorization"] != wanted:
            self.reply(407, headers=[("Proxy-Authenticate", 'Basic realm="proxy"')])
            return
        host, _, port = self.path.rpartition(":")
        self.server.join(self.connection, host, int(port), b"HTTP/1.1 200 OK\r\n\r\n")


class _Socks(StreamRequestHandler):
    def handle(self):
        read, login = self.rfile.read, self.server.login
        read(1)
        method = 2 if login else 0
        if method not in self._counted():
            self.wfile.write(b"\x05\xff")
            return
        self.wfile.write(bytes([5, method]))
        if login:
            read(1)
            accepted = (self._counted().decode(), self._counted().decode()) == login
            self.wfile.write(bytes([1, not accepted]))
            if not accepted:
                return
        host = socket.inet_ntoa(read(4)) if read(4)[3] == 1 else self._counted().decode()
        port = int.from_bytes(read(2))
        self.server.join(self.connection, host, port, b"\x05\x00\x00\x01" + bytes(6))

    def _counted(self):
        return self.rfile.read(self.rfile.read(1)[0])
