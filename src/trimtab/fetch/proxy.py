"""Proxies, and a way through one for clients that cannot speak to it.

OpenSSH knows no proxies and aiohttp no SOCKS. They get a loopback port that leads to one host
through the proxy, so they need no helper program and never see the proxy's password.
"""

import asyncio
import base64
import ipaddress
import os
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Self
from urllib.parse import quote, unquote, urlsplit

from trimtab.fetch.text import clean_value, raw
from trimtab.kube.proxy import proxy_for
from trimtab.problem import Problem, ProblemError

_DEFAULT_PORTS = {"http": 80, "https": 443, "socks5": 1080, "socks5h": 1080}

_SOCKS = 5
_NO_LOGIN, _PASSWORD_LOGIN = 0, 2
_CONNECT = 1
_IPV4, _NAME, _IPV6 = 1, 3, 4


@dataclass(frozen=True, slots=True)
class Proxy:
    scheme: str
    host: str
    port: int
    username: str = ""
    password: str = field(default="", repr=False)

    @classmethod
    def from_secret(cls, data: Mapping[str, bytes]) -> Self:
        address = clean_value(data.get("address", b"")).strip()
        login = None
        if "username" in data:
            login = clean_value(data["username"]), clean_value(data.get("password", b""))
        return cls._parse(address, "the proxy Secret's 'address'", login)

    @classmethod
    def from_environment(cls, scheme: str, authority: str) -> Self | None:
        """HTTP_PROXY or HTTPS_PROXY, and ALL_PROXY for SSH. Never for loopback."""
        name = "all" if scheme == "ssh" else scheme
        address = proxy_for(f"{name}://{authority}")
        return cls._parse(address, f"{name.upper()}_PROXY", None) if address else None

    @classmethod
    def _parse(cls, address: str, origin: str, login: tuple[str, str] | None) -> Self:
        with suppress(ValueError):
            parts = urlsplit(address)
            if parts.scheme in _DEFAULT_PORTS and parts.hostname and address.isprintable():
                login = login or (unquote(parts.username or ""), unquote(parts.password or ""))
                port = parts.port or _DEFAULT_PORTS[parts.scheme]
                return cls(parts.scheme, parts.hostname, port, *login)
        raise ProblemError(
            Problem(
                "proxy-address-invalid",
                f"{origin} is missing or is not a proxy's address",
                "write it as http://host:port, https://host:port or socks5://host:port",
            )
        )

    @property
    def is_socks(self) -> bool:
        return self.scheme.startswith("socks")

    @property
    def url(self) -> str:
        """With the password. A SOCKS proxy always resolves the names, as it does for Flux."""
        user, password = (quote(raw(each), safe="") for each in (self.username, self.password))
        login = f"{user}:{password}@" if user else ""
        scheme = "socks5h" if self.is_socks else self.scheme
        return f"{scheme}://{login}{authority_of(self.host, self.port)}"

    def failure(self, cause: str) -> Problem:
        return Problem(
            "proxy-connection-failed",
            f"cannot connect through the proxy {authority_of(self.host, self.port)}: {cause}",
            "check the proxy's address, username and password, and that it allows this host",
        )


def authority_of(host: str, port: int | None) -> str:
    name = f"[{host}]" if ":" in host else host
    return f"{name}:{port}" if port else name


def basic_authorization(username: str, password: str) -> str:
    return f"Basic {base64.b64encode(raw(f'{username}:{password}')).decode()}"


@asynccontextmanager
async def forwarded(proxy: Proxy, host: str, port: int) -> AsyncIterator[int]:
    """A loopback port whose first connection is joined to `host` through the proxy."""
    reader, writer = await _tunnel(proxy, host, port)
    pumps: list[asyncio.Task[None]] = []
    writers = [writer]

    def join(client_reader: asyncio.StreamReader, client_writer: asyncio.StreamWriter) -> None:
        writers.append(client_writer)
        if not pumps:
            pumps.append(asyncio.create_task(_pump(client_reader, writer)))
            pumps.append(asyncio.create_task(_pump(reader, client_writer)))

    try:
        server = await asyncio.start_server(join, "127.0.0.1", 0)
        try:
            yield server.sockets[0].getsockname()[1]
        finally:
            server.close()
    finally:
        for pump in pumps:
            pump.cancel()
        for each in writers:
            each.close()


async def _pump(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(OSError):
        while chunk := await reader.read(1 << 16):
            writer.write(chunk)
            await writer.drain()
    writer.close()


async def _tunnel(
    proxy: Proxy, host: str, port: int
) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    writer, refusal = None, "interrupted"
    try:
        reader, writer = await asyncio.open_connection(
            proxy.host, proxy.port, ssl=proxy.scheme == "https" or None
        )
        handshake = _socks_handshake if proxy.is_socks else _http_handshake
        if not (refusal := await handshake(reader, writer, proxy, host, port)):
            return reader, writer
    except ConnectionError as error:
        refusal = os.strerror(error.errno) if error.errno else "it hung up"
    except OSError as error:
        refusal = error.strerror or "the connection failed"
    except (EOFError, ValueError, asyncio.LimitOverrunError):
        refusal = f"it hung up, or is no {proxy.scheme} proxy"
    finally:
        if refusal and writer:
            writer.close()
    raise ProblemError(proxy.failure(refusal))


async def _http_handshake(
    reader: asyncio.StreamReader, writer: asyncio.StreamWriter, proxy: Proxy, host: str, port: int
) -> str:
    """Returns why the proxy refused, or nothing."""
    target = authority_of(host, port)
    lines = [f"CONNECT {target} HTTP/1.1", f"Host: {target}"]
    if proxy.username:
        lines.append(f"Proxy-Authorization: {basic_authorization(proxy.username, proxy.password)}")
    writer.write("\r\n".join([*lines, "", ""]).encode())
    _, status, *_ = (await reader.readuntil(b"\r\n\r\n")).split()
    return "" if int(status) == 200 else f"it answered {int(status)}"


async def _socks_handshake(
    reader: asyncio.StreamReader, writer: asyncio.StreamWriter, proxy: Proxy, host: str, port: int
) -> str:
    """RFC 1928 and RFC 1929. Returns why the proxy refused, or nothing."""
    methods = bytes([_NO_LOGIN, _PASSWORD_LOGIN] if proxy.username else [_NO_LOGIN])
    writer.write(bytes([_SOCKS]) + _counted(methods))
    version, method = await reader.readexactly(2)
    if version != _SOCKS:
        return "it is no SOCKS5 proxy"
    if method not in methods:
        return "it wants another kind of login"
    if method == _PASSWORD_LOGIN:
        writer.write(b"\x01" + _counted(raw(proxy.username)) + _counted(raw(proxy.password)))
        if (await reader.readexactly(2))[1]:
            return "it refused the username and password"
    try:
        address = ipaddress.ip_address(host)
        target = bytes([_IPV4 if address.version == 4 else _IPV6]) + address.packed
    except ValueError:
        target = bytes([_NAME]) + _counted(host.encode("idna"))
    writer.write(bytes([_SOCKS, _CONNECT, 0]) + target + port.to_bytes(2))
    _, reply, _, kind = await reader.readexactly(4)
    if reply:
        return f"it could not reach {authority_of(host, port)} (SOCKS reply {reply})"
    length = {_IPV4: 4, _IPV6: 16}.get(kind) or (await reader.readexactly(1))[0]
    await reader.readexactly(length + 2)
    return ""


def _counted(data: bytes) -> bytes:
    return bytes([len(data)]) + data
